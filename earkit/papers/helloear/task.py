"""One fold's classifier, as the training loop sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from earkit.data.datasets import Dataset, Share, endless_mix
from earkit.networks import weights
from earkit.networks.cutting import decode_crop
from earkit.networks.embedder import Batch
from earkit.papers.helloear.network import PaddedEmbedder
from earkit.training.classifier import Classifier
from earkit.training.optimizers import Rates

_LAST_LAYER_RATE = 10.0


class FoldTask:
    def __init__(self, embedder: PaddedEmbedder, training: Dataset, subjects: Sequence[str]) -> None:
        self.model = Classifier(embedder, [0] * len(subjects), "softmax")
        self._embedder, self._training = embedder, training
        with tf.init_scope():
            numbers = tf.lookup.KeyValueTensorInitializer(list(subjects), tf.range(len(subjects)))
            self._classes = tf.lookup.StaticHashTable(numbers, -1)

    def rates(self) -> Rates:
        """The last layer starts from nothing, and learns ten times as fast."""
        return [(self.model.centres, _LAST_LAYER_RATE), *((v, 1.0) for v in self._embedder.trainable_variables)]

    def batches(self, share: Share) -> tf.data.Dataset:
        def prepare(example: Batch, draw: tf.Tensor) -> Batch:
            square = self._embedder.square(decode_crop(example["image"]))
            ear = tf.image.stateless_random_crop(square, [*self._embedder.size, 3], tf.stack([draw, 0]))
            return {"ear": ear, "person": self._classes.lookup(example["subject"])}

        ears = endless_mix([self._training], share).map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
        return ears.batch(share.batch_size, drop_remainder=True).prefetch(2)

    def losses(self, batch: Batch) -> dict[str, tf.Tensor]:
        return self.model.batch_losses(batch)

    def save(self, folder: Path) -> None:
        weights.save_weights(self._embedder, weights.file_in(folder, "embedder"))

    def validate(self, folder: Path) -> dict[str, Mapping[str, float | None]]:
        """Nothing: a fold is scored once, at its end."""
        return {}

    def recognised(self, test: Dataset) -> int:
        """How many of the frames are given their own subject."""

        @tf.function(reduce_retracing=True, autograph=False)
        def hits(ears: tf.Tensor, subjects: tf.Tensor) -> tf.Tensor:
            best = tf.argmax(self._embedder(ears) @ self.model.centres, axis=1, output_type=tf.int32)
            return best == self._classes.lookup(subjects)

        ears = test.examples().map(lambda frame: (self._embedder.cut(decode_crop(frame["image"])), frame["subject"]))
        return sum(int(np.sum(hits(*batch))) for batch in ears.batch(64))

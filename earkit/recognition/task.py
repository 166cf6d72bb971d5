"""The embedder as the training loop sees it."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from earkit.errors import EarkitError
from earkit.recognition import inputs, protocols
from earkit.recognition.calibration import Calibration, calibrate
from earkit.recognition.cutting import cut_ear
from earkit.recognition.model import Classifier, Embedder
from earkit.training import weights
from earkit.training.datasets import Dataset, endless_mix

_MIN_VALIDATION_PEOPLE = 10
_WHITENING_EARS = 4096


class RecognitionTask:
    """Trains an embedder, and at the end sets its thresholds on the validation data.

    Args:
        inherited: the calibration of the weights that training starts from. Thresholds never fall below it, since a
            few people's validation photos say little about strangers.
    """

    def __init__(
        self,
        embedder: Embedder,
        training: Sequence[Dataset],
        validation: Sequence[Dataset],
        loss: str,
        batch_size: int,
        inherited: Calibration | None,
    ) -> None:
        self._training, self._validation, self._batch_size = training, validation, batch_size
        self._inherited = inherited
        self._subjects = [inputs.subjects_of(dataset) for dataset in training]
        people = sum(map(len, self._subjects))
        if people < 2:
            raise EarkitError("expected at least two people in --train_data")
        _check_validation(validation, list(zip(training, self._subjects, strict=True)))
        self.model = Classifier(embedder, people, loss)
        self._embed = tf.function(embedder.embed, reduce_retracing=True)

    def batches(self, seed: int) -> tf.data.Dataset:
        return inputs.training_batches(self._training, self._subjects, self.model.embedder.size, self._batch_size, seed)

    def losses(self, batch: tuple[tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        return {"identity": self.model.cross_entropy(*batch)}

    def validate(self) -> dict[str, Mapping[str, float | None]]:
        return {
            dataset.name: protocols.compare_all(*self._embeddings(self._embed, dataset.examples())).summary()
            for dataset in self._validation
        }

    def save(self, run_dir: Path) -> None:
        weights.save_weights(self.model.embedder, run_dir / "embedder.safetensors")

    def save_calibrated(self, run_dir: Path) -> None:
        """Measures the weights as they will be exported: rounded, and computing in float32."""
        self.save(run_dir)
        file = run_dir / "embedder.safetensors"
        # A fine-tuned model keeps its whitening, which was fitted on more people than a user is likely to have.
        if not self._inherited:
            embedder = Embedder.load(file)
            sample = endless_mix(self._training, seed=0).take(_WHITENING_EARS).map(_with_dataset_in_subject)
            embedder.fit_whitening(*self._embeddings(tf.function(embedder.embed_unwhitened), sample))
            weights.save_weights(embedder, file)
        embedder = Embedder.load(file)
        embed = tf.function(embedder.embed, reduce_retracing=True)
        sets = (self._embeddings(embed, dataset.examples()) for dataset in self._validation)
        weights.save_weights(embedder, file, calibration=dataclasses.asdict(calibrate(sets, self._inherited)))

    def _embeddings(
        self, embed: Callable[[tf.Tensor], tf.Tensor], examples: tf.data.Dataset
    ) -> tuple[np.ndarray, np.ndarray]:
        def cut(example: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
            pixels = tf.io.decode_jpeg(example["image"], channels=3, dct_method="INTEGER_ACCURATE")
            return cut_ear(pixels, self.model.embedder.size), example["subject"]

        batches = [(embed(ears), subjects) for ears, subjects in examples.map(cut).batch(32)]
        embeddings, subjects = (np.concatenate(part) for part in zip(*batches, strict=True))
        return embeddings, subjects


def _with_dataset_in_subject(example: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    return {**example, "subject": tf.strings.as_string(example["dataset"]) + "/" + example["subject"]}


def _check_validation(validation: Sequence[Dataset], trained: list[tuple[Dataset, list[bytes]]]) -> None:
    need = (
        f"expected --validation_data, each set with at least {_MIN_VALIDATION_PEOPLE} people and none who is trained "
        "on: the thresholds of verify and identify are set on it"
    )
    if not validation:
        raise EarkitError(need)
    for dataset in validation:
        people = set(inputs.subjects_of(dataset))
        same_source = [names for other, names in trained if other.builder.data_path == dataset.builder.data_path]
        seen = people & {name for names in same_source for name in names}
        if len(people) < _MIN_VALIDATION_PEOPLE or seen:
            raise EarkitError(f"{dataset.name} has {len(people)} people, {len(seen)} of them trained on; {need}")

"""The embedding model, and the classifier on top of it that only training needs."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf
import tf_keras

from earkit.training import backbones, weights

_COSINE_SCALE = 24.0
_COSINE_MARGIN = 0.25
# In mean variances. Whitening fully would blow up the directions that hold only noise.
_WHITENING_FLOOR = 4.0


@dataclasses.dataclass(frozen=True)
class EmbedderConfig:
    """What fixes the shapes of the weights."""

    backbone: str = "resnet18"
    width: int = 64
    height: int = 112
    neck_channels: int = 384
    dimensions: int = 256


class Embedder(tf_keras.Model):
    """From `cut_ear`'s output to features whose direction stands for the person."""

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__()
        self.config = config
        self.size = (config.width, config.height)
        layers = tf_keras.layers
        norm = {"momentum": backbones.NORM_MOMENTUM, "epsilon": backbones.NORM_EPSILON}
        # ResNet's last stage holds three quarters of its weights, and learns ears more slowly than this small neck.
        self.backbone = backbones.build_backbone(config.backbone, levels="4")
        self.neck = tf_keras.Sequential(
            [
                layers.Conv2D(config.neck_channels, 3, strides=2, padding="same", use_bias=False),
                layers.BatchNormalization(**norm),
                layers.ReLU(),
                # Not pooled: where on the ear a ridge lies is what tells people apart.
                layers.Flatten(),
                layers.Dropout(0.2),
                layers.Dense(config.dimensions, use_bias=False),
                layers.BatchNormalization(dtype="float32", **norm),
            ]
        )
        self.whitening = layers.Dense(
            config.dimensions, kernel_initializer="identity", trainable=False, dtype="float32"
        )
        # Makes the variables.
        self.embed(tf.zeros([1, config.height, config.width, 3]))

    @classmethod
    def load(cls, file: Path) -> Self:
        embedder = cls(weights.read_config(file, EmbedderConfig))
        weights.load_weights(embedder, file)
        return embedder

    def call(self, ears: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.neck(self.backbone(ears, training=training)["4"], training=training)

    def embed(self, ears: tf.Tensor) -> tf.Tensor:
        """Embeddings of length 1."""
        return tf.math.l2_normalize(self.whitening(self.embed_unwhitened(ears)), axis=1)

    def embed_unwhitened(self, ears: tf.Tensor) -> tf.Tensor:
        """The mean direction of each ear and its mirror image, so that the side does not matter."""
        features = tf.math.l2_normalize(self(tf.concat([ears, tf.reverse(ears, [2])], axis=0)), axis=1)
        return tf.math.l2_normalize(tf.add_n(tf.split(features, 2)), axis=1)

    def fit_whitening(self, embeddings: np.ndarray, subjects: np.ndarray) -> None:
        """Damps the directions in which one person's unwhitened embeddings differ: those of pose and light."""
        _, person = np.unique(subjects, return_inverse=True)
        means = np.array([embeddings[person == index].mean(axis=0) for index in range(person.max() + 1)])
        variances, directions = np.linalg.eigh(np.cov(embeddings - means[person], rowvar=False))
        kernel = directions / np.sqrt(variances / (variances.mean() + 1e-12) + _WHITENING_FLOOR)
        self.whitening.set_weights([kernel, -embeddings.mean(axis=0) @ kernel])


class Classifier(tf_keras.Model):
    """Tells the training people apart by their embeddings.

    Args:
        loss: `softmax` as in the Helloear paper, or `margin`: CosFace (Wang et al. 2018).
    """

    def __init__(self, embedder: Embedder, people: int, loss: str) -> None:
        super().__init__()
        self.embedder = embedder
        self._with_margin = loss == "margin"
        self.centres = tf.Variable(tf.random.normal([embedder.config.dimensions, people], stddev=0.05), name="centres")

    def cross_entropy(self, ears: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        features = self.embedder(ears, training=True)
        targets = tf.one_hot(labels, self.centres.shape[1])
        if self._with_margin:
            cosines = tf.math.l2_normalize(features, axis=1) @ tf.math.l2_normalize(self.centres, axis=0)
            logits = _COSINE_SCALE * (cosines - _COSINE_MARGIN * targets)
        else:
            logits = features @ self.centres
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(targets, logits))

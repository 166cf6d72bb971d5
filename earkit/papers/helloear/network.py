"""The Helloear paper's network."""

import tensorflow as tf
import tf_keras

from earkit.networks import backbones, vgg
from earkit.networks.embedder import Embedder, EmbedderConfig


def padded_config(backbone: str, side: int) -> EmbedderConfig:
    channels = 4096 if backbone == "vgg16" else backbones.build_backbone(backbone, "5").output["5"].shape[-1]
    return EmbedderConfig(backbone, side, side, neck_channels=0, dimensions=channels)


class PaddedEmbedder(Embedder):
    """A whole classification network, whose last hidden layer is the embedding.

    It sees the middle of a black square, 256 pixels a side for 224, in which the ear lies unstretched.
    """

    architecture = "padded"
    stretches = False

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__(config)
        self._square_side = round(config.width * 8 / 7)
        self.backbone = backbones.build_backbone(config.backbone, levels="5")
        self.top = vgg.dense_layers() if config.backbone == "vgg16" else tf_keras.layers.GlobalAveragePooling2D()
        self.make_variables()

    def call(self, ears: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.cast(self.top(self.backbone(ears, training=training)["5"], training=training), tf.float32)

    def view_size(self, size: tf.Tensor) -> tf.Tensor:
        size = tf.cast(size, tf.float32)
        return tf.maximum(tf.cast(tf.round(size * self._square_side / tf.reduce_max(size)), tf.int32), 1)

    def prepare(self, view: tf.Tensor) -> tf.Tensor:
        start = (self._square_side - self.config.width) // 2
        return self._in_square(view)[start : start + self.config.width, start : start + self.config.width]

    def square(self, pixels: tf.Tensor) -> tf.Tensor:
        """What training takes its random crops from."""
        return self._in_square(self.view(pixels))

    def _in_square(self, view: tf.Tensor) -> tf.Tensor:
        margins = [self._square_side, self._square_side, 3] - tf.shape(view)
        square = tf.pad(view, tf.stack([margins // 2, margins - margins // 2], axis=1))
        return backbones.normalise(tf.reshape(square, [self._square_side, self._square_side, 3]))

"""The embedding models."""

import dataclasses
from pathlib import Path

import tensorflow as tf
import tf_keras

from earkit.networks import alignment, backbones, vgg, weights
from earkit.networks.cutting import cut_ear, cut_square

Batch = dict[str, tf.Tensor]

# Frames stray by this much in training, so that the features do not count on a perfect one.
_FRAME_NOISE = 0.04


@dataclasses.dataclass(frozen=True)
class EmbedderConfig:
    """What fixes the shapes of the weights. The defaults are those of weight files that do not say."""

    backbone: str = "resnet18"
    width: int = 64
    height: int = 112
    neck_channels: int = 384
    dimensions: int = 256
    architecture: str = "mirrored"


def aligned_config(backbone: str) -> EmbedderConfig:
    return EmbedderConfig(backbone, width=96, height=128, architecture="aligned")


def padded_config(backbone: str, side: int) -> EmbedderConfig:
    channels = 4096 if backbone == "vgg16" else backbones.build_backbone(backbone, "5").output["5"].shape[-1]
    return EmbedderConfig(backbone, side, side, neck_channels=0, dimensions=channels, architecture="padded")


class Embedder(tf_keras.Model):
    """From ears to features whose direction stands for the person.

    Attributes:
        strips: the number of equal parts of the features that each have to tell people apart alone.
    """

    strips = 1

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__()
        self.config = config
        self.size = (config.width, config.height)

    def cut(self, pixels: tf.Tensor) -> tf.Tensor:
        """One ear as `embed` takes it."""
        return cut_ear(pixels, self.size)

    def embed(self, ears: tf.Tensor) -> tf.Tensor:
        """Embeddings of length 1."""
        return tf.math.l2_normalize(self(ears), axis=1)

    def training_features(self, batch: Batch) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """The features of a training batch, and the losses that need no identity."""
        return self(batch["ear"], training=True), {}


class AlignedEmbedder(Embedder):
    """Aligns the ear, and describes it in horizontal strips.

    With few people to learn from, features of the whole ear find shortcuts. Strips that have to do alone hold up better
    on strangers, and alignment gives each strip the same part of every ear.
    """

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__(config)
        layers = tf_keras.layers
        self.strips = config.height // 32
        self.aligner = alignment.Aligner()
        # ResNet's last stage holds three quarters of its weights, and learns ears more slowly than this small neck.
        self.backbone = backbones.build_backbone(config.backbone, levels="4", init_stochastic_depth_rate=0.17)
        self.neck = tf_keras.Sequential(
            [
                *backbones.convolution(config.neck_channels, 3, 2),
                layers.Reshape([self.strips, config.width // 32 * config.neck_channels]),
                layers.Dropout(0.2),
                layers.EinsumDense(
                    "bsc,scd->bsd",
                    [self.strips, config.dimensions // self.strips],
                    kernel_initializer=tf_keras.initializers.RandomNormal(stddev=0.02),
                ),
                layers.Flatten(),
                backbones.batch_norm(dtype="float32"),
            ]
        )

    def call(self, ears: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.neck(self.backbone(ears, training=training)["4"], training=training)

    def embed(self, ears: tf.Tensor) -> tf.Tensor:
        return super().embed(alignment.align(ears, self.aligner(alignment.glimpse(ears)).frames))

    def training_features(self, batch: Batch) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        ears = batch["ear"]
        pose = self.aligner(tf.concat([alignment.glimpse(ears), batch["glimpse"]], axis=0), training=True)
        noise = alignment.offset_frames(tf.random.normal([ears.shape[0], 6], stddev=_FRAME_NOISE))
        features = self(alignment.align(ears, pose.frames[: ears.shape[0]] @ noise), training=True)
        return features, alignment.agreement_losses(pose, tf.concat([batch["ear_view"], batch["glimpse_view"]], 0))


class PaddedEmbedder(Embedder):
    """The Helloear paper's: a whole classification network, whose last hidden layer is the embedding."""

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__(config)
        self.backbone = backbones.build_backbone(config.backbone, levels="5")
        self.top = vgg.dense_layers() if config.backbone == "vgg16" else tf_keras.layers.GlobalAveragePooling2D()

    def call(self, ears: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.cast(self.top(self.backbone(ears, training=training)["5"], training=training), tf.float32)

    def square(self, pixels: tf.Tensor) -> tf.Tensor:
        """What the network's input is cropped from: 256 pixels a side for 224."""
        return backbones.normalise(cut_square(pixels, round(self.config.width * 8 / 7)))

    def cut(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.image.resize_with_crop_or_pad(self.square(pixels), *self.size)


class MirroredEmbedder(Embedder):
    """The model of earkit 0.1's weight files and checkpoints: the whitened mean of an ear and its mirror image."""

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__(config)
        layers = tf_keras.layers
        self.backbone = backbones.build_backbone(config.backbone, levels="4")
        self.neck = tf_keras.Sequential(
            [
                *backbones.convolution(config.neck_channels, 3, 2),
                layers.Flatten(),
                layers.Dropout(0.2),
                layers.Dense(config.dimensions, use_bias=False),
                backbones.batch_norm(dtype="float32"),
            ]
        )
        self.whitening = layers.Dense(config.dimensions, trainable=False, dtype="float32")

    call = AlignedEmbedder.call

    def embed(self, ears: tf.Tensor) -> tf.Tensor:
        both = super().embed(tf.concat([ears, tf.reverse(ears, [2])], axis=0))
        return tf.math.l2_normalize(self.whitening(tf.math.l2_normalize(tf.add_n(tf.split(both, 2)), axis=1)), axis=1)


def build_embedder(config: EmbedderConfig) -> Embedder:
    kinds = {"aligned": AlignedEmbedder, "padded": PaddedEmbedder, "mirrored": MirroredEmbedder}
    embedder = kinds[config.architecture](config)
    # Makes the variables.
    embedder.embed(embedder.cut(tf.zeros([1, 1, 3], tf.uint8))[None])
    return embedder


def load_embedder(file: Path) -> Embedder:
    embedder = build_embedder(weights.read_config(file, EmbedderConfig))
    weights.load_weights(embedder, file)
    return embedder

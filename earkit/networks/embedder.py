"""The embedding models."""

import dataclasses

import tensorflow as tf
import tf_keras

from earkit.networks import alignment, backbones
from earkit.networks.cutting import standardise
from earkit.networks.network import EXACT, INT8_SCOPE, Network
from earkit.networks.resampling import resample, size_of

Batch = dict[str, tf.Tensor]

# Frames stray by this much in training, so that the features do not count on a perfect one.
_FRAME_NOISE = 0.04


@dataclasses.dataclass(frozen=True)
class EmbedderConfig:
    """What fixes the shapes of the weights."""

    backbone: str = "resnet18"
    width: int = 96
    height: int = 128
    neck_channels: int = 384
    dimensions: int = 256


class Embedder(Network):
    """From ears to features whose direction stands for the person.

    Attributes:
        strips: the number of equal parts of the features that each have to tell people apart alone.
        stretches: every ear has the same `view_size`.
    """

    kind, config_type = "embedder", EmbedderConfig
    strips = 1
    stretches = True

    def __init__(self, config: EmbedderConfig) -> None:
        super().__init__()
        self.config = config
        self.size = (config.width, config.height)

    def make_variables(self) -> None:
        self.embed(self.cut(tf.zeros([1, 1, 3], tf.uint8))[None])

    def view_size(self, size: tf.Tensor) -> tf.Tensor:
        """The width and height that an ear of this size is resized to."""
        return tf.constant(self.size)

    def prepare(self, view: tf.Tensor) -> tf.Tensor:
        """From an ear at its `view_size`, with values from 0 to 255, to what `embed` takes."""
        return standardise(view)

    def cut(self, pixels: tf.Tensor) -> tf.Tensor:
        """One ear as `embed` takes it."""
        ear = self.prepare(resample(pixels, self.view_size(size_of(pixels))))
        return tf.ensure_shape(ear, [*self.size[::-1], 3])

    def traits(self, ear: tf.Tensor) -> dict[str, tf.Tensor]:
        """What an export says of one cut ear, by the names of the fields of `Traits`."""
        return {"embedding": self.embed(ear[None])[0]}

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

    architecture = "aligned"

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
                    name=f"dense_{EXACT}",
                ),
                layers.Flatten(name=f"flatten_{EXACT}"),
                backbones.batch_norm(dtype="float32", name=f"norm_{EXACT}"),
            ]
        )
        self.make_variables()

    def call(self, ears: tf.Tensor, training: bool = False) -> tf.Tensor:
        with tf.name_scope(INT8_SCOPE):
            return self.neck(self.backbone(ears, training=training)["4"], training=training)

    def embed(self, ears: tf.Tensor) -> tf.Tensor:
        return super().embed(alignment.align(ears, self.aligner(alignment.glimpse(ears)).frames))

    def training_features(self, batch: Batch) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        ears = batch["ear"]
        pose = self.aligner(tf.concat([alignment.glimpse(ears), batch["glimpse"]], axis=0), training=True)
        noise = alignment.offset_frames(tf.random.normal([ears.shape[0], 6], stddev=_FRAME_NOISE))
        features = self(alignment.align(ears, pose.frames[: ears.shape[0]] @ noise), training=True)
        return features, alignment.agreement_losses(pose, tf.concat([batch["ear_view"], batch["glimpse_view"]], 0))

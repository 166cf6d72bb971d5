"""Turning every ear to one side and upright. Both are learnt from agreement between two views of a crop.

A frame is a 3x3 affine matrix from the aligned ear to its crop, both in coordinates from -1 to 1.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras

from earkit.networks import backbones
from earkit.networks.portable_ops import sample

GLIMPSE_SIZE = (32, 48)
_CHANNELS = 32
# Points on the rim of an ear, at which two frames are compared.
_RIM = [[-0.7, 0.7, 0.7, -0.7], [-0.7, -0.7, 0.7, 0.7], [1.0, 1.0, 1.0, 1.0]]


class Pose(NamedTuple):
    """`frames` `[n, 3, 3]`; `sides` `[n]`, the logit of needing no mirror; `offsets` `[n, 6]` from the crop's frame."""

    frames: tf.Tensor
    sides: tf.Tensor
    offsets: tf.Tensor


class Aligner(tf_keras.Model):
    """From glimpses of ears to their `Pose`. An ear and its mirror image come out exactly alike."""

    def __init__(self) -> None:
        super().__init__()
        layers = tf_keras.layers
        shapes = [(1, 5, 2), (2, 3, 2), (2, 3, 1), (4, 3, 2), (4, 3, 1)]
        self.network = tf_keras.Sequential(
            [
                *(layer for wide, *shape in shapes for layer in backbones.convolution(wide * _CHANNELS, *shape)),
                layers.Flatten(),
                layers.Dense(128, use_bias=False),
                backbones.batch_norm(),
                layers.ReLU(),
            ]
        )
        self.offsets = layers.Dense(6, kernel_initializer="zeros", dtype="float32")
        self.side = layers.Dense(1, use_bias=False, dtype="float32")

    def call(self, glimpses: tf.Tensor, training: bool = False) -> Pose:
        features = self.network(tf.concat([glimpses, tf.reverse(glimpses, [2])], axis=0), training=training)
        sides = tf.subtract(*tf.split(self.side(features), 2))
        offsets = 0.25 * tf.where(sides > 0, *tf.split(self.offsets(features), 2))
        mirror = tf.concat([tf.where(sides > 0, 1.0, -1.0), tf.tile(tf.ones_like(sides), [1, 2])], axis=1)
        return Pose(mirror[..., None] * offset_frames(offsets), sides[:, 0], offsets)


class SideNamer(tf_keras.layers.Layer):
    """From `Pose.sides` to the logit of being a left ear.

    Which side the aligner turns ears to is chance. One weight learns it from the ears whose side is known, and stays 0
    if there are none.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.handedness = self.add_weight("handedness", [1], initializer="zeros")

    def call(self, sides: tf.Tensor) -> tf.Tensor:
        return sides * tf.tanh(10 * self.handedness)

    def naming_loss(self, sides: tf.Tensor, views: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
        """`known` is 1 where a view's crop is of a left ear, -1 for a right one, and otherwise 0."""
        truth = known * tf.sign(tf.linalg.det(views))
        return -tf.reduce_mean(tf.abs(truth) * tf.math.log_sigmoid(truth * self(sides)))


def offset_frames(offsets: tf.Tensor) -> tf.Tensor:
    return tf.eye(3) + tf.pad(tf.reshape(offsets, [-1, 2, 3]), [[0, 0], [0, 1], [0, 0]])


def to_pixels(width: int, height: int) -> np.ndarray:
    """The matrix from coordinates between -1 and 1 to pixel indices."""
    return np.array([[width / 2, 0, (width - 1) / 2], [0, height / 2, (height - 1) / 2], [0, 0, 1]], np.float32)


def glimpse(ears: tf.Tensor) -> tf.Tensor:
    width, height = GLIMPSE_SIZE
    return tf.nn.avg_pool2d(tf.image.resize(ears, [2 * height, 2 * width]), 2, 2, "VALID")


def align(ears: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
    """What each frame sees of its ear `[n, height, width, 3]`, at the same size."""
    height, width = ears.shape[1:3]
    in_pixels = tf.stop_gradient(
        tf.constant(to_pixels(width, height)) @ frames @ np.linalg.inv(to_pixels(width, height))
    )
    rows, columns = np.indices([height, width], np.float32).reshape(2, -1)
    by_column, by_row, shift = tf.split(tf.gather(in_pixels, [1, 0], axis=1), 3, axis=2)
    starts = tf.range(tf.shape(ears)[0])[:, None] * (height * width)
    sizes = tf.constant([[[height], [width]]], tf.float32)
    aligned = sample(tf.reshape(ears, [-1, 3]), starts, sizes, by_column * columns + by_row * rows + shift, True)
    return tf.ensure_shape(tf.reshape(aligned, tf.shape(ears)), ears.shape)


def agreement_losses(pose: Pose, views: tf.Tensor) -> dict[str, tf.Tensor]:
    """Two views of a crop should lead to the same side and the same frame of it.

    Args:
        pose: of the first views of `n` crops, and then of their second views.
        views: `[2 * n, 3, 3]`, from each view's coordinates to its crop's.
    """
    first, second = tf.split(pose.sides * tf.sign(tf.linalg.det(views)), 2)
    both = [tf.math.log_sigmoid(sign * first) + tf.math.log_sigmoid(sign * second) for sign in (1, -1)]
    distances = tf.abs(tf.subtract(*tf.split((views @ pose.frames @ _RIM)[:, :2], 2)))
    # Agreement alone would shrink every frame to a point. The mean frame is held firmly, and each one loosely.
    mean_offset = tf.reduce_sum(tf.reduce_mean(pose.offsets, axis=0) ** 2)
    return {
        "side": -tf.reduce_mean(tf.reduce_logsumexp(both, axis=0)),
        "frame": 5 * tf.reduce_mean(distances * tf.cast(first * second > 0, tf.float32)[:, None, None]),
        "frame_offset": 10 * mean_offset + 0.6 * tf.reduce_mean(pose.offsets**2),
    }

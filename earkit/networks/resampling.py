"""Resizing in the graph, at a cost that does not grow with the photo."""

import tensorflow as tf

from earkit.core.limits import MAX_SAMPLES_PER_SIDE


def size_of(pixels: tf.Tensor) -> tf.Tensor:
    """Width and height."""
    shape = tf.shape(pixels)
    return tf.stack([shape[1], shape[0]])


def resample(pixels: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Uint8 pixels as float pixels of `size` (width, height).

    Each result is the mean of up to 4x4 bilinear samples. That keeps aliasing away as `antialias=True` does, without
    turning every pixel of a large photo into floats.
    """
    shrinking = tf.reduce_max(size_of(pixels) / size)
    samples = tf.clip_by_value(tf.cast(tf.math.ceil(shrinking / 2), tf.int32), 1, MAX_SAMPLES_PER_SIDE)
    dense = tf.image.resize(pixels[None], tf.reverse(size, [0]) * samples)
    means = [lambda: dense] + [
        lambda side=side: tf.nn.avg_pool2d(dense, side, side, "VALID") for side in range(2, MAX_SAMPLES_PER_SIDE + 1)
    ]
    return tf.ensure_shape(tf.switch_case(samples - 1, means)[0], [None, None, 3])

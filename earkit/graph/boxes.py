"""Arithmetic on boxes `x0, y0, x1, y1` in TensorFlow."""

import tensorflow as tf


def sizes(boxes: tf.Tensor) -> tf.Tensor:
    """Widths and heights, `[..., 2]`."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: tf.Tensor) -> tf.Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_prod(sizes(boxes), axis=-1)


def _shared_areas(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    first = tf.expand_dims(first, 1)
    overlap = tf.minimum(first[..., 2:], second[..., 2:]) - tf.maximum(first[..., :2], second[..., :2])
    return tf.reduce_prod(tf.maximum(overlap, 0), axis=-1)


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Intersection over union of every pair, `[len(first), len(second)]`."""
    shared = _shared_areas(first, second)
    return tf.math.divide_no_nan(shared, areas(first)[:, None] + areas(second) - shared)


def share_inside(inner: tf.Tensor, outer: tf.Tensor) -> tf.Tensor:
    """The share of each inner box's area that each outer box holds, `[len(inner), len(outer)]`."""
    return tf.math.divide_no_nan(_shared_areas(inner, outer), areas(inner)[:, None])


def lies_inside(inner: tf.Tensor, outer: tf.Tensor) -> tf.Tensor:
    """Whether each inner box lies wholly in each outer box, `[len(inner), len(outer)]`."""
    inner, outer = inner[:, None], outer[None]
    return tf.reduce_all((inner[..., :2] >= outer[..., :2]) & (inner[..., 2:] <= outer[..., 2:]), axis=-1)

"""Suppression, bilinear sampling and padding, in forms that LiteRT's built-in ops can run too."""

import numpy as np
import tensorflow as tf

from earkit.core.limits import MAX_EARS

# From the cell above and left of a point to each of the four around it.
_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32).reshape(4, 1, 2, 1)


def suppress(
    boxes: tf.Tensor, scores: tf.Tensor, limit: int | tf.Tensor, max_iou: float, min_score: float = float("-inf")
) -> tf.Tensor:
    """Non-maximum suppression: the indices of up to `limit` boxes, best first."""
    kept, count = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=scores,
        max_output_size=limit,
        iou_threshold=max_iou,
        score_threshold=min_score,
        pad_to_max_output_size=True,
    )
    return kept[:count]


def sample(cells: tf.Tensor, starts: tf.Tensor, sizes: tf.Tensor, points: tf.Tensor, repeat_edge: bool) -> tf.Tensor:
    """Bilinear samples `[n, count, channels]`: `n` groups of points, each on one of several maps.

    Args:
        cells: `[cells, channels]`: the maps one after another, each row by row.
        starts: `[n, 1]`, the index of the first cell of each group's map.
        sizes: `[n or 1, 2, 1]`, that map's rows and columns, as floats.
        points: `[n, 2, count]`, y and x, with 0 at the centre of the first cell.
        repeat_edge: what lies outside a map is its nearest edge, and not zero.
    """
    last = sizes - 1
    inside = tf.minimum(tf.maximum(points, 0), last)
    corners = tf.floor(inside) + _CORNERS
    weights = 1 - tf.abs(inside - corners)
    if not repeat_edge:
        weights *= tf.cast(inside == points, tf.float32)
    rows, columns = tf.unstack(tf.minimum(corners, last), axis=2)
    values = tf.gather(cells, starts + tf.cast(rows * sizes[:, 1] + columns, tf.int32))
    weights = tf.cast(tf.multiply(*tf.unstack(weights, axis=2)), cells.dtype)
    return tf.reduce_sum(values * tf.expand_dims(weights, 3), axis=0)


def grid(steps: np.ndarray) -> np.ndarray:
    """Every pair of a step down and a step across, row by row, as `sample` takes points: `[2, count]`."""
    return np.reshape(np.meshgrid(steps, steps, indexing="ij"), [2, -1]).astype(np.float32)


def padded(values: tf.Tensor, length: int = MAX_EARS) -> tf.Tensor:
    """Cut or filled with zeros to a fixed length."""
    zeros = tf.zeros([length, *values.shape[1:]], values.dtype)
    return tf.reshape(tf.concat([values, zeros], axis=0)[:length], zeros.shape)

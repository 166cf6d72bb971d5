"""How an ear was photographed. Strangers look alike to an embedder when their captures are poor, or alike."""

import tensorflow as tf

from earkit.core.limits import CAPTURE_FIELDS

_LUMA = [0.299, 0.587, 0.114]


def capture_of(view: tf.Tensor) -> tf.Tensor:
    """The `CAPTURE_FIELDS` of an ear at its view size, each a logarithm that varies by about 1 among usual photos."""
    # The added levels keep the rounding of dark and flat crops from counting.
    red, green, blue = tf.unstack(tf.reduce_mean(view, axis=[0, 1]) + 4)
    grey = tf.reduce_sum(tf.expand_dims(view, 0) * _LUMA, axis=3, keepdims=True)
    light = tf.reduce_mean(grey)
    contrast = _root_mean_square(grey - light) + 1
    half = tf.nn.avg_pool2d(grey, 2, 2, "SAME")
    quarter = tf.nn.avg_pool2d(half, 2, 2, "SAME")
    fields = {
        "light": 2 * tf.math.log((light + 4) / 110),
        "contrast": 3 * tf.math.log(contrast / (light + 4) / 0.3),
        "redness": 6 * tf.math.log(red / green),
        "blueness": 8 * tf.math.log(blue / green),
        "fine_detail": 2 * tf.math.log((_curvature(half) + 0.5) / contrast / 0.3),
        "coarse_detail": 3 * tf.math.log((_curvature(quarter) + 0.5) / contrast / 0.6),
    }
    return tf.clip_by_value(tf.stack([fields[name] for name in CAPTURE_FIELDS]), -5, 5)


def _curvature(grey: tf.Tensor) -> tf.Tensor:
    laplacian = tf.reshape([0.0, 1, 0, 1, -4, 1, 0, 1, 0], [3, 3, 1, 1])
    return _root_mean_square(
        tf.nn.conv2d(tf.pad(grey, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC"), laplacian, 1, "VALID")
    )


def _root_mean_square(values: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_mean(values * values))

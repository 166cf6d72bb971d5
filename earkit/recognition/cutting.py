"""How an ear becomes the embedder's input, in training and in the exported graph alike."""

import tensorflow as tf

from earkit.resampling import resample, whole_box


def cut_ear(pixels: tf.Tensor, size: tuple[int, int], box: tf.Tensor | None = None) -> tf.Tensor:
    """The whole pixels that `box` touches, or all of them, stretched to `size` (width, height) and standardised.

    Stretching undoes most of the foreshortening of a turned head, and standardising most of the exposure.
    """
    box = whole_box(pixels) if box is None else box
    window = tf.cast(tf.concat([tf.floor(box[:2]), tf.math.ceil(box[2:])], axis=0), tf.int32)
    ear = resample(pixels, window, tf.constant(size))
    ear -= tf.reduce_mean(ear)
    # The added level keeps a flat crop's noise from being blown up.
    return tf.ensure_shape(ear / (tf.sqrt(tf.reduce_mean(ear * ear)) + 1), [size[1], size[0], 3])

"""How an ear becomes the embedder's input, in training and in the exported graph alike."""

import tensorflow as tf

from earkit.networks.resampling import resample, size_of


def cut_ear(pixels: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """The ear stretched to `size` (width, height) and standardised.

    Stretching undoes most of the foreshortening of a turned head, and standardising most of the exposure.
    """
    ear = resample(pixels, tf.constant(size))
    ear -= tf.reduce_mean(ear)
    # The added level keeps a flat crop's noise from being blown up.
    return tf.ensure_shape(ear / (tf.sqrt(tf.reduce_mean(ear * ear)) + 1), [size[1], size[0], 3])


def cut_square(pixels: tf.Tensor, side: int) -> tf.Tensor:
    """As in the Helloear paper: the ear in the middle of a black square, unstretched, with values from 0 to 255."""
    size = tf.cast(size_of(pixels), tf.float32)
    ear = resample(pixels, tf.maximum(tf.cast(tf.round(size * side / tf.reduce_max(size)), tf.int32), 1))
    return tf.ensure_shape(tf.image.resize_with_crop_or_pad(ear, side, side), [side, side, 3])


def decode_crop(jpeg: tf.Tensor) -> tf.Tensor:
    """A prepared dataset's image, with the pixels that the Python reader gives."""
    return tf.io.decode_jpeg(jpeg, channels=3, dct_method="INTEGER_ACCURATE")

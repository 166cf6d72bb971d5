"""How an ear becomes the embedder's input, in training and in the exported graph alike."""

import tensorflow as tf

from earkit.networks.resampling import resample

# Part of the embedder's fingerprint. Raise it with any change to how an ear is cut, resized, standardised or aligned,
# so that galleries embed their crops again.
CUTTING_VERSION = 1


def cut_ear(pixels: tf.Tensor, size: tuple[int, int]) -> tf.Tensor:
    """The ear stretched to `size` (width, height), which undoes most of the foreshortening of a turned head."""
    return tf.ensure_shape(standardise(resample(pixels, tf.constant(size))), [size[1], size[0], 3])


def standardise(ear: tf.Tensor) -> tf.Tensor:
    """Undoes most of the exposure."""
    ear -= tf.reduce_mean(ear)
    # The added level keeps a flat crop's noise from being blown up.
    return ear / (tf.sqrt(tf.reduce_mean(ear * ear)) + 1)


def decode_crop(jpeg: tf.Tensor) -> tf.Tensor:
    """A prepared dataset's image, with the pixels that the Python reader gives."""
    return tf.io.decode_jpeg(jpeg, channels=3, dct_method="INTEGER_ACCURATE")

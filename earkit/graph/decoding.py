"""Bytes to pixels inside the graph. A bad image gives an error text and never fails its batch."""

import functools
from collections.abc import Callable

import tensorflow as tf

from earkit.core.limits import MAX_MEGAPIXELS, WHITES
from earkit.graph.headers import is_deep, read_header, unreadable_variant, without_later_frames
from earkit.graph.stored_photo import StoredPhoto


@tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
def decode_photo(data: tf.Tensor) -> tuple[StoredPhoto, tf.Tensor]:
    """Returns the photo and an empty error, or one black pixel and the cause."""
    header = read_header(data)
    megapixels = tf.reduce_prod(tf.cast(header.size, tf.float64)) / 1e6
    count = tf.strings.regex_replace(tf.strings.as_string(megapixels, precision=0), r"(\d)(\d{3})$", r"\1,\2")
    too_large = count + f" megapixels is past the limit of {MAX_MEGAPIXELS}"
    damaged = "the file ends early or is damaged"
    error = tf.where(megapixels > MAX_MEGAPIXELS, too_large, tf.where(megapixels == 0, damaged, ""))
    error = tf.where(error == "", unreadable_variant(data), error)
    error = tf.where(header.known, error, "not an image in JPEG, PNG, GIF, BMP or WebP format")
    error = tf.where(data == b"", "the file is empty", error)
    pixels = tf.cond(error == "", lambda: _decode(data), lambda: tf.zeros([0, 0, 3], tf.uint8))
    pixels, error = tf.cond(
        tf.size(pixels) > 0,
        lambda: (pixels, error),
        lambda: (tf.zeros([1, 1, 3], tf.uint8), tf.where(error == "", damaged, error)),
    )
    return StoredPhoto(pixels, header.orientation), error


def _decode(data: tf.Tensor) -> tf.Tensor:
    """The pixels, or none."""
    image = functools.partial(tf.raw_ops.DecodeImage, expand_animations=False)
    rgb = functools.partial(image, channels=3)
    # The accurate DCT gives the same pixels as the Python reader. WebP's decoder refuses to change the channel count.
    jpeg = functools.partial(tf.raw_ops.DecodeJpeg, channels=3, dct_method="INTEGER_ACCURATE")
    decoders = {
        b"\xff\xd8": lambda: _attempt(jpeg, data),
        b"RI": lambda: _attempt(image, data)[..., :3],
        b"\x89P": lambda: tf.cond(is_deep(data), lambda: _deep_png(data), lambda: _attempt(rgb, data)),
        b"GI": lambda: _attempt(rgb, without_later_frames(data)),
    }
    matches = tf.concat([tf.strings.substr(data, 0, 2) == list(decoders), [True]], axis=0)
    pixels = tf.switch_case(tf.argmax(matches, output_type=tf.int32), [*decoders.values(), lambda: _attempt(rgb, data)])
    return tf.ensure_shape(pixels, [None, None, 3])


def _deep_png(data: tf.Tensor) -> tf.Tensor:
    """As the Python reader: white is the lowest usual one that holds every value."""
    decoder = functools.partial(tf.raw_ops.DecodePng, channels=3, dtype=tf.uint16)
    levels = tf.cast(_attempt(decoder, data, tf.uint16), tf.float32)
    white = tf.reduce_min(tf.where(tf.reduce_max(levels) <= WHITES, tf.constant(WHITES, tf.float32), WHITES[-1]))
    return tf.cast(tf.round(levels * (255 / white)), tf.uint8)


def _attempt(decoder: Callable[..., tf.Tensor], data: tf.Tensor, dtype: tf.DType = tf.uint8) -> tf.Tensor:
    """A graph has no try and except, but a dataset can drop an element that fails.

    The dataset's function is compiled anew for every photo, so it must stay a single op.
    """
    decoded = tf.data.Dataset.from_tensors(data).map(lambda contents: decoder(contents=contents)).ignore_errors()
    nothing = tf.data.Dataset.from_tensors(tf.zeros([0, 0, 3], dtype))
    # Iterating or reducing would first optimise the dataset, which takes milliseconds.
    pixels = decoded.concatenate(nothing).take(1).get_single_element()
    return tf.ensure_shape(pixels, [None, None, None])

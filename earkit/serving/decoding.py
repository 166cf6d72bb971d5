"""Bytes to upright pixels inside the graph. A bad image gives an error text and never fails its batch."""

import tensorflow as tf

from earkit.limits import MAX_MEGAPIXELS
from earkit.serving.headers import read_header, without_later_frames


@tf.function(input_signature=[tf.TensorSpec([], tf.string)], autograph=False)
def decode_photo(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns uint8 RGB pixels and an empty error, or one black pixel and the cause."""
    header = read_header(data)
    megapixels = tf.reduce_prod(tf.cast(header.size, tf.float64)) / 1e6
    count = tf.strings.regex_replace(tf.strings.as_string(megapixels, precision=0), r"(\d)(\d{3})$", r"\1,\2")
    too_large = count + f" megapixels is past the limit of {MAX_MEGAPIXELS}"
    damaged = "the file ends early or is damaged"
    error = tf.where(megapixels > MAX_MEGAPIXELS, too_large, tf.where(megapixels == 0, damaged, ""))
    error = tf.where(header.known, error, "not an image in JPEG, PNG, GIF, BMP or WebP format")
    error = tf.where(data == b"", "the file is empty", error)
    pixels = tf.cond(error == "", lambda: _try_decoding(data), lambda: tf.zeros([0, 0, 3], tf.uint8))
    return tf.cond(
        tf.size(pixels) > 0,
        lambda: (_upright(pixels, header.orientation), error),
        lambda: (tf.zeros([1, 1, 3], tf.uint8), tf.where(error == "", damaged, error)),
    )


def _try_decoding(data: tf.Tensor) -> tf.Tensor:
    """The pixels, or none. A graph has no try and except, but a dataset can drop an element that fails."""
    options = tf.data.Options()
    # Each of these costs milliseconds to set up, for a dataset of one element.
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    decoded = tf.data.Dataset.from_tensors(data).map(_decode).ignore_errors().with_options(options)
    nothing = tf.zeros([0, 0, 3], tf.uint8)
    return tf.ensure_shape(decoded.reduce(nothing, lambda _, pixels: pixels), [None, None, 3])


def _decode(data: tf.Tensor) -> tf.Tensor:
    start = tf.strings.substr(data, 0, 2)
    data = tf.cond(start == b"GI", lambda: without_later_frames(data), lambda: data)
    # The accurate DCT gives the same pixels as the Python reader. WebP's decoder refuses to change the channel count.
    pixels = tf.cond(
        start == b"\xff\xd8",
        lambda: tf.io.decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE"),
        lambda: tf.cond(
            start == b"RI",
            lambda: tf.io.decode_image(data, expand_animations=False)[..., :3],
            lambda: tf.io.decode_image(data, channels=3, expand_animations=False),
        ),
    )
    return tf.ensure_shape(pixels, [None, None, 3])


def _upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    pixels = tf.cond(orientation >= 5, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = [lambda: pixels, lambda: tf.reverse(pixels, [1]), lambda: tf.reverse(pixels, [0, 1])]
    return tf.switch_case((orientation - 1) % 4, [*flips, lambda: tf.reverse(pixels, [0])])

"""Reading a photo's size and EXIF orientation inside the graph, which TensorFlow's decoders do not offer.

Every read past the end gives zeros and every loop is bounded, so no bytes can fail or hang a request.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

_MAX_SEGMENTS = 4096
_MAX_EXIF_ENTRIES = 1024
_ORIENTATION_TAG = 0x0112
_EXIF_PREFIX = b"Exif\0\0"


class Header(NamedTuple):
    """Whether the format is one that the graph decodes, the stored width and height, and the orientation (1 to 8)."""

    known: tf.Tensor
    size: tf.Tensor
    orientation: tf.Tensor


def read_header(data: tf.Tensor) -> Header:
    """Reads the header of a JPEG, PNG, GIF, BMP or WebP. The size is zero if it is damaged."""
    readers = {b"\xff\xd8": _jpeg, b"\x89P": _png, b"GI": _gif, b"BM": _bmp, b"RI": _webp}
    matches = tf.concat([_text(data, 0, 2) == list(readers), [True]], axis=0)
    kind = tf.argmax(matches, output_type=tf.int32)
    branches = [lambda read=read: read(data) for read in readers.values()]
    size, exif = tf.switch_case(kind, [*branches, lambda: (tf.zeros([2], tf.int64), tf.constant(b""))])
    return Header(kind < len(readers), size, _orientation(exif))


def _text(data: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int) -> tf.Tensor:
    end = tf.cast(tf.strings.length(data), tf.int64)
    start = tf.minimum(tf.cast(start, tf.int64), end)
    return tf.strings.substr(data, start, tf.clip_by_value(tf.cast(length, tf.int64), 0, end - start))


def _bytes(data: tf.Tensor, start: tf.Tensor | int, length: int) -> tf.Tensor:
    padded = _text(data, start, length) + b"\0" * length
    return tf.ensure_shape(tf.cast(tf.io.decode_raw(padded, tf.uint8)[:length], tf.int64), [length])


def _integer(digits: tf.Tensor, big_endian: tf.Tensor | bool) -> tf.Tensor:
    """The unsigned integers whose bytes lie along the last axis."""
    places = [256**place for place in range(digits.shape[-1])]
    forwards, backwards = tf.constant(places, tf.int64), tf.constant(places[::-1], tf.int64)
    return tf.reduce_sum(digits * tf.where(big_endian, backwards, forwards), axis=-1)


def _pair(data: tf.Tensor, start: tf.Tensor | int, length: int, big_endian: bool) -> tf.Tensor:
    return _integer(tf.reshape(_bytes(data, start, 2 * length), [2, length]), big_endian)


def _find(
    data: tf.Tensor,
    start: tf.Tensor | int,
    wanted: Callable[[tf.Tensor], tf.Tensor],
    length: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """The position of the first wanted segment, or the end of the data. Both functions take a position."""
    end = tf.cast(tf.strings.length(data), tf.int64)
    (position,) = tf.while_loop(
        lambda position: (position < end) & ~wanted(position),
        lambda position: (position + length(position),),
        [tf.cast(start, tf.int64)],
        maximum_iterations=_MAX_SEGMENTS,
    )
    return tf.where(wanted(position), position, end)


def _is_one_of(text: tf.Tensor, options: Sequence[bytes]) -> tf.Tensor:
    return tf.reduce_any(text == options)


def _jpeg(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    frames = [bytes([0xFF, code]) for code in range(0xC0, 0xD0) if code not in (0xC4, 0xC8, 0xCC)]

    def length(position: tf.Tensor) -> tf.Tensor:
        head = _bytes(data, position, 4)
        # As libjpeg does, step over stray bytes, fill bytes and markers that have no length.
        bare = (head[0] != 0xFF) | (head[1] == 0xFF) | (head[1] <= 1) | ((head[1] >= 0xD0) & (head[1] <= 0xD9))
        return tf.where(bare, tf.ones_like(position), 2 + _integer(head[2:], big_endian=True))

    def is_exif(position: tf.Tensor) -> tf.Tensor:
        return (_text(data, position, 2) == b"\xff\xe1") & (_text(data, position + 4, 6) == _EXIF_PREFIX)

    frame = _find(data, 2, lambda position: _is_one_of(_text(data, position, 2), frames), length)
    exif = _find(data, 2, lambda position: is_exif(position) | (_text(data, position, 2) == b"\xff\xda"), length)
    exif_length = tf.where(is_exif(exif), length(exif) - 4, tf.zeros_like(exif))
    return _pair(data, frame + 5, 2, big_endian=True)[::-1], _text(data, exif + 4, exif_length)


def _png(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    def content_length(position: tf.Tensor) -> tf.Tensor:
        return _integer(_bytes(data, position, 4), big_endian=True)

    exif = _find(data, 8, lambda at: _text(data, at + 4, 4) == b"eXIf", lambda at: content_length(at) + 12)
    size = _pair(data, 16, 4, big_endian=True) * tf.cast(_text(data, 12, 4) == b"IHDR", tf.int64)
    return size, _text(data, exif + 8, content_length(exif))


def _gif(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    frame_size = _pair(data, _first_gif_frame(data) + 5, 2, big_endian=False)
    size = tf.maximum(_pair(data, 6, 2, big_endian=False), frame_size)
    return size * tf.sign(frame_size), tf.constant(b"")


def without_later_frames(gif: tf.Tensor) -> tf.Tensor:
    """A GIF's first frame alone. TensorFlow would unpack them all, however many there are."""

    def run_length(position: tf.Tensor) -> tf.Tensor:
        # Encoders fill their blocks, so one step can pass hundreds of equal length.
        window = tf.io.decode_raw(_text(gif, position, 2**16), tf.uint8)
        step = tf.cast(window[0], tf.int64) + 1
        same = tf.cast(window[::step] == window[0], tf.int64)
        return tf.reduce_sum(tf.math.cumprod(same)) * step

    frame = _first_gif_frame(gif)
    blocks = frame + 11 + _palette_length(gif, frame + 9)
    end = _find(gif, blocks, lambda at: _text(gif, at, 1) == b"\0", run_length)
    return _text(gif, 0, end + 1) + b";"


def _first_gif_frame(data: tf.Tensor) -> tf.Tensor:
    def step(position: tf.Tensor, in_extension: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        length = _bytes(data, position, 1)[0]
        return position + tf.where(in_extension, length + 1, 2), ~in_extension | (length > 0)

    position, in_extension = tf.while_loop(
        lambda position, in_extension: in_extension | (_text(data, position, 1) == b"!"),
        step,
        [13 + _palette_length(data, 10), tf.constant(False)],
        maximum_iterations=_MAX_SEGMENTS,
    )
    found = ~in_extension & (_text(data, position, 1) == b",")
    return tf.where(found, position, tf.cast(tf.strings.length(data), tf.int64))


def _palette_length(data: tf.Tensor, flags_position: tf.Tensor | int) -> tf.Tensor:
    flags = _bytes(data, flags_position, 1)[0]
    return flags // 128 * tf.bitwise.left_shift(tf.constant(6, tf.int64), flags % 8)


def _bmp(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    size = _pair(data, 18, 4, big_endian=False)
    # A negative height means that the rows run from the top.
    return tf.minimum(size, 2**32 - size), tf.constant(b"")


def _webp(data: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    def content_length(position: tf.Tensor) -> tf.Tensor:
        return _integer(_bytes(data, position + 4, 4), big_endian=False)

    lossless_bits = _integer(_bytes(data, 21, 4), big_endian=False)
    sizes = {
        b"WEBPVP8 ": _pair(data, 26, 2, big_endian=False) % 2**14,
        b"WEBPVP8L": tf.stack([lossless_bits, lossless_bits // 2**14]) % 2**14 + 1,
        b"WEBPVP8X": _pair(data, 24, 3, big_endian=False) + 1,
    }
    size = tf.add_n([size * tf.cast(_text(data, 8, 8) == kind, tf.int64) for kind, size in sizes.items()])
    exif = _find(data, 12, lambda at: _text(data, at, 4) == b"EXIF", lambda at: (content_length(at) + 9) // 2 * 2)
    return size, _text(data, exif + 8, content_length(exif))


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    tiff = _text(exif, tf.where(_text(exif, 0, 6) == _EXIF_PREFIX, 6, 0), 2**31)
    big_endian = _text(tiff, 0, 2) == b"MM"
    directory = _integer(_bytes(tiff, 4, 4), big_endian)
    count = _integer(_bytes(tiff, directory, 2), big_endian)
    entries = tf.reshape(_bytes(tiff, directory + 2, 12 * _MAX_EXIF_ENTRIES), [_MAX_EXIF_ENTRIES, 12])[:count]
    tags, types, shorts = (_integer(entries[:, start : start + 2], big_endian) for start in (0, 2, 8))
    values = tf.where(types == 4, _integer(entries[:, 8:], big_endian), shorts)
    valid = (tags == _ORIENTATION_TAG) & (values <= 8)
    return tf.cast(tf.maximum(tf.reduce_max(values * tf.cast(valid, tf.int64)), 1), tf.int32)

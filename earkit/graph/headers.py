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
_XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
_PNG_XMP = b"iTXtXML:com.adobe.xmp\0"

# Width and height, the EXIF block and the XMP text.
_SizeAndTags = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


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
    size, exif, xmp = tf.switch_case(kind, [*branches, lambda: (tf.zeros([2], tf.int64), *_no_tags())])
    # As in Pillow, XMP counts only where EXIF is silent.
    orientation = _orientation(exif)
    orientation = tf.cond((orientation < 0) & (xmp != b""), lambda: _xmp_orientation(xmp), lambda: orientation)
    return Header(kind < len(readers), size, tf.where((orientation >= 1) & (orientation <= 8), orientation, 1))


def unreadable_variant(data: tf.Tensor) -> tf.Tensor:
    """The error for a kind of file that TensorFlow would decode to wrong pixels, and else an empty text."""
    odd_bmp = tf.cond(_text(data, 0, 2) == b"BM", lambda: ~_is_plain_bmp(data), lambda: False)
    animated_webp = (_text(data, 8, 8) == b"WEBPVP8X") & (_bytes(data, 20, 1)[0] // 2 % 2 == 1)
    error = tf.where(odd_bmp, "a BMP with a palette, compression or 16 bits cannot be served; send a PNG", "")
    return tf.where(animated_webp, "an animated WebP cannot be served; send one frame", error)


def _is_plain_bmp(data: tf.Tensor) -> tf.Tensor:
    """TensorFlow takes the bytes for blue, green and red, or for grey, whatever the header says."""
    header_length, bits, compression = (_bytes(data, start, 1)[0] for start in (14, 28, 30))
    usual_masks = _text(data, 54, 12) == bytes.fromhex("0000ff00 00ff0000 ff000000")
    palette = tf.reshape(_bytes(data, 14 + header_length, 1024), [256, 4])[:, :3]
    grey = (bits == 8) & tf.reduce_all(palette == tf.range(256, dtype=tf.int64)[:, None])
    raw = (compression == 0) & (grey | (bits == 24) | (bits == 32))
    return (header_length >= 40) & (raw | ((compression == 3) & (bits == 32) & usual_masks))


def is_deep(png: tf.Tensor) -> tf.Tensor:
    """Whether it has 16 bits a channel."""
    return _text(png, 24, 1) == b"\x10"


def _no_tags() -> tuple[tf.Tensor, tf.Tensor]:
    return tf.constant(b""), tf.constant(b"")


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


def _jpeg(data: tf.Tensor) -> _SizeAndTags:
    frames = [bytes([0xFF, code]) for code in range(0xC0, 0xD0) if code not in (0xC4, 0xC8, 0xCC)]

    def length(position: tf.Tensor) -> tf.Tensor:
        head = _bytes(data, position, 4)
        # As libjpeg does, step over stray bytes, fill bytes and markers that have no length.
        bare = (head[0] != 0xFF) | (head[1] == 0xFF) | (head[1] <= 1) | ((head[1] >= 0xD0) & (head[1] <= 0xD9))
        return tf.where(bare, tf.ones_like(position), 2 + _integer(head[2:], big_endian=True))

    # One walk over the segments before the pixels finds all three.
    def step(position: tf.Tensor, frame: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor) -> tuple[tf.Tensor, ...]:
        marker, size = _text(data, position, 2), length(position)
        tags = _text(data, position + 4, (size - 4) * tf.cast(marker == b"\xff\xe1", tf.int64))
        return (
            position + size,
            tf.where((frame == end) & _is_one_of(marker, frames), position, frame),
            tf.where((exif == b"") & (_text(tags, 0, len(_EXIF_PREFIX)) == _EXIF_PREFIX), tags, exif),
            tf.where(_text(tags, 0, len(_XMP_PREFIX)) == _XMP_PREFIX, tags, xmp),
        )

    end = tf.cast(tf.strings.length(data), tf.int64)
    _, frame, exif, xmp = tf.while_loop(
        lambda position, *_: (position < end) & (_text(data, position, 2) != b"\xff\xda"),
        step,
        [tf.constant(2, tf.int64), end, *_no_tags()],
        maximum_iterations=_MAX_SEGMENTS,
    )
    return _pair(data, frame + 5, 2, big_endian=True)[::-1], exif, xmp


def _png(data: tf.Tensor) -> _SizeAndTags:
    def content_length(position: tf.Tensor) -> tf.Tensor:
        return _integer(_bytes(data, position, 4), big_endian=True)

    exif = _find(data, 8, lambda at: _text(data, at + 4, 4) == b"eXIf", lambda at: content_length(at) + 12)
    xmp = _find(data, 8, lambda at: _text(data, at + 4, len(_PNG_XMP)) == _PNG_XMP, lambda at: content_length(at) + 12)
    size = _pair(data, 16, 4, big_endian=True) * tf.cast(_text(data, 12, 4) == b"IHDR", tf.int64)
    return size, _text(data, exif + 8, content_length(exif)), _text(data, xmp + 8, content_length(xmp))


def _gif(data: tf.Tensor) -> _SizeAndTags:
    frame_size = _pair(data, _first_gif_frame(data) + 5, 2, big_endian=False)
    size = tf.maximum(_pair(data, 6, 2, big_endian=False), frame_size)
    return size * tf.sign(frame_size), *_no_tags()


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


def _bmp(data: tf.Tensor) -> _SizeAndTags:
    size = _pair(data, 18, 4, big_endian=False)
    # A negative height means that the rows run from the top.
    return tf.minimum(size, 2**32 - size), *_no_tags()


def _webp(data: tf.Tensor) -> _SizeAndTags:
    def content_length(position: tf.Tensor) -> tf.Tensor:
        return _integer(_bytes(data, position + 4, 4), big_endian=False)

    lossless_bits = _integer(_bytes(data, 21, 4), big_endian=False)
    sizes = {
        b"WEBPVP8 ": _pair(data, 26, 2, big_endian=False) % 2**14,
        b"WEBPVP8L": tf.stack([lossless_bits, lossless_bits // 2**14]) % 2**14 + 1,
        b"WEBPVP8X": _pair(data, 24, 3, big_endian=False) + 1,
    }
    size = tf.add_n([size * tf.cast(_text(data, 8, 8) == kind, tf.int64) for kind, size in sizes.items()])

    def chunk(name: bytes) -> tf.Tensor:
        start = _find(data, 12, lambda at: _text(data, at, 4) == name, lambda at: (content_length(at) + 9) // 2 * 2)
        return _text(data, start + 8, content_length(start))

    return size, chunk(b"EXIF"), chunk(b"XMP ")


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    """-1 without the tag."""
    tiff = _text(exif, tf.where(_text(exif, 0, 6) == _EXIF_PREFIX, 6, 0), 2**31)
    big_endian = _text(tiff, 0, 2) == b"MM"
    directory = _integer(_bytes(tiff, 4, 4), big_endian)
    count = _integer(_bytes(tiff, directory, 2), big_endian)
    entries = tf.reshape(_bytes(tiff, directory + 2, 12 * _MAX_EXIF_ENTRIES), [_MAX_EXIF_ENTRIES, 12])[:count]
    tags, types, shorts = (_integer(entries[:, start : start + 2], big_endian) for start in (0, 2, 8))
    values = tf.where(types == 4, _integer(entries[:, 8:], big_endian), shorts)
    stated = tf.where(tags == _ORIENTATION_TAG, tf.minimum(values, 9), -1)
    return tf.cast(tf.maximum(tf.reduce_max(stated), -1), tf.int32)


def _xmp_orientation(xmp: tf.Tensor) -> tf.Tensor:
    """0 without the tag."""
    tails = tf.strings.split(xmp, b"tiff:Orientation", maxsplit=8)[1:]
    # An attribute or an element.
    starts = tf.strings.substr(tails, 0, 3)[:, None] == [f'="{value}' for value in range(1, 9)]
    starts |= tf.strings.substr(tails, 0, 2)[:, None] == [f">{value}" for value in range(1, 9)]
    return tf.cast(tf.concat([tf.where(starts)[:1, 1] + 1, [0]], axis=0)[0], tf.int32)

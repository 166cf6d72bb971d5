"""The graph's own reading of photos, against the Python reader."""

import cv2
import numpy as np
import pytest
from helpers import encode, noise
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from earkit.core.images import read_image
from earkit.graph.decoding import decode_photo

PIXELS = noise(24, 16)
XMP = b'<rdf:Description tiff:Orientation="6"/>'
PNG_XMP = PngImagePlugin.PngInfo()
PNG_XMP.add_itxt("XML:com.adobe.xmp", XMP.decode())
FILES = {
    **{f"{kind} {turn}": encode(PIXELS, kind, turn) for kind in ("JPEG", "PNG", "WEBP") for turn in range(1, 9)},
    "lossless WebP": encode(PIXELS, "WEBP", lossless=True),
    "WebP with alpha": encode(np.dstack([PIXELS, PIXELS[..., :1] | 1]), "WEBP", lossless=True),
    "progressive": encode(PIXELS, "JPEG", 6, progressive=True),
    "grey": encode(PIXELS[..., 0], "JPEG"),
    "GIF": encode(PIXELS, "GIF"),
    "animated GIF": encode(PIXELS, "GIF", save_all=True, append_images=[Image.fromarray(~PIXELS)], comment="a" * 600),
    "long GIF": encode(noise(400, 300), "GIF"),
    "BMP": encode(PIXELS, "BMP"),
    "grey BMP": encode(PIXELS[..., 0], "BMP"),
    "BMP with alpha": encode(np.dstack([PIXELS, PIXELS[..., :1] | 1]), "BMP"),
    **{f"XMP in {kind}": encode(PIXELS, kind, xmp=XMP) for kind in ("JPEG", "WEBP")},
    "XMP in PNG": encode(PIXELS, "PNG", pnginfo=PNG_XMP),
    "XMP as an element": encode(PIXELS, "JPEG", xmp=b"<tiff:Orientation>8</tiff:Orientation>"),
    "EXIF before XMP": encode(PIXELS, "JPEG", 3, xmp=XMP),
    "8 bits in 16, grey": encode(PIXELS[..., 0].astype(np.uint16)),
    "8 bits in 16": cv2.imencode(".png", PIXELS.astype(np.uint16))[1].tobytes(),
    "16 bits": cv2.imencode(".png", PIXELS.astype(np.uint16) * 257)[1].tobytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_the_graph_reads_what_python_reads(name):
    photo, error = decode_photo(FILES[name])
    assert error == b""
    np.testing.assert_allclose(photo.crop(photo.box).numpy().astype(int), read_image(FILES[name]), atol=2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", b"the file is empty"),
        (b"<html>", b"not an image"),
        (FILES["JPEG 1"][:-200], b"the file ends early"),
        (FILES["PNG 1"][:16] + (40_000).to_bytes(4, "big") * 2, b"1,600 megapixels is past the limit"),
        (FILES["GIF"].replace(b",\0\0\0\0\x18\0\x10\0", b",\0\0\0\0" + b"\x40\x9c" * 2), b"1,600 megapixels"),
        (encode(PIXELS[..., 0], "BMP").replace(b"\1\1\1\0", b"\1\2\3\0", 1), b"a BMP with a palette"),
        (encode(PIXELS, "WEBP", save_all=True, append_images=[Image.fromarray(~PIXELS)]), b"an animated WebP"),
    ],
    ids=["empty", "text", "cut", "huge", "huge frame", "palette", "animated"],
)
def test_a_bad_file_gives_its_cause(data, cause):
    assert decode_photo(data)[1].numpy().startswith(cause)


def test_a_gifs_later_frames_are_never_unpacked():
    assert decode_photo(FILES["GIF"][:-1] + b",\0\0\0\0\xff\xff\xff\xff damaged")[1] == b""


@settings(max_examples=400)
@given(
    st.sampled_from(list(FILES)),
    st.lists(st.tuples(st.integers(0, 80) | st.integers(0, 2000), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 300),
)
def test_no_bytes_fail_the_graph(name, changes, length):
    data = bytearray(FILES[name])
    for position, value in changes:
        data[position % len(data)] = value
    (pixels, _), error = decode_photo(bytes(data[:length]))
    assert pixels.shape == (1, 1, 3) if error != b"" else min(pixels.shape) >= 1

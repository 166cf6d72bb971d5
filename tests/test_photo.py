"""Views of a photo, at full and at reduced size."""

import pickle

import cv2
import numpy as np
import pytest
import tensorflow as tf
from helpers import HOPPER, assert_same_ears, encode, noise, run_cli
from hypothesis import given
from hypothesis import strategies as st

import earkit
from earkit.core import images
from earkit.core.photo import Photo
from earkit.graph.stored_photo import StoredPhoto

LARGE = cv2.resize(images.read_image(HOPPER), (2051, 2403), interpolation=cv2.INTER_CUBIC)


@pytest.fixture
def decoded_widths(monkeypatch):
    widths, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda file: widths.append(file.width) or decode(file))
    return widths


@given(
    st.tuples(st.floats(0, 50), st.floats(0, 50), st.floats(60, 200), st.floats(60, 150)),
    st.tuples(st.integers(4, 220), st.integers(4, 220)),
)
def test_a_view_is_the_graphs(box, size):
    pixels = noise(200, 150)
    expected = StoredPhoto(tf.constant(pixels)).view(tf.constant(box, tf.float64), tf.constant(size))
    np.testing.assert_allclose(Photo(pixels).view(box, size), expected, atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_view_shows_the_same_place(orientation):
    jpeg, box = encode(LARGE, "JPEG", orientation, quality=90), (1301, 700, 1600, 1103)
    reduced, whole = (Photo(jpeg, reduced).view(box, (60, 80)).astype(int) for reduced in (True, False))
    three_pixels_off = Photo(jpeg).view(np.add(box, 3), (60, 80))
    assert np.abs(reduced - whole).mean() < np.abs(three_pixels_off - whole).mean() / 2


def test_a_large_jpeg_is_decoded_only_as_far_as_it_is_needed(decoded_widths):
    jpeg = encode(LARGE, "JPEG", quality=90)
    result = earkit.embed(jpeg)
    assert (result.width, result.height, decoded_widths) == (2051, 2403, [1026])
    result.photo.view([0, 0, 100, 100], (100, 100))
    assert np.array_equal(pickle.loads(pickle.dumps(result)).pixels, result.pixels)
    assert decoded_widths == [1026, 2051]
    assert_same_ears(result, earkit.embed(result.pixels))


def test_pictures_are_at_full_size_from_one_decoding(tmp_path, decoded_widths):
    (tmp_path / "a.jpg").write_bytes(encode(LARGE, "JPEG", quality=90))
    _, (line,) = run_cli("detect", tmp_path / "a.jpg", "--draw", tmp_path / "out", "--crops", tmp_path / "out")
    assert decoded_widths == [2051]
    expected = earkit.detect(images.read_image(tmp_path / "a.jpg"))
    assert np.abs(images.read_image(line["drawing"]).astype(int) - expected.draw()).mean() < 2
    assert np.array_equal(images.read_image(line["ears"][0]["crop"]), expected.crop(expected.ears[0]))


def test_a_result_outlives_its_file_and_its_array(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(LARGE, "JPEG", quality=90))
    frame, expected = LARGE.copy(), images.read_image(tmp_path / "a.jpg")
    from_file, from_array = earkit.detect(tmp_path / "a.jpg"), earkit.detect(frame)
    (tmp_path / "a.jpg").write_bytes(b"")
    frame[:] = 0
    assert np.array_equal(from_file.pixels, expected) and np.array_equal(from_array.pixels, LARGE)


def test_a_large_jpeg_that_ends_early_is_refused():
    with pytest.raises(earkit.ImageError, match="the file ends early"):
        earkit.detect(encode(LARGE, "JPEG")[:-5000])

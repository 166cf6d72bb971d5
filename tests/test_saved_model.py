"""The shipped SavedModel, as a client sees it."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import HOPPER, encode

import earkit
from earkit.core.images import read_image
from earkit.core.limits import FILTER_SIGNATURES, MAX_EARS

PRETRAINED = Path(earkit.__file__).parent / "pretrained"


@pytest.fixture(scope="module")
def signatures():
    return tf.saved_model.load(str(PRETRAINED / "saved_model")).signatures


@pytest.mark.parametrize(("mode", "name"), FILTER_SIGNATURES.items())
def test_a_batch_of_bytes_gives_what_the_library_gives(signatures, mode, name):
    turned = encode(read_image(HOPPER), orientation=8)
    outputs = signatures[name](image_bytes=tf.constant([HOPPER.read_bytes(), HOPPER.read_bytes()[:999], turned]))
    assert [bool(error) for error in outputs["error"].numpy()] == [False, True, False]
    assert all(outputs[key].shape == (3, MAX_EARS, 4) for key in ("ear_boxes", "head_boxes", "pan_ear_boxes"))
    ears = earkit.load(runtime="tensorflow").detect(HOPPER, mode).ears
    assert outputs["num_ears"].numpy().tolist() == [len(ears), 0, len(ears)]
    expected = np.zeros((3, MAX_EARS, 4))
    expected[[0, 2], : len(ears)] = np.reshape([ear.box for ear in ears], (-1, 4))
    np.testing.assert_allclose(outputs["ear_boxes"], expected, atol=0.2)


def test_recognize_and_embed_give_the_librarys_embeddings(signatures):
    result = earkit.load(runtime="tensorflow").embed(HOPPER)
    expected = np.zeros((2, MAX_EARS, len(result.ears[0].embedding)))
    expected[0, :2] = [ear.embedding for ear in result.ears]
    outputs = signatures["recognize"](image_bytes=tf.constant([HOPPER.read_bytes(), b""]))
    np.testing.assert_allclose(outputs["embeddings"], expected, atol=1e-4)
    outputs = signatures["embed"](image_bytes=tf.constant([encode(result.crop(result.ears[0])), b""]))
    np.testing.assert_allclose(outputs["embedding"], expected[:, 0], atol=1e-4)
    assert outputs["error"].numpy().tolist() == [b"", b"the file is empty"]


def test_everything_shipped_fits_in_45_mb():
    assert sum(file.stat().st_size for file in PRETRAINED.rglob("*")) < 45e6

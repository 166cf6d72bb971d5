"""Embedding and verifying with the shipped model."""

import cv2
import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, encode, noise, run_cli

import earkit
from earkit.core.images import read_image
from earkit.core.photo import Photo
from earkit.core.results import Ear, Result


def test_embeddings_have_length_one_and_are_those_of_the_crops():
    result = earkit.embed(HOPPER)
    assert result.ears == earkit.detect(HOPPER).ears
    for ear in result.ears:
        assert np.linalg.norm(ear.embedding) == pytest.approx(1, abs=1e-5)
        np.testing.assert_allclose(earkit.embed(result.crop(ear), cropped=True).ears[0].embedding, ear.embedding)
    assert run_cli("embed", HOPPER) == (0, [result.to_dict()])


def test_a_loose_or_tight_box_changes_the_embedding_little():
    result = earkit.embed(HOPPER)
    ear = result.ears[0]
    for change in (-0.08, 0.08):
        margin = np.tile(np.subtract(ear.box[2:], ear.box[:2]), 2) * [-change, -change, change, change]
        crop = result.crop(Ear(list(ear.box + margin), None, None, None))
        assert earkit.verify(crop, result.crop(ear), cropped=True)


def test_one_person_is_the_same_and_two_are_not():
    smaller = cv2.resize(read_image(HOPPER)[:, ::-1], None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA)
    assert earkit.verify(HOPPER, encode(smaller, "JPEG"))
    # At this size the other ear is the larger.
    assert earkit.verify(HOPPER, (read_image(HOPPER)[::2, ::-2] * 0.8).astype(np.uint8)).similarity > 0.8
    other = earkit.verify(HOPPER, ASTRONAUT)
    assert not other and other.similarity < other.threshold
    assert run_cli("verify", HOPPER, ASTRONAUT) == (0, [other.to_dict()])
    assert run_cli("verify", HOPPER, ASTRONAUT, "--threshold=-1")[1][0]["same"]


def test_verify_never_compares_whole_frames_or_one_of_several_people(tmp_path):
    (tmp_path / "none.png").write_bytes(encode(noise(300, 300)))
    expected = {"image": str(tmp_path / "none.png"), "error": "no ear was found"}
    assert run_cli("verify", HOPPER, tmp_path / "none.png") == (1, [expected])
    with pytest.raises(earkit.ImageError, match="shows 2 people"):
        earkit.verify(HOPPER, np.tile(read_image(HOPPER), (1, 2, 1)))


HEAD, OTHER_HEAD, FAR_HEAD = [0, 0, 100, 120], [200, 0, 290, 110], [200, 0, 220, 25]


@pytest.mark.parametrize(
    ("ear_heads", "heads", "alone"),
    [
        ([HEAD, HEAD], [HEAD], True),
        ([None], [], True),
        ([HEAD], [HEAD, FAR_HEAD], True),
        ([HEAD], [HEAD, OTHER_HEAD], False),
        ([FAR_HEAD], [HEAD, FAR_HEAD], False),
        ([HEAD, FAR_HEAD], [HEAD, FAR_HEAD], False),
        ([HEAD, HEAD, HEAD], [HEAD], False),
        ([None, None], [], False),
    ],
)
def test_who_counts_as_company(ear_heads, heads, alone):
    ears = [Ear([0, 0, 10 + index, 20], 1.0, head, None) for index, head in enumerate(ear_heads)]
    result = Result(None, 300, 200, ears, False, Photo(noise(300, 200)), heads)
    if alone:
        assert result.ears_of_one_person() == ears[::-1]
    else:
        with pytest.raises(earkit.ImageError, match="shows 2 people"):
            result.ears_of_one_person()

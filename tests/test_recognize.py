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


def test_sides_are_the_persons_own():
    def sides(pixels):
        return [ear.side for ear in sorted(earkit.embed(pixels).ears, key=lambda ear: ear.box[0])]

    assert sides(read_image(HOPPER)) == sides(read_image(HOPPER)[:, ::-1]) == ["right", "left"]


def spoiled_crops():
    result = earkit.embed(HOPPER)
    ear = result.crop(result.ears[0])
    return {
        "black": np.zeros((80, 50, 3), np.uint8),
        "white": np.full((80, 50, 3), 255, np.uint8),
        "noise": noise(50, 80),
        "one pixel": ear[:1, :1],
        "tiny": cv2.resize(ear, (3, 7), interpolation=cv2.INTER_AREA),
        "blurred": cv2.GaussianBlur(ear, (0, 0), 9),
        "an eye": result.pixels[170:230, 200:250],
    }


@pytest.mark.parametrize("name", spoiled_crops())
def test_what_carries_no_identity_matches_nothing_not_even_itself(name, tmp_path):
    crop = spoiled_crops()[name]
    assert earkit.embed(crop, cropped=True).ears[0].quality < 0.1 < earkit.embed(HOPPER).ears[0].quality
    answer = earkit.verify(crop, crop, cropped=True)
    assert (answer.same, answer.verdict, answer.similarity) == (False, "unsure", 1) and "both photos" in answer.reason
    with earkit.Gallery(tmp_path / "people.db") as gallery:
        with pytest.raises(earkit.ImageError, match="take it again"):
            gallery.enroll("Nobody", crop, cropped=True)
        assert gallery.list() == {}


def test_far_sets_the_threshold_and_is_checked(capsys):
    results = earkit.embed(HOPPER), earkit.embed(ASTRONAUT)
    strict, usual, loose = (earkit.verify(*results, far=far) for far in (0.0001, None, 0.2))
    assert strict.threshold > usual.threshold > loose.threshold and usual == earkit.verify(HOPPER, ASTRONAUT)
    assert run_cli("verify", HOPPER, ASTRONAUT, "--far=0.2") == (0, [loose.to_dict()])
    for wrong in (["--far=0"], ["--far=5"], ["--far=nan"], ["--far=0.1", "--threshold=0.5"]):
        assert run_cli("verify", HOPPER, ASTRONAUT, *wrong) == (2, [])
        assert "expected far" in capsys.readouterr().err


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

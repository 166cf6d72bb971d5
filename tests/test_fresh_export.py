"""The committed export against today's code. If this fails, export the shipped weights again."""

import cv2
import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, run_module

import earkit
from earkit.core.images import read_image
from earkit.core.limits import FILTER_SIGNATURES


def photos():
    """Between them they need every round of the search."""
    portrait = read_image(HOPPER)
    scene = np.full((900, 1200, 3), 128, np.uint8)
    scene[500:650, 800:928] = cv2.resize(portrait, (128, 150), interpolation=cv2.INTER_AREA)
    group = np.tile(cv2.resize(portrait[:400, 70:470], (200, 200), interpolation=cv2.INTER_AREA), (2, 3, 1))
    return [portrait, read_image(ASTRONAUT), scene, group, portrait[170:290, 325:390]]


def test_a_fresh_export_finds_what_the_committed_one_finds(tmp_path):
    done = run_module("earkit.export", f"--export_dir={tmp_path}")
    assert done.returncode == 0, done.stderr
    fresh, committed = earkit.load(tmp_path), earkit.load()
    assert fresh.detector_fingerprint == committed.detector_fingerprint
    assert fresh.embedder_fingerprint == committed.embedder_fingerprint
    assert fresh.calibration == committed.calibration
    for photo in photos():
        for mode in FILTER_SIGNATURES:
            for new, old in zip(fresh.detect(photo, mode).ears, committed.detect(photo, mode).ears, strict=True):
                assert new.box == pytest.approx(old.box, abs=0.2)
                assert new.score == pytest.approx(old.score, abs=1e-3)
        for new, old in zip(fresh.embed(photo).ears, committed.embed(photo).ears, strict=True):
            assert new.embedding @ old.embedding > 0.9999

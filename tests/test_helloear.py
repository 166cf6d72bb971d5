import collections
import json

import cv2
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
import tf_keras
from helpers import encode, noise, write_files
from hypothesis import given
from hypothesis import strategies as st

from earkit import EarkitError
from earkit.networks import backbones
from earkit.networks.embedder import EmbedderConfig
from earkit.papers.helloear import experiment, protocol
from earkit.papers.helloear.network import PaddedEmbedder
from earkit.papers.helloear.protocol import Shot
from earkit.training.cluster import Cluster
from earkit.training.optimizers import OPTIMIZERS, Schedule


def video(subject, side, count, occluded=False):
    return [Shot(f"{subject}/{side}{occluded}/{n}.jpg", subject, side, n, occluded) for n in range(count)]


@given(st.lists(st.integers(5, 40), min_size=2, max_size=5), st.randoms())
def test_folds_are_runs_of_left_frames_and_pairs_hold_none_of_them(lengths, random):
    frames = [
        frame
        for subject, count in enumerate(lengths)
        for side in ("left", "right")
        for occluded in (False, True)
        for frame in video(str(subject), side, count, occluded)
    ]
    random.shuffle(frames)
    folds = protocol.cut_folds(frames)
    assert sorted(frame for fold in folds for frame in fold) == sorted(f for f in frames if f.side == "left")
    assert all(2 * sum(frame.occluded for frame in fold) == len(fold) for fold in folds)
    in_order = [frame.number for fold in folds for frame in fold if frame.subject == "0" and frame.occluded]
    assert in_order == list(range(lengths[0]))

    pairs = protocol.draw_pairs(frames, seed=1, count=50)
    assert pairs == protocol.draw_pairs(frames, seed=1, count=50) != protocol.draw_pairs(frames, seed=2, count=50)
    assert collections.Counter(a.subject == b.subject for a, b in set(pairs)) == {True: 50, False: 50}
    assert not {frame for pair in pairs for frame in pair} & {frame for fold in folds for frame in fold}


def test_pair_lists_are_read_and_may_hold_no_training_ear(tmp_path):
    frames = video("1", "right", 2) + video("2", "right", 1) + video("2", "left", 1)
    text = "First;Second\n1\\rightFalse\\0.JPG;1/rightFalse/1.jpg\n\n./1/rightFalse/0.jpg;2/rightFalse/0.jpg\n"
    (tmp_path / "pairs.csv").write_text(text)
    assert protocol.read_pairs(tmp_path / "pairs.csv", frames) == [(frames[0], frames[1]), (frames[0], frames[2])]
    (tmp_path / "pairs.csv").write_text(text + "2/leftFalse/0.jpg;2/rightFalse/0.jpg")
    with pytest.raises(EarkitError, match="line 5: expected two right ears"):
        protocol.read_pairs(tmp_path / "pairs.csv", frames)
    with pytest.raises(EarkitError, match="3000 pairs of each kind; there are 1 and 2"):
        protocol.draw_pairs(frames, seed=0)


def test_an_ear_is_padded_to_256_and_cropped_to_224():
    embedder = PaddedEmbedder(EmbedderConfig("resnet18", 224, 224))
    white = np.full((100, 50, 3), 255, np.uint8)
    square, crop = embedder.square(white).numpy(), embedder.cut(white).numpy()
    assert square.shape == (256, 256, 3) and np.flatnonzero(square[0, :, 0] > 0).tolist() == list(range(64, 192))
    np.testing.assert_array_equal(crop, square[16:240, 16:240])


def test_a_factor_multiplies_a_variables_rate():
    slow, fast = tf.Variable(1.0), tf.Variable(1.0)
    optimizer = OPTIMIZERS["sgd"](Schedule(8, 1, "sgd", 0.001, 0.0, 8, 0), [(slow, 1.0), (fast, 10.0)])
    optimizer.minimize(lambda: slow + fast, [slow, fast])
    np.testing.assert_allclose([slow, fast], [0.999, 0.99])


def test_the_whole_protocol(build, tmp_path, monkeypatch):
    def tiny_backbone(**options):
        pixels = tf_keras.Input([None, None, 3])
        return tf_keras.Model(pixels, {"5": tf_keras.layers.Conv2D(16, 4, 4, activation="relu")(pixels)})

    monkeypatch.setitem(backbones.BACKBONES, "tiny", backbones.Backbone(tiny_backbone, "", ()))
    colours = [(250, 30, 30), (30, 250, 30), (30, 30, 250)]
    files = {
        f"{subset}/{person}/{side}/{frame}.png": encode(
            cv2.addWeighted(np.full((20, 20, 3), colour, np.uint8), 0.8, noise(20, 20, frame), 0.2, 0)
        )
        for subset in "AB"
        for person, colour in enumerate(colours)
        for side, count in (("left", 5), ("right", 46))
        for frame in range(count)
    }
    write_files(tmp_path / "source", files)
    subsets = experiment.open_subsets([build({}, f"ustb_helloear/{name},cropped=yes") for name in "ab"], [], seed=0)
    config = EmbedderConfig("tiny", 16, 16, dimensions=16)
    schedule = Schedule(30, 8, "sgd", 0.01, 0.0, 99, 0)
    page = experiment.run_experiment(subsets, lambda: PaddedEmbedder(config), schedule, tmp_path, Cluster("one_device"))

    scores = json.loads(page.with_suffix(".json").read_text())
    assert [(row["fold"], row["recognition_rate"]) for row in scores["recognition"]] == [
        (fold, 1) for fold in (1, 2, 3, 4, 5, "mean") * 2
    ]
    assert [(row["model"] + row["pairs"], row["best_accuracy"]) for row in scores["verification"]] == [
        (name, 1) for name in ("AA", "AB", "BA", "BB")
    ]
    assert protocol.read_pairs(tmp_path / "pairs_B.csv", protocol.frames_of(subsets[1].dataset)) == subsets[1].pairs
    kernels = [
        safetensors.numpy.load_file(tmp_path / fold / "embedder.safetensors")["backbone/0/kernel"]
        for fold in ("A1", "A2", "B2")
    ]
    assert np.abs(kernels[2] - kernels[0]).mean() < np.abs(kernels[2] - kernels[1]).mean() / 2

import json

import cv2
import numpy as np
import pytest
import tensorflow as tf
from helpers import encode, noise, run_module, write_files

import earkit
from earkit.recognition.model import Classifier, Embedder, EmbedderConfig


@pytest.mark.parametrize("loss", ["softmax", "margin"])
def test_each_loss_learns(loss):
    tf.random.set_seed(0)
    classifier = Classifier(Embedder(EmbedderConfig(width=32, height=32)), people=4, loss=loss)
    ears, labels, history = tf.random.normal([8, 32, 32, 3]), tf.range(8) % 4, []
    for _ in range(8):
        with tf.GradientTape() as tape:
            history.append(classifier.cross_entropy(ears, labels))
        variables = classifier.trainable_variables
        for variable, gradient in zip(variables, tape.gradient(history[-1], variables), strict=True):
            variable.assign_sub(0.005 * gradient)
    assert history[-1] < history[0] / 2


def test_fine_tuning_exports_a_calibrated_model_that_can_be_evaluated(tmp_path):
    files = {
        f"{'train' if person < 4 else 'val'}/{person}/{photo}.png": encode(
            cv2.addWeighted(cv2.resize(noise(4, 7, person), (40, 70)), 0.9, noise(40, 70, 99 + photo), 0.1, 0)
        )
        for person in range(14)
        for photo in range(3)
    }
    write_files(tmp_path / "people", files)
    spec, data_dir = "ear_identities,source=people,cropped=yes", "--data_dir=tfds"
    flags = ["--flagfile=finetune_embedder.cfg", f"--train_data={spec}", f"--validation_data={spec}", data_dir]
    trained = run_module("earkit.train", *flags, "--run_dir=run", "--steps=5", "--batch_size=8", cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    model, shipped = earkit.load(tmp_path / "run/export"), earkit.load()
    assert model.embedder_fingerprint != shipped.embedder_fingerprint
    assert model.detector_fingerprint == shipped.detector_fingerprint
    assert model.calibration.verify_threshold >= shipped.calibration.verify_threshold

    flags = ["--model=run/export", f"--data={spec},split=validation", data_dir, "--plots=plots"]
    scored = run_module("earkit.evaluate", *flags, cwd=tmp_path)
    scores = json.loads(scored.stdout)
    assert (scores["people"], scores["ears"]) == (10, 30) and scores["rank1"] > 0.8
    assert scores["verify_far"] <= 0.01 and np.all(np.diff(scores["cmc"]) >= 0)
    assert "rank1" in scored.stderr
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == ["cmc.png", "roc.png"]

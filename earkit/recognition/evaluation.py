"""Scoring a model on a recognition dataset."""

from typing import Any

import numpy as np

from earkit.errors import EarkitError
from earkit.model import Model
from earkit.recognition import protocols
from earkit.recognition.calibration import Calibration
from earkit.recognition.templates import Templates
from earkit.training.datasets import Dataset

_GALLERY_SIZES = (10, 100)
_GALLERY_DRAWS = 50
_PHOTOS_ENROLLED = 3


def evaluate(model: Model, dataset: Dataset) -> dict[str, Any]:
    """The scores of all pairs and leave-one-out ranks, the rates at the default thresholds, and the curves."""
    vectors, labels = [], dict[str, list[str]]()
    for example in dataset.with_progress():
        vectors.append(model.embed(example["image"], cropped=True).ears[0].embedding)
        for key in ("subject", "gender", "ethnicity"):
            labels.setdefault(key, []).append(example[key].decode())
    embeddings, subjects = np.array(vectors), np.array(labels.pop("subject"))
    try:
        curves = protocols.compare_all(embeddings, subjects)
    except EarkitError as error:
        raise EarkitError(f"{dataset.name}: {error}") from None
    scores = _scores(curves, subjects, model.calibration)
    scores["identify"] = [_open_set(embeddings, subjects, size, model.calibration) for size in _GALLERY_SIZES]
    scores["groups"] = {}
    for key, values in labels.items():
        for value in sorted(set(values) - {""}):
            members = np.array(values) == value
            if 1 < len(set(subjects[members])) < members.sum():
                # Strangers from the same group are the harder test; ranks are still among everyone.
                within = protocols.compare_all(embeddings[members], subjects[members])
                ranks = protocols.compare_all(embeddings, subjects, probes=members).summary()
                group = _scores(within, subjects[members], model.calibration)
                scores["groups"][f"{key}={value}"] = group | {rank: ranks[rank] for rank in ("rank1", "rank5")}
    return scores | curves.points()


def _scores(curves: protocols.Curves, subjects: np.ndarray, calibration: Calibration) -> dict[str, Any]:
    false_accepts, true_accepts = curves.at(calibration.verify_threshold)
    sizes = {"ears": len(subjects), "people": len(set(subjects))}
    return {**sizes, **curves.summary(), "verify_far": false_accepts, "verify_tar": true_accepts}


def _open_set(embeddings: np.ndarray, subjects: np.ndarray, size: int, calibration: Calibration) -> dict[str, Any]:
    """Enrols random people with up to three random photos each, and identifies all other photos.

    A gallery leaves out at least one person, as the strangers, and each person keeps a photo to be identified by.
    """
    random = np.random.default_rng(0)
    people = np.unique(subjects)
    size = min(size, len(people) - 1)
    threshold = calibration.identify_threshold(size)
    right, wrong, unknown = [], [], []
    for _ in range(_GALLERY_DRAWS):
        owned = [random.permutation(np.flatnonzero(subjects == one)) for one in random.permutation(people)[:size]]
        enrolled = np.concatenate([ears[: np.clip(len(ears) - 1, 1, _PHOTOS_ENROLLED)] for ears in owned])
        templates = Templates(zip(subjects[enrolled], embeddings[enrolled], strict=True))
        probes = np.delete(np.arange(len(subjects)), enrolled)
        similarities = embeddings[probes] @ templates.vectors.T
        named = similarities.max(axis=1) >= threshold
        own = np.array(templates.names)[similarities.argmax(axis=1)] == subjects[probes]
        known = np.isin(subjects[probes], templates.names)
        right.append((named & own)[known])
        wrong.append((named & ~own)[known])
        unknown.append(~named[~known])
    answers = {"named_rightly": right, "named_wrongly": wrong, "strangers_unknown": unknown}
    rates = {
        key: float(np.concatenate(marks).mean()) if any(map(len, marks)) else None for key, marks in answers.items()
    }
    return {"people": size, "threshold": threshold, **rates}

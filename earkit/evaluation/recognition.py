"""Scoring a model on a recognition dataset."""

from typing import Any

import cv2
import numpy as np

from earkit.core.calibration import Calibration
from earkit.core.errors import EarkitError
from earkit.core.images import read_image
from earkit.data.datasets import Dataset
from earkit.evaluation import protocols
from earkit.evaluation.mistakes import Mistakes, find_mistakes
from earkit.evaluation.page import Page
from earkit.gallery.templates import Templates
from earkit.runtime.model import Model

_GALLERY_SIZES = (10, 100)
_GALLERY_DRAWS = 50
_PHOTOS_ENROLLED = 3
_PAIRS_SHOWN = 6


def evaluate(model: Model, dataset: Dataset, page: Page) -> dict[str, Any]:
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
    mistakes = find_mistakes(embeddings, subjects, curves.threshold_for(scores["eer"]), _PAIRS_SHOWN)
    scores["intervals"] = mistakes.intervals
    _describe(scores, mistakes, dataset, page)
    return scores | curves.points()


def _describe(scores: dict[str, Any], mistakes: Mistakes, dataset: Dataset, page: Page) -> None:
    page.heading(dataset.name, "Recognition: all pairs and leave-one-out ranks. Intervals resample the people.")
    page.table([{"group": name, **row} for name, row in {"all": scores, **scores["groups"]}.items()], ["group"])
    page.heading("identify at its default threshold", "With up to three photos enrolled per person.", level=3)
    page.table(scores["identify"], [])
    sheets = {
        "The least alike true pairs": mistakes.unlike_true_pairs,
        "The most alike strangers": mistakes.alike_strangers,
    }
    ears = dataset.pick({ear for pairs in sheets.values() for _, *both in pairs for ear in both})
    for title, pairs in sheets.items():
        pictures = [
            (
                np.hstack(
                    [
                        cv2.resize(read_image(ears[ear]["image"]), (88, 128), interpolation=cv2.INTER_AREA)
                        for ear in both
                    ]
                ),
                ", ".join([f"{similarity:.2f}", *(ears[ear]["file_name"].decode() for ear in both)]),
            )
            for similarity, *both in pairs
        ]
        page.sheet(title, "", pictures)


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

"""Scoring a model on a recognition dataset."""

from typing import Any

import cv2
import numpy as np
import tqdm

from earkit.core.calibration import Calibration
from earkit.core.errors import EarkitError
from earkit.core.images import read_image
from earkit.core.limits import MIN_QUALITY
from earkit.core.template import Template
from earkit.data.datasets import Dataset
from earkit.evaluation import protocols
from earkit.evaluation.decisions import identify_rates, verify_rates
from earkit.evaluation.mistakes import Mistakes, find_mistakes
from earkit.evaluation.page import Page
from earkit.evaluation.spoiling import SPOILINGS
from earkit.runtime.model import Model

_GALLERY_SIZES = (10, 20, 100)
_PAIRS_SHOWN = 6
_POOREST_SHARE = 0.2
_SPOILED_EARS = 1000


def evaluate(model: Model, dataset: Dataset, robustness: bool, page: Page) -> dict[str, Any]:
    """The scores of all pairs and leave-one-out ranks, the rates at the default thresholds, and the curves."""
    traits, labels = [], dict[str, list[str]]()
    for example in dataset.with_progress():
        traits.append(model.embed(example["image"], cropped=True).ears[0])
        for key in ("subject", "side", "gender", "ethnicity"):
            labels.setdefault(key, []).append(example[key].decode())
    ears, subjects, sides = Template.of(traits), np.array(labels.pop("subject")), labels.pop("side")
    try:
        curves = protocols.compare_all(ears.embedding, subjects)
    except EarkitError as error:
        raise EarkitError(f"{dataset.name}: {error}") from None
    scores = _scores(curves, ears, subjects, model.calibration)
    if sides_right := [ear.side == side for ear, side in zip(traits, sides, strict=True) if side and ear.side]:
        scores["sides_right"] = float(np.mean(sides_right))
    if traits[0].quality is not None:
        scores |= _by_quality(ears, subjects)
    scores["identify"] = [identify_rates(ears, subjects, size, model.calibration) for size in _GALLERY_SIZES]
    scores["groups"] = _by_group(labels, ears, subjects, model.calibration)
    if robustness:
        scores["spoiled"] = _spoiled(model, dataset)
    mistakes = find_mistakes(ears.embedding, subjects, curves.threshold_for(scores["eer"]), _PAIRS_SHOWN)
    scores["intervals"] = mistakes.intervals
    _describe(scores, mistakes, dataset, page)
    return scores | curves.points()


def _scores(curves: protocols.Curves, ears: Template, subjects: np.ndarray, calibration: Calibration) -> dict[str, Any]:
    sizes = {"ears": len(subjects), "people": len(set(subjects))}
    return {**sizes, **curves.summary(), **verify_rates(ears, subjects, calibration)}


def _by_quality(ears: Template, subjects: np.ndarray) -> dict[str, float]:
    scores = {"too_poor": float(np.mean(ears.quality < MIN_QUALITY))}
    better = ears.quality >= np.quantile(ears.quality, _POOREST_SHARE)
    if _has_both_kinds_of_pair(subjects[better]):
        scores["eer_of_best_80%"] = protocols.compare_all(ears.embedding[better], subjects[better]).summary()["eer"]
    return scores


def _by_group(
    labels: dict[str, list[str]], ears: Template, subjects: np.ndarray, calibration: Calibration
) -> dict[str, dict[str, Any]]:
    groups = {}
    for key, values in labels.items():
        for value in sorted(set(values) - {""}):
            members = np.array(values) == value
            if _has_both_kinds_of_pair(subjects[members]):
                # Strangers from the same group are the harder test; ranks are still among everyone.
                within = protocols.compare_all(ears.embedding[members], subjects[members])
                ranks = protocols.compare_all(ears.embedding, subjects, probes=members).summary()
                group = _scores(within, ears.rows(members), subjects[members], calibration)
                groups[f"{key}={value}"] = group | {rank: ranks[rank] for rank in ("rank1", "rank5")}
    return groups


def _has_both_kinds_of_pair(subjects: np.ndarray) -> bool:
    return 1 < len(set(subjects)) < len(subjects)


def _spoiled(model: Model, dataset: Dataset) -> list[dict[str, Any]]:
    """The default rates with every crop spoiled alike, which makes strangers most alike."""
    places = np.linspace(0, len(dataset) - 1, _SPOILED_EARS).round().astype(int)
    examples = dataset.pick(set(places.tolist())).values()
    subjects, rows = np.array([example["subject"] for example in examples]), []
    for name, spoil in tqdm.tqdm(SPOILINGS.items(), dataset.name, leave=False, disable=None):
        ears = Template.of([model.embed(spoil(read_image(one["image"])), cropped=True).ears[0] for one in examples])
        names = identify_rates(ears, subjects, _GALLERY_SIZES[0], model.calibration)
        quality = {"quality": float(np.median(ears.quality)), "too_poor": float(np.mean(ears.quality < MIN_QUALITY))}
        rates = {key: names[key] for key in ("named_rightly", "strangers_unknown")}
        rows.append({"condition": name, **quality, **verify_rates(ears, subjects, model.calibration), **rates})
    return rows


def _describe(scores: dict[str, Any], mistakes: Mistakes, dataset: Dataset, page: Page) -> None:
    page.heading(dataset.name, "Recognition: all pairs and leave-one-out ranks. Intervals resample the people.")
    page.table([{"group": name, **row} for name, row in {"all": scores, **scores["groups"]}.items()], ["group"])
    page.heading("identify at its default threshold", "With up to three photos enrolled per person.", level=3)
    page.table(scores["identify"], [])
    if "spoiled" in scores:
        page.heading("With every crop spoiled", "Names are among the smaller gallery's people.", level=3)
        page.table(scores["spoiled"], ["condition"])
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

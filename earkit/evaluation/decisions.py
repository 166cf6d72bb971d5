"""The error rates of `verify` and `identify` at their defaults, by the same code that users call."""

from typing import Any

import numpy as np

from earkit.core.calibration import Calibration
from earkit.core.template import Template
from earkit.core.verdicts import DIFFERENT, OUTCOMES, SAME, decide
from earkit.gallery.templates import Templates

_ROWS_AT_ONCE = 256
_GALLERY_DRAWS = 50
_PHOTOS_ENROLLED = 3
_PROBES_PER_DRAW = 1000


def verify_rates(ears: Template, subjects: np.ndarray, calibration: Calibration) -> dict[str, float | None]:
    """Over all pairs. What is neither the same nor different is unsure."""
    counts = np.zeros(2 * len(OUTCOMES), int)
    for start in range(0, len(subjects), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(subjects)))
        some, later = ears.rows(rows), ears.rows(np.s_[start:])
        outcomes = decide(calibration, some.rows(np.s_[:, None]), later, some.embedding @ later.embedding.T).outcome
        same_person = subjects[rows, None] == subjects[start:]
        each_once = rows[:, None] < np.arange(start, len(subjects))
        counts += np.bincount((outcomes + len(OUTCOMES) * same_person)[each_once], minlength=len(counts))
    strangers, true_pairs = counts.reshape(2, -1)
    return {
        "verify_far": _share(strangers[SAME], strangers.sum()),
        "verify_tar": _share(true_pairs[SAME], true_pairs.sum()),
        "true_called_different": _share(true_pairs[DIFFERENT], true_pairs.sum()),
        "strangers_called_different": _share(strangers[DIFFERENT], strangers.sum()),
    }


def identify_rates(
    ears: Template, subjects: np.ndarray, size: int, calibration: Calibration, draws: int = _GALLERY_DRAWS
) -> dict[str, Any]:
    """Enrols random people with up to three random photos each, and identifies the other photos.

    A gallery leaves out at least one person, as the strangers, and each person keeps a photo to be identified by.
    """
    random = np.random.default_rng(0)
    people = np.unique(subjects)
    size = min(size, len(people) - 1)
    right, wrong, unknown, thresholds = [], [], [], []
    for _ in range(draws):
        chosen = random.permutation(people)[:size]
        owned = [random.permutation(np.flatnonzero(subjects == one)) for one in chosen]
        enrolled = np.concatenate([own[: np.clip(len(own) - 1, 1, _PHOTOS_ENROLLED)] for own in owned])
        templates = Templates(subjects[enrolled], ears.rows(enrolled))
        probes = random.permutation(np.delete(np.arange(len(subjects)), enrolled))[:_PROBES_PER_DRAW]
        matches = templates.search(ears.rows(probes), calibration)
        own = (templates.names[matches.people[:, :1]] == subjects[probes, None]).any(axis=1)
        known = np.isin(subjects[probes], chosen)
        right.append((matches.named & own)[known])
        wrong.append((matches.named & ~own)[known])
        unknown.append(~matches.named[~known])
        thresholds.append(matches.thresholds)
    answers = {"named_rightly": right, "named_wrongly": wrong, "strangers_unknown": unknown}
    rates = {key: _share(sum(map(np.sum, marks)), sum(map(len, marks))) for key, marks in answers.items()}
    return {"people": size, "threshold": float(np.median(np.concatenate(thresholds))), **rates}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None

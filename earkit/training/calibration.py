"""Fitting the default thresholds to how similar strangers are on validation data."""

import statistics
from collections.abc import Iterable

import numpy as np

from earkit.core.calibration import Calibration
from earkit.evaluation.protocols import compare_all
from earkit.gallery.templates import Templates

# The promise is 1 %. Aiming lower leaves room for photos unlike the validation sets.
VERIFY_FALSE_ACCEPTS = 0.0075
_MAX_EARS = 4000
# The share of the most similar strangers that the tail is fitted to.
_TAIL = 0.05


def calibrate(sets: Iterable[tuple[np.ndarray, np.ndarray]], at_least: Calibration | None = None) -> Calibration:
    """Takes each validation set as its embeddings `[n, d]` and subjects `[n]`."""
    thresholds, tails = ([at_least.verify_threshold], [*at_least.stranger_tails]) if at_least else ([], [])
    for embeddings, subjects in sets:
        thresholds.append(compare_all(embeddings, subjects).threshold_for(VERIFY_FALSE_ACCEPTS))
        sample = np.random.default_rng(0).permutation(len(subjects))[:_MAX_EARS]
        tails += [_stranger_tail(embeddings[sample], subjects[sample], ears) for ears in (1, 3, 10)]
    return Calibration(round(max(thresholds), 4), tails)


def _stranger_tail(embeddings: np.ndarray, subjects: np.ndarray, ears_per_template: int) -> list[float]:
    owners, vectors = [], []
    for subject in np.unique(subjects):
        own = embeddings[subjects == subject]
        groups = Templates((str(index // ears_per_template), ear) for index, ear in enumerate(own))
        owners += [subject] * len(groups.names)
        vectors.append(groups.vectors)
    similarities = (embeddings @ np.concatenate(vectors).T)[subjects[:, None] != np.array(owners)]
    # Rates from the start of the tail down to where only a few pairs are left.
    rates = np.geomspace(_TAIL, min(_TAIL / 5, max(5 / len(similarities), 1e-4)), 12)
    quantiles = np.arctanh(np.quantile(similarities, 1 - rates).clip(-0.9999, 0.9999))
    deviation, mean = np.polyfit([-statistics.NormalDist().inv_cdf(rate) for rate in rates], quantiles, 1)
    return [round(float(mean), 4), round(float(deviation), 4)]

"""Scores of embeddings of people the model never saw: all pairs for verification, leave-one-out for identification."""

import dataclasses
from typing import Any

import numpy as np

from earkit.core.errors import EarkitError

_CMC_RANKS = 20
_ROWS_AT_ONCE = 512
# Similarities are counted in this many bins from -1 to 1, so that memory does not grow with the number of pairs.
_BINS = 20_000


@dataclasses.dataclass(frozen=True)
class Curves:
    """Error rates by threshold, and by rank.

    Attributes:
        thresholds: falling from 1 to -1. A pair is accepted if it is at least this similar.
        cmc: the share of ears whose own person is among the nearest 1, 2, ... people.
    """

    thresholds: np.ndarray
    false_accepts: np.ndarray
    true_accepts: np.ndarray
    cmc: np.ndarray

    def at(self, threshold: float) -> tuple[float, float]:
        """The false and true accept rates."""
        index = max(0, int(np.searchsorted(-self.thresholds, -threshold + 1e-9)) - 1)
        return float(self.false_accepts[index]), float(self.true_accepts[index])

    def threshold_for(self, false_accepts: float) -> float:
        """The lowest threshold that accepts at most this share of strangers."""
        return float(self.thresholds[np.searchsorted(self.false_accepts, false_accepts, side="right") - 1])

    def summary(self) -> dict[str, float]:
        return {"rank1": float(self.cmc[0]), "rank5": float(self.cmc[4]), **self.verification()}

    def verification(self) -> dict[str, float]:
        excess = self.false_accepts - (1 - self.true_accepts)
        return {
            "auc": float(np.trapezoid(self.true_accepts, self.false_accepts)),
            "eer": float(np.interp(0, excess, self.false_accepts)),
            "tar_at_1%": self.at(self.threshold_for(0.01))[1],
            "tar_at_0.1%": self.at(self.threshold_for(0.001))[1],
            "threshold_at_1%": self.threshold_for(0.01),
        }

    def points(self) -> dict[str, Any]:
        """The curves at a size fit for JSON."""
        rates = np.logspace(-4, 0, 41)
        roc = [self.at(self.threshold_for(rate)) for rate in rates]
        return {"cmc": self.cmc.round(4).tolist(), "roc": np.unique(np.round(roc, 5), axis=0).tolist()}


def compare_all(embeddings: np.ndarray, subjects: np.ndarray, probes: np.ndarray | None = None) -> Curves:
    """Compares each probe with every other ear. An ear that is its person's only one counts for pairs, not for ranks.

    Args:
        embeddings: `[n, d]`, of length 1.
        subjects: `[n]`.
        probes: which ears to compare with the rest, `[n]`; all of them by default.
    """
    order = np.argsort(subjects, kind="stable")
    embeddings = embeddings[order]
    _, starts, person = np.unique(subjects[order], return_index=True, return_inverse=True)
    rows = np.arange(len(order)) if probes is None else np.flatnonzero(probes[order])
    counts, ranks = np.zeros(2 * _BINS, np.int64), []
    for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
        similarities = embeddings[part] @ embeddings.T
        similarities[np.arange(len(part)), part] = -np.inf
        others = np.isfinite(similarities)
        counts += _histograms(similarities[others], (person[part, None] == person)[others])
        nearest = np.maximum.reduceat(similarities, starts, axis=1)
        own = nearest[np.arange(len(part)), person[part]]
        # A tie counts against the model.
        ranks += (nearest >= own[:, None]).sum(axis=1)[np.isfinite(own)].tolist()
    return _curves(counts, ranks)


def compare_pairs(similarities: np.ndarray, matched: np.ndarray) -> Curves:
    """The curves of a list of pairs, which has no ranks."""
    return _curves(_histograms(similarities, matched), [])


def _histograms(similarities: np.ndarray, matched: np.ndarray) -> np.ndarray:
    bins = np.clip((1 - similarities) * (_BINS / 2), 0, _BINS - 1).astype(np.int64)
    return np.bincount(bins + _BINS * matched, minlength=2 * _BINS)


def _curves(counts: np.ndarray, ranks: list[int]) -> Curves:
    strangers, true_pairs = np.pad(counts.reshape(2, _BINS), [(0, 0), (1, 0)]).cumsum(axis=1)
    if not strangers[-1] or not true_pairs[-1]:
        raise EarkitError("expected at least two people, one of them with two ears, to compare")
    cmc = (np.array(ranks)[:, None] <= np.arange(1, _CMC_RANKS + 1)).mean(axis=0) if ranks else np.empty(0)
    return Curves(np.linspace(1, -1, _BINS + 1), strangers / strangers[-1], true_pairs / true_pairs[-1], cmc)

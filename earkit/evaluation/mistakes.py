"""Where an embedder goes wrong: whose errors they are, for confidence intervals, and the worst pairs, to look at."""

import dataclasses

import numpy as np

from earkit.evaluation import intervals

_ROWS_AT_ONCE = 512

# A similarity and the indices of two ears.
ScoredPair = tuple[float, int, int]


@dataclasses.dataclass(frozen=True)
class Mistakes:
    """The worst pairs come first."""

    intervals: dict[str, list[float]]
    unlike_true_pairs: list[ScoredPair]
    alike_strangers: list[ScoredPair]


def find_mistakes(embeddings: np.ndarray, subjects: np.ndarray, eer_threshold: float, shown: int) -> Mistakes:
    person = np.unique(subjects, return_inverse=True)[1]
    columns, misses, alarms = [], list[ScoredPair](), list[ScoredPair]()
    for rows in np.array_split(np.arange(len(person)), len(person) // _ROWS_AT_ONCE + 1):
        similarities = embeddings[rows] @ embeddings.T
        similarities[np.arange(len(rows)), rows] = np.nan
        same = person[rows, None] == person
        own, others = np.where(same, similarities, np.nan), np.where(same, np.nan, similarities)
        best_own, best_other = (np.fmax.reduce(part, axis=1) for part in (own, others))
        columns.append([(own < eer_threshold).sum(1), (others >= eer_threshold).sum(1), best_own > best_other])
        worst_own, nearest = np.nan_to_num(own, nan=9).argmin(1), np.nan_to_num(others, nan=-9).argmax(1)
        misses += zip(np.fmin.reduce(own, axis=1).tolist(), rows.tolist(), worst_own.tolist(), strict=True)
        alarms += zip(best_other.tolist(), rows.tolist(), nearest.tolist(), strict=True)
    refused, accepted, ranked_first = (np.bincount(person, column) for column in np.hstack(columns))
    ears = np.bincount(person)
    bounds = {
        "rank1": intervals.over_people((ranked_first, ears * (ears > 1))),
        "eer": intervals.over_people((refused, ears * (ears - 1)), (accepted, ears * (len(person) - ears))),
    }
    misses = sorted(pair for pair in misses if not np.isnan(pair[0]))
    return Mistakes(bounds, _distinct(misses, shown), _distinct(sorted(alarms, reverse=True), shown))


def _distinct(pairs: list[ScoredPair], count: int) -> list[ScoredPair]:
    """No ear twice, or one bad crop would fill the sheet."""
    kept, seen = list[ScoredPair](), set[int]()
    for similarity, *ears in pairs:
        if len(kept) < count and seen.isdisjoint(ears):
            kept.append((similarity, ears[0], ears[1]))
            seen.update(ears)
    return kept

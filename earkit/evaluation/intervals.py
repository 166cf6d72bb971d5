"""95 % confidence intervals."""

import numpy as np
import scipy.stats

from earkit.evaluation.metrics import Counts

_RESAMPLES = 1000


def of_share(part: int, whole: int) -> list[float] | None:
    """Wilson's, which takes the trials for independent."""
    return list(map(float, scipy.stats.binomtest(part, whole).proportion_ci(method="wilson"))) if whole else None


def of_counts(counts: Counts) -> dict[str, list[float] | None]:
    tp, errors = counts.tp, counts.fp + counts.fn
    # F1 rises with the share of matches among matches and errors, so that share's interval carries over.
    overlap = of_share(tp, tp + errors)
    return {
        "precision": of_share(tp, tp + counts.fp),
        "recall": of_share(tp, tp + counts.fn),
        "accuracy": of_share(tp + counts.tn, tp + errors + counts.tn),
        "f1": overlap and [2 * end / (1 + end) for end in overlap],
    }


def over_people(*rates: tuple[np.ndarray, np.ndarray]) -> list[float]:
    """For the mean of some rates, each given as every person's part and whole. A person's ears are not independent."""
    people = len(rates[0][0])
    weights = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), _RESAMPLES)
    with np.errstate(invalid="ignore"):
        means = np.mean([weights @ part / (weights @ whole) for part, whole in rates], axis=0)
    low, high = np.nanquantile(means, [0.025, 0.975]).tolist()
    # Resampling sees no doubt where there is no error at all.
    return [low, high] if low < high else of_share(round(low * people), people) or []

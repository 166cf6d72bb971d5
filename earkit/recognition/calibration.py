"""Default thresholds, set by how similar strangers are on validation data. They travel with the embedder's weights."""

import dataclasses
import statistics
from collections.abc import Iterable

import numpy as np

from earkit.recognition.protocols import compare_all
from earkit.recognition.templates import Templates

# The promises are 1 % and 2 %. Aiming lower leaves room for photos unlike the validation sets.
VERIFY_FALSE_ACCEPTS = 0.0075
IDENTIFY_FALSE_NAMES = 0.01
_MAX_EARS = 4000
# The share of the most similar strangers that the tail is fitted to.
_TAIL = 0.05


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Thresholds that hold on the worst of the validation sets.

    Attributes:
        stranger_tails: a mean and a deviation for each set and size of template. Fisher's transform of the highest
            similarities between a stranger and a person's template follows the normal distribution with these.
    """

    verify_threshold: float
    stranger_tails: list[list[float]]

    def identify_threshold(self, people: int) -> float:
        """Each enrolled person is one more chance of a false name, so each gets their share of the allowed rate."""
        deviations = -statistics.NormalDist().inv_cdf(IDENTIFY_FALSE_NAMES / max(people, 1))
        highest = max(mean + deviation * deviations for mean, deviation in self.stranger_tails)
        return max(round(float(np.tanh(highest)), 4), self.verify_threshold)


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

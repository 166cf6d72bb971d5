"""Default thresholds, set by how similar strangers are on validation data. They travel with the embedder's weights."""

import dataclasses
import statistics

import numpy as np

# The promise is 2 %. Aiming lower leaves room for photos unlike the validation sets.
IDENTIFY_FALSE_NAMES = 0.01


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

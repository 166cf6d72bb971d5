"""Same, different or unsure: the one decision behind Python, the command line, evaluation and the SavedModel."""

import math
from typing import NamedTuple

import numpy as np

from earkit.core.arrays import Array, Maths
from earkit.core.calibration import Calibration, OneThreshold
from earkit.core.limits import MIN_QUALITY
from earkit.core.template import Template, all_in_one

RETAKE = "take it again from the side, closer, in focus and well lit, with the hair behind the ear"
TOO_POOR = "too small, blurred, dark or covered to tell, or no ear"
# Each verdict with its reason.
OUTCOMES = (
    ("same", ""),
    ("different", ""),
    ("unsure", "strangers photographed like this score as high too often, and true pairs as low; try other photos"),
    ("unsure", f"the ear in the first photo is {TOO_POOR}; {RETAKE}"),
    ("unsure", f"the ear in the second photo is {TOO_POOR}; {RETAKE}"),
    ("unsure", f"the ears in both photos are {TOO_POOR}; {RETAKE.replace(' it ', ' them ')}"),
)
SAME, DIFFERENT, IN_BETWEEN, FIRST_POOR, SECOND_POOR, BOTH_POOR = range(len(OUTCOMES))


class Decision(NamedTuple):
    """Arrays of the shape of the similarities. `outcome` is a place in `OUTCOMES`."""

    outcome: Array
    threshold: Array
    false_accept_rate: Array


def one_photo(calibration: Calibration, ears: Template, areas: Array, maths: Maths = np) -> Template:
    """The one or two ears of a photo merged. The best of four pairs would let more strangers in."""
    weights = areas if isinstance(calibration, OneThreshold) else ears.weights(maths)
    return ears.merged(weights, all_in_one(maths), maths)


def decide(
    calibration: Calibration,
    first: Template,
    second: Template,
    similarity: Array,
    far: float | None = None,
    threshold: float | None = None,
    maths: Maths = np,
) -> Decision:
    """A `threshold` alone decides what is the same, however poor the photos are."""
    needed, rate, lowest_true = calibration.judge(first, second, similarity, far, maths)
    first_poor, second_poor = first.quality < MIN_QUALITY, second.quality < MIN_QUALITY
    poor = first_poor | second_poor
    # Nothing is known of how strangers score in such photos.
    needed, rate = maths.where(poor, 1.0, needed), maths.where(poor, 1.0, rate)
    if threshold is not None:
        needed = 0 * needed + threshold
    same = (similarity >= needed) & (~poor | (threshold is not None))
    whose = maths.where(first_poor, maths.where(second_poor, BOTH_POOR, FIRST_POOR), SECOND_POOR)
    otherwise = maths.where(poor, whose, maths.where(similarity < lowest_true, DIFFERENT, IN_BETWEEN))
    return Decision(maths.where(same, SAME, otherwise), needed, rate)


def rounded_up(threshold: float) -> float:
    """To the four decimals of a similarity, so that the two compare as they did before."""
    return math.ceil(threshold * 1e4 - 1e-6) / 1e4

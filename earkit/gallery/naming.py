"""From a search among the templates to the names on a photo's ears."""

import collections
import dataclasses

import numpy as np

from earkit.core.calibration import Calibration
from earkit.core.results import Candidate, Ear, Result
from earkit.core.template import Template
from earkit.core.verdicts import rounded_up
from earkit.gallery.templates import Templates

_CANDIDATES = 5


def name_ears(
    result: Result, templates: Templates, calibration: Calibration, far: float | None, threshold: float | None
) -> Result:
    if not result.ears:
        return dataclasses.replace(result, threshold=1.0 if threshold is None else threshold)
    persons, ears = _persons(result.ears), Template.of(result.ears)
    belongs = np.arange(persons.max() + 1)[:, None] == persons
    probes = ears.merged(ears.weights(), lambda rows: np.einsum("pe,e...->p...", belongs, rows))
    matches = templates.search(probes, calibration, far, threshold)
    named = []
    for ear, person in zip(result.ears, persons, strict=True):
        names = templates.names[matches.people[person, :_CANDIDATES]].tolist()
        candidates = list(map(Candidate, names, matches.similarities[person].tolist()))
        name, needed = names[0] if matches.named[person] else None, rounded_up(matches.thresholds[person])
        named.append(dataclasses.replace(ear, embedding=None, name=name, candidates=candidates, threshold=needed))
    return dataclasses.replace(result, ears=named, threshold=rounded_up(matches.thresholds.min()))


def _persons(ears: list[Ear]) -> np.ndarray:
    """A number for each ear. The left and the right ear of a head share one, and are searched for together."""
    on_head = collections.defaultdict(list)
    for index, ear in enumerate(ears):
        if ear.head and not ear.too_poor:
            on_head[tuple(ear.head)].append(index)
    numbers = np.arange(len(ears))
    for indices in on_head.values():
        if len(indices) == 2 and {ears[index].side for index in indices} == {"left", "right"}:
            numbers[indices] = indices[0]
    return np.unique(numbers, return_inverse=True)[1]

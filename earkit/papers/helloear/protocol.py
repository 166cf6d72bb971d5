"""Which frames train, which test, and which are compared: left ears in five folds, right ears in pairs."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earkit.core.errors import EarkitError
from earkit.core.text import decode_text
from earkit.data.datasets import Dataset
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.table import read_table

FOLDS = 5
PAIRS = 3000
_PAIR_COLUMNS = {"first": "first|image1|a", "second": "second|image2|b"}


class Shot(NamedTuple):
    name: str
    subject: str
    side: str
    number: int
    occluded: bool


ShotPair = tuple[Shot, Shot]


def frames_of(dataset: Dataset) -> list[Shot]:
    keys = ("file_name", "subject", "side", "frame", "occlusion")
    batches = dataset.examples().map(lambda example: [example[key] for key in keys]).batch(4096)
    return [
        Shot(name.decode(), subject.decode(), side.decode(), int(number), bool(occlusion > 0))
        for batch in batches.as_numpy_iterator()
        for name, subject, side, number, occlusion in zip(*batch, strict=True)
    ]


def with_only(dataset: Dataset, frames: Sequence[Shot]) -> Dataset:
    return dataclasses.replace(dataset, only=frozenset(frame.name.encode() for frame in frames))


def cut_folds(frames: Sequence[Shot]) -> list[list[Shot]]:
    """Cuts each left ear's video into five runs of frames, since neighbours are too alike to be dealt at random.

    An ear's occluded video is cut by itself, so every fold has the same share of occluded frames.
    """
    videos = collections.defaultdict(list)
    for frame in frames:
        if frame.side == "left":
            videos[frame.subject, frame.occluded].append(frame)
    folds: list[list[Shot]] = [[] for _ in range(FOLDS)]
    for video in videos.values():
        for place, frame in enumerate(sorted(video, key=lambda frame: frame.number)):
            folds[place * FOLDS // len(video)].append(frame)
    if not all(folds):
        raise EarkitError(f"expected left ears with at least {FOLDS} frames each; are the sides labelled?")
    return folds


def draw_pairs(frames: Sequence[Shot], seed: int, count: int = PAIRS) -> list[ShotPair]:
    """`count` matched and then as many mismatched pairs of right ears, none of them twice."""
    people = collections.defaultdict(list)
    for frame in frames:
        if frame.side == "right":
            people[frame.subject].append(frame)
    ears = [frame for own in people.values() for frame in own]
    matched = sum(len(own) * (len(own) - 1) // 2 for own in people.values())
    mismatched = len(ears) * (len(ears) - 1) // 2 - matched
    if min(matched, mismatched) < count:
        raise EarkitError(f"expected right ears for {count} pairs of each kind; there are {matched} and {mismatched}")
    random = np.random.default_rng(seed)
    pairs: dict[ShotPair, None] = {}
    while len(pairs) < 2 * count:
        same = len(pairs) < count
        first = ears[random.integers(len(ears))]
        others = people[first.subject] if same else ears
        second = others[random.integers(len(others))]
        if first != second and (first.subject == second.subject) == same:
            pairs[min(first, second), max(first, second)] = None
    return list(pairs)


def read_pairs(file: Path, frames: Sequence[Shot]) -> list[ShotPair]:
    """From a CSV list with the columns `first` and `second`. The dataset says which pairs match."""
    rows = read_table(decode_text(file.read_bytes(), file), str(file), _PAIR_COLUMNS, set(_PAIR_COLUMNS))
    if rows is None:
        raise EarkitError(f"{file}: expected a CSV list with the columns first and second")
    by_name = {frame.name: frame for frame in frames}
    index, pairs = PhotoIndex(by_name), []
    for line, row in rows:
        place = f"{file.name}, line {line}"
        cells = (row.get(column, "").removeprefix("./") for column in _PAIR_COLUMNS)
        first, second = (by_name.get(cell) or by_name[index.find(cell, place)] for cell in cells)
        if {first.side, second.side} != {"right"}:
            raise EarkitError(f"{place}: expected two right ears; the left ones are trained on")
        pairs.append((first, second))
    if len({first.subject == second.subject for first, second in pairs}) < 2:
        raise EarkitError(f"{file}: expected both matched and mismatched pairs")
    return pairs

"""Anyone's own photos of known people."""

import collections
import csv
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from earkit.errors import EarkitError
from tfds_builders.readers.identity_list import read_identity_list
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.splits import split_named, split_of
from tfds_builders.recognition_builder import Identity, RecognitionBuilder
from tfds_builders.source_builder import Recipe

_SIDES = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
_NUMBERS = {"": -1, "no": 0, "false": 0, "yes": 1, "true": 1}


class EarIdentities(RecognitionBuilder):
    """A folder per person, or a CSV list with the columns `image` and `subject`.

    Args:
        cropped: `yes` if each image already is one ear.
    """

    DESCRIPTION = "Ears of known people, from a folder per person or a CSV list."
    TERMS = "Those of the photos."

    def __init__(self, *, cropped: str = "no", **kwargs: Any) -> None:
        if cropped.lower() not in ("yes", "true", "no", "false"):
            raise EarkitError(f"expected cropped=yes or cropped=no, got {cropped!r}")
        super().__init__(cropped=cropped.lower() in ("yes", "true"), **kwargs)

    def _recipes(self) -> dict[str, list[Recipe]]:
        lists = self.source.with_suffix(".csv", ".tsv")
        splits: dict[str, list[Recipe]] = collections.defaultdict(list)
        for split, photo, identity in self._from_lists(lists) if lists else self._from_folders():
            splits[split].append(self._recipe(photo, identity))
        if not splits:
            problem = f" ({self.problems[0]})" if self.problems else ""
            expected = "a CSV list with the columns image and subject" if lists else "a folder of photos per person"
            raise self.source.layout_error(expected + problem)
        return dict(splits)

    def _from_folders(self) -> Iterator[tuple[str, str, Identity]]:
        paths = {
            photo: [folder for folder in PurePosixPath(photo).parent.parts if not split_named(folder)]
            for photo in self.source.photos()
        }
        # People are the first level of folders that tells photos apart; below that, folders are their own.
        depth = 0
        while len({tuple(folders[: depth + 1]) for folders in paths.values() if len(folders) > depth}) == 1:
            depth += 1
        for photo, folders in paths.items():
            if len(folders) > depth:
                yield split_of(photo), photo, Identity(folders[depth])
            else:
                self.problems.append(f"{photo}: expected it in one of at least two people's folders")

    def _from_lists(self, files: list[str]) -> Iterator[tuple[str, str, Identity]]:
        index, listed = PhotoIndex(self.source.photos()), dict[str, str]()
        for file in files:
            try:
                rows = list(read_identity_list(self.source, file))
            except csv.Error as error:
                raise EarkitError(f"{self.source.path}: {file} is not CSV: {error}") from None
            for line, row in rows:
                try:
                    photo, identity = index.find(row.get("image", ""), file), _identity(row)
                    if listed.get(photo, identity.subject) != identity.subject:
                        raise EarkitError(f"{photo} is already listed as {listed[photo]}")
                    split = split_named(row["split"]) if row.get("split") else split_of(photo)
                    if not split:
                        raise EarkitError(f"expected the split train, validation or test, got {row['split']!r}")
                except EarkitError as error:
                    self.problems.append(f"{file}, line {line}: {error}")
                    continue
                if photo not in listed:
                    listed[photo] = identity.subject
                    yield split, photo, identity
        if listed:
            self.problems += [f"{photo}: no list has it" for photo in self.source.photos() if photo not in listed]


def _identity(row: dict[str, str]) -> Identity:
    if not row.get("subject"):
        raise EarkitError("expected a subject")
    if (side := row.get("side", "").lower()) not in _SIDES:
        raise EarkitError(f"expected the side left or right, got {side!r}")
    return Identity(row["subject"], _SIDES[side], _number(row, "frame"), _number(row, "occlusion"))


def _number(row: dict[str, str], column: str) -> int:
    text = re.sub(r"[.,]0+$", "", row.get(column, "").lower())
    if text not in _NUMBERS and not (text.isdecimal() and len(text) < 10):
        raise EarkitError(f"expected a whole number as {column}, got {text!r}")
    return _NUMBERS[text] if text in _NUMBERS else int(text)

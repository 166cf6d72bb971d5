"""Who is in which image, from CSV lists."""

import dataclasses
import re
from collections.abc import Iterator

from earkit.core.errors import EarkitError
from earkit.core.text import composed
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.source import Source
from tfds_builders.readers.splits import most_held_out, split_in_cell, split_of_label_file
from tfds_builders.readers.table import IMAGE_COLUMN, Rows, read_table

_COLUMNS = {
    "image": IMAGE_COLUMN,
    "subject": "subject|subjectid|person|identity|name|label",
    "side": "side",
    "frame": "frame",
    "occlusion": "occlusion|occluded",
    "split": "split",
}
_SIDES = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
_NUMBERS = {"": -1, "no": 0, "false": 0, "yes": 1, "true": 1}


@dataclasses.dataclass(frozen=True, slots=True)
class Identity:
    """What is known of one ear. Unknown text is empty, and an unknown number -1.

    Attributes:
        side: `left` or `right`, the person's own.
        frame: the image's place in its video or sitting.
        occlusion: 0 for none; higher for more.
    """

    subject: str
    side: str = ""
    frame: int = -1
    occlusion: int = -1
    gender: str = ""
    ethnicity: str = ""


def identity_lists(source: Source) -> dict[str, Rows]:
    """The rows of each file that has the columns `image` and `subject`."""
    tables = {
        file: read_table(source.read_text(file), f"{source.path}: {file}", _COLUMNS, {"image", "subject"})
        for file in source.with_suffix(".csv", ".tsv")
    }
    return {file: rows for file, rows in tables.items() if rows}


def read_identities(
    source: Source, lists: dict[str, Rows], problems: list[str]
) -> Iterator[tuple[str | None, str, Identity]]:
    """Each photo's split, if it is given one, its name and its identity. What does not fit is added to `problems`."""
    index, listed = PhotoIndex(source.photos()), dict[str, tuple[str | None, Identity]]()
    for file, rows in lists.items():
        for line, row in rows:
            try:
                photo, identity = index.find(row.get("image", ""), file), _identity(row)
                earlier_split, earlier = listed.get(photo, (None, identity))
                if earlier.subject != identity.subject:
                    raise EarkitError(f"{photo} is already listed as {earlier.subject}")
                split = split_in_cell(row.get("split", "")) or split_of_label_file(file)
            except EarkitError as error:
                problems.append(f"{file}, line {line}: {error}")
                continue
            listed[photo] = most_held_out(earlier_split, split), earlier
    yield from ((split, photo, identity) for photo, (split, identity) in listed.items())
    if listed:
        problems += [f"{photo}: no list has it" for photo in source.photos() if photo not in listed]


def _identity(row: dict[str, str]) -> Identity:
    if not row.get("subject"):
        raise EarkitError("expected a subject")
    if (side := row.get("side", "").lower()) not in _SIDES:
        raise EarkitError(f"expected the side left or right, got {side!r}")
    return Identity(composed(row["subject"]), _SIDES[side], _number(row, "frame"), _number(row, "occlusion"))


def _number(row: dict[str, str], column: str) -> int:
    text = re.sub(r"[.,]0+$", "", row.get(column, "").lower())
    if text not in _NUMBERS and not (text.isdecimal() and len(text) < 10):
        raise EarkitError(f"expected a whole number as {column}, got {text!r}")
    return _NUMBERS[text] if text in _NUMBERS else int(text)

"""A CSV list of images and the people in them."""

import csv
import io
import re
from collections.abc import Iterator

from tfds_builders.readers.source import Source

COLUMNS = {
    "image": "image|img|file|filename|path|filepath|imagepath|photo",
    "subject": "subject|subjectid|person|identity|name|label",
    "side": "side",
    "frame": "frame",
    "occlusion": "occlusion|occluded",
    "split": "split",
}


def read_identity_list(source: Source, file: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by column. Nothing if no row is a header with `image` and `subject`."""
    text = source.read_text(file)
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        # Rows above the header are titles.
        header = next((names for names in map(_column_names, rows) if {"image", "subject"} <= set(names)), None)
        if header:
            for row in rows:
                if "".join(row).strip():
                    yield rows.line_num, dict(zip(header, map(str.strip, row), strict=False))
            return


def _column_names(row: list[str]) -> list[str]:
    """Each column goes to the cell that has its most usual name, so `name` beside `subject` is left alone."""
    cells = [re.sub("[^a-z]", "", cell.lower()) for cell in row]
    names = [""] * len(row)
    for column, aliases in COLUMNS.items():
        if alias := next((alias for alias in aliases.split("|") if alias in cells), None):
            names[cells.index(alias)] = column
    return names

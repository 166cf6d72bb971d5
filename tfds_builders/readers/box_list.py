"""Boxes from CSV lists, a row each."""

from earkit.core.errors import EarkitError
from earkit.core.limits import CONDITIONS
from tfds_builders.readers.labels import LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.source import Source
from tfds_builders.readers.splits import split_in_cell
from tfds_builders.readers.table import IMAGE_COLUMN, read_table

_EDGES = {"x0": "x0|xmin|left", "y0": "y0|ymin|top", "x1": "x1|xmax|right", "y1": "y1|ymax|bottom"}
_COLUMNS = {"image": IMAGE_COLUMN, **_EDGES, "class": "class|label|category", "split": "split"}


def read_box_list(source: Source, photos: PhotoIndex) -> LabelSet:
    """Reads every file with the columns `image`, `x0`, `y0`, `x1` and `y1`. Empty edges list a photo without ears."""
    labels = LabelSet()
    columns = _COLUMNS | {condition: condition for condition in CONDITIONS}
    for file in source.with_suffix(".csv", ".tsv"):
        # Other tables may lie beside other labels, in any encoding.
        text = source.read_bytes(file).decode("utf-8-sig", errors="replace")
        for line, row in read_table(text, f"{source.path}: {file}", columns, {"image", *_EDGES}) or ():
            try:
                entry = labels.photos.setdefault(photos.find(row.get("image", ""), file), PhotoLabels())
            except EarkitError as error:
                labels.problems.append(f"line {line} of {error}")
                continue
            try:
                _add_row(entry, row)
            except EarkitError as error:
                entry.problem = f"{file}, line {line}: {error}"
    labels.classes = {name for entry in labels.photos.values() for name, _ in entry.boxes}
    return labels


def _add_row(entry: PhotoLabels, row: dict[str, str]) -> None:
    entry.split = split_in_cell(row.get("split", "")) or entry.split
    entry.conditions |= {name: row[name].lower() for name in CONDITIONS if row.get(name)}
    cells = [row.get(edge, "") for edge in _EDGES]
    if not any(cells):
        return
    try:
        x0, y0, x1, y1 = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        raise EarkitError(f"expected four numbers as x0, y0, x1 and y1, got {cells}") from None
    if max(x1, y1) <= 1:
        raise EarkitError(f"expected a box in pixels, got {cells}")
    if row.get("class") == "":
        raise EarkitError("expected a class, such as ear")
    if (box := (row.get("class", "ear"), (x0, y0, x1, y1))) not in entry.boxes:
        entry.boxes.append(box)

"""Boxes from YOLO text files."""

import re
from pathlib import PurePosixPath

import yaml

from earkit.core.errors import EarkitError
from tfds_builders.readers.labels import Corners, LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import ANY_SUFFIX, AmbiguousPhotoError, PhotoIndex
from tfds_builders.readers.source import Source

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read_yolo(source: Source, photos: PhotoIndex) -> LabelSet:
    """Reads the text file named after each photo. As in YOLO, a photo without one shows nothing to find."""
    labels = LabelSet()
    names = _class_names(source)
    for file in sorted(set(source.with_suffix(".txt")) - set(source.named(*_NAME_LISTS))):
        try:
            photo = photos.find(PurePosixPath(file).stem + ANY_SUFFIX, file)
        except AmbiguousPhotoError as error:
            labels.photos |= {photo: PhotoLabels(problem=str(error)) for photo in error.photos}
            continue
        except EarkitError as error:
            # Notes and lists of photos are text files too.
            if re.match(rb"\W*\d+[\s,;]+[\d.]", source.read_bytes(file)):
                labels.problems.append(str(error))
            continue
        entry = labels.photos[photo] = PhotoLabels(relative=True)
        try:
            lines = enumerate(source.read_text(file).splitlines(), 1)
            rows = [(number, line) for number, line in lines if line.strip(" \t,;") and not line.startswith("#")]
            entry.boxes = [_read_line(line, names, f"{file}, line {number}") for number, line in rows]
        except EarkitError as error:
            entry.problem = str(error)
    if not names and any(name != "ear" for entry in labels.photos.values() for name, _ in entry.boxes):
        # Then class 0 need not be the ear either.
        raise EarkitError(f"{source.path}: the labels have several classes; name them in classes.txt or data.yaml")
    if labels.photos:
        labels.classes.update((names or {0: "ear"}).values())
        labels.photos = {photo: labels.photos.get(photo, PhotoLabels()) for photo in source.photos()}
    return labels


def _read_line(line: str, names: dict[int, str], place: str) -> tuple[str, Corners]:
    # Where spaces or semicolons already part the five fields, a comma within one is a decimal comma.
    fields = [field.strip(",").replace(",", ".") for field in line.replace(";", " ").split()]
    try:
        class_id, x, y, width, height = map(float, fields if len(fields) == 5 else line.split(","))
    except ValueError:
        raise EarkitError(f"{place}: expected `class x_centre y_centre width height`, got {line[:60]!r}") from None
    if names and class_id not in names:
        raise EarkitError(f"{place}: expected one of the classes {sorted(names)}, got {class_id:g}")
    name = names[int(class_id)] if names else "ear" if class_id == 0 else "unnamed"
    return name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _class_names(source: Source) -> dict[int, str]:
    for file in source.with_suffix(".yaml", ".yml"):
        try:
            content = yaml.safe_load(source.read_bytes(file))
        except yaml.YAMLError as error:
            raise EarkitError(f"{source.path}: {file} is not YAML: {error}") from None
        if isinstance(content, dict) and "names" in content:
            names = content["names"]
            return {
                int(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))
            }
    for file in source.named(*_NAME_LISTS):
        return dict(enumerate(line.strip() for line in source.read_text(file).splitlines() if line.strip()))
    return {}

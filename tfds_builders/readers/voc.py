"""Boxes from Pascal VOC XML."""

from pathlib import PurePosixPath
from xml.etree import ElementTree

from earkit.core.errors import EarkitError
from tfds_builders.readers.labels import LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import ANY_SUFFIX, AmbiguousPhotoError, PhotoIndex
from tfds_builders.readers.source import Source


def read_voc(source: Source, photos: PhotoIndex) -> LabelSet:
    """Reads the XML file named after each photo. Labelling tools write none for a photo with nothing to find."""
    labels = LabelSet()
    for file in source.with_suffix(".xml"):
        content = source.read_bytes(file)
        try:
            photo = photos.find(PurePosixPath(file).stem + ANY_SUFFIX, file)
        except AmbiguousPhotoError as error:
            labels.photos |= {photo: PhotoLabels(problem=str(error)) for photo in error.photos}
            continue
        except EarkitError as error:
            if b"<bndbox" in content:
                labels.problems.append(str(error))
            continue
        try:
            labels.photos[photo] = _read_annotation(ElementTree.fromstring(content.lstrip()))
        except (ElementTree.ParseError, ValueError) as error:
            labels.photos[photo] = PhotoLabels(problem=f"{file} is not Pascal VOC XML: {error}")
        labels.classes.update(name for name, _ in labels.photos[photo].boxes)
    if labels.photos:
        labels.photos = {photo: labels.photos.get(photo, PhotoLabels()) for photo in source.photos()}
    return labels


def _read_annotation(root: ElementTree.Element) -> PhotoLabels:
    if root.tag != "annotation":
        raise ValueError(f"expected <annotation>, got <{root.tag}>")
    width, height = (round(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    entry = PhotoLabels(size=(width, height) if width else None)
    for item in root.iterfind("object"):
        x0, y0, x1, y1 = (float(_text(item, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax"))
        entry.boxes.append((_text(item, "name"), (x0, y0, x1, y1)))
    return entry


def _text(item: ElementTree.Element, path: str) -> str:
    if not (text := item.findtext(path)):
        raise ValueError(f"expected {path} in every <object>")
    return text

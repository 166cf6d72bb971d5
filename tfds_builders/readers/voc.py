"""Boxes from Pascal VOC XML."""

from xml.etree import ElementTree

from earkit.core.errors import EarkitError
from tfds_builders.readers.labels import LabelSet, PhotoLabels, turned_box
from tfds_builders.readers.per_photo import read_per_photo
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.source import Source


def read_voc(source: Source, photos: PhotoIndex) -> LabelSet:
    """Reads the XML file named after each photo."""

    def read(file: str) -> PhotoLabels:
        try:
            return _read_annotation(parse_xml(source.read_bytes(file)))
        except ValueError as error:
            raise EarkitError(f"{file} is not Pascal VOC XML: {error}") from None

    files = [
        file for file in source.with_suffix(".xml") if photos.has_stem(file) or b"<bndbox" in source.read_bytes(file)
    ]
    return read_per_photo(files, photos, read)


def parse_xml(content: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"{error}. If it is in Windows-1252 or ANSI, save and declare it as UTF-8") from None


def _read_annotation(root: ElementTree.Element) -> PhotoLabels:
    if root.tag != "annotation":
        raise ValueError(f"expected <annotation>, got <{root.tag}>")
    width, height = (round(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    entry = PhotoLabels(size=(width, height) if width else None)
    for item in root.iterfind("object"):
        x0, y0, x1, y1 = (float(_text(item, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax"))
        # CVAT keeps a box's turn among its attributes.
        degrees = float(item.findtext("attributes/attribute[name='rotation']/value") or 0)
        difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")
        (entry.ignored if difficult else entry.boxes).append(
            (_text(item, "name"), turned_box((x0, y0, x1, y1), degrees))
        )
    return entry


def _text(item: ElementTree.Element, path: str) -> str:
    if not (text := item.findtext(path)):
        raise ValueError(f"expected {path} in every <object>")
    return text

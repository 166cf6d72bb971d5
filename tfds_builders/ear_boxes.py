"""Anyone's own photos with ear boxes."""

import collections
import functools
from typing import Any

from earkit.core.errors import EarkitError
from tfds_builders.detection_builder import DetectionBuilder
from tfds_builders.readers.box_list import read_box_list
from tfds_builders.readers.coco import read_coco
from tfds_builders.readers.labels import LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.splits import split_of
from tfds_builders.readers.voc import read_voc
from tfds_builders.readers.yolo import read_yolo
from tfds_builders.source_builder import Draft, Drafts

_READERS = {"coco": read_coco, "yolo": read_yolo, "voc": read_voc, "csv": read_box_list}


class EarBoxes(DetectionBuilder):
    """Photos labelled in COCO JSON, YOLO, Pascal VOC or a CSV list.

    Args:
        labels: `coco`, `yolo`, `voc` or `csv` where the source holds several; `none` for photos without people.
    """

    DESCRIPTION = "Photos with ear boxes, and head boxes where given, from COCO JSON, YOLO, Pascal VOC or CSV."
    TERMS = "Those of the photos."
    DEFAULT_SPLIT = "train"

    def __init__(self, *, labels: str = "", **kwargs: Any) -> None:
        if labels not in ("", "none", *_READERS):
            raise EarkitError(f"expected labels=coco, yolo, voc, csv or none, got {labels!r}")
        self._label_format = labels
        super().__init__(variant=labels, **kwargs)

    def _drafts(self) -> Drafts:
        photos = self.source.photos()
        if not photos:
            raise self.source.layout_error("photos")
        labels = self._read_labels(photos)
        self.problems += labels.problems
        self.problems += [f"{photo}: no label file lists it" for photo in photos if photo not in labels.photos]
        heads_labelled = labels.labels_region("head")
        splits: dict[str, list[Draft]] = collections.defaultdict(list)
        for photo, entry in labels.photos.items():
            split = entry.split or split_of(photo, self.DEFAULT_SPLIT)
            splits[split].append((photo, functools.partial(self._example, photo, entry, heads_labelled)))
            if entry.conditions:
                self.conditions[photo] = entry.conditions
        return dict(splits)

    def _read_labels(self, photos: list[str]) -> LabelSet:
        if self._label_format == "none":
            return LabelSet({photo: PhotoLabels() for photo in photos}, classes={"ear", "head"})
        index = PhotoIndex(photos)
        tried = {name: read(self.source, index) for name, read in _READERS.items() if self._label_format in ("", name)}
        found = {name: labels for name, labels in tried.items() if labels.photos}
        if not found:
            problems = "".join(f" ({labels.problems[0]})" for labels in tried.values() if labels.problems)
            raise self.source.layout_error(
                f"COCO JSON, YOLO or Pascal VOC labels of its photos{problems}, a CSV list with the columns image, "
                "x0, y0, x1 and y1, or labels=none if they show no people"
            )
        if len(found) > 1:
            raise EarkitError(f"{self.source.path} has {' and '.join(found)} labels; choose one with labels=")
        (labels,) = found.values()
        if labels.classes and not labels.labels_region("ear"):
            raise EarkitError(f"{self.source.path}: expected a class named ear, found {sorted(labels.classes)}")
        return labels

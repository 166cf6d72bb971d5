"""Boxes from COCO JSON."""

import contextlib
import json
from typing import Any

from earkit.core.errors import EarkitError
from tfds_builders.readers.labels import LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.source import Source


def read_coco(source: Source, photos: PhotoIndex, files: list[str] | None = None) -> LabelSet:
    """Reads `files`, or every JSON file of the source that has COCO's `images` list. Photos keep the files' order."""
    labels = LabelSet()
    for file in source.with_suffix(".json") if files is None else files:
        try:
            content = json.loads(source.read_bytes(file))
            if isinstance(content, dict) and "images" in content:
                _add_file(labels, content, file, photos)
        except KeyError as error:
            raise EarkitError(f"{source.path}: {file} is not COCO JSON: expected an entry {error}") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise EarkitError(f"{source.path}: {file} is not COCO JSON: {error}") from None
    return labels


def coco_ids(source: Source, photos: list[str]) -> tuple[dict[int, list[str]], dict[str, str]]:
    """Which of the `photos` have each image id in the source's COCO files, and the classes' names by id."""
    index, wanted = PhotoIndex(source.photos()), set(photos)
    ids, classes = dict[int, list[str]](), dict[str, str]()
    for file in source.with_suffix(".json"):
        content = json.loads(source.read_bytes(file))
        for image in content["images"] if isinstance(content, dict) and "images" in content else ():
            with contextlib.suppress(EarkitError):
                photo = index.find(image["file_name"], file)
                if photo in wanted and photo not in ids.setdefault(image["id"], []):
                    ids[image["id"]].append(photo)
                    classes |= {str(category["id"]): str(category["name"]) for category in content["categories"]}
    return ids, classes


def _add_file(labels: LabelSet, content: dict[str, Any], file: str, photos: PhotoIndex) -> None:
    classes = {str(category["id"]): str(category["name"]) for category in content["categories"]}
    labels.classes.update(classes.values())
    by_id = {}
    for image in content["images"]:
        size = (int(image["width"]), int(image["height"])) if image.get("width") else None
        by_id[str(image["id"])] = entry = PhotoLabels(size=size)
        try:
            photo = photos.find(image["file_name"], file)
        except EarkitError as error:
            labels.problems.append(str(error))
        else:
            by_id[str(image["id"])] = labels.photos.setdefault(photo, entry)
    for annotation in content["annotations"]:
        image_id, class_id = str(annotation["image_id"]), str(annotation["category_id"])
        if image_id not in by_id:
            labels.problems.append(f"{file} has a box on image {image_id}, which its `images` do not list")
            continue
        try:
            x, y, width, height = map(float, annotation["bbox"])
            box = (classes[class_id], (x, y, x + width, y + height))
        except (KeyError, ValueError, TypeError):
            by_id[image_id].problem = f"{file}: expected a listed category and a bbox [x, y, width, height]"
        else:
            # A merged file often lies beside the files of the splits.
            if box not in by_id[image_id].boxes:
                by_id[image_id].boxes.append(box)

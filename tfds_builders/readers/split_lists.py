"""Splits that are stated apart from the labels: in lists of photos, and in YOLO's `data.yaml`."""

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from earkit.core.errors import EarkitError
from tfds_builders.readers.photo_index import PhotoIndex
from tfds_builders.readers.source import Source
from tfds_builders.readers.splits import most_held_out, split_named, split_of_label_file
from tfds_builders.readers.yolo import yaml_configs


def listed_splits(source: Source, photos: PhotoIndex) -> dict[str, str | None]:
    """By photo."""
    lists = {}
    for file in source.with_suffix(".txt"):
        # `test_01.txt` may be the label of `test_01.jpg`.
        if (split := split_of_label_file(file)) and not photos.has_stem(file):
            lists[file] = split
    splits: dict[str, str | None] = {}
    for place, split in _places_in_yaml(source):
        for file in _inside(place, source.with_suffix(".txt")) if place.suffix == ".txt" else ():
            lists[file] = split
        for photo in _inside(place, photos.photos):
            splits[photo] = most_held_out(splits.get(photo), split)
    for file, split in lists.items():
        for line in filter(str.strip, source.read_text(file).splitlines()):
            # A line that names no photo of ours states nothing. VOC's lists by class add a mark to the name.
            with contextlib.suppress(EarkitError):
                photo = photos.find(line.removesuffix(" 1").removesuffix(" -1").removesuffix(" 0"), file)
                splits[photo] = most_held_out(splits.get(photo), split)
    return splits


def _places_in_yaml(source: Source) -> Iterator[tuple[PurePosixPath, str]]:
    for config in yaml_configs(source).values():
        by_split = {}
        for key, value in config.items():
            if (split := split_named(str(key))) and value:
                by_split[split] = [str(place) for place in (value if isinstance(value, list) else [value])]
        for split, places in by_split.items():
            for place in places:
                # YOLO demands a `val`, so people without one repeat `train`.
                if split == "train" or place not in by_split.get("train", ()):
                    yield PurePosixPath(place.replace("\\", "/")), split


def _inside(place: PurePosixPath, files: list[str]) -> list[str]:
    """The place is often an absolute path of another machine, so its longest ending that exists here counts."""
    parts = [part.lower() for part in place.parts if part not in ("/", "..")]
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        # `images` alone could be any split's.
        if start and ending == "images":
            break
        if found := [file for file in files if f"/{ending}/" in f"/{file.lower()}/"]:
            return found
    return []

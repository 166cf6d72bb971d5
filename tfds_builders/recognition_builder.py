"""The one schema of recognition datasets."""

import collections
import dataclasses
import functools
import io
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from earkit.core.errors import EarkitError
from earkit.core.images import encode_image
from earkit.core.limits import SHIPPED_EXPORT
from earkit.core.photo import Photo
from earkit.core.results import Ear, Result
from earkit.runtime.exports import read_description
from earkit.runtime.model import load
from tfds_builders.readers.identity_list import Identity, identity_lists, read_identities
from tfds_builders.readers.splits import split_of
from tfds_builders.source_builder import Draft, Drafts, Example, SourceBuilder


class RecognitionBuilder(SourceBuilder):
    """Ear crops with their `Identity`.

    Args:
        cropped: `yes` if each image already is one ear. If not, the shipped detector cuts it out while building.

    Attributes:
        POPULATION: databases with the same one give the same person the same `subject`.
    """

    CROPPED = False
    POPULATION: ClassVar[str | None] = None

    def __init__(self, *, cropped: str | bool | None = None, **kwargs: Any) -> None:
        answer = str(self.CROPPED if cropped is None else cropped).lower()
        if answer not in ("yes", "true", "no", "false"):
            raise EarkitError(f"expected cropped=yes or cropped=no, got {cropped!r}")
        self._cropped = answer in ("yes", "true")
        cutter = read_description(SHIPPED_EXPORT)
        variant = "" if self._cropped else f"{cutter.detector_fingerprint} {cutter.thresholds.context}"
        super().__init__(variant=variant, **kwargs)

    def _features(self) -> tfds.features.FeaturesDict:
        labels = {
            field.name: tfds.features.Text() if field.type is str else np.int32
            for field in dataclasses.fields(Identity)
        }
        return tfds.features.FeaturesDict(
            {"image": tfds.features.Image(encoding_format="jpeg"), "file_name": tfds.features.Text(), **labels}
        )

    def _listed(self, default_split: str = "train") -> Drafts:
        """The drafts that the source's CSV lists give; none if it has no list."""
        lists = identity_lists(self.source)
        splits: dict[str, list[Draft]] = collections.defaultdict(list)
        for split, photo, identity in read_identities(self.source, lists, self.problems) if lists else ():
            splits[split or split_of(photo, default_split)].append(self._draft(photo, identity))
        if lists and not splits:
            raise self.source.layout_error(f"a list of its photos ({''.join(self.problems[:1])})")
        return splits

    def _draft(self, photo: str, identity: Identity, frame: np.ndarray | None = None) -> Draft:
        """`frame` is for a `photo` that is no file."""
        return photo, functools.partial(self._example, photo, identity, frame)

    def _example(self, photo: str, identity: Identity, frame: np.ndarray | None) -> Example:
        if self._cropped:
            jpeg = self._read_photo(photo)[1] if frame is None else encode_image(frame)
        else:
            result = load().detect(Photo(self.source.read_bytes(photo) if frame is None else frame))
            ear, identity = self._choose(result, identity)
            jpeg = encode_image(result.crop(ear))
        return {"image": io.BytesIO(jpeg), **dataclasses.asdict(identity)}

    def _choose(self, result: Result, identity: Identity) -> tuple[Ear, Identity]:
        """The ear to keep of a photo, and what is then known of it."""
        return result.ears_of_one_person()[0], identity

    def _examples(self, split: str, drafts: Iterable[Draft]) -> Iterator[Example]:
        """Also counts each person's ears, which training would otherwise have to read every image for."""
        counts = self.info.metadata.setdefault("people", {})[split] = collections.Counter[str]()
        for example in super()._examples(split, drafts):
            counts[example["subject"]] += 1
            yield example


class NumberedPeopleBuilder(RecognitionBuilder):
    """Reads a CSV list, or else takes a photo's folder, if that is a number, or the number that starts its name."""

    def _drafts(self) -> Drafts:
        return self._listed("test") or {"test": list(self._numbered())}

    def _numbered(self) -> Iterator[Draft]:
        for photo, match in self._photos_like(r"(?:(\d+)/[^/]+|(\d+)[-_ ][^/]*)", "012/ANY.bmp or 012_ANY.bmp"):
            yield self._draft(photo, Identity(str(int(match[1] or match[2]))))

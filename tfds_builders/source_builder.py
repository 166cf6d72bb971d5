"""The base of every builder: a database that the user holds as a folder or a zip file."""

import abc
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from PIL import ExifTags, Image

from earkit.errors import EarkitError, ImageError
from earkit.images import encode_image, read_image
from tfds_builders.readers.source import Source

Example = dict[str, Any]
# The file that an example comes from, and the function that makes it or raises EarkitError.
Recipe = tuple[str, Callable[[], Example]]


class SourceBuilder(tfds.core.GeneratorBasedBuilder):
    """Builds into a config named after the source's fingerprint, so an edited source is never served stale.

    Examples keep their order, so that a slice such as `train[:100]` means the same files as in the source.
    Whatever cannot be used is listed in `info.metadata["problems"]`, and the rest is built.
    """

    VERSION = tfds.core.Version("1.0.0")
    DESCRIPTION: ClassVar[str]
    TERMS: ClassVar[str]
    CITATION: ClassVar[str | None] = None

    def __init__(self, *, source: str | os.PathLike[str], variant: str = "", **kwargs: Any) -> None:
        """`variant` tells apart builds that read the same source in different ways."""
        self.source = Source(source)
        self.problems: list[str] = []
        digest = hashlib.sha256((self.source.fingerprint + variant).encode()).hexdigest()[:16]
        name = re.sub("[^a-z0-9]+", "_", self.source.path.resolve().stem.lower())[:40]
        super().__init__(config=tfds.core.BuilderConfig(name=f"{name}_{digest}", version=self.VERSION), **kwargs)

    @abc.abstractmethod
    def _features(self) -> tfds.features.FeaturesDict: ...

    @abc.abstractmethod
    def _recipes(self) -> dict[str, list[Recipe]]:
        """The examples to make, by split."""

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.DESCRIPTION,
            features=self._features(),
            citation=self.CITATION,
            license=self.TERMS,
            metadata=tfds.core.MetadataDict(problems=self.problems),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator[tuple[int, Example]]]:
        return {split: self._generate_examples(recipes) for split, recipes in self._recipes().items() if recipes}

    def _generate_examples(self, recipes: list[Recipe]) -> Iterator[tuple[int, Example]]:
        made = 0
        for name, make in recipes:
            try:
                yield made, {**make(), "file_name": name.encode(errors="replace").decode()}
                made += 1
            except EarkitError as error:
                self.problems.append(f"{name}: {error}")
        if not made:
            raise EarkitError(f"{self.source.path}: no photo can be used:\n  " + "\n  ".join(self.problems[-10:]))

    def _photos_like(self, pattern: str, example: str) -> list[tuple[str, re.Match[str]]]:
        """The photos whose path ends in `pattern`. The others are reported."""
        matches = {photo: re.search(f"(?:^|/){pattern}$", photo, re.IGNORECASE) for photo in self.source.photos()}
        if not any(matches.values()):
            raise self.source.layout_error(f"photos named like {example}")
        self.problems += [f"{photo}: expected a name like {example}" for photo, match in matches.items() if not match]
        return [(photo, match) for photo, match in matches.items() if match]

    def _read_photo(self, name: str) -> tuple[np.ndarray, bytes]:
        """The upright pixels, and the same as a JPEG that needs no turning."""
        content = self.source.read_bytes(name)
        pixels = read_image(content)
        if max(pixels.shape) > 65500:
            raise ImageError("expected at most 65,500 pixels a side")
        header = Image.open(io.BytesIO(content))
        upright = header.getexif().get(ExifTags.Base.Orientation, 1) == 1
        usable_as_it_is = header.format == "JPEG" and header.mode in ("RGB", "L") and upright
        return pixels, content if usable_as_it_is else encode_image(pixels)

"""The one schema of recognition datasets."""

import dataclasses
import functools
import io
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from earkit.images import encode_image
from earkit.limits import SHIPPED_EXPORT
from earkit.model import load
from earkit.serving.layout import read_description
from tfds_builders.source_builder import Example, Recipe, SourceBuilder


@dataclasses.dataclass(frozen=True)
class Identity:
    """What is known of one ear. Unknown text is empty, and an unknown number -1.

    Attributes:
        side: `left` or `right`, the person's own.
        frame: the image's place in its video or sitting.
        occlusion: 0 for none; higher for more.
    """

    subject: str
    side: str = ""
    frame: int = -1
    occlusion: int = -1
    gender: str = ""
    ethnicity: str = ""


class RecognitionBuilder(SourceBuilder):
    """Ear crops with their `Identity`.

    Args:
        cropped: each image already is one ear. If not, the shipped detector cuts it out while building.
    """

    def __init__(self, *, cropped: bool, **kwargs: Any) -> None:
        self._cropped = cropped
        super().__init__(variant="" if cropped else read_description(SHIPPED_EXPORT)["detector_fingerprint"], **kwargs)

    def _features(self) -> tfds.features.FeaturesDict:
        labels = {
            field.name: tfds.features.Text() if field.type is str else np.int32
            for field in dataclasses.fields(Identity)
        }
        return tfds.features.FeaturesDict(
            {"image": tfds.features.Image(encoding_format="jpeg"), "file_name": tfds.features.Text(), **labels}
        )

    def _recipe(self, photo: str, identity: Identity) -> Recipe:
        return photo, functools.partial(self._example, photo, identity)

    def _example(self, photo: str, identity: Identity) -> Example:
        if self._cropped:
            jpeg = self._read_photo(photo)[1]
        else:
            result = load().detect(self.source.read_bytes(photo))
            jpeg = encode_image(result.crop(result.ears_of_one_person()[0]))
        return {"image": io.BytesIO(jpeg), **dataclasses.asdict(identity)}

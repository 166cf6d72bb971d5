"""The verbs of the Python interface, on one exported model."""

import dataclasses
import functools
import os
import re
from pathlib import Path

import numpy as np

from earkit.core.calibration import Calibration
from earkit.core.errors import EarkitError
from earkit.core.images import ImageLike, image_name, read_image
from earkit.core.limits import FILTER_SIGNATURES, SERVER_TIMEOUT_SECONDS, SHIPPED_EXPORT
from earkit.core.results import Box, Ear, Result, Verification, box_area
from earkit.runtime.remote import RemoteRuntime
from earkit.runtime.session import Runtime
from earkit.serving.layout import versions


class Model:
    """An exported SavedModel, in this process or on a server. Get one from `earkit.load`.

    Attributes:
        embedder_fingerprint: embeddings can be compared only if they come from models with the same one.
        calibration: the default thresholds of `verify` and `identify`.
    """

    def __init__(self, runtime: Runtime | RemoteRuntime) -> None:
        self._runtime = runtime
        description = runtime.description
        self.detector_fingerprint: str = description["detector_fingerprint"]
        self.embedder_fingerprint: str = description["embedder_fingerprint"]
        self.calibration = Calibration(**description["calibration"])

    def detect(self, image: ImageLike, filter: str = "context") -> Result:
        """Finds the ears in a photo, given as a path, encoded bytes or a uint8 RGB array.

        Args:
            filter: `context`, `paper` or `threshold`.
        """
        if filter not in FILTER_SIGNATURES:
            raise EarkitError(f"expected a filter out of {', '.join(FILTER_SIGNATURES)}, got {filter!r}")
        pixels = read_image(image)
        found = self._runtime.detect(image, pixels, list(FILTER_SIGNATURES).index(filter))
        ears = [
            Ear(
                box=_box(found["ear_boxes"][index]),
                score=round(float(found["ear_scores"][index]), 4),
                head=_box(found["head_boxes"][index]) or None,
                pan_ear=_box(found["pan_ear_boxes"][index]) or None,
            )
            for index in range(found["num_ears"])
        ]
        heads = [_box(head) for head in found["all_head_boxes"][found["all_head_boxes"].any(axis=1)]]
        height, width = pixels.shape[:2]
        return Result(image_name(image), width, height, ears, bool(found["truncated"]), pixels, heads, _regions(found))

    def embed(self, image: ImageLike, cropped: bool = False) -> Result:
        """As `detect`, with an `embedding` on each ear.

        Args:
            cropped: the image already is one ear.
        """
        result = self._find(image, cropped)
        ears = [dataclasses.replace(ear, embedding=self._embedding(result, ear)) for ear in result.ears]
        return dataclasses.replace(result, ears=ears)

    def verify(
        self, first: ImageLike, second: ImageLike, cropped: bool = False, threshold: float | None = None
    ) -> Verification:
        """Compares two photos of one person each.

        Raises:
            ImageError: if a photo shows no ear or several people.
        """
        results = [self._find(image, cropped) for image in (first, second)]
        one, other = map(self._person, results)
        similarity = round(float(one @ other), 4)
        threshold = self.calibration.verify_threshold if threshold is None else threshold
        return Verification(similarity >= threshold, similarity, threshold)

    def _find(self, image: ImageLike, cropped: bool) -> Result:
        if not cropped:
            return self.detect(image)
        pixels = read_image(image)
        height, width = pixels.shape[:2]
        whole = Ear([0.0, 0.0, float(width), float(height)], None, None, None)
        return Result(image_name(image), width, height, [whole], False, pixels)

    def _person(self, result: Result) -> np.ndarray:
        """The mean of both ears by their area. The best of four pairs would let more strangers in."""
        ears = result.ears_of_one_person()
        total = np.sum([box_area(ear.box) * self._embedding(result, ear) for ear in ears], axis=0)
        return total / np.linalg.norm(total)

    def _embedding(self, result: Result, ear: Ear) -> np.ndarray:
        return self._runtime.embed(result.crop(ear))


def load(folder: str | os.PathLike[str] | None = None, timeout: float = SERVER_TIMEOUT_SECONDS) -> Model:
    """Another model than the shipped one, which is the default.

    Args:
        folder: an export, the folder above numbered exports for the highest, or a model's URL on TF Serving.
        timeout: the seconds that a server may stay silent.
    """
    if folder is None:
        return _shipped()
    if isinstance(folder, str) and re.match(r"\w+://", folder):
        return Model(RemoteRuntime(folder, timeout))
    path = Path(folder).expanduser()
    folders = [child for _, child in sorted(versions(path).items()) if child.is_dir()]
    return Model(Runtime(folders[-1] if folders else path))


@functools.cache
def _shipped() -> Model:
    return Model(Runtime(SHIPPED_EXPORT))


def detect(image: ImageLike, filter: str = "context") -> Result:
    """`Model.detect` of the shipped model."""
    return load().detect(image, filter)


def embed(image: ImageLike, cropped: bool = False) -> Result:
    """`Model.embed` of the shipped model."""
    return load().embed(image, cropped)


def verify(first: ImageLike, second: ImageLike, cropped: bool = False, threshold: float | None = None) -> Verification:
    """`Model.verify` of the shipped model."""
    return load().verify(first, second, cropped, threshold)


def _regions(found: dict[str, np.ndarray]) -> dict[str, list[tuple[Box, float]]]:
    # Exports of 0.1.0 do not give them.
    regions = zip(
        ("head", "pan_ear", "ear"), found.get("region_boxes", ()), found.get("region_scores", ()), strict=False
    )
    return {
        name: [(_box(box), round(float(score), 4)) for box, score in zip(boxes, scores, strict=True) if score]
        for name, boxes, scores in regions
    }


def _box(values: np.ndarray) -> Box:
    """Empty for the zeros that stand for no box."""
    return [round(value, 1) for value in values.tolist()] if values.any() else []

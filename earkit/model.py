"""The verbs of the Python interface, on one exported model."""

import dataclasses
import functools
import os
from pathlib import Path

import numpy as np

from earkit.errors import EarkitError
from earkit.images import ImageLike, image_name, read_image
from earkit.limits import FILTER_SIGNATURES, SHIPPED_EXPORT
from earkit.recognition.calibration import Calibration
from earkit.results import Box, Ear, Result, Verification
from earkit.serving.runtime import Runtime, versions


class Model:
    """An exported SavedModel. Get one from `earkit.load`.

    Attributes:
        embedder_fingerprint: embeddings can be compared only if they come from models with the same one.
        calibration: the default thresholds of `verify` and `identify`.
    """

    def __init__(self, folder: Path) -> None:
        self._runtime = Runtime(folder)
        description = self._runtime.description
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
        mode = list(FILTER_SIGNATURES).index(filter)
        outputs = self._runtime.run("detect_pixels", pixels=pixels[None], filter_mode=[mode])
        found = {name: batch[0] for name, batch in outputs.items()}
        ears = [
            Ear(
                box=_box(found["ear_boxes"][index]),
                score=round(float(found["ear_scores"][index]), 4),
                head=_box(found["head_boxes"][index]) or None,
                pan_ear=_box(found["pan_ear_boxes"][index]) or None,
            )
            for index in range(found["num_ears"])
        ]
        heads = [_box(head) for head in found["all_head_boxes"] if head.any()]
        height, width = pixels.shape[:2]
        return Result(image_name(image), width, height, ears, bool(found["truncated"]), pixels, heads)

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
        """Compares two photos of one person each, by the larger ear of each.

        Raises:
            ImageError: if a photo shows no ear or several people.
        """
        results = [self._find(image, cropped) for image in (first, second)]
        # One pair only: the best of four would let more strangers in than the threshold was set for.
        one, other = (self._embedding(result, result.ears_of_one_person()[0]) for result in results)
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

    def _embedding(self, result: Result, ear: Ear) -> np.ndarray:
        return self._runtime.run("embed_pixels", pixels=result.crop(ear)[None])["embedding"][0]


def load(folder: str | os.PathLike[str] | None = None) -> Model:
    """The model exported to `folder`, or to its highest numbered sub-folder as in TF Serving; else the shipped one."""
    if folder is None:
        return _shipped()
    path = Path(folder).expanduser()
    folders = [child for _, child in sorted(versions(path).items()) if child.is_dir()]
    return Model(folders[-1] if folders else path)


@functools.cache
def _shipped() -> Model:
    return Model(SHIPPED_EXPORT)


def detect(image: ImageLike, filter: str = "context") -> Result:
    """`Model.detect` of the shipped model."""
    return load().detect(image, filter)


def embed(image: ImageLike, cropped: bool = False) -> Result:
    """`Model.embed` of the shipped model."""
    return load().embed(image, cropped)


def verify(first: ImageLike, second: ImageLike, cropped: bool = False, threshold: float | None = None) -> Verification:
    """`Model.verify` of the shipped model."""
    return load().verify(first, second, cropped, threshold)


def _box(values: np.ndarray) -> Box:
    """Empty for the zeros that stand for no box."""
    return [round(value, 1) for value in values.tolist()] if values.any() else []

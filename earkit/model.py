"""The verbs of the Python interface, on one exported model."""

import functools
import os
from pathlib import Path

import numpy as np

from earkit.errors import EarkitError
from earkit.images import ImageLike, image_name, read_image
from earkit.limits import FILTER_SIGNATURES
from earkit.results import Box, Ear, Result
from earkit.serving.runtime import Runtime

_SHIPPED = Path(__file__).parent / "pretrained" / "saved_model"


class Model:
    """An exported SavedModel. Get one from `earkit.load`."""

    def __init__(self, folder: Path) -> None:
        self._runtime = Runtime(folder)
        self.detector_fingerprint: str = self._runtime.description.get("detector_fingerprint", "tmp")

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
        return Result(image_name(image), pixels.shape[1], pixels.shape[0], ears, bool(found["truncated"]), pixels)


def load(folder: str | os.PathLike[str] | None = None) -> Model:
    """The model exported to `folder`, or to its highest numbered sub-folder as in TF Serving; else the shipped one."""
    if folder is None:
        return _shipped()
    path = Path(folder).expanduser()
    versions = [child for child in path.glob("[0-9]*") if child.name.isdecimal() and child.is_dir()]
    return Model(max(versions, key=lambda child: int(child.name), default=path))


@functools.cache
def _shipped() -> Model:
    return Model(_SHIPPED)


def detect(image: ImageLike, filter: str = "context") -> Result:
    """`Model.detect` of the shipped model."""
    return load().detect(image, filter)


def _box(values: np.ndarray) -> Box:
    """Empty for the zeros that stand for no box."""
    return [round(value, 1) for value in values.tolist()] if values.any() else []

"""The one result type."""

import dataclasses
from typing import Any

import numpy as np

from earkit.drawing import draw_ears
from earkit.images import encode_image

Box = list[float]

_NOTEBOOK_SIDE = 900


@dataclasses.dataclass(frozen=True)
class Ear:
    """One ear. Boxes are `[x0, y0, x1, y1]` in pixels of the upright photo; `head` and `pan_ear` may be None."""

    box: Box
    score: float
    head: Box | None
    pan_ear: Box | None


@dataclasses.dataclass(frozen=True)
class Result:
    """The ears of one photo, best first. No ears is an ordinary result.

    Attributes:
        image: the photo's path, if it came from one.
        truncated: the photo may hold more ears than the limits let the model report.
        pixels: the upright RGB photo.
    """

    image: str | None
    width: int
    height: int
    ears: list[Ear]
    truncated: bool
    pixels: np.ndarray = dataclasses.field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The line that the command line prints."""
        ears = [dataclasses.asdict(ear) for ear in self.ears]
        line = {"image": self.image, "width": self.width, "height": self.height, "ears": ears}
        return {**line, "truncated": True} if self.truncated else line

    def draw(self) -> np.ndarray:
        """A copy of the photo with heads in blue, pan-ear regions in yellow and ears in green."""
        return draw_ears(self.pixels, self.ears)

    def crops(self) -> list[np.ndarray]:
        """The pixels of each ear."""
        corners = [(np.floor(ear.box[:2]).astype(int), np.ceil(ear.box[2:]).astype(int)) for ear in self.ears]
        return [self.pixels[y0:y1, x0:x1].copy() for (x0, y0), (x1, y1) in corners]

    def _repr_jpeg_(self) -> bytes:
        return encode_image(draw_ears(self.pixels, self.ears, _NOTEBOOK_SIDE))

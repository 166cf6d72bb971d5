"""The one result type."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np

from earkit.drawing import draw_ears
from earkit.errors import ImageError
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

    def crop(self, ear: Ear) -> np.ndarray:
        """The pixels of one ear."""
        (x0, y0), (x1, y1) = np.floor(ear.box[:2]).astype(int), np.ceil(ear.box[2:]).astype(int)
        return self.pixels[y0:y1, x0:x1].copy()

    def ears_of_one_person(self) -> list[Ear]:
        """The one or two ears of the only person in view, the larger first.

        Raises:
            ImageError: if there is no ear, or there are several people's.
        """
        if not self.ears:
            raise ImageError("no ear was found", self.image)
        # Each ear without a head may be another person's, and a third ear on one head must be.
        heads = collections.Counter(tuple(ear.head or ear.box) for ear in self.ears)
        people = sum(math.ceil(count / 2) for count in heads.values())
        if people > 1:
            raise ImageError(f"the photo shows the ears of {people} people; expected one person", self.image)
        return sorted(self.ears, key=lambda ear: -(ear.box[2] - ear.box[0]) * (ear.box[3] - ear.box[1]))

    def _repr_jpeg_(self) -> bytes:
        return encode_image(draw_ears(self.pixels, self.ears, _NOTEBOOK_SIDE))

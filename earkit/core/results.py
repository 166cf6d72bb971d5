"""The one result type of photos, and the answer of a comparison."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np

from earkit.core.drawing import draw_ears
from earkit.core.errors import ImageError
from earkit.core.images import encode_image, shrink
from earkit.core.photo import Photo

Box = list[float]

_NOTEBOOK_SIDE = 900
# A head without a visible ear is somebody else in the photo from this share of the ear's owner's head area on.
_COMPANY_SHARE = 0.3


@dataclasses.dataclass(frozen=True)
class Candidate:
    """An enrolled person, and how similar an ear is to theirs."""

    name: str
    similarity: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits:
    """What the embedder says of an ear: a field for each of its outputs, and None until `embed` has run.

    Attributes:
        embedding: of length 1.
    """

    embedding: np.ndarray | None = dataclasses.field(default=None, repr=False, compare=False)


@dataclasses.dataclass(frozen=True)
class Ear(Traits):
    """One ear. Boxes are `[x0, y0, x1, y1]` in pixels of the upright photo; `head` and `pan_ear` may be None.

    Attributes:
        score: None for an image that was given as already cropped.
        name: from `identify`; None for unknown.
        candidates: from `identify`; the nearest people, best first.
    """

    box: Box
    score: float | None
    head: Box | None
    pan_ear: Box | None
    name: str | None = None
    candidates: list[Candidate] | None = None

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"box": self.box, "score": self.score, "head": self.head, "pan_ear": self.pan_ear}
        for trait in dataclasses.fields(Traits):
            if (value := getattr(self, trait.name)) is not None:
                fields[trait.name] = value.astype(float).round(7).tolist() if isinstance(value, np.ndarray) else value
        if self.candidates is not None:
            fields |= {"name": self.name, "candidates": [dataclasses.asdict(person) for person in self.candidates]}
        return fields


@dataclasses.dataclass(frozen=True)
class Result:
    """The ears of one photo, best first. No ears is an ordinary result.

    Attributes:
        image: the photo's path, if it came from one.
        truncated: the photo may hold more ears than the limits let the model report.
        heads: every head that the model is sure of, with an ear or without.
        regions: what the filter chose from: the ten best boxes of `head`, `pan_ear` and `ear`, each with its score.
        threshold: from `identify`; the similarity that a name needed.
        embedder_fingerprint: from `embed`; that of the model whose embeddings these are.
    """

    image: str | None
    width: int
    height: int
    ears: list[Ear]
    truncated: bool
    photo: Photo = dataclasses.field(repr=False, compare=False)
    heads: list[Box] = dataclasses.field(default_factory=list, repr=False)
    regions: dict[str, list[tuple[Box, float]]] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    threshold: float | None = None
    embedder_fingerprint: str | None = dataclasses.field(default=None, repr=False)

    @property
    def pixels(self) -> np.ndarray:
        """The upright RGB photo. A large JPEG is decoded at full size when this is first asked for."""
        return self.photo.pixels

    def to_dict(self) -> dict[str, Any]:
        """The line that the command line prints."""
        line: dict[str, Any] = {"image": self.image, "width": self.width, "height": self.height}
        line["ears"] = [ear.to_dict() for ear in self.ears]
        if self.threshold is not None:
            line["threshold"] = self.threshold
        return {**line, "truncated": True} if self.truncated else line

    def draw(self) -> np.ndarray:
        """A copy of the photo with heads in blue, pan-ear regions in yellow and ears in green."""
        return draw_ears(self.pixels.copy(), self.ears)

    def crop(self, ear: Ear) -> np.ndarray:
        """The pixels of one ear."""
        return self.photo.crop(ear.box).copy()

    def ears_of_one_person(self) -> list[Ear]:
        """The one or two ears of the only person in view, the larger first.

        Raises:
            ImageError: if there is no ear, or there are several people.
        """
        if not self.ears:
            raise ImageError("no ear was found", self.image)
        # Each ear without a head may be another person's, and a third ear on one head must be.
        owners = collections.Counter(tuple(ear.head or ear.box) for ear in self.ears)
        people = sum(math.ceil(count / 2) for count in owners.values())
        if own_head := self.ears[0].head:
            company = [head for head in self.heads if box_area(head) >= _COMPANY_SHARE * box_area(own_head)]
            people += sum(tuple(head) not in owners for head in company)
        if people > 1:
            raise ImageError(f"the photo shows {people} people; expected one", self.image)
        return sorted(self.ears, key=lambda ear: -box_area(ear.box))

    def _repr_jpeg_(self) -> bytes:
        picture = shrink(self.pixels, _NOTEBOOK_SIDE)
        return encode_image(draw_ears(picture, self.ears, max(picture.shape[:2]) / max(self.width, self.height)))


@dataclasses.dataclass(frozen=True)
class Verification:
    """Whether two ears are similar enough to be one person's. As a truth value, it is `same`."""

    same: bool
    similarity: float
    threshold: float

    def __bool__(self) -> bool:
        return self.same

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def box_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])

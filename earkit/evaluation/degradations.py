"""Graded damage to photos, which stands in for the paper's sorted subsets where a dataset has no such labels."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from earkit.data.scenes import move_boxes
from earkit.networks.regions import pan_ear_boxes


class LabelledPhoto(NamedTuple):
    """RGB pixels, with ear, head and ignored boxes `[n, 4]`."""

    pixels: np.ndarray
    ears: np.ndarray
    heads: np.ndarray
    ignored: np.ndarray = np.zeros((0, 4))

    @property
    def ear_height(self) -> float:
        """The tallest ear's, or a usual share of the photo."""
        return float(np.max(self.ears[:, 3] - self.ears[:, 1])) if len(self.ears) else len(self.pixels) / 8


@dataclasses.dataclass(frozen=True)
class Degradation:
    name: str
    grades: tuple[float, ...]
    apply: Callable[[LabelledPhoto, float], LabelledPhoto]


def _cover(photo: LabelledPhoto, percent: float) -> LabelledPhoto:
    pixels = photo.pixels.copy()
    for x0, y0, x1, y1 in photo.ears:
        margin = (x1 - x0) / 2
        top, bottom = (round(max(y, 0)) for y in (y0 - margin, y0 + (y1 - y0) * percent / 100))
        patch = pixels[top:bottom, round(max(x0 - margin, 0)) : round(x1 + margin)]
        strands = np.random.default_rng(0).uniform(20, 80, (patch.shape[1], 1))
        patch[:] = strands * [1, 0.8, 0.6]
    return photo._replace(pixels=pixels)


def _turn(photo: LabelledPhoto, degrees: float) -> LabelledPhoto:
    size = np.array(photo.pixels.shape[1::-1])
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    frame = np.ceil(np.abs(turn) @ size).astype(int)
    shift = frame / 2 - turn @ size / 2
    pixels = cv2.warpAffine(photo.pixels, np.column_stack([turn, shift]), frame.tolist(), borderValue=(115,) * 3)
    return LabelledPhoto(pixels, *(move_boxes(boxes, turn, shift) for boxes in photo[1:]))


def _shrink(photo: LabelledPhoto, ear_height: float) -> LabelledPhoto:
    scale = min(ear_height / photo.ear_height, 1)
    size = np.maximum(np.array(photo.pixels.shape[1::-1]) * scale, 1).round().astype(int)
    pixels = cv2.resize(photo.pixels, size.tolist(), interpolation=cv2.INTER_AREA)
    return LabelledPhoto(pixels, *(boxes * scale for boxes in photo[1:]))


def _blur(photo: LabelledPhoto, percent: float) -> LabelledPhoto:
    return photo._replace(pixels=cv2.GaussianBlur(photo.pixels, (0, 0), photo.ear_height * percent / 100))


def _darken(photo: LabelledPhoto, percent: float) -> LabelledPhoto:
    noise = np.random.default_rng(0).standard_normal((*photo.pixels.shape[:2], 1), np.float32) * 2
    return photo._replace(pixels=np.clip(photo.pixels * np.float32(percent / 100) + noise, 0, 255).astype(np.uint8))


def _clutter(photo: LabelledPhoto, percent: float) -> LabelledPhoto:
    """Scatters bits of the photo, eyes and noses among them, around the heads. No bit shows any of an ear."""
    pixels, random, side = photo.pixels.copy(), np.random.default_rng(0), max(round(photo.ear_height), 4)
    corners = np.mgrid[: pixels.shape[1] - side + 1 : side, : pixels.shape[0] - side + 1 : side].reshape(2, -1).T

    def clear_of(boxes: np.ndarray) -> np.ndarray:
        touches = (corners[:, None] < boxes[:, 2:]) & (corners[:, None] + side > boxes[:, :2])
        return corners[~np.any(touches.all(axis=2), axis=1)]

    sources = clear_of(photo.ears)
    for x, y in clear_of(np.vstack([photo.heads, pan_ear_boxes(photo.ears)])):
        if random.random() < percent / 100:
            left, top = random.choice(sources)
            pixels[y : y + side, x : x + side] = photo.pixels[top : top + side, left : left + side]
    return photo._replace(pixels=pixels)


DEGRADATIONS = {
    "occlusion": Degradation("% of the ear under painted hair", (20, 40, 60), _cover),
    "pose": Degradation("degrees of turn in the plane", (20, 40, 60), _turn),
    "resolution": Degradation("ear's height in pixels", (32, 20, 12), _shrink),
    "blur": Degradation("blur, % of the ear's height", (3, 6, 12), _blur),
    "light": Degradation("% of the light, with noise", (40, 20, 8), _darken),
    "background": Degradation("% of it cluttered", (30, 60, 100), _clutter),
}

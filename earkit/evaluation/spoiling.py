"""Ear crops as a worse camera or worse light would have given them."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from earkit.core.images import read_image
from earkit.evaluation.degradations import DEGRADATIONS, LabelledPhoto

Spoiling = Callable[[np.ndarray], np.ndarray]


def _degraded(condition: str, grade: float, crop: np.ndarray) -> np.ndarray:
    whole = np.array([[0, 0, crop.shape[1], crop.shape[0]]], float)
    return DEGRADATIONS[condition].apply(LabelledPhoto(crop, whole, np.zeros((0, 4))), grade).pixels


def _grey(crop: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _grainy(crop: np.ndarray) -> np.ndarray:
    grain = np.random.default_rng(int(crop.sum())).normal(0, 30, crop.shape)
    return np.clip(crop + grain, 0, 255).astype(np.uint8)


def _compressed(crop: np.ndarray) -> np.ndarray:
    _, jpeg = cv2.imencode(".jpg", _degraded("resolution", 56, crop)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 12])
    return read_image(jpeg.tobytes())


SPOILINGS: dict[str, Spoiling] = {
    **{f"blurred by {grade} %": functools.partial(_degraded, "blur", grade) for grade in (2, 4, 8)},
    **{f"shrunk to {grade} px": functools.partial(_degraded, "resolution", grade) for grade in (32, 20, 14)},
    **{f"{grade} % of the light": functools.partial(_degraded, "light", grade) for grade in (25, 8)},
    "40 % covered": functools.partial(_degraded, "occlusion", 40),
    "grey": _grey,
    "grainy": _grainy,
    "compressed": _compressed,
}

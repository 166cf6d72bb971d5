"""The pictures that int8's ranges are measured on: the sample photos, in many sizes and lights.

An export has no dataset at hand. The ranges that these give hold on the validation sets.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from earkit.core.images import read_image
from earkit.core.limits import SAMPLES

# An ear of each photo, model-labelled: its centre and its size.
SAMPLE_EARS = {"grace_hopper.jpg": ((357, 227), (30, 86)), "astronaut.jpg": ((176, 121), (14, 33))}
_VIEW_SIDE = 224


def sample_views(count: int, seed: int) -> Iterator[np.ndarray]:
    """Views as the search takes them, from close-ups to small heads."""
    random = np.random.default_rng(seed)
    for photo, centre, (_, height) in _photos(count):
        side = height * np.exp(random.uniform(0.3, 2.7))
        window = cv2.getRectSubPix(photo, [round(side)] * 2, (centre + random.uniform(-0.2, 0.2, 2) * side).tolist())
        yield _varied(cv2.resize(window, (_VIEW_SIDE, _VIEW_SIDE), interpolation=cv2.INTER_AREA), random)


def sample_ears(count: int, seed: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    for photo, centre, size in _photos(count):
        yield _varied(
            cv2.getRectSubPix(photo, (size * random.uniform(0.9, 1.4, 2)).astype(int).tolist(), centre), random
        )


def _photos(count: int) -> list[tuple[np.ndarray, tuple[int, int], tuple[int, int]]]:
    return [(read_image(SAMPLES / name), *ear) for name, ear in SAMPLE_EARS.items()] * (count // len(SAMPLE_EARS))


def _varied(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Harsher than most photos, because a range that is too narrow costs more than one that is too wide."""
    soft, grey = cv2.blur(pixels, (3, 3)).astype(float), pixels.mean(axis=2, keepdims=True)
    varied = pixels + (pixels - soft) * random.uniform(0, 1.5) + (pixels - grey) * random.uniform(-1, 1)
    varied = (varied - varied.mean()) * random.uniform(0.6, 1.8) + random.normal(120, 25) + random.normal(0, 10, 3)
    return varied[:, :: random.choice([-1, 1])].clip(0, 255).astype(np.uint8)

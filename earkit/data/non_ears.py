"""Crops that hold no ear, for quality to be 0 on."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from earkit.core.images import read_image
from earkit.core.limits import SAMPLES
from earkit.data.datasets import Dataset
from earkit.data.decoys import add_decoys
from earkit.data.photometric import log_uniform, vary_appearance
from earkit.graph.int8_samples import SAMPLE_EARS

_MADE_UP = 240
_PER_SAMPLE_PHOTO = 80
_PER_DATASET = 700
_MAX_PER_PHOTO = 10


def non_ears(backgrounds: Sequence[Dataset]) -> Iterator[np.ndarray]:
    """Flat and noisy crops, parts of the sample photos, and parts of the photos of detection datasets."""
    random = np.random.default_rng(0)
    for index in range(_MADE_UP):
        yield _made_up(index % 4, random)
    for name, (centre, size) in SAMPLE_EARS.items():
        # The other ear is as high up.
        band = np.array([[0, centre[1] - size[1] / 2, np.inf, centre[1] + size[1] / 2]])
        yield from _windows(read_image(SAMPLES / name), band, _PER_SAMPLE_PHOTO, random)
    for dataset in backgrounds:
        per_photo = int(np.clip(_PER_DATASET // len(dataset), 2, _MAX_PER_PHOTO))
        for photo in dataset.examples().take(_PER_DATASET // per_photo).as_numpy_iterator():
            avoided = np.vstack([photo["ears"], photo["ignored"]])
            yield from _windows(read_image(photo["image"]), avoided, per_photo, random)


def _made_up(kind: int, random: np.random.Generator) -> np.ndarray:
    height = round(log_uniform(random, 16, 200))
    size = [round(height * random.uniform(0.5, 1)), height]
    # One colour, a colour for every pixel, or soft blobs.
    cells = [(1, 1), size[::-1], random.integers(2, 16, 2), (2, 2)][kind]
    pixels = cv2.resize(random.integers(0, 256, (*cells, 3), np.uint8), size)
    pixels = add_decoys(pixels, random) if kind == 3 else pixels
    return vary_appearance(pixels, random) if random.random() < 0.5 else pixels


def _windows(pixels: np.ndarray, avoided: np.ndarray, count: int, random: np.random.Generator) -> list[np.ndarray]:
    windows = []
    for _ in range(4 * count):
        height = min(round(log_uniform(random, 30, max(30, min(pixels.shape[:2])))), *pixels.shape[:2])
        size = np.array([max(1, round(height * random.uniform(0.45, 1))), height])
        corner = random.integers(0, pixels.shape[1::-1] - size + 1)
        if not np.any(np.all((avoided[:, :2] < corner + size) & (avoided[:, 2:] > corner), axis=1)):
            windows.append(pixels[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]])
    return windows[:count]

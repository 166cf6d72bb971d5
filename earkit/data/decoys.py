"""Shapes that are not ears. Few training photos hold the rings, blobs and letters that pass for one in close-up."""

import cv2
import numpy as np

from earkit.data.photometric import log_uniform

_LETTERS = list("0369CDGOPQSabcdegps@?&")


def add_decoys(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns RGB pixels without people with a shape or two on them, often in the colours of skin."""
    size = np.array(pixels.shape[1::-1])
    if random.random() < 0.3:
        pixels = cv2.transform(pixels, np.outer(_skin(random) / 140, [0.3, 0.6, 0.1]))
    if random.random() < 0.3:
        pixels = cv2.resize(cv2.resize(pixels, (2, 2)), size.tolist())
    for _ in range(random.integers(0, 3)):
        colour = _skin(random) if random.random() < 0.5 else random.uniform(0, 255, 3)
        centre = (size * random.uniform(0.25, 0.75, 2)).astype(int)
        radius = size.min() * log_uniform(random, 0.08, 0.45)
        if random.random() < 0.3:
            corner = (centre + radius * np.array([-0.7, 0.7])).astype(int).tolist()
            font, stroke = int(random.integers(0, 8)), 1 + int(radius * random.uniform(0.05, 0.3))
            cv2.putText(
                pixels, random.choice(_LETTERS), corner, font, radius / 12, colour.tolist(), stroke, cv2.LINE_AA
            )
            continue
        axes, tilt = radius * np.array([random.uniform(0.4, 1), 1]), random.normal(0, 25)
        for _ in range(random.integers(1, 4)):
            cv2.ellipse(
                pixels, centre.tolist(), axes.astype(int).tolist(), tilt, 0, 360, colour.tolist(), -1, cv2.LINE_AA
            )
            axes, colour = axes * random.uniform(0.5, 0.9), colour * log_uniform(random, 0.4, 1.6)
        if random.random() < 0.5:
            pixels = cv2.blur(pixels, [1 + int(radius * random.uniform(0, 0.2))] * 2)
    return pixels


def _skin(random: np.random.Generator) -> np.ndarray:
    return random.uniform(90, 255) * np.array([1, random.uniform(0.65, 0.85), random.uniform(0.5, 0.7)])

"""Ear boxes from masks."""

import cv2
import numpy as np

from earkit.core.images import read_image
from tfds_builders.readers.labels import PhotoLabels


def read_mask(content: bytes) -> PhotoLabels:
    """Each connected bright part is an ear. Bright is over half of the brightest, which leaves out JPEG's ripples."""
    levels = read_image(content).max(axis=2)
    parts = cv2.connectedComponentsWithStats((levels > levels.max() / 2).astype(np.uint8))[2][1:]
    ears = [("ear", (x, y, x + width, y + height)) for x, y, width, height, _ in parts.tolist()]
    return PhotoLabels(ears, size=(levels.shape[1], levels.shape[0]))

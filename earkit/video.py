"""The one video reader."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from earkit.errors import ImageError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".3gp", ".wmv")


def spread_frames(path: Path, count: int) -> Iterator[np.ndarray]:
    """Upright RGB frames at even steps through a video; all of them if it has no more than `count`."""
    capture = cv2.VideoCapture(str(path.resolve()))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        total = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        if total < 1:
            raise ImageError("not a video")
        wanted = set((np.arange(min(count, total)) * total // min(count, total)).tolist())
        for number in range(max(wanted) + 1):
            if not capture.grab():
                raise ImageError(f"the video ends early, at frame {number} of {total}")
            if number in wanted:
                yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()

"""The one video reader, and its writer."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from earkit.core.errors import EarkitError, ImageError

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".3gp", ".wmv")
# Some containers state their length only roughly.
_COMPLETE_SHARE = 0.9


class Frame(NamedTuple):
    """Upright RGB pixels, with their number from 0 and their time in the video."""

    number: int
    seconds: float
    pixels: np.ndarray


def is_video_file(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES) and not Path(path).name.startswith("._")


def _is_text(path: str) -> bool:
    """OpenCV crashes on a path whose bytes Python could not decode."""
    return path.encode(errors="ignore").decode() == path


class Video:
    """A video file, to be read once.

    Attributes:
        length: the number of frames, as the file states it.
        rate: frames a second.

    Raises:
        ImageError: here if it is no video, and while reading if it ends early.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name = os.fspath(path)
        resolved = str(Path(path).resolve())
        if not _is_text(resolved):
            raise ImageError("expected a video's path in UTF-8", self._name)
        try:
            # FFmpeg would not say why it cannot open a file, and would take some names for URLs.
            with open(path, "rb"):
                self._capture = cv2.VideoCapture(resolved, cv2.CAP_FFMPEG)
        except OSError as error:
            raise ImageError(str(error.strerror).lower(), self._name) from None
        if not self._capture.isOpened():
            raise ImageError("not a video, or one that was cut short", self._name)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self.rate = self._capture.get(cv2.CAP_PROP_FPS)

    def frames(self, every: int = 1) -> Iterator[Frame]:
        if every < 1:
            raise EarkitError(f"expected every to be 1 or more, got {every}")
        return self._read(lambda number: number % every == 0)

    def spread(self, count: int) -> Iterator[Frame]:
        """So many frames at even steps, or all of a shorter video."""
        if not self.length:
            raise ImageError("the video does not state its length", self._name)
        return self._read({step * self.length // count for step in range(count)}.__contains__)

    def _read(self, wanted: Callable[[int], bool]) -> Iterator[Frame]:
        try:
            for number in itertools.count():
                if not self._capture.grab():
                    break
                if wanted(number):
                    seconds = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 3)
                    yield Frame(number, seconds, cv2.cvtColor(self._capture.retrieve()[1], cv2.COLOR_BGR2RGB))
        finally:
            self._capture.release()
        if number < max(1, int(_COMPLETE_SHARE * self.length)):
            raise ImageError(f"the video ends early, at frame {number} of {self.length}", self._name)


class VideoWriter:
    """An MPEG-4 file without sound, with the size of its `first` frame."""

    def __init__(self, path: str, rate: float, first: np.ndarray) -> None:
        self.path, self._size = path, first.shape[1::-1]
        if not _is_text(os.path.abspath(path)):
            raise OSError(f"{path}: expected a video's path in UTF-8")
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        self._writer = cv2.VideoWriter(os.path.abspath(path), cv2.CAP_FFMPEG, codec, rate, self._size)
        if not self._writer.isOpened():
            raise OSError(f"{path}: no video of {self._size} at {rate:g} frames a second can be written")

    def write(self, pixels: np.ndarray) -> None:
        self._writer.write(cv2.cvtColor(cv2.resize(pixels, self._size), cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        self._writer.release()

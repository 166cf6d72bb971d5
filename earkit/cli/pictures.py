"""The files that `--draw` and `--crops` ask for."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from earkit.cli.batch import Input
from earkit.cli.files import OutputFolder
from earkit.core.drawing import draw_ears
from earkit.core.errors import ImageError
from earkit.core.images import encode_image
from earkit.core.results import Result
from earkit.core.video import Video, VideoWriter

_DRAWING_QUALITY = 88


class Rendering(NamedTuple):
    """A result's line, its ears as PNG files, and its drawing: a photo's as a JPEG file, and a frame's as pixels."""

    line: dict[str, Any]
    crops: list[bytes]
    drawing: bytes | np.ndarray | None


class Pictures:
    """`render` may run in many threads. `write` runs in one, in the order of the inputs, which decides the names."""

    def __init__(self, draw: Path | None, crops: Path | None, every: int) -> None:
        self._drawings, self._crops = (OutputFolder(folder) if folder else None for folder in (draw, crops))
        self._every = every
        self._open: tuple[Video, VideoWriter] | None = None

    def render(self, one: Input, result: Result) -> Rendering:
        """Uses the result up: to spare a copy, it draws on the result's own pixels."""
        crops = [encode_image(result.crop(ear), "PNG") for ear in result.ears] if self._crops else []
        if not self._drawings:
            return Rendering(result.to_dict(), crops, None)
        picture = draw_ears(result.pixels, result.ears)
        return Rendering(result.to_dict(), crops, picture if one.video else _as_jpeg(picture, one.path))

    def write(self, one: Input, rendering: Rendering) -> dict[str, Any]:
        """Returns the line, with the paths added."""
        line, crops, drawing = rendering
        if self._drawings and isinstance(drawing, bytes):
            line["drawing"] = self._drawings.write(one.path, ".jpg", drawing)
        elif self._drawings and isinstance(drawing, np.ndarray) and one.video:
            if not self._open or self._open[0] is not one.video:
                self.close()
                path, rate = self._drawings.write(one.path, ".mp4", b""), one.video.rate / self._every
                self._open = one.video, VideoWriter(path, max(rate, 1), drawing)
            self._open[1].write(drawing)
            line["drawing"] = self._open[1].path
        if self._crops:
            frame = f"_frame{one.frame.number}" if one.frame else ""
            for number, (fields, crop) in enumerate(zip(line["ears"], crops, strict=True), 1):
                fields["crop"] = self._crops.write(one.path, f"{frame}_ear{number}.png", crop)
        return line

    def close(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None


def _as_jpeg(picture: np.ndarray, photo: str) -> bytes:
    """Swaps the picture's colours in place, for OpenCV. Pillow would first copy it."""
    options = [cv2.IMWRITE_JPEG_QUALITY, _DRAWING_QUALITY]
    encoded, content = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR, picture), options)
    if not encoded:
        raise ImageError("it cannot be drawn: a JPEG has at most 65,500 pixels a side", photo)
    return content.tobytes()

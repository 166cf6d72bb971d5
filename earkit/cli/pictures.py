"""The files that `--draw` and `--crops` ask for."""

from pathlib import Path
from typing import Any

from earkit.cli.batch import Input
from earkit.cli.files import OutputFolder
from earkit.core.images import encode_image
from earkit.core.results import Result
from earkit.core.video import Video, VideoWriter


class Pictures:
    def __init__(self, draw: Path | None, crops: Path | None, every: int) -> None:
        self._drawings, self._crops = (OutputFolder(folder) if folder else None for folder in (draw, crops))
        self._every = every
        self._open: tuple[Video, VideoWriter] | None = None

    def write(self, one: Input, result: Result, line: dict[str, Any]) -> None:
        """Also adds their paths to the result's line."""
        if self._drawings and one.video:
            if not self._open or self._open[0] is not one.video:
                self.close()
                path, rate = self._drawings.write(one.path, ".mp4", b""), one.video.rate / self._every
                self._open = one.video, VideoWriter(path, max(rate, 1), result.pixels)
            self._open[1].write(result.draw())
            line["drawing"] = self._open[1].path
        elif self._drawings:
            line["drawing"] = self._drawings.write(one.path, ".jpg", encode_image(result.draw()))
        if self._crops:
            frame = f"_frame{one.frame.number}" if one.frame else ""
            for number, (fields, ear) in enumerate(zip(line["ears"], result.ears, strict=True), 1):
                crop = encode_image(result.crop(ear), "PNG")
                fields["crop"] = self._crops.write(one.path, f"{frame}_ear{number}.png", crop)

    def close(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None

"""The command line's files: finding inputs, and writing outputs that overwrite nothing."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from earkit.core.errors import EarkitError, ImageError
from earkit.core.images import is_image_file
from earkit.core.video import is_video_file

_MAX_STEM_BYTES = 200


def find_images(paths: Iterable[str], skipped: Iterable[Path] = (), videos: bool = False) -> Iterator[str | ImageError]:
    """Each file as given, and each folder's photos, and `videos` if wanted, apart from `skipped` sub-folders."""
    skipped = {folder.resolve() for folder in skipped}
    for path in paths:
        if os.path.isdir(path):
            yield from list(_walk(path, {*skipped}, videos)) or [ImageError("the folder holds no photos", path)]
        else:
            yield path


def find_people(folders: Iterable[str]) -> Iterator[tuple[str | ImageError, str]]:
    """The photos below each folder, each with the name of the sub-folder that it is in."""
    for folder in folders:
        if not os.path.isdir(folder):
            raise EarkitError(f"{folder}: expected a folder with one sub-folder per person, or else --name")
        for image in find_images([folder]):
            parts = Path(image).relative_to(folder).parts if isinstance(image, str) else ()
            if len(parts) == 1:
                yield ImageError("expected this photo in a person's sub-folder, or else --name", str(image)), ""
            else:
                yield image, parts[0] if parts else ""


def _walk(folder: str, seen: set[Path], videos: bool) -> Iterator[str | ImageError]:
    # Links may lead in a circle.
    seen.add(Path(folder).resolve())
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield ImageError(str(error.strerror).lower(), folder)
        return
    for entry in entries:
        if not os.path.isdir(entry):
            if is_image_file(entry.name) or (videos and is_video_file(entry.name)):
                yield entry.path
        # Hidden folders hold thumbnails and deleted files.
        elif not entry.name.startswith(".") and Path(entry).resolve() not in seen:
            yield from _walk(entry.path, seen, videos)


class OutputFolder:
    """Writes new files only. A name that is taken gets `-2`, `-3` and so on."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        # Going on from the last number keeps many photos of one name from costing quadratic time.
        self._numbers: dict[str, Iterator[int]] = {}

    def write(self, photo: str, ending: str, content: bytes) -> str:
        """Writes to the photo's stem followed by `ending`, and returns the path."""
        stem = os.fsencode(Path(photo).stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        numbers = self._numbers.setdefault(stem + ending, itertools.count(1))
        while True:
            number = next(numbers)
            path = self._folder / (stem + (f"-{number}" if number > 1 else "") + ending)
            try:
                with path.open("xb") as file:
                    file.write(content)
            except FileExistsError:
                continue
            return str(path)

"""Finding the photo that a label file or a list means."""

import collections
from collections.abc import Iterable
from pathlib import PurePosixPath

from earkit.errors import EarkitError
from earkit.images import is_image_file


class PhotoIndex:
    """Matches by stem in any letter case, since copies of a database often change the suffix and the folders."""

    def __init__(self, photos: Iterable[str]) -> None:
        self._by_stem = collections.defaultdict(list)
        for photo in photos:
            self._by_stem[PurePosixPath(photo).stem.lower()].append(photo)

    def find(self, written: str, label_file: str) -> str:
        """The photo that `label_file` calls `written`. Of namesakes, the one whose folders agree best."""
        path = PurePosixPath(written.strip().replace("\\", "/").lower())
        candidates = self._by_stem.get(path.stem if is_image_file(path.name) else path.name, [])
        if not candidates:
            raise EarkitError(f"{label_file} labels {written}, but there is no such photo")
        label = PurePosixPath(label_file.lower())
        # `instances_val.json` speaks of the folder `val`.
        label_words = {*label.parent.parts, *label.stem.split("_")}

        def agreement(photo: str) -> tuple[int, ...]:
            candidate = PurePosixPath(photo.lower())
            folders = set(candidate.parent.parts)
            return len(folders & set(path.parent.parts)), len(folders & label_words), candidate.suffix == path.suffix

        agreements = {photo: agreement(photo) for photo in candidates}
        best = max(agreements.values())
        winners = [photo for photo in candidates if agreements[photo] == best]
        if len(winners) > 1:
            raise EarkitError(f"{label_file} labels {written}, which could be {winners[0]} or {winners[1]}")
        return winners[0]

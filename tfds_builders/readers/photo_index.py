"""Finding the photo that a label file or a list means."""

import collections
from collections.abc import Iterable
from pathlib import PurePosixPath

from earkit.core.errors import EarkitError
from earkit.core.images import is_image_file

# Ends a stem that stands for a photo of any format.
ANY_SUFFIX = ".*"


class PhotoIndex:
    """Matches by stem in any letter case, since copies of a database often change the suffix and the folders."""

    def __init__(self, photos: Iterable[str]) -> None:
        # Also by each folder, as every person's folder may hold a `1.jpg`.
        self._by_stem: dict[str, dict[str, list[str]]] = collections.defaultdict(dict)
        for photo in photos:
            path = PurePosixPath(photo.lower())
            for folder in {"", *path.parent.parts}:
                self._by_stem[path.stem].setdefault(folder, []).append(photo)

    def find(self, written: str, label_file: str) -> str:
        """The photo that `label_file` calls `written`. Of namesakes, the one whose folders agree best."""
        path = PurePosixPath(written.strip().replace("\\", "/").lower())
        by_folder = self._by_stem.get(path.stem if path.suffix == ANY_SUFFIX or is_image_file(path.name) else path.name)
        if not by_folder:
            raise EarkitError(f"{label_file} labels {written}, but there is no such photo")
        label = PurePosixPath(label_file.lower())
        # `instances_val.json` speaks of the folder `val`.
        label_words = {*label.parent.parts, *label.stem.split("_")}

        def agreement(photo: str) -> tuple[int, ...]:
            candidate = PurePosixPath(photo.lower())
            folders = set(candidate.parent.parts)
            return len(folders & set(path.parent.parts)), len(folders & label_words), candidate.suffix == path.suffix

        named = [by_folder[folder] for folder in path.parent.parts or label.parent.parts if folder in by_folder]
        agreements = {photo: agreement(photo) for photo in min(named, key=len, default=by_folder[""])}
        best = max(agreements.values())
        winners = [photo for photo, score in agreements.items() if score == best]
        # A namesake in a sister folder is somebody else's, or the other ear.
        if best[0] < len(by_folder.keys() & set(path.parent.parts)):
            raise EarkitError(f"{label_file} labels {written}, but there is no such photo")
        if len(winners) > 1:
            raise AmbiguousPhotoError(
                f"{label_file} labels {written}, which could be {winners[0]} or {winners[1]}", winners
            )
        return winners[0]


class AmbiguousPhotoError(EarkitError):
    """Labels fit each of several `photos`."""

    def __init__(self, message: str, photos: list[str]) -> None:
        super().__init__(message)
        self.photos = photos

"""Enrolled people, and the search among them."""

import hashlib
import os
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from earkit.core.calibration import check_far
from earkit.core.errors import EarkitError, ImageError
from earkit.core.images import ImageLike, encode_image, shrink
from earkit.core.photo import Photo
from earkit.core.results import Result, Traits
from earkit.core.template import Template
from earkit.core.text import composed
from earkit.core.verdicts import RETAKE, TOO_POOR
from earkit.gallery.gallery_file import GalleryFile, ReadOnlyGalleryError, is_outdated, upgrade
from earkit.gallery.naming import name_ears
from earkit.gallery.stored_ears import EARS_BY_PERSON, read_ears, store_traits
from earkit.gallery.templates import Templates
from earkit.runtime.model import Model, load

# Twice what the shipped model looks at, for the sake of later ones.
_STORED_CROP_SIDE = 256


class Enrolment(NamedTuple):
    """What one photo added: its ears, or none if it was enrolled before."""

    image: str | None
    name: str
    added: int


class Gallery:
    """One SQLite file of people and their ears, made if it does not exist.

    Ears embedded by another model are embedded again from their stored crops before anything is compared.

    Args:
        model: from `earkit.load`; the shipped one by default.
        create: if false, a missing file is an error.
    """

    def __init__(self, path: str | os.PathLike[str], model: Model | None = None, *, create: bool = True) -> None:
        self._file = GalleryFile(Path(path).expanduser(), create)
        self._given_model = model
        self._cached: tuple[tuple[int, int, bool], Templates] | None = None

    @property
    def _model(self) -> Model:
        return self._given_model or load()

    def enroll(self, name: str, image: ImageLike | Result, cropped: bool = False) -> Enrolment:
        """Adds the ears in a photo of one person, whole or not at all. The same photo again changes nothing.

        Args:
            image: a photo, or its result of `embed` by this gallery's model.

        Raises:
            ImageError: if the photo shows no usable ear or several people, or is enrolled under another name.
        """
        name = checked_name(name)
        result = self._model.embedded(image if isinstance(image, Result) else Photo(image), cropped)
        ears = [ear for ear in result.ears_of_one_person() if not ear.too_poor]
        digest = hashlib.sha256(result.pixels.data).digest()
        crops = [encode_image(shrink(result.crop(ear), _STORED_CROP_SIDE)) for ear in ears]
        with self._file.transaction(write=True) as database:
            query = "SELECT name FROM photos JOIN people ON people.id = person WHERE digest = ?"
            if owner := database.execute(query, [digest]).fetchone():
                if owner[0] != name:
                    raise ImageError(f"this photo is already enrolled as {owner[0]}", result.image)
                return Enrolment(result.image, name, 0)
            if not ears:
                raise ImageError(f"the ear is {TOO_POOR}; {RETAKE}", result.image)
            self._embed_again_if_stale(database)
            database.execute("INSERT OR IGNORE INTO people (name) VALUES (?)", [name])
            insert = "INSERT INTO photos (person, digest) SELECT id, ? FROM people WHERE name = ?"
            photo = database.execute(insert, [digest, name]).lastrowid
            for ear, crop in zip(ears, crops, strict=True):
                row = database.execute("INSERT INTO ears (photo, embedding) VALUES (?, '')", [photo]).lastrowid
                store_traits(database, row, ear)
                database.execute("INSERT INTO crops VALUES (?, ?)", [row, crop])
        return Enrolment(result.image, name, len(ears))

    def identify(
        self,
        image: ImageLike | Photo | Result,
        cropped: bool = False,
        threshold: float | None = None,
        far: float | None = None,
    ) -> Result:
        """Gives each ear its nearest `candidates`, and a `name` if the nearest is similar enough, else None.

        Args:
            image: a photo, or its result of `embed` by this gallery's model.
            threshold: the similarity needed, whatever the photos are like.
            far: the share of strangers to name, at any size of the gallery; 0.01 by default.
        """
        calibration = self._model.calibration
        check_far(calibration, far, threshold)
        result = self._model.embedded(image, cropped)
        return name_ears(result, self._templates(keep_poor=threshold is not None), calibration, far, threshold)

    def list(self) -> dict[str, int]:
        """The number of ears of each person."""
        with self._file.transaction() as database:
            return dict(database.execute(f"SELECT name, count(*) FROM {EARS_BY_PERSON} GROUP BY name"))

    def remove(self, name: str) -> int:
        """Erases a person from the file, and returns how many ears that was."""
        name = checked_name(name)
        with self._file.transaction(write=True) as database:
            (ears,) = database.execute(f"SELECT count(*) FROM {EARS_BY_PERSON} WHERE name = ?", [name]).fetchone()
            removed = database.execute("DELETE FROM people WHERE name = ?", [name]).rowcount
        self._cached = None
        # Also for nobody, since that may be the second try of a removal that stopped here.
        try:
            self._file.compact()
        except EarkitError as error:
            raise EarkitError(
                f"{error}. {name!r} is not enrolled now, but remove them again to erase every trace"
            ) from None
        if not removed:
            raise EarkitError(f"{self._file.path}: nobody is enrolled as {name!r}; no trace of anyone removed is left")
        return ears

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _templates(self, keep_poor: bool) -> Templates:
        def keep(database: sqlite3.Connection, owners: Sequence[str], ears: Template) -> Templates:
            templates = Templates(np.array(owners, object), ears, keep_poor)
            self._cached = (*_version(database), keep_poor), templates
            return templates

        with self._file.transaction() as database:
            if self._cached and self._cached[0] == (*_version(database), keep_poor):
                return self._cached[1]
            if self._is_current(database):
                return keep(database, *read_ears(database))
        try:
            with self._file.transaction(write=True) as database:
                self._embed_again_if_stale(database)
                return keep(database, *read_ears(database))
        except ReadOnlyGalleryError:
            with self._file.transaction() as database:
                fresh = [*self._fresh_ears(database)]
                return keep(database, [name for _, name, _ in fresh], Template.of([ear for _, _, ear in fresh]))

    def _is_current(self, database: sqlite3.Connection) -> bool:
        (fingerprint,) = database.execute("SELECT fingerprint FROM model").fetchone()
        return fingerprint == self._model.embedder_fingerprint and not is_outdated(database)

    def _embed_again_if_stale(self, database: sqlite3.Connection) -> None:
        if self._is_current(database):
            return
        upgrade(database)
        database.execute("UPDATE model SET fingerprint = ?", [self._model.embedder_fingerprint])
        for ear, _, traits in self._fresh_ears(database):
            store_traits(database, ear, traits)

    def _fresh_ears(self, database: sqlite3.Connection) -> Iterator[tuple[int, str, Traits]]:
        """Each ear's id, its person, and what this model says of its stored crop."""
        for ear, name in database.execute(f"SELECT ears.id, name FROM {EARS_BY_PERSON}").fetchall():
            for (crop,) in database.execute("SELECT image FROM crops WHERE ear = ?", [ear]).fetchall():
                try:
                    yield ear, name, self._model.embed(crop, cropped=True).ears[0]
                except ImageError as error:
                    raise EarkitError(
                        f"{self._file.path}: stored ear {ear} cannot be embedded again: {error}"
                    ) from None


def checked_name(name: str) -> str:
    if (
        not isinstance(name, str)
        or not name.strip()
        or any(unicodedata.category(c) in ("Cc", "Cs") for c in name.strip())
    ):
        raise EarkitError(f"expected a name of printable text, got {name!r}")
    return composed(name.strip())


def _version(database: sqlite3.Connection) -> tuple[int, int]:
    """The first counts other connections' commits, the second our own changes."""
    return database.execute("PRAGMA data_version").fetchone()[0], database.total_changes

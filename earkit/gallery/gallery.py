"""Enrolled people, and the search among them."""

import dataclasses
import hashlib
import os
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from earkit.core.errors import EarkitError, ImageError
from earkit.core.images import ImageLike, encode_image, shrink
from earkit.core.photo import Photo
from earkit.core.results import Candidate, Result
from earkit.core.text import composed
from earkit.gallery.gallery_file import GalleryFile, ReadOnlyGalleryError
from earkit.gallery.templates import Templates
from earkit.runtime.model import Model, load

_CANDIDATES = 5
# Twice what the shipped model looks at, for the sake of later ones.
_STORED_CROP_SIDE = 256
_STORED_FLOAT = "<f4"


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
        self._cached: tuple[tuple[int, int], Templates] | None = None

    @property
    def _model(self) -> Model:
        return self._given_model or load()

    def enroll(self, name: str, image: ImageLike, cropped: bool = False) -> Enrolment:
        """Adds the ears in a photo of one person, whole or not at all. The same photo again changes nothing.

        Raises:
            ImageError: if the photo shows no ear or several people, or is enrolled under another name.
        """
        return self.add(checked_name(name), self._model.embed(Photo(image), cropped))

    def add(self, name: str, result: Result) -> Enrolment:
        """`enroll`, for a result of `embed` by this gallery's model."""
        name = checked_name(name)
        ears = result.ears_of_one_person()
        self._check_embeddings(result)
        digest = hashlib.sha256(result.pixels.data).digest()
        crops = [encode_image(shrink(result.crop(ear), _STORED_CROP_SIDE)) for ear in ears]
        with self._file.transaction(write=True) as database:
            query = "SELECT name FROM photos JOIN people ON people.id = person WHERE digest = ?"
            if owner := database.execute(query, [digest]).fetchone():
                if owner[0] != name:
                    raise ImageError(f"this photo is already enrolled as {owner[0]}", result.image)
                return Enrolment(result.image, name, 0)
            self._embed_again_if_stale(database)
            database.execute("INSERT OR IGNORE INTO people (name) VALUES (?)", [name])
            insert = "INSERT INTO photos (person, digest) SELECT id, ? FROM people WHERE name = ?"
            photo = database.execute(insert, [digest, name]).lastrowid
            for ear, crop in zip(ears, crops, strict=True):
                row = database.execute("INSERT INTO ears VALUES (NULL, ?, ?)", [photo, _blob(ear.embedding)]).lastrowid
                database.execute("INSERT INTO crops VALUES (?, ?)", [row, crop])
        return Enrolment(result.image, name, len(ears))

    def identify(self, image: ImageLike | Photo, cropped: bool = False, threshold: float | None = None) -> Result:
        """Gives each ear its nearest `candidates`, and a `name` if the nearest is similar enough, else None.

        Args:
            threshold: by default, one that rises with the number of people enrolled.
        """
        return self.name_ears(self._model.embed(image, cropped), threshold)

    def name_ears(self, result: Result, threshold: float | None = None) -> Result:
        """`identify`, for a result of `embed` by this gallery's model."""
        self._check_embeddings(result)
        templates = self._templates()
        if threshold is None:
            threshold = self._model.calibration.identify_threshold(len(templates.names))
        ears = []
        for ear in result.ears:
            nearest = templates.nearest(np.asarray(ear.embedding), _CANDIDATES)
            candidates = [Candidate(name, round(similarity, 4)) for name, similarity in nearest]
            name = candidates[0].name if candidates and candidates[0].similarity >= threshold else None
            ears.append(dataclasses.replace(ear, embedding=None, name=name, candidates=candidates))
        return dataclasses.replace(result, ears=ears, threshold=threshold)

    def list(self) -> dict[str, int]:
        """The number of ears of each person."""
        with self._file.transaction() as database:
            return dict(database.execute(f"SELECT name, count(*) FROM {_EARS_BY_PERSON} GROUP BY name"))

    def remove(self, name: str) -> int:
        """Erases a person from the file, and returns how many ears that was."""
        name = checked_name(name)
        with self._file.transaction(write=True) as database:
            (ears,) = database.execute(f"SELECT count(*) FROM {_EARS_BY_PERSON} WHERE name = ?", [name]).fetchone()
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

    def _check_embeddings(self, result: Result) -> None:
        if any(ear.embedding is None for ear in result.ears):
            raise EarkitError("expected a result of embed, got one without embeddings")
        if result.ears and result.embedder_fingerprint != self._model.embedder_fingerprint:
            raise EarkitError("expected a result of embed by this gallery's model, got one by another")

    def _templates(self) -> Templates:
        with self._file.transaction() as database:
            if self._cached and self._cached[0] == _version(database):
                return self._cached[1]
            if self._is_current(database):
                return self._keep(database, _stored_ears(database))
        try:
            with self._file.transaction(write=True) as database:
                self._embed_again_if_stale(database)
                return self._keep(database, _stored_ears(database))
        except ReadOnlyGalleryError:
            with self._file.transaction() as database:
                return self._keep(database, ((name, embedding) for _, name, embedding in self._fresh_ears(database)))

    def _keep(self, database: sqlite3.Connection, ears: Iterable[tuple[str, np.ndarray]]) -> Templates:
        self._cached = _version(database), Templates(ears)
        return self._cached[1]

    def _is_current(self, database: sqlite3.Connection) -> bool:
        return bool(database.execute("SELECT fingerprint FROM model").fetchone()[0] == self._model.embedder_fingerprint)

    def _embed_again_if_stale(self, database: sqlite3.Connection) -> None:
        if self._is_current(database):
            return
        database.execute("UPDATE model SET fingerprint = ?", [self._model.embedder_fingerprint])
        for ear, _, embedding in self._fresh_ears(database):
            database.execute("UPDATE ears SET embedding = ? WHERE id = ?", [_blob(embedding), ear])

    def _fresh_ears(self, database: sqlite3.Connection) -> Iterator[tuple[int, str, np.ndarray]]:
        """Each ear's id, its person, and this model's embedding of its stored crop."""
        for ear, name in database.execute(f"SELECT ears.id, name FROM {_EARS_BY_PERSON}").fetchall():
            for (crop,) in database.execute("SELECT image FROM crops WHERE ear = ?", [ear]).fetchall():
                try:
                    yield ear, name, np.asarray(self._model.embed(crop, cropped=True).ears[0].embedding)
                except ImageError as error:
                    raise EarkitError(
                        f"{self._file.path}: stored ear {ear} cannot be embedded again: {error}"
                    ) from None


_EARS_BY_PERSON = "ears JOIN photos ON photos.id = photo JOIN people ON people.id = person"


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


def _stored_ears(database: sqlite3.Connection) -> Iterator[tuple[str, np.ndarray]]:
    for name, blob in database.execute(f"SELECT name, embedding FROM {_EARS_BY_PERSON}"):
        yield name, np.frombuffer(blob, _STORED_FLOAT)


def _blob(embedding: np.ndarray | None) -> bytes:
    return np.asarray(embedding, _STORED_FLOAT).tobytes()

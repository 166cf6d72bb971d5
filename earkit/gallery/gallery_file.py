"""The SQLite file behind a gallery: its format, its permissions and its transactions."""

import contextlib
import logging
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from earkit.core.errors import EarkitError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"EARK")
# Long enough for another process to re-embed a large gallery.
_WAIT_SECONDS = 3600
# SQLite hears no Ctrl-C while it waits, so it waits in short spells.
_SPELL_SECONDS = 0.25
# Embeddings are apart from the crops, so that opening a gallery reads no pictures.
_SCHEMA = (
    "CREATE TABLE model (fingerprint TEXT NOT NULL)",
    "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE photos (
        id INTEGER PRIMARY KEY, person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, digest BLOB NOT NULL UNIQUE
    )""",
    """CREATE TABLE ears (
        id INTEGER PRIMARY KEY, photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE, embedding BLOB NOT NULL
    )""",
    "CREATE TABLE crops (ear INTEGER PRIMARY KEY REFERENCES ears ON DELETE CASCADE, image BLOB NOT NULL)",
    "CREATE INDEX photos_by_person ON photos (person)",
    "CREATE INDEX ears_by_photo ON ears (photo)",
    "INSERT INTO model VALUES ('')",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FROM_FORMAT_1 = (
    "ALTER TABLE ears ADD COLUMN quality REAL",
    "ALTER TABLE ears ADD COLUMN capture BLOB",
    "ALTER TABLE ears ADD COLUMN leftness REAL",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class ReadOnlyGalleryError(EarkitError):
    """The gallery can be read, but not written."""


class GalleryFile:
    """An open gallery file, which threads and processes may share."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        self._lock = threading.RLock()
        if not create and not path.exists():
            raise EarkitError(f"{path}: there is no such gallery; enrol someone to start one")
        with self._errors_named():
            if not path.exists():
                _create(path)
            self._database = sqlite3.connect(
                path.absolute(), _SPELL_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._patiently("PRAGMA foreign_keys = ON")
            self._patiently("PRAGMA secure_delete = ON")
        self._check_format()

    def _check_format(self) -> None:
        with self.transaction() as database:
            application, version, pages, page_bytes = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "page_count", "page_size")
            )
            # SQLite reads an empty file as a new database, and a last page that is cut short as if it ended in zeros.
            if not pages or self.path.stat().st_size < pages * page_bytes:
                raise EarkitError(f"{self.path}: the gallery is emptied or cut short; restore it, or delete it")
        if application != _APPLICATION_ID:
            raise EarkitError(f"{self.path}: expected an earkit gallery, found another program's database")
        if version > FORMAT_VERSION:
            raise EarkitError(f"{self.path}: this gallery was written by a newer earkit; upgrade to open it")

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All of it happens or none. A writer waits for its turn before it reads anything."""
        with self._lock, self._errors_named():
            try:
                self._patiently("BEGIN IMMEDIATE" if write else "BEGIN")
                # A reader takes its lock with its first read.
                self._patiently("PRAGMA schema_version")
                yield self._database
                self._patiently("COMMIT")
            except BaseException:
                self._database.rollback()
                raise

    def compact(self) -> None:
        """Rewrites the file, which drops the copies of rows that SQLite leaves behind when it moves them."""
        with self._lock, self._errors_named():
            self._patiently("VACUUM")

    def _patiently(self, statement: str) -> None:
        """Waits for as long as another program holds the file, and says so."""
        start, announced = time.monotonic(), False
        while True:
            try:
                self._database.execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - start
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or waited > _WAIT_SECONDS:
                    raise
                if waited > 1 and not announced:
                    logging.getLogger("earkit").warning("%s: waiting for another program to let go of it", self.path)
                    announced = True

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            read_only = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_READONLY
            kind = ReadOnlyGalleryError if read_only else EarkitError
            raise kind(f"{self.path}: the gallery cannot be used: {error}") from None


def is_outdated(database: sqlite3.Connection) -> bool:
    return bool(database.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION)


def upgrade(database: sqlite3.Connection) -> None:
    """Adds today's columns. The same transaction has to fill them."""
    if is_outdated(database):
        for statement in _FROM_FORMAT_1:
            database.execute(statement)


def _create(path: Path) -> None:
    """The file appears whole, so an empty one is always a damaged one. It is readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(".partial", ".", path.parent)
    os.close(handle)
    try:
        with contextlib.closing(sqlite3.connect(partial)) as database:
            database.executescript(f"BEGIN; {'; '.join(_SCHEMA + _FROM_FORMAT_1)}; COMMIT")
        try:
            # Unlike a renaming, this fails if another process was quicker.
            os.link(partial, path)
        except OSError:
            # Or the disk has no links, as with FAT.
            if not path.exists():
                os.rename(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)

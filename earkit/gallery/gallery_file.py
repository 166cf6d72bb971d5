"""The SQLite file behind a gallery: its format, its permissions and its transactions."""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from earkit.core.errors import EarkitError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"EARK")
# Long enough for another process to re-embed a large gallery.
_WAIT_SECONDS = 3600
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
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class GalleryFile:
    """An open gallery file, which threads and processes may share."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        self._lock = threading.RLock()
        if not create and not path.exists():
            raise EarkitError(f"{path}: there is no such gallery; enrol someone to start one")
        with self._errors_named():
            if not path.exists():
                # SQLite would make the file readable by all. Its journal takes over this mode.
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._database = sqlite3.connect(
                path.absolute(), _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        self._check_format()

    def _check_format(self) -> None:
        with self.transaction() as database:
            new = self._is_empty(database)
        with self.transaction(write=new) as database:
            # Another process may have been quicker.
            if new and self._is_empty(database):
                self.path.chmod(0o600)
                for statement in _SCHEMA:
                    database.execute(statement)
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise EarkitError(f"{self.path}: expected an earkit gallery, found another program's database")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise EarkitError(f"{self.path}: this gallery was written by a newer earkit; upgrade to open it")

    @staticmethod
    def _is_empty(database: sqlite3.Connection) -> bool:
        return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All of it happens or none. A writer waits for its turn before it reads anything."""
        with self._lock, self._errors_named(), self._database:
            self._database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._database

    def compact(self) -> None:
        """Rewrites the file, which drops the copies of rows that SQLite leaves behind when it moves them."""
        with self._lock, self._errors_named():
            self._database.execute("VACUUM")

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise EarkitError(f"{self.path}: the gallery cannot be used: {error}") from None

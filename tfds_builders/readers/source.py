"""A folder or a zip file, read alike."""

import contextlib
import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from earkit.core.errors import EarkitError
from earkit.core.images import is_image_file
from earkit.core.outputs import shared_mode
from earkit.core.text import decode_text


class Source:
    """The files of one database, by their `/`-separated names below its root.

    Attributes:
        names: sorted, without hidden files and `__MACOSX` folders.
        fingerprint: changes whenever a file is added, removed, renamed or edited.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._archive: zipfile.ZipFile | None = None
        if self.path.is_dir():
            stamps = dict(self._folder_stamps())
        elif zipfile.is_zipfile(self.path):
            self._archive = zipfile.ZipFile(self.path)
            self._members = {m.filename.replace("\\", "/"): m for m in self._archive.infolist() if not m.is_dir()}
            stamps = {name: (member.file_size, member.CRC) for name, member in self._members.items()}
        else:
            found = "another kind of file" if self.path.exists() else "nothing"
            raise EarkitError(f"{self.path}: expected a dataset as a folder or a zip file, found {found}")
        self.names = sorted(
            name for name in stamps if not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))
        )
        self.fingerprint = hashlib.sha256(ascii([(name, stamps[name]) for name in self.names]).encode()).hexdigest()

    def narrow(self, part: str, parts: list[str]) -> None:
        """Hides the folders of a database's other `parts`. Each is the pattern of a folder's name."""
        own, any_part = (re.compile(pattern, re.IGNORECASE).fullmatch for pattern in (part, "|".join(parts)))

        def belongs(name: str) -> bool:
            outermost = next(filter(any_part, name.split("/")[:-1]), None)
            return outermost is None or bool(own(outermost))

        kept = list(filter(belongs, self.names))
        if self.photos() and not any(map(is_image_file, kept)):
            raise self.layout_error("this part of the database, and not only the folders of others")
        self.names = kept

    def _folder_stamps(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for folder, _, files in os.walk(self.path, followlinks=True):
            for path in (Path(folder, file) for file in files):
                status = path.stat() if path.exists() else path.lstat()
                # The change time also moves when an edit keeps the size and restores the modification time.
                stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                yield path.relative_to(self.path).as_posix(), stamp

    def shared_mode(self) -> int:
        """The most that a file made from these photos may allow."""
        return shared_mode([self.path] if self._archive else (self.path / photo for photo in self.photos()))

    def photos(self) -> list[str]:
        return [name for name in self.names if is_image_file(name)]

    def with_suffix(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def named(self, *file_names: str) -> list[str]:
        return [name for name in self.names if PurePosixPath(name).name.lower() in file_names]

    def read_bytes(self, name: str) -> bytes:
        try:
            return self._archive.read(self._members[name]) if self._archive else (self.path / name).read_bytes()
        except (OSError, zipfile.BadZipFile) as error:
            raise EarkitError(f"{name} cannot be read: {error}") from None

    @contextlib.contextmanager
    def as_file(self, name: str) -> Iterator[Path]:
        """For readers that need a path."""
        if not self._archive:
            yield self.path / name
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "member")
            path.write_bytes(self.read_bytes(name))
            yield path

    def read_text(self, name: str) -> str:
        return decode_text(self.read_bytes(name), name)

    def layout_error(self, expected: str) -> EarkitError:
        found = f"{len(self.names)} files, such as {', '.join(self.names[:3])}" if self.names else "no files"
        return EarkitError(f"{self.path}: expected {expected}; found {found}")

"""A model's folder as TF Serving reads it: numbered versions.

`python -m earkit.serving.layout DIR` copies the shipped model to the next version under DIR.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from earkit.core.errors import EarkitError
from earkit.core.limits import SHIPPED_EXPORT
from earkit.runtime.exports import check_files, read_description, versions


def add_version(base: Path, write: Callable[[Path], object]) -> Path:
    """Has `write` make a folder out of the server's sight, and renames that to the next version."""
    base.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=base) as scratch:
        folder = Path(scratch, "model")
        write(folder)
        while True:
            target = base / str(max(versions(base), default=0) + 1)
            try:
                return folder.rename(target)
            except OSError:
                # Another export may have taken the number meanwhile.
                if not target.exists():
                    raise


def main() -> None:
    parser = argparse.ArgumentParser("python -m earkit.serving.layout", description="Lay the shipped model out.")
    parser.add_argument("base", type=Path, metavar="DIR", help="the model's base path, such as export/models/earkit")
    base = parser.parse_args().base.expanduser()
    try:
        check_files(SHIPPED_EXPORT, read_description(SHIPPED_EXPORT))
        print(add_version(base, lambda folder: shutil.copytree(SHIPPED_EXPORT, folder)))
    except (EarkitError, OSError) as error:
        sys.exit(f"earkit: {error}")


if __name__ == "__main__":
    main()

"""A model's folder as TF Serving reads it: numbered versions, each with its description.

`python -m earkit.serving.layout DIR` copies the shipped model to the next version under DIR.
"""

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earkit.core.errors import EarkitError
from earkit.core.limits import SHIPPED_EXPORT

# Format 1 has all weights as constants in the graph. Format 2 has variables to restore.
FROZEN_FORMAT, FORMAT_VERSION = 1, 2
DESCRIPTION_FILE = Path("assets.extra", "earkit.json")
WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")


def versions(base: Path) -> dict[int, Path]:
    """What lies under `base` with a number for its name, as TF Serving counts versions."""
    return {int(child.name): child for child in base.glob("[0-9]*") if child.name.isdecimal()}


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


def read_description(folder: Path) -> dict[str, Any]:
    """An export's format version, thresholds and fingerprints, without loading it."""
    with contextlib.suppress(OSError, json.JSONDecodeError, UnicodeDecodeError):
        return parse_description((folder / DESCRIPTION_FILE).read_text(), folder)
    found = "it holds none" if folder.is_dir() else "there is no such folder"
    raise EarkitError(f"{folder}: expected a model written by `python -m earkit.export`, but {found}")


def parse_description(text: str, model: Path | str) -> dict[str, Any]:
    description = json.loads(text)
    if description["format_version"] > FORMAT_VERSION:
        raise EarkitError(f"{model}: this model was exported by a newer earkit; upgrade to open it")
    return description


def main() -> None:
    parser = argparse.ArgumentParser("python -m earkit.serving.layout", description="Lay the shipped model out.")
    parser.add_argument("base", type=Path, metavar="DIR", help="the model's base path, such as export/models/earkit")
    base = parser.parse_args().base.expanduser()
    try:
        print(add_version(base, lambda folder: shutil.copytree(SHIPPED_EXPORT, folder)))
    except OSError as error:
        sys.exit(f"earkit: {error}")


if __name__ == "__main__":
    main()

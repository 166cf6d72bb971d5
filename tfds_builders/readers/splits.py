"""The names that people give to splits."""

import re
from pathlib import PurePosixPath

_PATTERNS = {"train": r"train(ing)?\d*", "validation": r"val(id|idation)?\d*", "test": r"test(ing)?\d*"}


def split_named(name: str) -> str | None:
    return next((split for split, pattern in _PATTERNS.items() if re.fullmatch(pattern, name.lower())), None)


def split_of(photo: str) -> str:
    """The split that the nearest of a photo's folders names, else `train`."""
    return next(filter(None, map(split_named, reversed(PurePosixPath(photo).parent.parts))), "train")

"""The names that people give to splits."""

import re
from pathlib import PurePosixPath

from earkit.core.errors import EarkitError

_PATTERNS = {"train": r"train(ing)?\d*", "validation": r"val(id|idation)?\d*", "test": r"test(ing)?\d*"}


def split_named(name: str) -> str | None:
    return next((split for split, pattern in _PATTERNS.items() if re.fullmatch(pattern, name.lower())), None)


def split_in_cell(text: str) -> str | None:
    """None for an empty cell."""
    if text and not split_named(text):
        raise EarkitError(f"expected the split train, validation or test, got {text!r}")
    return split_named(text)


def split_of(photo: str, default: str = "train") -> str:
    """The split that the nearest of a photo's folders names."""
    return next(filter(None, map(split_named, reversed(PurePosixPath(photo).parent.parts))), default)

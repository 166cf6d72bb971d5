"""The names that people and tools give to splits."""

import re
from pathlib import PurePosixPath

from earkit.core.errors import EarkitError

# From the least to the most held out.
_PATTERNS = {"train": r"train(ing)?\d*", "validation": r"val(id|idation)?\d*", "test": r"test(ing)?\d*"}
# Any other word could make it somebody's name, as in `Val Kilmer`.
_FILLERS = {"obj", "data", "set", "split", "images", "imgs", "photos", "labels", "annotations"}


def split_named(name: str) -> str | None:
    """Of a folder or a cell, such as `val2017` or `obj_valid_data`."""
    words = [word for word in _words(name) if word not in _FILLERS]
    return _split_of_word(words[0]) if len(words) == 1 else None


def split_of_label_file(file: str) -> str | None:
    """Such as `instances_val2017.json`. A name with two splits states neither."""
    splits = set(filter(None, map(_split_of_word, _words(PurePosixPath(file).stem))))
    return splits.pop() if len(splits) == 1 else None


def split_in_cell(text: str) -> str | None:
    """None for an empty cell."""
    if text and not split_named(text):
        raise EarkitError(f"expected the split train, validation or test, got {text!r}")
    return split_named(text)


def split_of(photo: str, default: str = "train") -> str:
    """The split that the nearest of a photo's folders names."""
    return next(filter(None, map(split_named, reversed(PurePosixPath(photo).parent.parts))), default)


def most_held_out(*splits: str | None) -> str | None:
    """Where statements disagree, a test photo must not come to train."""
    return max(filter(None, splits), key=list(_PATTERNS).index, default=None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _split_of_word(word: str) -> str | None:
    return next((split for split, pattern in _PATTERNS.items() if re.fullmatch(pattern, word)), None)

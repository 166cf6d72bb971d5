"""Telling the folders of people from the folders that only group them."""

import re
from collections.abc import Iterable, Sequence

_GROUP = re.compile(
    r"galler(y|ies)|probes?|quer(y|ies)|enroll?(ed|ment)?|references?|train(ing)?|val(id|idation)?|test(ing)?"
    r"|(session|sitting|visit|day|batch|camera|cam|set)[\W_]*\d+|(19|20)\d\d([\W_]\d\d?){0,2}",
    re.IGNORECASE,
)
_SIDE = re.compile(r"(left|right|l|r)([\W_]*ears?)?", re.IGNORECASE)


def only_groups(folders: Iterable[Sequence[str]]) -> bool:
    """Whether the first folder of each photo is such as `gallery`, `probe` or `2023`, with the people's below it."""
    return all(len(parts) > 1 and _GROUP.fullmatch(parts[0]) and not _SIDE.fullmatch(parts[1]) for parts in folders)

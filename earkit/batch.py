"""The command line's stream of photos and video frames, worked on two at a time and given back in order."""

import collections
import concurrent.futures
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import tqdm

from earkit.errors import ImageError
from earkit.images import ImageLike
from earkit.results import Result
from earkit.video import Frame, Video, is_video_file

Item = TypeVar("Item")

# One photo leaves much of two cores idle: its decoding and many of the graph's steps use only one.
_AT_ONCE = 2
_LARGE_FILE_BYTES = 500_000


@dataclasses.dataclass(frozen=True)
class Input:
    """A photo, one `frame` of a `video`, or the `error` that came instead."""

    path: str
    video: Video | None = None
    frame: Frame | None = None
    error: ImageError | None = None


def with_progress(items: Iterable[Item], unit: str, total: int | None = None) -> Iterable[Item]:
    # A bar would tear the lines apart where both go to the terminal.
    return tqdm.tqdm(items, total=total, unit=unit, delay=1, leave=unit == "file", disable=sys.stdout.isatty() or None)


def inputs_of(files: Iterable[str | ImageError], every: int) -> Iterator[Input]:
    for file in with_progress(files, "file"):
        if isinstance(file, ImageError):
            yield Input(str(file.name), error=file)
        elif is_video_file(file):
            try:
                video = Video(file)
                frames = with_progress(video.frames(every), "frame", -(-video.length // every))
                yield from (Input(file, video, frame) for frame in frames)
            except ImageError as error:
                yield Input(file, error=error)
        else:
            yield Input(file)


def results_of(
    inputs: Iterable[Input], result_for: Callable[[ImageLike], Result]
) -> Iterator[tuple[Input, Callable[[], Result]]]:
    """Each input, with a function that returns its result or raises its error."""

    def work(one: Input) -> Result:
        if one.error:
            raise one.error
        return result_for(one.frame.pixels if one.frame else one.path)

    pending = collections.deque[tuple[Input, Callable[[], Result]]]()
    with concurrent.futures.ThreadPoolExecutor(_AT_ONCE) as threads:
        for place, one in enumerate(inputs):
            # The first compiles the graph. In this thread, that reuses the 170 MB that loading has freed.
            alone = place == 0 or _is_large(one)
            pending.append((one, functools.partial(work, one) if alone else threads.submit(work, one).result))
            while len(pending) > (0 if alone else _AT_ONCE):
                yield pending.popleft()
        yield from pending


def _is_large(one: Input) -> bool:
    """Several such photos at once would multiply the peak memory."""
    return not one.video and os.path.isfile(one.path) and os.path.getsize(one.path) > _LARGE_FILE_BYTES

"""The command line's stream of photos and video frames, one to each core, and given back in order."""

import collections
import concurrent.futures
import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import tqdm

from earkit.core.errors import ImageError
from earkit.core.images import ImageLike, count_pixels
from earkit.core.results import Result
from earkit.core.video import Frame, Video, is_video_file

Item = TypeVar("Item")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Python does about a tenth of each photo's work, one thread at a time.
_THREADS = min(_CORES, 8)
# Bounds the memory. A larger photo is worked on alone.
_MAX_PIXELS_AT_ONCE = 50_000_000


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


def inputs_of(files: Iterable[str | ImageError], every: int | None = None) -> Iterator[Input]:
    """Photos, and if `every` is given, the frames of videos at that step."""
    for file in with_progress(files, "file"):
        if isinstance(file, ImageError):
            yield Input(str(file.name), error=file)
        elif every and is_video_file(file):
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
    sizes = collections.deque[int]()
    threads = concurrent.futures.ThreadPoolExecutor(_THREADS)
    try:
        for one in inputs:
            size = one.frame.pixels[..., 0].size if one.frame else count_pixels(one.path)
            # Threads work ahead, so that a slow photo leaves no core idle.
            while pending and (len(pending) >= 3 * _THREADS or sum(sizes) + size > _MAX_PIXELS_AT_ONCE):
                sizes.popleft()
                yield pending.popleft()
            pending.append((one, threads.submit(work, one).result))
            sizes.append(size)
        yield from pending
    except BaseException:
        threads.shutdown(cancel_futures=True)
        raise
    threads.shutdown()

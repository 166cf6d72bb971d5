"""The command line's stream of photos and video frames, one to each core, and given back in order."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from earkit.core.errors import ImageError
from earkit.core.images import ImageLike, count_pixels
from earkit.core.video import Frame, Video, is_video_file

Item = TypeVar("Item")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Python does about a tenth of each photo's work, one thread at a time.
_THREADS = min(_CORES, 8)
# Bounds the memory. A larger photo is worked on alone.
_MAX_PIXELS_AT_ONCE = 50_000_000
# Such a file holds too few pixels to count, and reading its header twice is a noticeable share of its time.
_SMALL_JPEG_BYTES = 200_000


@dataclasses.dataclass(frozen=True)
class Input:
    """A photo, one `frame` of a `video`, or the `error` that came instead."""

    path: str
    video: Video | None = None
    frame: Frame | None = None
    error: ImageError | None = None

    @property
    def image(self) -> ImageLike:
        if self.error:
            raise self.error
        return self.frame.pixels if self.frame else self.path


def with_progress(items: Iterable[Item], unit: str, total: int | None = None) -> Iterable[Item]:
    # A bar would tear the lines apart where both go to the terminal.
    if sys.stdout.isatty() or not sys.stderr.isatty():
        return items
    import tqdm

    return tqdm.tqdm(items, total=total, unit=unit, delay=1, leave=unit == "file")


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


def results_of(inputs: Iterable[Input], work: Callable[[Input], Item]) -> Iterator[tuple[Input, Callable[[], Item]]]:
    """Each input, with a function that returns what `work` made of it or raises its error."""
    pending = collections.deque[tuple[Input, Callable[[], Item]]]()
    sizes = collections.deque[int]()
    threads = concurrent.futures.ThreadPoolExecutor(_THREADS)
    try:
        for one in inputs:
            size = _pixels_of(one)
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


def _pixels_of(one: Input) -> int:
    if one.frame:
        return one.frame.pixels[..., 0].size
    with contextlib.suppress(OSError, ValueError):
        if one.path.lower().endswith((".jpg", ".jpeg")) and os.path.getsize(one.path) < _SMALL_JPEG_BYTES:
            return 0
    return count_pixels(one.path)

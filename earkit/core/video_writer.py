"""Writing a video that browsers play: H.264 and AAC in MP4."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from earkit.core.video import open_container

_TICK = Fraction(1, 1000)


class VideoWriter:
    """Has the size of its `first` frame, made even as H.264 needs it. Every failure is an `OSError`.

    Args:
        sound_from: a video whose first sound track is taken over.
    """

    def __init__(self, path: Path, rate: float, first: np.ndarray, sound_from: str | None = None) -> None:
        self._size = first.shape[1] + first.shape[1] % 2, first.shape[0] + first.shape[0] % 2
        self._last_tick = -1
        with _as_os_error():
            # With its index at the start, a video plays while it loads.
            self._container = av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"})
            self._video = self._container.add_stream("libx264", Fraction(rate).limit_denominator(1001))
            self._video.width, self._video.height = self._size
            self._video.pix_fmt, self._video.codec_context.time_base = "yuv420p", _TICK
            self._video.options = {"preset": "veryfast", "crf": "20"}
            self._sound = _Sound(sound_from, self._container) if sound_from else None

    def write(self, pixels: np.ndarray, seconds: float) -> None:
        frame = av.VideoFrame.from_ndarray(cv2.resize(pixels, self._size).astype(np.uint8, copy=False), "rgb24")
        frame.pts = self._last_tick = max(round(seconds / _TICK), self._last_tick + 1)
        frame.time_base = _TICK
        with _as_os_error():
            self._container.mux(self._video.encode(frame))
            if self._sound:
                self._container.mux(list(self._sound.packets_until(seconds)))

    def close(self) -> None:
        with _as_os_error(), self._container:
            self._container.mux(self._video.encode(None))
            for packet in self._sound.remaining_packets() if self._sound else ():
                self._container.mux(packet)


class _Sound:
    """A source's sound, encoded again as it is needed. Browsers play few of the codecs that cameras record."""

    def __init__(self, source: str, target: av.container.OutputContainer) -> None:
        container = open_container(source)
        tracks = [track for track in container.streams.audio if track.codec_context]
        self._frames = _sound_frames(container, tracks[0]) if tracks else iter(())
        self._stream = target.add_stream("aac", 48_000, layout="stereo") if tracks else None
        self._seconds = 0.0

    def packets_until(self, seconds: float) -> Iterator[av.Packet]:
        while self._stream and self._seconds <= seconds and (frame := next(self._frames, None)):
            self._seconds = frame.time or 0.0
            yield from self._stream.encode(frame)

    def remaining_packets(self) -> Iterator[av.Packet]:
        yield from self.packets_until(float("inf"))
        yield from self._stream.encode(None) if self._stream else ()


def _sound_frames(container: av.container.InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    """With times from the video's start. Damage ends the sound; the video's reader reports it."""
    start = Fraction(container.start_time or 0, av.time_base)
    with container, contextlib.suppress(av.FFmpegError):
        for frame in container.decode(track):
            if frame.pts is not None and frame.time_base:
                frame.pts -= round(start / frame.time_base)
            yield frame


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None

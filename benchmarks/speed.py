"""Time and memory, beside the Haar cascades in the same run: python benchmarks/speed.py DATA

DATA holds awe_w.zip, phone.zip and the folder haar. Run it on an idle Linux machine.
"""

import contextlib
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import earkit
from earkit.images import read_image
from earkit.limits import SHIPPED_EXPORT
from earkit.serving.runtime import Runtime
from earkit.video import VideoWriter
from tfds_builders.readers.source import Source

ENROLLED = 100_000


def milliseconds(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """The mean of one call, after one to warm up."""
    function(inputs[0])
    start = time.perf_counter()
    for item in inputs:
        function(item)
    return (time.perf_counter() - start) * 1000 / len(inputs)


def seconds_and_megabytes(*arguments: object) -> tuple[float, float]:
    """Of a Python process. A small parent starts it, because a child's peak memory begins at its parent's."""
    parent = "import subprocess as s, sys, resource as r; s.run(sys.argv[1:], stdout=s.DEVNULL, check=True)"
    parent += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    command = [sys.executable, "-c", parent, sys.executable, *map(str, arguments)]
    kilobytes = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, int(kilobytes) / 1024


def haar_detector(folder: Path) -> Callable[[bytes], object]:
    cascades = [cv2.CascadeClassifier(str(file)) for file in sorted(folder.glob("*ear.xml"))]

    def detect(jpeg: bytes) -> object:
        grey = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        return [cascade.detectMultiScale(grey, 1.1, 3) for cascade in cascades]

    return detect


def large_gallery(path: Path, crop: np.ndarray) -> earkit.Gallery:
    """One real ear, and random ones written straight into the file, each of another person."""
    gallery = earkit.Gallery(path)
    gallery.enroll("first", crop, cropped=True)
    dimensions = np.size(earkit.embed(crop, cropped=True).ears[0].embedding)
    vectors = np.random.default_rng(0).standard_normal((ENROLLED + 1, dimensions), np.float32)
    ids = range(2, ENROLLED + 1)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO people VALUES (?, ?)", ((i, str(i)) for i in ids))
        database.executemany("INSERT INTO photos VALUES (?, ?, ?)", ((i, i, str(i)) for i in ids))
        database.executemany("INSERT INTO ears VALUES (?, ?, ?)", ((i, i, vectors[i].tobytes()) for i in ids))
    return gallery


def time_python(data: Path, photos: list[bytes], scratch: Path) -> None:
    haar = haar_detector(data / "haar")
    cascades, detector = milliseconds(haar, photos), milliseconds(earkit.detect, photos)
    print(f"480x360: cascades {cascades:.1f} ms, earkit.detect {detector:.1f} ms, {cascades / detector:.2f}x as fast")
    phone = Source(data / "phone.zip")
    large = sorted(map(phone.read_bytes, phone.photos()), key=len)[-4:]
    slow, ours = milliseconds(haar, large), milliseconds(earkit.detect, large)
    print(f"12 megapixels: cascades {slow:.0f} ms, earkit.detect {ours:.0f} ms, {slow / ours:.1f}x as fast")

    crops = [result.crop(result.ears[0]) for result in map(earkit.detect, photos) if result.ears]
    embedding = milliseconds(lambda crop: earkit.embed(crop, cropped=True), crops)
    print(f"one embedding: {embedding:.1f} ms, {embedding / detector:.2f} of the detector's time")
    with large_gallery(scratch / "gallery.db", crops[0]) as gallery:
        search = milliseconds(lambda crop: gallery.identify(crop, cropped=True), crops) - embedding
    print(f"search among {ENROLLED:,}: {search:.1f} ms, {search / detector:.2f} of the detector's time")


def time_guards(photos: list[bytes]) -> None:
    """The served signature, with its header checks and per-photo errors, against a bare decode and the same network."""
    session = Runtime(SHIPPED_EXPORT)
    served = milliseconds(lambda photo: session.run("serving_default", image_bytes=[photo]), photos)
    bare = milliseconds(lambda photo: session.detect(photo, read_image(photo), 0), photos)
    print(f"serving_default in a session: {served:.1f} ms, of which the guards take {served - bare:.1f} ms")


def time_command(photos: list[bytes], scratch: Path) -> None:
    folder = scratch / "photos"
    folder.mkdir()
    for index, photo in enumerate(photos):
        (folder / f"{index}.jpg").write_bytes(photo)
    tensorflow, one = (
        statistics.median(seconds_and_megabytes(*arguments)[0] for _ in range(3))
        for arguments in (["-c", "import tensorflow"], ["-m", "earkit", "detect", folder / "0.jpg"])
    )
    print(f"earkit detect, one photo: {one:.1f} s, {one / tensorflow:.2f} of importing TensorFlow")
    for repeats in (1, 10):
        seconds, megabytes = seconds_and_megabytes("-m", "earkit", "detect", *[folder] * repeats)
        further = (seconds - one) * 1000 / (repeats * len(photos) - 1)
        print(f"earkit detect, {repeats * len(photos)} photos: {further:.1f} ms each further one, {megabytes:.0f} MB")
    for frames in (100, 1000):
        seconds, megabytes = seconds_and_megabytes("-m", "earkit", "detect", portrait_video(scratch, frames))
        print(f"earkit detect, {frames} frames of 720p: {frames / (seconds - one):.0f} a second, {megabytes:.0f} MB")


def portrait_video(folder: Path, frames: int) -> str:
    """The sample portrait, swaying across a 1280x720 frame."""
    portrait = earkit.detect(earkit.SAMPLES / "grace_hopper.jpg").pixels
    frame = cv2.copyMakeBorder(portrait, 120, 0, 384, 384, cv2.BORDER_REPLICATE)
    with contextlib.closing(VideoWriter(str(folder / f"{frames}.mp4"), 30, frame)) as video:
        for number in range(frames):
            video.write(np.roll(frame, round(200 * np.sin(number / 30)), axis=1))
    return video.path


def main(data: Path) -> None:
    print(f"{os.cpu_count()} cores")
    source = Source(data / "awe_w.zip")
    photos = [source.read_bytes(name) for name in source.photos() if "/test/" in f"/{name}"]
    with tempfile.TemporaryDirectory() as scratch:
        time_python(data, photos, Path(scratch))
        time_guards(photos)
        time_command(photos, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

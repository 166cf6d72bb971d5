"""What the benchmarks run on."""

import contextlib
import sqlite3
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

import earkit
from earkit.core.video_writer import VideoWriter
from tfds_builders.readers.source import Source

PORTRAIT = earkit.SAMPLES / "grace_hopper.jpg"


def small_photos(data: Path, folder: Path) -> list[Path]:
    """The 250 AWE-W test photos."""
    source = Source(data / "awe_w.zip")
    photos = {folder / Path(name).name: name for name in source.photos() if "/test/" in f"/{name}"}
    for file, name in photos.items():
        file.write_bytes(source.read_bytes(name))
    return list(photos)


def large_photos(small: list[Path]) -> list[Path]:
    """Every tenth at 4000x3000 with a camera's grain. Every other one is stored on its side, as phones do."""
    grain = np.random.default_rng(0).normal(0, 2.5, (3000, 4000, 1)).astype(np.float32)
    files = []
    for place, file in enumerate(small[::10]):
        enlarged = np.asarray(Image.open(file).convert("RGB").resize((4000, 3000)))
        photo, exif = Image.fromarray(np.clip(enlarged + grain, 0, 255).astype(np.uint8)), Image.Exif()
        if place % 2:
            photo, exif[ExifTags.Base.Orientation] = photo.transpose(Image.Transpose.ROTATE_90), 6
        files.append(file.with_stem(f"{file.stem}_large"))
        photo.save(files[-1], quality=92, exif=exif)
    return files


def portrait_video(folder: Path, frames: int) -> str:
    """The sample portrait, swaying across a 1280x720 frame."""
    frame = cv2.copyMakeBorder(np.asarray(Image.open(PORTRAIT)), 120, 0, 384, 384, cv2.BORDER_REPLICATE)
    path = folder / f"{frames}.mp4"
    with contextlib.closing(VideoWriter(path, 30, frame)) as video:
        for number in range(frames):
            video.write(np.roll(frame, round(200 * np.sin(number / 30)), axis=1), number / 30)
    return str(path)


def gallery(folder: Path, people: int) -> Path:
    """One real person, and others with a random ear each, written straight into the file."""
    path, result = folder / f"{people}.db", earkit.embed(PORTRAIT)
    with earkit.Gallery(path) as first:
        first.enroll("first", result)
    ids = range(3, people + 2)
    vectors = np.random.default_rng(0).standard_normal((ids.stop, np.size(result.ears[0].embedding)), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO people VALUES (?, ?)", ((i, str(i)) for i in ids))
        database.executemany("INSERT INTO photos VALUES (?, ?, ?)", ((i, i, str(i)) for i in ids))
        insert = "INSERT INTO ears SELECT ?, ?, ?, quality, capture, leftness FROM ears WHERE id = 1"
        database.executemany(insert, ((i, i, vectors[i].tobytes()) for i in ids))
    return path

"""Detection in close-ups, and in scenes composed of labelled photos: python benchmarks/reach.py DATA"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import earkit
from earkit.core.images import encode_image, read_image
from earkit.data.datasets import open_dataset
from earkit.evaluation.metrics import Outcome, summarise
from tfds_builders.readers.source import Source

CLOSE_UPS = {"ami.zip": "subset-2", "iitd.zip": "", "phone.zip": ""}


Example = dict[str, Any]
Scenes = Iterator[tuple[bytes, np.ndarray]]


def whole_scenes(photos: list[Example], scenes: list[Example]) -> Scenes:
    """Each AWE-W test photo, with ears of 1.5 to 4 % of the width, on a scene without people 1,000 to 2,000 px wide."""
    random = np.random.default_rng(0)
    for index, example in enumerate(photos):
        width = int(random.integers(1000, 2001))
        scene = cv2.resize(read_image(scenes[index % len(scenes)]["image"]), (width, width * 3 // 4))
        ears = example["ears"]
        scale = min(random.uniform(0.015, 0.04) * width / (ears[:, 3] - ears[:, 1]).max(initial=1), 0.9 * width / 480)
        yield pasted(example, scale, scene, random)


def tiny_ears(photos: list[Example], scenes: list[Example]) -> Scenes:
    """Each photo shrunk until its tallest ear is 14 px, on a 640x480 scene without people."""
    random = np.random.default_rng(0)
    for index, example in enumerate(photos):
        scene = cv2.resize(read_image(scenes[index % len(scenes)]["image"]), (640, 480))
        yield pasted(example, 14 / np.diff(example["ears"][:, 1::2]).max(initial=14), scene, random)


def mosaics(photos: list[Example], _: list[Example]) -> Scenes:
    """36 photos at their own size, six by six."""
    for start in range(0, len(photos) - 35, 36):
        mosaic, ears = np.zeros((6 * 360, 6 * 480, 3), np.uint8), []
        for place, example in enumerate(photos[start : start + 36]):
            top, left, pixels = place // 6 * 360, place % 6 * 480, read_image(example["image"])[:360, :480]
            mosaic[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
            ears.append(np.add(example["ears"], [left, top, left, top]))
        yield encode_image(mosaic), np.concatenate(ears)


def pasted(example: Example, scale: float, scene: np.ndarray, random: np.random.Generator) -> tuple[bytes, np.ndarray]:
    person = cv2.resize(read_image(example["image"]), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = random.integers(np.subtract(scene.shape[:2], person.shape[:2]))
    scene[top : top + person.shape[0], left : left + person.shape[1]] = person
    return encode_image(scene), example["ears"] * scale + [left, top, left, top]


def main(data: Path) -> None:
    for archive, folder in CLOSE_UPS.items():
        source = Source(data / archive)
        counts = [len(earkit.detect(source.read_bytes(name)).ears) for name in source.photos() if folder in name]
        print(f"{archive}: exactly one ear in {counts.count(1)} of {len(counts)}; none in {counts.count(0)}")
    specs = ("awe_w,source=awe_w.zip", "ear_boxes,source=no_people.zip,labels=none")
    photos, scenes = (list(open_dataset(spec, "test", str(data)).with_progress()) for spec in specs)
    for compose in (whole_scenes, tiny_ears, mosaics):
        composed, start = list(compose(photos, scenes)), time.perf_counter()
        outcomes = [Outcome.of(truth, earkit.detect(jpeg)) for jpeg, truth in composed]
        milliseconds = (time.perf_counter() - start) * 1000 / len(composed)
        print(f"{compose.__name__}, {milliseconds:.0f} ms each:", summarise(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

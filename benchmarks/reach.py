"""Detection in close-ups and in whole scenes, which have no box labels of their own: python benchmarks/reach.py DATA"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import earkit
from earkit.detection.metrics import Outcome, summarise
from earkit.images import encode_image, read_image
from earkit.training.datasets import open_dataset
from tfds_builders.readers.source import Source

CLOSE_UPS = {"ami.zip": "subset-2", "iitd.zip": "", "phone.zip": ""}


def whole_scenes(data: Path) -> Iterator[tuple[bytes, np.ndarray]]:
    """Each AWE-W test photo, with ears of 1.5 to 4 % of the width, on a scene without people 1,000 to 2,000 px wide."""
    random = np.random.default_rng(0)
    scenes = list(open_dataset("ear_boxes,source=no_people.zip,labels=none", "test", str(data)).with_progress())
    for index, example in enumerate(open_dataset("awe_w,source=awe_w.zip", "test", str(data)).with_progress()):
        width = int(random.integers(1000, 2001))
        scene = cv2.resize(read_image(scenes[index % len(scenes)]["image"]), (width, width * 3 // 4))
        ears = example["ears"]
        scale = min(random.uniform(0.015, 0.04) * width / (ears[:, 3] - ears[:, 1]).max(initial=1), 0.9 * width / 480)
        person = cv2.resize(read_image(example["image"]), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        top, left = random.integers(np.subtract(scene.shape[:2], person.shape[:2]))
        scene[top : top + person.shape[0], left : left + person.shape[1]] = person
        yield encode_image(scene), ears * scale + [left, top, left, top]


def main(data: Path) -> None:
    for archive, folder in CLOSE_UPS.items():
        source = Source(data / archive)
        counts = [len(earkit.detect(source.read_bytes(name)).ears) for name in source.photos() if folder in name]
        print(f"{archive}: exactly one ear in {counts.count(1)} of {len(counts)}; none in {counts.count(0)}")
    print("whole scenes:", summarise([Outcome.of(truth, earkit.detect(jpeg)) for jpeg, truth in whole_scenes(data)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

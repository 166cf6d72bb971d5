"""Time and memory of building `ustb_helloear` from 5,000 and from 50,000 crops: python benchmarks/building.py"""

import os
import tempfile
from pathlib import Path

import numpy as np
from speed import seconds_and_megabytes

from earkit.images import encode_image

BUILD = """import sys, tfds_builders
tfds_builders.UstbHelloear(source=sys.argv[1], config="a", cropped=True, data_dir=sys.argv[2]).download_and_prepare()"""


def lay_out(folder: Path, count: int, listed: bool) -> None:
    """Links to one crop of about 8 KB, 150 to an ear."""
    (folder / "source").mkdir()
    rows = ["image,subject,side,frame"]
    for index in range(count):
        subject, side, frame = index // 300, ("left", "right")[index // 150 % 2], index % 150
        file = folder / f"source/{subject}/{side}/{frame}.jpg"
        if frame == 0:
            file.parent.mkdir(parents=True)
            file.write_bytes(encode_image(np.random.default_rng(index).integers(0, 256, (80, 48, 3), np.uint8)))
        else:
            os.link(file.with_stem("0"), file)
        rows.append(f"{subject}/{side}/{frame}.jpg,{subject},{side},{frame}")
    if listed:
        (folder / "source/list.csv").write_text("\n".join(rows))


for listed in (False, True):
    for count in (5_000, 50_000):
        with tempfile.TemporaryDirectory() as scratch:
            lay_out(Path(scratch), count, listed)
            seconds, megabytes = seconds_and_megabytes("-c", BUILD, f"{scratch}/source", f"{scratch}/tfds")
        print(f"{count:,} crops from {'a CSV list' if listed else 'folders'}: {seconds:.1f} s, {megabytes:.0f} MB")

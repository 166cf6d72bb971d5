"""Building TFDS datasets, each in a new process."""

import os
import zipfile
from pathlib import Path

import numpy as np
from measuring import measure, print_header, print_row

from earkit.core.images import encode_image, is_image_file

# Prints a line after the imports and one after the build.
BUILD = """import sys
from earkit.data.datasets import open_dataset
print(flush=True)
open_dataset(sys.argv[1], "validation", data_dir=sys.argv[2])
print(flush=True)"""


def time_building(data: Path, scratch: Path) -> None:
    with zipfile.ZipFile(data / "ami.zip") as archive:
        ami_photos = sum(map(is_image_file, archive.namelist()))
    sources = {
        "`awe_w`, from its masks": (f"awe_w,source={data / 'awe_w.zip'}", 1000),
        "`ami`, cut by the detector": (f"ami,source={data / 'ami.zip'}", ami_photos),
    }
    for kind in ("folders", "a CSV list"):
        for count in (5_000, 50_000):
            folder = scratch / str(len(sources))
            _lay_out_crops(folder, count, listed=kind != "folders")
            sources[f"{count:,} crops from {kind}"] = (f"ustb_helloear/a,source={folder},cropped=yes", count)
    print_header("dataset", "images a second, after the imports", "peak memory")
    for name, (spec, count) in sources.items():
        cost = measure("-c", BUILD, spec, scratch / "tfds")
        print_row(name, f"{count * 1000 / cost.further:,.0f}", f"{cost.megabytes:,.0f} MB")


def _lay_out_crops(folder: Path, count: int, listed: bool) -> None:
    """Links to one crop of about 8 KB, 150 to an ear."""
    folder.mkdir()
    rows = ["image,subject,side,frame"]
    for index in range(count):
        subject, side, frame = index // 300, ("left", "right")[index // 150 % 2], index % 150
        file = folder / f"{subject}/{side}/{frame}.jpg"
        if frame == 0:
            file.parent.mkdir(parents=True)
            file.write_bytes(encode_image(np.random.default_rng(index).integers(0, 256, (80, 48, 3), np.uint8)))
        else:
            os.link(file.with_stem("0"), file)
        rows.append(f"{subject}/{side}/{frame}.jpg,{subject},{side},{frame}")
    if listed:
        (folder / "list.csv").write_text("\n".join(rows))

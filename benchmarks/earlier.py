"""Against the last release without LiteRT, taken from git's history."""

import subprocess
from pathlib import Path

import numpy as np
import samples
from interfaces import CONTENDERS, EARKIT
from measuring import measure, print_header, print_row

ROOT = Path(__file__).resolve().parents[1]
RELEASE, COMMIT = "0.3.0", "68768f8"
# The margins here are thin beside the noise between two processes.
ROUNDS = 5


def time_earlier(data: Path, scratch: Path) -> None:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT, "earkit"])
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    small = samples.small_photos(data, scratch)
    commands = {
        "`detect`, 480x360": (*EARKIT, "detect", *small),
        "`embed --draw`, 12 megapixels": (
            *EARKIT,
            "embed",
            *samples.large_photos(small) * 2,
            "--draw",
            scratch / "drawn",
        ),
        "`detect`, 720p video": (*EARKIT, "detect", samples.portrait_video(scratch, 500)),
        "session, `serving_default`": (
            CONTENDERS.resolve(),
            "session",
            "earkit/pretrained/saved_model:serving_default",
            *small,
        ),
    }
    print_header("", "a second", RELEASE, "times as fast", "peak memory", RELEASE)
    for name, command in commands.items():
        runs = []
        for _ in range(ROUNDS):
            now, before = (measure(*command, folder=folder) for folder in (ROOT, scratch))
            runs.append(
                [
                    1000 / now.further,
                    1000 / before.further,
                    before.further / now.further,
                    now.megabytes,
                    before.megabytes,
                ]
            )
        rate, earlier_rate, speed, *megabytes = np.median(runs, axis=0)
        print_row(name, f"{rate:.0f}", f"{earlier_rate:.0f}", f"{speed:.2f}", *(f"{one:,.0f} MB" for one in megabytes))

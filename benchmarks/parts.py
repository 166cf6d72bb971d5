"""What recognition and the served guards add to a detection, within one process."""

import time
from pathlib import Path

import numpy as np
import samples
from measuring import print_header, print_row

import earkit
from earkit.core.limits import SHIPPED_EXPORT
from earkit.core.photo import Photo
from earkit.runtime.exports import read_description
from earkit.runtime.session import SessionBackend

ENROLLED = 100_000


def time_parts(data: Path, scratch: Path) -> None:
    photos = [file.read_bytes() for file in samples.small_photos(data, scratch)]
    found = [(photo, result) for photo in photos if (result := earkit.embed(photo)).ears]
    session = SessionBackend(SHIPPED_EXPORT, read_description(SHIPPED_EXPORT))
    with earkit.Gallery(samples.gallery(scratch, ENROLLED)) as gallery:
        calls = [
            lambda photo, _: earkit.detect(photo),
            lambda _, result: earkit.embed(result.crop(result.ears[0]), cropped=True),
            lambda _, result: gallery.identify(result),
            lambda photo, _: session.run("serving_default", image_bytes=[photo]),
            lambda photo, _: session.detect(Photo(photo), "context"),
        ]
        # They take turns, ten photos each, so that a drift of the machine's speed meets all alike.
        seconds = np.zeros((len(found) // 10, len(calls)))
        for turn, call in np.ndindex(seconds.shape):
            start = time.perf_counter()
            for arguments in found[10 * turn : 10 * turn + 10]:
                calls[call](*arguments)
            seconds[turn, call] = time.perf_counter() - start
    detection, embedding, search, served, bare = seconds[1:].mean(axis=0) * 100
    print_header("part", "time", "of a detection")
    for name, milliseconds in {
        "one embedding": embedding,
        f"a search for a photo's ears among {ENROLLED:,} people, the gallery open": search,
        "the served signature's header checks and per-photo errors": served - bare,
    }.items():
        print_row(name, f"{milliseconds:.1f} ms", f"{milliseconds / detection:.2f}")

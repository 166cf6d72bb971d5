"""What the verbs of the command line do. Each returns whether every input could be used."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

import tqdm

from earkit.errors import ImageError
from earkit.files import OutputFolder, find_images
from earkit.images import encode_image
from earkit.model import load

Line = dict[str, Any]


def detect(arguments: Namespace) -> bool:
    model = load(arguments.model)
    folders = (arguments.draw, arguments.crops)
    images = list(find_images(arguments.paths, skipped=filter(None, folders)))
    drawings, crops = (OutputFolder(folder) if folder else None for folder in folders)

    def line_for(path: str) -> Line:
        result = model.detect(path, arguments.filter)
        line = result.to_dict()
        if drawings:
            line["drawing"] = drawings.write(path, ".jpg", encode_image(result.draw()))
        if crops:
            for number, (fields, ear) in enumerate(zip(line["ears"], result.ears, strict=True), 1):
                fields["crop"] = crops.write(path, f"_ear{number}.png", encode_image(result.crop(ear), "PNG"))
        return line

    return _print_lines(images, line_for)


def _print_lines(images: Iterable[str | ImageError], line_for: Callable[[str], Line]) -> bool:
    all_read = True
    # A bar would tear the lines apart where both go to the terminal.
    for image in tqdm.tqdm(images, unit="photo", delay=1, disable=sys.stdout.isatty() or None):
        try:
            if isinstance(image, ImageError):
                raise image
            line = line_for(image)
        except ImageError as error:
            line, all_read = {"image": error.name, "error": error.cause}, False
        except OSError as error:
            line, all_read = {"image": image, "error": f"an output could not be written: {error}"}, False
        print(json.dumps(line), flush=True)
    return all_read


VERBS = {"detect": detect}

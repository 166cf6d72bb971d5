"""What the verbs of the command line do. Each returns whether every input could be used."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

import tqdm

from earkit.errors import EarkitError, ImageError, ServerError
from earkit.files import OutputFolder, find_images, find_people
from earkit.images import encode_image
from earkit.model import load
from earkit.recognition.gallery import Gallery, checked_name
from earkit.results import Result

Line = dict[str, Any]


def detect(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)
    return _print_results(arguments, lambda path: model.detect(path, arguments.filter))


def embed(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)
    return _print_results(arguments, lambda path: model.embed(path, arguments.cropped))


def verify(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)

    def line_for(first: str) -> Line:
        return model.verify(first, arguments.second, arguments.cropped, arguments.threshold).to_dict()

    return _print_lines([arguments.first], line_for)


def enroll(arguments: Namespace) -> bool:
    if arguments.name is None:
        names = dict(find_people(arguments.paths))
    else:
        names = dict.fromkeys(find_images(arguments.paths), checked_name(arguments.name))

    with Gallery(arguments.gallery, load(arguments.model, arguments.timeout)) as people:

        def line_for(path: str) -> Line:
            try:
                name = checked_name(names[path])
            except EarkitError as error:
                raise ImageError(str(error), path) from None
            return people.enroll(name, path, arguments.cropped)._asdict()

        return _print_lines(names, line_for)


def identify(arguments: Namespace) -> bool:
    with Gallery(arguments.gallery, load(arguments.model, arguments.timeout), create=False) as people:
        return _print_results(arguments, lambda path: people.identify(path, arguments.cropped, arguments.threshold))


def gallery(arguments: Namespace) -> bool:
    if arguments.action == "remove" and arguments.name is None:
        raise EarkitError("expected the name of the person to remove")
    with Gallery(arguments.gallery, create=False) as people:
        if arguments.action == "remove":
            print(json.dumps({"name": arguments.name, "removed": people.remove(arguments.name)}))
            return True
        for name, ears in people.list().items():
            if arguments.name is None or name == checked_name(arguments.name):
                print(json.dumps({"name": name, "ears": ears}))
    return True


def _print_results(arguments: Namespace, result_for: Callable[[str], Result]) -> bool:
    """A line for each photo, with the pictures that `--draw` and `--crops` ask for."""
    folders = (arguments.draw, arguments.crops)
    images = list(find_images(arguments.paths, skipped=filter(None, folders)))
    drawings, crops = (OutputFolder(folder) if folder else None for folder in folders)

    def line_for(path: str) -> Line:
        result = result_for(path)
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
        except ServerError as error:
            line, all_read = {"image": image, "error": str(error)}, False
        except OSError as error:
            line, all_read = {"image": image, "error": f"an output could not be written: {error}"}, False
        print(json.dumps(line), flush=True)
    return all_read


VERBS = {verb.__name__: verb for verb in (detect, embed, verify, enroll, identify, gallery)}

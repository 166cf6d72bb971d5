"""What the verbs of the command line do. Each returns whether every input could be used."""

import contextlib
import functools
import json
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

from earkit.cli.batch import Input, Item, inputs_of, results_of
from earkit.cli.files import find_images, find_people
from earkit.cli.pictures import Pictures, Rendering
from earkit.core import quiet
from earkit.core.errors import EarkitError, ImageError, ServerError
from earkit.core.images import ImageLike
from earkit.core.photo import Photo
from earkit.core.results import Result
from earkit.gallery.gallery import Gallery, checked_name
from earkit.runtime.model import Model, load

Line = dict[str, Any]


def detect(arguments: Namespace) -> bool:
    model = _load(arguments)
    return _print_results(arguments, lambda image: model.detect(image, arguments.filter))


def embed(arguments: Namespace) -> bool:
    model = _load(arguments)
    return _print_results(arguments, lambda image: model.embed(image, arguments.cropped))


def verify(arguments: Namespace) -> bool:
    model = _load(arguments)

    def line() -> Line:
        photos = arguments.first, arguments.second
        return model.verify(*photos, arguments.cropped, arguments.threshold, arguments.far).to_dict()

    return _print_line(Input(arguments.first), line)


def enroll(arguments: Namespace) -> bool:
    if arguments.name is None:
        names = dict(find_people(arguments.paths))
    else:
        names = dict.fromkeys(find_images(arguments.paths), checked_name(arguments.name))

    model = _load(arguments)
    with Gallery(arguments.gallery, model) as people:

        def line_for(one: Input, result: Result) -> Line:
            try:
                name = checked_name(names[one.path])
            except EarkitError as error:
                raise ImageError(str(error), one.path) from None
            return people.enroll(name, result)._asdict()

        return _print_lines(inputs_of(names), lambda one: model.embed(Photo(one.image), arguments.cropped), line_for)


def identify(arguments: Namespace) -> bool:
    model = _load(arguments)
    with Gallery(arguments.gallery, model, create=False) as people:
        options = arguments.cropped, arguments.threshold, arguments.far
        return _print_results(arguments, lambda image: people.identify(image, *options))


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


def _load(arguments: Namespace) -> Model:
    with quiet.native_messages_dropped():
        return load(arguments.model, arguments.timeout, arguments.runtime)


def _print_results(arguments: Namespace, result_for: Callable[[ImageLike | Photo], Result]) -> bool:
    """A line for each photo or frame, and its pictures."""
    folders = [folder for folder in (arguments.draw, arguments.crops) if folder]
    files = list(find_images(arguments.paths, folders, videos=True))
    with contextlib.closing(Pictures(arguments.draw, arguments.crops, arguments.every)) as pictures:

        def render(one: Input) -> Rendering:
            # Pictures need all pixels, so a reduced look first would decode the photo twice.
            return pictures.render(one, result_for(Photo(one.image) if folders else one.image))

        return _print_lines(inputs_of(files, arguments.every), render, pictures.write)


def _print_lines(
    inputs: Iterable[Input], work: Callable[[Input], Item], line_for: Callable[[Input, Item], Line]
) -> bool:
    """`work` runs in other threads, and `line_for` in this one."""

    def finish(one: Input, outcome: Callable[[], Item]) -> Line:
        return line_for(one, outcome())

    outcomes = results_of(inputs, work)
    printed = {_print_line(one, functools.partial(finish, one, outcome)) for one, outcome in outcomes}
    return all(printed)


def _print_line(one: Input, make: Callable[[], Line]) -> bool:
    try:
        line = make()
    except ImageError as error:
        line = {"image": error.name, "error": error.cause}
    except ServerError as error:
        line = {"image": one.path, "error": str(error)}
    except OSError as error:
        line = {"image": one.path, "error": f"an output could not be written: {error}"}
    if one.frame:
        del line["image"]
        line = {"image": one.path, "frame": one.frame.number, "seconds": one.frame.seconds, **line}
    print(json.dumps(line), flush=True)
    return "error" not in line


VERBS = {verb.__name__: verb for verb in (detect, embed, verify, enroll, identify, gallery)}

"""What the verbs of the command line do. Each returns whether every input could be used."""

import contextlib
import functools
import json
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

from earkit.cli.batch import Input, inputs_of, results_of
from earkit.cli.files import find_images, find_people
from earkit.cli.pictures import Pictures
from earkit.core.errors import EarkitError, ImageError, ServerError
from earkit.core.images import ImageLike
from earkit.core.results import Result
from earkit.gallery.gallery import Gallery, checked_name
from earkit.runtime.model import load

Line = dict[str, Any]


def detect(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)
    return _print_results(arguments, lambda image: model.detect(image, arguments.filter))


def embed(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)
    return _print_results(arguments, lambda image: model.embed(image, arguments.cropped))


def verify(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)

    def line() -> Line:
        return model.verify(arguments.first, arguments.second, arguments.cropped, arguments.threshold).to_dict()

    return _print_line(Input(arguments.first), line)


def enroll(arguments: Namespace) -> bool:
    if arguments.name is None:
        names = dict(find_people(arguments.paths))
    else:
        names = dict.fromkeys(find_images(arguments.paths), checked_name(arguments.name))

    model = load(arguments.model, arguments.timeout)
    with Gallery(arguments.gallery, model) as people:

        def line_for(one: Input, result: Result) -> Line:
            try:
                name = checked_name(names[one.path])
            except EarkitError as error:
                raise ImageError(str(error), one.path) from None
            return people.add(name, result)._asdict()

        return _print_lines(inputs_of(names), lambda image: model.embed(image, arguments.cropped), line_for)


def identify(arguments: Namespace) -> bool:
    model = load(arguments.model, arguments.timeout)
    with Gallery(arguments.gallery, model, create=False) as people:
        name_ears = functools.partial(people.name_ears, threshold=arguments.threshold)
        return _print_results(arguments, lambda image: model.embed(image, arguments.cropped), name_ears)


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


def _print_results(
    arguments: Namespace,
    result_for: Callable[[ImageLike], Result],
    finish: Callable[[Result], Result] = lambda result: result,
) -> bool:
    """A line for each photo or frame, and its pictures."""
    files = list(find_images(arguments.paths, filter(None, (arguments.draw, arguments.crops)), videos=True))
    with contextlib.closing(Pictures(arguments.draw, arguments.crops, arguments.every)) as pictures:

        def line_for(one: Input, found: Result) -> Line:
            result = finish(found)
            line = result.to_dict()
            pictures.write(one, result, line)
            return line

        return _print_lines(inputs_of(files, arguments.every), result_for, line_for)


def _print_lines(
    inputs: Iterable[Input], result_for: Callable[[ImageLike], Result], line_for: Callable[[Input, Result], Line]
) -> bool:
    """`result_for` runs in other threads, and `line_for` in this one."""

    def finish(one: Input, outcome: Callable[[], Result]) -> Line:
        return line_for(one, outcome())

    outcomes = results_of(inputs, result_for)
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

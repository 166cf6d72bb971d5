"""What `earkit.train`, `earkit.evaluate` and `earkit.export` share: flagfiles, dataset flags and error messages."""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from absl import app, flags, logging

from earkit.core import quiet
from earkit.core.errors import EarkitError
from earkit.core.extras import require_train_extra
from earkit.core.text import decode_text

CONFIGS = Path(__file__).parents[1] / "configs"

DATA_ROOT = flags.DEFINE_string("data_root", ".", "The folder that relative dataset sources start from.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "Where TFDS keeps prepared datasets (default ~/tensorflow_datasets).")


def run(main: Callable[[], None]) -> None:
    """Parses the flags and calls `main`, which imports what it needs so that `--help` need not wait for it."""

    def checked(argv: list[str]) -> None:
        if argv[1:]:
            raise app.UsageError(f"expected only flags, got {argv[1:]}", exitcode=2)
        try:
            require_train_extra()
        except ModuleNotFoundError as error:
            sys.exit(f"earkit: {error}")
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.ERROR)
        quiet.lower_log_levels()
        with quiet.native_messages_dropped():
            import tensorflow  # noqa: F401
        try:
            main()
        except (EarkitError, OSError) as error:
            sys.exit(f"earkit: {error}")

    app.run(checked, flags_parser=_parse)


def _parse(argv: list[str]) -> list[str]:
    try:
        return flags.FLAGS([argv[0], *_expanded(argv[1:])])
    except (flags.Error, EarkitError, OSError) as error:
        print(f"earkit: {error}\nPass --help to see the flags.", file=sys.stderr)
        sys.exit(2)


def _expanded(arguments: list[str], open_files: tuple[Path, ...] = ()) -> Iterator[str]:
    """With each flagfile's lines in its place. absl finds no packaged one, and trips over a byte-order mark."""
    remaining = iter(arguments)
    for argument in remaining:
        if not (match := re.fullmatch(r"--?flagfile(?:=(.*))?", argument)):
            yield argument
            continue
        file = Path(match[1] or next(remaining, "")).expanduser()
        file = (CONFIGS / file if not file.exists() and (CONFIGS / file).is_file() else file).resolve()
        if file in open_files:
            raise EarkitError(f"{file} includes itself")
        lines = [line.strip() for line in decode_text(file.read_bytes(), file).splitlines()]
        yield from _expanded([line for line in lines if line and not line.startswith(("#", "//"))], (*open_files, file))

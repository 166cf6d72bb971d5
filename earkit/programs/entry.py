"""What `earkit.train`, `earkit.evaluate` and `earkit.export` share: flagfiles, dataset flags and error messages."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

from absl import app, flags, logging

from earkit.core import quiet
from earkit.core.errors import EarkitError
from earkit.core.extras import require_train_extra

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
    """Parses as absl does, but also finds a packaged flagfile by its bare name."""

    def located(argument: str) -> str:
        match = re.fullmatch(r"(--?flagfile=)?([\w-]+\.cfg)", argument)
        packaged = match and not Path(match[2]).exists() and (CONFIGS / match[2]).exists()
        return f"{match[1] or ''}{CONFIGS / match[2]}" if match and packaged else argument

    try:
        return flags.FLAGS([located(argument) for argument in argv])
    except (flags.Error, UnicodeDecodeError) as error:
        print(f"earkit: {error}\nPass --help to see the flags.", file=sys.stderr)
        sys.exit(2)

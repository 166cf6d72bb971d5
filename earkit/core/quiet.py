"""Silencing the native libraries. This changes the whole process, so only programs do it, and never the library."""

import contextlib
import os
import sys
from collections.abc import Iterator


def lower_log_levels() -> None:
    """Call it before the imports. A level that the user has set stays."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextlib.contextmanager
def native_messages_dropped() -> Iterator[None]:
    """Some messages of TensorFlow and LiteRT obey no log level, and only closing their file descriptor stops them."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)

"""Importing TensorFlow without its start-up messages."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator


def import_tensorflow() -> None:
    """Imports TensorFlow quietly, unless the user has set TF_CPP_MIN_LOG_LEVEL or imported it already."""
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with native_messages_dropped(), _collector_paused():
        import tensorflow  # noqa: F401


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The import makes a million objects and next to no garbage."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def native_messages_dropped() -> Iterator[None]:
    """Some of TensorFlow's C++ messages obey no log level, and only closing their file descriptor stops them."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)

"""Settings of the whole process, which a program may change and a library may not."""

import atexit
import ctypes
import gc
import os
import signal
import sys
import warnings

from earkit.core import quiet

# The numbers of glibc's `mallopt` parameters.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_KEPT_BYTES = 300_000_000


def tune_process() -> None:
    """Call it before NumPy, OpenCV and TensorFlow are imported."""
    quiet.lower_log_levels()
    # The networks' steps are too short to share among cores. A photo to each core is twice as fast.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", "-1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _keep_freed_memory()
    # Pillow warns below our own limit.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_once)
    # Spares the exit a search for garbage.
    atexit.register(gc.freeze)


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C, while the threads finish their photos, ends the process at once and without a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def _keep_freed_memory() -> None:
    """Asking the system for a photo's memory anew takes longer than decoding a JPEG into it."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_ARENA_MAX, 1)

"""Ear biometrics on TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from earkit.errors import EarkitError, ImageError, ServerError
from earkit.limits import SAMPLES

if TYPE_CHECKING:
    from earkit.model import Model, detect, embed, load, verify
    from earkit.recognition.gallery import Gallery
    from earkit.results import Ear, Result, Verification
    from earkit.video import Video

__version__ = "0.3.0"
__all__ = [
    "SAMPLES",
    "Ear",
    "EarkitError",
    "Gallery",
    "ImageError",
    "Model",
    "Result",
    "ServerError",
    "Verification",
    "Video",
    "detect",
    "embed",
    "load",
    "verify",
]

# Imported on first use, so that `earkit --help` answers at once.
_MODULES = {
    **dict.fromkeys(["Model", "detect", "embed", "load", "verify"], "earkit.model"),
    **dict.fromkeys(["Ear", "Result", "Verification"], "earkit.results"),
    "Gallery": "earkit.recognition.gallery",
    "Video": "earkit.video",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'earkit' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__

"""Whether the train extra is there."""

import importlib.util

_TRAIN_MODULES = ("official", "tensorflow_datasets", "tensorflow_serving")


def require_train_extra() -> None:
    if missing := [name for name in _TRAIN_MODULES if not importlib.util.find_spec(name)]:
        raise ModuleNotFoundError(
            'this needs the train extra. In a clone of earkit, run: pip install ".[train]"', name=missing[0]
        )

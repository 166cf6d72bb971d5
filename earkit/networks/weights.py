"""Weight files: one safetensors file per model, with the config that rebuilds it in the header."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
import tensorflow as tf
import tf_keras

from earkit.core.errors import EarkitError
from earkit.core.limits import PRETRAINED

Config = TypeVar("Config")

FORMAT_VERSION = 1


def weights_file(location: str, kind: str) -> Path:
    """The file of a `kind` of model, from `shipped`, a training run's folder or the file itself."""
    path = PRETRAINED if location == "shipped" else Path(location).expanduser()
    path = path / f"{kind}.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise EarkitError(f"{path}: not found; expected `shipped`, a training run's folder or its {kind}.safetensors")
    return path


def save_weights(model: tf_keras.Model, path: Path, **extras: Any) -> None:
    """Replaces the file whole. Kernels are stored as float16, which halves it; small tensors stay exact."""
    tensors = {
        name: variable.numpy().astype(np.float16 if variable.shape.rank > 1 else np.float32)
        for name, variable in _named_variables(model).items()
    }
    entries = {"format_version": FORMAT_VERSION, "config": dataclasses.asdict(model.config), **extras}
    header = {key: json.dumps(value) for key, value in entries.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(safetensors.numpy.save(tensors, header))
    partial.replace(path)


def read_header(path: Path) -> dict[str, Any]:
    """The `config`, and whatever else was saved with the weights."""
    try:
        with safetensors.safe_open(path, "np") as file:
            header = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise EarkitError(f"{path}: expected a weight file written by earkit.train: {error}") from None
    if (version := header.get("format_version")) != str(FORMAT_VERSION):
        raise EarkitError(f"{path}: expected earkit's weight format {FORMAT_VERSION}, got {version}")
    return {key: json.loads(value) for key, value in header.items()}


def fingerprint(path: Path) -> str:
    """The same for two files if, and only if, they hold the same weights."""
    tensors = safetensors.numpy.load_file(path)
    return _hash(tensors[name] for name in sorted(tensors))


def digest(model: tf_keras.Model) -> str:
    """Likewise for a model's trained variables, at full precision."""
    return _hash(variable.numpy() for variable in model.trainable_variables)


def _hash(tensors: Iterable[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensor.tobytes() for tensor in tensors)).hexdigest()[:32]


def read_config(path: Path, config_type: type[Config]) -> Config:
    try:
        return config_type(**read_header(path)["config"])
    except TypeError:
        raise EarkitError(f"{path}: expected weights with a {config_type.__name__}, found another model's") from None


def load_weights(model: tf_keras.Model, path: Path) -> None:
    tensors = safetensors.numpy.load_file(path)
    for name, variable in _named_variables(model).items():
        variable.assign(tensors[name].astype(np.float32))


def _named_variables(model: tf_keras.Model) -> dict[str, tf.Variable]:
    # Keras numbers its layers across the whole process, so its own names are not stable.
    parts = [layer for layer in model.layers if layer.weights]
    return {
        f"{part}/{index}": variable for part, layer in enumerate(parts) for index, variable in enumerate(layer.weights)
    }

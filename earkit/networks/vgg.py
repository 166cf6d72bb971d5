"""VGG-16, which both papers use and Model Garden lacks."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import tf_keras

_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_FACE_MEAN = np.array([129.1863, 104.7624, 93.5940])


def vgg16(input_specs: tf_keras.layers.InputSpec, **_: Any) -> tf_keras.Model:
    """Level 4 is the last of the 13 convolutions, and level 5 the same after pooling."""
    features = pixels = tf_keras.Input(input_specs.shape[1:])
    levels = {}
    for level, (channels, count) in enumerate(_BLOCKS):
        for _index in range(count):
            features = tf_keras.layers.Conv2D(channels, 3, padding="same", activation="relu")(features)
        levels[str(level)] = features
        features = tf_keras.layers.MaxPool2D()(features)
    return tf_keras.Model(pixels, {**levels, "5": features})


def dense_layers(units: int = 4096) -> tf_keras.Sequential:
    """fc6 and fc7. The published weights take `[7, 7, 512]`."""
    layers = tf_keras.layers
    pairs = ([layers.Dense(units, activation="relu"), layers.Dropout(0.5)] for _ in range(2))
    return tf_keras.Sequential([layers.Flatten(), *(layer for pair in pairs for layer in pair)])


def read_vgg_face(path: Path, mean: tuple[float, ...], deviation: tuple[float, ...]) -> dict[str, np.ndarray]:
    """MatConvNet's `vgg_face.mat` in timm's form, for pixels normalised by this `mean` and `deviation`."""
    content = scipy.io.loadmat(path, simplify_cells=True)
    layers = [layer["weights"] for layer in content.get("net", content)["layers"] if len(layer.get("weights", ()))]
    tensors = {}
    for index, (kernel, bias) in enumerate(layers):
        if index == 0:
            # VGG-Face takes pixels less its own mean, unscaled.
            bias = bias + np.einsum("yxco,c->o", kernel, mean - _FACE_MEAN)
            kernel = kernel * np.array(deviation)[:, None]
        tensors[f"features.{index}.weight"] = np.array(kernel, ndmin=4).transpose(3, 2, 0, 1)
        tensors[f"features.{index}.bias"] = bias
    return tensors

"""Tracing a network with rounded constants in the place of its variables.

TensorFlow prepares constant kernels once, and runs a convolution with its bias and activation as one op.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from earkit.networks.network import Network
from earkit.networks.rounding import Rounded, rounded

# When it loads a graph, TensorFlow computes ahead no tensor that is larger than its inputs and than 100 KB. Cast in
# one piece, a kernel would be cast again for every photo.
_VALUES_PER_CAST = 25_000


def with_constants(network: Network, method: Callable[[tf.Tensor], Any]) -> Callable[[tf.Tensor], Any]:
    """One of the network's methods, for use inside a `tf.function`. Weight files round alike, so nothing is lost."""

    def traced(pixels: tf.Tensor) -> Any:
        with contextlib.ExitStack() as replacements:
            for layer in network.submodules:
                replacements.enter_context(_replaced(layer, _constant_attributes(layer, network.stored_in_int8)))
            return method(pixels)

    return traced


def _constant_attributes(layer: tf.Module, int8: bool) -> dict[str, Any]:
    with tf.init_scope():
        values = {name: value.numpy() for name, value in vars(layer).items() if isinstance(value, tf.Variable)}
    if isinstance(layer, tf_keras.layers.BatchNormalization):
        scale = values["gamma"] / np.sqrt(values["moving_variance"] + layer.epsilon)
        return {"call": functools.partial(_scaled, scale, values["beta"] - values["moving_mean"] * scale)}
    if isinstance(layer, tf_keras.layers.LayerNormalization):
        return {"call": functools.partial(_normalised, values["gamma"], values["beta"], layer.epsilon)}
    constants = {name: _restored(rounded(value, int8)) for name, value in values.items()}
    if isinstance(layer, tf_keras.layers.Dense) and layer.use_bias:
        return {"call": functools.partial(_dense, constants["kernel"], constants["bias"], layer.activation)}
    return constants


def _dense(kernel: tf.Tensor, bias: tf.Tensor, activation: Callable[..., tf.Tensor], rows: tf.Tensor) -> tf.Tensor:
    """The extra axis keeps product and bias apart. As one op they take three times as long when the rows vary."""
    return activation(tf.expand_dims(rows @ kernel, 0) + bias)[0]


def _normalised(scale: np.ndarray, offset: np.ndarray, epsilon: float, rows: tf.Tensor) -> tf.Tensor:
    """Layer norm. On a CPU, TensorFlow would fuse Keras's form with constants into an op that gives other values."""
    centred = rows - tf.reduce_mean(rows, axis=-1, keepdims=True)
    return centred / tf.sqrt(tf.reduce_mean(centred * centred, axis=-1, keepdims=True) + epsilon) * scale + offset


def _scaled(scale: np.ndarray, offset: np.ndarray, features: tf.Tensor, **_: Any) -> tf.Tensor:
    """Batch norm in a form that TensorFlow folds into the convolution before it."""
    if features.op.type != "DepthwiseConv2dNative":
        return tf.nn.bias_add(features * scale, offset)
    # It does not for a depthwise one, so that one is made again with its kernel scaled.
    pixels, kernel = features.op.inputs
    strides, padding = features.op.get_attr("strides"), features.op.get_attr("padding").decode()
    scaled = tf.nn.depthwise_conv2d(pixels, kernel * scale.reshape(kernel.shape[2:]), strides, padding)
    return tf.nn.bias_add(scaled, offset)


def _restored(stored: Rounded) -> tf.Tensor:
    if stored.values.dtype == np.float32:
        return tf.constant(stored.values)
    pieces = np.array_split(stored.values.ravel(), stored.values.size // _VALUES_PER_CAST + 1)
    floats = [tf.cast(tf.constant(piece), tf.float32) for piece in pieces]
    kernel = tf.reshape(tf.concat(floats, axis=0), stored.values.shape)
    return kernel if stored.scales is None else kernel * stored.scales


@contextlib.contextmanager
def _replaced(layer: tf.Module, attributes: dict[str, Any]) -> Iterator[None]:
    # Not by `setattr`, after which Keras would list the layer's weights in another order.
    original = dict(vars(layer))
    vars(layer).update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del vars(layer)[name]
        vars(layer).update(original)

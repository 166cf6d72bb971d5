"""A network as a graph of constants, with each batch norm folded into the layer before it."""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.wrap_function import function_from_graph_def
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from earkit.core import quiet

Node = tf.compat.v1.NodeDef


def frozen(function: Callable[..., Any], spec: tf.TensorSpec) -> Callable[..., Any]:
    """TensorFlow keeps constant kernels in its own layout, and runs a convolution, bias and activation as one op."""
    with quiet.native_messages_dropped():
        traced = tf.function(function, autograph=False).get_concrete_function(spec)
        constant = convert_variables_to_constants_v2(traced)
    inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (constant.inputs, constant.outputs))
    graph = constant.graph.as_graph_def()
    _bypass_variable_reads(graph)
    _fold_batch_norms(graph)
    folded = function_from_graph_def(graph, inputs, outputs)
    return lambda pixels: tf.nest.pack_sequence_as(traced.structured_outputs, folded(pixels))


def _bypass_variable_reads(graph: tf.compat.v1.GraphDef) -> None:
    """What was a variable is now a constant behind an identity, and nothing has to wait for its reading any more."""
    constants = {node.name for node in graph.node if node.op == "Const"}
    reads = {node.name: node.input[0] for node in graph.node if node.op == "Identity" and node.input[0] in constants}
    for node in graph.node:
        node.input[:] = [reads.get(name, name) for name in node.input if not name.startswith("^")]


def _fold_batch_norms(graph: tf.compat.v1.GraphDef) -> None:
    nodes = {node.name: node for node in graph.node}
    readers = collections.Counter(name for node in graph.node for name in node.input)

    def value(name: str) -> np.ndarray:
        return tf.make_ndarray(nodes[name].attr["value"].tensor)

    def constant(name: str, array: np.ndarray) -> str:
        node = graph.node.add(name=name, op="Const")
        node.attr["dtype"].type = tf.float32.as_datatype_enum
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(array, tf.float32))
        return name

    for norm in [node for node in graph.node if node.op == "FusedBatchNormV3"]:
        gamma, beta, mean, variance = map(value, norm.input[1:])
        scale, dtype = gamma / np.sqrt(variance + norm.attr["epsilon"].f), {"T": norm.attr["T"]}
        before = nodes[norm.input[0]]
        layer = nodes[before.input[0]] if before.op == "BiasAdd" else before
        if layer.op in ("Conv2D", "DepthwiseConv2dNative") and readers[before.name] == readers[layer.name] == 1:
            mean = mean - (0 if layer is before else value(before.input[1]))
            # A depthwise kernel's last two axes together are its output channels.
            kernel = value(layer.input[1])
            scaled = (kernel.reshape(-1, scale.size) * scale).reshape(kernel.shape)
            layer.input[1] = constant(f"{norm.name}/kernel", scaled)
        else:
            # Left a batch norm, TensorFlow's remapper would expand it into a graph that is invalid inside a loop.
            factor = constant(f"{norm.name}/scale", scale)
            layer = graph.node.add(name=f"{norm.name}/scaled", op="Mul", input=[before.name, factor], attr=dtype)
        offset = constant(f"{norm.name}/bias", beta - mean * scale)
        norm.CopyFrom(Node(name=norm.name, op="BiasAdd", input=[layer.name, offset], attr=dtype))

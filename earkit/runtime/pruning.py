"""The part of an exported graph that one signature needs. TensorFlow would copy all of it many times while loading."""

from collections.abc import Iterable
from typing import Any


def pruned(graph: Any, outputs: Iterable[str]) -> Any:
    """A `GraphDef` with only the nodes and functions that the named tensors depend on."""
    all_nodes = {node.name: node for node in graph.node}
    nodes, names = {}, list(outputs)
    while names:
        node = all_nodes[names.pop().lstrip("^").partition(":")[0]]
        if node.name not in nodes:
            nodes[node.name] = node
            names += node.input

    all_functions = {function.signature.name: function for function in graph.library.function}
    functions, callers = {}, list(nodes.values())
    while callers:
        for attribute in callers.pop().attr.values():
            for called in (attribute.func, *attribute.list.func):
                if called.name and called.name not in functions:
                    functions[called.name] = all_functions[called.name]
                    callers += functions[called.name].node_def
    return type(graph)(node=nodes.values(), library={"function": functions.values()}, versions=graph.versions)

"""Runs an exported SavedModel in this process, the way TF Serving does: in a session."""

import ctypes
import platform
import threading
from pathlib import Path
from typing import Any

import numpy as np

from earkit.core import quiet
from earkit.core.errors import EarkitError
from earkit.core.images import ImageLike
from earkit.runtime.pruning import pruned
from earkit.serving.layout import FROZEN_FORMAT, read_description

# The passes that make this graph faster; the others double the wait for the first photo. The last one mends what
# `remap` makes of the batch norms in exports up to 0.2. The first spares a shared session the other signatures.
_GRAPH_PASSES = ("pruning", "function", "common_subgraph_elimination", "constfold", "dependency", "remap", "constfold")
# Threads that came at once would each compile a copy.
_COMPILING = threading.Lock()


class Runtime:
    """A loaded export. Each signature is compiled when it is first called. Safe to call from several threads.

    Attributes:
        description: the export's format version and thresholds.
    """

    def __init__(self, folder: Path) -> None:
        self.description = read_description(folder)
        quiet.import_tensorflow()
        from tensorflow.core.protobuf import saved_model_pb2

        try:
            meta_graph = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
        except Exception as error:
            raise EarkitError(f"{folder}: the model is damaged: {error}") from None
        self._graph = meta_graph.graph_def
        self._signatures = {
            name: ({k: v.name for k, v in signature.inputs.items()}, {k: v.name for k, v in signature.outputs.items()})
            for name, signature in meta_graph.signature_def.items()
        }
        self._sessions: dict[str, Any] = {}
        # Signatures with variables have to share a session, or each would hold its own.
        frozen = self.description["format_version"] == FROZEN_FORMAT
        self._shared_session = None if frozen else _restored_session(meta_graph, folder)

    def detect(self, image: ImageLike, pixels: np.ndarray, filter_mode: int) -> dict[str, np.ndarray]:
        outputs = self.run("detect_pixels", pixels=pixels[None], filter_mode=[filter_mode])
        return {name: batch[0] for name, batch in outputs.items()}

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        return self.run("embed_pixels", pixels=pixels[None])["embedding"][0]

    def run(self, signature: str, **inputs: Any) -> dict[str, np.ndarray]:
        input_names, output_names = self._signatures[signature]
        feeds = {input_names[key]: value for key, value in inputs.items()}
        if signature not in self._sessions:
            with _COMPILING:
                if signature not in self._sessions:
                    session = self._shared_session or _session(pruned(self._graph, output_names.values()))
                    outputs = session.run(output_names, feeds)
                    self._sessions[signature] = session
                    _release_freed_memory()
                    return outputs
        return self._sessions[signature].run(output_names, feeds)


def _session(graph_def: Any) -> Any:
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto()
    # They are for debugging, and hold another copy of the weights.
    config.experimental.disable_output_partition_graphs = True
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(_GRAPH_PASSES)
    passes.meta_optimizer_iterations = passes.ONE
    passes.disable_tfg_optimizer = True
    # A pruned graph is a single call, which would count as too small to optimise.
    passes.min_graph_nodes = -1
    graph = tf.Graph()
    with graph.as_default(), quiet.native_messages_dropped():
        session = tf.compat.v1.Session(graph=graph, config=config)
        # The first run announces itself, whatever the log level.
        session.run(tf.no_op(name="first_run"))
    with graph.as_default():
        tf.graph_util.import_graph_def(graph_def, name="")
    return session


def _restored_session(meta_graph: Any, folder: Path) -> Any:
    session, saver = _session(meta_graph.graph_def), meta_graph.saver_def
    try:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: str(folder / "variables/variables")})
    except Exception as error:
        raise EarkitError(f"{folder}: the model's variables are damaged: {str(error).splitlines()[0]}") from None
    return session


def _release_freed_memory() -> None:
    """Loading and compiling leave freed copies of the weights, which glibc keeps unless it is asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

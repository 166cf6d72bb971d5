"""Runs an exported SavedModel in this process, the way TF Serving does: in a session."""

import ctypes
import platform
import threading
from pathlib import Path
from typing import Any

import numpy as np

from earkit import quiet
from earkit.errors import EarkitError
from earkit.images import ImageLike
from earkit.serving.layout import FROZEN_FORMAT, read_description


class Runtime:
    """A loaded export. Safe to call from several threads.

    Attributes:
        description: the export's format version and thresholds.
    """

    def __init__(self, folder: Path) -> None:
        self.description = read_description(folder)
        quiet.import_tensorflow()
        import tensorflow as tf
        from tensorflow.core.protobuf import saved_model_pb2

        saved = saved_model_pb2.SavedModel()
        try:
            saved.ParseFromString((folder / "saved_model.pb").read_bytes())
            meta_graph = saved.meta_graphs[0]
        except Exception as error:
            raise EarkitError(f"{folder}: the model is damaged: {error}") from None
        self._signatures = {
            name: ({k: v.name for k, v in signature.inputs.items()}, {k: v.name for k, v in signature.outputs.items()})
            for name, signature in meta_graph.signature_def.items()
        }
        self._compiled: set[str] = set()
        self._compiling = threading.Lock()
        graph = tf.Graph()
        with graph.as_default():
            tf.graph_util.import_graph_def(meta_graph.graph_def, name="")
            first_op = tf.no_op()
        config = tf.compat.v1.ConfigProto()
        # This pass is for training on GPUs. Here it only takes time, and prints warnings about CropAndResize.
        config.graph_options.rewrite_options.memory_optimization = config.graph_options.rewrite_options.NO_MEM_OPT
        with quiet.native_messages_dropped():
            self._session = tf.compat.v1.Session(graph=graph, config=config)
            self._session.run(first_op)
            if self.description["format_version"] != FROZEN_FORMAT:
                self._restore(meta_graph.saver_def, folder)

    def _restore(self, saver: Any, folder: Path) -> None:
        try:
            self._session.run(saver.restore_op_name, {saver.filename_tensor_name: str(folder / "variables/variables")})
        except Exception as error:
            raise EarkitError(f"{folder}: the model's variables are damaged: {str(error).splitlines()[0]}") from None

    def detect(self, image: ImageLike, pixels: np.ndarray, filter_mode: int) -> dict[str, np.ndarray]:
        outputs = self.run("detect_pixels", pixels=pixels[None], filter_mode=[filter_mode])
        return {name: batch[0] for name, batch in outputs.items()}

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        return self.run("embed_pixels", pixels=pixels[None])["embedding"][0]

    def run(self, signature: str, **inputs: Any) -> dict[str, np.ndarray]:
        input_names, output_names = self._signatures[signature]
        feeds = {input_names[key]: value for key, value in inputs.items()}
        # Threads that came at once would each compile a copy.
        with self._compiling:
            if signature not in self._compiled:
                outputs = self._session.run(output_names, feeds)
                self._compiled.add(signature)
                _release_freed_memory()
                return outputs
        return self._session.run(output_names, feeds)


def _release_freed_memory() -> None:
    """Loading and compiling leave 200 MB of freed copies of the weights, which glibc keeps unless it is asked."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

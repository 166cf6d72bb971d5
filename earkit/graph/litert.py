"""Converting the steps of the pipeline to one LiteRT file, with the networks in int8 where they bear it."""

import tempfile
import warnings
from collections.abc import Iterator

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from earkit.core.limits import Thresholds
from earkit.graph.int8_samples import sample_ears, sample_views
from earkit.graph.steps import steps
from earkit.networks.embedder import Embedder
from earkit.networks.network import EXACT, INT8_SCOPE, AnyDetector
from earkit.networks.resampling import resample, size_of

Samples = dict[str, list[np.ndarray]]

_SAMPLES = 48
# What int8 may change, as the median over other samples than those that its ranges were measured on.
_MAX_SCORE_CHANGE = 0.03
_MIN_COSINE = 0.99


def litert_file(detector: AnyDetector, embedder: Embedder, thresholds: Thresholds, int8: bool = True) -> bytes:
    """Uses built-in ops only. A network whose answers int8 would change stays in float32."""
    root = tf.Module()
    root.weights = [*detector.weights, *embedder.weights]
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(root, folder, steps(detector, embedder, thresholds))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if not int8:
            return converter.convert()
        quantiser = _Quantiser(converter, _samples(embedder, seed=0))
    content, samples = quantiser.convert({"see", "embed"}), _samples(embedder, seed=1)
    exact, rounded = (Interpreter(model_content=file) for file in (quantiser.float_file, content))
    bearing = {name for name, views in samples.items() if _agree(exact, rounded, name, views)}
    return content if bearing == samples.keys() else quantiser.convert(bearing)


class _Quantiser:
    """The converter alone would put box arithmetic into int8 too. Its debugger lets us choose."""

    def __init__(self, converter: tf.lite.TFLiteConverter, samples: Samples) -> None:
        def dataset() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
            for signature, views in samples.items():
                yield from ((signature, {"view": view}) for view in views)

        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], dataset
        with warnings.catch_warnings(action="ignore"):
            self._debugger = tf.lite.experimental.QuantizationDebugger(converter=converter, debug_dataset=dataset)
        # It has every tensor's range, and still computes in float32.
        self.float_file: bytes = self._debugger.calibrated_model

    def convert(self, signatures: set[str]) -> bytes:
        """With the `INT8_SCOPE` of these signatures in int8."""
        model = schema.ModelT.InitFromPackedBuf(self.float_file)
        chosen = {one.subgraphIndex for one in model.signatureDefs if one.signatureKey.decode() in signatures}
        kept_exact = []
        for index, graph in enumerate(model.subgraphs):
            touched = set[int]()
            for operator in graph.operators or ():
                name = graph.tensors[operator.outputs[0]].name.decode()
                if index in chosen and INT8_SCOPE in name and EXACT not in name:
                    touched.update(operator.inputs, operator.outputs)
                else:
                    kept_exact.append(name)
            # The list of names misses ops with several outputs, but no tensor is rounded without its range.
            for place, tensor in enumerate(graph.tensors):
                if place not in touched:
                    tensor.quantization = None
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self._debugger.calibrated_model = bytes(builder.Output())
        self._debugger.options.denylisted_nodes = kept_exact
        self._debugger.options.denylisted_ops = ["SPLIT", "UNPACK", "TOPK_V2"]
        return self._debugger.get_nondebug_quantized_model()


def _samples(embedder: Embedder, seed: int) -> Samples:
    ears = [resample(ear, embedder.view_size(size_of(ear))) for ear in sample_ears(_SAMPLES, seed)]
    return {"see": list(sample_views(_SAMPLES, seed)), "embed": [np.round(ear).astype(np.uint8) for ear in ears]}


def _agree(exact: Interpreter, rounded: Interpreter, signature: str, views: list[np.ndarray]) -> bool:
    runners = exact.get_signature_runner(signature), rounded.get_signature_runner(signature)
    pairs = [[run(view=view) for run in runners] for view in views]
    if signature == "embed":
        return bool(np.median([first["embedding"] @ second["embedding"] for first, second in pairs]) >= _MIN_COSINE)
    changes = [np.abs(first["scores"].max(axis=1) - second["scores"].max(axis=1)).max() for first, second in pairs]
    return bool(np.median(changes) <= _MAX_SCORE_CHANGE)

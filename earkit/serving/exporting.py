"""From weight files to a SavedModel."""

import dataclasses
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from earkit import quiet
from earkit.detection.model import Detector
from earkit.errors import EarkitError
from earkit.limits import Thresholds
from earkit.recognition.model import Embedder
from earkit.serving import graph
from earkit.serving.runtime import DESCRIPTION_FILE, FORMAT_VERSION, versions
from earkit.training import weights


def export(detector_file: Path, embedder_file: Path, thresholds: Thresholds, base: Path) -> Path:
    """Writes the next numbered version under `base`, whole or not at all, and returns its folder."""
    detector, embedder = Detector.load(detector_file), Embedder.load(embedder_file)
    calibration = weights.read_header(embedder_file).get("calibration")
    if not calibration:
        raise EarkitError(f"{embedder_file}: these weights have no thresholds yet; let their training run finish")
    detect = graph.photo_detector(_frozen(detector.candidates, tf.TensorSpec([None, None, 3])), thresholds)
    embed = _frozen(embedder.embed, tf.TensorSpec([1, *embedder.size[::-1], 3]))
    signatures = graph.signatures(detect, graph.ear_embedder(embed, embedder.size))
    description = {
        "format_version": FORMAT_VERSION,
        "detector_fingerprint": weights.fingerprint(detector_file),
        "embedder_fingerprint": weights.fingerprint(embedder_file),
        "thresholds": dataclasses.asdict(thresholds),
        "calibration": calibration,
    }

    base.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=base) as scratch:
        folder = Path(scratch, "model")
        tf.saved_model.save(tf.Module(), str(folder), signatures)
        (folder / DESCRIPTION_FILE).parent.mkdir()
        (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")
        return folder.rename(base / str(max(versions(base), default=0) + 1))


def _frozen(function: Callable[..., Any], spec: tf.TensorSpec) -> Callable[..., Any]:
    """With constants for variables, so that TensorFlow can fold batch norm and keep kernels in its own layout."""
    with quiet.native_messages_dropped():
        traced = tf.function(function).get_concrete_function(spec)
        frozen = convert_variables_to_constants_v2(traced)
    return lambda inputs: tf.nest.pack_sequence_as(traced.structured_outputs, frozen(inputs))

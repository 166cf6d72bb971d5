"""From weight files to a SavedModel."""

import dataclasses
import json
from pathlib import Path

import tensorflow as tf

from earkit.core.errors import EarkitError
from earkit.core.limits import Thresholds
from earkit.graph import signatures
from earkit.graph.freezing import frozen
from earkit.graph.warm_up import write_warm_up
from earkit.networks import weights
from earkit.networks.detector import load_detector
from earkit.networks.embedder import load_embedder
from earkit.serving import layout

# Freezing copies the weights dozens of times over: VGG-16 would take more than 20 GB.
_MAX_FROZEN_WEIGHTS = 20_000_000


def export(
    detector_file: Path, embedder_file: Path, thresholds: Thresholds, base: Path, verify_threshold: float | None = None
) -> Path:
    """Writes the next numbered version under `base`, whole or not at all, and returns its folder."""
    detector, embedder = load_detector(detector_file), load_embedder(embedder_file)
    calibration = weights.read_header(embedder_file).get("calibration")
    if not calibration:
        raise EarkitError(f"{embedder_file}: these weights have no thresholds yet; let their training run finish")
    if verify_threshold is not None:
        calibration["verify_threshold"] = verify_threshold
    large = [model for model in (detector, embedder) if sum(map(tf.size, model.weights)) > _MAX_FROZEN_WEIGHTS]
    description = {
        "format_version": layout.FORMAT_VERSION if large else layout.FROZEN_FORMAT,
        "detector_fingerprint": weights.fingerprint(detector_file),
        "embedder_fingerprint": weights.fingerprint(embedder_file),
        "thresholds": dataclasses.asdict(thresholds),
        "calibration": calibration,
    }
    network = detector.candidates if detector in large else frozen(detector.candidates, tf.TensorSpec([None, None, 3]))
    embed = embedder.embed if embedder in large else frozen(embedder.embed, tf.TensorSpec([1, *embedder.size[::-1], 3]))
    detect = signatures.photo_detector(detector, network, thresholds)
    root = tf.Module()
    if large:
        root.weights = [variable for model in large for variable in model.weights]
    served = signatures.signatures(detect, signatures.ear_embedder(embed, embedder.cut), json.dumps(description))

    def write(folder: Path) -> None:
        tf.saved_model.save(root, str(folder), served)
        (folder / layout.DESCRIPTION_FILE).parent.mkdir()
        (folder / layout.DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")
        write_warm_up(folder / layout.WARM_UP_FILE, served)

    return layout.add_version(base, write)

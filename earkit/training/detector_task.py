"""The detector as the training loop sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from earkit.core.images import read_image
from earkit.core.limits import Thresholds
from earkit.data import detector_inputs
from earkit.data.datasets import Dataset, Share
from earkit.evaluation import metrics
from earkit.graph.pipeline import photo_detector
from earkit.graph.stored_photo import StoredPhoto
from earkit.networks import weights
from earkit.networks.detector import Detector
from earkit.networks.network import AnyDetector
from earkit.training import detector_losses


class DetectionTask:
    def __init__(self, model: Detector, training: Sequence[Dataset], validation: Sequence[Dataset], size: int) -> None:
        self.model = model
        self._training, self._validation = training, validation
        self._size = size

    def batches(self, share: Share) -> tf.data.Dataset:
        return detector_inputs.training_batches(self._training, self._size, share, self.model.config.ears_only)

    def losses(self, batch: dict[str, Any]) -> dict[str, tf.Tensor]:
        return detector_losses.detection_losses(self.model, batch)

    def save(self, folder: Path) -> None:
        weights.save_weights(self.model, weights.file_in(folder, "detector"))

    def validate(self, folder: Path) -> dict[str, Mapping[str, float | None]]:
        return validate(type(self.model), folder, self._validation, "context")


def validate(
    network_class: type[AnyDetector], folder: Path, datasets: Sequence[Dataset], mode: str
) -> dict[str, Mapping[str, float | None]]:
    """Scores the graph that the folder's weight file would be exported as."""
    if not datasets:
        return {}
    detector = weights.load_network(weights.file_in(folder, "detector"), network_class)
    detect = photo_detector(detector, detector.candidates, Thresholds())

    def outcome(example: dict[str, Any]) -> metrics.Outcome:
        found = detect(StoredPhoto(read_image(example["image"])), mode)
        boxes, scores = (found[name].numpy()[: int(found["num_ears"])] for name in ("ear_boxes", "ear_scores"))
        return metrics.Outcome(example["ears"], boxes, scores).outside(example["ignored"])

    return {dataset.name: metrics.summarise(list(map(outcome, dataset.with_progress()))) for dataset in datasets}

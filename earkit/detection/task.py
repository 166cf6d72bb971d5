"""The detector as the training loop sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from earkit.detection import inputs, losses, metrics
from earkit.detection.model import Detector
from earkit.images import read_image
from earkit.limits import Thresholds
from earkit.serving.graph import photo_detector
from earkit.training.cluster import Share
from earkit.training.datasets import Dataset
from earkit.training.weights import save_weights


class DetectionTask:
    def __init__(self, model: Detector, training: Sequence[Dataset], validation: Sequence[Dataset], size: int) -> None:
        self.model = model
        self._training, self._validation = training, validation
        self._size = size

    def batches(self, share: Share) -> tf.data.Dataset:
        return inputs.training_batches(self._training, self._size, share)

    def losses(self, batch: dict[str, Any]) -> dict[str, tf.Tensor]:
        return losses.detection_losses(self.model, batch)

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder / "detector.safetensors")

    def validate(self, folder: Path) -> dict[str, Mapping[str, float | None]]:
        if not self._validation:
            return {}
        detect = photo_detector(Detector.load(folder / "detector.safetensors").candidates, Thresholds())

        def outcome(example: dict[str, Any]) -> metrics.Outcome:
            found = detect(read_image(example["image"]), 0)
            boxes, scores = (found[name].numpy()[: int(found["num_ears"])] for name in ("ear_boxes", "ear_scores"))
            return metrics.Outcome(example["ears"], boxes, scores)

        return {
            dataset.name: metrics.summarise([outcome(example) for example in dataset.examples().as_numpy_iterator()])
            for dataset in self._validation
        }

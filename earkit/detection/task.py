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
from earkit.training.datasets import Dataset
from earkit.training.weights import save_weights


class DetectionTask:
    def __init__(
        self, model: Detector, training: Sequence[Dataset], validation: Sequence[Dataset], size: int, batch_size: int
    ) -> None:
        self.model = model
        self._training, self._validation = training, validation
        self._size, self._batch_size = size, batch_size
        # The graph that will be exported, on the live weights.
        self._detect = photo_detector(model.candidates, Thresholds())

    def batches(self, seed: int) -> tf.data.Dataset:
        return inputs.training_batches(self._training, self._size, self._batch_size, seed)

    def losses(self, batch: dict[str, Any]) -> dict[str, tf.Tensor]:
        return losses.detection_losses(self.model, batch)

    def save(self, run_dir: Path) -> None:
        save_weights(self.model, run_dir / "detector.safetensors")

    def validate(self) -> dict[str, Mapping[str, float | None]]:
        def outcome(example: dict[str, Any]) -> metrics.Outcome:
            found = self._detect(read_image(example["image"]), 0)
            boxes, scores = (found[name].numpy()[: int(found["num_ears"])] for name in ("ear_boxes", "ear_scores"))
            return metrics.Outcome(example["ears"], boxes, scores)

        return {
            dataset.name: metrics.summarise([outcome(example) for example in dataset.examples().as_numpy_iterator()])
            for dataset in self._validation
        }

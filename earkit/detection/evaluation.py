"""Scoring a model on a detection dataset."""

from earkit.detection.metrics import Outcome, summarise
from earkit.model import Model
from earkit.training.datasets import Dataset


def evaluate(model: Model, dataset: Dataset, filter_mode: str = "context") -> dict[str, float | None]:
    photos = dataset.with_progress()
    return summarise([Outcome.of(photo["ears"], model.detect(photo["image"], filter_mode)) for photo in photos])

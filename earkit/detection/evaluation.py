"""Scoring a model on a detection dataset."""

import numpy as np
import tqdm

from earkit.detection import metrics
from earkit.model import Model
from earkit.training.datasets import Dataset


def evaluate(model: Model, dataset: Dataset, filter_mode: str = "context") -> dict[str, float | None]:
    outcomes = []
    examples = dataset.examples().as_numpy_iterator()
    for example in tqdm.tqdm(examples, dataset.name, len(dataset), leave=False, unit="photo", disable=None):
        ears = model.detect(example["image"], filter_mode).ears
        boxes, scores = np.reshape([ear.box for ear in ears], (-1, 4)), np.array([ear.score for ear in ears])
        outcomes.append(metrics.Outcome(example["ears"], boxes, scores))
    return metrics.summarise(outcomes)

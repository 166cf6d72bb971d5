"""The embedder as the training loop sees it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from earkit.core.calibration import Calibration
from earkit.core.errors import EarkitError
from earkit.data import embedder_inputs
from earkit.data.datasets import Dataset, Share
from earkit.evaluation import protocols
from earkit.networks import weights
from earkit.networks.cutting import decode_crop
from earkit.networks.embedder import Batch, Embedder
from earkit.training.calibration import calibrate
from earkit.training.classifier import Classifier

_MIN_VALIDATION_PEOPLE = 10


class RecognitionTask:
    def __init__(
        self, embedder: Embedder, training: Sequence[Dataset], validation: Sequence[Dataset], loss: str
    ) -> None:
        self._training, self._validation = training, validation
        self._subjects = [embedder_inputs.subjects_of(dataset) for dataset in training]
        people = [len(subjects) for subjects in self._subjects]
        if max(people) < 2:
            raise EarkitError("expected at least two people in one --train_data")
        _check_validation(validation, list(zip(training, self._subjects, strict=True)))
        self.model = Classifier(embedder, people, loss)

    def batches(self, share: Share) -> tf.data.Dataset:
        return embedder_inputs.training_batches(self._training, self._subjects, self.model.embedder.size, share)

    def losses(self, batch: Batch) -> dict[str, tf.Tensor]:
        return self.model.batch_losses(batch)

    def save(self, folder: Path) -> None:
        weights.save_weights(self.model.embedder, weights.file_in(folder, "embedder"))

    def validate(self, folder: Path) -> dict[str, Mapping[str, float | None]]:
        embedder = weights.load_network(weights.file_in(folder, "embedder"), type(self.model.embedder))
        sets = zip(self._validation, _embeddings(embedder, self._validation), strict=True)
        return {dataset.name: protocols.compare_all(*embedded).summary() for dataset, embedded in sets}


def add_thresholds(
    embedder: Embedder, file: Path, validation: Sequence[Dataset], inherited: Calibration | None = None
) -> Calibration:
    """Calibrates an embedder that was loaded from `file`, and so is rounded as in its export, and saves it again.

    Args:
        inherited: the calibration of the weights that training started from. Thresholds never fall below it, since a
            few people's validation photos say little about strangers.
    """
    calibration = calibrate(_embeddings(embedder, validation), inherited)
    weights.save_weights(embedder, file, calibration=dataclasses.asdict(calibration))
    return calibration


def _embeddings(embedder: Embedder, datasets: Sequence[Dataset]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each dataset's embeddings and subjects."""
    embed = tf.function(embedder.embed, reduce_retracing=True, autograph=False)

    def cut(example: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        return embedder.cut(decode_crop(example["image"])), example["subject"]

    for dataset in datasets:
        batches = [(embed(ears), subjects) for ears, subjects in dataset.examples().map(cut).batch(32)]
        embeddings, subjects = (np.concatenate(part) for part in zip(*batches, strict=True))
        yield embeddings, subjects


def _check_validation(validation: Sequence[Dataset], trained: list[tuple[Dataset, list[bytes]]]) -> None:
    need = (
        f"expected --validation_data, each set with at least {_MIN_VALIDATION_PEOPLE} people and none who is trained "
        "on: the thresholds of verify and identify are set on it"
    )
    if not validation:
        raise EarkitError(need)
    for dataset in validation:
        people = set(embedder_inputs.subjects_of(dataset))
        same_source = [names for other, names in trained if other.builder.data_path == dataset.builder.data_path]
        seen = people & {name for names in same_source for name in names}
        if len(people) < _MIN_VALIDATION_PEOPLE or seen:
            raise EarkitError(f"{dataset.name} has {len(people)} people, {len(seen)} of them trained on; {need}")

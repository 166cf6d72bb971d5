"""What an embedder gets after its training: its quality, and its thresholds."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from earkit.core.calibration import Calibration, PairCalibration
from earkit.core.errors import EarkitError
from earkit.data.datasets import Dataset
from earkit.data.non_ears import non_ears
from earkit.networks import weights
from earkit.networks.embedder import Embedder
from earkit.training.calibration import Sample, calibrate
from earkit.training.quality import fit_assessor
from earkit.training.trials import Trial, reader_of, run_trial

_MIN_VALIDATION_PEOPLE = 10


def finish(
    embedder: Embedder,
    file: Path,
    validation: Sequence[Dataset],
    backgrounds: Sequence[Dataset] = (),
    inherited: Calibration | None = None,
) -> tuple[Embedder, PairCalibration]:
    """Takes an embedder that was loaded from `file`, and so is rounded as in its export, and saves it again.

    Args:
        backgrounds: detection datasets, whose photos show what is no ear.
        inherited: the calibration of the weights that training started from.
    """
    if not embedder.config.assesses:
        embedder = type(embedder)(dataclasses.replace(embedder.config, assesses=True))
        weights.load_weights(embedder, file, new_parts=("assessor",))
    read = reader_of(embedder)
    trials = [run_trial(read, dataset) for dataset in validation]
    fit_assessor(embedder.assessor, trials, read(non_ears(backgrounds)).inputs)
    calibration = _calibrated(embedder, trials, inherited)
    weights.save_weights(embedder, file, calibration=dataclasses.asdict(calibration))
    return embedder, calibration


def calibrate_again(embedder: Embedder, validation: Sequence[Dataset], inherited: Calibration) -> PairCalibration:
    """For other people's photos, with the weights as they are."""
    if not embedder.config.assesses:
        raise EarkitError(
            "weights of earkit 0.3 or earlier tell no quality; fine-tune them, or pass no validation data"
        )
    check_validation(validation)
    read = reader_of(embedder)
    return _calibrated(embedder, [run_trial(read, dataset) for dataset in validation], inherited)


def _calibrated(embedder: Embedder, trials: Sequence[Trial], inherited: Calibration | None) -> PairCalibration:
    samples = [Sample(trial.templates(embedder), trial.conditions, trial.ears, trial.subjects) for trial in trials]
    return calibrate(samples, inherited if isinstance(inherited, PairCalibration) else None)


def check_validation(validation: Sequence[Dataset], training: Sequence[Dataset] = ()) -> None:
    need = (
        f"expected --validation_data, each set with at least {_MIN_VALIDATION_PEOPLE} people and none who is trained "
        "on: the thresholds of verify and identify are set on it"
    )
    if not validation:
        raise EarkitError(need)
    for dataset in validation:
        if dataset.task != "embedder":
            raise EarkitError(f"{dataset.name} names no people; {need}")
        people = dataset.people()
        same_source = [other.people() for other in training if other.builder.data_path == dataset.builder.data_path]
        seen = people.keys() & {name for names in same_source for name in names}
        if len(people) < _MIN_VALIDATION_PEOPLE or seen:
            raise EarkitError(f"{dataset.name} has {len(people)} people, {len(seen)} of them trained on; {need}")
        if max(people.values()) < 2:
            raise EarkitError(f"{dataset.name} has one ear of each person; expected some true pairs to validate on")

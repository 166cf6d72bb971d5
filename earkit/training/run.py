"""One training run, from its flags to its export."""

from pathlib import Path

import tf_keras
from absl.flags import FlagValues

from earkit.detection.model import Detector, DetectorConfig
from earkit.detection.task import DetectionTask
from earkit.errors import EarkitError
from earkit.limits import Thresholds
from earkit.recognition.calibration import Calibration
from earkit.recognition.model import Embedder, EmbedderConfig
from earkit.recognition.task import RecognitionTask
from earkit.serving.exporting import export
from earkit.training import backbones, datasets, loop, weights

# A run resumes only with the values that it began with.
_FIXED_FLAGS = ("task", "train_data", "init", "backbone", "loss", "image_size", "batch_size", "learning_rate")


def run_training(flags: FlagValues, run_dir: Path, flagfile: str) -> Path:
    """Returns the folder of the export, in which the other model is the shipped one.

    Args:
        flags: those of `earkit.train`.
        flagfile: the same as text, to keep beside the checkpoints.
    """
    resuming = loop.has_checkpoint(run_dir)
    if resuming:
        _check_same_run(flags, run_dir / "flags.cfg")
    tf_keras.utils.set_random_seed(flags.seed)
    tf_keras.mixed_precision.set_global_policy(flags.precision)
    task = _task(flags, resuming)
    run_dir.mkdir(parents=True, exist_ok=True)
    (run_dir / "flags.cfg").write_text(flagfile)
    schedule = loop.Schedule(flags.steps, flags.learning_rate, flags.weight_decay, flags.validate_every, flags.seed)
    loop.train(task, schedule, run_dir)

    tf_keras.mixed_precision.set_global_policy("float32")
    if isinstance(task, RecognitionTask):
        task.save_calibrated(run_dir)
    detector, embedder = (
        weights.weights_file(str(run_dir) if kind == flags.task else "shipped", kind)
        for kind in ("detector", "embedder")
    )
    return export(detector, embedder, Thresholds(), run_dir / "export")


def _task(flags: FlagValues, resuming: bool) -> DetectionTask | RecognitionTask:
    training, validation = (
        [datasets.open_dataset(spec, split, flags.data_root, flags.data_dir) for spec in specs]
        for specs, split in ((flags.train_data, "train"), (flags.validation_data, "validation"))
    )
    for dataset in training + validation:
        if dataset.task != flags.task:
            raise EarkitError(f"{dataset.builder.name} is a dataset for --task={dataset.task}, not {flags.task}")
    start = None if flags.init == "imagenet" else weights.weights_file(flags.init, flags.task)
    if flags.task == "detector":
        model = Detector.load(start) if start else Detector(DetectorConfig(flags.backbone))
    else:
        model = Embedder.load(start) if start else Embedder(EmbedderConfig(flags.backbone))
    if not start and not resuming:
        backbones.import_imagenet_weights(model.backbone, flags.backbone_weights)
    if flags.task == "detector":
        return DetectionTask(model, training, validation, flags.image_size, flags.batch_size)
    inherited = weights.read_header(start).get("calibration") if start else None
    calibration = Calibration(**inherited) if inherited else None
    return RecognitionTask(model, training, validation, flags.loss, flags.batch_size, calibration)


def _check_same_run(flags: FlagValues, saved_file: Path) -> None:
    saved = saved_file.read_text().splitlines()
    for name in _FIXED_FLAGS:
        before = [line for line in saved if line.startswith(f"--{name}=")]
        if before and before != flags[name].serialize().splitlines():
            raise EarkitError(
                f"{saved_file.parent} holds a run with {' '.join(before)}; resume it with the same flags "
                f"(--flagfile={saved_file}), or choose another --run_dir"
            )

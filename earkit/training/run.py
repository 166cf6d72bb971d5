"""One training run, from its flags to its export."""

import dataclasses
import sys
from pathlib import Path

import tensorflow as tf
import tf_keras
from absl.flags import FlagValues

from earkit.detection.model import Detector, DetectorConfig
from earkit.detection.task import DetectionTask
from earkit.errors import EarkitError
from earkit.limits import Thresholds
from earkit.recognition.calibration import Calibration
from earkit.recognition.model import aligned_config, build_embedder, load_embedder
from earkit.recognition.task import RecognitionTask
from earkit.serving.exporting import export
from earkit.training import backbones, datasets, loop, weights
from earkit.training.cluster import Cluster

# A run resumes only with the values that it began with.
_FIXED_FLAGS = ("task", "train_data", "init", "backbone", "loss", "image_size", "batch_size", "learning_rate")


def run_training(flags: FlagValues, run_dir: Path, flagfile: str) -> Path | None:
    """Returns the folder of the export, in which the other model is the shipped one. Only worker 0 exports.

    Args:
        flags: those of `earkit.train`.
        flagfile: the same as text, to keep beside the checkpoints.
    """
    cluster = Cluster(flags.strategy)
    try:
        task = _train(flags, run_dir, flagfile, cluster)
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        cause = error.message.strip().splitlines()[0]
        raise EarkitError(f"a worker has stopped ({cause}); start them all again to resume") from None
    if cluster.worker:
        return None
    tf_keras.mixed_precision.set_global_policy("float32")
    if isinstance(task, RecognitionTask):
        task.finish(run_dir)
    detector, embedder = (
        weights.weights_file(str(run_dir) if kind == flags.task else "shipped", kind)
        for kind in ("detector", "embedder")
    )
    return export(detector, embedder, Thresholds(), run_dir / "export")


def _train(flags: FlagValues, run_dir: Path, flagfile: str, cluster: Cluster) -> DetectionTask | RecognitionTask:
    resuming = loop.has_checkpoint(run_dir)
    if resuming:
        _check_same_run(flags, run_dir / "flags.cfg")
    tf_keras.utils.set_random_seed(flags.seed + cluster.worker)
    tf_keras.mixed_precision.set_global_policy(flags.precision)
    with cluster.first_worker_first():
        training, validation = _datasets(flags)
    with cluster.strategy.scope():
        task = _task(flags, training, validation, run_dir if resuming else None)
    if not cluster.worker:
        run_dir.mkdir(parents=True, exist_ok=True)
        (run_dir / "flags.cfg").write_text(flagfile)
    schedule = loop.Schedule(**{field.name: flags[field.name].value for field in dataclasses.fields(loop.Schedule)})
    loop.train(task, schedule, run_dir, cluster)
    if flags.strategy == "multi_worker":
        print(f"Worker {cluster.worker} ends with the weights {weights.digest(task.model)}.", file=sys.stderr)
    return task


def _datasets(flags: FlagValues) -> tuple[list[datasets.Dataset], list[datasets.Dataset]]:
    training, validation = (
        [datasets.open_dataset(spec, split, flags.data_root, flags.data_dir) for spec in specs]
        for specs, split in ((flags.train_data, "train"), (flags.validation_data, "validation"))
    )
    for dataset in training + validation:
        if dataset.task != flags.task:
            raise EarkitError(f"{dataset.builder.name} is a dataset for --task={dataset.task}, not {flags.task}")
    return training, validation


def _task(
    flags: FlagValues, training: list[datasets.Dataset], validation: list[datasets.Dataset], resumed: Path | None
) -> DetectionTask | RecognitionTask:
    # A resumed run keeps the architecture that it began with, whatever today's is.
    start = (
        None
        if flags.init == "imagenet" and not resumed
        else weights.weights_file(str(resumed or flags.init), flags.task)
    )
    if flags.task == "detector":
        model = Detector.load(start) if start else Detector(DetectorConfig(flags.backbone))
    else:
        model = load_embedder(start) if start else build_embedder(aligned_config(flags.backbone))
    if not start:
        backbones.import_imagenet_weights(model.backbone, flags.backbone_weights)
    if flags.task == "detector":
        return DetectionTask(model, training, validation, flags.image_size)
    header = {} if flags.init == "imagenet" else weights.read_header(weights.weights_file(flags.init, flags.task))
    inherited = Calibration(**header["calibration"]) if "calibration" in header else None
    return RecognitionTask(model, training, validation, flags.loss, inherited)


def _check_same_run(flags: FlagValues, saved_file: Path) -> None:
    saved = saved_file.read_text().splitlines()
    for name in _FIXED_FLAGS:
        before = [line for line in saved if line.startswith(f"--{name}=")]
        if before and before != flags[name].serialize().splitlines():
            raise EarkitError(
                f"{saved_file.parent} holds a run with {' '.join(before)}; resume it with the same flags "
                f"(--flagfile={saved_file}), or choose another --run_dir"
            )

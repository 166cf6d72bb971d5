"""One training run, from its flags to its export."""

import dataclasses
import sys
from pathlib import Path

import tensorflow as tf
import tf_keras
from absl.flags import FlagValues

from earkit.core.calibration import Calibration
from earkit.core.errors import EarkitError
from earkit.core.limits import Thresholds
from earkit.data import datasets
from earkit.graph.exporting import export
from earkit.networks import backbones, weights
from earkit.networks.detector import Detector, DetectorConfig, load_detector
from earkit.networks.embedder import aligned_config, build_embedder, load_embedder, padded_config
from earkit.papers.detection.alternation import train_alternately
from earkit.papers.detection.network import PaperConfig, PaperDetector
from earkit.papers.helloear import experiment
from earkit.training import loop
from earkit.training.cluster import Cluster
from earkit.training.detector_task import DetectionTask
from earkit.training.embedder_task import RecognitionTask, add_thresholds

# A run resumes only with the values that it began with.
_FIXED_FLAGS = (
    *("task", "train_data", "init", "backbone", "architecture", "ears_only", "loss"),
    *("image_size", "crop_size", "batch_size", "optimizer", "learning_rate"),
)


def run_training(flags: FlagValues, run_dir: Path, flagfile: str) -> Path | None:
    """Returns the export, in which the other model is the shipped one, or Helloear's report. Only worker 0 makes them.

    Args:
        flags: those of `earkit.train`.
        flagfile: the same as text, to keep beside the checkpoints.
    """
    if flags.task == "helloear" and flags.strategy == "multi_worker":
        raise EarkitError("--task=helloear runs on one machine; expected --strategy=one_device or local_gpus")
    cluster = Cluster(flags.strategy)
    if any(map(loop.has_checkpoint, [run_dir, *run_dir.glob("*/")])) and (run_dir / "flags.cfg").exists():
        _check_same_run(flags, run_dir / "flags.cfg")
    tf_keras.utils.set_random_seed(flags.seed + cluster.worker)
    tf_keras.mixed_precision.set_global_policy(flags.precision)
    schedule = loop.Schedule(**{field.name: flags[field.name].value for field in dataclasses.fields(loop.Schedule)})
    try:
        with cluster.first_worker_first():
            training, validation = _datasets(flags)
        if not cluster.worker:
            run_dir.mkdir(parents=True, exist_ok=True)
            (run_dir / "flags.cfg").write_text(flagfile)
        if flags.task == "helloear":
            subsets = experiment.open_subsets(training, flags.pairs, flags.seed)
            return experiment.run_experiment(subsets, lambda: _model(flags, None), schedule, run_dir, cluster)
        _train(flags, training, validation, schedule, run_dir, cluster)
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        cause = error.message.strip().splitlines()[0]
        raise EarkitError(f"a worker has stopped ({cause}); start them all again to resume") from None
    return None if cluster.worker else _export(flags, validation, run_dir)


def _datasets(flags: FlagValues) -> tuple[list[datasets.Dataset], list[datasets.Dataset]]:
    training, validation = (
        [datasets.open_dataset(spec, split, flags.data_root, flags.data_dir) for spec in specs]
        for specs, split in ((flags.train_data, "train"), (flags.validation_data, "validation"))
    )
    for dataset in training + validation:
        if dataset.task != _kind(flags):
            raise EarkitError(f"{dataset.builder.name} is a dataset for --task={dataset.task}, not {flags.task}")
    return training, validation


def _kind(flags: FlagValues) -> str:
    return "detector" if flags.task == "detector" else "embedder"


def _train(
    flags: FlagValues,
    training: list[datasets.Dataset],
    validation: list[datasets.Dataset],
    schedule: loop.Schedule,
    run_dir: Path,
    cluster: Cluster,
) -> None:
    with cluster.strategy.scope():
        # A resumed run keeps the architecture that it began with, whatever today's is.
        model = _model(flags, run_dir if loop.has_checkpoint(run_dir) else None)
    if isinstance(model, PaperDetector):
        train_alternately(model, training, validation, schedule, run_dir, cluster)
    elif isinstance(model, Detector):
        loop.train(DetectionTask(model, training, validation, flags.image_size), schedule, run_dir, cluster)
    else:
        with cluster.strategy.scope():
            task = RecognitionTask(model, training, validation, flags.loss)
        loop.train(task, schedule, run_dir, cluster)
    if flags.strategy == "multi_worker":
        print(f"Worker {cluster.worker} ends with the weights {weights.digest(model)}.", file=sys.stderr)


def _model(flags: FlagValues, resumed: Path | None) -> tf_keras.Model:
    if resumed or flags.init != "imagenet":
        if flags.task == "helloear" or (flags.ears_only and not resumed):
            raise EarkitError("--task=helloear and --ears_only start from a backbone's weights; expected no --init")
        file = weights.weights_file(str(resumed or flags.init), flags.task)
        return load_detector(file) if flags.task == "detector" else load_embedder(file)
    if flags.task != "detector":
        padded = flags.task == "helloear"
        model = build_embedder(
            padded_config(flags.backbone, flags.crop_size) if padded else aligned_config(flags.backbone)
        )
    elif flags.architecture == "paper":
        model = PaperDetector(PaperConfig(flags.backbone, flags.image_size, flags.ears_only))
    else:
        model = Detector(DetectorConfig(flags.backbone, ears_only=flags.ears_only))
    top = getattr(model, "top", None) if flags.backbone == "vgg16" else None
    backbones.import_pretrained_weights(model.backbone, flags.backbone_weights, top)
    return model


def _export(flags: FlagValues, validation: list[datasets.Dataset], run_dir: Path) -> Path:
    tf_keras.mixed_precision.set_global_policy("float32")
    if flags.task == "embedder":
        start = {} if flags.init == "imagenet" else weights.read_header(weights.weights_file(flags.init, flags.task))
        add_thresholds(run_dir, validation, Calibration(**start["calibration"]) if "calibration" in start else None)
    detector, embedder = (
        weights.weights_file(str(run_dir) if kind == flags.task else "shipped", kind)
        for kind in ("detector", "embedder")
    )
    return export(detector, embedder, Thresholds(), run_dir / "export")


def _check_same_run(flags: FlagValues, saved_file: Path) -> None:
    saved = saved_file.read_text().splitlines()
    for name in _FIXED_FLAGS:
        before = [line for line in saved if line.startswith(f"--{name}=")]
        if before and before != flags[name].serialize().splitlines():
            raise EarkitError(
                f"{saved_file.parent} holds a run with {' '.join(before)}; resume it with the same flags "
                f"(--flagfile={saved_file}), or choose another --run_dir"
            )

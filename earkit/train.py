"""Trains a model and exports it: python -m earkit.train --flagfile=finetune_detector.cfg --train_data=...

Running the same command again resumes where the run stopped.
"""

from pathlib import Path

from absl import flags

from earkit import entry
from earkit.errors import EarkitError
from earkit.limits import DATASET_FORM, Thresholds

flags.adopt_module_key_flags(entry)
FLAGS = flags.FLAGS
flags.DEFINE_string("run_dir", None, "The folder for checkpoints, TensorBoard, weights and the export.", required=True)
flags.DEFINE_multi_string("train_data", None, f"{DATASET_FORM}. Repeat it to mix datasets.", required=True)
flags.DEFINE_multi_string("validation_data", [], "A dataset to score during training. Repeat it for several.")
flags.DEFINE_string("init", "imagenet", "Start from `imagenet`, `shipped`, or a training run's folder or weight file.")
flags.DEFINE_string("backbone", "mobilenet_v4_small", "With --init=imagenet: mobilenet_v4_small or resnet18.")
flags.DEFINE_string("backbone_weights", None, "timm's model.safetensors for the backbone (default: from Hugging Face).")
flags.DEFINE_integer("image_size", 320, "The side of a training scene in pixels.", lower_bound=64)
flags.register_validator("image_size", lambda size: size % 64 == 0, "expected a multiple of 64")
flags.DEFINE_integer("batch_size", 8, "Examples per step.", lower_bound=1)
flags.DEFINE_integer("steps", 1000, "Training steps.", lower_bound=1)
flags.DEFINE_float("learning_rate", 1e-3, "AdamW's peak rate, between a warm-up and a cosine decay.", lower_bound=0)
flags.DEFINE_float("weight_decay", 0.05, "AdamW's weight decay.", lower_bound=0)
flags.DEFINE_integer("validate_every", 1000, "Steps between validations.", lower_bound=1)
flags.DEFINE_integer("seed", 0, "Seeds the new weights, the order of examples and the augmentation.", lower_bound=0)

# A run resumes only with the values that it began with.
_FIXED_FLAGS = ("train_data", "init", "backbone", "image_size", "batch_size", "learning_rate", "weight_decay", "seed")


def main() -> None:
    import tf_keras

    from earkit.detection.model import Detector, DetectorConfig
    from earkit.detection.task import DetectionTask
    from earkit.serving.exporting import export
    from earkit.training import backbones, datasets, loop, weights

    run_dir = Path(FLAGS.run_dir).expanduser()
    _check_same_run(run_dir)
    training, validation = (
        [datasets.open_dataset(spec, split, FLAGS.data_root, FLAGS.data_dir) for spec in specs]
        for specs, split in ((FLAGS.train_data, "train"), (FLAGS.validation_data, "validation"))
    )
    tf_keras.utils.set_random_seed(FLAGS.seed)
    if FLAGS.init == "imagenet":
        model = Detector(DetectorConfig(FLAGS.backbone))
        if not loop.has_checkpoint(run_dir):
            backbones.import_imagenet_weights(model.backbone, FLAGS.backbone_weights)
    else:
        model = Detector.load(weights.weights_file(FLAGS.init, "detector"))
    task = DetectionTask(model, training, validation, FLAGS.image_size, FLAGS.batch_size)

    run_dir.mkdir(parents=True, exist_ok=True)
    own_flags = FLAGS.get_key_flags_for_module(__name__)
    (run_dir / "flags.cfg").write_text("".join(f"{line}\n" for flag in own_flags if (line := flag.serialize())))
    schedule = loop.Schedule(FLAGS.steps, FLAGS.learning_rate, FLAGS.weight_decay, FLAGS.validate_every, FLAGS.seed)
    loop.train(task, schedule, run_dir)
    print(export(weights.weights_file(str(run_dir), "detector"), Thresholds(), run_dir / "export"))


def _check_same_run(run_dir: Path) -> None:
    from earkit.training.loop import has_checkpoint

    if not has_checkpoint(run_dir):
        return
    saved = (run_dir / "flags.cfg").read_text().splitlines()
    for name in _FIXED_FLAGS:
        before = [line for line in saved if line.startswith(f"--{name}=")]
        if before and before != FLAGS[name].serialize().splitlines():
            raise EarkitError(
                f"{run_dir} holds a run with {' '.join(before)}; resume it with the same flags "
                f"(--flagfile={run_dir / 'flags.cfg'}), or choose another --run_dir"
            )


if __name__ == "__main__":
    entry.run(main)

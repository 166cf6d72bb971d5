"""Trains a model and exports it: python -m earkit.train --flagfile=finetune_detector.cfg --train_data=...

Running the same command again resumes where the run stopped.
"""

from pathlib import Path

from absl import flags

from earkit import entry
from earkit.limits import DATASET_FORM

flags.adopt_module_key_flags(entry)
FLAGS = flags.FLAGS
flags.DEFINE_enum("task", "detector", ["detector", "embedder"], "The model to train.")
flags.DEFINE_string("run_dir", None, "The folder for checkpoints, TensorBoard, weights and the export.", required=True)
flags.DEFINE_multi_string("train_data", None, f"{DATASET_FORM}. Repeat it to mix datasets.", required=True)
flags.DEFINE_multi_string("validation_data", [], "A dataset to score during training. Repeat it for several.")
flags.DEFINE_string("init", "imagenet", "Start from `imagenet`, `shipped`, or a training run's folder or weight file.")
flags.DEFINE_string("backbone", "mobilenet_v4_small", "With --init=imagenet: mobilenet_v4_small or resnet18.")
flags.DEFINE_string("backbone_weights", None, "timm's model.safetensors for the backbone (default: from Hugging Face).")
flags.DEFINE_integer("image_size", 320, "The side of the detector's training scenes in pixels.", lower_bound=64)
flags.register_validator("image_size", lambda size: size % 64 == 0, "expected a multiple of 64")
flags.DEFINE_enum("loss", "margin", ["margin", "softmax"], "The embedder's loss.")
flags.DEFINE_enum("strategy", "one_device", ["one_device", "local_gpus", "multi_worker"], "The last reads TF_CONFIG.")
flags.DEFINE_enum(
    "precision",
    "float32",
    ["float32", "mixed_bfloat16", "mixed_float16"],
    "bfloat16 needs a recent CPU or GPU to be fast; float16 is for older GPUs.",
)
flags.DEFINE_integer("batch_size", 8, "Examples per step, on all devices together.", lower_bound=1)
flags.DEFINE_integer("steps", 1000, "Training steps.", lower_bound=1)
flags.DEFINE_float("learning_rate", 1e-3, "AdamW's peak rate, between a warm-up and a cosine decay.", lower_bound=0)
flags.DEFINE_float("weight_decay", 0.05, "AdamW's weight decay.", lower_bound=0)
flags.DEFINE_integer("validate_every", 1000, "Steps between validations.", lower_bound=1)
flags.DEFINE_integer("seed", 0, "Seeds the new weights, the order of examples and the augmentation.", lower_bound=0)


def main() -> None:
    from earkit.training.run import run_training

    run_dir = Path(FLAGS.run_dir).expanduser()
    own_flags = FLAGS.get_key_flags_for_module(__name__)
    flagfile = "".join(f"{line}\n" for flag in own_flags if (line := flag.serialize()))
    if exported := run_training(FLAGS, run_dir, flagfile):
        print(exported)


if __name__ == "__main__":
    entry.run(main)

"""The training loop of every model."""

import collections
import contextlib
import dataclasses
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import tensorflow as tf
import tf_keras
import tqdm
from official.modeling.optimization import legacy_adamw

from earkit import quiet
from earkit.errors import EarkitError

_CHECKPOINT_SECONDS = 60
_LOG_STEPS = 50


class Task(Protocol):
    """What the loop needs to know of a model."""

    model: tf_keras.Model

    def batches(self, seed: int) -> tf.data.Dataset:
        """Endless training batches."""

    def losses(self, batch: Any) -> dict[str, tf.Tensor]:
        """The terms whose sum is minimised."""

    def validate(self) -> dict[str, Mapping[str, float | None]]:
        """Scores by the name of the validation set."""

    def save(self, run_dir: Path) -> None:
        """Writes the weight file."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float
    validate_every: int
    seed: int


def has_checkpoint(run_dir: Path) -> bool:
    return tf.train.latest_checkpoint(run_dir / "checkpoints") is not None


def train(task: Task, schedule: Schedule, run_dir: Path) -> None:
    """Trains to the schedule's last step, from the newest checkpoint in `run_dir` if there is one."""
    optimizer = _optimizer(schedule)
    checkpoint = tf.train.Checkpoint(model=task.model, optimizer=optimizer, step=tf.Variable(0, dtype=tf.int64))
    checkpoints = tf.train.CheckpointManager(checkpoint, run_dir / "checkpoints", max_to_keep=2)
    if checkpoints.latest_checkpoint:
        checkpoint.restore(checkpoints.latest_checkpoint).expect_partial()
        print(f"Resuming {run_dir} at step {int(checkpoint.step)}.", file=sys.stderr)
    first_step = int(checkpoint.step)

    @tf.function
    def take_step(batch: Any) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            losses = task.losses(batch)
            total = tf.add_n(list(losses.values()))
        variables = task.model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(total, variables), variables, strict=True))
        checkpoint.step.assign_add(1)
        return {**losses, "total": total}

    # A resumed run must not see the same batches again.
    batches = iter(task.batches(schedule.seed + first_step))
    board = tf.summary.create_file_writer(str(run_dir / "tensorboard"))
    recent: collections.deque[dict[str, tf.Tensor]] = collections.deque(maxlen=_LOG_STEPS)
    saved_at = time.monotonic()
    progress = tqdm.tqdm(
        range(first_step + 1, schedule.steps + 1),
        initial=first_step,
        total=schedule.steps,
        unit="step",
        smoothing=0.02,
        mininterval=1 if sys.stderr.isatty() else 30,
    )
    with board.as_default():
        for step in progress:
            batch = next(batches)
            with _while_compiling(step == first_step + 1):
                recent.append(take_step(batch))
            if not tf.math.is_finite(recent[-1]["total"]):
                raise EarkitError(f"the loss is not finite at step {step}; try a lower --learning_rate")
            last = step == schedule.steps
            if step % _LOG_STEPS == 0 or last:
                means = {name: float(tf.reduce_mean([losses[name] for losses in recent])) for name in recent[0]}
                _record("loss", means, step)
                progress.set_postfix(loss=f"{means['total']:.3f}", refresh=False)
            validating = step % schedule.validate_every == 0 or last
            if validating or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                # Weights first: a run whose last checkpoint exists is then sure to have its last weights.
                task.save(run_dir)
                checkpoints.save(step)
                saved_at = time.monotonic()
            if validating:
                with _while_compiling(True):
                    validation = task.validate()
                for name, scores in validation.items():
                    figures = "  ".join(f"{key} {value:.4g}" for key, value in _record(name, scores, step).items())
                    progress.write(f"step {step}  {name}  {figures}", file=sys.stderr)
    board.close()


def _while_compiling(compiling: bool) -> contextlib.AbstractContextManager[None]:
    """TensorFlow's graph optimiser prints pages of harmless warnings about CropAndResize."""
    return quiet.native_messages_dropped() if compiling else contextlib.nullcontext()


def _optimizer(schedule: Schedule) -> tf_keras.optimizers.legacy.Optimizer:
    warm_up = min(300, schedule.steps // 10)
    learning_rate = tf_keras.optimizers.schedules.CosineDecay(
        0.0, schedule.steps - warm_up, alpha=0.005, warmup_target=schedule.learning_rate, warmup_steps=warm_up
    )
    # Keras's own AdamW is a dozen ops a variable on a CPU; this one is a fused kernel.
    return legacy_adamw.AdamWeightDecay(
        learning_rate,
        weight_decay_rate=schedule.weight_decay,
        exclude_from_weight_decay=["gamma", "beta", "bias"],
        gradient_clip_norm=10.0,
    )


def _record(group: str, scores: Mapping[str, float | None], step: int) -> dict[str, float]:
    """Writes the scores that are defined to TensorBoard, and returns them."""
    defined = {name: value for name, value in scores.items() if value is not None}
    for name, value in defined.items():
        tf.summary.scalar(f"{group}/{name}", value, step)
    return defined

"""AdamW and the papers' SGD, each with its schedule and a learning rate for each variable."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tf_keras
from official.modeling.optimization import legacy_adamw

# The variables to train, each with the factor on its learning rate.
Rates = Sequence[tuple[tf.Variable, float]]


@dataclasses.dataclass(frozen=True)
class Schedule:
    """`batch_size` counts the examples of all devices together."""

    steps: int
    batch_size: int
    optimizer: str
    learning_rate: float
    weight_decay: float
    validate_every: int
    seed: int


class _AdamW(legacy_adamw.AdamWeightDecay):
    """Keras's own AdamW is a dozen ops a variable on a CPU; this one is a fused kernel."""

    def __init__(self, learning_rate: Any, rates: Rates, **options: Any) -> None:
        super().__init__(learning_rate, **options)
        self._factors = {_identity(variable): factor for variable, factor in rates}

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any = None) -> tf.Operation:
        key = var.device, var.dtype.base_dtype
        state = apply_state.get(key) or self._fallback_apply_state(*key)
        factor = self._factors[_identity(var)]
        return super()._resource_apply_dense(grad, var, {key: {**state, "lr_t": factor * state["lr_t"]}})


def _identity(variable: tf.Variable) -> str:
    """The same for a variable, its mixed-precision wrapper and each device's copy, as Keras keys its slots."""
    return str(getattr(variable, "_distributed_container", lambda: variable)()._unique_id)


def _adamw(schedule: Schedule, rates: Rates) -> tf_keras.optimizers.legacy.Optimizer:
    warm_up = min(300, schedule.steps // 10)
    learning_rate = tf_keras.optimizers.schedules.CosineDecay(
        0.0, schedule.steps - warm_up, alpha=0.005, warmup_target=schedule.learning_rate, warmup_steps=warm_up
    )
    return _AdamW(
        learning_rate,
        rates,
        weight_decay_rate=schedule.weight_decay,
        exclude_from_weight_decay=["gamma", "beta", "bias", "handedness"],
        gradient_clip_norm=10.0,
    )


def _sgd(schedule: Schedule, rates: Rates) -> tf_keras.optimizers.legacy.Optimizer:
    """As in Caffe, which both papers used: momentum, L2 decay, and a tenth of the rate for the last quarter."""
    factors = {variable.ref(): factor for variable, factor in rates}

    def decayed(pairs: list[tuple[tf.Tensor, tf.Variable]]) -> list[tuple[tf.Tensor, tf.Variable]]:
        return [(factors[v.ref()] * (gradient + schedule.weight_decay * v), v) for gradient, v in pairs]

    steps = [schedule.learning_rate, schedule.learning_rate / 10]
    learning_rate = tf_keras.optimizers.schedules.PiecewiseConstantDecay([schedule.steps * 3 // 4], steps)
    return tf_keras.optimizers.legacy.SGD(learning_rate, momentum=0.9, gradient_transformers=[decayed])


OPTIMIZERS = {"adamw": _adamw, "sgd": _sgd}

"""The devices and machines of a run."""

import contextlib
import functools
import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from earkit.core.errors import EarkitError


class Cluster:
    """Make it before anything else uses TensorFlow.

    Args:
        kind: `one_device`, `local_gpus` or `multi_worker`.

    Attributes:
        worker: this process's number. Worker 0 validates, logs and keeps the files.
    """

    def __init__(self, kind: str) -> None:
        self.strategy = _strategy(kind)
        self.worker = 0
        if resolver := self.strategy.cluster_resolver:
            after_chief = resolver.task_type == "worker" and "chief" in resolver.cluster_spec().jobs
            self.worker = int(resolver.task_id or 0) + after_chief

    def gather(self, number: int) -> np.ndarray:
        """The number that each device's worker passed, worker 0's first. Waits until all have called this."""
        return self._gather(tf.constant([number], tf.int64)).numpy()

    @functools.cached_property
    def _gather(self) -> tf.types.experimental.PolymorphicFunction:
        return tf.function(lambda number: self.strategy.gather(self.strategy.run(tf.identity, [number]), axis=0))

    @contextlib.contextmanager
    def first_worker_first(self) -> Iterator[None]:
        """So that workers who share a disk do not all build the same dataset."""
        if self.worker:
            self.gather(0)
        yield
        if not self.worker:
            self.gather(0)


def _strategy(kind: str) -> tf.distribute.Strategy:
    if kind != "multi_worker":
        # Each would train a model of its own, into the same folder.
        if "TF_CONFIG" in os.environ and len(_workers()) > 1:
            raise EarkitError("TF_CONFIG names several workers; pass --strategy=multi_worker, or unset it")
        return tf.distribute.MirroredStrategy() if kind == "local_gpus" else tf.distribute.get_strategy()
    _workers()
    return tf.distribute.MultiWorkerMirroredStrategy()


def _workers() -> list[str]:
    """The addresses in TF_CONFIG, which must include this process's."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        spec = resolver.cluster_spec()
        spec.task_address(resolver.task_type, resolver.task_id)
    except (ValueError, TypeError, AttributeError) as error:
        raise EarkitError(
            'expected TF_CONFIG like {"cluster": {"worker": ["HOST:PORT", "HOST:PORT"]}, '
            f'"task": {{"type": "worker", "index": 0}}}}, got {os.environ.get("TF_CONFIG")!r} ({error})'
        ) from None
    return [address for job in spec.jobs for address in spec.job_tasks(job)]

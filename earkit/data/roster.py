"""The people of the embedder's training: their classes, and how often each one's ears are drawn."""

import math
from collections.abc import Sequence

import tensorflow as tf

from earkit.data.datasets import Dataset

# Someone with one ear is a stranger to the others, and shows nothing of how an ear varies.
_SHARE_OF_ONE_EAR = 0.4


class Roster:
    """Two datasets' subjects are different people, unless their builders have one `POPULATION`.

    Args:
        held_out: the validation sets. Their people are left out of every training set of their population.

    Attributes:
        populations: a number for each class, the same for classes of one population.
    """

    def __init__(self, training: Sequence[Dataset], held_out: Sequence[Dataset] = ()) -> None:
        absent = {(dataset.builder.POPULATION, name) for dataset in held_out for name in dataset.people()}
        groups = [dataset.builder.POPULATION or index for index, dataset in enumerate(training)]
        classes: dict[tuple[object, str], int] = {}
        keys, numbers, chances = [], [], []
        for index, (dataset, group) in enumerate(zip(training, groups, strict=True)):
            ears = {name: count for name, count in sorted(dataset.people().items()) if (group, name) not in absent}
            highest = max(map(_share_per_ear, ears.values()), default=1)
            for name, count in ears.items():
                keys.append(f"{index}/{name}")
                numbers.append(classes.setdefault((group, name), len(classes)))
                chances.append(_share_per_ear(count) / highest)
        self.populations = [groups.index(group) for group, _ in classes]
        self._classes, self._chances = _table(keys, tf.constant(numbers), -1), _table(keys, tf.constant(chances), 0.0)

    def class_of(self, example: dict[str, tf.Tensor]) -> tf.Tensor:
        """Of an example whose `dataset` is its set's place among the training sets. -1 for someone held out."""
        return self._classes.lookup(_key(example))

    def chance_of(self, example: dict[str, tf.Tensor]) -> tf.Tensor:
        return self._chances.lookup(_key(example))


def _share_per_ear(ears: int) -> float:
    """A person's share of the draws grows with the root of their ears, so that 500 photos do not drown 5."""
    return _SHARE_OF_ONE_EAR if ears == 1 else math.sqrt(ears) / ears


def _key(example: dict[str, tf.Tensor]) -> tf.Tensor:
    return tf.strings.join([tf.strings.as_string(example["dataset"]), example["subject"]], "/")


def _table(keys: list[str], values: tf.Tensor, default: float) -> tf.lookup.StaticHashTable:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)

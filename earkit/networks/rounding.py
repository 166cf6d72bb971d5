"""How few bits a variable is stored in, in weight files and in the SavedModel alike."""

from typing import NamedTuple

import numpy as np

# Smaller kernels would save little in int8.
_MIN_INT8_VALUES = 100_000


class Rounded(NamedTuple):
    """A tensor as it is stored. Int8 `values` have `scales`, one for each output channel."""

    values: np.ndarray
    scales: np.ndarray | None = None

    def restored(self) -> np.ndarray:
        values = self.values.astype(np.float32)
        return values if self.scales is None else values * self.scales


def rounded(tensor: np.ndarray, int8: bool) -> Rounded:
    """Kernels as float16, or large ones as `int8`; vectors stay exact. Rounding a restored tensor changes nothing."""
    if not int8 or tensor.size < _MIN_INT8_VALUES:
        return Rounded(tensor.astype(np.float16 if tensor.ndim > 1 else np.float32))
    largest = np.abs(tensor).reshape(-1, tensor.shape[-1]).max(axis=0)
    # With float16's few digits, 127 times a scale is exact.
    scales = np.maximum((largest / 127).astype(np.float16), np.finfo(np.float16).smallest_normal).astype(np.float32)
    return Rounded(np.round(tensor / scales).clip(-127, 127).astype(np.int8), scales)

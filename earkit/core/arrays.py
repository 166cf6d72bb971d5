"""Decisions are written once, for NumPy arrays in the library and for tensors in the SavedModel.

Such code uses operators and the functions of its `Maths`: `exp`, `log`, `sqrt`, `tanh`, `ceil`, `maximum`, `minimum`,
`sum` and `where`. That is NumPy itself, or `graph.verification.TENSOR_MATHS`.
"""

from typing import Any

Array = Any
Maths = Any

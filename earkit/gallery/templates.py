"""One vector per person, and the search among them."""

from collections.abc import Iterable

import numpy as np


class Templates:
    """Each person's mean embedding, at length 1. The mean keeps what their photos share, and drops pose and light."""

    def __init__(self, ears: Iterable[tuple[str, np.ndarray]]) -> None:
        sums: dict[str, np.ndarray] = {}
        for name, embedding in ears:
            sums[name] = sums[name] + embedding if name in sums else embedding
        self.names = list(sums)
        self.vectors = np.array(list(sums.values()), np.float32)
        self.vectors /= np.sqrt(np.einsum("...i,...i", self.vectors, self.vectors))[..., None]

    def nearest(self, embedding: np.ndarray, count: int) -> list[tuple[str, float]]:
        """The most similar people with their similarities, best first."""
        if not self.names:
            return []
        # Not `@`, whose threads keep spinning afterwards and take the cores from the next photo.
        similarities = np.einsum("pd,d->p", self.vectors, embedding)
        best = np.argpartition(similarities, -min(count, len(self.names)))[-count:]
        return [(self.names[i], float(similarities[i])) for i in best[np.argsort(-similarities[best])]]

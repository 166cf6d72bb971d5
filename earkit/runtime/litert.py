"""Runs an export's LiteRT file. Its signatures are the steps of the search; this is the loop around them."""

import collections
import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from earkit.core.photo import Photo, whole_pixels
from earkit.core.results import Box, Traits
from earkit.runtime.backend import Detections
from earkit.runtime.exports import LITERT_FILE, Description


class LiteRtBackend:
    """LiteRT runs on the caller's thread alone and nothing is locked, so a process may fork after a call."""

    takes_views = True

    def __init__(self, folder: Path, description: Description) -> None:
        self.description = description
        self._content = (folder / LITERT_FILE).read_bytes()
        self._idle = collections.deque([_Signatures(self._content)])
        self._spare = collections.deque([_Signatures(self._content)])
        # LiteRT announces itself when it first runs a network. A program can silence that here, and not among threads.
        self._idle[0].see(view=np.zeros((64, 64, 3), np.uint8))

    def detect(self, photo: Photo, filter: str) -> Detections:
        size, found = np.array([photo.width, photo.height], np.float32), np.zeros((0, 6), np.float32)
        truncated = False
        with self._borrowed() as signatures:
            for number in range(1, signatures.rounds + 1):
                plan = signatures.step(f"plan_{number}")(found=found, size=size)
                truncated |= bool(plan["truncated"])
                for look in plan["looks"]:
                    *window, width, height, mirrored = look[:7].astype(int).tolist()
                    view = photo.view(window, (width, height), mirrored=bool(mirrored))
                    seen = signatures.see(view=view) if number == 1 else self._see_later(view, signatures)
                    found = signatures.step(f"merge_{number}")(found=found, look=look, **seen)["found"]
            outputs = signatures.step(f"filter_{filter}")(found=found, size=size)
        return Detections.of({**outputs, "truncated": outputs["truncated"] | truncated})

    def embed(self, photo: Photo, box: Box) -> Traits:
        x0, y0, x1, y1 = whole_pixels(box)
        with self._borrowed() as signatures:
            size = signatures.step("plan_ear")(size=np.array([x1 - x0, y1 - y0], np.int32))["size"]
            return Traits(**signatures.embed(view=photo.view(box, size.tolist())))

    def _see_later(self, view: np.ndarray, own: "_Signatures") -> dict[str, np.ndarray]:
        """Every change of a view's shape costs time. First looks tend to have one shape, and later looks another."""
        try:
            spare = self._spare.pop()
        except IndexError:
            return own.see(view=view)
        seen = spare.see(view=view)
        self._spare.append(spare)
        return seen

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator["_Signatures"]:
        """An interpreter serves one call at a time, so there come to be as many as there were calls at once."""
        try:
            signatures = self._idle.pop()
        except IndexError:
            signatures = _Signatures(self._content)
        yield signatures
        # Not after an error, which may leave an interpreter half prepared.
        self._idle.append(signatures)


class _Signatures:
    """The signatures of one file, ready to call."""

    def __init__(self, content: bytes) -> None:
        # The steps between the looks are too small for XNNPACK to pay off.
        plain = Interpreter(
            model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        self.step = functools.cache(plain.get_signature_runner)
        self.rounds = sum(name.startswith("merge_") for name in plain.get_signature_list())
        networks = Interpreter(model_content=content)
        self.see, self.embed = networks.get_signature_runner("see"), networks.get_signature_runner("embed")

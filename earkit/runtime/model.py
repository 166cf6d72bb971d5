"""The verbs of the Python interface, on one exported model."""

import dataclasses
import functools
import math
import os
import re
from pathlib import Path

import numpy as np

from earkit.core.calibration import check_far
from earkit.core.errors import EarkitError
from earkit.core.images import ImageLike
from earkit.core.limits import FILTER_SIGNATURES, RUNTIMES, SERVER_TIMEOUT_SECONDS, SHIPPED_EXPORT
from earkit.core.photo import Photo
from earkit.core.results import Ear, Result, Verification, box_area
from earkit.core.template import Template
from earkit.core.verdicts import OUTCOMES, decide, one_photo, rounded_up
from earkit.runtime import exports
from earkit.runtime.backend import Backend
from earkit.runtime.litert import LiteRtBackend
from earkit.runtime.session import SessionBackend


class Model:
    """An exported model, in this process or on a server. Get one from `earkit.load`.

    Attributes:
        embedder_fingerprint: embeddings can be compared only if they come from models with the same one.
        calibration: what sets the thresholds of `verify` and `identify`.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.detector_fingerprint = backend.description.detector_fingerprint
        self.embedder_fingerprint = backend.description.embedder_fingerprint
        self.calibration = backend.description.calibration

    def detect(self, image: ImageLike | Photo, filter: str = "context") -> Result:
        """Finds the ears in a photo, given as a path, encoded bytes or a uint8 RGB array.

        Args:
            filter: `context`, `paper` or `threshold`.
        """
        if filter not in FILTER_SIGNATURES:
            raise EarkitError(f"expected a filter out of {', '.join(FILTER_SIGNATURES)}, got {filter!r}")
        photo = self._photo(image)
        found = self._backend.detect(photo, filter)
        return Result(photo.name, photo.width, photo.height, photo=photo, **found._asdict())

    def embed(self, image: ImageLike | Photo, cropped: bool = False) -> Result:
        """As `detect`, with an `embedding`, a `quality` and a `side` on each ear.

        Args:
            cropped: the image already is one ear.
        """
        result = self._find(image, cropped)
        ears = [self._with_traits(result, ear) for ear in result.ears]
        return dataclasses.replace(result, ears=ears, embedder_fingerprint=self.embedder_fingerprint)

    def embedded(self, image: ImageLike | Photo | Result, cropped: bool = False) -> Result:
        """`embed`, which passes on a result of its own as it is."""
        if not isinstance(image, Result):
            return self.embed(image, cropped)
        if any(ear.embedding is None for ear in image.ears):
            raise EarkitError("expected a result of embed, got one without embeddings")
        if image.ears and image.embedder_fingerprint != self.embedder_fingerprint:
            raise EarkitError("expected a result of embed by this model, got one by another")
        return image

    def verify(
        self,
        first: ImageLike | Result,
        second: ImageLike | Result,
        cropped: bool = False,
        threshold: float | None = None,
        far: float | None = None,
    ) -> Verification:
        """Compares two photos of one person each, or their results of `embed`.

        Args:
            threshold: the similarity needed, whatever the photos are like.
            far: the share of pairs of strangers to accept; 0.01 by default.

        Raises:
            ImageError: if a photo shows no ear or several people.
        """
        check_far(self.calibration, far, threshold)
        one, other = (self._person(image, cropped) for image in (first, second))
        similarity = round(float(one.embedding[0] @ other.embedding[0]), 4)
        decision = decide(self.calibration, one, other, np.array([similarity]), far, threshold)
        outcome, needed, rate = (field.item() for field in decision)
        verdict, reason = OUTCOMES[outcome]
        rate = None if math.isnan(rate) else float(f"{rate:.3g}")
        return Verification(verdict == "same", similarity, rounded_up(needed), verdict, reason or None, rate)

    def _photo(self, image: ImageLike | Photo) -> Photo:
        return image if isinstance(image, Photo) else Photo(image, reduced=self._backend.takes_views)

    def _find(self, image: ImageLike | Photo, cropped: bool) -> Result:
        if not cropped:
            return self.detect(image)
        photo = self._photo(image)
        whole = Ear([0.0, 0.0, float(photo.width), float(photo.height)], None, None, None)
        return Result(photo.name, photo.width, photo.height, [whole], False, photo)

    def _person(self, image: ImageLike | Result, cropped: bool) -> Template:
        if isinstance(image, Result):
            ears = self.embedded(image).ears_of_one_person()
        else:
            # A crowd is refused before its ears are embedded.
            result = self._find(image, cropped)
            ears = [self._with_traits(result, ear) for ear in result.ears_of_one_person()]
        return one_photo(self.calibration, Template.of(ears), np.array([box_area(ear.box) for ear in ears]))

    def _with_traits(self, result: Result, ear: Ear) -> Ear:
        return dataclasses.replace(ear, **vars(self._backend.embed(result.photo, ear.box)))


def load(
    folder: str | os.PathLike[str] | None = None, timeout: float = SERVER_TIMEOUT_SECONDS, runtime: str | None = None
) -> Model:
    """Another model than the shipped one, which is the default, or the same on another runtime.

    Args:
        folder: an export, the folder above numbered exports for the highest, or a model's URL on TF Serving.
        timeout: the seconds that a server may stay silent.
        runtime: `litert` or `tensorflow`. By default LiteRT, wherever the export has its file.
    """
    if runtime not in (None, *RUNTIMES):
        raise EarkitError(f"expected a runtime out of {', '.join(RUNTIMES)}, got {runtime!r}")
    if folder is None:
        return _shipped(runtime)
    if isinstance(folder, str) and re.match(r"\w+://", folder):
        if runtime == "litert":
            raise EarkitError(f"{folder}: a server runs TensorFlow; expected an export's folder for the litert runtime")
        # Here, because local runs need not pay for loading HTTP and TLS.
        from earkit.runtime.remote import RemoteBackend

        return Model(RemoteBackend(folder, timeout))
    path = Path(folder).expanduser()
    folders = [child for _, child in sorted(exports.versions(path).items()) if child.is_dir()]
    return Model(_local_backend(folders[-1] if folders else path, runtime))


@functools.cache
def _shipped(runtime: str | None) -> Model:
    return Model(_local_backend(SHIPPED_EXPORT, runtime))


def _local_backend(folder: Path, runtime: str | None) -> Backend:
    description = exports.read_description(folder)
    exports.check_files(folder, description)
    has_litert = exports.LITERT_FILE in description.checksums
    if runtime == "litert" and not has_litert:
        raise EarkitError(f"{folder}: this export has no LiteRT file; export its weights again")
    if runtime == "tensorflow" or not has_litert:
        return SessionBackend(folder, description)
    return LiteRtBackend(folder, description)


def detect(image: ImageLike, filter: str = "context") -> Result:
    """`Model.detect` of the shipped model."""
    return load().detect(image, filter)


def embed(image: ImageLike, cropped: bool = False) -> Result:
    """`Model.embed` of the shipped model."""
    return load().embed(image, cropped)


def verify(
    first: ImageLike | Result,
    second: ImageLike | Result,
    cropped: bool = False,
    threshold: float | None = None,
    far: float | None = None,
) -> Verification:
    """`Model.verify` of the shipped model."""
    return load().verify(first, second, cropped, threshold, far)

"""Runs an exported SavedModel on TF Serving, through its REST API."""

import base64
import contextlib
import http.client
import json
import re
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np

from earkit.core.errors import EarkitError, ImageError, ServerError
from earkit.core.images import ImageLike, encode_image, image_name
from earkit.serving.layout import parse_description

_MODEL_URL = re.compile(r"(https?://[^/@]+(?:/.*)?/v1/models/[^/:]+)(/(?:versions|labels)/[^/:]+)?/?", re.IGNORECASE)
_MAX_ERROR_BYTES = 1000


class RemoteRuntime:
    """One version of a served model: the one that the URL names, or else the newest at the start.

    It stays with that version, since the next may have other thresholds and embeddings that compare with none so far.
    """

    def __init__(self, url: str, timeout: float) -> None:
        match = _MODEL_URL.fullmatch(url)
        if not match:
            raise EarkitError(f"{url}: expected a URL such as http://localhost:8501/v1/models/earkit")
        if not 0 < timeout < 1e6:
            raise EarkitError(f"expected a timeout in seconds above 0, got {timeout}")
        self._timeout, self._url = timeout, url.rstrip("/")
        metadata = self._request("/metadata")
        try:
            version = int(metadata["model_spec"]["version"])
            signatures = metadata["metadata"]["signature_def"]["signature_def"]
        except (KeyError, TypeError, ValueError):
            raise ServerError(f"{url}: the answer is not TF Serving's") from None
        if "describe" not in signatures:
            raise ServerError(f"{url}: the model cannot describe itself; export it with `python -m earkit.export`")
        self._url = f"{match[1]}/versions/{version}"
        self.description = parse_description(self._predict("describe", ""), url)

    def detect(self, image: ImageLike, pixels: np.ndarray, filter_mode: int) -> dict[str, np.ndarray]:
        return self._on_photo("detect_in_full", image, pixels, filter_mode=filter_mode)

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        return self._on_photo("embed", pixels, pixels)["embedding"].astype(np.float32)

    def _on_photo(self, signature: str, image: ImageLike, pixels: np.ndarray, **inputs: int) -> dict[str, np.ndarray]:
        photo = {"b64": base64.b64encode(_to_send(image, pixels)).decode()}
        outputs = self._predict(signature, {"image_bytes": photo, **inputs})
        if error := outputs.pop("error"):
            raise ImageError(error, image_name(image))
        return {name: np.array(value) for name, value in outputs.items()}

    def _predict(self, signature: str, instance: object) -> Any:
        return self._request(":predict", {"signature_name": signature, "instances": [instance]})["predictions"][0]

    def _request(self, ending: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url + ending, data, {"Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request, timeout=self._timeout) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            cause = f"the server answered {error.code}: {_error_text(error.read(_MAX_ERROR_BYTES))}"
            if error.code == 404 and body:
                cause += " (if a new version has replaced this one, load the model again)"
        except (OSError, http.client.InvalidURL) as error:
            reason = getattr(error, "reason", error)
            cause = f"no answer within {self._timeout:g} s" if isinstance(reason, TimeoutError) else str(reason)
        except (http.client.HTTPException, ValueError):
            cause = "the answer is not that of TF Serving's REST API, which is usually on port 8501"
        raise ServerError(f"{self._url}: {cause}")


def _to_send(image: ImageLike, pixels: np.ndarray) -> bytes:
    """A JPEG as it is, and anything else as a PNG of the pixels that were read here."""
    if not isinstance(image, np.ndarray):
        data = image if isinstance(image, bytes) else Path(image).read_bytes()
        if data.startswith(b"\xff\xd8"):
            return data
    return encode_image(pixels, "PNG")


def _error_text(body: bytes) -> str:
    # A proxy answers in HTML, and Serving's own escapes are not always valid JSON.
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["error"])
    return body.decode(errors="replace").strip()

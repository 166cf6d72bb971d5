"""The signatures of the exported SavedModel."""

from collections.abc import Callable

import tensorflow as tf

from earkit.core.limits import FILTER_SIGNATURES
from earkit.graph.decoding import decode_photo
from earkit.graph.pipeline import Outputs, PhotoFunction
from earkit.graph.stored_photo import StoredPhoto
from earkit.networks.portable_ops import padded

_PIXELS = tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels")
_IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
_FILTER = tf.TensorSpec([None], tf.string, "filter")
_FOR_THE_LIBRARY = ("all_head_boxes", "region_boxes", "region_scores")


def signatures(detect: PhotoFunction, embed: PhotoFunction, description: str) -> dict[str, Callable[..., Outputs]]:
    """The documented signatures, and those that the library calls on a server and in its own process."""

    def detect_as(mode: str) -> Callable[[StoredPhoto], Outputs]:
        def served(photo: StoredPhoto) -> Outputs:
            found = detect(photo, mode)
            return {name: output for name, output in found.items() if name not in _FOR_THE_LIBRARY}

        return served

    def recognize(photo: StoredPhoto) -> Outputs:
        found = detect_as("context")(photo)
        traits = _for_each(lambda box: embed(photo, box), found["ear_boxes"][: found["num_ears"]])
        return {**found, **{f"{name}s": padded(values) for name, values in traits.items()}}

    def embed_whole(photo: StoredPhoto) -> Outputs:
        return embed(photo, photo.box)

    def describe(anything: tf.Tensor) -> Outputs:
        # A server shows no files, and takes no request without a batch.
        return {"description": tf.fill(tf.shape(anything), description)}

    return {
        **{name: _on_bytes(detect_as(mode)) for mode, name in FILTER_SIGNATURES.items()},
        "recognize": _on_bytes(recognize),
        "embed": _on_bytes(embed_whole),
        "describe": tf.function(describe, [tf.TensorSpec([None], tf.string, "anything")]),
        "detect_in_full": _on_bytes(detect, _FILTER),
        "detect_pixels": _on_pixels(detect, _FILTER),
        "embed_pixels": _on_pixels(embed_whole),
    }


def _on_bytes(function: Callable[..., Outputs], *more_inputs: tf.TensorSpec) -> Callable[..., Outputs]:
    """A signature that decodes each photo for `function`. Where there is an `error`, all other outputs are zeros."""

    def one(data: tf.Tensor, *more: tf.Tensor) -> Outputs:
        photo, error = decode_photo(data)
        found = function(photo, *more)
        outputs = {name: tf.where(error == "", value, tf.zeros_like(value)) for name, value in found.items()}
        return {**outputs, "error": error}

    return tf.function(lambda *batches: _for_each(one, *batches), [_IMAGE_BYTES, *more_inputs])


def _on_pixels(function: Callable[..., Outputs], *more_inputs: tf.TensorSpec) -> Callable[..., Outputs]:
    def one(pixels: tf.Tensor, *more: tf.Tensor) -> Outputs:
        return function(StoredPhoto(pixels), *more)

    return tf.function(lambda *batches: _for_each(one, *batches), [_PIXELS, *more_inputs])


def _for_each(function: Callable[..., Outputs], *batches: tf.Tensor) -> Outputs:
    """Runs one photo at a time, so that a batch needs no more memory than its largest photo."""
    inputs = [tf.TensorSpec(batch.shape[1:], batch.dtype) for batch in batches]
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    outputs = {name: tf.TensorSpec(output.shape, output.dtype) for name, output in traced.structured_outputs.items()}
    return tf.map_fn(
        lambda index: traced(*(batch[index] for batch in batches)),
        tf.range(tf.shape(batches[0])[0]),
        fn_output_signature=outputs,
        parallel_iterations=1,
    )

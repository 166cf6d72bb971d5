"""The signatures of the exported SavedModel."""

from collections.abc import Callable

import tensorflow as tf

from earkit.detection.filter import filter_ears
from earkit.detection.search import Network, search
from earkit.limits import FILTER_SIGNATURES, MAX_EARS, Thresholds
from earkit.resampling import size_of
from earkit.serving.decoding import decode_photo

Outputs = dict[str, tf.Tensor]

_PHOTO = tf.TensorSpec([None, None, 3], tf.uint8)
_IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")


def photo_detector(network: Network, thresholds: Thresholds) -> Callable[[tf.Tensor, tf.Tensor], Outputs]:
    """A function from one photo's pixels and the index of a filter mode to the outputs of `serving_default`."""
    cuts = {"context": thresholds.context, "paper": 0.0, "threshold": thresholds.ear}

    @tf.function(input_signature=[_PHOTO, tf.TensorSpec([], tf.int32)], autograph=False)
    def detect(pixels: tf.Tensor, mode_index: tf.Tensor) -> Outputs:
        candidates, unfinished = search(network, pixels)
        size = tf.cast(size_of(pixels), tf.float32)
        filters = [lambda mode=mode: filter_ears(candidates, size, mode, cuts[mode]) for mode in FILTER_SIGNATURES]
        ears = tf.switch_case(mode_index, filters)
        return {
            "ear_boxes": _padded(ears.boxes),
            "head_boxes": _padded(ears.heads),
            "pan_ear_boxes": _padded(ears.pan_ears),
            "ear_scores": _padded(ears.scores),
            "num_ears": tf.minimum(tf.size(ears.scores), MAX_EARS),
            "truncated": unfinished | (tf.size(ears.scores) > MAX_EARS),
        }

    return detect


def signatures(network: Network, thresholds: Thresholds) -> dict[str, Callable[..., Outputs]]:
    """One signature on encoded bytes per filter mode, and `detect_pixels` for callers that decode for themselves."""
    detect = photo_detector(network, thresholds)
    modes = list(FILTER_SIGNATURES)

    def from_bytes(mode: str) -> Callable[..., Outputs]:
        def one(data: tf.Tensor) -> Outputs:
            pixels, error = decode_photo(data)
            return {**detect(pixels, modes.index(mode)), "error": error}

        return tf.function(lambda image_bytes: _for_each(one, image_bytes), input_signature=[_IMAGE_BYTES])

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels"),
            tf.TensorSpec([None], tf.int32, "filter_mode"),
        ]
    )
    def detect_pixels(pixels: tf.Tensor, filter_mode: tf.Tensor) -> Outputs:
        return _for_each(detect, pixels, filter_mode)

    return {**{name: from_bytes(mode) for mode, name in FILTER_SIGNATURES.items()}, "detect_pixels": detect_pixels}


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


def _padded(values: tf.Tensor) -> tf.Tensor:
    padding = [[0, MAX_EARS]] + [[0, 0]] * (values.shape.rank - 1)
    return tf.ensure_shape(tf.pad(values, padding)[:MAX_EARS], [MAX_EARS, *values.shape[1:]])

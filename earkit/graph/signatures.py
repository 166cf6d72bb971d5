"""The signatures of the exported SavedModel."""

from collections.abc import Callable

import tensorflow as tf

from earkit.core.limits import FILTER_SIGNATURES, MAX_EARS, Thresholds
from earkit.graph.decoding import decode_photo
from earkit.graph.filter import PAPER_BOXES_PER_REGION, filter_ears
from earkit.graph.search import Network
from earkit.graph.stored_photo import StoredPhoto
from earkit.networks.detector import Detector
from earkit.networks.regions import Region
from earkit.papers.detection.network import PaperDetector

Outputs = dict[str, tf.Tensor]
PhotoFunction = Callable[[StoredPhoto, tf.Tensor], Outputs]

_SURE_HEAD_SCORE = 0.9
_PHOTO = StoredPhoto(tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([], tf.int32))
_PIXELS = tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels")
_IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
_FILTER_MODE = tf.TensorSpec([None], tf.int32, "filter_mode")
_FOR_THE_LIBRARY = ("all_head_boxes", "region_boxes", "region_scores")


def photo_detector(detector: Detector | PaperDetector, network: Network, thresholds: Thresholds) -> PhotoFunction:
    """A function from one photo and the index of a filter mode to its ears and heads.

    Args:
        network: the detector's `candidates`, frozen or not.
    """
    # A detector that knows no heads has no context to go by.
    modes = ["threshold" if detector.config.ears_only else mode for mode in FILTER_SIGNATURES]
    cuts = {"context": thresholds.context, "paper": 0.0, "threshold": thresholds.ear}

    @tf.function(input_signature=[_PHOTO, tf.TensorSpec([], tf.int32)], autograph=False)
    def detect(photo: StoredPhoto, mode_index: tf.Tensor) -> Outputs:
        candidates, unfinished = detector.search(network, photo)
        filters = [lambda mode=mode: filter_ears(candidates, photo.box[2:], mode, cuts[mode]) for mode in modes]
        ears = tf.switch_case(mode_index, filters)
        regions = [candidates.best(region, MAX_EARS) for region in Region]
        heads = regions[Region.HEAD]
        return {
            # Rounded as the library rounds them, so that it cuts out the same pixels as `recognize`.
            "ear_boxes": _padded(tf.round(ears.boxes * 10) / 10),
            "all_head_boxes": _padded(heads.where(heads.scores >= _SURE_HEAD_SCORE).boxes),
            "region_boxes": tf.stack([_padded(best.boxes, PAPER_BOXES_PER_REGION) for best in regions]),
            "region_scores": tf.stack([_padded(best.scores, PAPER_BOXES_PER_REGION) for best in regions]),
            "head_boxes": _padded(ears.heads),
            "pan_ear_boxes": _padded(ears.pan_ears),
            "ear_scores": _padded(ears.scores),
            "num_ears": tf.minimum(tf.size(ears.scores), MAX_EARS),
            "truncated": unfinished | (tf.size(ears.scores) > MAX_EARS),
        }

    return detect


def ear_embedder(network: Callable[[tf.Tensor], tf.Tensor], cut: Callable[[tf.Tensor], tf.Tensor]) -> PhotoFunction:
    """A function from one photo and an ear's box to its `embedding`. Takes an `Embedder`'s methods."""

    @tf.function(input_signature=[_PHOTO, tf.TensorSpec([4])], autograph=False)
    def embed(photo: StoredPhoto, box: tf.Tensor) -> Outputs:
        return {"embedding": network(cut(photo.crop(box))[None])[0]}

    return embed


def signatures(detect: PhotoFunction, embed: PhotoFunction, description: str) -> dict[str, Callable[..., Outputs]]:
    """The documented signatures, and those that the library calls on a server and in its own process."""

    def detect_as(mode: str) -> Callable[[StoredPhoto], Outputs]:
        def served(photo: StoredPhoto) -> Outputs:
            found = detect(photo, list(FILTER_SIGNATURES).index(mode))
            return {name: output for name, output in found.items() if name not in _FOR_THE_LIBRARY}

        return served

    def recognize(photo: StoredPhoto) -> Outputs:
        found = detect_as("context")(photo)
        embeddings = _for_each(lambda box: embed(photo, box), found["ear_boxes"][: found["num_ears"]])
        return {**found, "embeddings": _padded(embeddings["embedding"])}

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
        "detect_in_full": _on_bytes(detect, _FILTER_MODE),
        "detect_pixels": _on_pixels(detect, _FILTER_MODE),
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


def _padded(values: tf.Tensor, length: int = MAX_EARS) -> tf.Tensor:
    padding = [[0, length]] + [[0, 0]] * (values.shape.rank - 1)
    return tf.ensure_shape(tf.pad(values, padding)[:length], [length, *values.shape[1:]])

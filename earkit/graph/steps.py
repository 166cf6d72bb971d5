"""The signatures of the LiteRT files: the two networks, and the steps of the search between their calls."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from earkit.core.limits import FILTER_SIGNATURES, Thresholds
from earkit.graph import search
from earkit.graph.filter import Candidates
from earkit.graph.pipeline import Outputs, report
from earkit.networks.embedder import Embedder
from earkit.networks.network import AnyDetector

# A row for each candidate: its box, score and region.
_FOUND = tf.TensorSpec([None, 6], name="found")
_SIZE = tf.TensorSpec([2], name="size")
_LOOK_FIELDS = [4, 2, 1, 4]
_LOOK = tf.TensorSpec([sum(_LOOK_FIELDS)], name="look")
_SIGHT = tf.TensorSpec([3, None, 4], name="boxes"), tf.TensorSpec([3, None], name="scores")


Signatures = dict[str, tf.types.experimental.ConcreteFunction]


def embedder_steps(embedder: Embedder) -> Signatures:
    shape = [*embedder.size[::-1], 3] if embedder.stretches else [None, None, 3]
    return {
        "plan_ear": _traced(lambda size: {"size": embedder.view_size(size)}, tf.TensorSpec([2], tf.int32, "size")),
        "embed": _traced(
            lambda view: embedder.traits(tf.cast(view, tf.float32)), tf.TensorSpec(shape, tf.uint8, "view")
        ),
    }


def detector_steps(detector: AnyDetector, thresholds: Thresholds) -> Signatures:
    def see(view: tf.Tensor) -> Outputs:
        boxes, scores = detector.candidates(view)
        return {"boxes": boxes, "scores": scores}

    def filter_as(mode: str, found: tf.Tensor, size: tf.Tensor) -> Outputs:
        return report(detector, thresholds, mode, _candidates(found), size)

    signatures = {"see": _traced(see, tf.TensorSpec([None, None, 3], tf.uint8, "view"))}
    for number, one_round in enumerate(search.rounds_for(detector.one_look_side), 1):
        signatures[f"plan_{number}"] = _traced(partial(_plan, one_round), _FOUND, _SIZE)
        signatures[f"merge_{number}"] = _traced(partial(_merge, one_round), _FOUND, _LOOK, *_SIGHT)
    for mode in FILTER_SIGNATURES:
        signatures[f"filter_{mode}"] = _traced(partial(filter_as, mode), _FOUND, _SIZE)
    return signatures


def _traced(function: Callable[..., Outputs], *inputs: tf.TensorSpec) -> tf.types.experimental.ConcreteFunction:
    return tf.function(lambda *tensors: function(*tensors), inputs, autograph=False).get_concrete_function()


def _plan(one_round: search.Round, found: tf.Tensor, size: tf.Tensor) -> Outputs:
    looks, truncated = one_round.limited_plan(_candidates(found), tf.pad(size, [[2, 0]]))
    return {"looks": tf.concat(looks, axis=1), "truncated": truncated}


def _merge(one_round: search.Round, found: tf.Tensor, look: tf.Tensor, boxes: tf.Tensor, scores: tf.Tensor) -> Outputs:
    merged = one_round.merge(_candidates(found), search.Look(*tf.split(look, _LOOK_FIELDS)), (boxes, scores))
    columns = [merged.boxes, merged.scores[:, None], tf.cast(merged.regions, tf.float32)[:, None]]
    return {"found": tf.concat(columns, axis=1)}


def _candidates(found: tf.Tensor) -> Candidates:
    return Candidates(found[:, :4], found[:, 4], tf.cast(found[:, 5], tf.int32))

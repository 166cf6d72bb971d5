"""Where in a photo the network looks, and how closely.

The first look takes in the whole photo, shrunk. Heads are large and easy to find, so where one is too small for its
ears to be judged, a closer look zooms in on it. Last, each doubtful ear is looked at again in a mirror. A clear
portrait costs one pass, and a crowd what it needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from earkit.core.limits import MAX_EARS
from earkit.graph import boxes
from earkit.graph.filter import NMS_IOU, Candidates, is_close_up
from earkit.graph.stored_photo import StoredPhoto
from earkit.networks.regions import Region

Network = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_ROUNDS = 4
_SIDE_MULTIPLE = 32
_MAX_VIEW_SIDE = 4096
_FIRST_VIEW_PIXELS = 384 * 288
# Unless the first look finds a subject that it can judge, the whole photo is seen again this much larger.
_FINER_ZOOM = 2.5
_SUBJECT_SCORE = 0.8
# Heads and ears are measured by the side of a square of their area, in pixels of the view.
_SUBJECT_HEAD_SIDE = 64.0
_SUBJECT_EAR_SIDE = 48.0
_JUDGED_HEAD_SIDE = 90.0
_CLOSER_HEAD_SIDE = 128.0
_CLOSER_VIEW_SIDE = 224.0
_CLOSER_HEAD_SCORE = 0.3
_DOUBTFUL_EAR_SCORES = (0.2, 0.98)
_CLOSER_EAR_LENGTH = 64.0
_MIN_CANDIDATE_SCORE = 0.02
_VOTER_IOU = 0.6
_ANY_CANDIDATES = Candidates(tf.TensorShape([None, 4]), tf.TensorShape([None]), tf.TensorShape([None]))


class _Looks(NamedTuple):
    """Windows `[n, 4]` of the photo, the scale `[n]` to see each at, and the box `[n, 4]` it is about, or zeros."""

    windows: tf.Tensor
    scales: tf.Tensor
    subjects: tf.Tensor


def search(network: Network, photo: StoredPhoto) -> tuple[Candidates, tf.Tensor]:
    """The candidates of all regions, and whether there were more closer looks to take than the limit allows.

    Args:
        network: a `Detector.candidates`.
    """
    whole = photo.box
    scale = tf.minimum(tf.sqrt(_FIRST_VIEW_PIXELS / boxes.areas(whole)), 1.0)

    def at_whole(zoom: float, wanted: tf.Tensor | bool) -> _Looks:
        look = (whole[None], tf.minimum(scale * zoom, 1.0)[None], tf.zeros([1, 4]))
        return _Looks(*(field[: tf.cast(wanted, tf.int32)] for field in look))

    # All rounds are turns of one loop, so that the graph holds the network once and loads faster.
    def take_round(number: tf.Tensor, found: Candidates, unfinished: tf.Tensor) -> tuple[tf.Tensor, ...]:
        plans = [
            lambda: at_whole(1.0, True),
            lambda: at_whole(_FINER_ZOOM, ~_has_subject(found, scale) & (scale < 0.75)),
            lambda: _at_small_heads(found, whole, scale),
            lambda: _at_doubtful_ears(found, whole),
        ]
        looks, confirming = tf.switch_case(number, plans), number == _ROUNDS - 1

        def take_look(index: tf.Tensor, known: Candidates) -> tuple[tf.Tensor, Candidates]:
            seen = _look(network, photo, looks.windows[index], looks.scales[index], mirrored=confirming)
            subject = looks.subjects[index]
            return index + 1, tf.cond(
                confirming, lambda: _confirm(known, seen, subject), lambda: _merge(known, seen, subject)
            )

        count = tf.size(looks.scales)
        _, more = tf.while_loop(
            lambda index, _: index < tf.minimum(count, MAX_EARS),
            take_look,
            (0, found),
            (tf.TensorShape([]), _ANY_CANDIDATES),
            parallel_iterations=1,
        )
        return number + 1, more, unfinished | (count > MAX_EARS)

    nothing = Candidates(tf.zeros([0, 4]), tf.zeros([0]), tf.zeros([0], tf.int32))
    shapes = (tf.TensorShape([]), _ANY_CANDIDATES, tf.TensorShape([]))
    return tf.while_loop(lambda number, *_: number < _ROUNDS, take_round, (0, nothing, False), shapes)[1:]


def one_look(network: Network, photo: StoredPhoto, longer_side: int) -> Candidates:
    """As in the paper: the whole photo once, at one size, and every box as the network gives it."""
    whole = photo.box
    found, scores = _see(network, photo, whole, longer_side / tf.reduce_max(whole), mirrored=tf.constant(False))
    regions = tf.repeat(tf.range(len(Region)), tf.shape(scores)[1])
    candidates = Candidates(tf.reshape(found, [-1, 4]), tf.reshape(scores, [-1]), regions)
    return candidates.where(tf.reduce_min(boxes.sizes(candidates.boxes), axis=1) >= 1)


def _at_small_heads(found: Candidates, whole: tf.Tensor, scale: tf.Tensor) -> _Looks:
    heads = found.best(Region.HEAD, tf.size(found.scores))
    small = heads.where((heads.scores >= _CLOSER_HEAD_SCORE) & (_sides(heads) * scale < _JUDGED_HEAD_SIDE))
    return _around(small.boxes, _CLOSER_HEAD_SIDE / _sides(small), whole)


def _at_doubtful_ears(found: Candidates, whole: tf.Tensor) -> _Looks:
    ears = found.best(Region.EAR, tf.size(found.scores))
    low, high = _DOUBTFUL_EAR_SCORES
    doubtful = ears.where((ears.scores >= low) & (ears.scores < high) & ~is_close_up(ears.boxes, whole[2:]))
    return _around(doubtful.boxes, _CLOSER_EAR_LENGTH / tf.reduce_max(boxes.sizes(doubtful.boxes), axis=1), whole)


def _around(subjects: tf.Tensor, scales: tf.Tensor, whole: tf.Tensor) -> _Looks:
    # Slid back into the photo and not cut, so that closer views all have one shape.
    sizes = tf.minimum(_CLOSER_VIEW_SIDE / scales[:, None], whole[2:])
    corners = tf.clip_by_value(boxes.centres(subjects) - sizes / 2, 0, whole[2:] - sizes)
    return _Looks(tf.concat([corners, corners + sizes], axis=1), scales, subjects)


def _confirm(known: Candidates, seen: Candidates, ear: tf.Tensor) -> Candidates:
    """An ear scores no more than it does on second sight. A chance likeness seldom survives a mirror and a zoom."""

    def is_that_ear(candidates: Candidates, min_iou: float) -> tf.Tensor:
        return (candidates.regions == int(Region.EAR)) & (boxes.iou(candidates.boxes, ear[None])[:, 0] > min_iou)

    second = tf.maximum(tf.reduce_max(seen.where(is_that_ear(seen, 0.5)).scores), 0)
    return known._replace(scores=tf.where(is_that_ear(known, NMS_IOU), tf.minimum(known.scores, second), known.scores))


def _merge(known: Candidates, seen: Candidates, head: tf.Tensor) -> Candidates:
    """A look at the whole photo adds to what is known. A look at a head replaces what is known of that head."""

    def on_head(candidates: Candidates) -> tf.Tensor:
        # A neighbour's head may be cut by the view's edge, so heads have to lie nearer than ears.
        reach = boxes.sizes(head) * tf.where(candidates.regions == int(Region.HEAD), 0.3, 0.6)[:, None]
        near = tf.reduce_all(tf.abs(boxes.centres(candidates.boxes) - boxes.centres(head)) <= reach, axis=1)
        return near & (boxes.areas(candidates.boxes) < 3 * boxes.areas(head))

    return _join([known.where(~on_head(known)), seen.where(on_head(seen) | (boxes.areas(head) == 0))])


def _look(network: Network, photo: StoredPhoto, window: tf.Tensor, scale: tf.Tensor, mirrored: tf.Tensor) -> Candidates:
    found, scores = _see(network, photo, window, scale, mirrored)
    return _join([_vote(found[region], scores[region], region) for region in Region])


def _see(
    network: Network, photo: StoredPhoto, window: tf.Tensor, scale: tf.Tensor, mirrored: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The network's boxes and scores for one window, seen at about this scale, in the photo's coordinates."""
    # Stretching a little to the network's stride costs less than padding to it.
    steps = tf.round(boxes.sizes(window) * scale / _SIDE_MULTIPLE)
    view_size = tf.clip_by_value(steps * _SIDE_MULTIPLE, 2 * _SIDE_MULTIPLE, _MAX_VIEW_SIDE)
    start = tf.floor(window[:2])
    end = tf.minimum(tf.math.ceil(window[2:]), photo.box[2:])
    view = photo.view(tf.concat([start, end], axis=0), tf.cast(view_size, tf.int32))
    found, scores = network(tf.cond(mirrored, lambda: tf.reverse(view, [1]), lambda: view))
    x0, y0, x1, y1 = tf.unstack(found, axis=-1)
    found = tf.where(mirrored, tf.stack([view_size[0] - x1, y0, view_size[0] - x0, y1], axis=-1), found)
    found = found * tf.tile((end - start) / view_size, [2]) + tf.tile(start, [2])
    return tf.clip_by_value(found, tf.tile(start, [2]), tf.tile(end, [2])), scores


def _sides(candidates: Candidates) -> tf.Tensor:
    return tf.sqrt(boxes.areas(candidates.boxes))


def _has_subject(found: Candidates, scale: tf.Tensor) -> tf.Tensor:
    """Whether the photo is of someone near: a large head, or a large ear."""
    least = tf.gather([_SUBJECT_HEAD_SIDE, float("inf"), _SUBJECT_EAR_SIDE], found.regions)
    return tf.reduce_any((found.scores >= _SUBJECT_SCORE) & (_sides(found) * scale >= least))


def _vote(found: tf.Tensor, scores: tf.Tensor, region: Region) -> Candidates:
    """Non-maximum suppression, with each survivor moved to the mean of the boxes that agree with it."""
    scores *= tf.cast(tf.reduce_min(boxes.sizes(found), axis=1) >= 1, tf.float32)
    best = tf.image.non_max_suppression(found, scores, tf.size(scores), NMS_IOU, _MIN_CANDIDATE_SCORE)
    votes = scores * tf.cast(boxes.iou(tf.gather(found, best), found) >= _VOTER_IOU, tf.float32)
    means = tf.reduce_sum(votes[..., None] * found, axis=1) / tf.reduce_sum(votes, axis=1, keepdims=True)
    return Candidates(means, tf.gather(scores, best), tf.fill(tf.shape(best), int(region)))


def _join(parts: list[Candidates]) -> Candidates:
    return Candidates(*(tf.concat(field, axis=0) for field in zip(*parts, strict=True)))

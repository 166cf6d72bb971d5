"""Anchors, proposals and RoI pooling for photos of any size. Boxes here are Model Garden's `y0, x0, y1, x1`.

Model Garden's own proposal and pooling layers need static shapes and are written for TPUs. These take their place.
"""

from collections.abc import Mapping

import tensorflow as tf
import tf_keras
from official.vision.ops import anchor, box_ops

from earkit.networks.regions import Region

MIN_LEVEL, MAX_LEVEL = 3, 6
SCALES_PER_LEVEL = 2
# Each region has anchors of its own: its size in strides, and its width over its height. So the proposals of one
# never crowd out another's, and the loss can leave heads alone in a photo whose heads are not labelled.
_ANCHOR_SHAPES = {Region.HEAD: (3.5, 0.85), Region.PAN_EAR: (3.5, 0.7), Region.EAR: (2.2, 0.55)}
ANCHORS_PER_LOCATION = len(Region) * SCALES_PER_LEVEL
# Model Garden's scaling of box offsets in the second stage.
BOX_WEIGHTS = [10.0, 10.0, 5.0, 5.0]

Levels = Mapping[str, tf.Tensor]


def region_anchors(region: Region, size: int) -> Levels:
    """The anchors `[rows, columns, scales * 4]` of one region on a square whose side divides by 64."""
    anchor_size, aspect_ratio = _ANCHOR_SHAPES[region]
    return anchor.Anchor(
        MIN_LEVEL, MAX_LEVEL, SCALES_PER_LEVEL, [aspect_ratio], anchor_size, (size, size)
    ).multilevel_boxes


def anchors_for(features: Levels) -> Levels:
    """All anchors `[1, rows, columns, regions * scales * 4]` of feature maps whose size is known only at run time."""
    with tf.init_scope():
        corner_cells = [region_anchors(region, 2**MAX_LEVEL) for region in Region]
        first = {level: tf.concat([cells[level][0, 0] for cells in corner_cells], 0).numpy() for level in features}
    anchors = {}
    for level, feature_map in features.items():
        rows, columns = (tf.range(tf.shape(feature_map)[axis], dtype=tf.float32) * 2 ** int(level) for axis in (1, 2))
        is_y = tf.constant([1.0, 0.0] * 2 * ANCHORS_PER_LOCATION)
        anchors[level] = (first[level] + rows[:, None, None] * is_y + columns[:, None] * (1 - is_y))[None]
    return anchors


def by_region(levels: Levels, values_per_anchor: int) -> tf.Tensor:
    """Maps `[batch, rows, columns, regions * scales * values]` as one `[batch, regions, anchors, values]`."""
    parts = [
        tf.reshape(levels[level], [tf.shape(levels[level])[0], -1, len(Region), SCALES_PER_LEVEL * values_per_anchor])
        for level in sorted(levels)
    ]
    joined = tf.transpose(tf.cast(tf.concat(parts, axis=1), tf.float32), [0, 2, 1, 3])
    return tf.reshape(joined, [tf.shape(joined)[0], len(Region), -1, values_per_anchor])


def best_proposals(
    box_outputs: Levels, score_outputs: Levels, anchors: Levels, per_region: int, min_score: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Boxes `[batch, 3 * per_region, 4]`, best first and padded with zeros, and how many each photo has."""
    scores = tf.sigmoid(by_region(score_outputs, 1)[..., 0])
    # Ranking takes time by the number asked for, and in most photos few anchors pass.
    passing = tf.reduce_max(tf.reduce_sum(tf.cast(scores > min_score, tf.int32), axis=-1))
    scores, best = tf.math.top_k(scores, k=tf.clip_by_value(passing, 1, 4 * per_region))
    encoded = tf.gather(by_region(box_outputs, 4), best, batch_dims=2)
    best_anchors = tf.gather(by_region(anchors, 4)[0], tf.transpose(best, [1, 0, 2]), batch_dims=1)
    boxes = box_ops.decode_boxes(encoded, tf.transpose(best_anchors, [1, 0, 2, 3]))
    kept = tf.image.combined_non_max_suppression(
        tf.transpose(boxes, [0, 2, 1, 3]),
        tf.transpose(scores, [0, 2, 1]),
        max_output_size_per_class=per_region,
        max_total_size=len(Region) * per_region,
        iou_threshold=0.7,
        score_threshold=min_score,
        clip_boxes=False,
    )
    return kept.nmsed_boxes, kept.valid_detections


class RegionProposer(tf_keras.layers.Layer):
    """`best_proposals` in the place of Model Garden's RoI generator."""

    def __init__(self, per_region: int) -> None:
        super().__init__(dtype="float32")
        self._per_region = per_region

    def call(
        self, box_outputs: Levels, score_outputs: Levels, anchors: Levels, image_shape: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        boxes, counts = best_proposals(box_outputs, score_outputs, anchors, self._per_region, min_score=0.0)
        return tf.ensure_shape(boxes, [image_shape.shape[0], len(Region) * self._per_region, 4]), counts


class ContextAligner(tf_keras.layers.Layer):
    """RoIAlign on a window somewhat wider than the box, so that the head sees both sides of each edge."""

    _SIZE = 7
    _WIDENING = 1.3
    # Boxes with a side from these lengths on are read from the next coarser level.
    _LEVEL_STARTS = (80.0, 160.0)

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def call(self, features: Levels, boxes: tf.Tensor) -> tf.Tensor:
        """Pools boxes `[batch, n, 4]` to `[batch, n, 7, 7, channels]`."""
        batch, count = tf.shape(boxes)[0], tf.shape(boxes)[1]
        flat = tf.reshape(tf.stop_gradient(boxes), [-1, 4])
        centres, sizes = (flat[:, :2] + flat[:, 2:]) / 2, flat[:, 2:] - flat[:, :2]
        reach = sizes * (self._WIDENING * (self._SIZE - 1) / self._SIZE / 2)
        windows = tf.concat([centres - reach, centres + reach], axis=1)
        steps_up = tf.reduce_sum(tf.cast(sizes[:, :1] * sizes[:, 1:] >= tf.square(self._LEVEL_STARTS), tf.int32), 1)
        groups = tf.dynamic_partition(tf.range(batch * count), steps_up, len(self._LEVEL_STARTS) + 1)
        pooled = []
        for level, group in enumerate(groups, MIN_LEVEL):
            feature_map = features[str(level)]
            last_cell = tf.cast(tf.maximum(tf.tile(tf.shape(feature_map)[1:3], [2]) - 1, 1), tf.float32)
            cells = tf.gather(windows, group) / 2**level - 0.5
            pooled.append(tf.image.crop_and_resize(feature_map, cells / last_cell, group // count, [self._SIZE] * 2))
        shape = [self._SIZE, self._SIZE, pooled[0].shape[-1]]
        stitched = tf.reshape(tf.dynamic_stitch(groups, pooled), [batch, count, *shape])
        return tf.ensure_shape(stitched, [*boxes.shape[:2], *shape])

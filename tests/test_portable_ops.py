"""Our forms of ops that LiteRT lacks, against TensorFlow's and Model Garden's."""

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from official.vision.ops import box_ops

from earkit.networks import proposals
from earkit.networks.regions import Region


def test_anchors_made_at_run_time_are_model_gardens():
    by_region = [proposals.region_anchors(region, 192) for region in Region]
    maps = {level: tf.concat([anchors[level] for anchors in by_region], -1)[None, :2] for level in by_region[0]}
    expected = np.concatenate([np.reshape(maps[level], [-1, 4]) for level in sorted(maps)])
    np.testing.assert_allclose(proposals.anchors_at(tf.range(len(expected)), maps), expected, atol=1e-3)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_decoding_and_pooling_are_the_stock_ones(seed):
    random = np.random.default_rng(seed)
    corners, sizes = random.uniform(-30, 200, (2, 9, 2)), random.uniform(5, 260, (2, 9, 2))
    boxes, offsets = np.float32(np.dstack([corners, corners + sizes])), np.float32(random.normal(0, 2, (2, 9, 4)))
    np.testing.assert_allclose(proposals.decode_boxes(offsets, boxes), box_ops.decode_boxes(offsets, boxes), atol=0.02)

    maps = {str(level): np.float32(random.random((2, 256 >> level, 320 >> level, 5))) for level in (3, 4, 5)}
    pooled = proposals.ContextAligner()(tf.nest.map_structure(tf.constant, maps), tf.constant(boxes))
    for photo, box in np.ndindex(2, 9):
        level = 3 + sum(sizes[photo, box].prod() >= side**2 for side in (80, 160))
        centre, reach = corners[photo, box] + sizes[photo, box] / 2, sizes[photo, box] * 1.3 * 3 / 7
        cells = np.hstack([centre - reach, centre + reach]) / 2**level - 0.5
        window = cells / np.tile(np.subtract(maps[str(level)].shape[1:3], 1), 2)
        expected = tf.image.crop_and_resize(maps[str(level)], [window], [photo], [7, 7])[0]
        np.testing.assert_allclose(pooled[photo, box], expected, atol=1e-3)

"""The embedder's training batches: ear crops as a detector might have cut them from other photos of that person."""

from collections.abc import Sequence

import cv2
import numpy as np
import tensorflow as tf

from earkit.recognition.cutting import cut_ear
from earkit.training.datasets import Dataset, endless_mix
from earkit.training.photometric import log_uniform, occlude, vary_appearance

# How far each edge of the box strays, as a share of the ear's size.
_EDGE_JITTER = 0.05


def subjects_of(dataset: Dataset) -> list[bytes]:
    names = dataset.examples().map(lambda example: example["subject"]).batch(4096)
    return sorted({name for batch in names.as_numpy_iterator() for name in batch})


def training_batches(
    datasets: Sequence[Dataset], subjects: Sequence[list[bytes]], size: tuple[int, int], batch_size: int, seed: int
) -> tf.data.Dataset:
    """Endless batches of ears and their classes. The `subjects` of two datasets are never taken for the same people."""
    classes = {
        key: number for number, key in enumerate((i, name) for i, names in enumerate(subjects) for name in names)
    }

    def vary(jpeg: bytes, dataset: int, subject: bytes, draw: int) -> tuple[np.ndarray, np.int32]:
        return vary_ear(jpeg, size[1], np.random.default_rng(int(draw))), np.int32(classes[int(dataset), subject])

    def prepare(example: dict[str, tf.Tensor], draw: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        fields = [example["image"], example["dataset"], example["subject"], draw]
        pixels, label = tf.numpy_function(vary, fields, [tf.uint8, tf.int32])
        return cut_ear(tf.ensure_shape(pixels, [None, None, 3]), size), tf.ensure_shape(label, [])

    examples = tf.data.Dataset.zip(endless_mix(datasets, seed), tf.data.Dataset.random(seed + 1))
    return examples.map(prepare).batch(batch_size, drop_remainder=True).prefetch(2)


def vary_ear(jpeg: bytes, input_height: int, random: np.random.Generator) -> np.ndarray:
    """The crop mirrored, turned, seen from a little aside, cut loosely or tightly, shrunk, covered and relit."""
    source = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
    height = min(source.shape[0], input_height * 1.25)
    if random.random() < 0.25:
        height = min(height, log_uniform(random, 28, input_height))
    if height < source.shape[0]:
        shrunk = np.ceil(np.array(source.shape[1::-1]) * height / source.shape[0]).astype(int)
        source = cv2.resize(source, shrunk.tolist(), interpolation=cv2.INTER_AREA)

    radii = np.array(source.shape[1::-1]) / 2
    angle = np.radians(random.normal(0, 12))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    # The box of the turned ellipse, whose corners then stray together (a loose box) and alone (another viewpoint).
    reach = np.sqrt(radii**2 @ (turn**2).T)
    edges = np.array([-1, -1, 1, 1]) * (1 + random.normal(-0.02, 0.05)) + 2 * random.normal(0, _EDGE_JITTER, 4)
    corners = (edges[[[0, 1], [2, 1], [2, 3], [0, 3]]] + random.normal(0, 0.05, (4, 2))) * reach @ turn + radii
    if random.random() < 0.5:
        corners = corners[[1, 0, 3, 2]]
    # At least the input's height, as two interpolations of a small crop would blur it more than serving does.
    size = np.ceil(reach * max(2, input_height / reach[1])).clip(1, 2 * input_height).astype(int)
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    warp = cv2.getPerspectiveTransform((corners - 0.5).astype(np.float32), (frame - 0.5).astype(np.float32))
    warped = cv2.warpPerspective(source, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    pixels = cv2.cvtColor(warped, cv2.COLOR_BGR2RGB)
    if random.random() < 0.2:
        occlude(pixels, np.array([0, 0, *size]), random)
    return vary_appearance(pixels, random)

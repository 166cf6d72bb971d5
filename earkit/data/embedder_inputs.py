"""The embedder's training batches: ear crops as a detector might have cut them from other photos of that person."""

from collections.abc import Sequence

import cv2
import numpy as np
import tensorflow as tf

from earkit.data.datasets import Dataset, Share, endless_mix
from earkit.data.photometric import log_uniform, occlude, vary_appearance
from earkit.networks.alignment import GLIMPSE_SIZE, to_pixels
from earkit.networks.cutting import cut_ear

# Standard deviations: of the turn, and of the scale, shear and shift along each axis.
_TURN_DEGREES = 18
_VIEW_JITTER = np.array([[0.075, 0.025, 0.075], [0.025, 0.075, 0.075]])


def subjects_of(dataset: Dataset) -> list[bytes]:
    names = dataset.examples().map(lambda example: example["subject"]).batch(4096)
    return sorted({name for batch in names.as_numpy_iterator() for name in batch})


def training_batches(
    datasets: Sequence[Dataset], subjects: Sequence[list[bytes]], size: tuple[int, int], share: Share
) -> tf.data.Dataset:
    """Endless batches of two views of each ear, and its class. Two datasets' `subjects` are never the same people."""
    classes = {
        key: number for number, key in enumerate((i, name) for i, names in enumerate(subjects) for name in names)
    }

    def vary(jpeg: bytes, dataset: int, subject: bytes, draw: int) -> tuple[np.ndarray | np.int32, ...]:
        crop, random = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.random.default_rng(int(draw))
        crop = cv2.cvtColor(np.asarray(crop), cv2.COLOR_BGR2RGB)
        second = vary_ear(crop, (2 * GLIMPSE_SIZE[0], 2 * GLIMPSE_SIZE[1]), random)
        return *vary_ear(crop, size, random), *second, np.int32(classes[int(dataset), subject])

    def prepare(example: dict[str, tf.Tensor], draw: tf.Tensor) -> dict[str, tf.Tensor]:
        fields = [example["image"], example["dataset"], example["subject"], draw]
        *views, person = tf.numpy_function(vary, fields, [tf.uint8, tf.float32] * 2 + [tf.int32])
        ear, ear_view, second, second_view = map(tf.ensure_shape, views, [[None, None, 3], [3, 3]] * 2)
        return {
            "ear": cut_ear(ear, size),
            "ear_view": ear_view,
            "glimpse": cut_ear(second, GLIMPSE_SIZE),
            "glimpse_view": second_view,
            "person": tf.ensure_shape(person, []),
        }

    return endless_mix(datasets, share).map(prepare).batch(share.batch_size, drop_remainder=True).prefetch(2)


def vary_ear(crop: np.ndarray, size: tuple[int, int], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The crop mirrored, turned, cut loosely or tightly, shrunk, covered and relit, at `size`.

    Also returns the 3x3 matrix from its coordinates to the crop's, both from -1 to 1.
    """
    view = _random_view(crop.shape[1] / crop.shape[0], random)
    height = log_uniform(random, 32, size[1]) if random.random() < 0.12 else size[1] * 1.5
    if height < crop.shape[0]:
        shrunk = np.ceil(np.array(crop.shape[1::-1]) * height / crop.shape[0]).astype(int)
        crop = cv2.resize(crop, shrunk.tolist(), interpolation=cv2.INTER_AREA)
    warp = to_pixels(*crop.shape[1::-1]) @ view @ np.linalg.inv(to_pixels(*size))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(crop, warp[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if random.random() < 0.2:
        occlude(pixels, np.array([0, 0, *size]), random)
    return vary_appearance(pixels, random), view.astype(np.float32)


def _random_view(aspect: float, random: np.random.Generator) -> np.ndarray:
    radii, angle = np.array([aspect, 1]), np.radians(random.normal(0, _TURN_DEGREES))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    # The box of the turned ellipse, whose edges then stray together (a loose box) and alone.
    box = turn * np.sqrt(radii**2 @ turn**2) / radii[:, None]
    stray = np.eye(2, 3) * random.normal(0.98, 0.05) + random.normal(0, _VIEW_JITTER)
    stray[:, 0] *= random.choice([-1, 1])
    return np.vstack([box @ stray, [0, 0, 1]])

"""The detection paper's own network (Zhang and Mu 2017, section 3.2). Inner boxes are `y0, x0, y1, x1`."""

import dataclasses
import itertools

import tensorflow as tf
import tf_keras
from official.vision.ops import box_ops

from earkit.graph import search
from earkit.graph.filter import Candidates
from earkit.graph.stored_photo import StoredPhoto
from earkit.networks import backbones, vgg
from earkit.networks.proposals import BOX_WEIGHTS
from earkit.networks.regions import Region

STRIDE = 16
PROPOSALS = 300
_SHAPES = [(side / ratio**0.5, side * ratio**0.5) for side, ratio in itertools.product((128, 256, 512), (0.5, 1, 2))]
_BEFORE_SUPPRESSION = 6000


@dataclasses.dataclass(frozen=True)
class PaperConfig:
    """What fixes the shapes of the weights, and what they were taught.

    Attributes:
        photo_side: the longer side that every photo is scaled to.
    """

    backbone: str = "vgg16"
    photo_side: int = 832
    ears_only: bool = False
    architecture: str = "paper"


class PaperDetector(tf_keras.Model):
    """A proposal network and Fast R-CNN on one shared feature map."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config = config
        layers, small = tf_keras.layers, tf_keras.initializers.RandomNormal
        self.backbone = backbones.build_backbone(config.backbone, levels="4")
        self.proposer = tf_keras.Sequential(
            [
                layers.Conv2D(512, 3, padding="same", activation="relu", kernel_initializer=small(stddev=0.01)),
                # A score and four offsets for each anchor.
                layers.Conv2D(5 * len(_SHAPES), 1, kernel_initializer=small(stddev=0.01), dtype="float32"),
            ]
        )
        self.top = vgg.dense_layers() if config.backbone == "vgg16" else vgg.dense_layers(256)
        self.classifier = layers.Dense(len(Region) + 1, kernel_initializer=small(stddev=0.01), dtype="float32")
        self.regressor = layers.Dense(4 * (len(Region) + 1), kernel_initializer=small(stddev=0.001), dtype="float32")
        # Makes the variables.
        tf.function(self.candidates, autograph=False).get_concrete_function(tf.TensorSpec([64, 64, 3]))

    def propose(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each anchor's logit `[batch, rows, columns, 9]` and offsets `[batch, rows, columns, 36]`."""
        return tuple(tf.split(self.proposer(features), [len(_SHAPES), 4 * len(_SHAPES)], axis=3))

    def best_proposals(self, features: tf.Tensor) -> tf.Tensor:
        """`[batch, 300, 4]`, padded with zeros."""
        logits, offsets = self.propose(features)
        batch, rows, columns = tf.unstack(tf.shape(features)[:3])
        boxes = box_ops.decode_boxes(
            tf.reshape(offsets, [batch, -1, 4]), tf.reshape(anchors(rows, columns), [1, -1, 4])
        )
        boxes = tf.clip_by_value(boxes, 0, tf.cast(tf.stack([rows, columns] * 2) * STRIDE, tf.float32))
        logits = tf.reshape(logits, [batch, -1])
        logits, best = tf.math.top_k(logits, tf.minimum(_BEFORE_SUPPRESSION, tf.shape(logits)[1]))
        boxes, scores = tf.gather(boxes, best, batch_dims=1)[:, :, None], tf.sigmoid(logits)[..., None]
        kept = tf.image.combined_non_max_suppression(boxes, scores, PROPOSALS, PROPOSALS, 0.7, clip_boxes=False)
        return tf.ensure_shape(kept.nmsed_boxes, [features.shape[0], PROPOSALS, 4])

    def classify(self, features: tf.Tensor, rois: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Softmax logits `[batch, n, 4]`, the background's first, and each class's offsets `[batch, n, 16]`."""
        last_cell = tf.cast(tf.maximum(tf.tile(tf.shape(features)[1:3], [2]) - 1, 1), tf.float32)
        windows = tf.clip_by_value((tf.reshape(rois, [-1, 4]) / STRIDE - 0.5) / last_cell, 0, 1)
        photos = tf.repeat(tf.range(tf.shape(rois)[0]), rois.shape[1])
        crops = tf.image.crop_and_resize(tf.cast(features, tf.float32), windows, photos, [14, 14])
        vectors = self.top(tf.nn.max_pool2d(crops, 2, 2, "VALID"), training=training)
        vectors = tf.reshape(vectors, [-1, rois.shape[1], vectors.shape[-1]])
        return self.classifier(vectors), self.regressor(vectors)

    def candidates(self, pixels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `Detector.candidates`."""
        features = self.backbone(backbones.normalise(pixels[None]))["4"]
        rois = self.best_proposals(features)
        logits, offsets = self.classify(features, rois)
        offsets = tf.reshape(offsets, [PROPOSALS, len(Region) + 1, 4])[:, 1:]
        boxes = box_ops.decode_boxes(offsets, rois[0, :, None], BOX_WEIGHTS)
        return tf.transpose(tf.gather(boxes, [1, 0, 3, 2], axis=2), [1, 0, 2]), tf.transpose(
            tf.nn.softmax(logits)[0, :, 1:]
        )

    def search(self, network: search.Network, photo: StoredPhoto) -> tuple[Candidates, tf.Tensor]:
        return search.one_look(network, photo, self.config.photo_side), tf.constant(False)


def anchors(rows: int | tf.Tensor, columns: int | tf.Tensor) -> tf.Tensor:
    """`[rows, columns, 36]`: three scales by three ratios around the centre of each cell."""
    y, x = tf.meshgrid(
        *((tf.range(count, dtype=tf.float32) + 0.5) * STRIDE for count in (rows, columns)), indexing="ij"
    )
    reaches = [side / 2 * sign for shape in _SHAPES for sign in (-1, 1) for side in shape]
    return tf.stack([y, x] * 2 * len(_SHAPES), axis=2) + reaches

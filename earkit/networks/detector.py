"""Model Garden's Faster R-CNN with the classes head, pan-ear region and ear."""

import dataclasses
from pathlib import Path
from typing import Any

import tensorflow as tf
from official.vision.modeling import maskrcnn_model
from official.vision.modeling.decoders import fpn
from official.vision.modeling.heads import dense_prediction_heads, instance_heads
from official.vision.modeling.layers import roi_sampler
from official.vision.ops import box_ops

from earkit.graph import search
from earkit.networks import backbones, proposals, weights
from earkit.networks.regions import Region
from earkit.papers.detection.network import PaperConfig, PaperDetector

_PROPOSALS_PER_REGION = 100
_MIN_PROPOSAL_SCORE = 0.05


@dataclasses.dataclass(frozen=True)
class DetectorConfig:
    """What fixes the shapes of the weights, and what they were taught.

    Attributes:
        ears_only: a traditional Faster R-CNN, to which heads and pan-ear regions are background.
    """

    backbone: str = "mobilenet_v4_small"
    pyramid_channels: int = 64
    head_units: int = 256
    ears_only: bool = False


class Detector(maskrcnn_model.MaskRCNNModel):
    """Called as Model Garden's model is in training; `candidates` is for inference."""

    search = staticmethod(search.search)

    def __init__(self, config: DetectorConfig) -> None:
        norm = {"norm_momentum": backbones.NORM_MOMENTUM, "norm_epsilon": backbones.NORM_EPSILON}
        levels = {"min_level": proposals.MIN_LEVEL, "max_level": proposals.MAX_LEVEL}
        backbone = backbones.build_backbone(config.backbone)
        feature_shapes = {level: output.shape for level, output in backbone.output.items()}
        super().__init__(
            backbone=backbone,
            decoder=fpn.FPN(
                feature_shapes, num_filters=config.pyramid_channels, use_keras_layer=True, **levels, **norm
            ),
            rpn_head=dense_prediction_heads.RPNHead(
                num_anchors_per_location=proposals.ANCHORS_PER_LOCATION,
                num_filters=config.pyramid_channels,
                **levels,
                **norm,
            ),
            detection_head=instance_heads.DetectionHead(len(Region) + 1, fc_dims=config.head_units, **norm),
            roi_generator=proposals.RegionProposer(per_region=32),
            roi_sampler=roi_sampler.ROISampler(num_sampled_rois=80, foreground_fraction=0.5, dtype="float32"),
            roi_aligner=proposals.ContextAligner(),
            detection_generator=None,
        )
        self.config = config
        # Makes the variables.
        tf.function(self.candidates, autograph=False).get_concrete_function(tf.TensorSpec([64, 64, 3]))

    def _run_frcnn_head(self, **arguments: Any) -> tuple[Any, ...]:
        # Model Garden does not return the sampled boxes, and the loss needs to know where they lie.
        results = super()._run_frcnn_head(**arguments)
        arguments["model_outputs"]["rois"] = results[-1]
        return results

    def candidates(self, pixels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes `[3, n, 4]` as `x0, y0, x1, y1` and their scores `[3, n]`, by region and before any suppression.

        Args:
            pixels: RGB from 0 to 255, `[height, width, 3]`, with sides that divide by 32.
        """
        features = self.decoder(self.backbone(backbones.normalise(pixels[None]), training=False), training=False)
        score_outputs, box_outputs = self.rpn_head(features, training=False)
        rois, counts = proposals.best_proposals(
            box_outputs, score_outputs, proposals.anchors_for(features), _PROPOSALS_PER_REGION, _MIN_PROPOSAL_SCORE
        )
        # Batch norm takes no empty batch, so the first row of padding may stay; it scores nothing.
        boxes, scores = self._classify(features, rois[0, : tf.maximum(counts[0], 1)])
        # A second round on the corrected boxes tightens them, and scores what will really be reported.
        boxes, scores = self._classify(features, tf.gather(boxes, tf.argmax(scores, axis=1), batch_dims=1))
        scores *= tf.cast(counts[0] > 0, tf.float32)
        return tf.transpose(tf.gather(boxes, [1, 0, 3, 2], axis=2), [1, 0, 2]), tf.transpose(scores)

    def _classify(self, features: proposals.Levels, rois: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Model Garden's head needs a fixed number of boxes per photo but not of photos, so each box poses as one.
        pooled = self.roi_aligner(features, rois[None])[0, :, None]
        logits, offsets = (tf.cast(output, tf.float32) for output in self.detection_head[0](pooled, training=False))
        offsets = tf.reshape(offsets, [-1, len(Region) + 1, 4])[:, 1:]
        return box_ops.decode_boxes(offsets, rois[:, None], proposals.BOX_WEIGHTS), tf.sigmoid(logits[:, 0, 1:])


def load_detector(file: Path) -> Detector | PaperDetector:
    if weights.read_header(file)["config"].get("architecture") == "paper":
        detector = PaperDetector(weights.read_config(file, PaperConfig))
    else:
        detector = Detector(weights.read_config(file, DetectorConfig))
    weights.load_weights(detector, file)
    return detector

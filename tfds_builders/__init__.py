"""TFDS builders of ear databases. Importing the package registers them."""

from tfds_builders.awe_w import AweW
from tfds_builders.ear_boxes import EarBoxes

__all__ = ["AweW", "EarBoxes"]

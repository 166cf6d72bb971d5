"""TFDS builders of ear databases. Importing the package registers them."""

from earkit.extras import require_train_extra

require_train_extra()

from tfds_builders.ami import Ami
from tfds_builders.awe import Awe
from tfds_builders.awe_w import AweW
from tfds_builders.ear_boxes import EarBoxes
from tfds_builders.ear_identities import EarIdentities
from tfds_builders.earvn import Earvn
from tfds_builders.iitd import Iitd

__all__ = ["Ami", "Awe", "AweW", "EarBoxes", "EarIdentities", "Earvn", "Iitd"]

"""TFDS builders of ear databases. Importing the package registers them."""

from earkit.core.extras import require_train_extra

require_train_extra()

from tfds_builders.ami import Ami
from tfds_builders.awe import Awe
from tfds_builders.awe_w import AweW
from tfds_builders.cfp import Cfp
from tfds_builders.ear_boxes import EarBoxes
from tfds_builders.ear_identities import EarIdentities
from tfds_builders.earvn import Earvn
from tfds_builders.iitd import Iitd
from tfds_builders.kdef import Kdef
from tfds_builders.lfw import LfwEars
from tfds_builders.london import London
from tfds_builders.pointing04 import Pointing04
from tfds_builders.ubear import Ubear
from tfds_builders.und import Und
from tfds_builders.ustb import Ustb
from tfds_builders.ustb_helloear import UstbHelloear
from tfds_builders.webear import Webear
from tfds_builders.wput import Wput

__all__ = [
    "Ami",
    "Awe",
    "AweW",
    "Cfp",
    "EarBoxes",
    "EarIdentities",
    "Earvn",
    "Iitd",
    "Kdef",
    "LfwEars",
    "London",
    "Pointing04",
    "Ubear",
    "Und",
    "Ustb",
    "UstbHelloear",
    "Webear",
    "Wput",
]

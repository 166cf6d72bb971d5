"""UBEAR."""

import functools
import re

from earkit.core.errors import EarkitError
from tfds_builders.ear_boxes import EarBoxes
from tfds_builders.readers.masks import read_mask
from tfds_builders.source_builder import Drafts, Example, Part

_NAME = r"[^/]*?(s_\d+_\d+_[lr]_\d+_[mf]_([a-z])_\d+)[^/]*"
_MASK = re.compile(r"mask|ground[\W_]*truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_VERSION = r"(?:^|/)[^/]*(?<!\d)1[._]([01])(?!\d)[^/]*/"


class Ubear(EarBoxes):
    """Reads names such as `S_005_2_L_21_M_D_104.tiff`, whose last letter is the pose.

    A mask has its photo's name, and `mask`, `ground truth` or `gt` in its name or its folder's. Without any mask, box
    files are read as by `ear_boxes`.
    """

    DESCRIPTION = "Grey profile frames of moving people with ear masks. The detection paper tests on both versions."
    TERMS = "Those of the University of Beira Interior, which gives it out on request."
    CITATION = """@inproceedings{raposo2011ubear,
  title={UBEAR: A dataset of ear images captured on-the-move in uncontrolled conditions},
  author={Raposo, Rui and Hoyle, Edmundo and Peixinho, Adolfo and Proen{\\c{c}}a, Hugo},
  booktitle={IEEE Workshop on Computational Intelligence in Biometrics and Identity Management},
  year={2011}
}"""
    MANUAL_DOWNLOAD_INSTRUCTIONS = """Ask the SOCIA Lab of the University of Beira Interior.
    Put the versions in manual_dir as ubear/1.0 and ubear/1.1, each with a folder of masks."""
    BUILDER_CONFIGS = (
        Part("all", 9121),
        Part("1.0", 4497, r"(.*\D)?1[._]0(\D.*)?"),
        Part("1.1", 4624, r"(.*\D)?1[._]1(\D.*)?"),
    )
    DEFAULT_SPLIT = "test"

    def _drafts(self) -> Drafts:
        if not any(map(_MASK.search, self.source.photos())):
            return super()._drafts()
        photos, masks = [], {}
        for file, match in self._photos_like(_NAME, "S_005_2_L_21_M_D_104.tiff"):
            key = (*re.findall(_VERSION, file)[-1:], match[1].lower())
            if _MASK.search(file):
                masks[key] = file
            else:
                photos.append((file, key))
                self.conditions[file] = {"pose": match[2].lower()}
        if not photos:
            raise self.source.layout_error("photos without `mask`, `ground truth` or `gt` in their path")
        self.problems += [
            f"{masks[key]}: a mask without a photo" for key in sorted(masks.keys() - dict(photos).values())
        ]
        return {"test": [(photo, functools.partial(self._from_mask, photo, masks.get(key))) for photo, key in photos]}

    def _from_mask(self, photo: str, mask: str | None) -> Example:
        if mask is None:
            raise EarkitError("expected a mask of the same name")
        return self._example(photo, read_mask(self.source.read_bytes(mask)), heads_labelled=False)

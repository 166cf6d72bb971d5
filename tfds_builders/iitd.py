"""The IIT Delhi Ear Database."""

from typing import Any

from tfds_builders.recognition_builder import Identity, RecognitionBuilder
from tfds_builders.source_builder import Recipe


class Iitd(RecognitionBuilder):
    """Reads names such as `raw/001_1.bmp`, and leaves the database's own processed copies alone."""

    DESCRIPTION = "493 grey close-ups of 125 people from IIT Delhi, all in the validation split."
    TERMS = "Non-commercial research."
    CITATION = """@article{kumar2012automated,
  title={Automated human identification using ear imaging},
  author={Kumar, Ajay and Wu, Chenye},
  journal={Pattern Recognition},
  year={2012}
}"""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(cropped=False, **kwargs)

    def _recipes(self) -> dict[str, list[Recipe]]:
        photos = self._photos_like(r"(\d+)_(\d+)\.\w+", "raw/001_1.bmp")
        raw = [(photo, match) for photo, match in photos if "processed" not in photo.lower().split("/")]
        return {"validation": [self._recipe(photo, Identity(match[1], frame=int(match[2]))) for photo, match in raw]}

"""What the formats with one label file per photo share."""

from collections.abc import Callable

from earkit.core.errors import EarkitError
from tfds_builders.readers.labels import LabelSet, PhotoLabels
from tfds_builders.readers.photo_index import AmbiguousPhotoError, PhotoIndex, place_of


def read_per_photo(files: list[str], photos: PhotoIndex, read: Callable[[str], PhotoLabels]) -> LabelSet:
    """Labelling tools write no file for a photo with nothing to find."""
    labels, places, read_from = LabelSet(), set(map(place_of, files)), dict[str, str]()
    for file in files:
        try:
            photo = photos.labelled_by(file, places)
        except AmbiguousPhotoError as error:
            labels.photos |= {photo: PhotoLabels(problem=str(error)) for photo in error.photos}
            continue
        except EarkitError as error:
            labels.problems.append(str(error))
            continue
        try:
            entry = read(file)
        except EarkitError as error:
            entry = PhotoLabels(problem=str(error))
        if labels.photos.setdefault(photo, entry) != entry:
            labels.photos[photo] = PhotoLabels(problem=f"{read_from.get(photo, 'another file')} and {file} disagree")
        read_from[photo] = file
        labels.classes.update(name for name, _ in entry.boxes + entry.ignored)
    if labels.photos:
        labels.photos = {photo: labels.photos.get(photo, PhotoLabels()) for photo in photos.photos}
    return labels

"""Anyone's own photos of known people."""

import collections
from pathlib import PurePosixPath

from earkit.core.people import only_groups
from earkit.core.text import composed
from tfds_builders.readers.identity_list import Identity
from tfds_builders.readers.splits import split_named, split_of
from tfds_builders.recognition_builder import RecognitionBuilder
from tfds_builders.source_builder import Draft, Drafts


class EarIdentities(RecognitionBuilder):
    """A folder per person, or a CSV list with the columns `image` and `subject`."""

    DESCRIPTION = "Ears of known people, from a folder per person or a CSV list."
    TERMS = "Those of the photos."

    def _drafts(self) -> Drafts:
        # A list that was meant to name the people must not give way to folders that do not.
        has_table = self.source.with_suffix(".csv", ".tsv")
        if drafts := self._listed() if has_table else self._from_folders():
            return drafts
        expected = "a CSV list with the columns image and subject" if has_table else "a folder of photos per person"
        raise self.source.layout_error(expected + (f" ({self.problems[0]})" if self.problems else ""))

    def _from_folders(self) -> Drafts:
        paths = {
            photo: [folder for folder in PurePosixPath(photo).parent.parts if not split_named(folder)]
            for photo in self.source.photos()
        }
        # People are the first level of folders that tells photos apart; below that, folders are their own.
        depth = 0
        while deeper := [folders for folders in paths.values() if len(folders) > depth]:
            all_in_one = len({tuple(folders[: depth + 1]) for folders in deeper}) == 1
            if not all_in_one and not only_groups(folders[depth:] for folders in deeper):
                break
            depth += 1
        splits: dict[str, list[Draft]] = collections.defaultdict(list)
        for photo, folders in paths.items():
            if len(folders) > depth:
                splits[split_of(photo)].append(self._draft(photo, Identity(composed(folders[depth]))))
            else:
                self.problems.append(f"{photo}: expected it in one of at least two people's folders")
        return splits

"""Writing a split's examples in their order, as they come.

TFDS's own writers sort up to a gigabyte of examples in memory, or need the number of files beforehand.
"""

import itertools
from collections.abc import Iterable, Iterator

import tensorflow_datasets as tfds

_SHARD_BYTES = 64 << 20


def write_split(
    examples: Iterable[bytes], template: tfds.core.ShardedFileTemplate, writer: tfds.core.ExampleWriter
) -> tfds.core.SplitInfo:
    remaining, lengths, sizes = iter(examples), list[int](), list[int]()

    def one_shard(first: bytes) -> Iterator[tuple[int, bytes]]:
        lengths.append(0)
        sizes.append(0)
        for example in itertools.chain([first], remaining):
            yield lengths[-1], example
            lengths[-1] += 1
            sizes[-1] += len(example)
            if sizes[-1] >= _SHARD_BYTES:
                return

    for index, first in enumerate(remaining):
        writer.write(template.data_dir / f"{index}.partial", one_shard(first))
    # A file's name holds the number of files.
    for index, path in enumerate(template.sharded_filepaths(len(lengths))):
        (template.data_dir / f"{index}.partial").rename(path)
    return tfds.core.SplitInfo(template.split, lengths, sum(sizes), template)

"""Scores an exported model on datasets, a JSON line each: python -m earkit.evaluate --data=awe_w,source=awe_w.zip"""

import json

from absl import flags

from earkit import entry
from earkit.limits import DATASET_FORM, FILTER_SIGNATURES

flags.adopt_module_key_flags(entry)
_MODEL = flags.DEFINE_string("model", None, "An exported model (default: the shipped one).")
_DATA = flags.DEFINE_multi_string("data", None, f"{DATASET_FORM}. The default split is test.", required=True)
_FILTER = flags.DEFINE_enum("filter", "context", list(FILTER_SIGNATURES), "How to decide what is an ear.")


def main() -> None:
    from earkit.detection.evaluation import evaluate
    from earkit.model import load
    from earkit.training.datasets import open_dataset

    model = load(_MODEL.value)
    for dataset in [open_dataset(spec, "test", entry.DATA_ROOT.value, entry.DATA_DIR.value) for spec in _DATA.value]:
        scores = evaluate(model, dataset, _FILTER.value)
        print(json.dumps({"dataset": dataset.name, "filter": _FILTER.value, **scores}), flush=True)


if __name__ == "__main__":
    entry.run(main)

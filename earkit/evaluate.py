"""Scores an exported model on datasets, a JSON line each: python -m earkit.evaluate --data=awe_w,source=awe_w.zip"""

import json
import sys
from pathlib import Path

from absl import flags

from earkit import entry
from earkit.limits import DATASET_FORM, FILTER_SIGNATURES

flags.adopt_module_key_flags(entry)
_MODEL = flags.DEFINE_string("model", None, "An exported model (default: the shipped one).")
_DATA = flags.DEFINE_multi_string("data", None, f"{DATASET_FORM}. The default split is test.", required=True)
_FILTER = flags.DEFINE_enum("filter", "context", list(FILTER_SIGNATURES), "How to decide what is an ear.")
_PLOTS = flags.DEFINE_string("plots", None, "A folder for the ROC and CMC plots of recognition datasets.")


def main() -> None:
    from earkit import reporting
    from earkit.detection import evaluation as detection
    from earkit.model import load
    from earkit.recognition import evaluation as recognition
    from earkit.training.datasets import open_dataset

    model = load(_MODEL.value)
    results: dict[str, list[reporting.Scores]] = {"detector": [], "embedder": []}
    for dataset in [open_dataset(spec, "test", entry.DATA_ROOT.value, entry.DATA_DIR.value) for spec in _DATA.value]:
        scores: reporting.Scores = {"dataset": dataset.name, "left_out": len(dataset.builder.info.metadata["problems"])}
        if dataset.task == "detector":
            scores |= {"filter": _FILTER.value, **detection.evaluate(model, dataset, _FILTER.value)}
        else:
            scores |= recognition.evaluate(model, dataset)
        results[dataset.task].append(scores)
        print(json.dumps(scores), flush=True)
    for rows in filter(None, results.values()):
        print(reporting.table(rows), file=sys.stderr)
    if _PLOTS.value and results["embedder"]:
        reporting.plot_curves(results["embedder"], Path(_PLOTS.value).expanduser())


if __name__ == "__main__":
    entry.run(main)

"""One evaluation, from its flags to its report."""

import json
import sys
from pathlib import Path

from absl.flags import FlagValues

from earkit.core.errors import EarkitError
from earkit.core.outputs import OutputFolder
from earkit.data.datasets import Dataset, open_dataset, shared_mode_of
from earkit.evaluation import detection, methods, plots, recognition
from earkit.evaluation.page import Page, Scores, as_png
from earkit.evaluation.table import table
from earkit.runtime.model import Model, load

_FILTER_NAMES = {"context": "context filter", "paper": "Algorithm 1", "threshold": "ear's score alone"}


def run_evaluation(flags: FlagValues) -> None:
    model = load(flags.model, runtime=flags.runtime)
    datasets = [open_dataset(spec, "test", flags.data_root, flags.data_dir) for spec in flags.data]
    mode = shared_mode_of(datasets)
    compared = _methods(flags, model, datasets)
    page, results = Page("earkit evaluation"), {"detector": list[Scores](), "embedder": list[Scores]()}
    for dataset in datasets:
        if dataset.task == "detector":
            rows = detection.evaluate(compared, dataset, flags.robustness, page)
            rows[0]["filter"] = flags.filter
        else:
            rows = [recognition.evaluate(model, dataset, flags.robustness, page)]
        for row in rows:
            scores = {"dataset": dataset.name, "left_out": len(dataset.builder.info.metadata["problems"]), **row}
            results[dataset.task].append(scores)
            print(json.dumps(scores), flush=True)
    if lines := {scores["dataset"]: scores for scores in results["embedder"]}:
        page.heading("Recognition curves")
        for plot in (plots.roc, plots.cmc):
            page.figure(figure := plot(lines))
            if flags.plots:
                OutputFolder(Path(flags.plots).expanduser()).write(plot.__name__, ".png", as_png(figure, 130), mode)
    for rows in filter(None, results.values()):
        print(table(rows), file=sys.stderr)
    report = page.save(Path(flags.report_dir).expanduser(), results["detector"] + results["embedder"], mode)
    print(f"Report: {report}", file=sys.stderr)


def _methods(flags: FlagValues, model: Model, datasets: list[Dataset]) -> list[methods.Method]:
    modes = dict.fromkeys([flags.filter, *flags.also_filter])
    compared = [methods.of_model(_FILTER_NAMES[mode], model, mode) for mode in modes]
    if flags.paper_model:
        compared.append(
            methods.of_model(
                "the paper's network, Algorithm 1", load(flags.paper_model, runtime=flags.runtime), "paper"
            )
        )
    if flags.traditional:
        compared.append(
            methods.of_model("traditional Faster R-CNN", load(flags.traditional, runtime=flags.runtime), "threshold")
        )
    if flags.cascade:
        compared.append(methods.of_cascades([Path(file).expanduser() for file in flags.cascade]))
    if flags.predictions and [dataset.task for dataset in datasets] != ["detector"]:
        raise EarkitError("expected one --data, with ear boxes, for --predictions")
    for file in flags.predictions:
        compared.append(methods.of_coco_results(Path(file).expanduser(), datasets[0], flags.predictions_threshold))
    return compared

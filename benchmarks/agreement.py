"""How far LiteRT's answers are from TensorFlow's, on validation photos: python benchmarks/agreement.py DATA [MODEL]"""

import sys
from typing import Any

import numpy as np
from measuring import print_header, print_row

import earkit
from earkit.core.limits import RUNTIMES
from earkit.data.datasets import Dataset, open_dataset
from earkit.evaluation import metrics
from earkit.evaluation.protocols import compare_all

PHOTOS = (
    "awe_w,source=awe_w.zip",
    "ear_boxes,source=celebamask.zip,split=train[1800:]",
    "ear_boxes,source=portraits.zip",
)
PEOPLE = (
    "earvn,source=earvn.zip",
    "ear_identities,source=portraits.zip",
    "ami,source=ami.zip",
    "iitd,source=iitd.zip",
    "ear_identities,source=phone.zip",
)


def compare_detection(models: list[earkit.Model], name: str, examples: list[dict[str, Any]]) -> None:
    """Ears in both are a share of those that either finds. Each runtime embeds the box that it found itself."""
    outcomes, cosines, in_either = [[], []], [], 0
    for example in examples:
        first, second = results = [model.embed(example["image"]) for model in models]
        for own, result in zip(outcomes, results, strict=True):
            own.append(metrics.Outcome.of(example["ears"], result))
        in_both = metrics.matches(metrics.Outcome.of(outcomes[1][-1].boxes, first))
        cosines += [first.ears[one].embedding @ second.ears[other].embedding for one, other, _ in in_both]
        in_either += len(first.ears) + len(second.ears) - len(in_both)
    scores = [f"{metrics.count(own).f1:.3f}" for own in outcomes]
    print_row(name, *scores, f"{len(cosines) / in_either:.1%}", f"{np.median(cosines):.3f}")


def compare_recognition(models: list[earkit.Model], dataset: Dataset) -> None:
    examples = list(dataset.with_progress())
    subjects = np.array([example["subject"] for example in examples])
    embeddings = []
    for model in models:
        embeddings.append(np.array([model.embed(one["image"], cropped=True).ears[0].embedding for one in examples]))
    rates = [f"{compare_all(own, subjects).summary()['eer']:.2%}" for own in embeddings]
    cosines = np.sum(embeddings[0] * embeddings[1], axis=1)
    print_row(dataset.name, *rates, f"{np.median(cosines):.3f}", f"{np.quantile(cosines, 0.01):.3f}")


def main(data: str, folder: str | None = None) -> None:
    models = [earkit.load(folder, runtime=runtime) for runtime in RUNTIMES]
    print_header("photos", "F1, LiteRT", "F1, TensorFlow", "ears in both", "median cosine")
    together = []
    for spec in PHOTOS:
        dataset = open_dataset(spec, "validation", data)
        together += (examples := list(dataset.with_progress()))
        compare_detection(models, dataset.name, examples)
    compare_detection(models, "all three", together)
    print()
    print_header("crops", "EER, LiteRT", "EER, TensorFlow", "median cosine", "lowest hundredth")
    for spec in PEOPLE:
        compare_recognition(models, open_dataset(spec, "validation", data))


if __name__ == "__main__":
    main(*sys.argv[1:])

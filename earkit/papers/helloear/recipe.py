"""`--task=helloear`."""

from pathlib import Path

from earkit.core.errors import EarkitError
from earkit.papers.helloear import experiment
from earkit.papers.helloear.network import PaddedEmbedder, padded_config
from earkit.training.run import Recipe, Run, Settings


def _check(settings: Settings) -> None:
    if settings.strategy == "multi_worker":
        raise EarkitError("--task=helloear runs on one machine; expected --strategy=one_device or local_gpus")
    if settings.init != "imagenet":
        raise EarkitError("--task=helloear starts from a backbone's weights; expected no --init")


def _train(run: Run) -> Path:
    subsets = experiment.open_subsets(run.training, run.settings.pairs, run.settings.seed)
    return experiment.run_experiment(subsets, run.starting_network, run.settings, run.settings.run_dir, run.cluster)


HELLOEAR = Recipe(
    networks=(PaddedEmbedder,),
    configure=lambda settings: padded_config(settings.backbone, settings.crop_size),
    train=_train,
    check=_check,
)

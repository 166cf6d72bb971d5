"""How earkit's own two networks are trained."""

from pathlib import Path

from earkit.core.calibration import Calibration
from earkit.core.limits import Thresholds
from earkit.graph.exporting import export
from earkit.networks import weights
from earkit.networks.detector import Detector, DetectorConfig
from earkit.networks.embedder import AlignedEmbedder, Embedder, EmbedderConfig
from earkit.networks.migrations import MirroredEmbedder
from earkit.networks.network import AnyDetector
from earkit.training import loop
from earkit.training.detector_task import DetectionTask
from earkit.training.embedder_task import RecognitionTask, add_thresholds
from earkit.training.run import Recipe, Run


def export_detector(detector: AnyDetector, base: Path) -> Path:
    """With the shipped embedder."""
    file = weights.weights_file("shipped", "embedder")
    return export(
        detector, weights.load_network(file, AlignedEmbedder), Thresholds(), weights.read_calibration(file), base
    )


def export_embedder(embedder: Embedder, calibration: Calibration, base: Path) -> Path:
    """With the shipped detector."""
    detector = weights.load_network(weights.weights_file("shipped", "detector"), Detector)
    return export(detector, embedder, Thresholds(), calibration, base)


def _train_detector(run: Run) -> Path | None:
    settings = run.settings
    with run.cluster.strategy.scope():
        task = DetectionTask(run.starting_network(), run.training, run.validation, settings.image_size)
    loop.train(task, settings, settings.run_dir, run.cluster)
    trained = run.finish(task.model)
    return export_detector(trained, settings.run_dir / "export") if trained else None


def _train_embedder(run: Run) -> Path | None:
    settings = run.settings
    with run.cluster.strategy.scope():
        task = RecognitionTask(run.starting_network(), run.training, run.validation, settings.loss)
    loop.train(task, settings, settings.run_dir, run.cluster)
    if not (trained := run.finish(task.model.embedder)):
        return None
    inherited = None
    if settings.init != "imagenet":
        start = weights.weights_file(settings.init, "embedder")
        inherited = weights.read_calibration(start) if "calibration" in weights.read_header(start) else None
    calibration = add_thresholds(trained, weights.file_in(settings.run_dir, "embedder"), run.validation, inherited)
    return export_embedder(trained, calibration, settings.run_dir / "export")


DETECTOR = Recipe(
    networks=(Detector,),
    configure=lambda settings: DetectorConfig(settings.backbone, ears_only=settings.ears_only),
    train=_train_detector,
)
EMBEDDER = Recipe(
    networks=(AlignedEmbedder, MirroredEmbedder),
    configure=lambda settings: EmbedderConfig(settings.backbone),
    train=_train_embedder,
)

"""Exports trained weights as one SavedModel: python -m earkit.export --detector=runs/mine --export_dir=models/mine"""

from pathlib import Path

from absl import flags

from earkit.core.limits import Thresholds
from earkit.programs import entry

_DETECTOR = flags.DEFINE_string("detector", "shipped", "A training run's folder, its weight file, or `shipped`.")
_EMBEDDER = flags.DEFINE_string("embedder", "shipped", "Likewise.")
_EXPORT_DIR = flags.DEFINE_string("export_dir", None, "The model goes to its next numbered sub-folder.", required=True)
_CONTEXT = flags.DEFINE_float("context_threshold", Thresholds.context, "The `context` filter's lowest score.", 0.01, 1)
_EAR = flags.DEFINE_float("ear_threshold", Thresholds.ear, "The `threshold` filter's lowest score.", 0.01, 1)
_VERIFY = flags.DEFINE_float("verify_threshold", None, "The similarity `verify` needs (default: as calibrated).", -1, 1)


def main() -> None:
    from earkit.graph.exporting import export
    from earkit.networks.weights import weights_file

    detector, embedder = weights_file(_DETECTOR.value, "detector"), weights_file(_EMBEDDER.value, "embedder")
    thresholds = Thresholds(_CONTEXT.value, _EAR.value)
    print(export(detector, embedder, thresholds, Path(_EXPORT_DIR.value).expanduser(), _VERIFY.value))


if __name__ == "__main__":
    entry.run(main)

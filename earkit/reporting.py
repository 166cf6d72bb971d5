"""Evaluation results for people to read: a table, and plots of recognition curves."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

Scores = dict[str, Any]


def table(results: list[Scores]) -> str:
    """A row for each dataset and each of its groups, with the plain figures as columns."""
    named = [
        (name, scores)
        for result in results
        for name, scores in [(result["dataset"], result), *((f"  {k}", v) for k, v in result.get("groups", {}).items())]
    ]
    columns = list(dict.fromkeys(k for _, scores in named for k, v in scores.items() if isinstance(v, int | float)))
    rows = [["", *columns]] + [[name, *(_cell(scores.get(column)) for column in columns)] for name, scores in named]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def plot_curves(results: list[Scores], folder: Path) -> None:
    """Writes `roc.png` and `cmc.png`, each with a line per recognition dataset."""
    figures = {name: Figure(figsize=(6.5, 4.5), layout="constrained") for name in ("roc", "cmc")}
    roc, cmc = (figure.add_subplot() for figure in figures.values())
    for result in results:
        label = result["dataset"].replace("$", r"\$")
        roc.plot(*zip(*result["roc"], strict=True), label=f" {label} (EER {result['eer']:.1%})")
        cmc.plot(range(1, len(result["cmc"]) + 1), result["cmc"], marker=".", label=f" {label}")
    roc.set(xscale="log", xlim=(1e-4, 1), ylim=(0, 1.01), xlabel="false accept rate", ylabel="true accept rate")
    cmc.set(xticks=[1, 5, 10, 15, 20], xlabel="rank", ylabel="share of ears whose person is within the rank")
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.axes[0].grid(alpha=0.3)
        figure.axes[0].legend(loc="lower right", fontsize="small")
        figure.savefig(folder / f"{name}.png", dpi=130)


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

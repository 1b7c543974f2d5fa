"""The small plots of docs/evaluation.md."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isoline.review.scoring.ranking import (
    LabelledScores,
    RankingScorer,
    compute_reliability_curve,
)

# Okabe and Ito's colours; each line also has its own dash.
_STYLES = (
    ("#c94f00", "-"),
    ("#0072b2", "--"),
    ("#009e73", "-."),
    ("#5c6775", ":"),
    ("#cc79a7", "--"),
    ("#000000", ":"),
)


def plot_discrimination(methods: Mapping[str, LabelledScores], path: Path) -> str:
    """ROC and precision-recall curves of each method, and the first one's calibration. Returns Markdown."""
    figure = Figure(figsize=(9.6, 3.2), dpi=90, layout="constrained")
    roc, precision, calibration = figure.subplots(1, 3)
    for (name, cases), (color, dash) in zip(methods.items(), _STYLES, strict=False):
        true_positives, false_positives = RankingScorer(cases).compute_curve()
        roc.plot(
            false_positives / false_positives[-1],
            true_positives / true_positives[-1],
            dash,
            color=color,
            label=name,
        )
        precision.plot(
            true_positives[1:] / true_positives[-1],
            true_positives[1:] / (true_positives + false_positives)[1:].clip(1),
            dash,
            color=color,
        )
    name, cases = next(iter(methods.items()))
    calibration.plot([0, 1], [0, 1], color="#98a1ad", linewidth=0.8)
    calibration.plot(*compute_reliability_curve(cases), "o-", color=_STYLES[0][0], markersize=4)
    roc.legend(frameon=False, fontsize=8, loc="lower right")
    _label_axes(roc, "1 − specificity", "Sensitivity")
    _label_axes(precision, "Sensitivity", "Predictivity")
    _label_axes(calibration, f"Probability ({name})", "Observed frequency")
    figure.savefig(path, metadata={"Software": None})
    return f"![ROC, precision-recall and calibration curves](images/{path.name})"


def _label_axes(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, 1.01))
    axes.spines[["top", "right"]].set_visible(False)

"""The studies' charts. They take plain numbers, and never a user's text."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from spanwatch_cloud.studies.validation import Figures, Predictions
from spanwatch_shared.arrays import Array

# Okabe and Ito's colours, which the colour-blind can tell apart.
_CRACKED, _UNCRACKED, _GRAY = "#d55e00", "#0072b2", "#5b6670"
_SERIES = ("#0072b2", "#e69f00", "#009e73")
MOST_DOTS = 4000


def accuracies(rows: Sequence[str], series: Mapping[str, Sequence[float | None]], lines: Mapping[str, float]) -> Figure:
    """Plot a dot for each row and series. The series `paper` is hollow, and `lines` run through all rows."""
    figure = Figure((8, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes, colours = figure.subplots(), iter(_SERIES)
    for name, values in series.items():
        colour = "none" if name == "paper" else next(colours)
        edge = "black" if name == "paper" else colour
        axes.plot(np.array(values, float), rows, "o", markerfacecolor=colour, markeredgecolor=edge, label=name)
    for (name, value), (colour, style) in zip(lines.items(), ((_SERIES[2], "-"), (_GRAY, ":")), strict=True):
        axes.axvline(value, color=colour, linestyle=style, label=name, zorder=1)
    axes.set(xlabel="accuracy", ylim=(len(rows) - 0.5, -0.5))
    _finish(axes)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, columnspacing=1)
    return figure


def landmarks(signature: Figures | None, cracked: Array) -> dict[str, float]:
    """Give the baselines to hold any accuracy against, as the `lines` of `accuracies`."""
    share = float(cracked.mean())
    return {"signature": signature.accuracy if signature else np.nan, "commoner label": max(share, 1 - share)}


def selection(forms: Mapping[str, Sequence[tuple[str, float, float]]]) -> Figure:
    figure = Figure((8, 3.8), layout="constrained")
    for axes, (form, steps) in zip(figure.subplots(1, len(forms), sharey=True), forms.items(), strict=True):
        names, out_of_bag, held_out = zip(*steps, strict=True)
        axes.plot(out_of_bag, "o-", color=_SERIES[0], label="out of bag")
        axes.plot(held_out, "o-", color=_SERIES[1], label="held-out half")
        axes.set_xticks(
            range(len(names)), [f"+ {name}" for name in names], rotation=50, ha="right", rotation_mode="anchor"
        )
        axes.set_title(form)
        _finish(axes)
    figure.axes[0].set_ylabel("accuracy")
    figure.axes[-1].legend(frameon=False)
    return figure


def confusions(forests: Mapping[str, Predictions], cracked: Array) -> Figure:
    figure = Figure((8, 3.1), layout="constrained")
    for axes, (name, predictions) in zip(figure.subplots(1, len(forests), sharey=True), forests.items(), strict=True):
        counts = confusion_matrix(cracked[predictions.crops], predictions.flagged)
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), number in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{number:,}", ha="center", va="center", color=colour)
        axes.set_xticks([0, 1], ["uncracked", "cracked"])
        axes.set_yticks([0, 1], ["uncracked", "cracked"])
        axes.set(title=name, xlabel="the forest says")
    figure.axes[0].set_ylabel("label")
    return figure


def roc(forests: Mapping[str, Predictions], cracked: Array) -> Figure:
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color=_GRAY)
    for (name, predictions), colour in zip(forests.items(), _SERIES, strict=True):
        truth = cracked[predictions.crops]
        false, found, _ = roc_curve(truth, predictions.scores)
        axes.plot(false, found, color=colour, label=f"{name}: AUC {roc_auc_score(truth, predictions.scores):.3f}")
    axes.set(xlabel="share of uncracked crops flagged", ylabel="share of cracked crops flagged", aspect=1)
    axes.legend(loc="lower right")
    _finish(axes)
    return figure


def pairs(values: Array, names: Sequence[str], cracked: Array) -> Figure:
    """Plot each column of values from 0 to 1 against each other."""
    side = len(names) - 1
    figure = Figure((10, 10))
    grid = figure.add_gridspec(side, side, left=0.04, bottom=0.04, right=0.995, top=0.995, wspace=0.06, hspace=0.06)
    for row in range(side):
        for column in range(row + 1):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[], xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
            _dots(axes, values[:, [column, row + 1]], cracked, 2)
            axes.set_xlabel(names[column] if row == side - 1 else "", fontsize=9)
            axes.set_ylabel(names[row + 1] if column == 0 else "", fontsize=9)
    figure.legend(handles=_key(), loc="upper right", bbox_to_anchor=(0.85, 0.85), frameon=False, fontsize=12)
    return figure


def maps(places: Mapping[str, Array], cracked: Array) -> Figure:
    """Plot maps of (crops, 2) places, three to a row. The last cell holds the key."""
    rows = len(places) // 3 + 1
    figure = Figure((8.5, 2.9 * rows), layout="constrained")
    for number, (name, points) in enumerate(places.items(), 1):
        _dots(figure.add_subplot(rows, 3, number, title=name, xticks=[], yticks=[]), points, cracked, 5)
    key = figure.add_subplot(rows, 3, len(places) + 1)
    key.legend(handles=_key(), loc="center", frameon=False)
    key.set_axis_off()
    return figure


def _dots(axes: Axes, points: Array, cracked: Array, area: float) -> None:
    order = np.random.default_rng(0).permutation(len(points))[:MOST_DOTS]  # or one label would cover the other
    colours = np.where(cracked[order], _CRACKED, _UNCRACKED)
    area *= np.clip(1000 / len(order), 1, 5)
    axes.scatter(points[order, 0], points[order, 1], area, colours, alpha=0.6, linewidths=0)


def _key() -> list[Line2D]:
    labels = {"cracked": _CRACKED, "uncracked": _UNCRACKED}
    return [Line2D([], [], color=colour, marker="o", linestyle="", label=name) for name, colour in labels.items()]


def _finish(axes: Axes) -> None:
    axes.grid(color="#e4e8eb")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)

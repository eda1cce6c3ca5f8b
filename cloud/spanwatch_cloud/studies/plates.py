"""Pictures of crops, of their HOG and ULBP, and of what kernel PCA gives back."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from spanwatch_cloud.studies.fusion import CELL_PX, CROP_PX
from spanwatch_cloud.vision.texture import ORIENTATIONS, PATTERNS
from spanwatch_shared.arrays import Array

_CELL_INCHES = 1.7


def plate(columns: Sequence[str], rows: Mapping[str, tuple[str, Sequence[Array]]]) -> Figure:
    """Draw a grid of crops. Each row has a kind, `gray`, `HOG` or `ULBP`, and one crop's values for each column."""
    figure = Figure((0.3 + _CELL_INCHES * len(columns), 0.3 + _CELL_INCHES * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(columns), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for line, (name, (kind, cells)) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(name)
        for axes, values in zip(line, cells, strict=True):
            if kind == "HOG":
                _draw_hog(axes, values)
            else:
                white = PATTERNS - 1 if kind == "ULBP" else 255
                axes.imshow(values.reshape(CROP_PX, CROP_PX), cmap="gray", vmin=0, vmax=white)
    for axes, name in zip(grid[0], columns, strict=True):
        axes.set_title(name, fontsize=10)
    return figure


def _draw_hog(axes: Axes, values: Array) -> None:
    """In each cell, a stroke along the edges of each orientation: the stronger, the brighter."""
    side = CROP_PX // CELL_PX
    blocks = values.reshape(side - 1, side - 1, 2, 2, ORIENTATIONS)
    cells, shares = np.zeros((side, side, ORIENTATIONS)), np.zeros((side, side, 1))
    for down, right in np.ndindex(2, 2):
        place = np.s_[down : down + side - 1, right : right + side - 1]
        cells[place] += blocks[:, :, down, right]
        shares[place] += 1
    strengths = ((cells / shares).ravel() / 0.35).clip(0, 1) ** 2  # squared, or plain concrete hides the crack
    row, column, orientation = np.indices(cells.shape).reshape(3, -1)
    angles = (orientation + 0.5) * np.pi / ORIENTATIONS
    centres = (np.column_stack([column, row]) + 0.5) * CELL_PX
    arms = 0.48 * CELL_PX * np.column_stack([-np.sin(angles), np.cos(angles)])
    colours = np.column_stack([np.ones((len(strengths), 3)), strengths])
    axes.add_collection(
        LineCollection(list(np.stack([centres - arms, centres + arms], 1)), colors=colours, linewidths=0.8)
    )
    axes.set(xlim=(0, side * CELL_PX), ylim=(side * CELL_PX, 0), aspect=1, facecolor="black")

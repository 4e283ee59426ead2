"""Pictures of a Poisson result."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps

from .panels import Panel, convergence, named_bars, shaded_table, trace
from .reduction import PIXELS, by_row, shrink_image, stride
from .result import Result

# Insulators are NaN.
SHADES = colormaps["viridis"].with_extremes(bad="0.85")


def coordinates(result: Result, axis: int) -> tuple[Any, Any]:
    """Where the values along a stored axis lie, and the edges of their cells."""
    shape = result.file["u"].shape
    count, index = shape[axis], len(shape) - 1 - axis
    even = np.full(count, float(result.figures["spacing"][index]))
    widths = result.file.get(f"widths_{'xyz'[index]}", even)[:]
    ends = np.append(0, np.cumsum(widths))
    if result.figures.get("centering") == "cell":
        return ends[:-1] + widths / 2, ends
    nodes = ends[:count]
    padded = np.pad(nodes, 1, mode="reflect", reflect_type="odd")
    return nodes, (padded[:-1] + padded[1:]) / 2


def field_slice(result: Result, across: int | None) -> Panel:
    """`across` is the stored axis that is cut in the middle."""
    u = result.file["u"]
    names = "zyx"[-u.ndim :]
    down, along = (axis for axis in range(u.ndim) if axis != across)
    edges = [coordinates(result, axis)[1] for axis in (down, along)]
    height, width = map(np.ptp, edges)
    to_scale = 0.25 < width / height < 4
    pixels = [
        PIXELS * side / max(width, height) if to_scale else PIXELS for side in (height, width)
    ]
    steps = stride(u.shape[down], int(pixels[0])), stride(u.shape[along], int(pixels[1]))
    least, most = (float(result.figures[key]) for key in ("min", "max"))
    limits = {"vmin": least, "vmax": most} if math.isfinite(most - least) else {}
    ys, xs = (np.append(e[:-1:step], e[-1]) for e, step in zip(edges, steps, strict=True))

    def read(rows: slice, columns: slice) -> Any:
        picks = {down: rows, along: columns}
        return u[tuple(picks.get(axis, n // 2) for axis, n in enumerate(u.shape))]

    def draw(axes: Any) -> None:
        values = shrink_image(read, (u.shape[down], u.shape[along]), steps)
        image = axes.pcolorfast(xs, ys, values, cmap=SHADES, **limits)
        axes.set_aspect("equal" if to_scale else "auto")
        bar = axes.figure.colorbar(image, cax=axes.inset_axes([1.03, 0, 0.04, 1]))
        smooth = result.report["stop"] == "converged" and np.isfinite(values).all()
        if smooth and min(values.shape) > 8 and np.ptp(values) > 1e-6 * np.abs(values).max():
            lines = {"colors": "white", "linewidths": 0.5, "linestyles": "solid", "alpha": 0.6}
            axes.contour((xs[:-1] + xs[1:]) / 2, (ys[:-1] + ys[1:]) / 2, values, 14, **lines)
        title = "u"
        if across is not None:
            title += (
                f" at {names[across]} = {coordinates(result, across)[0][u.shape[across] // 2]:.3g}"
            )
        if np.isnan(values).any():
            bar.set_label("grey: insulator")
        axes.locator_params(nbins=4)
        axes.set(xlabel=names[along], ylabel=names[down], title=title)

    return draw


def poisson(result: Result) -> list[Panel]:
    file, figures = result.file, result.figures
    u = file["u"]

    def profile(axes: Any) -> None:
        of_cells, spacing = figures.get("centering") == "cell", figures["spacing"][0]
        if "widths_x" in file:
            x = coordinates(result, 0)[0]
            trace(axes, len(u), lambda rows: (x[rows], u[rows]))
        else:  # which may be too long to list
            trace(axes, len(u), by_row(u, spacing=spacing, origin=of_cells * spacing / 2))
        axes.set(xlabel="x", title="u")

    def by_axis(axes: Any) -> None:
        key = "tortuosity" if "tortuosity" in figures else "effective"
        named_bars(axes, list(figures[key]), np.array(list(figures[key].values()), float), 4)
        axes.set(
            xlabel="axis", title="tortuosity" if key != "effective" else "effective coefficient"
        )

    def capacitance(axes: Any) -> None:
        matrix = file["capacitance"][:]
        shown = shrink_image(
            lambda rows, columns: matrix[rows, columns],
            matrix.shape,
            (stride(len(matrix), PIXELS),) * 2,
        )
        image = shaded_table(axes, shown, shown, np.abs(matrix).max() or 1)
        axes.figure.colorbar(image, ax=axes, shrink=0.8)
        # The stored report leaves out a long list.
        labels = [electrode["label"] for electrode in figures.get("electrodes", [])]
        ticks = range(0, len(labels), stride(len(labels), 12))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ticks, [labels[tick] for tick in ticks])
        axes.set(xlabel="electrode at 1", ylabel="flux from electrode", title="capacitance")

    cuts: list[int | None] = [None] if u.ndim == 2 else [0, 1, 2]
    panels = [profile] if u.ndim == 1 else [field_slice(result, across) for across in cuts]
    if "effective" in figures:
        return [*panels, by_axis]
    if "capacitance" in file:
        return [*panels, capacitance]
    measure = "largest change" if result.option("--max-update") else "relative residual"
    return [*panels, *convergence(file["history"], measure)]

"""The kinds of panel that several verbs draw."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from .reduction import Reader, envelope

Panel = Callable[[Any], object]  # draws on the axes that it is given

MOST_WRITTEN = 12  # columns of a table whose values are written in


def printable(text: str) -> str:
    """Control characters would break an SVG file, and drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plain(text: str, longest: int = 24) -> str:
    """A user's text, which matplotlib must not take for mathematics."""
    text = printable(text)
    return (text if len(text) <= longest else text[: longest - 3] + "...").replace("$", r"\$")


def short(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def trace(axes: Any, rows: int, read: Reader, **style: Any) -> None:
    """A line that passes through each pixel column's least and largest value."""
    x, low, high = envelope(rows, read)
    if len(x) < rows:
        # A falling line enters each column at its top, or a peak would show a notch.
        falls = np.gradient(low + high) < 0 if len(x) > 1 else False
        ends = np.where(falls, [high, low], [low, high])
        x, low = np.repeat(x, 2), ends.T.ravel()
    axes.plot(x, low, marker="." if rows < 100 else "", linewidth=1, **style)
    axes.grid(visible=True, alpha=0.3)


def convergence(history: Any, measure: str) -> list[Panel]:
    def draw(axes: Any) -> None:
        trace(axes, len(history), lambda rows: tuple(history[rows, :2].T))
        values = axes.lines[0].get_ydata()
        if np.all(values > 0):
            axes.set_yscale("log")
        elif values[0] >= 1:
            axes.set_yscale("symlog", linthresh=np.min(values[values > 0]))
            axes.set_ylim(bottom=0)
        axes.set(xlabel="iteration", ylabel=measure, title="convergence")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    return [draw] if len(history) > 1 else []


def named_bars(axes: Any, names: Sequence[str], values: Any, digits: int) -> None:
    bars = axes.bar(names, np.where(np.isfinite(values), values, 0), width=0.6)
    axes.bar_label(bars, [f"{value:.{digits}g}" for value in values])
    axes.margins(y=0.1)


def shaded_table(axes: Any, values: Any, shades: Any, limit: float) -> Any:
    """Red above 0 and blue below. The values are written in where there is room."""
    image = axes.imshow(shades, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    if values.shape[0] <= 20 and values.shape[1] <= MOST_WRITTEN:
        size = min(9, 400 / values.shape[1] / max(len(short(value)) for value in values.flat))
        for (row, column), value in np.ndenumerate(values):
            ink = "white" if abs(shades[row, column]) > 0.6 * limit else "black"
            axes.text(column, row, short(value), ha="center", va="center", color=ink, size=size)
    return image

"""Pictures of an sfft result, in decibels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .panels import Panel, printable, trace
from .reduction import PIXELS, envelope, limits, pieces, pixel_of, stride
from .result import Result

MOST_LABELS, CANDIDATES, RANGE_DB, MOST_CHANNELS = 8, 1000, 100, 12
SHARED_BY_CHANNELS = "times", "psd_frequencies"


class OneChannel:
    """Of a dataset whose first axis counts them."""

    def __init__(self, dataset: Any, channel: int) -> None:
        self.dataset, self.channel, self.shape = dataset, channel, dataset.shape[1:]

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[(self.channel, *np.index_exp[index])]


def decibels(power: Any) -> Any:
    return 10 * np.log10(np.where(power > 0, power, np.nan))


def level(amplitudes: Any) -> Any:
    return 2 * decibels(amplitudes)


def frequency_label(result: Result) -> str:
    if result.option("--time-column"):
        return "frequency, cycles a unit of time"
    return "frequency, " + ("cycles a sample" if result.figures["rate"] == 1 else "Hz")


def label_peaks(axes: Any, frequencies: Any, levels: Any) -> None:
    """Takes them largest first, and passes over one whose label would cover another."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.set_ylim(bottom, top + 0.06 * (top - bottom))
    # Enough digits to place a peak well within a pixel.
    digits = 4 + int(np.log10(max(abs(left), abs(right), right - left) / (right - left)) + 0.5)
    placed: list[tuple[float, float]] = []
    for x, y in zip(frequencies, levels, strict=True):
        apart = (
            abs(x - a) > 0.012 * digits * (right - left) or abs(y - b) > 0.05 * (top - bottom)
            for a, b in placed
        )
        if len(placed) < MOST_LABELS and np.isfinite(y) and all(apart):
            placed.append((x, y))
            text = np.format_float_positional(x, digits, fractional=False, trim="-")
            axes.annotate(text, (x, y), (0, 5), textcoords="offset points", ha="center", size=9)


def largest_lines(result: Result, file: Any) -> Panel:
    frequencies, amplitudes = file["frequencies"], file["amplitudes"]

    def draw(axes: Any) -> None:
        found = sum(np.count_nonzero(file["bins"][piece] >= 0) for piece in pieces(len(amplitudes)))
        x, _, y = envelope(int(found), lambda rows: (frequencies[rows], amplitudes[rows]))
        y = level(y)
        floor = limits([y[np.isfinite(y)]])[0] - 20
        axes.vlines(x, floor, y, linewidth=1)
        axes.plot(x, y, ".")
        axes.set_ylim(bottom=floor)
        label_peaks(axes, frequencies[:CANDIDATES], level(amplitudes[:CANDIDATES]))
        kind = "peaks" if "--peaks" in result.words else "bins"
        axes.set(ylabel="amplitude, dB", title=f"the {found:,} largest {kind}")
        axes.set_xlabel(frequency_label(result))
        axes.grid(alpha=0.3)

    return draw


def welch(result: Result, file: Any) -> Panel:
    density, frequencies = file["psd"], file["psd_frequencies"]

    def draw(axes: Any) -> None:
        trace(axes, len(density), lambda rows: (frequencies[rows], decibels(density[rows])))
        bins = [bin for bin in file["bins"][:CANDIDATES] if bin >= 0]
        found = file["frequencies"][: len(bins)]
        levels = decibels(np.array([density[bin] for bin in bins]))
        axes.plot(found[:MOST_LABELS], levels[:MOST_LABELS], "C1.")
        label_peaks(axes, found, levels)
        axes.set(ylabel="power spectral density, dB", title="Welch's spectrum")
        axes.set_xlabel(frequency_label(result))

    return draw


def show_levels(axes: Any, result: Result, levels: Any, low: float, high: float, name: str) -> None:
    # A few deep troughs would otherwise take most of the colours.
    known, times = levels[np.isfinite(levels)], result.file["times"]
    least, most = np.percentile(known, [10, 100]) if known.size else (0, 0)
    first, last = times[0], times[-1]
    half = (last - first) / (len(times) - 1) / 2 if len(times) > 1 else first
    image = axes.imshow(
        levels,
        origin="lower",
        extent=(first - half, last + half, low, high),
        aspect="auto",
        interpolation="nearest",
        vmin=np.clip(least, most - RANGE_DB, most - 10),
    )
    axes.figure.colorbar(image, ax=axes, label=f"{name}, dB")
    axes.ticklabel_format(useOffset=False)
    axes.set_ylim(low - (high - low) / 50, high + (high - low) / 50)
    time = "time, " + ("samples" if result.figures["rate"] == 1 else "s")
    axes.set(
        xlabel="time" if result.option("--time-column") else time, ylabel=frequency_label(result)
    )


def lines_by_frame(result: Result, file: Any) -> Panel:
    frames, width = file["bins"].shape

    def lines() -> Iterator[tuple[Any, Any, Any]]:
        for piece in pieces(frames, width):
            frame, place = np.nonzero(file["bins"][piece] >= 0)
            values = (file[name][piece][frame, place] for name in ("frequencies", "amplitudes"))
            yield piece.start + frame, next(values), next(values)

    def draw(axes: Any) -> None:
        low, high = limits(frequencies for _, frequencies, _ in lines())
        # Peaks lie anywhere between the bins.
        step = result.figures["rate"] / float(result.option("--frame") or 1)
        if "--peaks" in result.words and high > low:
            step = (high - low) / (PIXELS // 3)
        low, high = low - step / 2, high + step / 2
        rows, columns = min(round((high - low) / step), PIXELS), min(frames, PIXELS)
        strongest = np.zeros(rows * columns)
        for frame, frequencies, amplitudes in lines():
            pixel = pixel_of(frequencies, low, high, rows) * columns + frame * columns // frames
            np.fmax.at(strongest, pixel, amplitudes)
        show_levels(axes, result, level(strongest).reshape(rows, columns), low, high, "amplitude")
        axes.set_title("frame by frame")

    return draw


def spectrogram(result: Result, file: Any) -> Panel:
    density, frequencies = file["spectrogram"], file["psd_frequencies"]
    frames, bins = density.shape

    def draw(axes: Any) -> None:
        # A complex signal's negative frequencies come last.
        lowest = (bins + 1) // 2 % bins if frequencies[-1] < frequencies[0] else 0
        low, high = frequencies[lowest], frequencies[lowest - 1]
        columns, starts = min(frames, PIXELS), range(0, bins, stride(bins, PIXELS))
        strongest = np.zeros((columns, len(starts)))
        for piece in pieces(frames, bins):
            rows = np.maximum.reduceat(np.roll(density[piece], -lowest, 1), starts, 1)
            np.maximum.at(strongest, np.arange(piece.start, piece.stop) * columns // frames, rows)
        half = (high - low) / (bins - 1) / 2 if bins > 1 else 0.5
        show_levels(axes, result, decibels(strongest.T), low - half, high + half, "density")
        axes.set_title("spectrogram")

    return draw


def panel_for(result: Result, file: Any) -> Panel:
    if "spectrogram" in file:
        return spectrogram(result, file)
    kind = lines_by_frame if "times" in file else welch if "psd" in file else largest_lines
    return kind(result, file)


def channel_panel(result: Result, channel: int, count: int) -> Panel:
    file = {
        name: dataset if name in SHARED_BY_CHANNELS else OneChannel(dataset, channel)
        for name, dataset in result.file.items()
    }
    names = result.figures.get("columns")
    name = printable(names[channel]) if names else f"channel {channel + 1} of {count}"

    def draw(axes: Any) -> None:
        panel_for(result, file)(axes)
        axes.set_title(f"{name}: {axes.get_title()}")

    return draw


def sfft(result: Result) -> list[Panel]:
    file = result.file
    main = file["spectrogram" if "spectrogram" in file else "bins"]
    if main.ndim == 1 + ("times" in file):
        return [panel_for(result, file)]
    return [channel_panel(result, i, len(main)) for i in range(min(len(main), MOST_CHANNELS))]

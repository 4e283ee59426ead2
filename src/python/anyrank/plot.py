#!/usr/bin/env python3
"""Draws a result of anyrank, or a scaling study. Large results are sampled, never loaded whole."""

import argparse
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

try:
    import h5py
    import numpy as np
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError as missing:
    sys.exit(f"anyrank-plot: error: {missing}; run: pip install h5py matplotlib")

Report = dict[str, Any]
Panel = Callable[[Any], object]  # draws on the axes that it is given

MOST_POINTS, MOST_PIXELS, MOST_VALUES = 5000, 1000, 1 << 25


def stride(length: int, most: int) -> int:
    return max(1, math.ceil(length / most))


def line(x: Any, y: Any, **labels: str) -> Panel:
    def draw(axes: Any) -> None:
        axes.plot(x, y, marker="." if len(x) < 100 else "")
        axes.set(**labels)
        axes.grid(alpha=0.3)
        if np.issubdtype(np.asarray(x).dtype, np.integer):
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    return draw


def convergence(file: Any, measure: str) -> list[Panel]:
    history = file["history"]
    if len(history) < 2:
        return []
    rows = np.vstack([history[: -1 : stride(len(history), MOST_POINTS)], history[-1:]])
    scale = "log" if (rows[:, 1] > 0).all() else "symlog" if rows[0, 1] >= 1 else "linear"
    return [
        line(
            rows[:, 0].astype(int),
            rows[:, 1],
            xlabel="iteration",
            ylabel=measure,
            yscale=scale,
            title="convergence",
        )
    ]


def option(words: list[str], name: str) -> str | None:
    spread = [
        part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    return next(
        (spread[i + 1] for i in reversed(range(len(spread) - 1)) if spread[i] == name), None
    )


def sample_points(file: Any, report: Report, step: int) -> Any:
    """A result does not hold its points, so anyrank reads them again, if they are still there."""
    words = shlex.split(file.attrs["command_line"].decode())
    source = report.get("input", words[2])
    rows, columns = report["shape"]
    generated = source.startswith("gen:")
    anyrank = shutil.which("anyrank", path=f"{Path(__file__).parent}:{os.environ.get('PATH', '')}")
    if not anyrank or (generated and rows * columns > MOST_VALUES):
        return None
    first, last, own_step = [*(option(words, "--rows") or ":").split(":"), ""][:3]
    picks = [] if generated else [f"--rows={first}:{last}:{int(float(own_step or 1)) * step}"]
    picks += [
        f"{name}={value}"
        for name in ("--columns", "--exclude", "--header", "--thousands")
        if (value := option(words, name))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "points.npy"
        for folder in (Path(file.filename).parent, Path.cwd()):
            listing = Path(scratch) / "files.txt"
            names = [os.fsdecode(name) for name in file.get("files", [])]
            listing.write_bytes(b"\n".join(os.fsencode(folder.resolve() / name) for name in names))
            convert = [
                anyrank,
                "convert",
                f"@{listing}{''.join(source.partition(':')[1:])}" if names else source,
                *picks,
                "--precision=f64",
                "--backend=cpu",
                "-o",
                str(copy),
            ]
            if subprocess.run(convert, cwd=folder, capture_output=True).returncode == 0:
                points = np.load(copy)[:: step if generated else 1]
                fits = points.size == len(range(0, rows, step)) * columns
                return points.reshape(-1, columns) if fits else None
    return None


def kmeans(file: Any, report: Report) -> list[Panel]:
    rows, columns = report["shape"]
    step = stride(rows, max(100, min(MOST_POINTS, MOST_VALUES // 8 // columns)))
    shown = slice(None, None, stride(len(file["counts"]), MOST_POINTS))
    centroids, counts = file["centroids"][shown].astype(float), file["counts"][shown]
    numbers = np.arange(len(file["counts"]))[shown]
    points, palette = (
        sample_points(file, report, step),
        colormaps["tab10" if len(counts) <= 10 else "tab20"],
    )
    names = ["column 1", "column 2" if columns == 2 else ""]
    plane = np.eye(columns, 2)
    if columns > 2:
        scale = file["model"][1][:, None]
        basis = centroids if points is None else points
        directions = np.linalg.svd((basis - basis.mean(axis=0)) / scale.T, full_matrices=False)[2]
        plane = np.pad(directions[:2].T / scale, [(0, 0), (0, 1)])[:, :2]
        names = ["principal axis 1", "principal axis 2"]

    def place(values: Any, labels: Any) -> Any:
        return (values @ plane).T if columns > 1 else (values[:, 0], labels)

    def clusters(axes: Any) -> None:
        if points is not None:
            labels = file["labels"][::step]
            axes.scatter(
                *place(points, labels),
                s=6,
                color=palette(labels % palette.N),
                alpha=0.5,
                linewidths=0,
            )
        sizes = 20 + 100 * counts / max(counts.max(), 1) / max(1, len(counts) / 50)
        axes.scatter(
            *place(centroids, numbers),
            s=sizes,
            color=palette(numbers % palette.N),
            edgecolors="black",
        )
        title = (
            "centroids; the points are not at hand"
            if points is None
            else f"centroids, and {len(points):,} of the points"
        )
        axes.set(xlabel=names[0], ylabel=names[1] or "cluster", title=title)

    def sizes(axes: Any) -> None:
        axes.bar(numbers, counts, width=0.8 * (shown.step or 1), color=palette(numbers % palette.N))
        axes.set(xlabel="cluster", ylabel="points", title="sizes")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    return [clusters, sizes, *convergence(file, "labels changed")]


def field_slice(u: Any, report: Report, across: int | None) -> Panel:
    """`across` is the stored axis that is cut in the middle."""
    names, spacing = "zyx"[-u.ndim :], report["result"]["spacing"][::-1]
    down, along = (axis for axis in range(u.ndim) if axis != across)
    picks = [
        n // 2 if axis == across else slice(None, None, stride(n, MOST_PIXELS))
        for axis, n in enumerate(u.shape)
    ]
    width, height = ((u.shape[axis] - 1) * spacing[axis] for axis in (along, down))
    least, most = (float(report["result"][key]) for key in ("min", "max"))
    limits = {"vmin": least, "vmax": most} if math.isfinite(most - least) else {}

    def draw(axes: Any) -> None:
        aspect = "equal" if 0.25 < width / height < 4 else "auto"
        image = axes.imshow(
            u[tuple(picks)], origin="lower", extent=(0, width, 0, height), aspect=aspect, **limits
        )
        axes.locator_params(nbins=4)
        axes.figure.colorbar(image, ax=axes, shrink=0.8)
        title = (
            "u"
            if across is None
            else f"u at {names[across]} = {u.shape[across] // 2 * spacing[across]:.3g}"
        )
        axes.set(xlabel=names[along], ylabel=names[down], title=title)

    return draw


def curve(values: Any, spacing: float, **labels: str) -> Panel:
    step = stride(len(values), MOST_POINTS)
    return line(spacing * np.arange(0, len(values), step), values[::step], **labels)


def poisson(file: Any, report: Report) -> list[Panel]:
    u = file["u"]
    if u.ndim == 1:
        panels = [curve(u, report["result"]["spacing"][0], xlabel="x", title="u")]
    else:
        panels = [
            field_slice(u, report, across) for across in ([None] if u.ndim == 2 else range(3))
        ]
    by_update = option(shlex.split(file.attrs["command_line"].decode()), "--max-update")
    return panels + convergence(file, "largest change" if by_update else "relative residual")


def solve(file: Any, _: Report) -> list[Panel]:
    return [curve(file["x"], 1, xlabel="row", title="x"), *convergence(file, "relative residual")]


def norm(file: Any, _: Report) -> list[Panel]:
    def draw(axes: Any) -> None:
        values = file["norms"][:]
        bars = axes.bar(["inf", "one", "fro", "max"], np.where(np.isfinite(values), values, 0))
        axes.bar_label(bars, [f"{value:.6g}" for value in values])
        axes.set(title="norms")

    return [draw]


def sfft(file: Any, report: Report) -> list[Panel]:
    unit = "frequency, " + ("cycles a sample" if report["result"]["rate"] == 1 else "Hz")

    def spectrum(axes: Any) -> None:
        frequencies, amplitudes = (
            file["frequencies"][:MOST_POINTS],
            file["amplitudes"][:MOST_POINTS],
        )
        axes.vlines(frequencies, 0, amplitudes, linewidth=1)
        axes.plot(frequencies, amplitudes, ".")
        axes.set(
            xlabel=unit, ylabel="amplitude", ylim=(0, None), title=f"the {len(amplitudes)} largest"
        )

    def track(axes: Any) -> None:
        picks = np.s_[:: stride(len(file["times"]), MOST_POINTS), :20]
        found = file["bins"][picks] >= 0
        times = np.broadcast_to(file["times"][picks[0]][:, None], found.shape)
        dots = axes.scatter(
            times[found], file["frequencies"][picks][found], c=file["amplitudes"][picks][found], s=6
        )
        axes.figure.colorbar(dots, ax=axes, label="amplitude")
        axes.ticklabel_format(useOffset=False)
        axes.set(xlabel="time", ylabel=unit, title="frame by frame")

    return [track if "times" in file else spectrum]


def study(reports: list[Report]) -> tuple[str, list[Panel]]:
    reports = sorted(reports, key=lambda report: report["ranks"])
    strong = all(report["shape"] == reports[0]["shape"] for report in reports)
    ranks = np.array([report["ranks"] for report in reports])
    seconds = np.array([report["seconds"]["solve"] for report in reports])
    ideal = seconds[0] * (ranks[0] / ranks if strong else np.ones(len(ranks)))

    def times(axes: Any) -> None:
        axes.loglog(ranks, seconds, "o-", label="measured")
        axes.loglog(ranks, ideal, "k--", label="ideal")
        axes.set(ylabel="seconds", title="time to solve")
        finish(axes)

    def shares(axes: Any) -> None:
        axes.semilogx(ranks, 100 * ideal / seconds, "o-", label="efficiency")
        solving = [[p for p in report.get("profile", []) if p["solving"]] for report in reports]
        if all(solving):
            waits = [
                sum(p["communication"] for p in s) / sum(p["seconds"] for p in s) for s in solving
            ]
            axes.semilogx(ranks, 100 * np.array(waits), "s-", label="time in MPI")
        axes.set(ylabel="per cent", ylim=(0, None), title="efficiency")
        finish(axes)

    def finish(axes: Any) -> None:
        axes.set_xticks(ranks, [str(count) for count in ranks])
        axes.set_xticks([], minor=True)
        axes.set_xlabel("ranks")
        axes.legend()
        axes.grid(alpha=0.3)

    kind = "strong" if strong else "weak"
    return f"{reports[0]['command']}: {kind} scaling on {reports[0]['device']}", [times, shares]


def save(title: str, panels: list[Panel], output: Path) -> None:
    columns = len(panels) if len(panels) < 4 else 2
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(4.8 * columns, 7), 4.2 * rows), layout="constrained")
    figure.suptitle(title)
    for number, panel in enumerate(panels, 1):
        panel(figure.add_subplot(rows, columns, number))
    figure.savefig(output, dpi=110)


def draw(path: Path, output: Path) -> None:
    if output.exists() and output.samefile(path):
        raise ValueError("the picture would overwrite it")
    if not h5py.is_hdf5(path):
        with path.open(encoding="utf-8-sig") as lines:
            return save(*study([json.loads(line) for line in lines if line.strip()]), output)
    with h5py.File(path) as file:
        report = json.loads(file.attrs["report"])
        shape = " x ".join(f"{size:,}" for size in report["shape"])
        count = f" after {report['iterations']:,} iterations" if "history" in file else ""
        stop = "stopped as asked" if report["stop"] == "iterations" else report["stop"]
        verb = {verb.__name__: verb for verb in (kmeans, poisson, solve, norm, sfft)}[
            report["command"]
        ]
        save(f"{report['command']}, {shape}: {stop}{count}", verb(file, report), output)


def main() -> None:
    parser = argparse.ArgumentParser(prog="anyrank-plot", description=__doc__)
    parser.add_argument("file", type=Path, help="an HDF5 result, or reports as JSON lines")
    parser.add_argument(
        "-o", "--output", type=Path, help=".png, .svg or .pdf; default: FILE as .png"
    )
    arguments = parser.parse_args()
    try:
        draw(arguments.file, arguments.output or arguments.file.with_suffix(".png"))
    except (KeyError, IndexError, TypeError, json.JSONDecodeError, UnicodeDecodeError):
        parser.exit(
            2,
            f"anyrank-plot: error: {arguments.file} is neither a result of anyrank nor a scaling study\n",
        )
    except (OSError, ValueError) as error:
        parser.exit(2, f"anyrank-plot: error: {arguments.file}: {error}\n")


if __name__ == "__main__":
    main()

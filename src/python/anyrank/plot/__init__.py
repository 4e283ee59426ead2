"""Draws a result of anyrank, or a scaling study. A large result is read a piece at a time."""

import argparse
import json
import math
import sys
from pathlib import Path

try:
    import h5py
    from matplotlib.figure import Figure
except ImportError as missing:
    sys.exit(f"anyrank-plot: error: {missing}; run: pip install h5py matplotlib")

from .clusters import kmeans
from .fields import poisson
from .matrices import norm, solve
from .panels import Panel, printable
from .result import Result
from .scaling import study
from .spectra import sfft

VERBS = {verb.__name__: verb for verb in (kmeans, poisson, solve, norm, sfft)}


def save(title: str, panels: list[Panel], output: Path) -> None:
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(5.4 * columns, 8), 4.4 * rows + 0.3), layout="constrained")
    figure.suptitle(printable(title))
    for number, panel in enumerate(panels, 1):
        panel(figure.add_subplot(rows, columns, number))
    figure.savefig(output, dpi=120)


def draw(path: Path, output: Path) -> None:
    if output.exists() and output.samefile(path):
        raise ValueError("the picture would overwrite it")
    if not h5py.is_hdf5(path):
        with path.open(encoding="utf-8-sig") as lines:
            return save(*study([json.loads(line) for line in lines if line.strip()]), output)
    with h5py.File(path) as file:
        result = Result(file)
        report = result.report
        shape = " x ".join(f"{size:,}" for size in report["shape"])
        stop = "stopped as asked" if report["stop"] == "iterations" else report["stop"]
        if "history" in file:
            stop += f" after {report['iterations']:,} iteration{'s' * (report['iterations'] != 1)}"
        save(f"{report['command']}, {shape}: {stop}", VERBS[report["command"]](result), output)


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
            f"anyrank-plot: error: {printable(str(arguments.file))} is neither a result of anyrank nor a scaling study\n",
        )
    except (OSError, ValueError) as error:
        parser.exit(2, f"anyrank-plot: error: {printable(f'{arguments.file}: {error}')}\n")

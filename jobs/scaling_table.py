#!/usr/bin/env python3
"""Prints the table of a scaling study, from its reports as JSON lines.

A study is strong if all its runs have one shape. Then their digests must agree, or this exits 1.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Report = dict[str, Any]


@dataclass
class Point:
    ranks: int
    seconds: float
    speed_up: float
    efficiency: float
    communication: float | None
    report: Report


def read_study(path: Path) -> list[Report]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    reports = [json.loads(line) for line in lines if line.strip()]
    return sorted(reports, key=lambda report: report["ranks"])


def is_strong(reports: list[Report]) -> bool:
    return all(report["shape"] == reports[0]["shape"] for report in reports)


def communication_share(report: Report) -> float | None:
    phases = [phase for phase in report.get("profile", []) if phase["solving"]]
    total = sum(phase["seconds"] for phase in phases)
    return sum(phase["communication"] for phase in phases) / total if total else None


def measure(reports: list[Report]) -> list[Point]:
    """Against the fewest ranks. A weak study's speed-up is that of the work done in a second."""
    base, points = reports[0], []
    for report in reports:
        seconds, growth = report["seconds"]["solve"], report["ranks"] / base["ranks"]
        speed_up = base["seconds"]["solve"] / seconds * (1 if is_strong(reports) else growth)
        share = communication_share(report)
        points.append(Point(report["ranks"], seconds, speed_up, speed_up / growth, share, report))
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    path = parser.parse_args().study
    try:
        reports = read_study(path)
        points = measure(reports)
    except OSError as error:
        parser.error(str(error))
    except (ValueError, LookupError, TypeError):
        parser.error(f"{path} must hold one report a line, as anyrank --json prints them")

    print("ranks  threads  iterations     seconds  speed-up  efficiency  in MPI  digest")
    for point in points:
        share = "" if point.communication is None else f"{point.communication:.0%}"
        print(
            f"{point.ranks:5} {point.report['threads']:8} {point.report['iterations']:11} "
            f"{point.seconds:11.4g} {point.speed_up:9.2f} {point.efficiency:11.0%} {share:>7}  "
            f"{point.report['digest']}"
        )
    if any(0 < report["gpus"] < report["ranks"] for report in reports):
        print("Ranks shared a GPU, so these times say nothing about scaling.")
    if is_strong(reports) and len({report["digest"] for report in reports}) > 1:
        sys.exit("error: the digests differ")
    if is_strong(reports):
        print("The digests agree.")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Studies each verb's default method on more ranks than are at hand.

    cluster.py count      runs them on 64, 256 and 1,024 ranks that SimGrid simulates, each with the
                          same small share, and checks their digests and the growth of their costs
    cluster.py kernels    profiles one large share of each on this machine's GPU
    cluster.py model      replays the traffic of the first with the kernel times of the second
    cluster.py check      compares the replay of real CPU ranks with their measured time

What one step records for the next lies in build-cluster.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from replay import Link, Machine, Replay, Trace, read_traces, rescaled

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build-cluster"
ANYRANK = Path(os.environ.get("ANYRANK_BUILD", ROOT / "build")) / "anyrank"
COUNTS = (64, 256, 1024)
ON_CPU = ["--backend=cpu", "--threads=1"]
ALLOWED_GROWTH = {"messages": 2, "bytes_sent": 1.5, "peak_bytes": 1.5}


@dataclass
class Case:
    words: Callable[[int], str]  # for a problem of so many items
    small: int  # items in a share that is simulated
    large: int  # and in one on a GPU
    power: float  # messages grow as this power of the share
    ranks: int = 1024  # that are modelled
    whole: int = 0  # items of a strong study's problem

    def command(self, items: int) -> list[str]:
        return [*self.words(items).split(), "--profile"]


def box(nodes: int, axes: int = 3) -> str:
    """Sides that double in turn, for a power of two."""
    bits = nodes.bit_length() - 1
    return "x".join(str(1 << (bits + axis) // axes) for axis in range(axes))


def reversed_box(nodes: int) -> str:
    return "x".join(reversed(box(nodes).split("x")))


def blobs(n: int) -> str:
    return f"kmeans gen:discs,n={n} -k 4 --init first --iterations 20 --precision f32"


def square(n: int) -> str:
    return f"poisson --grid {box(n, 2)} --top 1 --method jacobi --iterations 960"


def bar(n: int) -> str:
    side = 1 << (n.bit_length() - 3) // 3
    grid = f"{side}x{side}x{n // side**2}"
    return f"poisson --grid {grid} --top 1 --method jacobi --iterations 120 --precision f32"


# A large share is 8 GB: of the input, or of a Poisson problem's source, coefficient and u.
WEAK = {
    "kmeans": Case(
        lambda n: f"kmeans gen:topics,n={n},d=32 -k 64 --iterations 20 --precision f32",
        1 << 11,
        1 << 26,
        0,
    ),
    "poisson, direct": Case(
        lambda n: f"poisson --rhs gen:uniform,shape={reversed_box(n)}", 1 << 15, 1 << 29, 1
    ),
    "poisson, multigrid": Case(
        lambda n: f"poisson --coefficient gen:lognormal,shape={reversed_box(n)} --left 1",
        1 << 15,
        1 << 28,
        2 / 3,
    ),
    "solve": Case(lambda n: f"solve gen:laplace,grid={box(n)}", 1 << 12, 1 << 26, 2 / 3),
    "norm": Case(lambda n: f"norm gen:uniform,shape={n >> 10}x1024", 1 << 14, 1 << 30, 0),
    "sfft": Case(lambda n: f"sfft gen:tones,n={n},k=50 -k 50", 1 << 15, 1 << 29, 0),
}
STRONG = {
    "kmeans 1e9 x 4": Case(blobs, 1 << 12, 10**9 // 64, 0, 64, 10**9),
    "Jacobi 32768^2": Case(square, 1 << 18, 1 << 24, 1 / 2, 64, 1 << 30),
    "Jacobi 1024^2 x 4096": Case(bar, 1 << 20, 1 << 26, 2 / 3, 64, 1 << 32),
}


def report_of(*command: object, **variables: str) -> Any:
    words = [*map(str, command), "--json", "--quiet"]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise SystemExit(f"{shlex.join(words)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def folder_for(name: str, ranks: int) -> Path:
    folder = FOLDER / "traces" / name / str(ranks)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def simulate(name: str, case: Case, ranks: int) -> Any:
    """Also says whether the result is that of one real rank."""
    command = [*case.command(case.small * ranks), *ON_CPU]
    traces = str(folder_for(name, ranks))
    report = report_of(ROOT / "jobs/bench/simgrid.sh", ranks, *command, ANYRANK_TRACE=traces)
    report["agrees"] = report["digest"] == report_of(ANYRANK, *command[:-1])["digest"]
    return report


def count(cases: dict[str, Case]) -> bool:
    print(f"{'the busiest rank':22}ranks iterations  messages  MB sent  collectives  MB held")
    faults = []
    for name, case in cases.items():
        costs = []
        for ranks in (ranks for ranks in COUNTS if ranks <= case.ranks):
            report = simulate(name, case, ranks)
            costs.append(busiest := report["busiest"])
            print(
                f"{name:22}{ranks:5} {report['iterations']:10} {busiest['messages']:9}"
                f" {busiest['bytes_sent'] / 1e6:8.2f} {busiest['collectives']:12}"
                f" {busiest['peak_bytes'] / 1e6:8.2f}",
                flush=True,
            )
            if not report["agrees"]:
                faults.append(f"{name}: the digest on {ranks} ranks is not that on one")
        for key, allowed in ALLOWED_GROWTH.items():
            if costs[-1][key] > allowed * costs[0][key]:
                faults.append(f"{name}: {key} grew from {costs[0][key]} to {costs[-1][key]}")
    print(*faults, sep="\n")
    return not faults


def kernels(cases: dict[str, Case]) -> bool:
    FOLDER.mkdir(exist_ok=True)
    for name, case in cases.items():
        on_gpu = ["--backend=gpu", "--repeat=3"]
        command = case.command(case.large)
        report = report_of(ANYRANK, *command, *on_gpu)
        report["unprofiled"] = report_of(ANYRANK, *command[:-1], *on_gpu)["seconds"]["solve"]
        if case.whole:
            whole = report_of(ANYRANK, *case.command(case.whole)[:-1], *on_gpu)
            report["whole"] = whole["seconds"]["solve"]
        (FOLDER / f"{name}.json").write_text(json.dumps(report))
        print(f"{name}: {report['unprofiled']:.4g} s", flush=True)
    return True


def total(traces: list[Trace], *kinds: str) -> float:
    return max(sum(e.amount for e in trace if e.kind in kinds) for trace in traces)


def model(cases: dict[str, Case]) -> bool:
    print(f"{'a model':22} GPUs  kernels, ms  solve, ms  efficiency  with the bytes' own time")
    machine = Machine()
    for name, case in cases.items():
        report = json.loads((FOLDER / f"{name}.json").read_text())
        # The profile's waits and its first, cold solve are no part of a real run.
        solving = [phase for phase in report["profile"] if phase["solving"]]
        profiled = sum(phase["seconds"] for phase in solving) / 4
        for phase in solving:
            phase["seconds"] *= report["unprofiled"] / profiled
        growth = (case.large / case.small) ** case.power
        traces = rescaled(read_traces(folder_for(name, case.ranks)), report, growth)
        work, seconds = total(traces, "work"), Replay(traces, machine).seconds()
        ideal = report["whole"] / case.ranks if case.whole else work
        transfers = total(traces, "send") / machine.between.bandwidth
        transposed = f"{(ideal + transfers) / seconds:.0%}" if case.power == 1 else ""
        print(
            f"{name:22}{case.ranks:5} {1e3 * work:12.4g} {1e3 * seconds:10.4g} {ideal / seconds:11.0%} {transposed:>25}"
        )
    return True


def check(cases: dict[str, Case]) -> bool:
    print(f"{'':22}ranks  measured, ms  modelled, ms  error")
    launcher = shlex.split(os.environ.get("ANYRANK_LAUNCHER", "mpirun"))
    errors = []
    for ranks in (ranks for ranks in (2, 4, 8, 16) if ranks <= len(os.sched_getaffinity(0))):
        start = [*launcher, "-n", ranks, ANYRANK]
        links = report_of(*start, "bench", "machine", *ON_CPU)["placement"][:-1]
        link = Link(*(statistics.median(x[f"link_{key}"] for x in links) for key in Link._fields))
        for name, case in cases.items():
            command = [*start, *case.command(16 * case.small * ranks)[:-1], *ON_CPU]
            folder = folder_for(name, ranks)
            report_of(*command, "--profile", ANYRANK_TRACE=str(folder))
            measured = statistics.median(report_of(*command)["seconds"]["solve"] for _ in range(3))
            modelled = Replay(read_traces(folder), Machine(ranks, link, overlap=False)).seconds()
            errors.append(modelled / measured - 1)
            print(
                f"{name:22}{ranks:5} {1e3 * measured:13.4g} {1e3 * modelled:13.4g} {errors[-1]:+6.0%}",
                flush=True,
            )
    return all(math.fabs(error) <= 0.2 for error in errors)


def main() -> None:
    steps = {step.__name__: step for step in (count, kernels, model, check)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=steps)
    parser.add_argument("only", nargs="?", default="", help="the cases whose names hold this")
    parser.add_argument("--ranks", type=int, choices=COUNTS, default=COUNTS[-1], help="the most")
    given = parser.parse_args()
    cases = WEAK if given.step == "check" else WEAK | STRONG
    chosen = {
        name: replace(case, ranks=min(case.ranks, given.ranks))
        for name, case in cases.items()
        if given.only in name
    }
    sys.exit(not steps[given.step](chosen))


if __name__ == "__main__":
    main()

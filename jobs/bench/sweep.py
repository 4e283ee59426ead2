#!/usr/bin/env python3
"""Times calls that are drawn from a seed beside their quickest peers, and lists the worst first.

Each is checked, and is timed again at a tenth of its size. The C call's time is the command's
`seconds.solve`. On the CPU the peers are numpy, scipy, scikit-learn and pyamg; on the GPU, CuPy and
PyTorch.
"""

import argparse
import functools
import json
import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyrank
import numpy as np
import scipy.sparse
from sweep_cases import DRAWS, Case, Machine, between, host

HEADING = """| case | ratio | Python, ms | peer | C | command | time x | memory x | check |
|---|--:|--:|--:|--:|--:|--:|--:|---|"""


def milliseconds(machine: Machine, call: Callable[[], object]) -> float:
    """The best of several runs, or of fewer long ones. A peer that fails takes for ever."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 7 and sum(times) < 0.3):
        start = time.perf_counter()
        try:
            call()
        except ArithmeticError:
            return math.inf
        machine.wait()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def call_of(case: Case, backend: str) -> Callable[..., Any]:
    return functools.partial(getattr(anyrank, case.verb), backend=backend, **case.options)


def time_command(case: Case, backend: str, program: str) -> tuple[float, float, str]:
    """Of the C call and of the whole process, with the digest."""
    with tempfile.TemporaryDirectory() as folder:
        words = [program, case.verb, "--backend", backend, "--json"]
        for name, value in case.options.items():
            if hasattr(value, "shape"):
                sparse = scipy.sparse.issparse(value := host(value))
                path = f"{folder}/{name}.np{'z' if sparse else 'y'}"
                (scipy.sparse.save_npz if sparse else np.save)(path, value)
                value = path
            flag = (
                []
                if name in ("points", "matrix", "signal")
                else ["-k" if name == "k" else f"--{name}"]
            )
            words += (
                [] if value is None or value is False else flag + [str(value)] * (value is not True)
            )
        start = time.perf_counter()
        subprocess.run(words, capture_output=True, check=True)
        whole = time.perf_counter() - start
        report = json.loads(subprocess.check_output([*words, "-q", "--repeat", "2"]))
    return 1e3 * report["seconds"]["solve"], 1e3 * whole, report["digest"]


def measure(number: int, arguments: argparse.Namespace, machine: Machine) -> tuple[float, str]:
    """Gives the row with its ratio, by which calls of under a millisecond come last."""
    verb = arguments.verbs[number % len(arguments.verbs)]
    size = between(np.random.default_rng([arguments.seed, number, 1]), 1e4, arguments.largest)
    case, tenth = (
        DRAWS[verb](np.random.default_rng([arguments.seed, number]), items, machine)
        for items in (size, size // 10)
    )
    calls = [call_of(each, arguments.backend) for each in (case, tenth)]
    result, smaller = (call(profile=True) for call in calls)
    ours, tenths = (milliseconds(machine, call) for call in calls)
    peer = min(milliseconds(machine, call) for call in case.peers)
    in_c, whole, digest = math.nan, math.nan, result.digest
    if arguments.anyrank:
        in_c, whole, digest = time_command(case, arguments.backend, arguments.anyrank)
    right = case.is_right(result) and digest == result.digest
    memory = [max(each.report["busiest"]["peak_bytes"], 1) for each in (result, smaller)]
    shape = " x ".join(map(str, next(iter(case.options.values())).shape))
    figures = peer / ours, ours, peer, in_c, whole, ours / tenths, memory[0] / memory[1]
    cells = [f"{number}: {verb}, {shape}, {case.kind}", *(f"{x:.3g}" for x in figures)]
    row = f"| {' | '.join(cells)} | {'right' if right else 'WRONG'} |"
    return -1 if not right else peer / ours + 1e6 * (ours < 1), row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verbs", nargs="*", default=list(DRAWS))
    parser.add_argument("--backend", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--largest", type=float, default=1e8, help="numbers in an input")
    parser.add_argument(
        "--anyrank",
        default=str(Path(__file__).parents[2] / "build/anyrank"),
        help="the command; with '', only Python is timed",
    )
    arguments, rows = parser.parse_args(), []
    machine = Machine(arguments.backend)
    warnings.simplefilter("ignore")
    for number in range(arguments.first, arguments.first + arguments.cases):
        try:
            rows.append(measure(number, arguments, machine))
        except anyrank.ConvergenceError as error:
            rows.append((-1, f"| {number}: {error} |"))
        print(rows[-1][1], file=sys.stderr, flush=True)
    print(HEADING, *(row for _, row in sorted(rows)), sep="\n")
    sys.exit(min(rows)[0] < 0)


if __name__ == "__main__":
    main()

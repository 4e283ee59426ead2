#!/usr/bin/env python3
"""Models strong scaling to many devices from runs on one. Its figures are not measurements.

    projection.py poisson --grid '16384x{16384}' --top 1 --method jacobi --iterations 960

The size in braces is the one that ranks split. For each rank count P the script times one rank on
1/P of it. To that it adds the traffic that a profile of three ranks shows, with nothing overlapped:

    a message      latency + bytes / bandwidth
    a collective   2 log2(P) latency + 2 bytes / bandwidth

That suits kmeans, Jacobi and norm, whose traffic a rank does not depend on P. It does not suit
multigrid, whose coarse levels do.
"""

import argparse
import json
import math
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILT = Path(__file__).parent.parent / "build" / "anyrank"
SIZE = re.compile(r"\{([0-9.eE+]+)\}")
PROFILED_RANKS, PROFILED_SHARE = 3, 1 / 16


@dataclass
class Traffic:
    """Of one rank that has two neighbours, over the whole solve."""

    messages: float
    message_bytes: float
    collectives: float
    collective_bytes: float

    def seconds(self, ranks: int, latency: float, bandwidth: float) -> float:
        if ranks == 1:
            return 0
        steps = self.messages + 2 * math.log2(ranks) * self.collectives
        return steps * latency + (self.message_bytes + 2 * self.collective_bytes) / bandwidth


def run(anyrank: list[str], words: list[str], share: float, *more: str) -> Any:
    sized = [SIZE.sub(lambda size: str(round(float(size[1]) * share)), word) for word in words]
    done = subprocess.run([*anyrank, *sized, *more, "--json", "--quiet"], stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(done.returncode)
    return json.loads(done.stdout)


def count_traffic(report: Any) -> Traffic:
    """Three ranks in a row make four sends for the middle one's two."""
    phases = [phase for phase in report["profile"] if phase["solving"]]
    return Traffic(
        messages=sum(phase["messages"] for phase in phases) / 2,
        message_bytes=sum(phase["bytes_sent"] for phase in phases if phase["messages"]) / 2,
        collectives=sum(phase["collectives"] for phase in phases),
        collective_bytes=sum(phase["bytes_sent"] for phase in phases if not phase["messages"])
        / PROFILED_RANKS,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--latency", type=float, default=5e-6, help="seconds (default 5e-6)")
    parser.add_argument("--bandwidth", type=float, default=25e9, help="bytes/s (default 25e9)")
    parser.add_argument("--ranks", default="1,4,16,64,256,1024", help="default %(default)s")
    parser.add_argument("--anyrank", default=shutil.which("anyrank") or str(BUILT))
    parser.add_argument("words", nargs=argparse.REMAINDER, help="a verb and its arguments")
    arguments = parser.parse_args()
    if not any(SIZE.search(word) for word in arguments.words):
        parser.error("put the size that ranks split in braces")

    launcher = shlex.split(os.environ.get("ANYRANK_LAUNCHER", "mpirun"))
    several = [*launcher, "-n", str(PROFILED_RANKS), arguments.anyrank]
    traffic = count_traffic(run(several, arguments.words, PROFILED_SHARE, "--profile"))
    print(
        f"A model, with {1e6 * arguments.latency:g} us and {arguments.bandwidth / 1e9:g} GB/s. "
        f"A rank sends {traffic.messages:.0f} messages ({traffic.message_bytes / 1e6:.3g} MB) and "
        f"joins {traffic.collectives:.0f} collectives ({traffic.collective_bytes / 1e6:.3g} MB).\n"
        "ranks  kernels, measured, ms  network, modelled, ms  efficiency"
    )
    least_cost = None
    for ranks in map(int, arguments.ranks.split(",")):
        report = run([arguments.anyrank], arguments.words, 1 / ranks, "--repeat", "3")
        kernels = report["seconds"]["solve"]
        network = traffic.seconds(ranks, arguments.latency, arguments.bandwidth)
        cost = ranks * (kernels + network)
        least_cost = least_cost or cost
        print(f"{ranks:5} {1e3 * kernels:22.4g} {1e3 * network:22.4g} {least_cost / cost:11.0%}")


if __name__ == "__main__":
    main()

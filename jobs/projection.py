#!/usr/bin/env python3
"""Models strong scaling to many devices from runs on one. Its figures are not measurements.

    projection.py --iterations 960 poisson --grid 32768x32768 --top 1 --method jacobi

For each rank count P, one process does the real work of the rank with the most neighbours: its
kernels, its packing of halos and its launches. An emulated network turns its traffic into waits:

    a message      latency + bytes / bandwidth, one after another
    a collective   2 log2(P) latency + 2 bytes / bandwidth

On a GPU each wait is a kernel in NCCL's place, so it is hidden only where the card really overlaps
it with other work. A steady iteration's time is what as many iterations again add to the solve.
Give poisson a --grid, and kmeans a generator with --init first. P must divide the rows.

With --check, P processes load this machine as real ranks would, and the same job is then run on P
real ranks, whose own latency and bandwidth the model takes.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILT = Path(__file__).parent.parent / "build" / "anyrank"


@dataclass
class Times:
    solve: float
    iteration: float


@dataclass
class Study:
    anyrank: Path
    words: list[str]
    iterations: int
    repeat: int

    def run(self, *words: str, processes: int = 1, env: dict[str, str] | None = None) -> Any:
        launcher = [*shlex.split(os.environ.get("ANYRANK_LAUNCHER", "mpirun")), "-n"]
        command = [
            *([*launcher, str(processes)] if processes > 1 else []),
            *["env", *(f"{name}={value}" for name, value in (env or {}).items())],
            *[str(self.anyrank), *words, "--json", "--quiet"],
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr.strip())
        return json.loads(done.stdout)

    def times(self, *more: str, processes: int = 1, env: dict[str, str] | None = None) -> Times:
        once, twice = (
            self.run(
                *[*self.words, *more, f"--iterations={count}", f"--repeat={self.repeat}"],
                processes=processes,
                env=env,
            )["seconds"]["solve"]
            for count in (self.iterations, 2 * self.iterations)
        )
        return Times(once, (twice - once) / self.iterations)

    def emulation(self, rank: int, ranks: int, link: tuple[float, float]) -> dict[str, str]:
        folder = self.anyrank.resolve().parent
        places = [folder / "emulator", folder.parent / "libexec" / "anyrank" / "emulator"]
        library = next((place for place in places if place.exists()), places[0]) / "libnccl.so.2"
        return {
            "ANYRANK_START_MPI": "1",
            "LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}".strip(),
            "ANYRANK_EMULATE": f"{rank} {ranks} {link[0]} {link[1]}",
        }

    def modelled(
        self, ranks: int, link: tuple[float, float], on_gpu: bool, processes: int
    ) -> tuple[Times, list[int]]:
        if ranks == 1:
            return self.times(), []
        transport = ["--transport=nccl"] if on_gpu else []
        parts, rank = [], 0
        if self.words[0] == "poisson":
            first = self.emulation(0, ranks, link)
            parts = self.run(*self.words, *transport, "--iterations=0", env=first)["decomposition"]
        for count in reversed(parts):
            rank = rank * count + (count > 1)
        env = self.emulation(rank, ranks, link)
        return self.times(*transport, processes=processes, env=env), parts

    def measure_link(self, ranks: int, backend: str) -> tuple[float, float]:
        links = self.run("bench", "machine", f"--backend={backend}", processes=ranks)["placement"]
        return (
            statistics.median(link["link_latency"] for link in links[:-1]),
            statistics.median(link["link_bandwidth"] for link in links[:-1]),
        )


def project(study: Study, counts: list[int], link: tuple[float, float], on_gpu: bool) -> None:
    print(f"A model, with {1e6 * link[0]:g} us and {link[1] / 1e9:g} GB/s.")
    print("ranks  solve, ms  efficiency  steady iteration, us  efficiency  blocks")
    one = None
    for ranks in counts:
        times, parts = study.modelled(ranks, link, on_gpu, processes=1)
        one = one or Times(ranks * times.solve, ranks * times.iteration)
        print(
            f"{ranks:5} {1e3 * times.solve:10.4g} {one.solve / ranks / times.solve:11.0%}"
            f" {1e6 * times.iteration:21.4g} {one.iteration / ranks / times.iteration:11.0%}"
            f"  {'x'.join(map(str, parts))}"
        )


def check(study: Study, counts: list[int], backend: str) -> None:
    print("ranks  latency, us  GB/s  modelled, ms  measured, ms  error")
    for ranks in (count for count in counts if count > 1):
        link = study.measure_link(ranks, backend)
        model = study.modelled(ranks, link, backend == "gpu", processes=ranks)[0].solve
        real = study.times(processes=ranks).solve
        print(
            f"{ranks:5} {1e6 * link[0]:12.2f} {link[1] / 1e9:5.1f} {1e3 * model:13.4g}"
            f" {1e3 * real:13.4g} {model / real - 1:+6.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--latency", type=float, default=5e-6, help="seconds (default 5e-6)")
    parser.add_argument("--bandwidth", type=float, default=25e9, help="bytes/s (default 25e9)")
    parser.add_argument("--ranks", default="1,4,16,64,256,1024", help="default %(default)s")
    parser.add_argument("--iterations", type=int, help="may also be among the verb's arguments")
    parser.add_argument("--repeat", type=int, default=3, help="solves to time (default 3)")
    parser.add_argument("--check", action="store_true", help="compare with real ranks")
    parser.add_argument("--anyrank", type=Path, default=shutil.which("anyrank") or BUILT)
    parser.add_argument("words", nargs=argparse.REMAINDER, help="a verb and its arguments")
    arguments = parser.parse_args()
    # A scaling study marks a size with braces, and the same words may be given here.
    words = [word.replace("{", "").replace("}", "") for word in arguments.words]
    within = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    within.add_argument("--iterations", type=int, default=arguments.iterations)
    within.add_argument("--backend", default="auto")
    given = within.parse_known_args(words)[0]
    if not words or not given.iterations:
        parser.error("give a verb, and a number of --iterations")

    study = Study(arguments.anyrank, words, given.iterations, arguments.repeat)
    backend = study.run("info", f"--backend={given.backend}")["backend"]
    counts = [int(count) for count in arguments.ranks.split(",")]
    if arguments.check:
        check(study, counts, backend)
    else:
        project(study, counts, (arguments.latency, arguments.bandwidth), backend == "gpu")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Runs anyrank's benchmark, then times the best-known peer on each row, on the same hardware.

On a GPU the peers are flash-kmeans, flashlib, cuFFT and cuSPARSE (through CuPy) and PyTorch. On the CPU they
are scikit-learn, faiss, pyamg, scipy and numpy. k-means
peers get the very same points and start; the others' times do not depend on the values. Where no
peer does the same work, a row stands against an earlier one, a limit or a fixed time.
"""

import argparse
import functools
import json
import math
import re
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]
Timing = tuple[str, float]
ITERATIONS = 20
LARGEST_FACTORED = 2_000_000
LONG_SECONDS = 2

# The least ratio that a GPU row should reach. The first pattern that its command matches counts.
TARGETS: dict[str, dict[str, float]] = {
    "kmeans": {"n=5e7": 15, "n=1e7": 4},
    "embeddings": {" 10$": 1.3, "d=768": 2, "": 3},
    "jacobi": {"768x": 2, "--rhs": 3, "": 4},
    "operators": {"384x384": 1, "gen:(lognormal|phases)": 2, "neumann|robin|periodic": 0.8},
    "shares": {"4096x": 0.8, "1024x": 0.5, "n=156": 0.85},
    "boxes": {"x4[01]00": 0.33, "8193|8192|513": 0.5},
    "fields": {"": 0.1},
    "solve": {"laplace": 1.5},
    "systems": {"": 1},
    "sfft": {
        "n=134217728,k=50.*verify": 10,
        "n=134217728,k=50": 3,
        "n=134217728.*verify": 10,
        "n=134217728": 4,
        "n=100000007.*verify": 20,
        "n=100000007": 10,
        "verify": 40,
        "": 6,
    },
    "recordings": {"dense": 0.9, "frame": 1.5, "": 2},
}


def median_seconds(work: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    times = []
    for _ in range(4):
        wait()
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
        if len(times) > 1 and times[-1] > LONG_SECONDS:
            break
    return statistics.median(times[1:])


def setting(row: Row, key: str) -> str:
    return str(re.findall(rf"\b{key}=([^, ]+)", row["command"])[0])


def source_of(row: Row) -> str:
    return str(row["command"].split()[1])


def option(row: Row, name: str) -> int:
    words = row["command"].split()
    return int(words[words.index(name) + 1])


def shape_of(row: Row, key: str = "shape") -> tuple[int, ...]:
    return tuple(int(float(size)) for size in setting(row, key).split("x"))


def nodes_of(row: Row) -> float:
    return math.prod(shape_of(row))


def target_of(row: Row) -> str:
    targets = TARGETS.get(row["group"], {}).items()
    return next((f"{x}x" for pattern, x in targets if re.search(pattern, row["command"])), "")


def laplacian(row: Row) -> Any:
    from scipy.sparse import diags

    grid = shape_of(row, "grid" if "laplace" in row["command"] else "n")
    order = math.prod(grid)
    bands = {0: np.full(order, 2.0 * len(grid))}
    for axis, size in enumerate(grid):
        stride = math.prod(grid[:axis])
        bands[stride] = bands[-stride] = -1.0 * (
            np.arange(order - stride) // stride % size < size - 1
        )
    dtype = np.float32 if "f32" in row["command"] else np.float64
    return diags(list(bands.values()), list(bands), format="csr", dtype=dtype)


class Peers:
    """A method for each group of rows gives the peer's name and time."""

    def __init__(self, binary: str, backend: str) -> None:
        self.binary, self.backend = binary, backend
        self.models: dict[str, Row] = {}

    def anyrank(self, *words: str) -> Any:
        command = [self.binary, *words, "--backend", self.backend, "--json", "--quiet"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)

    def points(self, source: str) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "points.npy")
            self.anyrank("convert", source, "--precision", "f32", "-o", path)
            return np.load(path)

    def fields(self, row: Row) -> Timing:
        """Two phases against a field that varies smoothly, which geometric multigrid solves."""
        report = self.anyrank(
            *row["command"].replace("phases", "lognormal").split(), "--repeat", "3"
        )
        return "the log-normal field", report["seconds"]["solve"]

    def jacobi(self, row: Row) -> Timing:
        return "one sweep at copy rate", row["seconds"] * row["share_of_limit"]


class CpuPeers(Peers):
    def kmeans(self, row: Row) -> Timing:
        from sklearn.cluster import KMeans

        points, k = self.points(source_of(row)), int(setting(row, "k"))
        peer = KMeans(k, init=points[:k], n_init=1, max_iter=ITERATIONS, tol=0)
        return "scikit-learn", median_seconds(lambda: peer.fit(points)) / peer.n_iter_

    def embeddings(self, row: Row) -> Timing:
        import faiss

        points, k, count = (
            self.points(source_of(row)),
            option(row, "-k"),
            option(row, "--iterations"),
        )
        peer = faiss.Kmeans(points.shape[1], k, niter=count, max_points_per_centroid=len(points))
        return "faiss-cpu", median_seconds(
            lambda: peer.train(points, init_centroids=points[:k])
        ) / count

    def poisson(self, row: Row) -> Timing:
        from scipy.fft import dstn, idstn

        source = np.random.default_rng(0).random([size - 2 for size in shape_of(row)])
        return "scipy sine transforms", median_seconds(
            lambda: idstn(dstn(source, 1, workers=-1) / source, 1, workers=-1)
        )

    boxes = poisson

    def systems(self, row: Row) -> Timing:
        """The faster of pyamg and, in 2-D, `splu`, set-up included. In 3-D the factors take hours."""
        import pyamg
        from scipy.sparse.linalg import splu

        matrix = laplacian(row)
        b = np.random.default_rng(0).random(matrix.shape[0])
        peers: dict[str, Callable[[], object]] = {
            "pyamg": lambda: pyamg.ruge_stuben_solver(matrix).solve(b, tol=1e-8, accel="cg")
        }
        if len(shape_of(row, "grid")) == 2 and len(b) <= LARGEST_FACTORED:
            peers["splu"] = lambda: splu(matrix.tocsc(), "MMD_AT_PLUS_A").solve(b)
        timings = ((name, timeit.timeit(work, number=1)) for name, work in peers.items())
        return min(timings, key=lambda timing: timing[1])

    def solve(self, row: Row) -> Timing:
        matrix = laplacian(row)
        x = np.ones(matrix.shape[0], matrix.dtype)
        return "scipy product alone", median_seconds(lambda: matrix @ x)

    def norm(self, row: Row) -> Timing:
        matrix = np.random.default_rng(0).random(shape_of(row))
        return "numpy inf + one + fro", median_seconds(
            lambda: (
                np.linalg.norm(matrix, np.inf),
                np.linalg.norm(matrix, 1),
                np.linalg.norm(matrix),
            )
        )

    def sfft(self, row: Row) -> Timing:
        import scipy.fft

        signal = np.ones(shape_of(row, "n"), complex)
        return "scipy.fft", median_seconds(lambda: scipy.fft.fft(signal, workers=-1))

    def recordings(self, row: Row) -> Timing:
        import scipy.fft

        signal = np.random.default_rng(0).standard_normal(shape_of(row, "n"), np.float32)
        frames = signal.reshape(-1, 4096 if "--frame" in row["command"] else len(signal))
        return "scipy rfft and partition", median_seconds(
            lambda: np.argpartition(-abs(scipy.fft.rfft(frames, workers=-1)), 10)
        )


class GpuPeers(Peers):
    def against_first(self, kind: str, row: Row, size: Callable[[Row], float]) -> Timing:
        """The first row of its kind, scaled to this one's size."""
        model = self.models.setdefault(kind, row)
        return "the first such row, for its size", model["seconds"] * size(row) / size(model)

    def operators(self, row: Row) -> Timing:
        if row["command"].count("gen:") > 1:
            return self.jacobi(row)
        return self.against_first("faces", row, nodes_of)

    def shares(self, row: Row) -> Timing:
        if "kmeans" in row["command"]:
            return self.against_first("points", row, lambda each: float(setting(each, "n")))
        return self.against_first("grid", row, nodes_of)

    def systems(self, row: Row) -> Timing:
        return "the time allowed on an H200", 15e-6 if "--iterations" in row["command"] else 0.4

    def time(self, work: Callable[[], object]) -> float:
        import torch

        seconds = median_seconds(work, torch.cuda.synchronize)
        torch.cuda.empty_cache()
        return seconds

    def kmeans(self, row: Row) -> Timing:
        import torch
        from flash_kmeans import batch_kmeans_Euclid

        points, k = (
            torch.from_numpy(self.points(source_of(row))).cuda()[None],
            int(setting(row, "k")),
        )
        start = points[:, :k].clone()
        return "flash-kmeans f32", self.time(
            lambda: batch_kmeans_Euclid(points, k, max_iters=ITERATIONS, init_centroids=start)
        ) / ITERATIONS

    @functools.cache  # noqa: B019 - the one instance lives as long as the process
    def half_points(self, source: str) -> Any:
        import torch

        return torch.from_numpy(self.points(source)).cuda().half()

    def embeddings(self, row: Row) -> Timing:
        """flashlib computes in f16, so its labels are not exact."""
        from flashlib import flash_kmeans

        points = self.half_points(source_of(row))
        k, count = option(row, "-k"), option(row, "--iterations")
        return "flashlib f16", self.time(
            lambda: flash_kmeans(
                points, k, max_iters=count, tol=0, init_centroids=points[:k].clone()
            )
        ) / count

    def poisson(self, row: Row) -> Timing:
        """The sine transform as one real FFT of the odd extension, a division, and its inverse."""
        import torch

        shape = [2 * (size - 1) for size in shape_of(row)]
        extension = torch.rand(shape, dtype=torch.float64, device="cuda")
        eigenvalues = torch.rand(
            [*shape[:-1], shape[-1] // 2 + 1], dtype=torch.float64, device="cuda"
        )
        return "cuFFT sine transforms", self.time(
            lambda: torch.fft.irfftn(torch.fft.rfftn(extension).div_(eigenvalues))
        )

    def boxes(self, row: Row) -> Timing:
        import torch

        if max(shape_of(row)) in range(1000, 8000):
            return self.against_first("box", row, nodes_of)
        shape = [size // 2 * 2 for size in shape_of(row)]
        source = torch.rand(shape, dtype=torch.float64, device="cuda")
        eigenvalues = torch.rand(
            [*shape[:-1], shape[-1] // 2 + 1], dtype=torch.float64, device="cuda"
        )
        return "a periodic cuFFT solve", self.time(
            lambda: torch.fft.irfftn(torch.fft.rfftn(source).div_(eigenvalues))
        )

    def solve(self, row: Row) -> Timing:
        if "tridiag" in row["command"]:
            report = self.anyrank(*row["command"].split(), "--block", "1")
            return "one plain launch a sweep", report["seconds"]["solve"] / report["iterations"]
        import cupy
        from cupyx.scipy.sparse import csr_matrix

        matrix = csr_matrix(laplacian(row))
        x = cupy.ones(matrix.shape[0])
        return "cuSPARSE product alone", self.time(
            lambda: [(matrix @ x).size for _ in range(10)]
        ) / 10

    def norm(self, row: Row) -> Timing:
        import torch

        matrix = torch.rand(shape_of(row), dtype=torch.float64, device="cuda")
        return "PyTorch inf + one + fro", self.time(
            lambda: [torch.linalg.matrix_norm(matrix, kind) for kind in (torch.inf, 1, "fro")]
        )

    def recordings(self, row: Row) -> Timing:
        import torch

        signal = torch.randn(shape_of(row, "n"), device="cuda")
        frames, k = (signal.view(-1, 4096), 5) if "--frame" in row["command"] else (signal, 10)
        return "PyTorch rfft and topk", self.time(lambda: torch.fft.rfft(frames).abs().topk(k))

    def sfft(self, row: Row) -> Timing:
        import torch

        signal = torch.randn(shape_of(row, "n"), dtype=torch.complex128, device="cuda")
        seconds = self.time(lambda: torch.fft.fft(signal))
        torch.backends.cuda.cufft_plan_cache.clear()
        return "cuFFT", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="as for anyrank bench; default: all")
    parser.add_argument("--backend", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--anyrank", default=str(Path(__file__).parents[2] / "build" / "anyrank"))
    parser.add_argument("--no-check", action="store_true", help="as for anyrank bench")
    arguments = parser.parse_args()
    peers = (GpuPeers if arguments.backend == "gpu" else CpuPeers)(
        arguments.anyrank, arguments.backend
    )

    print(
        "| command | anyrank, ms | peer | its ms | ratio | target | check |\n|---|--:|---|--:|--:|--:|---|"
    )
    unchecked = ["--no-check"] if arguments.no_check else []
    for group in [[name] for name in arguments.groups] or [[]]:
        bench = peers.anyrank("bench", *group, *unchecked)
        for row in bench["rows"]:
            name, seconds = getattr(peers, row["group"])(row)
            target = target_of(row) if arguments.backend == "gpu" else ""
            print(
                f"| `{row['command']}` | {1e3 * row['seconds']:.4g} | {name} | {1e3 * seconds:.4g} "
                f"| {seconds / row['seconds']:.3g}x | {target} | {row['check']} |",
                flush=True,
            )
    own = bench["placement"][0]
    print(
        f"\n{own['device']}, {own['threads']} threads: copy {bench['copy_rate'] / 1e9:.0f} GB/s, read {bench['read_rate'] / 1e9:.0f} GB/s"
    )


if __name__ == "__main__":
    main()

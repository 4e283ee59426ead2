#!/usr/bin/env python3
"""Times whole Python calls on GPU arrays, and checks them. Needs CuPy and PyTorch."""

import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import anyrank
import cupy
import torch

FITS: list[dict[str, Any]] = [
    {"k": 256, "init": "first", "iterations": 20},
    {"k": 1024, "init": "first", "iterations": 20},
    {"k": 1024, "init": "first", "iterations": 100},
    {"k": 256},
    {"k": 1024},
]
GRIDS = [(256, 256), (1024, 1024), (64, 64, 64), (128, 128, 128), (300, 300, 300), (16, 1024, 1024)]
HEADING = "| work | ms | against, ms | ratio | check |\n|---|--:|--:|--:|---|"
FACES = ["left", "right", "bottom", "top", "front", "back"]


def milliseconds(call: Callable[[], object], repeats: int = 101) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def print_row(work: str, ours: float, other: float, right: bool) -> None:
    print(
        f"| {work} | {ours:.3g} | {other:.3g} | {other / ours:.2f} | {'right' if right else 'WRONG'} |"
    )


def time_fit(host: Any, points: Any, options: dict[str, Any]) -> None:
    """Against the library's own seconds.solve."""
    fit = functools.partial(anyrank.kmeans, points, **options)
    call, result = milliseconds(fit, 7), fit()
    right = result.digest == anyrank.kmeans(host, **options).digest
    print_row(f"{type(points).__module__} {options}", call, 1e3 * result.seconds["solve"], right)


def time_plan(shape: tuple[int, ...]) -> None:
    """Against two transforms and a product, which check nothing."""
    source = torch.rand(shape, dtype=torch.float64, device="cuda")
    source -= source.mean()
    faces: dict[str, Any] = dict.fromkeys(FACES[: 2 * len(shape)], "periodic")
    plan = anyrank.PoissonPlan(grid=shape[::-1], spacing=1, **faces)
    waves = [4 * torch.sin(math.pi / n * torch.arange(n).to(source)) ** 2 for n in shape]
    inverse = (
        1 / torch.stack(torch.meshgrid(*waves, indexing="ij")).sum(0)[..., : shape[-1] // 2 + 1]
    )
    inverse[(0,) * len(shape)] = 0

    def peer() -> Any:
        return torch.fft.irfftn(torch.fft.rfftn(source) * inverse, shape)

    right = torch.allclose(plan.solve(source).u, peer(), rtol=0, atol=1e-8)
    ours = milliseconds(lambda: plan.solve(source).u)
    print_row(f"a periodic plan, {shape}", ours, milliseconds(peer), right)


def time_norm(size: int) -> None:
    """Four norms against the infinity norm alone."""
    matrix = torch.rand(size, size, device="cuda")
    peer = functools.partial(torch.linalg.matrix_norm, matrix, math.inf)
    right = math.isclose(anyrank.norm(matrix).inf, peer().item(), rel_tol=1e-5)
    ours = milliseconds(lambda: anyrank.norm(matrix).inf)
    print_row(f"norm, f32, {size}^2", ours, milliseconds(lambda: peer().item()), right)


def main() -> None:
    print(HEADING)
    for shape in GRIDS:
        time_plan(shape)
    for size in 1024, 16384:
        time_norm(size)
    host = anyrank.read("gen:blobs,n=1e6,d=128,k=256", precision="f32")
    for points in cupy.asarray(host), torch.asarray(host, device="cuda"):
        for options in FITS:
            time_fit(host, points, options)


if __name__ == "__main__":
    main()

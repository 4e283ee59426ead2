#!/usr/bin/env python3
"""Times whole Python calls on GPU arrays beside the library's own seconds.solve. Needs CuPy and PyTorch."""

import statistics
import time
from typing import Any

import anyrank
import cupy
import torch

SETTINGS: list[dict[str, Any]] = [
    {"k": 256, "init": "first", "iterations": 20},
    {"k": 1024, "init": "first", "iterations": 20},
    {"k": 1024, "init": "first", "iterations": 100},
    {"k": 256},
    {"k": 1024},
]


def main() -> None:
    host = anyrank.read("gen:blobs,n=1e6,d=128,k=256", precision="f32")
    print("| array | options | call, ms | solve, ms | ratio | check |\n|---|---|--:|--:|--:|---|")
    for points in cupy.asarray(host), torch.asarray(host, device="cuda"):
        for options in SETTINGS:
            expected = anyrank.kmeans(host, **options).digest
            calls, solves = [], []
            for _ in range(7):
                start = time.perf_counter()
                result = anyrank.kmeans(points, **options)
                calls.append(time.perf_counter() - start)
                solves.append(result.seconds["solve"])
            call, solve = statistics.median(calls), statistics.median(solves)
            print(
                f"| {type(points).__module__} | {options} | {1e3 * call:.2f} | {1e3 * solve:.2f} "
                f"| {solve / call:.2f} | {'right' if result.digest == expected else 'WRONG'} |"
            )


if __name__ == "__main__":
    main()

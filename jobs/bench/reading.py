#!/usr/bin/env python3
"""Times anyrank's reading of cached files beside the machine's limit, and checks what it read.

The limit is threads that each pread into a pinned buffer and copy that to the GPU, or on the CPU
that pread into a new array. Needs numpy and h5py, and CuPy for the GPU.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np

COLUMNS, PIECE, RUNS = 1024, 4 << 20, 3
THREADS = len(os.sched_getaffinity(0))


def limit_seconds(path: Path, backend: str) -> float:
    size, file = path.stat().st_size // PIECE * PIECE, os.open(path, os.O_RDONLY)
    if backend == "gpu":
        import cupy
        import cupyx

        target = cupy.empty(size, "u1")
        buffers = [cupyx.empty_pinned(PIECE, "u1") for _ in range(THREADS)]
    else:
        target = np.empty(size, "u1")

    def read(thread: int) -> None:
        stream = cupy.cuda.Stream(non_blocking=True) if backend == "gpu" else None
        for at in range(thread * PIECE, size, THREADS * PIECE):
            os.preadv(file, [buffers[thread] if stream else target[at : at + PIECE]], at)
            if stream:
                target[at : at + PIECE].set(buffers[thread], stream)
                stream.synchronize()

    start = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(read, range(THREADS)))
    seconds = time.perf_counter() - start
    os.close(file)
    return seconds


def save_hdf5(path: Path, array: Any, **layout: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, **layout)


def save_shards(path: Path, array: Any) -> None:
    for number, rows in enumerate(np.array_split(array, 1000)):
        np.save(path.with_name(f"{number}.npy"), rows)


def save_npz(path: Path, array: Any) -> None:
    with open(path, "wb") as file:
        np.savez(file, array)


# How each is saved from an array whose bytes are the file's; its type; its share of the size.
Saver = Callable[[Path, Any], None]
FILES: dict[str, tuple[Saver, str, float]] = {
    ".npy": (np.save, "f4", 1),
    "contiguous HDF5": (save_hdf5, "f4", 1),
    "f16 .npy": (np.save, "f2", 1),
    "1,000 .npy files": (save_shards, "f4", 1),
    "column-major .npy, 1024 columns": (lambda p, a: np.save(p, a.reshape(COLUMNS, -1).T), "f4", 1),
    "column-major .npy, 1024 rows": (lambda p, a: np.save(p, a.T), "f4", 1),
    "stored .npz": (save_npz, "f4", 0.25),
    "chunked HDF5": (lambda p, a: save_hdf5(p, a, chunks=(256, COLUMNS)), "f4", 0.25),
    "gzip HDF5": (lambda p, a: save_hdf5(p, a, compression=1, shuffle=True), "f4", 1 / 16),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", nargs="+", default=["gpu"], choices=["gpu", "cpu"])
    parser.add_argument("--gigabytes", type=float, default=8.6)
    parser.add_argument("--anyrank", default=shutil.which("anyrank") or "build/anyrank")
    options = parser.parse_args()
    block = np.random.default_rng(0).integers(0, 2048, (1000, COLUMNS))
    limits: dict[str, float] = {}
    print("| file | GB | back end | GB/s | of the limit | check |\n|---|--:|---|--:|--:|---|")
    for name, (save, dtype, share) in FILES.items():
        blocks = round(options.gigabytes * 1e9 * share / block.astype(dtype).nbytes)
        array = np.tile(block.astype(dtype), (blocks, 1))
        fro = np.sqrt(blocks * (block**2).sum())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "a.npy"
            save(path, array)
            for backend in options.backend:
                if backend not in limits:
                    limits[backend] = array.nbytes / min(
                        limit_seconds(path, backend) for _ in range(RUNS)
                    )
                    print(f"| the limit | | {backend} | {limits[backend] / 1e9:.1f} | | |")
                source = path if path.exists() else f"{folder}/*.npy"
                words = [options.anyrank, "norm", source, "--json", "-q", "--backend", backend]
                reports = [json.loads(subprocess.check_output(words)) for _ in range(RUNS)]
                rate = array.nbytes / min(report["seconds"]["read"] for report in reports)
                right = all(abs(report["result"]["fro"] - fro) < 1e-6 * fro for report in reports)
                print(
                    f"| {name} | {array.nbytes / 1e9:.1f} | {backend} | {rate / 1e9:.1f} "
                    f"| {rate / limits[backend]:.2f} | {'right' if right else 'WRONG'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times `solve` with no options on assembled problems, as whole Python calls. Needs scikit-fem.

    elements.py [--backend cpu] [NAME]

Its peers are scipy's splu and, where they are installed, python-mumps and pyamg. A peer's time is
left out if it takes over a minute, or if its x is off by more than anyrank's bound allows.
"""

import argparse
import importlib.util
import multiprocessing
import time
from collections.abc import Callable
from typing import Any

import anyrank
import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
from assembled import PROBLEMS

ALLOWED_ERROR, PATIENCE = 1e-5, 60


def by_splu(matrix: Any, b: Any) -> Any:
    return scipy.sparse.linalg.splu(sp.csc_array(matrix)).solve(b)


def by_mumps(matrix: Any, b: Any) -> Any:
    import mumps

    context = mumps.Context()
    context.set_matrix(matrix, symmetric=True)
    context.factor()
    return context.solve(b)


def by_pyamg(matrix: Any, b: Any) -> Any:
    import pyamg

    narrow = sp.csr_matrix((matrix.data, matrix.indices.astype("i4"), matrix.indptr.astype("i4")))
    return pyamg.smoothed_aggregation_solver(narrow).solve(b, tol=1e-8, accel="cg", maxiter=1000)


PEERS = {"scipy": by_splu, "mumps": by_mumps, "pyamg": by_pyamg}


def timed(solver: Callable[[Any, Any], Any], matrix: Any, b: Any) -> tuple[float, Any]:
    """After a small system has loaded the libraries."""
    solver(sp.csr_array(sp.eye_array(9, dtype=matrix.dtype)), np.ones(9, matrix.dtype))
    start = time.perf_counter()
    x = solver(matrix, b)
    return time.perf_counter() - start, x


def peers_time(name: str, matrix: Any, b: Any, x: Any) -> str:
    if not importlib.util.find_spec(name):
        return ""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            seconds, theirs = pool.apply_async(timed, (PEERS[name], matrix, b)).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return "slow"
        except (ArithmeticError, RuntimeError, ValueError):
            return "fails"
    return (
        f"{seconds:.2f}" if abs(theirs - x).max() <= 2 * ALLOWED_ERROR * abs(x).max() else "wrong"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--backend", default="auto")
    parser.add_argument("name", nargs="?", default="", help="the problems whose names hold this")
    given = parser.parse_args()
    print(
        f"{'seconds':16}{'order':>8}{'method':>8}{'steps':>6}{'anyrank':>8}",
        *(f"{n:>6}" for n in PEERS),
    )
    for name, (assemble, *sizes) in PROBLEMS.items():
        for matrix in map(assemble, sizes if given.name in name else []):
            b = np.random.default_rng(0).random(matrix.shape[0]).astype(matrix.dtype)
            seconds, ours = timed(
                lambda a, b: anyrank.solve(a, b, backend=given.backend), matrix, b
            )
            print(
                f"{name:16}{len(b):8}{ours.method:>8}{ours.iterations:6}{seconds:8.2f}",
                *(f"{peers_time(peer, matrix, b, ours.x):>6}" for peer in PEERS),
                flush=True,
            )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times `solve` as whole Python calls on GPU arrays, and checks it. Needs CuPy and PyTorch."""

import functools
from typing import Any

import anyrank
import cupy
import cupyx.scipy.sparse as sp
import cupyx.scipy.sparse.linalg
import torch
from python_calls import HEADING, milliseconds, print_row


def laplacian(side: int, axes: int) -> Any:
    line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side), format="csr")
    matrix = line
    for _ in range(axes - 1):
        matrix = sp.kronsum(matrix, line, format="csr")
    return matrix


def solves(matrix: Any, x: Any, b: Any) -> bool:
    return bool(cupy.linalg.norm(matrix @ x - b) <= 1e-8 * cupy.linalg.norm(b))


def time_dense(order: int) -> None:
    matrix = torch.randn(order, order, dtype=torch.float64, device="cuda")
    b = torch.randn_like(matrix[0])
    peer = functools.partial(torch.linalg.solve, matrix, b)
    right = torch.allclose(peer(), anyrank.solve(matrix, b).x, atol=1e-7)
    ours = milliseconds(lambda: anyrank.solve(matrix, b).x, 7)
    print_row(f"dense, {order}^2, against PyTorch", ours, milliseconds(peer, 7), right)


def time_laplacian(side: int, axes: int) -> None:
    """Against a solve by a plan, which has the set-up and the error's bound."""
    matrix = laplacian(side, axes)
    b = cupy.random.rand(matrix.shape[0])
    right = solves(matrix, anyrank.solve(matrix, b).x, b)
    ours = milliseconds(lambda: anyrank.solve(matrix, b).x, 5)
    with anyrank.SolvePlan(matrix) as plan:
        planned = milliseconds(lambda: plan.solve(b).x, 5)
    print_row(f"the {side}^{axes} Laplacian, against its plan", ours, planned, right)


def time_plans(matrix: Any) -> None:
    columns = cupy.random.rand(matrix.shape[0], 32)
    lone = [column.copy() for column in columns.T]
    plan = anyrank.SolvePlan(matrix)
    right = solves(matrix, plan.solve(columns).x, columns)
    ours = milliseconds(lambda: plan.solve(columns).x, 3)
    apart = milliseconds(lambda: [plan.solve(b).x for b in lone], 3)
    print_row("a plan's 32 right sides, against lone solves", ours, apart, right)

    scales = sp.diags(1 + 0.2 * cupy.sin(cupy.arange(matrix.shape[0]) * 1e-5))
    changed, b = (scales @ matrix @ scales).tocsr(), lone[0]

    def updated() -> Any:
        plan.update(changed)
        return plan.solve(b).x

    anew = milliseconds(lambda: anyrank.SolvePlan(changed).solve(b).x, 5)
    right = solves(changed, updated(), b)
    print_row("its update and a solve, against a new plan's", milliseconds(updated, 5), anew, right)


def time_dominant(matrix: Any) -> None:
    b = cupy.random.rand(matrix.shape[0])
    peer = functools.partial(cupyx.scipy.sparse.linalg.cg, matrix, b, rtol=1e-8)
    right = solves(matrix, anyrank.solve(matrix, b).x, b)
    ours = milliseconds(lambda: anyrank.solve(matrix, b).x, 7)
    print_row("L + I/2, against CuPy's cg", ours, milliseconds(peer, 7), right)


def main() -> None:
    print(HEADING)
    for order in 100, 500, 3000, 10000:
        time_dense(order)
    for side, axes in (30, 2), (100, 2), (300, 2), (1000, 2), (4000, 2), (30, 3), (256, 3):
        time_laplacian(side, axes)
    matrix = laplacian(1000, 2)
    time_plans(matrix)
    time_dominant(matrix + sp.eye(matrix.shape[0], format="csr") / 2)


if __name__ == "__main__":
    main()

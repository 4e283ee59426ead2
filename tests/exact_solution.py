"""The solution of a linear system as it is stored, to more digits than a double holds."""

import math

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg


def halves(values):
    """Two parts of 26 bits, whose products are exact (Dekker)."""
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high


def exact_residual(matrix, parts, b):
    """b - A x, rounded once, where x is the sum of the parts."""
    terms = np.stack(
        [
            -a * x
            for a in halves(matrix.data)
            for part in parts
            for x in halves(part[matrix.indices])
        ],
        axis=1,
    )
    rows = np.split(terms, matrix.indptr[1:-1])
    return np.array([math.fsum([first, *row.ravel()]) for first, row in zip(b, rows, strict=True)])


def long_double_solver(matrix):
    """Gaussian elimination with partial pivoting, for matrices that double cannot factor."""
    lu, order = matrix.toarray().astype(np.longdouble), np.arange(matrix.shape[0])
    for k in order.copy():
        pivot = k + np.argmax(abs(lu[k:, k]))
        lu[[k, pivot]], order[[k, pivot]] = lu[[pivot, k]], order[[pivot, k]]
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])

    def solve(b):
        x = b[order].astype(np.longdouble)
        for k in range(len(x)):
            x[k] -= lu[k, :k] @ x[:k]
        for k in reversed(range(len(x))):
            x[k] = (x[k] - lu[k, k + 1 :] @ x[k + 1 :]) / lu[k, k]
        return x.astype(float)

    return solve


def exact_solution(matrix, b):
    """By refinement with exact residuals. None if that fails, as it does on a singular matrix."""
    scales = 2.0 ** -np.round(np.log2(abs(sp.csr_array(matrix)).max(axis=1).toarray()))
    matrix, b = sp.csr_array(sp.diags_array(scales) @ sp.csr_array(matrix)), b * scales
    small = matrix.shape[0] <= 400
    with np.errstate(all="ignore"):
        solve = (
            long_double_solver(matrix) if small else scipy.sparse.linalg.factorized(matrix.tocsc())
        )
        parts = [solve(b)]
        while len(parts) < 12 and np.isfinite(parts[-1]).all():
            if abs(parts[-1]).max() <= 1e-18 * abs(parts[0]).max():
                return np.sum(parts[::-1], axis=0)
            parts.append(solve(exact_residual(matrix, parts, b)))
    return None

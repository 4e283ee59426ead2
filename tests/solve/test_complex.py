"""Complex matrices and right sides, against numpy and scipy."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from harness import assert_close, assert_equal
from matrix_families import grid_laplacian


def noise(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def stored(command, matrix):
    sp.save_npz(command.folder / "a.npz", sp.csr_array(matrix), compressed=False)
    return "a.npz"


@pytest.mark.parametrize("ranks", [1, 3])
def test_two_equations(anyrank, ranks):
    out = anyrank.run(
        "solve", np.array([[1, 1j], [1j, 1]]), "--rhs", np.full(2, 1 + 1j), ranks=ranks
    )
    assert_equal(out["x"], np.ones(2, complex))


@pytest.mark.parametrize("seed", range(24))
def test_any_mixture_of_real_and_complex(anyrank, seed):
    rng, order = np.random.default_rng(seed), 5 + 3 * seed
    matrix = noise(rng, (order, order), seed % 3) * (rng.random((order, order)) < 0.3)
    matrix += order * np.eye(order)
    b = noise(rng, (order, 3) if seed % 4 == 0 else order, seed % 3 != 1)
    method = rng.choice(["auto", "gmres", "bicgstab", "jacobi"])
    given = stored(anyrank, matrix) if seed % 2 else matrix
    out = anyrank.assert_same_bits_everywhere(
        "solve", given, "--rhs", b, "--method", method, ranks=(3,)
    )
    assert_close(out["x"], np.linalg.solve(matrix, b), atol=1e-8)


def test_the_default_solution_and_single_precision(anyrank):
    matrix = (noise(np.random.default_rng(0), (9, 9), True) + 9 * np.eye(9)).astype("c8")
    out = anyrank.run("solve", matrix, ranks=2)
    assert out["x"].dtype == "c8" and out.result["rms_error"] < 1e-6
    assert_close(out["x"], np.ones(9), atol=1e-6)


@pytest.mark.parametrize("kind", ["symmetric", "hermitian", "neither"])
def test_large_matrices(anyrank, kind):
    rng, laplacian = np.random.default_rng(0), grid_laplacian(np.ones((130, 130)))
    unit, upper = sp.eye_array(130**2), sp.triu(laplacian, 1)
    matrix = {
        "symmetric": laplacian - (0.3 + 0.01j) * unit,
        "hermitian": laplacian + 0.01j * (upper - upper.T) + 0.05 * unit,
        "neither": laplacian - 0.3 * unit + 0.02j * upper,
    }[kind]
    b = noise(rng, 130**2, True)
    out = anyrank.assert_same_bits_everywhere(
        "solve", stored(anyrank, matrix), "--rhs", b, ranks=(3,)
    )
    assert_close(out["x"], scipy.sparse.linalg.spsolve(sp.csc_array(matrix), b), atol=1e-6)


def test_messages_count_the_callers_rows(cpu):
    matrix = np.eye(5, dtype=complex)
    assert "matrix's 5 rows" in cpu.refuse("solve", matrix, "--rhs", np.ones(10))
    matrix[3, 1] = complex(0, np.inf)
    assert "row 3 " in cpu.refuse("solve", matrix, ranks=2)

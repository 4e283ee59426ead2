"""Linear systems against known answers, public matrices and scipy."""

import ctypes

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from harness import assert_close, public_data

METHODS = ["jacobi", "cg", "bicgstab", "gmres", "minres", "direct"]


def saved(anyrank, matrix):
    path = anyrank.folder / "matrix.mtx"
    scipy.io.mmwrite(path, scipy.sparse.coo_array(matrix))
    return path


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("b", "x", "ranks"), [([0] * 6 + [8], range(1, 8), 3), ([1, 0, 1], [1, 1, 1], 5), ([2], [1], 1)]
)
def test_small_tridiagonal_systems(anyrank, method, b, x, ranks):
    out = anyrank.run(f"solve gen:tridiag,n={len(b)} --method {method} --rhs", b, ranks=ranks)
    assert_close(out["x"], x, atol=1e-7)
    assert "rms_error" not in out.result


@pytest.mark.slow
def test_jacobi_is_slow_where_cg_is_not(anyrank):
    libc = ctypes.CDLL(None)
    libc.srand(1)
    solution = anyrank.save(np.array([libc.rand() / (2**31 - 1) for _ in range(10000)]))
    result = anyrank.run(
        "solve gen:tridiag,n=1e4 --precision f32 --method jacobi --iterations 200000 --solution",
        solution,
    ).result
    assert_close([result["rms_residual"], result["rms_error"]], [0.0329, 0.4712], rtol=0.01)
    result = anyrank.run("solve gen:tridiag,n=1e4 --method cg --solution", solution).result
    assert (result["method"], result["residual"] <= 1e-8, result["rms_error"] < 0.01) == (
        "cg",
        True,
        True,
    )


@pytest.mark.parametrize("ranks", [1, 3])
def test_two_by_two_troubles(anyrank, ranks):
    swap, indefinite = [[0, 1], [1, 0]], [[1, 2], [2, 1]]
    assert "0 in row 0" in anyrank.refuse("solve", swap, "--method jacobi", ranks=ranks)
    assert_close(anyrank.run("solve", swap, "--rhs", [1, 0], ranks=ranks)["x"], [0, 1], atol=1e-8)
    out = anyrank.run("solve", indefinite, "--method jacobi --rhs", [3, 3], status=3, ranks=ranks)
    assert (out.report["stop"], "--method auto" in out.stderr) == ("diverged", True)
    out = anyrank.run("solve", indefinite, "--rhs", [3, 1], ranks=ranks)
    assert_close(out["x"], [-1 / 3, 5 / 3], atol=1e-8)
    assert (
        anyrank.run("solve", indefinite, "--method cg --rhs", [3, 1], status=3).report["stop"]
        == "breakdown"
    )


@pytest.mark.parametrize(
    ("name", "sweeps", "ranks"),
    [
        ("Trefethen_2000", 67, 1),
        ("Trefethen_2000", 67, 3),
        ("jpwh_991", 839, 3),
        ("gr_30_30", 1991, 2),
        pytest.param("orsirr_1", 49475, 1, marks=pytest.mark.slow),
    ],
)
def test_jacobi_on_public_matrices(anyrank, name, sweeps, ranks):
    out = anyrank.run(
        "solve", public_data(f"matrices/{name}.mtx"), "--method jacobi --check-every 1", ranks=ranks
    )
    assert out["history"][out["history"][:, 1] <= 1e-8][0, 0] == sweeps
    assert_close(out["x"], 1, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "diverges"),
    [("bcsstk03", True), ("pores_1", True), ("jpwh_991", False), ("orsirr_1", False)],
)
def test_the_diagonal_on_public_matrices(anyrank, name, diverges):
    path = public_data(f"matrices/{name}.mtx")
    out = anyrank.assert_same_bits_everywhere("solve", path, "--precond jacobi", ranks=(2,))
    matrix = scipy.io.mmread(path, spmatrix=False)
    b = matrix @ np.ones(matrix.shape[0])
    assert_close(
        out.result["residual"],
        np.linalg.norm(b - matrix @ out["x"]) / np.linalg.norm(b),
        rtol=1e-3,
        atol=1e-16,
    )
    assert out.result["residual"] <= 1e-8
    if diverges:
        report = anyrank.run("solve", path, "--method jacobi", status=3, ranks=3).report
        assert (report["stop"], report["iterations"] <= 480) == ("diverged", True)


@pytest.mark.parametrize("seed", range(12))
def test_random_systems(anyrank, seed):
    """Some rows are full, and so are summed in segments."""
    rng, method = np.random.default_rng(seed), METHODS[seed % 6]
    n, dense = (150 + seed, True) if seed >= 6 else (5000 + seed, False)
    matrix = scipy.sparse.random_array(
        (n, n), density=(0.5 if method == "direct" else 4) / n, rng=rng
    ).tolil()
    matrix[rng.integers(n, size=2), :] = rng.normal(size=n)
    matrix = (matrix + matrix.T if method in ("cg", "minres") else matrix).tocsr()
    matrix += scipy.sparse.diags_array(2 * abs(matrix).sum(axis=1) + 1)
    x = rng.normal(size=n)
    source = matrix.toarray() if dense else saved(anyrank, matrix)
    out = anyrank.assert_same_bits_everywhere(
        "solve",
        source,
        "--rhs",
        matrix @ x,
        f"--method {method} --rtol 1e-13 --check-every 10",
        ranks=(2, 3),
    )
    assert_close(out["x"], x, atol=1e-8)


@pytest.mark.parametrize(
    "matrix", ["tridiag,n=5000", "laplace,grid=20x200", "laplace,grid=9x10x11"]
)
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_many_sweeps_in_one_kernel_equal_plain_ones(anyrank, matrix, precision):
    anyrank.assert_same_bits_everywhere(
        f"solve gen:{matrix} --method jacobi --omega 0.9 --iterations 300 --precision {precision}",
        ranks=(3,),
    )


def test_the_laplacian_is_scipys(anyrank):
    from scipy.sparse.linalg import LaplacianNd

    x = np.random.default_rng(0).normal(size=60)
    b = -LaplacianNd((5, 4, 3), boundary_conditions="dirichlet").tosparse() @ x
    out = anyrank.run(
        "solve gen:laplace,grid=3x4x5 --iterations 0 --rhs", b, "--initial", x, ranks=4
    )
    assert out.result["residual"] < 1e-15


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_a_singular_system_stops_early(anyrank, method):
    ring = 2 * np.eye(30) - np.roll(np.eye(30), 1, 0) - np.roll(np.eye(30), -1, 0)
    report = anyrank.run(
        "solve", ring, "--rhs", np.arange(30.0), "--method", method, status=3
    ).report
    assert method == "jacobi" or "singular" in report["warnings"][-1]
    assert report["stop"] in ("stagnated", "diverged", "breakdown")
    assert report["iterations"] < 5000


@pytest.mark.parametrize("how", ["", "--method cg", "--precond amg"])
def test_an_unreachable_tolerance_stagnates(anyrank, how):
    out = anyrank.run(
        "solve gen:laplace,grid=30x30 --rhs gen:uniform,shape=900 --precision f32 --rtol 1e-12",
        how,
        status=3,
    )
    assert (out.report["stop"], "f64" in out.stderr) == ("stagnated", True)


@pytest.mark.parametrize("size", [0, 1e-280, 1e280])
def test_the_scale_of_b_does_not_matter(anyrank, size):
    assert_close(
        anyrank.run("solve gen:tridiag,n=3 --rhs", [size, 0, size])["x"], [size] * 3, rtol=1e-8
    )


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([np.ones((2, 3))], "square, not 2 x 3"),
        ([np.eye(3), "--rhs", [1, 2]], "3 rows"),
        ([np.diag([1, 1, np.inf])], "row 2"),
        ([np.eye(2), "--rhs", [1, np.nan]], "row 1"),
        ([np.eye(4), "--block-size 3"], "--block-size 3 does not divide the matrix's order, 4"),
        ([np.tri(3), "--method minres"], "not symmetric, as MINRES needs; try --method gmres"),
        ([1 - np.eye(3), "--precond amg"], "0 in row 0"),
        ([np.eye(2), "--method direct --precond amg"], "takes no --precond"),
        ([np.eye(2), "--method direct --iterations 3"], "takes no --iterations"),
        ([np.eye(2), "--restart 5"], "--restart is for --method gmres"),
        ([np.eye(2), "--rhs", np.ones((2, 3)), "--initial", [1, 2]], "must have 3 columns"),
    ],
)
def test_bad_input(anyrank, ranks, arguments, words):
    assert words in anyrank.refuse("solve", *arguments, ranks=ranks)

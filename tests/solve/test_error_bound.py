"""Systems whose residual says little about their error, and starts that are nearly right."""

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
from exact_solution import exact_solution
from harness import assert_close
from matrix_families import curl_curl, difference, grad_div, grid_laplacian, lattice, weak_link

ITERATIONS = ["cg", "cg --precond amg", "minres", "bicgstab", "gmres"]
on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])


def saved(command, matrix):
    sp.save_npz(command.folder / "a.npz", sp.csr_array(matrix), compressed=False)
    return "a.npz"


def laplacian(side):
    line, same = (difference(side) @ difference(side).T), sp.eye_array(side)
    return (sp.kron(line, same) + sp.kron(same, line)).tocsr()


def assert_within_bound(out, exact):
    error = np.abs(out["x"] - exact).max() / np.abs(exact).max()
    assert error <= out.result["error_estimate"] * 1.001 <= 1.001e-5


@on_uneven_ranks
def test_nodes_behind_a_weak_link_are_at_their_voltage(anyrank, ranks):
    matrix, b = weak_link(350, 1e-8)
    out = anyrank.run("solve", saved(anyrank, matrix), "--rhs", b, ranks=ranks)
    assert out.result["method"] == "cg"
    assert_close(out["x"], 1, atol=1e-5)


@pytest.mark.parametrize("method", ITERATIONS)
def test_every_iteration_finds_a_weak_link(anyrank, method):
    matrix, b = weak_link(12, 1e-10)
    arguments = "solve", saved(anyrank, matrix), "--rhs", b, "--method", method
    out = anyrank.assert_same_bits_everywhere(*arguments, ranks=[3])
    assert_within_bound(out, exact_solution(matrix, b))


@pytest.mark.slow
@on_uneven_ranks
def test_curl_curl_with_a_small_mass_goes_on_to_the_factors(anyrank, ranks):
    matrix = curl_curl(220, 1e-9)
    x = np.sin(np.arange(matrix.shape[0]))
    out = anyrank.run("solve", saved(anyrank, matrix), "--rhs", matrix @ x, ranks=ranks)
    assert out.result["method"] == "direct"
    assert_close(out["x"], x, atol=1e-5)


@on_uneven_ranks
def test_a_mass_as_small_as_rounding_is_not_taken_for_none(anyrank, ranks):
    matrix = grad_div(9, 2e-15)
    b = matrix @ np.sin(np.arange(matrix.shape[0]))
    out = anyrank.run(
        "solve --method gmres --max-iter 300",
        saved(anyrank, matrix),
        "--rhs",
        b,
        status=3,
        ranks=ranks,
    )
    assert out.report["stop"] != "converged"


@on_uneven_ranks
@pytest.mark.parametrize("method", ["auto", "direct", "cg", "gmres"])
def test_hilberts_matrix_of_order_14_is_ill_conditioned(anyrank, method, ranks):
    out = anyrank.run("solve", scipy.linalg.hilbert(14), "--method", method, status=3, ranks=ranks)
    assert out.report["stop"] == "ill_conditioned" and "--singular" in out.stderr
    assert out.result["residual"] < 1e-8 and out["x"].shape == (14,)


def test_hilberts_matrix_of_order_11_is_solved_exactly(anyrank):
    matrix, b = scipy.linalg.hilbert(11), np.ones(11)
    out = anyrank.run("solve", matrix, "--rhs", b)
    assert_within_bound(out, exact_solution(matrix, b))
    assert out.result["error_estimate"] < 1e-14


def test_singular_leaves_the_stop_to_the_residual(anyrank):
    out = anyrank.run("solve", scipy.linalg.hilbert(14), "--singular")
    assert out.result["residual"] <= 1e-8 and "error_estimate" not in out.result


@pytest.mark.parametrize(
    "matrix",
    [grid_laplacian(1 + np.arange(900.0).reshape(30, 30) / 7), curl_curl(12, 0), [[1, 2], [2, 4]]],
    ids=["rows sum to 0", "curl-curl", "zero pivot"],
)
def test_a_matrix_that_is_plainly_singular_needs_no_option(anyrank, matrix):
    matrix = sp.csr_array(matrix, dtype=float)
    b = matrix @ np.cos(np.arange(matrix.shape[0]))
    out = anyrank.run("solve", saved(anyrank, matrix), "--rhs", b, ranks=3)
    assert np.linalg.norm(b - matrix @ out["x"]) <= 1.01e-8 * np.linalg.norm(b)
    assert "one solution of many" in out.stderr


@on_uneven_ranks
def test_jacobi_is_not_misled_by_penalties(anyrank, ranks):
    matrix = 2 * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)
    matrix[0, 0] = matrix[-1, -1] = 1e9
    out = anyrank.run(
        "solve", matrix, "--rhs", 1e9 * np.eye(30)[-1], "--method jacobi", ranks=ranks
    )
    assert_close(out["x"][15], 15 / 29, atol=1e-5)


@on_uneven_ranks
def test_poissons_jacobi_does_not_stop_beside_a_floating_conductor(anyrank, ranks):
    a = np.ones((17, 17))
    a[:, :3] = a[:, 6:10] = 1e10
    problem = "poisson --left 1 --top neumann --bottom neumann --coefficient", a
    assert_close(anyrank.run(*problem)["u"][8, 8], 0.684210, atol=1e-5)
    out = anyrank.run(*problem, "--method jacobi --max-iter 4800", status=3, ranks=ranks)
    assert "u may be off by" in out.stderr


def test_poissons_jacobi_goes_on_until_its_error_is_small(anyrank):
    a = np.ones((9, 17))
    a[:, :3], a[:, 6:10] = 1e4, 30
    problem = "poisson --left 1 --top neumann --bottom neumann --coefficient", a
    out = anyrank.assert_same_bits_everywhere(*problem, "--method jacobi", ranks=[3])
    assert_close(out["u"], anyrank.run(*problem)["u"], atol=1e-5)


@on_uneven_ranks
@pytest.mark.parametrize("method", ["auto", "cg", "jacobi"])
def test_a_small_time_step_of_solve_moves(anyrank, method, ranks):
    side = 400 if method == "auto" else 20
    stiffness, u = laplacian(side), np.full(side * side, 300.0)
    matrix = saved(anyrank, stiffness + 1000 * sp.eye_array(len(u)))
    load = stiffness @ u + 0.001
    for _ in range(3):
        arguments = "--rhs", 1000 * u + load, "--initial", u, "--method", method
        u = anyrank.run("solve", matrix, *arguments, ranks=ranks)["x"]
    assert_close(u.reshape(side, side)[side // 2, side // 2] - 300, 3e-6, rtol=2e-3)


@on_uneven_ranks
@pytest.mark.parametrize("method", ["multigrid", "amg", "jacobi"])
def test_a_small_time_step_of_poisson_moves(anyrank, method, ranks):
    u = np.full((33, 33), 300.0)
    faces = "--left 300 --right 300 --top neumann --bottom neumann --spacing 1 --shift 1000"
    for _ in range(3):
        arguments = "--rhs", 1000 * u + 0.001, "--initial", u, "--method", method
        u = anyrank.run("poisson", faces, *arguments, ranks=ranks)["u"]
    assert_close(u[16, 16] - 300, 3e-6, rtol=2e-3)


@on_uneven_ranks
def test_a_right_answer_is_not_refused_for_its_residual(anyrank, ranks):
    matrix, b = lattice(40, slice(15, 25), 1e8)
    out = anyrank.run("solve", saved(anyrank, matrix), "--rhs", b, ranks=ranks)
    assert out.result["residual"] > 1e-8
    assert_within_bound(out, exact_solution(matrix, b))


def test_an_iteration_in_f32_is_refined_below_its_rounding(anyrank):
    matrix, b = laplacian(200), np.ones(40000)
    arguments = "--rhs", b, "--precision f32 --precond amg"
    out = anyrank.assert_same_bits_everywhere(
        "solve", saved(anyrank, matrix), *arguments, ranks=[3]
    )
    exact = sp.linalg.spsolve(matrix.tocsc(), b)
    assert out.result["residual"] > 1e-4
    assert (
        np.abs(out["x"] - exact).max()
        <= out.result["error_estimate"] * exact.max()
        <= 1e-2 * exact.max()
    )


@on_uneven_ranks
def test_effective_takes_its_values_as_cells(anyrank, ranks):
    image = np.zeros((16, 16))
    image[5] = 1
    for option, expected in ("", 1 / 16), ("--centering node", 1 / 15):
        out = anyrank.run("poisson --effective x --coefficient", image, option, ranks=ranks)
        assert_close(out.result["effective"]["x"], expected, rtol=1e-6)


@on_uneven_ranks
@pytest.mark.parametrize(("order", "largest"), [(43, 1.0001), (1000000, 1.01), (5000, 1 + 3e-6)])
def test_a_singular_value_just_above_many_is_found(anyrank, order, largest, ranks):
    matrix = sp.diags_array(np.r_[largest, np.ones(order - 1)])
    out = anyrank.run("norm --spectral", saved(anyrank, matrix), ranks=ranks)
    assert_close(out.result["two"], largest, rtol=1e-6)

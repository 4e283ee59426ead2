"""Algebraic multigrid, the direct solver, and how `auto` chooses among the methods."""

import anyrank as ar
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from harness import assert_close, assert_equal, public_data
from matrix_families import FAMILIES, grid_laplacian, helmholtz, mesh
from scipy.sparse.linalg import spsolve

PUBLIC = (
    "Trefethen_2000.mtx bcsstk03.mtx gr_30_30.mtx jpwh_991.mtx orsirr_1.mtx pores_1.mtx "
    "1138_bus adder_dcop_05 ani4 bcsstk13 bp_1200 hangGlider_2 olm1000 rajat19 s3rmt3m3 sherman5 "
    "tuma1 watt_2 west0479"
)


def public(name):
    return public_data(f"matrices/{name}" + ("" if name.endswith(".mtx") else ".mtx.gz"))


def saved(anyrank, matrix):
    sp.save_npz(anyrank.folder / "matrix.npz", sp.csr_array(matrix), compressed=False)
    return anyrank.folder / "matrix.npz"


def assert_solves(out, matrix, b, rtol):
    expected = spsolve(sp.csc_array(matrix), b)
    assert_close(out["x"], expected, atol=rtol * abs(expected).max())


@pytest.mark.parametrize("name", PUBLIC.split())
def test_public_matrices_need_no_options(anyrank, name):
    out = anyrank.run("solve", public(name), ranks=1 + len(name) % 3)
    assert out.result["rms_error"] < 1e-6
    assert all("take turns" in warning for warning in out.report["warnings"])


@pytest.mark.parametrize(("name", "most"), [("ani4", 25), ("1138_bus", 25)])
def test_multigrid_on_public_matrices(anyrank, name, most):
    out = anyrank.assert_same_bits_everywhere("solve", public(name), "--method cg --precond amg")
    assert out.report["iterations"] <= most


@pytest.mark.parametrize("grid", ["64x64", "400x301", "16x16x16", "48x47x46", "3x9000", "50000"])
def test_multigrid_on_laplacians(anyrank, grid):
    order = np.prod([int(size) for size in grid.split("x")])
    out = anyrank.run(
        f"solve gen:laplace,grid={grid} --precond amg --solution gen:uniform,shape={order}"
    )
    assert out.report["iterations"] <= 15
    assert out.result["rms_error"] < 1e-4
    assert out.result["levels"] > 2 and 1 < out.result["operator_complexity"] < 3.2


MOST_ITERATIONS = {"rotated_anisotropy": 25, "elasticity": 16, "helmholtz": 60}


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"saddle_point"}))
def test_multigrid_on_families(anyrank, name):
    rng = np.random.default_rng(len(name))
    matrix = FAMILIES[name](12000, rng)
    x = rng.normal(size=matrix.shape[0])
    b = matrix @ x
    out = anyrank.assert_same_bits_everywhere(
        "solve",
        saved(anyrank, matrix),
        "--rhs",
        b,
        "--precond amg --rtol 1e-10",
        "--block-size 2" * (name == "elasticity"),
    )
    history = out["history"]
    assert history[history[:, 1] <= 1e-10][0, 0] <= MOST_ITERATIONS.get(name, 14)
    assert out.report["iterations"] <= 2 * MOST_ITERATIONS.get(name, 14)
    assert_close(out["x"], x, atol=1e-7 * abs(x).max())


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("how", ["", "--method direct", "--method gmres --restart 60 --rtol 1e-11"])
def test_families_against_scipy(anyrank, name, how):
    rng = np.random.default_rng(len(how))
    matrix = FAMILIES[name](900, rng)
    b = matrix @ rng.normal(size=matrix.shape[0])
    out = anyrank.assert_same_bits_everywhere(
        "solve", saved(anyrank, matrix), "--rhs", b, how, ranks=(3,)
    )
    assert_solves(out, matrix, b, 1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_multigrid_keeps_its_bits_under_any_numbering_sign_and_precision(anyrank, seed):
    """A random numbering makes nearly every column a ghost. Some rows are penalties or stand alone."""
    rng = np.random.default_rng(seed)
    matrix = mesh(rng.integers(5000, 9000), rng)
    matrix += sp.diags_array(1e8 * (rng.random(matrix.shape[0]) < 0.01))
    matrix = sp.block_diag([matrix, sp.eye_array(50)], format="csr") * (-1) ** seed
    order = rng.permutation(matrix.shape[0])
    matrix, x = matrix[order][:, order], rng.normal(size=len(order))
    out = anyrank.assert_same_bits_everywhere(
        "solve",
        saved(anyrank, matrix),
        "--solution",
        x,
        "--precond amg --method",
        ["cg", "minres", "bicgstab"][seed % 3],
        "--precision f32" * (seed > 3),
        ranks=(2 + seed % 4,),
    )
    assert out.report["iterations"] <= 12
    assert_close(out["x"], x, atol=0.02 if seed > 3 else 1e-5)


def test_multigrid_with_very_long_rows_and_with_a_dense_matrix(anyrank):
    rng = np.random.default_rng(0)
    matrix = mesh(30000, rng)
    links = sp.csr_array(np.full((1, matrix.shape[0]), -1e-3))
    matrix = sp.block_array(
        [[matrix + 1e-3 * sp.eye_array(matrix.shape[0]), links.T], [links, [[-links.sum()]]]]
    )
    for source in (saved(anyrank, matrix), mesh(400, rng).toarray()):
        out = anyrank.assert_same_bits_everywhere("solve", source, "--precond amg", ranks=(3,))
        assert out.report["iterations"] <= 15 and out.result["rms_error"] < 1e-5


def test_a_matrix_that_does_not_coarsen(anyrank):
    matrix = sp.diags_array([1.0, 4, 1], offsets=[-1, 0, 1], shape=(500, 500))
    out = anyrank.run("solve", saved(anyrank, matrix), "--precond amg", ranks=2)
    assert "does not coarsen" in out.report["warnings"][-1] and "--precond jacobi" in out.stderr
    assert out.result["rms_error"] < 1e-7


def test_minres_is_scipys(anyrank):
    rng = np.random.default_rng(0)
    matrix = helmholtz(400, rng)
    b = rng.normal(size=matrix.shape[0])
    expected = sp.linalg.minres(matrix, b, maxiter=25, rtol=0)[0]
    out = anyrank.run(
        "solve",
        saved(anyrank, matrix),
        "--rhs",
        b,
        "--method minres --precond none --iterations 25",
    )
    assert_close(out["x"], expected, atol=1e-9)


def test_gmres_leaves_a_stall(anyrank):
    """On a cyclic shift the residual cannot fall before the last iteration."""
    out = anyrank.run("solve", np.roll(np.eye(20), 1, 0), "--rhs", np.eye(20)[0], "--method gmres")
    assert out.report["iterations"] == 20
    assert_close(out["x"], np.eye(20)[-1], atol=1e-12)


def test_what_auto_chooses(anyrank):
    def choice(*arguments):
        result = anyrank.run("solve", *arguments).result
        assert result["reason"]
        return result["method"], result["preconditioner"]

    assert choice("gen:laplace,grid=30x30") == ("direct", "none")
    assert choice("gen:laplace,grid=30x30x30") == ("cg", "amg")
    assert choice("gen:laplace,grid=30x30 --iterations 3") == ("cg", "amg")
    assert choice("gen:laplace,grid=30x30 --method cg") == ("cg", "jacobi")
    assert choice("gen:laplace,grid=30x30 --method bicgstab") == ("bicgstab", "jacobi")
    assert choice("gen:laplace,grid=30x30 --method gmres") == ("gmres", "amg")


def test_auto_factors_a_scattered_chain(anyrank):
    order = np.random.default_rng(0).permutation(5000)
    chain = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(5000, 5000), format="csr")
    out = anyrank.run("solve", saved(anyrank, chain[order][:, order]), ranks=3)
    assert out.result["method"] == "direct"
    assert_equal(out["x"], np.ones(5000))


@pytest.mark.slow
def test_auto_tries_the_diagonal_first_where_there_are_hubs(anyrank):
    rng = np.random.default_rng(0)
    assert (
        anyrank.run("solve", saved(anyrank, FAMILIES["hubs"](80000, rng))).result["preconditioner"]
        == "jacobi"
    )
    grid = grid_laplacian(np.ones((350, 350)))
    links = sp.csr_array(np.full((1, grid.shape[0]), -1e-7))
    matrix = sp.block_array(
        [[grid + 1e-7 * sp.eye_array(grid.shape[0]), links.T], [links, [[1.0]]]]
    )
    out = anyrank.run(
        "solve", saved(anyrank, matrix), "--rhs", rng.normal(size=matrix.shape[0]), ranks=2
    )
    assert out.result["preconditioner"] == "amg" and out.report["iterations"] < 200


@pytest.mark.slow
def test_auto_turns_to_factors_when_iteration_fails(anyrank):
    out = anyrank.run("solve gen:uniform,shape=3100x3100", ranks=2)
    assert (out.result["method"], out.result["reason"]) == ("direct", "iteration would take longer")
    assert out.result["rms_error"] < 1e-9 and 40 < out.report["iterations"] < 400


def test_symmetry_is_judged_to_rounding(anyrank):
    rng = np.random.default_rng(0)
    matrix = mesh(900, rng)
    for noise, method in ((2e-16, "cg"), (1e-9, "bicgstab")):
        matrix.data *= 1 + noise * rng.normal(size=matrix.nnz)
        assert (
            anyrank.run("solve", saved(anyrank, matrix), "--precond amg", ranks=2).result["method"]
            == method
        )


def skeel(matrix):
    return (abs(np.linalg.inv(matrix)) @ abs(matrix).sum(axis=1)).max()


@pytest.mark.parametrize("how", ["--method direct", "--precond amg", "--method cg"])
def test_the_condition_estimate(anyrank, how):
    matrix = mesh(900, np.random.default_rng(0))
    estimate = anyrank.run("solve", saved(anyrank, matrix), how).result["condition"]
    assert 0.1 < estimate / skeel(matrix.toarray()) < 4


def test_refinement_and_the_warning_of_few_digits(anyrank):
    """Pascal's matrices, and their products with ones, are stored exactly."""
    for order, warned in ((8, False), (16, True)):
        out = anyrank.run("solve", scipy.linalg.pascal(order).astype(float))
        assert out.result["rms_error"] < 1e-13
        assert ("few digits" in out.stderr) == warned


def test_an_unstable_pivot_order_is_repaired(anyrank):
    """With pivots from the diagonal, the last column grows a hundred times at each step."""
    matrix = 0.01 * np.eye(40) - np.eye(40, k=-1) - np.eye(40, k=1) * 1e-30
    matrix[:, -1] = matrix[-1, :] = np.random.default_rng(0).uniform(0.5, 1, 40)
    for each in (matrix, matrix.T):
        assert anyrank.run("solve", each, "--method direct").result["rms_error"] < 1e-10


@pytest.mark.parametrize("how", ["", "--method direct"])
@pytest.mark.parametrize("matrix", [[[1, 1], [1, 1]], [[1, 0], [0, 0]], [[0.1, 0.3], [0.2, 0.6]]])
def test_a_small_singular_matrix_is_called_so(anyrank, matrix, how):
    assert (
        "singular" in anyrank.run("solve", matrix, "--rhs", [1, 3], how, status=3, ranks=2).stderr
    )


@pytest.mark.parametrize("shape", [(20, 20), (30, 30, 30)])
@pytest.mark.slow
def test_a_singular_matrix_needs_b_in_its_range(anyrank, shape):
    rng = np.random.default_rng(0)
    matrix = grid_laplacian(rng.uniform(1, 2, shape))
    path, b = saved(anyrank, matrix), matrix @ rng.normal(size=matrix.shape[0])
    out = anyrank.run("solve", path, "--rhs", b)
    assert_close(matrix @ out["x"], b, atol=1e-6)
    assert "one solution of many" in out.stderr or "few digits" in out.stderr
    out = anyrank.run("solve", path, "--rhs", b + 0.01, status=3)
    assert "singular" in out.report["warnings"][-1] and out.report["iterations"] < 1000


def test_cg_on_an_unsymmetric_matrix_ends_soon(anyrank):
    matrix = FAMILIES["convection"](2500, np.random.default_rng(0))
    out = anyrank.run("solve", saved(anyrank, matrix), "--method cg", status=3)
    assert "--method gmres" in out.report["warnings"][-1] and out.report["iterations"] < 1500


@pytest.mark.parametrize("how", ["", "--precond amg", "--method jacobi --check-every 1"])
def test_many_right_sides(anyrank, how):
    rng = np.random.default_rng(0)
    matrix = mesh(500, rng)
    matrix += sp.eye_array(matrix.shape[0])
    path, b = saved(anyrank, matrix), rng.normal(size=(matrix.shape[0], 3)) * [1, 0, 1e9]
    out = anyrank.assert_same_bits_everywhere("solve", path, "--rhs", b, how, ranks=(3,))
    alone = [anyrank.run("solve", path, "--rhs", column, how) for column in b.T]
    assert_equal(out["x"], np.column_stack([each["x"] for each in alone]))
    assert out.report["iterations"] == sum(each.report["iterations"] for each in alone)
    assert out.result["residual"] == max(each.result["residual"] for each in alone)


def test_one_bad_right_side_fails_the_run_but_not_the_others(anyrank):
    out = anyrank.run("solve", [[1, 1], [1, 1]], "--rhs", [[1, 2], [3, 2]], status=3)
    assert_close(out["x"][:, 1].sum(), 2, rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"precond": "amg"}, {"method": "minres"}])
@pytest.mark.in_process
def test_a_plan_keeps_its_matrix_and_set_up(options):
    rng = np.random.default_rng(0)
    matrix = mesh(2000, rng)
    given, b = matrix.copy(), rng.normal(size=(matrix.shape[0], 2))
    with ar.SolvePlan(given, **options) as plan:
        given.data[:] = np.nan
        for rhs in (b[:, 0], b, b[:, 1]):
            result = plan.solve(rhs)
            assert result.digest == ar.solve(matrix, rhs, **options).digest
        with pytest.raises(ValueError, match="rows"):
            plan.solve(b[1:])
        again = plan.solve(b[:, 1], initial=result.x)
        assert again.iterations <= max(1, result.iterations / 2)
        assert again.residual <= max(1e-3 * result.residual, 1e-13)
    with pytest.raises(ValueError, match="closed"):
        plan.solve(b)

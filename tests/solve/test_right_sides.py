"""Several right sides are solved together, each to the bits of its lone solve."""

import numpy as np
import pytest
import scipy.sparse as sp
from harness import assert_close, assert_equal
from matrix_families import FAMILIES, grid_laplacian, helmholtz, mesh


def saved(anyrank, matrix):
    sp.save_npz(anyrank.folder / "matrix.npz", sp.csr_array(matrix), compressed=False)
    return anyrank.folder / "matrix.npz"


def diffusion(rng, mass=1e-4):
    matrix = mesh(1500, rng)
    return matrix + mass * sp.eye_array(matrix.shape[0])


def with_long_rows(rng):
    """81 entries a row, of both signs, and one row that has them all."""
    line = sp.diags_array([-1, 2.01, -1], offsets=[-1, 0, 1], shape=(9, 9))
    matrix = sp.lil_array(sp.kron(sp.kron(sp.kron(line, line), line), np.eye(3) + 0.2))
    return matrix + sp.diags_array(rng.random(3 * 9**3)) + hub(3 * 9**3)


def hub(order):
    row = sp.coo_array((np.full(order, 1e-4), ([0] * order, range(order))), shape=(order, order))
    return row + row.T


CASES = {
    "multigrid": (diffusion, "--precond amg"),
    "f32": (lambda rng: diffusion(rng, mass=0.1), "--precond amg --precision f32"),
    "fixed count": (diffusion, "--precond amg --iterations 4"),
    "stencil": (lambda _: grid_laplacian(np.ones((70, 99))) + hub(6930), "--precond amg"),
    "long rows": (with_long_rows, "--method cg"),
    "long rows under multigrid": (with_long_rows, "--precond amg"),
    "not symmetric": (lambda rng: FAMILIES["convection"](900, rng), "--precond amg"),
    "indefinite": (lambda rng: helmholtz(400, rng), "--precond jacobi"),
    "dense": (lambda rng: rng.normal(size=(150, 150)) + 20 * np.eye(150), "--method bicgstab"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_has_its_lone_bits_and_history(anyrank, case):
    rng, (make, how) = np.random.default_rng(0), CASES[case]
    matrix = make(rng)
    path, order = saved(anyrank, matrix) if sp.issparse(matrix) else matrix, matrix.shape[0]
    b = np.column_stack(
        [rng.normal(size=(order, 3)) * [1, 0, 1e9], np.ones(order), np.eye(order, 1)]
    )
    out = anyrank.assert_same_bits_everywhere("solve", path, "--rhs", b, how, ranks=(3,))
    alone = [anyrank.run("solve", path, "--rhs", column, how) for column in b.T]
    assert_equal(out["x"], np.column_stack([each["x"] for each in alone]))
    assert_equal(out["history"][:, 1], np.concatenate([each["history"][:, 1] for each in alone]))
    assert out.report["iterations"] == sum(each.report["iterations"] for each in alone)


@pytest.mark.parametrize(
    ("case", "columns"), list(zip(CASES, [1, 1, 2, 1, 1, 3, 2, 1, 2], strict=True))
)
def test_a_probe_that_rides_along_changes_no_bit(anyrank, case, columns):
    """With checkpoints it is solved by itself, as is each right side."""
    rng, (make, how) = np.random.default_rng(1), CASES[case]
    matrix = make(rng)
    job = ["solve", saved(anyrank, matrix) if sp.issparse(matrix) else matrix, how, "--rhs"]
    job.append(anyrank.save(rng.normal(size=(matrix.shape[0], columns))))
    in_turn = anyrank.run(*job, "--checkpoint state.h5")
    for ranks in (1, 3):
        together = anyrank.run(*job, ranks=ranks)
        assert together.bits == in_turn.bits and together.result == in_turn.result


def test_a_probe_shares_the_messages_of_x_and_ends_with_it(cpu):
    def messages(*words):
        job = "solve gen:laplace,grid=200x200 --precond jacobi --profile"
        return cpu.run(job, *words, ranks=4).report["busiest"]["messages"]

    assert messages() < 0.75 * messages("--checkpoint state.h5")
    assert messages("--rhs", np.zeros(40000)) < 50


def test_a_checkpoint_changes_no_bit_where_factors_take_over(anyrank):
    """With checkpoints the right sides go one at a time. The first needs no factors."""
    rng = np.random.default_rng(0)
    laplacian = grid_laplacian(np.ones((210, 210)))
    matrix = laplacian @ laplacian + 1e-6 * sp.eye_array(44100)
    b = rng.normal(size=(44100, 5)) * [0, 1, 1, 0, 1]
    together = anyrank.run("solve", saved(anyrank, matrix), "--rhs", b)
    in_turn = anyrank.run("solve", saved(anyrank, matrix), "--rhs", b, "--checkpoint state.h5")
    assert together.result["method"] == "direct"
    assert_equal(together["x"], in_turn["x"])
    assert_equal(together["history"], in_turn["history"])
    assert_close(matrix @ together["x"], b, atol=1e-7)


def test_a_limit_holds_for_each(anyrank):
    rng = np.random.default_rng(0)
    matrix = diffusion(rng)
    path, b = saved(anyrank, matrix), rng.normal(size=(matrix.shape[0], 11)) * (np.arange(11) > 1)
    out = anyrank.run("solve", path, "--rhs", b, "--precond amg --max-iter 3", status=3)
    assert out.report["iterations"] == 27 and out.report["stop"] == "max_iterations"


def test_they_share_their_messages(cpu):
    job = "solve gen:laplace,grid=40x40x40 --precond amg --profile --rhs gen:uniform,shape=64000x"
    one, eight = (cpu.run(f"{job}{m}", ranks=4, output=None).report["busiest"] for m in (1, 8))
    assert eight["messages"] < 1.5 * one["messages"]

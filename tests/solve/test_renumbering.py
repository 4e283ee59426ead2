"""A scattered matrix is solved in an order of its own, which its caller never sees."""

import functools

import anyrank as ar
import numpy as np
import pytest
import scipy.sparse as sp
from harness import assert_close, assert_equal, fault
from matrix_families import grid_laplacian

pytestmark = pytest.mark.slow
SIDE = 260


@functools.cache
def shuffled(block=1):
    """A well-conditioned grid's matrix with its nodes in random order, and a solution."""
    rng = np.random.default_rng(block)
    grid = grid_laplacian(rng.uniform(1, 2, (SIDE, SIDE))) + 0.5 * sp.eye_array(SIDE**2)
    order = rng.permutation(SIDE**2)
    matrix = sp.kron(sp.csr_array(grid)[order][:, order], np.eye(block) + 0.25, format="csr")
    return matrix, rng.normal(size=matrix.shape[0])


def problem(command, matrix, b):
    sp.save_npz(command.folder / "a.npz", matrix, compressed=False)
    return "solve a.npz --rhs", command.save(b)


@pytest.mark.parametrize(
    ("block", "options"), [(1, ""), (1, "--method jacobi"), (2, "--block-size 2 --method gmres")]
)
def test_the_caller_keeps_its_order_and_its_bits(anyrank, block, options):
    matrix, x = shuffled(block)
    out = anyrank.assert_same_bits_everywhere(
        *problem(anyrank, matrix, matrix @ x), options, ranks=(2, 5)
    )
    assert out.result["renumbered"] is True
    assert_close(out["x"], x, atol=1e-5)


def test_a_banded_matrix_is_left_alone(anyrank):
    assert anyrank.run(f"solve gen:laplace,grid={SIDE}x{SIDE}").result["renumbered"] is False


@pytest.mark.parametrize(("shape", "reach"), [((41, 43, 45), 0), ((7, 90, 110), 0), ((42,) * 3, 1)])
def test_a_grid_is_cut_into_pencils(anyrank, shape, reach):
    """With a reach, the stencil has 27 points, and the band's edge is no whole layer."""
    lines = [sp.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(n, n)) for n in shape]
    matrix = grid_laplacian(np.ones(shape)) + 0.1 * sp.eye_array(np.prod(shape))
    if reach:
        matrix = 28.1 * sp.eye_array(np.prod(shape)) - functools.reduce(sp.kron, lines)
    x = np.random.default_rng(0).normal(size=matrix.shape[0])
    words = problem(anyrank, sp.csr_array(matrix), matrix @ x)
    out = anyrank.assert_same_bits_everywhere(*words, ranks=(3,))
    assert out.result["renumbered"] is True
    assert_close(out["x"], x, atol=1e-5)
    assert anyrank.run(*words, "--method cg").result["renumbered"] is False


def test_several_right_sides_and_starts(anyrank):
    matrix, x = shuffled()
    both = np.column_stack([x, x[::-1]])
    words = problem(anyrank, matrix, matrix @ both)
    assert_close(anyrank.run(*words, ranks=3)["x"], both, atol=1e-5)
    words = problem(anyrank, matrix, matrix @ x)
    started = anyrank.run(*words, "--method cg --iterations 0 --initial", x, ranks=3)
    assert_equal(started["x"], x)


def test_a_plan_is_renumbered_once(anyrank):
    matrix, x = shuffled()
    with ar.SolvePlan(matrix, backend=anyrank.backend) as plan:
        for solution in x, x[::-1]:
            assert_close(plan.solve(matrix @ solution).x, solution, atol=1e-5)


def test_a_checkpoint_resumes_on_other_ranks(anyrank):
    matrix, x = shuffled()
    words = *problem(anyrank, matrix, matrix @ x), "--method cg --checkpoint state.h5"
    unbroken = anyrank.run(*words)
    stopping = {"ranks": 3, "env": fault("signal", 5, 2), "output": None, "status": 4}
    anyrank.run(*words, "--checkpoint-every 0", **stopping)
    resumed = anyrank.run(*words, ranks=2)
    assert resumed.report["resumed_from"] > 0 and resumed.bits == unbroken.bits


def test_each_iteration_on_16_ranks_sends_only_its_borders(cpu):
    matrix, x = shuffled()
    words = *problem(cpu, matrix, matrix @ x), "--method cg --profile"
    few, more = (cpu.run(*words, f"--iterations {n}", ranks=16).report["busiest"] for n in (2, 12))
    scattered = 8 * SIDE**2 / 16 * 3  # nearly every entry would need a ghost of its own
    assert 0 < (more["bytes_sent"] - few["bytes_sent"]) / 10 < scattered / 5

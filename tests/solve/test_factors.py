"""Any library's factors give the exact solution, rounded; and `auto` knows when to make them."""

import fractions
import re
import time

import matrix_families as families
import numpy as np
import pytest
import scipy.sparse as sp
from exact_solution import exact_solution
from harness import BUILD, assert_close, assert_equal
from python_job import run

HAS_TEAM = (BUILD / "libanyrank_mumps.so").exists()


def problem(command, matrix, b):
    sp.save_npz(command.folder / "a.npz", sp.csr_array(matrix), compressed=False)
    return "solve a.npz --rhs", command.save(b)


def assert_rounded(x, expected):
    """Entries far below the largest lie on a coarser grid than doubles do."""
    assert_close(x, expected, rtol=2**-52, atol=2**-60 * abs(expected).max())


def by_fractions(matrix, b):
    rows = [
        list(map(fractions.Fraction, [*row, last])) for row, last in zip(matrix, b, strict=True)
    ]
    for k, pivot in enumerate(rows):
        for row in rows[:k] + rows[k + 1 :]:
            row[:] = [a - row[k] / pivot[k] * p for a, p in zip(row, pivot, strict=True)]
    return np.array([float(row[-1] / row[k]) for k, row in enumerate(rows)])


@pytest.mark.parametrize("seed", range(8))
def test_small_systems_against_fractions(anyrank, seed):
    rng = np.random.default_rng(seed)
    matrix = families.with_singular_values(np.geomspace(1, 10.0 ** -(2 * seed), 9), rng)
    matrix, b = sp.csr_array(matrix).toarray(), rng.normal(size=9)
    x, expected = anyrank.run("solve", matrix, "--rhs", b)["x"], by_fractions(matrix, b)
    assert_rounded(x, expected)
    assert abs(x).max() == abs(expected).max()


def test_zeros_are_zeros_and_units_do_not_matter(anyrank):
    rng = np.random.default_rng(0)
    matrix, x = rng.integers(-9, 9, (70, 70)).astype(float), rng.integers(-2, 3, 70).astype(float)
    units = 2.0 ** rng.integers(-100, 100, 70)
    assert_equal(anyrank.run("solve", matrix / units, "--rhs", matrix @ x)["x"], x * units)


@pytest.mark.parametrize("family", ["elasticity", "convection", "saddle_point", "helmholtz"])
def test_large_sparse_factors(anyrank, family):
    rng = np.random.default_rng(0)
    matrix = sp.csr_array(getattr(families, family)(30000, rng))
    b = rng.normal(size=matrix.shape[0])
    out = anyrank.assert_same_bits_everywhere(
        *problem(anyrank, matrix, b), "--method direct", ranks=(3,)
    )
    assert_rounded(out["x"], exact_solution(matrix, b))


@pytest.mark.parametrize("order", [203, pytest.param(3200, marks=pytest.mark.slow)])
def test_a_dense_matrix_and_its_sparse_copy(anyrank, order):
    rng = np.random.default_rng(order)
    matrix, x = rng.integers(-99, 99, (order, order)).astype(float), rng.integers(-9, 9, order) / 4
    assert_equal(anyrank.run("solve", matrix, "--rhs", matrix @ x, ranks=3)["x"], x)
    if order < 1000:
        assert_equal(anyrank.run(*problem(anyrank, matrix, matrix @ x), ranks=2)["x"], x)


@pytest.mark.parametrize("transposed", [False, True])
def test_wilkinsons_matrix_whose_pivots_double(anyrank, transposed):
    matrix = np.eye(200) - np.tri(200, k=-1)
    matrix[:, -1] = 1
    matrix, x = matrix.T if transposed else matrix, np.random.default_rng(0).normal(size=200)
    out = anyrank.run("solve", np.ascontiguousarray(matrix), "--method direct --solution", x)
    assert_close(out["x"], x, atol=1e-12)


@pytest.mark.parametrize("dense", [False, True])
def test_a_large_singular_matrix_is_called_singular(anyrank, dense):
    rng = np.random.default_rng(0)
    matrix = sp.lil_array(rng.normal(size=(99, 99)) if dense else families.elasticity(30000, rng))
    matrix[[7]] = matrix[[8]]
    words = problem(anyrank, matrix, rng.normal(size=matrix.shape[0]))
    assert "singular" in anyrank.run(*words, "--method direct", status=3).stderr


@pytest.mark.slow
def test_auto_does_not_wait_for_a_failing_iteration(anyrank):
    second = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(220, 220))
    plate = sp.kronsum(second, second) @ sp.kronsum(second, second)
    out = anyrank.assert_same_bits_everywhere(*problem(anyrank, plate, np.ones(220**2)), ranks=(2,))
    assert out.result["method"] == "direct" and out.report["iterations"] < 50


def test_auto_builds_no_multigrid_for_a_dominant_diagonal(anyrank):
    matrix = families.grid_laplacian(np.ones((100, 100))) + 0.5 * sp.eye_array(10**4)
    out = anyrank.run(*problem(anyrank, matrix, matrix @ np.arange(1e4)))
    assert (out.result["method"], out.result["preconditioner"]) == ("cg", "jacobi")
    assert_close(out["x"], np.arange(1e4), atol=0.1)


@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_the_block_size_is_found(anyrank, size):
    rng = np.random.default_rng(0)
    matrix = (
        families.elasticity(20000, rng) if size == 2 else families.rotated_anisotropy(1332, rng)
    )
    if size > 2:
        shifted = matrix + 0.1 * sp.eye_array(matrix.shape[0])
        matrix = sp.kron(shifted, np.eye(size) + 0.25)
    words = *problem(anyrank, matrix, np.ones(matrix.shape[0])), "--precond amg"
    out = anyrank.assert_same_bits_everywhere(*words, ranks=(3,))
    assert out.result["block_size"] == size
    assert out.bits == anyrank.run(*words, f"--block-size {size}").bits


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_ends_a_factoring(anyrank, ranks):
    """A GPU would have factored the dense matrix before the signal came."""
    dense = ["gen:uniform,shape=8000x8000"] if anyrank.backend == "cpu" else []
    matrices = dense + ["gen:laplace,grid=70x70x70"] * (ranks == 1 or not HAS_TEAM)
    if not matrices:
        pytest.skip("the ranks would factor together")
    code = f"""
        import anyrank as ar, os, signal, threading, time
        from mpi4py import MPI
        signal.signal(signal.SIGINT, signal.default_int_handler)
        how = dict(backend={anyrank.backend!r}, comm=MPI.COMM_WORLD, threads=1)
        ar.norm([1], **how)
        for matrix in {matrices}:
            if MPI.COMM_WORLD.rank == 0:
                threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                ar.solve(matrix, method="direct", **how)
            except KeyboardInterrupt:
                children = open(f"/proc/self/task/{{os.getpid()}}/children").read()
                print(f"stopped {{len(children)}}")
    """
    assert run(anyrank, code, ranks).count("stopped 0") == len(matrices) * ranks


needs_team = pytest.mark.skipif(not HAS_TEAM, reason="there is no parallel MUMPS")
LARGE_FACTORS = """
        import anyrank as ar, numpy as np, os, scipy.sparse as sp, signal, threading, time
        from mpi4py import MPI
        world, rng, n = MPI.COMM_WORLD, np.random.default_rng(0), 3300
        own = slice(*(n * np.array([world.rank, world.rank + 1]) ** 2 // world.size**2))
        def children():
            return open(f"/proc/self/task/{os.getpid()}/children").read()
        def loaded():
            return "libanyrank_mumps" in open("/proc/self/maps").read()
"""


@pytest.mark.slow
@needs_team
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_all_ranks_make_large_factors(anyrank, dtype):
    """The ranks close their plans at different times. Whole numbers make x known exactly."""
    code = f"""{LARGE_FACTORS}
        def draw(*shape):
            parts = rng.integers(-9, 10, (2, *shape))
            return (parts[0] + 1j * parts[1] if "complex" in {dtype!r} else parts[0]).astype({dtype!r})
        a, x = sp.csr_array(draw(n, n) * (rng.random((n, n)) < 0.05)), draw(n)
        how = dict(method="direct", backend={anyrank.backend!r}, comm=world, threads=1)
        plan = ar.SolvePlan(a[own], **how)
        assert loaded() and not children()
        for factor in (1, 3):
            assert (plan.solve(factor * (a @ x)[own]).x == factor * x[own]).all()
        if world.rank != 1:
            plan.close()
        assert ar.solve("gen:laplace,grid=9x9", **how).stop == "converged"
        plan.close()
        print("done")
    """
    assert run(anyrank, code, 3).count("done") == 3


@pytest.mark.slow
@needs_team
def test_all_ranks_call_a_large_matrix_singular(anyrank):
    matrix = sp.random_array((3400, 3400), density=0.05, rng=np.random.default_rng(0)).tolil()
    matrix[7] = matrix[8]
    out = anyrank.run(
        *problem(anyrank, matrix, np.arange(3400.0)), "--method direct", ranks=2, status=3
    )
    assert "singular" in out.stderr


@pytest.mark.slow
@needs_team
def test_ctrl_c_ends_the_job_while_all_ranks_factor(cpu):
    code = f"""{LARGE_FACTORS}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt():
            while not loaded():
                time.sleep(0.05)
            time.sleep(1)
            print("sent at", time.time(), flush=True)
            os.kill(os.getpid(), signal.SIGINT)
        if world.rank == 1:
            threading.Thread(target=interrupt).start()
        ar.solve("gen:laplace,grid=70x70x70", method="direct", backend="cpu", comm=world, threads=1)
    """
    printed = run(cpu, code, 2, status=1)
    assert "cancelled" in printed
    assert time.time() - float(re.findall(r"sent at (\S+)", printed)[0]) < 4

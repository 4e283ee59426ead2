"""solve inside other programs: new values, the preconditioner, and gradients."""

import anyrank as ar
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from harness import assert_close
from matrix_families import grid_laplacian

pytestmark = pytest.mark.in_process


def laplacian(side, seed=0):
    conductivity = np.random.default_rng(seed).uniform(1, 2, (side, side))
    return sp.csr_array(grid_laplacian(conductivity) + 1e-3 * sp.eye_array(side**2))


@pytest.mark.parametrize("precond", ["auto", "amg"])
def test_a_plan_takes_new_values(anyrank, precond):
    b, options = np.arange(900.0), {"backend": anyrank.backend, "precond": precond}
    with ar.SolvePlan(laplacian(30), **options) as plan:
        plan.update(laplacian(30, 1))
        with pytest.raises(ValueError, match="keep its shape"):
            plan.update(laplacian(29))
        with pytest.raises(ValueError, match="finite"):
            plan.update(laplacian(30) * np.inf)
        assert plan.solve(b).digest == ar.solve(laplacian(30, 1), b, **options).digest


@pytest.mark.parametrize("columns", [1, 4])
def test_a_plan_keeps_its_levels_until_they_serve_badly(anyrank, columns):
    rng, options = np.random.default_rng(0), {"backend": anyrank.backend, "profile": True}
    b = rng.normal(size=(120**2, columns))
    rough = grid_laplacian(10 ** rng.uniform(-2, 2, (120, 120))) + 1e-3 * sp.eye_array(120**2)
    plan = ar.SolvePlan(laplacian(120), **options)
    for matrix, rebuilt in (laplacian(120, 1), 0), (laplacian(120, 2), 0), (rough, 1), (rough, 0):
        plan.update(matrix)
        found, exact = plan.solve(b), scipy.sparse.linalg.spsolve(sp.csc_array(matrix), b)
        assert_close(found.x.reshape(exact.shape), exact, atol=1e-5 * abs(exact).max())
        assert ("coarsen" in [phase["phase"] for phase in found.report["profile"]]) == rebuilt
    plan.update(laplacian(120))
    assert_close(
        plan.preconditioner @ b, ar.SolvePlan(laplacian(120), **options).preconditioner @ b
    )


def test_the_preconditioner_serves_scipy(anyrank):
    matrix, steps = laplacian(40), []
    b, start = np.ones(1600), np.random.default_rng(0).normal(size=(1600, 3))
    least = np.linalg.eigvalsh(matrix.toarray())[:3]
    cycle = ar.SolvePlan(matrix, precond="amg", backend=anyrank.backend).preconditioner
    x, _ = scipy.sparse.linalg.cg(matrix, b, rtol=1e-10, M=cycle, callback=steps.append)
    assert len(steps) < 20
    assert_close(matrix @ x, b, atol=1e-8)
    found = scipy.sparse.linalg.lobpcg(matrix, start, M=cycle, largest=False, tol=1e-7, maxiter=60)
    assert_close(np.sort(found[0]), least, rtol=1e-8)

    inverse = ar.SolvePlan(matrix, backend=anyrank.backend).preconditioner
    assert_close(scipy.sparse.linalg.eigsh(matrix, 3, sigma=0, OPinv=inverse)[0], least, rtol=1e-8)
    diagonal = ar.SolvePlan(matrix, precond="jacobi", backend=anyrank.backend).preconditioner
    assert_close(diagonal @ b, b / matrix.diagonal())
    assert diagonal.matmat(b[:, None]).shape == (1600, 1)


def test_the_preconditioner_of_a_file(anyrank):
    inverse = ar.SolvePlan("gen:tridiag,n=3", backend=anyrank.backend).preconditioner
    assert_close(inverse @ np.array([1.0, 0, 1]), np.ones(3))


@pytest.mark.parametrize("layout", ["dense", "csr", "coo", "scipy"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients_against_pytorchs_own(anyrank, layout, dtype):
    torch = pytest.importorskip("torch")
    device, dtype = "cuda" if anyrank.backend == "gpu" else "cpu", getattr(torch, dtype)
    torch.manual_seed(0)
    values, b, loss = (torch.randn(7, n, dtype=dtype).to(device) for n in (7, 2, 2))
    pattern = (torch.rand(7, 7) < 0.4).to(device) | torch.eye(7, dtype=bool, device=device)
    dense = (values * pattern + 4 * torch.eye(7, device=device)).requires_grad_()
    b.requires_grad_()
    expected = torch.autograd.grad(torch.linalg.solve(dense, b), (dense, b), loss)

    matrix = {
        "dense": lambda: dense,
        "csr": lambda: dense.detach().to_sparse_csr().requires_grad_(),
        "coo": lambda: dense.detach().to_sparse().requires_grad_(),
        "scipy": lambda: sp.csr_array(dense.detach().cpu().numpy()),
    }[layout]()
    x = ar.solve(matrix, b, backend=anyrank.backend).x
    found = torch.autograd.grad(x, (b,) if layout == "scipy" else (b, matrix), loss)
    assert_close(found[0].cpu().numpy(), expected[1].cpu().numpy(), atol=1e-12)
    if layout != "scipy":
        by_matrix = expected[0] if layout == "dense" else expected[0] * pattern
        assert_close(
            found[1].to_dense().resolve_conj().cpu().numpy(), by_matrix.cpu().numpy(), atol=1e-12
        )

"""Derivatives by one adjoint solve, and plans that take new values."""

import anyrank as ar
import numpy as np
import pytest
from harness import assert_close
from poisson_reference import Network, face_options

FACES = [
    ["1", "neumann:0.5", "robin:3,2", "flux:1"],
    ["periodic", "periodic", "0.3", "robin:1,-1"],
    ["neumann", "neumann", "periodic", "periodic"],
]


@pytest.mark.parametrize("seed", range(12))
def test_against_finite_differences_of_scipys_solves(anyrank, seed):
    rng, shape, faces, cells = np.random.default_rng(seed), (7, 6), FACES[seed % 3], seed % 2
    source, loss = rng.normal(size=(2, *shape))
    coefficient = rng.uniform(1, 9, shape) * (rng.random(shape) > 0.25 * (seed > 5))
    fixed = np.where(rng.random(shape) < 0.1 * (seed % 4 == 1), 0.7, np.nan)
    spacing = [0.2, rng.uniform(0.1, 0.4, 7 - (not cells and seed % 3 < 2)) if seed > 3 else 0.2]

    def solve(f, a):
        return Network(f, a, fixed, faces, spacing, cells).solve_by_scipy()

    words = [f"poisson --centering {['node', 'cell'][cells]} --spacing 0.2", face_options(faces)]
    words += ["--widths-y", spacing[1]] if seed > 3 else []
    words += ["--coefficient", coefficient, "--fixed", fixed, "--rtol 1e-12 --adjoint", loss]
    out = anyrank.assert_same_bits_everywhere(
        *words, "--solution", solve(source, coefficient), ranks=(3,)
    )
    for _ in range(3):
        df, da = 1e-5 * rng.normal(size=(2, *shape)) * (coefficient > 0)
        for name, change, step in ("rhs", df, (df, 0)), ("coefficient", da, (0, da)):
            up, down = (solve(source + s * step[0], coefficient + s * step[1]) for s in (1, -1))
            expected = np.nansum(loss * (up - down)) / 2
            assert_close((out[f"{name}_gradient"] * change).sum(), expected, rtol=1e-5, atol=1e-13)


def test_half_of_the_pair_is_refused(cpu):
    assert "need each other" in cpu.refuse("poisson --grid 5x4 --adjoint", np.ones((4, 5)), ranks=2)


@pytest.mark.in_process
def test_a_plan_takes_new_values(anyrank):
    rng = np.random.default_rng(0)
    f, a, b = rng.uniform(1, 2, (3, 12, 13))
    fixed = np.where(rng.random(a.shape) < 0.05, 1, np.nan)
    options = {"left": 1, "fixed": fixed.copy(), "backend": anyrank.backend}
    plan = ar.PoissonPlan(coefficient=a, **options)
    options["fixed"][:], options["fixed"] = np.nan, fixed
    for changes in {"coefficient": b}, {"shift": 3}, {"coefficient": b * (a > 1.2)}, {"shift": a}:
        plan.update(**changes)
        options |= changes
        assert plan.solve(f, None).digest == ar.poisson(f, **options).digest
    for bad, message in (-a, "0 or more"), (a[1:], "must keep its shape"):
        with pytest.raises(ValueError, match=message):
            plan.update(coefficient=bad)
    assert plan.solve(f).digest == ar.poisson(f, **options).digest


@pytest.mark.in_process
@pytest.mark.parametrize("planned", [False, True])
def test_gradients_in_pytorch(anyrank, planned):
    torch = pytest.importorskip("torch")
    device = "cuda" if anyrank.backend == "gpu" else "cpu"
    rng, options = np.random.default_rng(0), {"left": 1, "top": ("robin", 2, 1), "rtol": 1e-13}
    inputs = [
        torch.tensor(x, device=device, requires_grad=True) for x in rng.uniform(1, 3, (2, 5, 4))
    ]
    plan = ar.PoissonPlan(grid=(4, 5), backend=anyrank.backend, **options)

    def solve(f, a):
        if not planned:
            return ar.poisson(f, coefficient=a, backend=anyrank.backend, **options).u
        plan.update(coefficient=a)
        u = plan.solve(f).u
        plan.update(coefficient=1)
        return u

    assert torch.autograd.gradcheck(solve, inputs, atol=1e-7, fast_mode=True)
    with pytest.raises(ValueError, match="shift requires a gradient"):
        ar.poisson(inputs[0], shift=inputs[1])

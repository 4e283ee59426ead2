"""Widths that vary, and Robin faces from arrays."""

import anyrank as ar
import numpy as np
import pytest
from harness import assert_close, assert_equal
from poisson_reference import Network, face_options


def draw(anyrank, seed, stretched, varying, length=None):
    rng = np.random.default_rng(seed)
    axes, cells = 1 + seed % 3, seed // 3 % 2
    shape = tuple(rng.integers(*[(30, 99), (5, 40), (4, 11)][axes - 1], size=axes))
    shape = (length or int(rng.integers(60, 99)), *shape[1:]) if not varying and axes < 3 else shape
    words, faces, spacing = [f"poisson --remove-mean --centering {['node', 'cell'][cells]}"], [], []
    for axis, n in enumerate(shape[::-1]):
        on_face = np.delete(shape, axes - 1 - axis)
        kinds = ["0.5", "neumann:0.3", "flux:-1"]
        if varying and axes > 1:
            transfer = rng.choice([0, 0.5, 40], on_face)
            kinds += [("robin:", transfer, 2), ("robin:", 3, rng.normal(size=on_face))]
            kinds += [("robin:", transfer, rng.normal(size=on_face))]
        periodic = rng.random() < 0.25
        faces += ["periodic" if periodic else kinds[rng.integers(len(kinds))] for _ in range(2)]
        widths = 0.1 * 4 ** rng.uniform(-1, 1, n - (not cells and not periodic))
        spacing.append(widths if stretched(axis, axes) else 0.1)
        words += [f"--widths-{'xyz'[axis]}", anyrank.save(widths)] * stretched(axis, axes)
    source = rng.normal(size=shape)
    coefficient = rng.choice([0, 1, 1, 1, 20], shape) if varying and seed % 4 else np.full(shape, 2)
    words += ["--coefficient", anyrank.save(coefficient) if varying and seed % 4 else "2"]
    words += ["--spacing 0.1 --rhs", anyrank.save(source), face_options(faces, anyrank.save)]
    return words, Network(source, coefficient, np.full(shape, np.nan), faces, spacing, cells)


def assert_solves(out, network):
    expected = network.solve_by_scipy()
    assert_equal(np.isnan(out["u"]), np.isnan(expected))
    assert_close(
        np.nan_to_num(out["u"]), np.nan_to_num(expected), atol=1e-6 * np.nanmax(abs(expected))
    )


@pytest.mark.parametrize("ranks", [1, 3])
def test_four_cells(anyrank, ranks):
    out = anyrank.run("poisson --centering cell --left 1 --widths-x", [1, 1, 2, 4], ranks=ranks)
    assert_close(out["u"], [0.9375, 0.8125, 0.625, 0.25], atol=1e-12)
    assert_close([out.result["flux"]["left"], out.result["mean"]], [1 / 8, 0.5], rtol=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_random_problems_against_scipy(anyrank, seed):
    words, network = draw(anyrank, seed, lambda axis, _: (seed + axis) % 5 > 0, True)
    method = "--method multigrid" if seed % 7 == 6 else ""
    assert_solves(
        anyrank.assert_same_bits_everywhere(*words, method, ranks=(2 + seed % 4,)), network
    )


@pytest.mark.parametrize("seed", range(18))
def test_the_last_axis_alone_is_solved_directly(anyrank, seed):
    words, network = draw(anyrank, seed, lambda axis, axes: axis == axes - 1, False)
    out = anyrank.assert_same_bits_everywhere(*words, ranks=(2 + seed % 4,))
    assert (out.result["method"], out.report["iterations"]) == ("direct", 1)
    assert_solves(out, network)


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 6, 9, 12, 15, 18, 21])
@pytest.mark.parametrize("stretched", [False, True])
def test_a_long_last_axis_is_solved_in_groups(anyrank, seed, stretched):
    length = 8194 + 23 * seed
    words, network = draw(anyrank, seed, lambda a, n: stretched and a == n - 1, False, length)
    out = anyrank.assert_same_bits_everywhere(*words, ranks=(2 + seed % 4,))
    assert out.result["method"] == "direct"
    assert out.report["iterations"] <= 2
    assert_solves(out, network)


def test_jacobi(anyrank):
    words, network = draw(anyrank, 4, lambda *_: True, True)
    assert_solves(
        anyrank.assert_same_bits_everywhere(*words, "--method jacobi --omega 0.9", ranks=(3,)),
        network,
    )


def test_the_gradient_of_a_parabola_is_exact(anyrank):
    gaps = np.array([1, 3, 0.5, 2, 1, 4])
    x = np.append(0, np.cumsum(gaps))
    out = anyrank.run(f"poisson --rhs -2 --right {x[-1] ** 2} --gradient --widths-x", gaps, ranks=3)
    assert_close(out["u"], x**2, atol=1e-10)
    assert_close(out["gradient"][:, 0], 2 * x, atol=1e-10)


def test_layers_of_unequal_thickness(anyrank):
    layers = np.tile([1.0, 4, 4], (3, 1))
    out = anyrank.run("poisson --effective all --coefficient", layers, "--widths-x", [6, 1, 1])
    assert_close(list(out.result["effective"].values()), [8 / 6.5, 14 / 8], rtol=1e-12)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--widths-x", [1, 0, 1, 1]], "--widths-x must be positive and finite"),
        (["--widths-y", [1, np.nan, 1]], "--widths-y must be positive and finite"),
        (
            ["--widths-x", [1] * 5],
            "has 5 numbers, but the grid has 4 gaps between its nodes along x",
        ),
        (["--widths-z", [1] * 5], "the grid is 2-D"),
        (["--widths-x", np.ones((2, 2))], "one row or one column"),
        (["--widths-x", [1, 1, 1, 1e-10]], "limit of 1e9"),
        (["--widths-x", [1, 2, 1, 1], "--method direct"], "other than its last"),
        (["--widths-x", [1, 2, 1, 1], "-o u.vtkhdf"], "holds an even grid"),
    ],
)
def test_bad_widths(cpu, words, message):
    assert message in cpu.refuse("poisson --grid 5x4", *words, ranks=2)


def test_bad_transfer_coefficients(cpu):
    for transfers, message in [([1, -1, 1, 1], "0 or more"), ([1, 1, 1], "has shape 3")]:
        assert message in cpu.refuse(f"poisson --grid 5x4 --left robin:{cpu.save(transfers)},0")


@pytest.mark.in_process
def test_from_python(anyrank):
    h, u, gaps = np.array([0, 1, 2, 3.0]), np.array([4, 3, 2, 1.0]), [1, 2, 3, 4]
    for face in (h, u), (h, 2), (2, u):
        words = face_options([("robin:", *face)], anyrank.save)
        expected = anyrank.run("poisson --grid 5x4 --widths-x", gaps, words).report["digest"]
        options = {"grid": (5, 4), "widths_x": gaps, "backend": anyrank.backend}
        assert ar.poisson(left=("robin", *face), **options).digest == expected

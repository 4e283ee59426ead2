"""The Poisson solver against known answers, manufactured solutions and a direct solver."""

import numpy as np
import pytest
from harness import assert_close
from poisson_reference import Network, face_options
from scipy import ndimage

WALLS = "--left 1.1 --right 2.1 --bottom 3.1 --top 4.1"
METHODS = ["--rtol 1e-13", "--method jacobi --rtol 1e-13"]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("method", METHODS)
def test_small_boxes(anyrank, ranks, method):
    u = anyrank.run("poisson --grid 4x4", WALLS, method, ranks=ranks)["u"]
    assert_close(u[1:3, 1:3], [[2.35, 2.6], [2.6, 2.85]], atol=1e-12)
    assert u[::3, ::3].tolist() == [[3.1, 3.1], [4.1, 4.1]]
    u = anyrank.run("poisson --grid 5x4", WALLS, method, ranks=ranks)["u"]
    expected = [[2.445755694, 2.876397516, 2.779089027], [2.706625259, 3.180745342, 3.039958592]]
    assert_close(u[1:3, 1:4], expected, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "ranks"), [(3, 5), (7, 1), (21, 4)])
def test_the_centre_of_an_odd_square(anyrank, method, n, ranks):
    u = anyrank.run(f"poisson --grid {n}x{n}", WALLS, method, ranks=ranks)["u"]
    assert_close(u[n // 2, n // 2], 2.6, atol=1e-10)


@pytest.mark.parametrize(("sign", "ranks"), [(1, 1), (-1, 3)])
def test_stopping_on_the_largest_update(anyrank, sign, ranks):
    walls = face_options([sign * value for value in (1.1, 2.1, 3.1, 4.1)])
    out = anyrank.run(
        "poisson --grid 33x33 --method jacobi --max-update 1e-6 --check-every 1", walls, ranks=ranks
    )
    assert (out.report["iterations"], len(out["history"])) == (2056, 2056)
    assert_close(out["u"][16, 16], sign * 2.599793885, atol=1e-9)


@pytest.mark.parametrize(("method", "ranks"), [("jacobi", 1), ("jacobi", 2), ("multigrid", 3)])
@pytest.mark.slow
def test_an_unreachable_tolerance_stagnates(anyrank, method, ranks):
    problem = f"poisson --grid 129x129 {WALLS} --method {method} --precision f32"
    out = anyrank.run(problem, "--rtol 1e-12", status=3, ranks=ranks)
    assert (out.report["stop"], "f64" in out.stderr) == ("stagnated", True)
    advised = out.stderr.split("a tolerance of ")[1].split()[0]
    assert anyrank.run(problem, "--rtol", advised).report["stop"] == "converged"


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("method", METHODS)
def test_tiny_and_zero_sources(anyrank, ranks, method):
    plain = anyrank.run("poisson --grid 5x5", WALLS, method, ranks=ranks)["u"]
    assert_close(
        anyrank.run("poisson --grid 5x5 --rhs 1e-20", WALLS, method, ranks=ranks)["u"],
        plain,
        atol=1e-14,
    )
    zero = anyrank.run("poisson --grid 5x5", method, ranks=ranks)
    assert (zero.report["stop"], zero.report["iterations"], zero["u"].any()) == (
        "converged",
        0,
        False,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1e-250, 1e250])
def test_the_scale_of_the_source_does_not_matter(anyrank, method, size):
    unit = anyrank.run("poisson --grid 9x9 --rhs 1", method)["u"]
    assert_close(
        anyrank.run(f"poisson --grid 9x9 --rhs {size}", method)["u"], size * unit, rtol=1e-11
    )


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_sine_source(anyrank, ranks):
    wave = np.sin(np.linspace(0, np.pi, 5))
    assert_close(
        anyrank.run("poisson --rhs", 2 * np.pi**2 * np.outer(wave, wave), ranks=ranks)["u"][2, 2],
        1.053029,
        atol=1e-6,
    )


# u = slope x + wave(x) times a product of cosines across, which is 0 in the mean there.
def manufactured(kind, n, axes):
    cells = n if kind == "periodic" else n - 1
    x = np.arange(n) / cells
    base, faces = {
        "fixed": (x**3, ["0", "1"]),
        "neumann": (x**3 + x, ["neumann:-1", "2"]),
        "flux": (x**3 + x, ["0", "flux:8"]),
        "robin": (x**3 + x, ["0", "robin:4,4"]),
        "periodic": (0 * x, ["periodic"] * 2),
    }[kind]
    across = np.cos(2 * np.pi * x)
    product = across if axes == 2 else np.multiply.outer(across, across)
    bump, bend = np.sin(np.pi * x) ** 2, 2 * np.pi**2 * np.cos(2 * np.pi * x)
    u = base + product[..., None] * bump
    source = -2 * (
        6 * x * (kind != "periodic")
        + product[..., None] * (bend - (axes - 1) * 4 * np.pi**2 * bump)
    )
    sides = ["periodic" if kind == "periodic" else "neumann"] * (2 * axes - 2)
    return (
        u,
        source,
        f"{face_options(faces + sides)} --coefficient 2 --spacing {1 / cells} --remove-mean",
    )


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("kind", ["fixed", "neumann", "flux", "robin", "periodic"])
def test_second_order(anyrank, kind, axes):
    errors = []
    for n in (16, 32) if kind == "periodic" else (17, 33):
        u, source, options = manufactured(kind, n, axes)
        errors.append(
            np.abs(
                anyrank.run("poisson --rhs", source, options, ranks=1 + n // 32 * 2)["u"] - u
            ).max()
        )
    assert 3.8 < errors[0] / errors[1] < 4.2


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_heated_and_cooled_rod(anyrank, ranks):
    out = anyrank.run(
        "poisson --grid 11 --left flux:400 --right robin:10,20 --coefficient 400 --gradient --rtol 1e-12",
        ranks=ranks,
    )
    assert_close(out["u"], np.linspace(61, 60, 11), atol=1e-8)
    assert_close([out.result["flux"]["left"], out.result["flux"]["right"]], [400, -400], atol=1e-6)
    assert_close(out["gradient"], np.full((11, 1), -1), atol=1e-8)
    assert_close([out.result[key] for key in ("min", "max", "mean")], [60, 61, 60.5], atol=1e-8)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("source", [1, 0.1])
def test_an_unbalanced_source(anyrank, ranks, source):
    problem = f"poisson --grid 9x9 --rhs {source} " + face_options(["neumann"] * 4)
    assert f"imbalance is {source:g}" in anyrank.refuse(problem, ranks=ranks)
    assert not anyrank.run(problem, "--remove-mean", ranks=ranks)["u"].any()


def test_inflow_may_balance_a_sink(anyrank):
    out = anyrank.run(
        "poisson --grid 33x17 --rhs -2",
        face_options(["flux:2", "neumann", "neumann", "neumann"]),
        ranks=2,
    )
    x = np.linspace(0, 1, 33)
    assert_close(out["u"] - out["u"][0, -1], np.tile((1 - x) ** 2, (17, 1)), atol=1e-7)
    assert abs(out.result["mean"]) < 1e-14


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_ring(anyrank, ranks):
    ring = ["poisson --spacing 1 --left periodic --right periodic --rhs", [1, -1, 1, -1]]
    assert_close(anyrank.run(*ring, ranks=ranks)["u"], [0.25, -0.25, 0.25, -0.25], atol=1e-9)
    assert (
        anyrank.run(*ring, "--method jacobi --max-iter 2000", ranks=ranks, status=3).report["stop"]
        == "max_iterations"
    )
    assert_close(
        anyrank.run(*ring, "--method jacobi --omega 0.5", ranks=ranks)["u"],
        [0.25, -0.25, 0.25, -0.25],
        atol=1e-9,
    )


def test_jacobi_reports_divergence(anyrank):
    assert (
        anyrank.run("poisson --grid 17x17 --rhs 1 --method jacobi --omega 1.5", status=3).report[
            "stop"
        ]
        == "diverged"
    )


def random_problem(seed):
    rng = np.random.default_rng(seed)
    axes = 1 + seed % 3
    shape = tuple(rng.integers(3, (60, 22, 10)[axes - 1], size=axes))
    faces = []
    for _ in range(axes):
        kinds = ["1.5", "-2", "neumann", "neumann:0.7", "flux:-3", "robin:2,5"]
        faces += (
            ["periodic"] * 2
            if rng.random() < 0.25
            else [str(kind) for kind in rng.choice(kinds, 2)]
        )
    fixed = np.where(rng.random(shape) < 0.05, rng.normal(size=shape), np.nan)
    fixed.flat[1] = 1
    return (
        rng.normal(size=shape),
        rng.lognormal(0, 1, shape),
        fixed,
        faces,
        rng.uniform(0.1, 0.3, axes),
    )


@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_a_direct_solve_and_balances(anyrank, seed):
    source, coefficient, fixed, faces, spacing = problem = random_problem(seed)
    out = anyrank.run(
        "poisson --rhs",
        source,
        "--coefficient",
        coefficient,
        "--fixed",
        fixed,
        face_options(faces),
        "--spacing",
        ",".join(map(str, spacing)),
        METHODS[seed % 5 == 4],
        ranks=1 + seed % 4,
    )
    assert_close(out["u"], Network(*problem).solve(), atol=1e-8)
    total = source
    for axis, step in enumerate(spacing):
        total = (
            total.sum(axis=-1) * step
            if faces[2 * axis] == "periodic"
            else np.trapezoid(total, dx=step)
        )
    assert_close(out.result["source"], total, atol=1e-12)
    assert_close(sum(out.result["flux"].values()), -total, atol=1e-8)


def test_fluxes_without_a_mask(anyrank):
    flux = anyrank.run(
        "poisson --grid 21x21 --rhs 4 --rtol 1e-12",
        face_options(["0", "0", "neumann", "neumann"]),
        ranks=2,
    ).result["flux"]
    assert_close(list(flux.values()), [-2, -2, 0, 0, 0], atol=1e-10)
    flux = anyrank.run(
        "poisson --grid 9x9x9 --rhs 6 --rtol 1e-12 --left 1 --top robin:3,2 --back flux:5"
    ).result["flux"]
    assert_close([sum(flux.values()), flux["back"]], [-6, 5], atol=1e-9)


def test_the_gradient(anyrank):
    out = anyrank.run(
        "poisson --rhs gen:uniform,shape=5x7x9 --spacing 0.1,0.2,0.3 --gradient --left 1", ranks=4
    )
    expected = np.gradient(out["u"], 0.3, 0.2, 0.1, edge_order=2)[::-1]
    assert_close(out["gradient"], np.stack(expected, axis=-1), atol=1e-12)


@pytest.mark.parametrize(
    ("shape", "options", "most"),
    [
        (shape, "", 12)
        for shape in [
            "1000",
            "257x257",
            "256x256",
            "1000x333",
            "6x5000",
            "3000x4",
            "50x51x52",
            "64x64x64",
            "7x300x9",
        ]
    ]
    + [
        ("257x129", face_options(["periodic"] * 2 + ["0", "neumann"]), 12),
        ("5x2000", face_options(["0", "0", "neumann", "neumann"]) + " --rtol 1e-7", 12),
        ("33x35x37", face_options(["periodic"] * 6) + " --remove-mean", 12),
        ("300x300", "--spacing 1,10", 40),
        ("40x40x40", "--spacing 10,1,10", 40),
        ("40x40x40", "--spacing 1,1,10", 40),
    ],
)
def test_multigrid_takes_few_iterations(anyrank, shape, options, most):
    out = anyrank.run(f"poisson --rhs gen:uniform,shape={shape}", options, output=None)
    assert out.report["iterations"] <= most
    assert out.result["residual"] <= 1e-7 if "rtol" in options else out.result["residual"] <= 1e-8


@pytest.mark.parametrize("shape", [(300, 257), (40, 45, 50)])
@pytest.mark.parametrize("material", ["disc", "chequers", "blobs", "diagonal wires", "thin shell"])
@pytest.mark.slow
def test_multigrid_with_electrodes_and_jumps(anyrank, shape, material):
    n = shape[-1]
    position = np.indices(shape) / n
    radius = np.sqrt(((position - 0.47) ** 2).sum(axis=0))
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 4)
    conducts = {
        "disc": radius < 0.25,
        "chequers": np.floor(7.3 * position).sum(axis=0) % 2 == 1,
        "blobs": noise > noise.std() / 2,
        "diagonal wires": np.abs((position[0] + position[1]) * 5 % 1 - 0.5) < 6 / n,
        "thin shell": np.abs(radius - 0.3) > 1 / n,
    }[material]
    fixed = np.full(shape, np.nan)
    fixed[n // 3 | 1, ..., n // 5 : -n // 5] = 1
    fixed[2 * n // 3, ..., n // 5 : -n // 5] = -1
    out = anyrank.run(
        "poisson --coefficient", np.where(conducts, 1e4, 1), "--fixed", fixed, output=None
    )
    assert out.report["iterations"] <= 60


@pytest.mark.parametrize(
    "problem",
    [
        "--rhs gen:uniform,shape=301x402 --left 1 --top neumann:2",
        "--rhs gen:uniform,shape=47x40x45 --front periodic --back periodic --precision f32 --spacing 1,2,3",
        "--coefficient gen:uniform,shape=330x270 --bottom periodic --top periodic --left 1 --right robin:1,2",
        "--coefficient gen:uniform,shape=4x150x160 --rhs 1",
        "--rhs gen:uniform,shape=60x50 --remove-mean " + face_options(["neumann"] * 4),
        "--coefficient gen:uniform,shape=23x31 --top 1 --left neumann --method jacobi --iterations 75",
    ],
)
def test_same_bits_everywhere(anyrank, problem):
    anyrank.assert_same_bits_everywhere("poisson", problem)


def assert_fusing_changes_nothing(anyrank, rng, shape, operator, ranks):
    size = "x".join(str(n) for n in shape)
    faces = face_options(rng.choice(["0", "1.5", "neumann", "robin:2,3", "flux:1"], 2 * len(shape)))
    spacing = ",".join(str(h) for h in rng.choice([1, 1, 1, 1.3, 4], len(shape)))
    fields = {
        "plain": "",
        "coefficient": f"--coefficient gen:lognormal,shape={size}",
        "electrodes": f"--electrodes gen:phases,shape={size},low=0",
    }
    problem = (
        f"poisson --rhs gen:uniform,shape={size} {fields[operator]} {faces} --remove-mean"
        f" --method multigrid --iterations 2 --spacing {spacing}"
        f" --precision {rng.choice(['f32', 'f64'])}"
    )
    expected = anyrank.run(problem, "--backend cpu --block 1", output=None).bits
    if anyrank.backend == "gpu":
        assert anyrank.run(problem, "--block 1", output=None).bits == expected
    for count in 1, ranks:
        assert anyrank.run(problem, ranks=count, output=None).bits == expected


@pytest.mark.parametrize(
    ("seed", "operator"), [*enumerate(["plain"] * 12 + ["coefficient"] * 6 + ["electrodes"] * 6)]
)
def test_fused_transfers_equal_separate_passes(anyrank, seed, operator):
    """Sizes lie around the tiles' edges, and some leave a rank fewer planes than its ghosts."""
    rng = np.random.default_rng(seed)
    rows = [3, 7, 58, 61, 257, 700][seed % 6]
    columns = (
        rng.choice([4, 55, 59, 120, 333, 1026]) if seed // 6 % 2 == 0 else rng.integers(400, 900)
    )
    assert_fusing_changes_nothing(anyrank, rng, (rows, columns), operator, 2 + seed % 4)


@pytest.mark.parametrize(
    ("seed", "operator"), [*enumerate(["plain", "coefficient", "electrodes"] * 4)]
)
def test_fused_smoothing_equals_separate_passes(anyrank, seed, operator):
    """The smallest grids that are fused, that take several tiles, and that have two such levels."""
    rng = np.random.default_rng(seed)
    shape = [(32, 32, 32), (67, 33, 61), (32, 33, 258), (63, 64, 63)][seed // 3]
    assert_fusing_changes_nothing(anyrank, rng, shape, operator, 2 + seed % 4)


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize(
    "problem",
    [
        "--initial gen:uniform,shape=310x1171 --left 1 --top 2 --rhs 3",
        "--initial gen:uniform,shape=90x501 --rhs gen:uniform,shape=90x501,seed=1 --omega 0.8 --spacing 1,2",
        "--initial gen:uniform,shape=31x150x201 --back 1",
        "--rhs gen:uniform,shape=20x141x190 --omega 0.9 --spacing 1,2,3",
    ],
)
def test_blocked_sweeps_equal_plain_ones(anyrank, problem, precision):
    problem = f"poisson {problem} --method jacobi --iterations 47 --precision {precision}"
    blocked = anyrank.assert_same_bits_everywhere(problem, ranks=(2, 3))
    assert anyrank.run(problem, "--block 1").bits == blocked.bits


def test_sweeps_are_true_jacobi(anyrank):
    u, source = np.random.default_rng(0).random((2, 30, 40))
    out = anyrank.run(
        "poisson --method jacobi --iterations 25 --spacing 0.5 --initial",
        u,
        "--rhs",
        source,
        ranks=4,
    )
    u[[0, -1]] = u[:, [0, -1]] = 0
    for _ in range(25):
        u[1:-1, 1:-1] = (
            u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + source[1:-1, 1:-1] / 4
        ) / 4
    assert_close(out["u"], u, atol=1e-14)


@pytest.mark.parametrize("shape", [(9,), (7, 9), (5, 7, 9)])
def test_vtk_reads_the_output(cpu, shape):
    reading = pytest.importorskip("vtkmodules.vtkIOHDF")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    out = cpu.run(
        "poisson --gradient --spacing 0.5 --rhs", np.ones(shape), output="u.vtkhdf", ranks=2
    )
    reader = reading.vtkHDFReader()
    reader.SetFileName(str(cpu.folder / "u.vtkhdf"))
    reader.Update()
    image = reader.GetOutputAsDataSet()
    assert image.GetDimensions() == (*shape[::-1], 1, 1)[:3]
    assert image.GetSpacing()[0] == 0.5
    for name in ("u", "gradient"):
        assert np.array_equal(
            vtk_to_numpy(image.GetPointData().GetArray(name)).ravel(), out[name].ravel()
        )


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--rhs", np.ones((4, 5)), "--fixed", np.ones((5, 4))], "5 x 4"),
        (["--coefficient", [[1, 1, 1], [1, 1, 1], [1, -1, 1]]], "row 2, column 1"),
        (["--grid 5 --coefficient -1"], "positive"),
        (["--rhs", [1, 2, 3, np.inf]], "row 3"),
        (["--grid 5x5 --left periodic"], "right face must be too"),
        (["--grid 5x5 --front 1"], "no front face"),
        (["--grid 2x5"], "at least 3"),
        (["--grid 5x5 --top robin:1"], "robin:H,U"),
    ],
)
def test_bad_input(anyrank, ranks, arguments, words):
    assert words in anyrank.refuse("poisson", *arguments, ranks=ranks)


def test_a_grid_that_will_not_fit(anyrank):
    assert "will not fit" in anyrank.refuse("poisson --grid 4000x4000x4000", status=1, ranks=2)


@pytest.mark.parametrize("kilobytes", ["64", "99"])
@pytest.mark.parametrize(
    "options", ["--rhs 1", "--rhs gen:uniform,shape=40x41x70", "--rhs 1 --precision f32"]
)
def test_cards_with_less_shared_memory(gpu, kilobytes, options):
    problem = "poisson --grid 70x41x40 --left 1 --method jacobi --iterations 13", options
    capped = gpu.run(*problem, env={"ANYRANK_GPU_SHARED_KB": kilobytes})
    assert capped.bits == gpu.run(*problem, "--backend cpu").bits

"""Cells, insulators, labels and faces from files, and the direct and algebraic solvers."""

import itertools

import anyrank as ar
import numpy as np
import pytest
from harness import assert_close, assert_equal, public_data
from poisson_reference import FACES, Network, face_options
from scipy import ndimage

CHANNEL = "--left 1 --top neumann --bottom neumann"
CELLS = "poisson --centering cell"
RANKS = pytest.mark.parametrize("ranks", [1, 3])
ISLAND = np.array([[1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]], float)


def assert_same_field(u, expected, atol):
    assert_equal(np.isnan(u), np.isnan(expected))
    assert_close(np.nan_to_num(u), np.nan_to_num(expected), atol=atol)


@RANKS
def test_cells_in_series(anyrank, ranks):
    problem = [CELLS, "--coefficient", [1, 1, 4, 4]]
    assert_close(
        anyrank.run(*problem, "--left 1", ranks=ranks)["u"], [0.8, 0.4, 0.15, 0.05], atol=1e-8
    )
    result = anyrank.run(*problem, "--effective x", ranks=ranks).result
    assert_close(result["effective"]["x"], 1.6, rtol=1e-8)
    assert "tortuosity" not in result


@RANKS
@pytest.mark.parametrize("method", ["direct", "multigrid", "amg", "jacobi"])
def test_a_shift(anyrank, ranks, method):
    out = anyrank.run(CELLS, "--grid 4 --shift 10 --rhs 10 --method", method, ranks=ranks)
    assert_close(out["u"], [0.33546326, 0.59105431, 0.59105431, 0.33546326], atol=2e-8)
    assert_close(
        sum(out.result["flux"].values()) + out.result["source"], out.result["absorbed"], rtol=1e-7
    )


@RANKS
def test_an_island_among_insulators(anyrank, ranks):
    out = anyrank.run(CELLS, CHANNEL, "--gradient --coefficient", ISLAND, ranks=ranks)
    expected = np.where(ISLAND > 0, 0, np.nan)
    expected[0] = 0.875, 0.625, 0.375, 0.125
    assert_same_field(out["u"], expected, 1e-8)
    assert_same_field(out["gradient"][0], np.array([[-1, 0]] * 4), 1e-7)
    assert_equal(np.isnan(out["gradient"][..., 0]), ISLAND == 0)
    assert out.result["floating_regions"] == 1
    assert_close([out.result["flux"]["left"], out.result["mean"]], [0.25, 2 / 6], rtol=1e-7)
    again = anyrank.run(CELLS, CHANNEL, "--coefficient", ISLAND, "--initial", out["u"])
    assert_same_field(again["u"], expected, 1e-11)


@RANKS
@pytest.mark.parametrize("centering", ["node", "cell"])
def test_where_no_path_crosses(anyrank, ranks, centering):
    wall = np.ones((9, 12))
    wall[:, 5:7] = 0
    result = anyrank.run(
        "poisson --effective all --centering", centering, "--coefficient", wall, ranks=ranks
    ).result
    assert (result["effective"]["x"], result["tortuosity"]["x"]) == (0, "inf")
    assert_close(
        [result["effective"]["y"], result["tortuosity"]["y"]], [result["share"], 1], rtol=1e-7
    )


@RANKS
@pytest.mark.slow
def test_a_public_reservoir_and_a_public_electrode(anyrank, ranks):
    permeability = public_data("fields/spe10_model1.npy")
    result = anyrank.run(
        CELLS, "--spacing 25,2.5 --effective all --coefficient", permeability, ranks=ranks
    ).result
    assert_close(list(result["effective"].values()), [119.645626, 2.850008], atol=2e-6)
    if ranks == 1:
        return
    scan = ["--coefficient", public_data("fields/electrode.tiff"), "--rows :32 --phases 0=1,else=0"]
    result = anyrank.run(CELLS, *scan, "--effective x", ranks=ranks, output=None).result
    assert_close(
        [result["effective"]["x"], result["tortuosity"]["x"]], [0.175991, 2.55525], rtol=4e-6
    )
    assert_close(result["share"], 0.4497, atol=5e-5)


@RANKS
def test_the_capacitance_of_a_line(anyrank, ranks):
    line = "poisson --spacing 0.1 --left neumann --right neumann --coefficient 3 --capacitance"
    out = anyrank.run(line, "--electrodes", [1] + [0] * 9 + [2], ranks=ranks)
    assert_close(out["capacitance"], [[3, -3], [-3, 3]], atol=1e-7)


@pytest.mark.parametrize("centering", ["node", "cell"])
def test_capacitances_predict_the_fluxes_of_other_voltages(anyrank, centering):
    rng = np.random.default_rng(0)
    labels = np.zeros((14, 17, 19))
    labels[2:5, 3:9, 2:5], labels[9:12, 4:7, 8:15], labels[6, 12:, 10] = 7, 2, 40
    grid = ["poisson --top robin:3,0 --centering", centering, "--electrodes", anyrank.save(labels)]
    grid += ["--coefficient", anyrank.save(rng.choice([1, 500.0], labels.shape))]
    matrix = anyrank.assert_same_bits_everywhere(
        *grid, "--capacitance --rhs 9 --left 4", ranks=(4,)
    )["capacitance"]
    assert_close(matrix, matrix.T, atol=1e-7 * matrix.max())
    electrodes = anyrank.run(*grid, "--voltages 40=-2,2=5").result["electrodes"]
    assert [(each["label"], each["voltage"]) for each in electrodes] == [(2, 5), (7, 0), (40, -2)]
    assert_close([each["flux"] for each in electrodes], matrix @ [5, 0, -2], rtol=1e-5)


def draw_face(rng, shape, kinds):
    kind = rng.choice(kinds)
    if kind == "robin:":
        return f"robin:{rng.uniform(0.1, 9):.2f},{rng.normal():.2f}"
    return (
        (kind, rng.normal(size=shape))
        if shape and rng.random() < 0.4
        else f"{kind}{rng.normal():.2f}"
    )


def draw_faces(rng, shape, kinds=("", "neumann:", "flux:", "robin:")):
    faces = []
    for axis in reversed(range(len(shape))):
        ring, rest = rng.random() < 0.2, shape[:axis] + shape[axis + 1 :]
        faces += ["periodic" if ring else draw_face(rng, rest, kinds) for _ in range(2)]
    return faces


def draw_problem(anyrank, seed):
    """Gives the arguments, and the same problem as a network."""
    rng = np.random.default_rng(seed)
    shape = tuple(
        int(n) for n in rng.integers(*[(30, 200), (7, 40), (4, 13)][seed % 3], size=1 + seed % 3)
    )
    cells, faces, spacing = seed % 2, draw_faces(rng, shape), rng.uniform(0.05, 0.2, len(shape))
    source, fixed, shift = rng.normal(size=shape), np.full(shape, np.nan), rng.choice([0, 0, 0.7])
    words = [
        f"poisson --remove-mean --centering {['node', 'cell'][cells]}",
        face_options(faces, anyrank.save),
    ]
    words += ["--spacing", ",".join(map(str, spacing)), "--rhs", anyrank.save(source)]
    values, kind = np.array([1, 30, 0 if rng.random() < 0.6 else 0.1]), rng.integers(5)
    coefficient = [np.full(shape, 2.0)] * len(shape)
    words += ["--coefficient 2"]
    if kind > 1:
        labels = rng.integers(3, size=shape)
        coefficient = [values[labels]] * len(shape)
        words += [
            "--coefficient",
            anyrank.save(10 * labels),
            f"--phases 10=30,20={values[2]},else=1",
        ]
    if kind == 4:
        labels = rng.integers(3, size=shape)
        coefficient[0] = values[labels]
        words += ["--coefficient-x", anyrank.save(10 * labels)]
    if kind in (1, 3) and len(shape) > 1:
        coefficient[1] = np.full(shape, 0.3)
        words += ["--coefficient-y 0.3"]
    if rng.random() < 0.2:
        shift = rng.choice([0, 0, 5.0], shape)
    words += ["--shift", anyrank.save(shift) if np.ndim(shift) else str(shift)]
    if rng.random() < 0.3:
        fixed = np.where(rng.random(shape) < 0.05, rng.normal(size=shape), np.nan)
        words += ["--fixed", anyrank.save(fixed)]
    return words, Network(source, coefficient, fixed, faces, spacing, cells, shift)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_against_scipy(anyrank, seed):
    words, network = draw_problem(anyrank, seed)
    floating, expected = len(network.floating_regions()), network.solve_by_scipy()
    method = ["auto", "amg", "auto", "multigrid", "auto"][seed % 5]
    out = anyrank.assert_same_bits_everywhere(*words, "--method", method, ranks=(2 + seed % 4,))
    assert_same_field(out["u"], expected, 1e-6 * np.nanmax(abs(expected)))
    result = out.result
    flows = [*result["flux"].values(), result["source"], -result["absorbed"]]
    assert abs(sum(flows)) <= 1e-5 * (max(map(abs, flows)) + abs(network.inflow).sum())
    assert result["floating_regions"] == floating


@pytest.mark.parametrize("seed", range(100, 136))
def test_blocked_sweeps_equal_plain_ones_for_every_operator(anyrank, seed):
    words, _ = draw_problem(anyrank, seed)
    words += [
        "--method jacobi --iterations 75",
        "--omega 0.9" * (seed % 2),
        "--precision f32" * (seed % 5 == 0),
    ]
    blocked = anyrank.assert_same_bits_everywhere(*words, ranks=(2 + seed % 4,))
    assert anyrank.run(*words, "--block 1").bits == blocked.bits


@pytest.mark.parametrize("grid", ["700x301", "75x61x50", "30000"])
@pytest.mark.parametrize(
    "kind",
    [
        "--left robin:2,1 --right neumann",
        "--left periodic --right periodic",
        "--centering cell --shift 9",
        "--coefficient",
    ],
)
@pytest.mark.slow
def test_blocked_sweeps_across_many_tiles(anyrank, grid, kind):
    noise = "gen:uniform,shape=" + "x".join(reversed(grid.split("x")))
    words = [
        "poisson --method jacobi --remove-mean --iterations 27 --initial",
        noise,
        "--rhs",
        noise,
        kind,
        noise * (kind == "--coefficient"),
    ]
    assert (
        anyrank.run(*words, "--block 1").bits
        == anyrank.assert_same_bits_everywhere(*words, ranks=(4,)).bits
    )


@pytest.mark.parametrize("shape", ["13x2100", "9x70x300"])
@pytest.mark.parametrize("ranks", [1, 2])
def test_sweeps_round_periodic_axes_that_span_several_tiles(anyrank, shape, ranks):
    start = f"gen:uniform,shape={shape}"
    u = anyrank.read(start)
    faces = face_options(["periodic"] * 2 * u.ndim)
    out = anyrank.run(
        "poisson --method jacobi --iterations 14 --spacing 1 --initial", start, faces, ranks=ranks
    )
    for _ in range(14):
        u = np.mean([np.roll(u, step, axis) for axis in range(u.ndim) for step in (-1, 1)], axis=0)
    assert_close(out["u"], u - u.mean(), atol=1e-14)


@pytest.mark.parametrize(
    "arrays", ["coefficient", "fixed", "coefficient-y fixed shift", "coefficient coefficient-x rhs"]
)
@pytest.mark.parametrize("more", ["--top neumann", "--precision f32 --centering cell --omega 0.9"])
@pytest.mark.slow
def test_blocked_sweeps_across_a_wide_image(anyrank, arrays, more):
    rng = np.random.default_rng(len(arrays))
    words = ["poisson --method jacobi --iterations 27 --left 1", more]
    for name in ["initial", *arrays.split()]:
        values = rng.uniform(0.1, 3, (431, 677))
        if name in ("fixed", "coefficient"):
            values[rng.random(values.shape) < (0.97 if name == "fixed" else 0.02)] = (
                np.nan if name == "fixed" else 0
            )
        words += [f"--{name}", anyrank.save(values)]
    words.append("--remove-mean")
    plain = anyrank.run(*words, "--block 1").bits
    assert anyrank.run(*words).bits == plain
    assert anyrank.run(*words, "--decomposition 2x1", ranks=2).bits == plain


@pytest.mark.parametrize("seed", range(200, 212))
def test_jacobi_reaches_the_same_solution(anyrank, seed):
    words, network = draw_problem(anyrank, 3 * seed + 2)
    expected = network.solve_by_scipy()
    out = anyrank.run(*words, "--method jacobi --omega 0.9 --rtol 1e-9")
    assert_same_field(out["u"], expected, 1e-5 * np.nanmax(abs(expected)))


ENDS = [("1", "2"), ("1", "flux:2"), ("neumann:1", "2"), ("neumann", "flux:1"), ("periodic",) * 2]


@pytest.mark.parametrize("centering", ["node", "cell"])
@pytest.mark.parametrize(("x", "y"), list(itertools.product(range(5), repeat=2)))
def test_direct_solves_with_every_mix_of_faces(anyrank, centering, x, y):
    """The sizes bring every radix, prime lengths, and short and single segments."""
    rng = np.random.default_rng([x, y])
    for sizes, ends in (
        ([97, 65, 121, 36, 34][y : y + 1] + [[131, 3, 64, 33, 66][x]], [x, y]),
        (rng.permutation([12, 23, 37]), [(x + y) % 5, x, y]),
        ([(256 >> y) + (centering == "node" and x < 4), 3], [x, y]),
    ):
        faces = face_options([face for end in ends for face in ENDS[end]])
        problem = [
            "poisson --remove-mean --centering",
            centering,
            faces,
            "--coefficient-y 3",
            f"--shift {(x + y) % 3 // 2}",
        ]
        problem += ["--rhs", anyrank.save(rng.normal(size=tuple(sizes)[::-1]))]
        out = anyrank.assert_same_bits_everywhere(*problem, ranks=(2 + (x + y) % 4,))
        assert (out.result["method"], out.report["iterations"]) == ("direct", 1)
        expected = anyrank.run(*problem, "--method multigrid --rtol 1e-11")["u"]
        assert_close(out["u"], expected, atol=1e-9 * abs(expected).max())


def test_a_sweep_mends_a_direct_solve_that_just_falls_short(anyrank):
    source = np.random.default_rng(0).random((257, 257))
    problem = ["poisson --spacing 1 --rhs", anyrank.save(source)]
    tolerance = anyrank.run(*problem).result["residual"] / 1.5
    out = anyrank.assert_same_bits_everywhere(*problem, f"--rtol {tolerance}", ranks=(4,))
    u, inner = out["u"].astype(np.longdouble), source[1:-1, 1:-1]
    defect = inner + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    assert out.report["iterations"] == 1
    assert np.linalg.norm(defect) <= tolerance * np.linalg.norm(inner)


@pytest.mark.parametrize("shape", [(1201, 1003), (150, 131, 217), (200000, 9)])
@pytest.mark.parametrize(
    ("arrays", "more"),
    [
        ("rhs", "--remove-mean --left periodic --right periodic --top neumann --bottom flux:1"),
        ("rhs initial", "--method multigrid --precision f32 --iterations 2 --centering cell"),
        ("rhs coefficient shift", "--method multigrid --iterations 2"),
        ("initial", "--method jacobi --iterations 11"),
        ("initial coefficient", "--method jacobi --iterations 13 --top neumann"),
        ("initial coefficient", "--method jacobi --iterations 13 --precision f32"),
        ("initial fixed", "--method jacobi --iterations 13 --left periodic --right periodic"),
        ("initial fixed shift", "--method jacobi --iterations 9"),
        ("initial coefficient shift", "--method jacobi --iterations 9"),
        ("initial fixed coefficient-y rhs", "--method jacobi --iterations 9 --omega 0.9"),
    ],
)
def test_the_gpus_kernels_for_large_grids(gpu, shape, arrays, more):
    """The GPU's own divisions meet the greatest contrast, and diagonals beyond their range."""
    rng = np.random.default_rng(len(more))
    words = ["poisson", more]
    for name in arrays.split():
        values = rng.uniform(0.1, 3, shape)
        if name == "fixed":
            values[rng.random(shape) < 0.97] = np.nan
        if name == "coefficient" and "jacobi" in more:
            values *= rng.choice([1, 4e-14, 0], shape, p=[0.6, 0.39, 0.01])
        if name == "shift":
            values[rng.random(shape) < 0.1] = 1e-130
        words += [f"--{name}", gpu.save(values)]
    expected = gpu.run(*words, "--backend cpu --block 1").bits
    assert gpu.run(*words).bits == expected
    assert gpu.run(*words, ranks=2).bits == expected


@pytest.mark.parametrize("grid", ["16412x5", "9x20011x3", "100003", "8193x40", "300000x3"])
@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.slow
def test_direct_solves_on_long_lines(anyrank, grid, precision):
    problem = f"poisson --grid {grid} --left 1 --right 3 --precision {precision}"
    problem += "".join(f" --{face} neumann" for face in FACES[2 : 2 * len(grid.split("x"))])
    out = anyrank.assert_same_bits_everywhere(problem, ranks=(3,))
    error = abs(out["u"] - np.linspace(1, 3, out["u"].shape[-1])).max()
    assert error <= out.result["error_estimate"] < (1e-2 if precision == "f32" else 1e-10)


@pytest.mark.parametrize("centering", ["node", "cell"])
@pytest.mark.parametrize("varying", [False, True])
def test_second_order_on_a_manufactured_solution(anyrank, centering, varying):
    """u = exp(x) sin(2 y + 1) and a = 1 + x + y, with each kind of face from a file."""

    def error(n):
        x = np.linspace(0, 1, n + 1) if centering == "node" else (np.arange(n) + 0.5) / n
        y, slope = x[:, None], float(varying)
        a, u = 1 + slope * (x + y), np.exp(x) * np.sin(2 * y + 1)
        source = (3 * a + 2) * u - slope * (u + 2 * np.exp(x) * np.cos(2 * y + 1))
        along_y = np.sin(2 * x + 1)
        faces = [
            ("", along_y),
            ("flux:", (1 + slope * (1 + x)) * np.e * along_y),
            ("", np.exp(x) * np.sin(1)),
            ("", np.exp(x) * np.sin(3)),
        ]
        problem = [
            "poisson --shift 2 --centering",
            centering,
            face_options(faces, anyrank.save),
            "--rhs",
            source,
        ]
        return abs(anyrank.run(*problem, *["--coefficient", a] * varying)["u"] - u).max()

    assert 3.6 < error(32) / error(64) < 4.4


@pytest.mark.parametrize(
    ("shape", "low"),
    [("257x257", "1e-6"), ("257x257", "0"), ("48x48x48", "1e-6"), ("48x48x48", "0")],
)
@pytest.mark.slow
def test_two_phases_take_few_iterations(anyrank, shape, low):
    out = anyrank.assert_same_bits_everywhere(
        f"poisson --coefficient gen:phases,shape={shape},low={low}", CHANNEL, ranks=(4,)
    )
    assert out.result["method"] == "amg" and out.report["iterations"] <= 25


def test_what_auto_chooses(anyrank):
    def choice(more):
        return anyrank.run("poisson --grid 65x65 --left 1", more).result["method"]

    assert choice("") == choice("--shift 3 --top flux:1 --coefficient-x 9") == "direct"
    assert choice("--top robin:1,0") == choice("--iterations 2") == "multigrid"
    assert choice("--coefficient gen:lognormal,shape=65x65") == "multigrid"
    assert choice("--coefficient gen:phases,shape=65x65") == "amg"


@pytest.mark.parametrize("shape", ["400x400", "64x64x64"])
@pytest.mark.slow
def test_the_generated_fields_have_the_filtered_noises_statistics(anyrank, shape):
    noise = np.log(anyrank.read(f"gen:lognormal,shape={shape}", ranks=3)) / 2
    model = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=noise.shape), 3, mode="wrap"
    )
    for axis in range(noise.ndim):
        assert_close(
            np.diff(noise, axis=axis).std(),
            np.diff(model, axis=axis).std() / model.std(),
            rtol=0.12,
        )
    assert_close([noise.mean(), noise.std()], [0, 1], atol=0.15)
    assert_equal(anyrank.read(f"gen:phases,shape={shape},low=0"), noise > 0)


def test_cells_open_in_paraview(cpu):
    vtk = pytest.importorskip("vtk")
    cpu.run(CELLS, "--grid 5x4 --left 1 --spacing 2", output="u.vtkhdf")
    reader = vtk.vtkHDFReader()
    reader.SetFileName(str(cpu.folder / "u.vtkhdf"))
    reader.Update()
    image = reader.GetOutput()
    assert image.GetBounds() == (0, 10, 0, 8, 0, 0)
    values = image.GetCellData().GetArray("u")
    assert_equal([values.GetValue(i) for i in range(20)], cpu.read("u.vtkhdf:/u").ravel())


@pytest.mark.in_process
def test_the_model_from_python():
    labels, along = np.tile([0, 0, 85, 85], (5, 1)), np.linspace(0, 1, 5)
    result = ar.poisson(
        coefficient=labels, phases={85: 4, "else": 1}, centering="cell", effective="x"
    )
    assert_close(result.effective["x"], 1.6, rtol=1e-8)
    walls = {"left": along, "right": ("flux", np.zeros(5)), "bottom": 0, "top": 1}
    assert_close(ar.poisson(grid=(4, 5), **walls).u, np.tile(along[:, None], 4), atol=1e-12)
    with ar.PoissonPlan(
        electrodes=labels, voltages={85: 2}, shift=np.ones((5, 4)), **walls
    ) as plan:
        assert plan.solve().electrodes[0]["voltage"] == 2


@RANKS
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            ["--coefficient", ISLAND - 0.5],
            "--coefficient must be 0 or more, and finite, but row 1, column 0",
        ),
        (["--grid 4x4 --coefficient-y -1"], "--coefficient-y must be positive"),
        (["--grid 4x4 --coefficient-z 1"], "the grid is 2-D"),
        (["--grid 4x4 --shift -1"], "--shift must be 0 or more"),
        (["--shift", -ISLAND], "--shift must be 0 or more"),
        (["--coefficient", 0 * ISLAND], "0 everywhere"),
        (
            ["--coefficient", 85 * ISLAND, "--phases 0=1"],
            "the label 85, which --phases does not list",
        ),
        (["--coefficient", ISLAND, "--phases 0=1,1=-2"], "the value -2"),
        (["--coefficient", ISLAND, "--phases 0=1,0=2"], "the label 0 twice"),
        (["--coefficient", ISLAND, "--phases 0:1"], "pairs such as"),
        (["--grid 4x4 --phases 0=1"], "needs a file of labels"),
        (
            ["--electrodes", ISLAND, "--voltages 1=1,3=5"],
            "the label 3, but --electrodes has no such",
        ),
        (["--electrodes", 1.5 * ISLAND], "whole numbers, not 1.5"),
        (["--grid 4x4 --capacitance"], "--capacitance needs --electrodes"),
        (["--centering cell --rhs 1 --coefficient", ISLAND], "around row 2, column 1"),
        (["--grid 4x5 --left", [1, 2, 3, 4]], "--left has shape 4, but that face of the grid is 5"),
        (["--grid 3x4x5 --top", np.ones((3, 5))], "that face of the grid is 5 x 3"),
        (["--grid 4x4 --left nuemann"], "a value, neumann"),
        (["--grid 4x4 --method direct --top robin:1,0"], "has a Robin face; take --method auto"),
        (["--method direct --coefficient", ISLAND], "varies"),
        (["--grid 4x4 --effective z"], "an axis that a 2-D grid does not have"),
        (["--grid 4x4 --effective x --top 1"], "sets every face itself"),
        (["--grid 4x4 --effective x --rhs 1"], "takes no --rhs"),
        (["--grid 4x4 --effective all --checkpoint state.h5"], "one axis at a time"),
    ],
)
def test_bad_input(anyrank, ranks, arguments, words):
    assert words in anyrank.refuse("poisson", *arguments, ranks=ranks)


def test_a_faces_file_is_not_overwritten(cpu):
    path = cpu.save([1.0, 2, 3])
    assert "input" in cpu.refuse(f"poisson --grid 3x3 --left flux:{path} -o {path}")

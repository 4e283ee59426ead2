"""Exit 0 means that the answer is right, and whatever is in doubt is said."""

import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hard_problems import judge
from harness import assert_close, fault, public_data

CHANNEL = "--left 1 --top neumann --bottom neumann"
RANKS = pytest.mark.parametrize("ranks", [1, 3])


def layers():
    coefficient = np.ones((65, 65))
    coefficient[:, 0:8] = coefficient[:, 16:32] = 1e10
    return coefficient


@RANKS
def test_layers_of_high_contrast(anyrank, ranks):
    out = anyrank.run("poisson", CHANNEL, "--coefficient", layers(), ranks=ranks)
    assert_close(out["u"][:, 20], 0.80246914, atol=1e-5)
    assert_close([out.result["flux"]["left"], -out.result["flux"]["right"]], 1.580247, rtol=1e-3)
    assert out.result["error_estimate"] < 1e-5


@RANKS
def test_a_large_offset(anyrank, ranks):
    faces = "--left 101325 --right 101325 --bottom 101325 --top 101325"
    out = anyrank.run("poisson --grid 513x513 --rhs 1", faces, ranks=ranks)
    assert_close(out["u"][256, 256], 101325.073671, atol=1e-6)
    assert_close(sum(out.result["flux"].values()), -1, atol=1e-6)
    assert (out["u"][0] == 101325).all()


@RANKS
def test_a_stiff_robin_face(anyrank, ranks):
    problem = "poisson --grid 65x65 --left robin:1e10,1 --top neumann --bottom neumann"
    assert_close(anyrank.run(problem, ranks=ranks)["u"][32, 32], 0.5, atol=1e-5)


def test_a_constant_solution_needs_no_range(anyrank):
    for start in "", "--initial gen:uniform,shape=20x30":
        out = anyrank.run("poisson --grid 30x20 --right neumann", CHANNEL, start)
        assert ((out["u"] == 1).all(), out.report["warnings"]) == (True, [])


def test_electrodes_whose_fluxes_cancel_converge(anyrank):
    fixed = np.full((40, 41), np.nan)
    fixed[10, 10], fixed[30, 25] = 1, -1
    closed = "--left neumann --right neumann --top neumann --bottom neumann"
    assert anyrank.run("poisson --fixed", fixed, closed).report["iterations"] < 30


def test_electrodes_beside_a_good_conductor_converge_in_f32(anyrank):
    coefficient, fixed = np.ones((100, 100)), np.full((100, 100), np.nan)
    coefficient[33:50, 33:66], fixed[16, 20:50], fixed[83, 25:50] = 1e6, 1, -1
    closed = "--left neumann --right neumann --top neumann --bottom neumann"
    problem = ["poisson --fixed", fixed, "--coefficient", coefficient, closed]
    assert_close(
        anyrank.run(*problem, "--precision f32")["u"], anyrank.run(*problem)["u"], atol=1e-3
    )


def test_a_flux_that_rounding_swamps_is_taken_from_the_balance(anyrank):
    problem = ["poisson", CHANNEL, "--coefficient", layers()]
    narrow, wide = anyrank.run(*problem, "--precision f32"), anyrank.run(*problem)
    assert_close(narrow.result["flux"]["left"], wide.result["flux"]["left"], atol=1e-3)


def test_a_run_that_cannot_get_there_says_why(anyrank):
    coefficient = np.minimum(layers() + layers()[:, ::-1], 1e10)
    out = anyrank.run("poisson", CHANNEL, "--precision f32 --coefficient", coefficient, status=3)
    assert "the residual is small enough, but" in out.report["warnings"][0]


@RANKS
@pytest.mark.parametrize(
    ("problem", "name"),
    [
        ("--top 1e308", "--top"),
        ("--rhs 1e-60 --precision f32", "--rhs"),
        ("--left 1e39 --precision f32", "--left"),
        ("--left flux:1e-44 --precision f32", "--left"),
        ("--rhs 1e-30 --spacing 1e-9 --precision f32", "--rhs"),
        ("--rhs 1e300 --coefficient 1e-100", "--rhs"),
        ("--rhs 1 --spacing 1e-170", "--spacing"),
    ],
)
def test_values_beyond_the_precision_are_refused_by_name(anyrank, ranks, problem, name):
    assert name in anyrank.refuse("poisson --grid 9x9", problem, ranks=ranks)


def test_values_near_the_end_of_the_range_are_solved(anyrank):
    assert_close(anyrank.run("poisson --grid 9x9 --top 1e306")["u"][4, 4], 2.5e305, rtol=1e-7)


@pytest.mark.parametrize("form", ["h5", "npy", "csv"])
def test_narrowing_to_f32_is_never_silent(anyrank, form):
    def narrow(values):
        anyrank.run("convert", values, f"-o a.{form}", output=None)
        return f"norm a.{form} --precision f32"

    assert "1e+39" in anyrank.refuse(narrow([1.0, 1e39]), ranks=2)
    assert "1e-60" in anyrank.refuse(narrow([0.0, 1e-60]), ranks=2)
    assert "become 0" in anyrank.run(narrow([1.0, 1e-60]), ranks=2).report["warnings"][-1]


def test_figures_beyond_the_range_are_named(anyrank):
    assert "the norm one" in anyrank.run("norm", [1e308, 1e308]).report["warnings"][0]
    for size in 1e200, 1e-200:
        out = anyrank.run("kmeans -k 1", [size, -size])
        assert "the inertia" in out.report["warnings"][0]
    assert "coefficient" in anyrank.run("sfft -k 1", [1e308] * 4).report["warnings"][0]


def test_jacobi_goes_on_where_multigrid_would(anyrank):
    jacobi = "poisson --method jacobi --grid"
    assert anyrank.run(jacobi, "17x17 --left 1").report["warnings"] == []
    raised = "33x33 --rhs 1 --left 1e6 --right 1e6 --top 1e6 --bottom 1e6"
    out = anyrank.run(jacobi, raised, ranks=3)
    assert_close(out["u"][16, 16], 1000000.073615, atol=1e-6)
    assert "u may be off" not in out.stderr
    out = anyrank.run(jacobi, raised, "--max-update 1e-4")
    error = abs(out["u"][16, 16] - 1000000.073615)
    assert error < out.result["error_estimate"] < 10 * error and "u may be off" in out.stderr


def penalised(penalty):
    matrix = 2 * np.eye(30) - np.eye(30, k=1) - np.eye(30, k=-1)
    matrix[0, 0] = matrix[-1, -1] = penalty
    return "solve", matrix, "--rhs", np.eye(30)[-1] * penalty


@RANKS
@pytest.mark.parametrize("method", ["auto", "cg", "bicgstab", "gmres", "minres", "jacobi"])
@pytest.mark.parametrize(("penalty", "precision"), [(1e9, "f64"), (1e30, "f64"), (1e30, "f32")])
def test_penalty_rows(anyrank, ranks, method, penalty, precision):
    out = anyrank.run(
        *penalised(penalty), "--method", method, "--precision", precision, ranks=ranks
    )
    assert_close(out["x"][15], 0.517241, atol=1e-6 if precision == "f64" else 1e-3)


@RANKS
@pytest.mark.parametrize("name", ["watt_2", "adder_dcop_05"])
def test_badly_scaled_public_matrices_are_solved_or_refused_by_iteration(anyrank, name, ranks):
    path = public_data(f"matrices/{name}.mtx.gz")
    done = anyrank.execute("solve", path, "--precond jacobi --max-iter 2000", ranks=ranks)
    error = float(re.search(r"error +(\S+) rms", done.stdout)[1])
    assert error < 1e-6 if done.returncode == 0 else done.returncode == 3


@pytest.mark.parametrize("method", ["cg", "bicgstab"])
def test_a_failed_solve_gives_its_best_iterate(anyrank, method):
    rng = np.random.default_rng(1)
    basis = np.linalg.qr(rng.normal(size=(60, 60)))[0]
    matrix = basis * np.logspace(0, 9, 60) @ basis.T
    matrix = (matrix + matrix.T) / 2
    b = matrix @ rng.normal(size=60) / 1e7 + rng.normal(size=60)
    problem = ["solve", matrix, "--rhs", b, "--method", method]
    # Where the residual rises depends on how the BLAS has rounded the matrix.
    course = anyrank.run(*problem, "--max-iter 60", status=3)["history"][:, 1]
    limit = np.flatnonzero(0.98 * course > np.minimum.accumulate(course))[-1]
    out = anyrank.assert_same_bits_everywhere(*problem, f"--max-iter {limit}", status=3, ranks=(3,))
    residuals = out["history"][:, 1]
    assert residuals[0] > residuals.min() < 0.99 * residuals[-1]
    true = np.linalg.norm(b - matrix @ out["x"]) / np.linalg.norm(b)
    assert_close([out.result["residual"], true], residuals.min(), rtol=1e-6)


@pytest.mark.parametrize("method", ["cg", "bicgstab"])
def test_how_often_the_host_looks_changes_nothing(anyrank, method):
    problem = (
        f"solve gen:laplace,grid=31x17 --rhs gen:uniform,shape=527 --rtol 1e-14 --method {method}"
    )
    runs = [anyrank.run(problem, f"--check-every {n}", ranks=n % 3) for n in (1, 5, 31)]
    for other in runs[1:]:
        assert other.bits == runs[0].bits
        assert np.array_equal(other["history"], runs[0]["history"])


def notched_tones(kind):
    n = 1 << 22
    t = np.arange(n)
    event = {
        "notch": 1 - np.exp(-(((t - n / 3) / 10) ** 2) / 2),
        "flip": np.where(abs(t - n // 3) < 5, -1, 1),  # leaves the energy as it was
    }[kind]
    first, second = (np.exp(2j * np.pi * (k * t % n) / n) for k in (1000, 777777))
    return first * event + 0.999999 * second


@pytest.mark.parametrize(("kind", "ranks"), [("notch", 1), ("notch", 3), ("flip", 2)])
def test_a_short_event_that_changes_the_largest_tone(anyrank, kind, ranks):
    result = anyrank.run("sfft -k 1", notched_tones(kind), ranks=ranks).result
    assert (result["bins"], result["verified"], result["method"]) == ([777777], True, "sparse")


@pytest.mark.parametrize("seed", range(6))
def test_verified_holds_under_short_events(anyrank, seed):
    """A burst that the samples are likely to miss may make a bin the largest."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(300_000, 400_000))
    spectrum = np.zeros(n, complex)
    spectrum[rng.integers(n, size=3)] = n * (1 + 1e-5 * rng.random(3))
    signal = np.fft.ifft(spectrum) + seed % 2 * 0.01 * rng.normal(size=n)
    signal[rng.integers(n - 9) + np.arange(3)] += 10 ** (seed / 2)
    signal = signal.real if seed % 3 == 0 else signal
    sizes = np.abs(np.fft.rfft(signal) if seed % 3 == 0 else np.fft.fft(signal))
    result = anyrank.run("sfft -k 2 --method sparse", signal, ranks=1 + seed % 3).result
    assert (result["bins"], result["verified"]) == (np.argsort(-sizes)[:2].tolist(), True)


def test_warnings_are_reported_and_strict_refuses_those_about_the_input(cpu):
    points = np.column_stack([np.arange(12.0), np.ones(12)])
    out = cpu.run("kmeans -k 2 --max-iter 1 --tol 0 --init first", points, status=3, ranks=2)
    assert [f"anyrank: warning: {text}" for text in out.report["warnings"]] == [
        line for line in out.stderr.splitlines() if line.startswith("anyrank")
    ]
    assert len(out.report["warnings"]) == 2
    assert "row number" in cpu.refuse("kmeans -k 2 --strict", points, ranks=2)
    (cpu.folder / "a.csv").write_text("1,9007199254740993\n2,3\n")
    assert "2^53" in cpu.run("norm a.csv").report["warnings"][0]
    assert "--strict" in cpu.refuse("norm a.csv --strict -o b.h5", ranks=3)
    scipy.io.mmwrite(cpu.folder / "a.mtx", scipy.sparse.coo_array([[2.0, 0.1], [0, 2]]))
    assert "not symmetric" in cpu.refuse("solve a.mtx --method cg --strict")
    assert cpu.run("solve gen:tridiag,n=99 --method cg --max-iter 2 --strict", status=3).report[
        "warnings"
    ]


def test_messages_name_the_option(cpu):
    assert "--omega applies to --method" in cpu.refuse("poisson --grid 9 --omega 0.5")
    assert "-k is 3" in cpu.refuse("kmeans -k 3", [1, 2])
    assert "--rhs must be finite" in cpu.refuse("solve gen:tridiag,n=2 --rhs", [1, np.nan])


def test_a_long_phase_shows_progress(cpu):
    done = cpu.execute("convert", [1.0, 2.0], "-o b.h5", env=fault("stall", 1))
    assert re.search(r"^convert write.*, \d+ s$", done.stderr, re.MULTILINE), done.stderr


@pytest.mark.parametrize(
    "seeds",
    [
        *(range(first, first + 10) for first in range(0, 60, 10)),
        (285, 583, 1171, 2573, 3589, 4303, 4761, 4885, 4987),  # islands beside held nodes
        (789, 825, 971, 3809, 4625, 7717, 10183),  # contrasts beyond the precision
        (
            12085,
            12395,
            13639,
            13653,
            13793,
            15445,
            16337,
            23115,
            31837,
            44609,
        ),  # fluxes that cancel
        pytest.param(range(60, 1000), marks=pytest.mark.large),
    ],
    ids=str,
)
def test_hard_problems_are_right_or_refused(anyrank, seeds):
    for seed in seeds:
        verdict = judge(anyrank, seed, ranks=3 if seed % 10 == 7 else 1)
        allowed = ["right"] if verdict.easy else ["right", "refused"]
        assert verdict.word in allowed, (seed, verdict.detail)


@pytest.mark.parametrize("seed", [3085, 4625, 4699, 5443, 6891])
def test_geometric_multigrid_passes_off_nothing_beyond_its_precision(anyrank, seed):
    verdict = judge(anyrank, seed, method="multigrid")
    assert verdict.word in ("right", "refused"), verdict.detail

"""Interrupted runs resume, anywhere, and end with the bits of an unbroken one."""

import json
import random
import signal
import time

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from harness import fault

SAVING = "--checkpoint state.h5 --checkpoint-every 0"
# Each problem, and the checkpoints after which it is interrupted in turn.
PROBLEMS = {
    "kmeans": ("kmeans gen:blobs,n=3001,d=5,k=9 -k 9 --tol 0 --distances", (1, 3)),
    "kmeans starts": (
        "kmeans gen:blobs,n=900,d=3,k=9 -k 7 --n-init 6 --init random --standardize"
        " --weights gen:uniform,shape=900 --precision f32",
        (25, 20),
    ),
    "kmeans filter": (
        "kmeans gen:blobs,n=999,d=40,k=30 -k 30 --filter on --metric cosine --iterations 6",
        (1, 2),
    ),
    "jacobi": ("poisson --rhs gen:uniform,shape=31x29 --top 1 --method jacobi --gradient", (1, 4)),
    "jacobi long interval": (
        "poisson --grid 9x8x7 --top 1 --left neumann --method jacobi --max-update 1e-14"
        " --check-every 500 --omega 0.3",
        (1, 1),
    ),
    "multigrid": ("poisson --coefficient gen:uniform,shape=70x61 --left 1 --rtol 1e-13", (1, 5)),
    "multigrid singular": (
        "poisson --rhs gen:uniform,shape=20x21x19 --remove-mean --left periodic --right periodic"
        " --top neumann --bottom neumann --front periodic --back periodic --iterations 12",
        (4, 5),
    ),
    "multigrid offset": (
        "poisson --grid 60x50 --rhs 1 --left 9e4 --right 9e4 --top 9e4 --bottom 9e4 --method multigrid",
        (1, 1),
    ),
    "solve jacobi": ("solve gen:laplace,grid=20x21 --method jacobi --check-every 100", (2, 5)),
    "cg": ("solve gen:laplace,grid=30x31 --method cg --rtol 1e-14", (1, 40)),
    "minres": ("solve gen:laplace,grid=30x31 --method minres", (3, 20)),
    "gmres": ("solve gen:laplace,grid=30x31 --method gmres --restart 3 --precond jacobi", (1, 1)),
    "columns": ("solve gen:laplace,grid=30x31 --precond amg --rhs gen:uniform,shape=930x3", (9, 4)),
    "bicgstab": ("solve gen:laplace,grid=9x10x11 --method bicgstab --precision f32", (3, 5)),
}


def interrupt(command, *problem, after=1, ranks=1):
    """The last rank alone gets the signal, once it has written that many checkpoints."""
    how = {"ranks": ranks, "env": fault("signal", after, ranks - 1), "output": None}
    out = command.run(*problem, SAVING, "-o result.h5", status=4, **how)
    assert out.report["stop"] == "interrupted"
    return out.report


def assert_same_result(resumed, unbroken):
    assert (resumed.bits, resumed.result) == (unbroken.bits, unbroken.result)
    assert resumed.report["stop"] == unbroken.report["stop"]
    assert resumed.datasets.keys() == unbroken.datasets.keys()
    for name, values in unbroken.datasets.items():
        assert np.array_equal(resumed[name], values), name


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_run_resumes_on_other_ranks_and_back_ends(anyrank, name):
    problem, (first, second) = PROBLEMS[name]
    unbroken = anyrank.run(problem, "--backend cpu", output="unbroken.h5")
    one = interrupt(anyrank, problem, after=first, ranks=3)
    two = interrupt(anyrank, problem, "--backend cpu", after=second)
    assert (one["resumed_from"], two["resumed_from"] > 0) == (0, True)
    assert not (anyrank.folder / "result.h5").exists()
    resumed = anyrank.run(problem, "--checkpoint state.h5", ranks=2)
    assert resumed.report["resumed_from"] == two["iterations"]
    assert_same_result(resumed, unbroken)
    assert sorted(path.name for path in anyrank.folder.iterdir()) == ["result.h5", "unbroken.h5"]


@pytest.mark.parametrize(
    ("beside", "after", "stage"),
    [(-1, 23, "probe"), (1, 32, "probe"), (1, 59, "defect")],
    ids=["positive probe", "random probe", "correction"],
)
def test_a_solve_resumes_while_it_bounds_its_error(anyrank, beside, after, stage):
    matrix = 2 * np.eye(40) + beside * (np.eye(40, k=1) + np.eye(40, k=-1))
    matrix += np.diag(np.linspace(0, 1e-5, 40))
    b = anyrank.save(np.sin(np.arange(40.0)))
    problem = "solve", anyrank.save(matrix), "--rhs", b, "--method cg --rtol 1e-2"
    unbroken = anyrank.run(*problem, output="unbroken.h5")
    interrupt(anyrank, *problem, after=after, ranks=3)
    with h5py.File(anyrank.folder / "state.h5") as file:
        assert "defect" in file and ("probe" in file) == (stage == "probe")
    assert_same_result(anyrank.run(*problem, "--checkpoint state.h5", ranks=2), unbroken)


@pytest.mark.parametrize("name", ["jacobi", "multigrid", "multigrid singular"])
def test_a_grid_resumes_under_another_decomposition(anyrank, name):
    problem, (first, _) = PROBLEMS[name]
    unbroken = anyrank.run(problem, output="unbroken.h5")
    interrupt(anyrank, problem, "--decomposition 2x2", after=first, ranks=4)
    resumed = anyrank.run(problem, "--checkpoint state.h5 --decomposition 3x1", ranks=3)
    assert resumed.report["resumed_from"] > 0
    assert_same_result(resumed, unbroken)


@pytest.mark.parametrize("name", ["kmeans", "kmeans starts", "kmeans filter", "cg", "bicgstab"])
def test_how_often_the_host_looks_changes_nothing(anyrank, name):
    """With a checkpoint after every iteration, it looks after each."""
    assert_same_result(anyrank.run(PROBLEMS[name][0], SAVING), anyrank.run(PROBLEMS[name][0]))


def test_every_iteration_of_a_solve_that_changes_its_method(cpu):
    problem = ["solve", cpu.save([[1, 2], [2, 1]]), "--rhs", cpu.save([3, 1]), "--precond jacobi"]
    unbroken = cpu.run(*problem)
    assert unbroken.result["method"] == "minres"
    for made in range(1, unbroken.report["iterations"] - 1):
        assert interrupt(cpu, *problem, after=made)["iterations"] == made + 1
        assert_same_result(cpu.run(*problem, SAVING), unbroken)
    assert unbroken.report["iterations"] > 2


def test_refilled_clusters_resume(anyrank):
    points = anyrank.save(np.random.default_rng(1).normal(size=(200, 2)))
    problem = ["kmeans", points, "--init", anyrank.save(np.full((9, 2), 50.0)), "--tol 0"]
    unbroken = anyrank.run(*problem)
    interrupt(anyrank, *problem)
    assert_same_result(anyrank.run(*problem, SAVING, ranks=3), unbroken)


@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        (
            "kmeans -k 5 gen:blobs,n=500,d=2,k=9",
            [",seed=1", " -k 6", " --seed 1", " --precision f32"],
        ),
        (
            "poisson --rhs 1 --coefficient gen:lognormal,shape=40x41",
            [",seed=1", " --top 1", " --spacing 2", " --method jacobi"],
        ),
        (
            "solve --method cg gen:tridiag,n=50",
            ["0", " --rhs gen:uniform,shape=50", " --method bicgstab", " --precond amg"],
        ),
    ],
)
def test_a_checkpoint_of_another_problem_is_refused_and_kept(cpu, problem, changes):
    interrupt(cpu, problem)
    before = (cpu.folder / "state.h5").read_bytes()
    other_verb = "solve gen:tridiag,n=9" if "poisson" in problem else "poisson --grid 9"
    for other in [*(problem + change for change in changes), other_verb]:
        assert "another problem" in cpu.refuse(other, SAVING)
    assert "already" in cpu.refuse(problem, SAVING, "--max-iter 1", ranks=2)
    assert (cpu.folder / "state.h5").read_bytes() == before


def test_the_setting_that_differs_is_named(cpu):
    problem = "poisson --method multigrid --rhs gen:uniform,shape=40x41"
    interrupt(cpu, problem)
    for change, name in [(",seed=1", "--rhs"), (" --top 1", "--top"), (" --rtol 1e-9", "--rtol")]:
        assert f"in which {name} differs" in cpu.refuse(problem + change, SAVING)


def test_equal_entries_in_other_places_are_another_problem(cpu):
    for name, offset in (("a.mtx", 1), ("b.mtx", 2)):
        matrix = scipy.sparse.diags([np.full(30, 2.0), np.ones(30 - offset)], [0, offset]).tolil()
        matrix[28, 29] = 1
        scipy.io.mmwrite(cpu.folder / name, matrix)
    interrupt(cpu, "solve a.mtx --precond none")
    assert "another problem" in cpu.refuse("solve b.mtx --precond none", SAVING)


def test_files_that_are_no_good_as_a_checkpoint(cpu):
    problem = "solve gen:tridiag,n=50 --method cg"
    cpu.run(problem)
    (cpu.folder / "notes.txt").write_text("mine")
    for name in ("result.h5", "notes.txt"):
        assert "not a checkpoint" in cpu.refuse(problem, "--checkpoint", name)
    assert (cpu.folder / "notes.txt").read_text() == "mine"
    assert "also the checkpoint" in cpu.refuse(problem, SAVING, "-o ./state.h5")
    assert "cannot write" in cpu.refuse(problem, "--checkpoint nowhere/state.h5")
    assert "--repeat" in cpu.refuse(problem, SAVING, "--repeat 2")
    assert "needs --checkpoint" in cpu.refuse(problem, "--checkpoint-every 5")
    interrupt(cpu, problem)
    with h5py.File(cpu.folder / "state.h5", "r+") as file:
        file["x"][7] += 1e-9
    assert "damaged" in cpu.refuse(problem, SAVING, ranks=2)


ENDLESS = "poisson --grid 99x99 --top 1 --method jacobi --iterations"


@pytest.mark.parametrize(("number", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGTERM, 1)])
def test_a_signal_to_the_launcher(anyrank, number, ranks):
    with anyrank.start(
        ENDLESS, "1e12 --checkpoint state.h5 --checkpoint-every 0.2 --json", ranks=ranks
    ) as run:
        anyrank.wait_for("state.h5")
        run.send_signal(number)
        report = json.loads(run.communicate(timeout=60)[0].splitlines()[-1])
    assert (run.returncode, report["stop"]) == (4, "interrupted")
    problem = f"{ENDLESS} {report['iterations'] + 7}"
    resumed = anyrank.run(problem, SAVING)
    assert resumed.report["resumed_from"] == report["iterations"]
    assert resumed.bits == anyrank.run(problem).bits


@pytest.mark.parametrize(
    "kills", [pytest.param(8, marks=pytest.mark.slow), pytest.param(100, marks=pytest.mark.large)]
)
def test_kills_at_random_moments_leave_whole_files(cpu, kills):
    """The run does little but write, so most kills fall within a write."""
    problem = "poisson --rhs gen:uniform,shape=400x401 --iterations 8"
    unbroken = cpu.run(problem)
    chance, resumed = random.Random(kills), 0
    for _ in range(kills):
        with cpu.start(problem, SAVING, "-o result.h5", ranks=chance.choice([1, 2, 3])) as run:
            cpu.wait_for(".anyrank-*.part", "state.h5", unless=run)
            time.sleep(chance.uniform(0, 0.4))
        with h5py.File(cpu.folder / "result.h5") as file:
            assert np.array_equal(file["u"], unbroken["u"])
        if (cpu.folder / "state.h5").exists():
            assert_same_result(cpu.run(problem, SAVING, ranks=chance.choice([1, 2])), unbroken)
            resumed += 1
        for part in cpu.folder.glob(".anyrank-*.part"):
            part.unlink()
    assert resumed >= kills // 4

"""What all verbs share: usage, the report, generators and safe output."""

import json
import os
import shlex
import statistics
import subprocess

import h5py
import numpy as np
import pytest
from harness import BINARY, assert_close, build_info, gpu_is_usable

pytestmark = pytest.mark.alone
VERBS = ["kmeans", "poisson", "solve", "norm", "sfft", "convert", "info", "bench"]


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_examples_and_is_printed_once(cpu, verb):
    done = cpu.execute(verb, "--help", ranks=2)
    assert (done.returncode, done.stdout.count("Usage:")) == (0, 1)
    assert f"anyrank {verb}" in done.stdout.split("Examples:")[1]


def test_overview_and_version(cpu):
    overview = cpu.execute("--help").stdout
    assert all(f"\n  {verb} " in overview for verb in VERBS)
    assert cpu.execute("--version").stdout == f"anyrank {build_info()['version']}\n"


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("cluster x.h5", "'cluster' is not a verb"),
        ("kmeans x.h5 -k 2 --tolerance 1", "unknown option '--tolerance'"),
        ("kmeans x.h5 -k 2 --stand", "unknown option '--stand'"),
        ("kmeans x.h5 -k 2.5", "whole number"),
        ("kmeans x.h5 -k", "-k"),
        ("kmeans -k 2", "needs POINTS"),
        ("poisson b.h5", "did not expect 'b.h5'"),
        ("norm missing.h5:/x", "missing.h5: cannot open"),
        ("norm gen:uniform,size=3", "shape="),
        ("norm gen:blobs,n=5,d=2", "k= is missing"),
        ("norm gen:uniform,shape=3 -o nowhere/out.h5", "nowhere/out.h5: cannot write"),
    ],
)
def test_bad_usage(cpu, ranks, words, cause):
    assert cause in cpu.refuse(words, ranks=ranks)


def test_the_report(anyrank):
    out = anyrank.run(
        "kmeans gen:blobs,n=5e3,d=3,k=4 -k 4 --repeat 4 --threads 2",
        ranks=3,
        output="'it'\\''s.h5'",
    )
    report, on_gpu = out.report, anyrank.backend == "gpu"
    expected = {
        "schema": 1,
        "command": "kmeans",
        "ranks": 3,
        "backend": anyrank.backend,
        "precision": "f64",
        "stop": "converged",
        "nodes": 1,
        "threads": 2,
        "shape": [5000, 3],
    }
    assert {key: report[key] for key in expected} == expected
    assert (report["transport"] != "host", report["gpus"] > 0) == (on_gpu, on_gpu)
    assert ("share" in out.stderr) == (on_gpu and report["gpus"] < 3)
    seconds = report["seconds"]
    assert (len(seconds["repeats"]), seconds["solve"]) == (4, statistics.median(seconds["repeats"]))
    assert seconds["total"] > seconds["read"] + seconds["solve"] + seconds["write"] > 0
    with h5py.File(anyrank.folder / "it's.h5") as file:
        assert file.attrs["format_version"] == 1
        assert json.loads(file.attrs["report"])["result"] == report["result"]
        assert shlex.split(file.attrs["command_line"].decode())[-3] == "it's.h5"


def test_the_summary_gives_a_rate_and_the_machine(anyrank):
    summary = anyrank.execute("poisson --grid 9x9 --top -1").stdout
    assert all(words in summary for words in ["converged", "cells/s", "u = -1", "1 rank on"])


def test_the_digest_tells_results_apart(cpu):
    digests = {
        cpu.run(f"poisson --grid 5x5 --{face} 1").report["digest"]
        for face in ("left", "right", "top")
    }
    assert len(digests) == 3


def test_asking_for_a_missing_gpu_never_falls_back(cpu):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "no GPU" in cpu.refuse(
        "norm gen:uniform,shape=3 --backend gpu", status=1, env=hidden, ranks=2
    )
    assert cpu.run("norm gen:uniform,shape=3 --backend auto", env=hidden).report["backend"] == "cpu"


def test_info_lists_every_rank(cpu):
    report = cpu.run("info --backend auto", ranks=3, output=None).report
    assert [entry["rank"] for entry in report["placement"]] == [0, 1, 2]
    assert report["backend"] == ("gpu" if gpu_is_usable() else "cpu")
    assert sum(entry["threads"] for entry in report["placement"]) <= max(
        3, len(os.sched_getaffinity(0))
    )


@pytest.mark.parametrize(
    "problem",
    [
        "kmeans gen:blobs,n=3000,d=5,k=7 -k 7 --precision f32",
        "kmeans gen:blobs,n=2000,d=70,k=60 -k 60",
        "poisson --coefficient gen:uniform,shape=50x60 --left 1",
        "poisson --rhs gen:uniform,shape=20x21x22 --method jacobi --iterations 10",
        "poisson --rhs gen:uniform,shape=70x300",
        "solve gen:laplace,grid=20x21 --method bicgstab",
        "norm gen:uniform,shape=300x700",
    ],
)
def test_every_vector_unit_gives_the_same_bits(cpu, problem):
    units = ["baseline", "avx2", "avx512"]
    widest = cpu.run(problem)
    usable = units[: units.index(widest.report["device"][len("CPU (") : -1])]
    if not usable:
        pytest.skip("this build or this processor has one vector unit")
    for unit in usable:
        out = cpu.run(problem, env={"ANYRANK_CPU_UNIT": unit})
        assert (out.report["device"], out.bits) == (f"CPU ({unit})", widest.bits)


@pytest.mark.parametrize("source", ["blobs,n=999,d=3,k=4", "discs,n=1001", "uniform,shape=7x5x3"])
def test_generators_give_the_same_bits_everywhere(anyrank, source):
    first = anyrank.read(f"gen:{source} --backend cpu")
    assert np.array_equal(anyrank.read(f"gen:{source}", ranks=4), first)
    assert np.array_equal(anyrank.read(f"gen:{source} --precision f32"), first.astype("f4"))
    assert not np.array_equal(anyrank.read(f"gen:{source},seed=1"), first)


def test_what_the_generators_make(anyrank):
    uniform = anyrank.read("gen:uniform,shape=1e5")
    assert int(uniform[0] * 2**32) == 0x6627E8D5  # Philox's published first word
    assert_close([uniform.mean(), uniform.var()], [1 / 2, 1 / 12], rtol=0.01)
    assert_close(anyrank.read("gen:blobs,n=1e5,d=2,k=1,spread=3").std(axis=0), [3, 3], rtol=0.01)
    assert_close(anyrank.read("gen:blobs,n=3000,d=50,k=3000,spread=0").std(), 1, rtol=0.02)

    centres = np.array([[40, 40, 60, 60], [40, 60, 60, 40], [60, 40, 40, 60], [60, 60, 40, 40]])
    squares = (
        (anyrank.read("gen:discs,n=1e5").reshape(4, -1, 4) - centres[:, None]).reshape(-1, 2) ** 2
    ).sum(axis=1)
    assert_close([squares.max(), squares.mean()], [81, 40.5], rtol=0.01)

    exact = anyrank.read("gen:tones,n=10007,k=9", ranks=3)
    assert_close(np.sort(np.abs(np.fft.fft(exact))) / 10007, [0] * 9998 + [1] * 9, atol=1e-14)
    assert_close((anyrank.read("gen:tones,n=10007,k=9,snr=10") - exact).var(), 0.9, rtol=0.05)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_failed_run_leaves_the_earlier_output(cpu, ranks):
    cpu.run("kmeans", [1, 2, 3], "-k 2")
    bad = cpu.save([1, np.nan])
    before = {path: path.read_bytes() for path in cpu.folder.iterdir()}
    cpu.refuse("kmeans", bad, "-k 1 -o result.h5", ranks=ranks)
    (cpu.folder / "link.h5").symlink_to("result.h5")
    assert "also an input" in cpu.refuse("kmeans result.h5:/centroids -k 1 -o link.h5", ranks=ranks)
    assert "also an input" in cpu.refuse(
        "kmeans", bad, "--init result.h5 -o ./result.h5", ranks=ranks
    )
    (cpu.folder / "link.h5").unlink()
    assert {path: path.read_bytes() for path in cpu.folder.iterdir()} == before


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("output", ["out.h5", "out.h5 --compress 1", "out.npy"])
def test_a_write_that_runs_out_of_room_leaves_the_earlier_output(cpu, ranks, output):
    earlier = cpu.folder / output.split()[0]
    earlier.write_text("earlier")
    words = cpu.words("convert gen:uniform,shape=3e6 -o", output, ranks=ranks)
    at = words.index(str(BINARY))
    words[at:at] = ["bash", "-c", 'ulimit -f 10000; exec "$0" "$@"']
    # The limit would also hit the file behind MPI's shared memory.
    by_sockets = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    done = subprocess.run(words, timeout=60, **cpu.surroundings(by_sockets))
    assert (done.returncode, done.stderr.count("anyrank: error:")) == (1, 1), done.stderr
    assert (list(cpu.folder.iterdir()), earlier.read_text()) == ([earlier], "earlier")


# Open MPI cannot start without a point-to-point layer, and MPICH without its network.
BROKEN_MPI = {"OMPI_MCA_pml": "none", "UCX_TLS": "none"}


@pytest.mark.parametrize("words", ["--help", "--version", "kmeans --help", "help solve"])
def test_help_needs_no_mpi_under_an_srun_without_pmi(cpu, words):
    assert "anyrank" in cpu.shell(f"anyrank {words}", BROKEN_MPI | {"SLURM_STEP_NUM_TASKS": "4"})


def test_a_command_without_a_launcher_starts_no_mpi(cpu):
    (cpu.folder / "log.csv").write_text("t,v\n0,1\n1,-1\n2,1\n4,1\n5,-1\n")
    for words in (
        "kmeans gen:blobs,n=99,d=2,k=3 -k 3 --missing drop -o a.h5 --labels-out a.csv",
        "poisson --grid 40x40 --top 1 --method amg --checkpoint c.h5 --checkpoint-every 0",
        "solve gen:laplace,grid=9x9",
        "sfft log.csv -k 1 --time-column t --missing interpolate",
        "convert a.h5:/centroids --compress 1 -o b.h5",
    ):
        printed = cpu.shell(f"anyrank {words} --backend cpu --json", BROKEN_MPI)
        assert json.loads(printed).get("digest") == cpu.run(words, output=None, ranks=3).report.get(
            "digest"
        )
    assert json.loads(cpu.shell("anyrank info --json", BROKEN_MPI))["ranks"] == 1

"""NCCL beside MPI: equal results, no waiting on the host, and no hang when a rank fails."""

import shlex
import subprocess
import time

import pytest
from harness import AS_HOSTS, BUILD, MPIRUN, assert_close, assert_equal, build_info, fault
from test_scaling import STEADY_LOOPS, growth

NCCL = "--transport nccl"
# The loops are long enough to be replayed as graphs.
PROBLEMS = [
    "kmeans gen:uniform,shape=5000x3 -k 9 --iterations 100",
    "kmeans gen:blobs,n=3001,d=40,k=30 -k 30 --standardize",
    "poisson --rhs gen:uniform,shape=150x170 --top 1 --method jacobi --iterations 250 --gradient",
    "poisson --grid 30x31x32 --top 1 --method jacobi --iterations 130",
    "poisson --coefficient gen:uniform,shape=270x261 --left 1 --iterations 2",
    "poisson --grid 400x300 --rhs 1 --iterations 2",
    "poisson --rhs gen:uniform,shape=3x37x40",
    "poisson --rhs gen:uniform,shape=130x21x20",
    "solve gen:laplace,grid=30x31 --method cg --iterations 70 --check-every 8",
    "solve gen:laplace,grid=30x31x20 --precond amg",
    "solve gen:laplace,grid=20x21 --method jacobi --iterations 90",
    "norm gen:uniform,shape=301x77",
]


def transports():
    return [NCCL, "--gpu-aware off", *["--gpu-aware on"] * build_info()["mpi_gpu_aware"]]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_transport_gives_the_same_bits(gpu, problem):
    expected = gpu.run(problem, "--backend cpu")
    for ranks in (1, 2, 4):
        for transport in transports():
            out = gpu.run(problem, transport, ranks=ranks)
            assert (out.report["transport"] == "nccl") == (transport == NCCL)
            assert (out.bits, out.result) == (expected.bits, expected.result), (ranks, transport)
            for name, values in expected.datasets.items():
                assert_equal(out[name], values)


@pytest.mark.parametrize("method", ["sparse", "dense"])
def test_every_transport_gives_the_same_bins(gpu, method):
    problem = f"sfft gen:tones,n=1e6,k=9 -k 9 --method {method}"
    expected = gpu.run(problem, "--backend cpu")
    for ranks in (1, 2, 4):
        for transport in transports():
            out = gpu.run(problem, transport, ranks=ranks)
            assert_equal(sorted(out["bins"]), sorted(expected["bins"]))
            assert_close(sorted(out["amplitudes"]), sorted(expected["amplitudes"]), rtol=1e-6)


@pytest.mark.parametrize("problem", STEADY_LOOPS)
def test_over_nccl_a_steady_iteration_does_not_wait_for_the_host(gpu, problem):
    assert growth(gpu, f"{problem} {NCCL}", "synchronisations", ranks=2) == 0


def test_a_signal_travels_over_nccl(gpu):
    problem = f"kmeans gen:uniform,shape=5000x3 -k 9 --iterations 30 {NCCL}"
    saving = "--checkpoint state.h5 --checkpoint-every 0"
    gpu.run(problem, saving, ranks=2, env=fault("signal", 2, 1), output=None, status=4)
    resumed = gpu.run(problem, "--checkpoint state.h5", ranks=2)
    assert resumed.report["resumed_from"] > 0
    assert resumed.bits == gpu.run(problem).bits


@pytest.mark.parametrize(
    ("strike", "transport", "words"),
    [
        ("wild", "nccl", "the GPU failed"),
        ("wild", "", "the GPU failed"),
        ("error", "nccl", "fell off the bus"),
        ("stop", "nccl", "has waited 5 seconds"),
        ("kill", "nccl", None),  # the launcher says so
    ],
)
def test_a_rank_that_fails_within_an_iteration_ends_the_job(gpu, strike, transport, words):
    program = shlex.join([*MPIRUN, "-n", "3", *AS_HOSTS, str(BUILD / "tests" / "failing_gpu")])
    start = time.monotonic()
    done = subprocess.run(
        shlex.split(f"{program} {strike} {transport}"),
        timeout=90,
        **gpu.surroundings({"ANYRANK_NCCL_DEADLINE": "5"}),
    )
    messages = [line for line in done.stdout.splitlines() if line.startswith("failed: ")]
    assert done.returncode not in (0, 2) and time.monotonic() - start < 60
    assert [words in message for message in messages] == [True] if words else len(messages) <= 1


def test_ranks_that_share_a_card_take_mpi(gpu):
    if build_info()["gpus"] > 1:
        pytest.skip("the ranks have cards of their own")
    assert gpu.run("info", ranks=2, output=None).report["transport"] != "nccl"
    plain = f"{shlex.join(MPIRUN)} -n 2 anyrank info {NCCL} 2>&1"
    assert gpu.shell(plain, status=1).count("anyrank: error: NCCL failed") == 1


def test_nccl_that_cannot_be_loaded(gpu):
    (gpu.folder / "libnccl.so.2").write_text("not a library")
    path = {"LD_LIBRARY_PATH": str(gpu.folder)}
    assert "cannot be loaded" in gpu.refuse(f"norm gen:uniform,shape=3x3 {NCCL}", env=path)


@pytest.mark.parametrize("ranks", [1, 3])
def test_nccl_needs_a_gpu(cpu, ranks):
    assert "--transport nccl needs a GPU" in cpu.refuse(f"norm missing.npy {NCCL}", ranks=ranks)
    assert "excludes" in cpu.refuse(f"info {NCCL} --gpu-aware on", ranks=ranks)
    assert cpu.run("info --transport mpi", ranks=ranks, output=None).report["transport"] == "host"


def test_auto_tries_a_transfer_before_it_trusts_mpi(gpu):
    """Without its accelerator component, Open MPI takes every pointer for the host's."""
    if not build_info()["mpi_gpu_aware"]:
        pytest.skip("this MPI is not CUDA-aware")
    job = "poisson --grid 65x65 --left 1 --method multigrid --transport mpi"
    honest = gpu.run(job, ranks=3)
    blind = {"OMPI_MCA_accelerator": "null", "OMPI_MCA_btl": "self,sm", **fault("aware", 0)}
    deceived = gpu.run(job, ranks=3, env=blind)
    assert [out.report["transport"] for out in (honest, deceived)] == ["gpu-aware", "staged"]
    assert honest.bits == deceived.bits

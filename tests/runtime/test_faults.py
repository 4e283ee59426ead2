"""A failure on one rank ends all, with one message and nothing damaged or left behind.

tests/test_allocations.c does the same to every allocation."""

import gzip
import itertools
import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BUILD, MPIRUN, fault
from scipy.io import wavfile

pytestmark = pytest.mark.alone
TABLE = np.random.default_rng(0).random((40, 3))
JOBS = {
    "hdf5": "poisson --rhs packed.h5 -o out.h5",
    "checkpoints": "kmeans a.npy -k 2 --iterations 2 --checkpoint state.h5 --checkpoint-every 0 -o out.h5",
    "resuming": "poisson --grid 9 --left 1 --method jacobi --iterations 500 --checkpoint state.h5 -o out.h5",
    "compressed": "convert a.csv.gz --compress 1 -o out.h5",
    "sound": "convert a.wav -o out.csv",
    "shards": "convert a.npy a.npz -o out.npy",
    "mpiio": "convert a.npy --io mpiio -o out.h5",
}


def lay_out(command, job):
    """Returns the files that are there before a run."""
    with h5py.File(command.folder / "packed.h5", "w") as file:
        file.create_dataset("x", data=TABLE, chunks=(8, 3)).attrs["scale_factor"] = 3.0
    np.save(command.folder / "a.npy", TABLE)
    np.savez(command.folder / "a.npz", TABLE)
    with gzip.open(command.folder / "a.csv.gz", "wt") as file:
        np.savetxt(file, TABLE)
    wavfile.write(command.folder / "a.wav", 8000, TABLE[:, 0].astype("f4"))
    if job == "resuming":
        command.run(
            JOBS[job], "--checkpoint-every 0", env=fault("signal", 1), status=4, output=None
        )
    (command.folder / JOBS[job].split()[-1]).write_text("earlier")
    return {path: path.read_bytes() for path in command.folder.iterdir()}


def contents(path):
    if not h5py.is_hdf5(path):
        return path.read_bytes()
    with h5py.File(path) as file:
        return {name: item[()].tobytes() for name, item in file.items()}


def restore(folder, files):
    for path in folder.iterdir():
        path.unlink()
    for path, data in files.items():
        path.write_bytes(data)


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize(
    ("job", "step"),
    [
        pytest.param("hdf5", 3, marks=pytest.mark.slow),
        pytest.param("mpiio", 3, marks=pytest.mark.slow),
        *(pytest.param(job, 1, marks=pytest.mark.large) for job in JOBS),
    ],
)
def test_each_call_on_a_file_fails_in_turn(cpu, job, step, rank):
    before, output = lay_out(cpu, job), cpu.folder / JOBS[job].split()[-1]
    assert cpu.execute(JOBS[job]).returncode == 0
    right, failures = contents(output), 0
    for number in itertools.count(1, step):
        restore(cpu.folder, before)
        env = fault("fail", number, rank) | {"ANYRANK_IO_DEADLINE": "3"}
        done = cpu.execute(JOBS[job], ranks=2, env=env, timeout=30)
        if "fault: " not in done.stderr:
            break
        messages = re.findall("anyrank: error: .*", done.stderr)
        assert set(cpu.folder.iterdir()) - set(before) <= {cpu.folder / "state.h5"}, done.stderr
        if done.returncode == 0:  # as when a file that was only read fails to close
            assert (messages, contents(output)) == ([], right), done.stderr
            continue
        failures += 1
        assert (done.returncode, len(messages)) == (1, 1), done.stderr
        assert "Input/output error" in messages[0] or job == "mpiio", done.stderr
        assert contents(output) == b"earlier", done.stderr
        if (cpu.folder / "state.h5").exists():
            assert (cpu.execute(JOBS[job]).returncode, contents(output)) == (0, right)
    assert failures >= 3


@pytest.mark.parametrize("mode", ["direct", "mpiio"])
def test_a_kill_during_the_write_leaves_the_earlier_output(cpu, mode):
    output, job = cpu.folder / "out.h5", f"convert gen:uniform,shape=99 -o out.h5 --io {mode}"
    output.write_text("earlier")
    done = cpu.execute(job, ranks=2, env=fault("kill", 4, 1))
    assert "fault: " in done.stderr and list(cpu.folder.glob(".anyrank*"))
    assert (done.returncode != 0, output.read_text()) == (True, "earlier")
    assert (cpu.execute(job).returncode, list(cpu.folder.iterdir())) == (0, [output])


def test_a_card_that_fails_between_agreements_ends_the_job(cpu):
    printed = cpu.shell(
        f"{shlex.join(MPIRUN)} -n 3 {BUILD}/tests/failing_gpu error", status=1, timeout=30
    )
    assert printed.count("the card fell off the bus") == 1


def test_ranks_that_share_a_node_share_its_memory(cpu):
    """Each rank's part would fit, but not all three."""
    free = 1024 * int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0])
    message = cpu.refuse(f"norm gen:uniform,shape={free * 3 // 16}", ranks=3, status=1, timeout=20)
    ranks, nodes = map(int, re.findall(r"(\d+) ranks on (\d+) such nodes would do", message)[0])
    assert nodes >= 2 and ranks == 3 * nodes


def test_ranks_that_share_a_card_share_its_memory(gpu):
    message = gpu.refuse("norm gen:uniform,shape=5e10", ranks=3, status=1, timeout=60)
    assert re.search(r"needs 400 GB on a GPU .* \d+ ranks on \d+ such GPUs would do", message)


def leave_200_mb(
    cpu, groups="0::/job\n", folder="job", limit="memory.max", stat="anon 100000000\n"
):
    """The environment of a run under a scheduler's limit."""
    for name, text in (
        ("proc/self/cgroup", groups),
        (f"sys/fs/cgroup/{folder}/{limit}", "300000000\n"),
        (f"sys/fs/cgroup/{folder}/memory.stat", stat),
    ):
        (cpu.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (cpu.folder / name).write_text(text)
    return fault("cgroups", 0)


@pytest.mark.parametrize(
    ("groups", "folder", "limit", "stat"),
    [
        ("0::/slurm/job/step\n", "slurm/job", "memory.max", "file 9\nanon 100000000\n"),
        (
            "9:cpu,cpuacct:/x\n4:memory:/slurm/job/step\n0::/\n",
            "memory/slurm/job",
            "memory.limit_in_bytes",
            "rss 9\ntotal_rss 100000000\n",
        ),
    ],
    ids=["v2", "v1"],
)
def test_a_schedulers_memory_limit_counts(cpu, groups, folder, limit, stat):
    env = leave_200_mb(cpu, groups, folder, limit, stat)
    message = cpu.refuse("norm gen:uniform,shape=3e7", ranks=2, status=1, env=env)
    assert "needs 240 MB on a node with 200 MB free" in message


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_signal_that_all_ranks_cannot_transform(cpu, ranks):
    words, env = "sfft gen:uniform,shape=2000003 -k 3 --peaks", leave_200_mb(cpu)
    message = cpu.refuse(words, "--method dense", ranks=ranks, status=1, env=env)
    assert re.search(r"the dense transform will not fit: .* \d+ ranks on \d+ such nodes", message)
    out = cpu.run(words, ranks=ranks, status=3, env=env)
    assert (out.report["stop"], out.result["verified"]) == ("not_sparse", False)
    assert out.stderr.count("does not fit in the ranks' memory") == 1


@pytest.mark.slow
def test_a_convolution_never_aborts_for_want_of_memory(cpu):
    """The limit on the address space rises until the transform fits."""
    job = "anyrank sfft gen:tones,n=2000003,k=1 -k 1 --method dense --backend cpu --threads 1"
    outcomes = cpu.shell(
        f"""for ((mb = 200; mb < 9000; mb += 50)); do
            (ulimit -c 0 -v $((1024 * mb)); timeout 20 {job} 2>&1) && break
        done""",
        {"MALLOC_ARENA_MAX": "1"},
    )
    assert "will not fit" in outcomes and "digest" in outcomes

"""The batch scripts of jobs/, under a real SLURM."""

import json
import re
import shlex
import tempfile
from pathlib import Path

import pytest
import slurm
from harness import BUILD, MPIRUN, ROOT, build_info
from manual import run_page

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
LAUNCHERS = ["srun", "mpirun"]
PROBLEM = "poisson --grid 65x66 --top 1"


def node_names():
    """Other MPIs find a rank's neighbours only on a node that has the host's name."""
    return ["a", "b"] if "Open MPI v4" in build_info()["mpi"] else [slurm.HOST]


@pytest.fixture(scope="module")
def cluster():
    if not slurm.is_installed():
        pytest.skip("SLURM is not installed; jobs/setup.sh slurm")
    # Socket names are short, so the folder must not lie deep.
    with (
        tempfile.TemporaryDirectory() as folder,
        slurm.cluster(Path(folder), node_names()) as variables,
    ):
        # Two nodes on one machine would give their shared memory the same names.
        yield variables | {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}


def with_launcher(cluster, launcher, nodes=1):
    if nodes > len(node_names()):
        pytest.skip("this MPI cannot have two nodes on one machine")
    if launcher == "mpirun":
        return cluster | {"ANYRANK_LAUNCHER": shlex.join(MPIRUN)}
    if "Open MPI" not in build_info()["mpi"]:
        pytest.skip("this MPI has no PMIx")
    return cluster


def submit(command, arguments, env, outcome="COMPLETED"):
    """Returns what the job printed. sbatch --wait looks too seldom."""
    job = command.shell(f"sbatch --parsable -o job.out -e job.err {arguments}", env).strip()
    state = f"scontrol show job {job} | grep -o 'JobState=[A-Z]*'"
    slurm.wait_until(lambda: not re.search("ING", command.shell(state, env)))
    assert outcome in command.shell(state, env), (command.folder / "job.err").read_text()
    return (command.folder / "job.out").read_text()


@pytest.mark.parametrize(("launcher", "nodes"), [("srun", 2), ("mpirun", 1)])
def test_a_cpu_job(cpu, cluster, launcher, nodes):
    arguments = (
        f"--nodes={nodes} --cpus-per-task=3 {ROOT}/jobs/cpu.sbatch {PROBLEM} --json -o 'a b.h5'"
    )
    report = json.loads(submit(cpu, arguments, with_launcher(cluster, launcher, nodes)))
    assert (report["ranks"], report["nodes"], report["threads"]) == (2 * nodes, nodes, 3)
    assert report["digest"] == cpu.run(PROBLEM).report["digest"]
    assert cpu.run("norm 'a b.h5:/u'").result["max"] == 1


@pytest.mark.parametrize(
    ("launcher", "nodes", "binding"),
    [
        ("srun", 2, None),
        ("mpirun", 1, None),
        ("srun", 1, "single:1"),
        ("srun", 1, "mask_gpu:3,0xc,3,0xc"),
    ],
)
def test_a_gpu_job_gives_each_rank_its_own_card(cpu, cluster, launcher, nodes, binding):
    (cpu.folder / "anyrank").symlink_to(BUILD / "tests" / "placement_probe")
    env = with_launcher(cluster, launcher, nodes) | {"PATH": f"{cpu.folder}:{slurm.PATH}"}
    if binding:
        env["ANYRANK_LAUNCHER"] = f"srun --mpi=pmix --gpu-bind={binding}"
    lines = submit(cpu, f"--nodes={nodes} {ROOT}/jobs/gpu.sbatch info", env).splitlines()
    cards = sorted(line.split()[1:] for line in lines)
    assert cards == [
        [str(card), str(4 * nodes), str(nodes)] for card in range(4) for _ in range(nodes)
    ]


@pytest.mark.parametrize(
    ("launcher", "by_the_clock"),
    [("srun", False), ("mpirun", False), pytest.param("srun", True, marks=pytest.mark.large)],
)
def test_a_long_job_checkpoints_and_requeues(cpu, cluster, launcher, by_the_clock):
    env = with_launcher(cluster, launcher)
    endless = f"{PROBLEM} --method jacobi --backend cpu --iterations"
    limit = "--time=2 --signal=B:USR1@90" if by_the_clock else ""
    job = cpu.shell(
        f"sbatch --parsable -o job.out --ntasks-per-node=2 {limit} {ROOT}/jobs/long.sbatch "
        f"{endless} 1e15 --threads 1 --checkpoint-every 0.5",
        env,
    ).strip()
    checkpoint, log = f"anyrank-{job}.checkpoint.h5", cpu.folder / "job.out"
    cpu.wait_for(checkpoint)
    if not by_the_clock:
        cpu.shell(f"scancel --batch --signal=USR1 {job}", env)
    slurm.wait_until(lambda: "resuming" in log.read_text(), 120)
    cpu.shell(f"scancel {job}", env)
    slurm.wait_until(lambda: not cpu.shell(f"squeue -h -j {job}", env))
    stopped = re.findall(r"interrupted after (\d+)", log.read_text())[0]
    assert f"resuming from iteration {stopped} " in log.read_text()


def test_a_scaling_study_within_a_job(cpu, cluster):
    study = f"{ROOT}/jobs/scaling.sh strong -n 1,3 {PROBLEM} --backend cpu"
    table = submit(cpu, f"--nodes=1 --ntasks=3 --wrap '{study}'", with_launcher(cluster, "srun"))
    assert re.findall(r"^ +(\d) ", table, re.MULTILINE) == ["1", "3"]
    assert "digests agree" in table


def stand_in(command, script):
    """A command for $ANYRANK, which runs this and then anyrank."""
    path = command.folder / "stand-in"
    path.write_text(f'#!/bin/bash\n{script}\nexec {BUILD}/anyrank "$@"\n')
    path.chmod(0o755)
    return {"ANYRANK": str(path)}


@pytest.mark.parametrize("script", ["cpu", "gpu", "long"])
def test_the_scripts_take_another_command_and_pass_on_the_cores(cpu, cluster, script):
    env = with_launcher(cluster, "srun") | stand_in(
        cpu, 'echo "cores $SLURM_CPUS_PER_TASK $SRUN_CPUS_PER_TASK"; exit'
    )
    printed = submit(
        cpu, f"--ntasks-per-node=2 --cpus-per-task=3 {ROOT}/jobs/{script}.sbatch info", env
    )
    assert printed.splitlines() == ["cores 3 3"] * 2


def test_a_long_job_does_not_fall_back_to_the_cpu(cpu, cluster):
    env = with_launcher(cluster, "srun") | stand_in(cpu, "export CUDA_VISIBLE_DEVICES=")
    submit(cpu, f"--ntasks-per-node=2 {ROOT}/jobs/long.sbatch {PROBLEM}", env, "FAILED")
    assert "no GPU can be used" in (cpu.folder / "job.err").read_text()


@pytest.mark.parametrize(
    ("busy", "outcome"),
    [
        ("[[ $SLURM_RESTART_COUNT ]] || { touch begun0; sleep 60; }", "COMPLETED"),
        ("trap '' USR1; touch begun${SLURM_RESTART_COUNT:-0}; sleep 60", "FAILED"),
    ],
    ids=["killed while starting, once", "always reading"],
)
def test_a_warning_before_the_first_iteration(cpu, cluster, busy, outcome):
    env = with_launcher(cluster, "srun") | stand_in(cpu, busy) | {"ANYRANK_GRACE": "1"}
    arguments = f"--ntasks-per-node=2 {ROOT}/jobs/long.sbatch {PROBLEM} --backend cpu -o u.h5"
    job = cpu.shell(f"sbatch --parsable -o job.out {arguments}", env).strip()
    for turn in range(1 if outcome == "COMPLETED" else 2):
        cpu.wait_for(f"begun{turn}")
        cpu.shell(f"scancel --batch --signal=USR1 {job}", env)
    slurm.wait_until(lambda: f"JobState={outcome}" in cpu.shell(f"scontrol show job {job}", env))
    assert (cpu.folder / "u.h5").exists() == (outcome == "COMPLETED")
    assert ("raise --time" in (cpu.folder / "job.out").read_text()) == (outcome == "FAILED")
    assert not list(cpu.folder.glob("anyrank-*"))


def test_the_scaling_tutorial(cpu, cluster):
    run_page(cpu, ROOT / "docs/tutorials/scaling.md", with_launcher(cluster, "srun"))
    table = (cpu.folder / "study.out").read_text()
    assert re.findall(r"^ +(\d) ", table, re.MULTILINE) == ["1", "2", "4"]
    assert next(cpu.folder.glob("strong-*.png")).stat().st_size > 1000


def test_a_study_notices_ranks_that_ran_apart(cpu):
    (launcher := cpu.folder / "apart").write_text('for i in $(seq "$2"); do "${@:3}"; done')
    study = f"{ROOT}/jobs/scaling.sh strong -n 1,2 {PROBLEM} --backend cpu 2>&1"
    printed = cpu.shell(study, {"ANYRANK_LAUNCHER": f"bash {launcher}"}, status=2)
    assert "one job of 2 ranks, but the reports say: 1 1" in printed

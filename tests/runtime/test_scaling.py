"""The profile, the benchmark on several ranks, and scaling studies."""

import json
import re
import shlex

import pytest
from harness import BINARY, BUILD, MPIRUN, ROOT, assert_close

LAUNCHER = {"ANYRANK_LAUNCHER": shlex.join(MPIRUN)}
STEADY_LOOPS = [
    "kmeans gen:uniform,shape=9000x4 -k 12 --init first",
    "poisson --grid 100x300 --top 1 --method jacobi",
    "poisson --grid 30x30x30 --left neumann --top 1 --method jacobi",
    "solve gen:laplace,grid=200x200 --method cg",
    "solve gen:laplace,grid=200x200 --method jacobi",
]


def profile(command, *arguments, ranks=3):
    report = command.run(*arguments, "--profile", ranks=ranks).report
    return {phase["phase"]: phase for phase in report["profile"]}, report


def growth(command, problem, key, counts=(8, 16), ranks=3):
    """What the further iterations add over the whole solve."""
    totals = [
        sum(
            p[key]
            for p in profile(command, problem, f"--iterations {n}", ranks=ranks)[0].values()
            if p["solving"]
        )
        for n in counts
    ]
    return totals[1] - totals[0]


def test_a_kmeans_iteration_makes_one_collective(anyrank):
    problem = "kmeans gen:uniform,shape=9000x4 -k 12 --init first"
    assert growth(anyrank, problem, "collectives") == 8
    assert growth(anyrank, problem, "messages") == 0


def test_a_block_of_sweeps_sends_one_message_to_each_neighbour(anyrank):
    problem = "poisson --grid 100x300 --top 1 --method jacobi --block 4"
    assert growth(anyrank, problem, "messages") == 8 // 4 * 4  # three ranks have four neighbours
    assert growth(anyrank, problem, "bytes_sent") == 8 * 4 * 100 * 8
    assert growth(anyrank, problem, "collectives") == 0


def test_blocks_send_to_their_sides_and_corners(anyrank):
    problem = "poisson --grid 100x100 --top 1 --method jacobi --decomposition 2x2"
    assert growth(anyrank, f"{problem} --block 4", "messages", ranks=4) == 8 // 4 * 4 * 3
    assert growth(anyrank, f"{problem} --block 1", "messages", ranks=4) == 8 * 4 * 2
    assert growth(anyrank, f"{problem} --block 1", "bytes_sent", ranks=4) == 8 * 4 * 2 * 50 * 8


@pytest.mark.parametrize("grid", ["300x300", "50x50x50"])
def test_a_multigrid_iteration_makes_two_allreduces(anyrank, grid):
    problem = f"poisson --grid {grid} --rhs 1"
    assert growth(anyrank, problem, "reductions", (1, 3), ranks=4) == 2 * 2
    assert growth(anyrank, problem, "collectives", (1, 3), ranks=4) == 2 * 3  # and an allgather


@pytest.mark.parametrize("problem", STEADY_LOOPS)
def test_a_steady_iteration_does_not_wait_for_the_host(anyrank, problem):
    assert growth(anyrank, problem, "synchronisations", ranks=1) == 0
    assert growth(anyrank, problem, "synchronisations", (8, 40), ranks=1) <= 1


@pytest.mark.parametrize(
    "faces", ["", "--left periodic --right periodic --top neumann --bottom neumann --remove-mean"]
)
def test_a_direct_solve_waits_for_the_gpu_once(gpu, faces):
    phases, _ = profile(gpu, f"poisson --rhs gen:uniform,shape=64x64 {faces}", ranks=1)
    assert sum(phases[name]["synchronisations"] for name in ("step", "test")) == 1


@pytest.mark.parametrize(
    ("grid", "parts"),
    [("256x256x5", [1, 16, 1]), ("40x40x512", [1, 1, 16]), ("512x512", [1, 16])],
)
def test_a_direct_solve_on_16_ranks_transposes_once_each_way(cpu, grid, parts):
    phases, report = profile(cpu, f"poisson --grid {grid} --rhs 1", ranks=16)
    assert report["decomposition"] == parts
    assert phases["step"]["messages"] == 2 * 16 * 15


def test_small_levels_of_multigrid_send_no_message_to_a_corner(cpu):
    problem = "poisson --coefficient gen:lognormal,shape=48x48x48 --left 1 --decomposition 3x3x2"
    sides = 2 * (2 * 3 * 2 + 3 * 2 * 2 + 3 * 3 * 1)
    deep, shallow = 6, 4  # exchanges in an iteration, at most
    assert 0 < growth(cpu, problem, "messages", (1, 2), ranks=18) <= (deep + shallow) * sides


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "messages", "megabytes", "collectives", "held"),
    [
        ("norm gen:uniform,shape=9x9", 0, 0.02, 10, 0.01),
        ("poisson --grid 129x129x17 --rhs 1", 45, 0.6, 14, 1.7),
        ("poisson --coefficient gen:lognormal,shape=65x65x65 --left 1", 520, 6, 95, 6.5),
        ("poisson --coefficient gen:phases,shape=64x64x64,low=0 --effective z", 1250, 2, 98, 6.5),
        ("solve gen:laplace,grid=48x48x48", 1450, 8, 120, 13),
        ("kmeans gen:topics,n=2e4,d=128 -k 1024 --init first --iterations 5", 0, 10.5, 32, 19),
        ("sfft gen:tones,n=1e6,k=9 -k 9", 50, 3.3, 24, 4.4),
    ],
)
def test_what_the_busiest_of_16_ranks_spends(cpu, problem, messages, megabytes, collectives, held):
    busiest = cpu.run(problem, "--profile --threads 1", ranks=16, output=None).report["busiest"]
    assert busiest["messages"] <= messages and busiest["bytes_sent"] <= 1e6 * megabytes, busiest
    assert busiest["collectives"] <= collectives and busiest["peak_bytes"] <= 1e6 * held


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "--init first --iterations 4",
        "--init first --iterations 3 --weights gen:uniform,shape=3001 --precision f32",
        "--iterations 1 --precision f32",
    ],
    ids=["changed sums", "weighted", "shared seeding"],
)
def test_many_centroids_keep_their_bits(anyrank, options):
    anyrank.assert_same_bits_everywhere("kmeans gen:topics,n=3001,d=200 -k 500", options)


def test_settled_clusters_send_no_sums(anyrank):
    problem = "kmeans gen:blobs,n=1500,d=200,k=400 -k 400 --init first"
    assert growth(anyrank, problem, "bytes_sent", (8, 9)) < 400 * 200


def test_every_rank_writes_its_compressed_chunks(cpu):
    convert = f"{BINARY} convert gen:uniform,shape=4096x256 --compress 1 --backend cpu -o a.h5"
    counts = cpu.shell(shlex.join([*MPIRUN, "-n", "4", "sh", "-c", f"{convert}; cat /proc/$$/io"]))
    written = [int(count) for count in re.findall(r"wchar: (\d+)", counts)]
    assert_close(written, [(cpu.folder / "a.h5").stat().st_size / 4] * 4, rtol=0.1)


def test_nccl_is_timed_on_the_card(gpu):
    problem = "poisson --grid 2000x2000 --top 1 --method jacobi --iterations 480 --transport nccl"
    sweep = profile(gpu, problem, ranks=2)[0]["sweep"]
    assert 0.2 * sweep["seconds"] < sweep["communication"] <= sweep["seconds"]


def test_all_empty_clusters_are_filled_in_one_round(anyrank):
    def collectives(empty):
        start = anyrank.save([[0.5, 0.5]] + [[9.0 + i, 9.0] for i in range(empty)])
        phases, _ = profile(anyrank, "kmeans gen:uniform,shape=999x2 --iterations 1 --init", start)
        return sum(phase["collectives"] for phase in phases.values())

    assert collectives(30) == collectives(2)


def test_a_phase_that_one_rank_runs_alone_is_listed(anyrank):
    phases, _ = profile(anyrank, "solve gen:laplace,grid=30x30 --precond amg")
    assert phases["galerkin"]["calls"] > 0


def test_an_sfft_attempt_makes_one_large_reduction(anyrank):
    phases, _ = profile(anyrank, "sfft gen:tones,n=1e6,k=9 -k 9 --method sparse")
    assert phases["hash"]["reductions"] == phases["hash"]["calls"] == 1
    assert phases["decode"]["reductions"] == 2  # which gather the figures, and then the tones
    assert phases["decode"]["bytes_sent"] < phases["hash"]["bytes_sent"] / 10


@pytest.mark.slow
def test_the_phases_add_up_and_change_no_bit(anyrank):
    problem = "poisson --method multigrid --rhs gen:uniform,shape=600x600"
    phases, report = profile(anyrank, problem, ranks=2)
    assert report["digest"] == anyrank.run(problem).report["digest"]
    assert phases["cycle"]["calls"] == report["iterations"] + 1  # one estimates the error
    assert (
        sum(p["seconds"] for p in phases.values() if p["solving"])
        >= 0.99 * report["seconds"]["solve"]
    )
    assert all(
        0 <= p["communication"] <= p["seconds"] and 1 <= p["imbalance"] + 1e-9 <= 2 + 2e-9
        for p in phases.values()
    )
    assert re.search(r"imbalance.*\n  read +1 ", anyrank.execute(problem, "--profile").stdout)


@pytest.mark.slow
def test_the_benchmark_checks_its_rows(anyrank):
    report = anyrank.run("bench --quick", output=None, ranks=3).report
    assert [row["check"] for row in report["rows"]] == ["ok"] * 15


@pytest.mark.slow
def test_the_benchmark_sees_wrong_results(cpu):
    spoiling = {"LD_PRELOAD": str(BUILD / "tests" / "libwrong_results.so")}
    report = cpu.run("bench --quick", output=None, status=1, env=spoiling).report
    assert [row["check"] for row in report["rows"]] == ["WRONG"] * 15


@pytest.mark.slow
def test_the_benchmark_times_each_rank_and_link(anyrank):
    report = anyrank.run("bench machine", ranks=3, output=None).report
    assert all(rank["copy_rate"] > 0 for rank in report["placement"])
    links = [rank for rank in report["placement"] if "next_host" in rank]
    assert [link["rank"] for link in links] == [0, 1]
    assert all(0 < link["link_latency"] < 1 and link["link_bandwidth"] > 1e6 for link in links)


def study(command, arguments, status=0):
    return command.shell(f"{ROOT}/jobs/scaling.sh {arguments} --backend cpu 2>&1", LAUNCHER, status)


def test_a_strong_study(cpu):
    table = study(cpu, "strong -n '1 3' -o 'a b.jsonl' kmeans gen:blobs,n=9e3,d=3,k=4 -k 4")
    one, three = map(json.loads, (cpu.folder / "a b.jsonl").read_text().splitlines())
    speed_up = float(table.splitlines()[-2].split()[4])
    assert_close(speed_up, one["seconds"]["solve"] / three["seconds"]["solve"], atol=0.006)
    assert "digests agree" in table

    three["digest"] = "0"
    (cpu.folder / "bad.jsonl").write_text(f"{json.dumps(one)}\n{json.dumps(three)}\n")
    assert "differ" in cpu.shell(f"{ROOT}/jobs/scaling_table.py bad.jsonl 2>&1", status=1)


@pytest.mark.parametrize("text", ["", "[1,", '{"ranks": "1", "seconds": {"solve": "2"}}'])
def test_a_file_that_is_no_study(cpu, text):
    (cpu.folder / "a.jsonl").write_text(text)
    assert "one report a line" in cpu.shell(f"{ROOT}/jobs/scaling_table.py a.jsonl 2>&1", status=2)


def test_a_weak_study(cpu):
    study(cpu, "weak -n 1,2 poisson --grid '20x{1e1}' --top 1")
    earlier = (cpu.folder / "weak.jsonl").read_text()
    assert [json.loads(line)["shape"] for line in earlier.splitlines()] == [[10, 20], [20, 20]]
    assert "in braces" in study(cpu, "weak poisson --grid 20x20", status=2)
    assert "failed" in study(cpu, "weak poisson --grid '{1}'", status=2)
    assert (cpu.folder / "weak.jsonl").read_text() == earlier


def test_braces_share_the_growth(cpu):
    study(cpu, "weak -n 1,4 poisson --grid '{10}x{6}' --top 1")
    reports = map(json.loads, (cpu.folder / "weak.jsonl").read_text().splitlines())
    assert [report["shape"] for report in reports] == [[6, 10], [12, 20]]


def test_a_study_goes_on_past_a_failed_run(cpu):
    table = study(cpu, "strong -n 1,2,3 poisson --grid 20x20 --decomposition 2x1", status=2)
    assert "on 1 ranks failed" in table and "on 3 ranks failed" in table
    assert json.loads((cpu.folder / "strong.jsonl.part").read_text())["ranks"] == 2


def replay(command, options=""):
    return float(command.shell(f"{ROOT}/jobs/bench/replay.py . {options}").split()[0])


def test_a_replay_follows_its_formulas(cpu):
    for rank, work in enumerate((1, 2)):
        (cpu.folder / f"{rank}.trace").write_text(
            f"phase read 0\nwork 99\nphase sweep 1\nwork {work}\nsend {1 - rank} 40\n"
            f"receive {1 - rank} 40\nwork 3\nwait\nreduction 2 10\n"
        )
    assert replay(cpu, "--within 0.5 10") == 2 + (4 + 0.5) + (1 + 0.5)
    assert replay(cpu, "--within 0.5 10 --no-overlap") == 2 + 3 + (4 + 0.5) + (1 + 0.5)
    assert replay(cpu, "--per-node 1 --between 1 40") == 2 + 3 + (0.25 + 1)
    kernels = {"profile": [{"phase": "sweep", "seconds": 27, "calls": 3}]}
    (cpu.folder / "kernels.json").write_text(json.dumps(kernels))
    assert replay(cpu, "--within 0 10 --kernels kernels.json --growth 2") == 3 + 8 + 1
    (cpu.folder / "1.trace").write_text("phase sweep 1\n")
    assert "one run" in cpu.shell(f"{ROOT}/jobs/bench/replay.py . 2>&1", status=2)


def test_a_trace_holds_what_the_profile_counts(cpu):
    """The link is made so slow that the work does not count."""
    problem = "poisson --grid 36x36 --method jacobi --iterations 12 --block 1 --profile"
    report = cpu.run(problem, "--decomposition 2x2", ranks=4, env={"ANYRANK_TRACE": "."}).report
    lines = [
        line.split() for p in cpu.folder.glob("*.trace") for line in p.read_text().splitlines()
    ]
    sent = [line for line in lines if line[0] == "send"]
    assert len(sent) == sum(phase["messages"] for phase in report["profile"])
    assert replay(cpu, "--within 0 1") > 12 * 2 * 18 * 8
    assert "ANYRANK_TRACE" in cpu.refuse(problem, ranks=2, env={"ANYRANK_TRACE": "absent"})

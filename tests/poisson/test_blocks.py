"""Poisson's decompositions: any blocks give the bits of one rank."""

import numpy as np
import pytest
from harness import assert_equal

FACES = [("left", "right"), ("bottom", "top"), ("front", "back")]
CUTS = {2: ["2x2", "4x1", "3x1", "5x1"], 3: ["2x2x1", "1x2x2", "2x1x2", "3x1x1", "1x5x1"]}


def blocks_in(decomposition):
    return int(np.prod([int(parts) for parts in decomposition.split("x")]))


def assert_blocks_change_nothing(command, arguments, decompositions):
    arguments = [command.save(a) if isinstance(a, np.ndarray) else a for a in arguments]
    one = command.run("poisson", *arguments, "--backend cpu")
    for turn, cut in enumerate(decompositions):
        staged = "--gpu-aware off" if turn % 2 else ""
        many = command.run(
            "poisson", *arguments, f"--decomposition {cut}", staged, ranks=blocks_in(cut)
        )
        assert many.report["decomposition"] == [int(parts) for parts in cut.split("x")]
        assert (many.bits, many.result) == (one.bits, one.result), cut
        for name, values in one.datasets.items():
            assert_equal(many[name], values)


def random_problem(rng, shape):
    words = ["--rhs", rng.normal(size=shape), "--remove-mean --gradient"]
    for low, high in FACES[: len(shape)]:
        if rng.random() < 0.35:
            words.append(f"--{low} periodic --{high} periodic")
        else:
            kinds = rng.choice(["1", "neumann:0.5", "robin:2,1", "0"], 2)
            words.append(f"--{low} {kinds[0]} --{high} {kinds[1]}")
    if rng.random() < 0.5:
        words += ["--coefficient", np.exp(rng.normal(size=shape))]
    if rng.random() < 0.3:
        words += ["--fixed", np.where(rng.random(shape) < 0.02, 2.0, np.nan)]
    if rng.random() < 0.3:
        words += ["--initial", rng.normal(size=shape)]
    return [*words, f"--precision {rng.choice(['f32', 'f64'])}"]


@pytest.mark.parametrize("seed", range(24))
def test_any_operator_in_any_blocks(anyrank, seed):
    """Half of the grids have split coarse levels; many of the others have empty blocks."""
    rng = np.random.default_rng(seed)
    axes = 2 + seed % 2
    low, high = [(3, 9), (3, 9), (270, 420), (42, 60)][seed % 4]
    shape = tuple(rng.integers(low, high, axes))
    method = "--method jacobi" if seed % 3 == 0 else "--method multigrid"
    assert_blocks_change_nothing(
        anyrank,
        [*random_problem(rng, shape), method, "--iterations 3"],
        rng.choice(CUTS[axes], 2, replace=False),
    )


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize("shape", [(301, 530), (9, 14), (37, 140, 150), (7, 5, 6)], ids=str)
@pytest.mark.parametrize("source", ["constant", "array"])
def test_deep_halos(anyrank, shape, source, precision):
    rng = np.random.default_rng(1)
    start = ["--initial", rng.normal(size=shape), "--top 1 --method jacobi --iterations 29"]
    rhs = ["--rhs", rng.normal(size=shape)] if source == "array" else ["--rhs 3 --omega 0.9"]
    assert_blocks_change_nothing(
        anyrank, [*start, *rhs, f"--precision {precision}"], CUTS[len(shape)][:3]
    )


@pytest.mark.parametrize("grid", ["700x650", "513x900", "3x40000", "41x12"])
def test_fused_transfers(anyrank, grid):
    problem = f"--grid {grid} --rhs 1 --left robin:2,1 --top neumann --iterations 3"
    assert_blocks_change_nothing(anyrank, [problem], ["2x2", "5x1", "1x3"])


@pytest.mark.parametrize("shape", ["210x260", "41x12", "33x40x130"])
def test_fused_kernels_with_coefficients(anyrank, shape):
    problem = f"--coefficient gen:lognormal,shape={shape} --rhs 1 --method multigrid --iterations 2"
    assert_blocks_change_nothing(anyrank, [problem], CUTS[shape.count("x") + 1][::2])


@pytest.mark.parametrize(
    ("grid", "cut"), [("3300x3200", "2x2"), ("4000x3001", "3x1"), ("330x270x300", "2x1x2")]
)
@pytest.mark.parametrize(
    "operator",
    [
        "--grid {} --top 1",
        "--grid {} --left periodic --right periodic",
        "--coefficient gen:lognormal,shape={}",
    ],
)
def test_shares_large_enough_for_a_gpu_to_overlap(gpu, grid, cut, operator):
    problem = f"poisson {operator.format(grid)} --rhs 1 --method multigrid --iterations 2"
    many = gpu.run(problem, f"--decomposition {cut}", ranks=blocks_in(cut), output=None)
    assert many.bits == gpu.run(problem, output=None).bits


@pytest.mark.parametrize(
    ("grid", "ranks", "parts"),
    [
        ("64x64", 4, [2, 2]),
        ("64x64", 3, [1, 3]),
        ("900x30", 4, [4, 1]),
        ("30x900", 4, [1, 4]),
        ("30x30x30", 4, [1, 2, 2]),
        ("200", 5, [5]),
        ("64x64 --decomposition slabs", 4, [1, 4]),
    ],
)
def test_auto_makes_the_halos_smallest(cpu, grid, ranks, parts):
    assert (
        cpu.run(f"poisson --method multigrid --rhs 1 --grid {grid}", ranks=ranks).report[
            "decomposition"
        ]
        == parts
    )


@pytest.mark.parametrize(
    "grid",
    [
        "40x37x5",
        "3x50x9",
        "50x3x9",
        "20x21x70",
        "9x10x200",
        "300x7",
        "3x300",
        "5x40",
        "130",
        "3x3x3",
    ],
)
@pytest.mark.parametrize("faces", ["--left 1", "--top periodic --bottom periodic --centering cell"])
def test_a_direct_solve_on_pencils_of_any_shape(anyrank, grid, faces):
    shape = "x".join(reversed(grid.split("x")))
    problem = f"poisson --rhs gen:uniform,shape={shape} {faces if 'x' in grid else ''}"
    first = anyrank.assert_same_bits_everywhere(problem, ranks=(2, 4, 5))
    assert first.result["method"] == "direct"
    cut = "x".join(["2", "2", "1"][: grid.count("x") + 1]) if "x" in grid else "4"
    assert anyrank.run(problem, "--decomposition", cut, ranks=4).bits == first.bits


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("2x2", "makes 4 blocks, but there are 3 ranks"),
        ("1x1x3", "cuts z, but the grid is 2-D"),
        ("3x0", "as in 4x2"),
        ("pencils", "auto, slabs"),
    ],
)
def test_bad_decompositions(cpu, option, words):
    assert words in cpu.refuse(f"poisson --grid 9x9 --decomposition {option}", ranks=3)

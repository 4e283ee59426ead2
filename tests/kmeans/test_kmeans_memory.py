"""Bounds, streaming and narrow types save time or memory, and change no bit."""

import numpy as np
import pytest
from harness import assert_equal
from sklearn.cluster import kmeans_plusplus
from test_kmeans import blobs, hard_data, squared_distances

KINDS = ["plain", "exact ties", "duplicates", "large offset", "mixed scales", "outliers"]
KINDS += ["a dominant column", "heavy tails"]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    n, d, k = rng.integers(2500, 5000), rng.choice([2, 7, 16, 45, 140]), rng.choice([6, 40, 270])
    points, _ = hard_data(kind, rng, n, d, k)
    if kind == "duplicates":
        points = points[rng.integers(n // 7, size=n)]
    words = [f"-k {k} --seed {seed} --init {rng.choice(['kmeans++', 'random', 'first'])}"]
    if rng.random() < 0.3:
        words.append("--standardize")
    elif rng.random() < 0.3 and kind != "exact ties":
        words.append("--metric cosine")
    weights = rng.integers(3, size=n) * rng.random(n) if rng.random() < 0.3 else None
    return points.astype(rng.choice(["f4", "f8"])), weights, words


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
def test_no_way_of_running_changes_a_bit(anyrank, seed):
    points, weights, words = random_problem(seed)
    problem = ["kmeans", anyrank.save(points), *words]
    if weights is not None:
        problem += ["--weights", anyrank.save(weights)]
    plain = anyrank.run(*problem, "--iterations 14 --bounds off --filter off --backend cpu")
    limit = f"--memory-limit {points.nbytes // 4}"
    anyrank.run(*problem, "--iterations 6 --bounds on --checkpoint c.h5", ranks=2)
    for options, ranks in [
        ("--bounds on --filter on", 1),
        ("--bounds on", 3),
        (limit, 1),
        (f"{limit} --bounds on --filter on", 2),
        ("--bounds on --checkpoint c.h5", 5),
    ]:
        out = anyrank.run(*problem, "--iterations 14", options, ranks=ranks)
        assert out.bits == plain.bits, options
        assert_equal(out["history"], plain["history"])
        assert out.result["streamed"] == (limit in options)


@pytest.mark.parametrize("options", ["", "--standardize", "--metric cosine", "--precision f64"])
@pytest.mark.parametrize(("narrow", "wide"), [("f2", "f4"), ("u1", "f8"), ("i1", "f8")])
@pytest.mark.slow
def test_narrow_points_give_the_bits_of_their_wide_copy(anyrank, narrow, wide, options):
    points = (blobs(8, 3001, 37, 30) * 6 + (120 if narrow == "u1" else 0)).astype(narrow)
    options += " -k 70 --iterations 8 --distances"
    expected = anyrank.run("kmeans", points.astype(wide), options, "--backend cpu")
    for more, ranks in ("", 1), ("--filter on --bounds on", 3), ("--memory-limit 60K", 1):
        out = anyrank.run("kmeans", points, options, more, ranks=ranks)
        assert out.bits == expected.bits, more
        assert_equal(out["distances"], expected["distances"])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.slow
def test_shards_larger_than_the_limit_are_streamed(anyrank, ranks):
    points = blobs(9, 12000, 48, 40, "f2")
    (anyrank.folder / "shards").mkdir()
    for i, part in enumerate(np.split(points, [1000, 1001, 5000, 9999])):
        np.save(anyrank.folder / "shards" / f"part-{i}.npy", part)
    options = "-k 64 --metric cosine --nearest 2 --exemplars --tol-inertia 1e-3"
    expected = anyrank.run("kmeans", points.astype("f4"), options)
    out = anyrank.run(
        "kmeans shards/*.npy", options, f"--memory-limit {points.nbytes // 10}", ranks=ranks
    )
    assert (out.result["streamed"], expected.result["streamed"]) == (True, False)
    assert out.bits == expected.bits
    for name in "nearest_labels", "nearest_distances", "exemplars":
        assert_equal(out[name], expected[name])


def test_a_bad_value_in_a_streamed_file_is_named(anyrank):
    points = blobs(10, 4000, 8, 4, "f4")
    points[3210, 5] = np.inf
    assert "3210" in anyrank.refuse("kmeans", points, "-k 4 --memory-limit 30K", ranks=2)


@pytest.mark.parametrize(("d", "k"), [(2, 40), (30, 200)])
def test_seeding_is_as_good_as_scikit_learns(anyrank, d, k):
    points = blobs(11, 6000, d, k) * (5 if d == 2 else 1)
    source, seeds = anyrank.save(points), range(4)
    ours = [
        anyrank.run("kmeans", source, f"-k {k} --iterations 0 --seed {seed}").result["inertia"]
        for seed in seeds
    ]
    theirs = [
        squared_distances(points, kmeans_plusplus(points, k, random_state=seed)[0]).min(1).sum()
        for seed in seeds
    ]
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_streamed_files_are_checked_like_others(anyrank):
    points = blobs(12, 4000, 8, 4)
    np.savez(anyrank.folder / "a.npz", x=points)
    problem = "kmeans a.npz -k 4 --memory-limit 30K"
    assert anyrank.run(problem, ranks=2).result["streamed"]
    damaged = bytearray((anyrank.folder / "a.npz").read_bytes())
    damaged[damaged.index(points[2000].tobytes())] ^= 1
    (anyrank.folder / "a.npz").write_bytes(damaged)
    assert "CRC" in anyrank.refuse(problem, ranks=2)
    narrowed = ["kmeans", points * 1e-60, "-k 4 --precision f32 --strict"]
    assert anyrank.refuse(*narrowed, "--memory-limit 30K").endswith(anyrank.refuse(*narrowed)[-30:])

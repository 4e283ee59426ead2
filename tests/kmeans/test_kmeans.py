"""k-means against known answers, scikit-learn and exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from harness import ROOT, assert_close, public_data
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

DIGITS = ROOT / "inputs" / "digits.h5"


def blobs(seed, n, d, k, dtype=np.float64):
    rng = np.random.default_rng(seed)
    return (3 * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(
        dtype
    )


def squared_distances(points, centroids):
    return ((points[:, None].astype(float) - centroids[None]) ** 2).sum(axis=2)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("points", "start", "centroids", "inertia"),
    [
        ([0, 1, 2], [0, 2], [0.5, 2], 0.5),
        ([0, 1, 10, 12], [0, 10, 100], [0.5, 10, 12], 0.5),
        ([4, 0, 4, 4, 1], [7, 6, 0], [4, 0, 1], 0),
    ],
)
def test_small_cases(anyrank, ranks, points, start, centroids, inertia):
    out = anyrank.run("kmeans", points, "--init", start, "--tol 0", ranks=ranks)
    assert out["centroids"].ravel().tolist() == centroids
    assert out.result["inertia"] == inertia
    assert out.report["stop"] == "converged"


def test_a_tie_goes_to_the_lowest_index(anyrank):
    out = anyrank.run("kmeans", [0, 1, 2], "--init", [0, 2], "--tol 0")
    assert (out["labels"].tolist(), out.report["iterations"]) == ([0, 0, 1], 2)
    assert out["labels"].dtype == np.int32
    assert out["history"].tolist() == [[1, 3, 0.25], [2, 0, 0]]


def test_more_ranks_than_points(anyrank):
    points = [0, 1, 10, 11, 20, 21]
    out = anyrank.run("kmeans", points, "--init", [0, 10, 20], "--tol 0", ranks=8)
    assert (out["centroids"].ravel().tolist(), out.result["inertia"]) == ([0.5, 10.5, 20.5], 1.5)
    assert "only 6 points" in anyrank.refuse("kmeans", points, "-k 7", ranks=8)


@pytest.mark.parametrize("ranks", [1, 3])
def test_too_few_distinct_points_warn(anyrank, ranks):
    out = anyrank.run("kmeans", [5, 5, 5, 5], "--init", [5, 9], "--tol 0", ranks=ranks)
    assert (out.result["inertia"], out.result["counts"]) == (0, [4, 0])
    assert out.stderr.count("clusters is empty") == 1


@pytest.mark.parametrize("ranks", [1, 3])
def test_weights(anyrank, ranks):
    out = anyrank.run(
        "kmeans",
        [0, 1, 10, 12],
        "--weights",
        [1, 3, 1, 1],
        "--init",
        [0, 10],
        "--tol 0",
        ranks=ranks,
    )
    assert (out["centroids"].ravel().tolist(), out.result["inertia"]) == ([0.75, 11], 2.75)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("use_filter", ["on", "off"])
def test_a_large_offset_costs_no_digits(anyrank, ranks, use_filter):
    half = 1e5 + np.array([0, 0.25, 1, 1.25])
    start = np.float32([-1e5, -1e5 - 1, 1e5, 1e5 + 1])
    out = anyrank.run(
        "kmeans",
        np.float32([*half, *-half]),
        "--init",
        start,
        f"--tol 0 --filter {use_filter}",
        ranks=ranks,
    )
    assert out["centroids"].ravel().tolist() == [-100000.125, -100001.125, 100000.125, 100001.125]
    assert (out.result["inertia"], out.report["precision"]) == (0.125, "f32")


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.slow
def test_twenty_million_terms_sum_exactly(anyrank, ranks):
    out = anyrank.run(
        "kmeans", np.tile(np.float32([-1, 1]), 10**7), "-k 1 --init first", ranks=ranks
    )
    assert (out["centroids"].item(), out.result["inertia"]) == (0, 2e7)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "unit"), [("f4", 1e20), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)]
)
def test_squares_out_of_range_are_rescaled(anyrank, ranks, dtype, unit):
    points = (unit * np.array([-2, -3, 2, 3])).astype(dtype)
    out = anyrank.run("kmeans", points, "--init", points[::2], "--tol 0 --distances", ranks=ranks)
    assert_close(out["centroids"].ravel(), [-2.5 * unit, 2.5 * unit], rtol=1e-7)
    assert_close(out["distances"], [0.5 * unit] * 4, rtol=1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("name", "inertia"),
    [("s1", 8.9176500067e12), ("a3", 28937415100), ("unbalance", 2.1449206285e11)],
)
def test_public_sets_from_their_class_means(anyrank, ranks, name, inertia):
    points = np.loadtxt(public_data(f"points/{name}.data"))
    classes = np.loadtxt(public_data(f"points/{name}.labels0"))
    start = np.array([points[classes == c].mean(axis=0) for c in np.unique(classes)])
    out = anyrank.run("kmeans", points, "--init", start, "--tol 0", ranks=ranks)
    assert_close(out.result["inertia"], inertia, rtol=1e-10)


@pytest.mark.parametrize("ranks", [1, 3])
def test_colours_and_iris(anyrank, ranks):
    colours = f"{public_data('points/color17695.bin')}:f32,cols=9,offset=8"
    out = anyrank.run("kmeans", colours, "-k 4 --init first --tol 0 --precision f64", ranks=ranks)
    assert_close(out.result["inertia"], 96237.906128, atol=1e-6)
    out = anyrank.run("kmeans", public_data("points/iris.h5"), "-k 3 --n-init 20", ranks=ranks)
    assert_close(out.result["inertia"], 78.9408, atol=1e-4)


@pytest.mark.parametrize(
    ("d", "k", "tol"), [(1, 4, 0), (3, 10, 1e-4), (7, 5, 1e-2), (11, 9, 1e-4), (68, 70, 0)]
)
def test_follows_scikit_learn(anyrank, d, k, tol):
    points = blobs(d, 3000, d, k)
    weights = np.random.default_rng(d).random(3000) if d in (3, 68) else None
    peer = KMeans(k, init=points[:k], n_init=1, tol=tol).fit(points, sample_weight=weights)
    weighing = [] if weights is None else ["--weights", weights]
    out = anyrank.run("kmeans", points, f"-k {k} --init first --tol {tol}", *weighing, ranks=2)
    assert out.report["iterations"] == peer.n_iter_
    assert np.array_equal(out["labels"], peer.labels_)
    assert np.array_equal(out["counts"], np.bincount(peer.labels_))
    assert_close(out["centroids"], peer.cluster_centers_, atol=1e-12)
    assert_close(out.result["inertia"], peer.inertia_, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_centroid_is_the_exact_mean_beside_huge_outliers(anyrank, dtype):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(400, 3)) * 10.0 ** rng.integers(-12, 3, size=(400, 3))).astype(dtype)
    points[:2, 0] = 1e15, -1e15
    weights = rng.random(400).astype(dtype)
    weights[1] = weights[0]
    out = anyrank.run("kmeans", points, "-k 1 --weights", weights, ranks=3)
    exact = [Fraction(float(w)) for w in weights]
    means = [
        sum(w * Fraction(float(x)) for w, x in zip(exact, column, strict=True)) / sum(exact)
        for column in points.T
    ]
    assert out["centroids"][0].tolist() == np.array([float(m) for m in means], dtype).tolist()


@pytest.mark.parametrize(
    "problem",
    [
        pytest.param("gen:blobs,n=70001,d=4,k=9 -k 9 --precision f32", marks=pytest.mark.slow),
        pytest.param(
            "gen:blobs,n=5003,d=37,k=60 -k 60 --standardize --n-init 2", marks=pytest.mark.slow
        ),
        pytest.param(
            "gen:blobs,n=30001,d=150,k=20 -k 20 --precision f32 --metric cosine --seed 5",
            marks=pytest.mark.slow,
        ),
        "gen:discs,n=9001 -k 4 --init random --weights gen:uniform,shape=9001 --tol-labels 0.001",
    ],
)
def test_same_bits_everywhere(anyrank, problem):
    anyrank.assert_same_bits_everywhere("kmeans", problem)


def hard_data(kind, rng, n, d, k):
    points = rng.normal(size=(n, d))
    centroids = rng.normal(size=(k, d))
    if kind == "exact ties":
        points, centroids = np.round(points), np.round(centroids)
    elif kind == "duplicate centroids":
        centroids = centroids[rng.integers(max(k // 8, 1), size=k)]
    elif kind == "large offset":
        points, centroids = points + 1e6, centroids + 1e6
    elif kind == "mixed scales":
        scales = 10.0 ** rng.integers(-6, 7, size=d)
        points, centroids = points * scales, centroids * scales
    elif kind == "outliers":
        points[5] *= 1e11
        centroids[k // 2] *= 1e7
    elif kind == "a dominant column":
        points[:, d // 2] *= k
        centroids[:, d // 2] *= k
    elif kind == "heavy tails":
        points *= rng.lognormal(0, 4, (n, 1))
        centroids *= rng.lognormal(0, 4, (k, 1))
    elif kind == "many near-ties":
        centroids = centroids[0] + 1e-6 * centroids
    return points, centroids


@pytest.mark.parametrize(
    "kind",
    [
        "exact ties",
        "duplicate centroids",
        "large offset",
        "mixed scales",
        "outliers",
        "a dominant column",
        "heavy tails",
        "many near-ties",
    ],
)
@pytest.mark.parametrize(
    ("d", "k", "dtype"), [(5, 300, "f4"), (33, 700, "f8"), (100, 130, "f4"), (200, 257, "f4")]
)
def test_the_filter_changes_no_label(anyrank, kind, d, k, dtype):
    points, centroids = (
        a.astype(dtype) for a in hard_data(kind, np.random.default_rng(d), 1500, d, k)
    )
    problem = ["kmeans", anyrank.save(points), "--init", anyrank.save(centroids), "--iterations 0"]
    labels = anyrank.run(*problem, "--filter on")["labels"]
    assert np.array_equal(labels, anyrank.run(*problem, "--filter off")["labels"])
    squares = squared_distances(points[:200], centroids)
    assert_close(
        squares[np.arange(200), labels[:200]], squares.min(axis=1), rtol=d * np.finfo(dtype).eps
    )


def test_the_filter_with_very_many_centroids(anyrank):
    problem = (
        "kmeans gen:blobs,n=900,d=9,k=5 --init gen:blobs,n=40000,d=9,k=5,seed=1 --iterations 0"
    )
    assert anyrank.run(problem, "--filter on").bits == anyrank.run(problem, "--filter off").bits


@pytest.mark.parametrize("source", ["digits", "a3", "sampled"])
@pytest.mark.slow
def test_seeding_is_as_good_as_scikit_learns(cpu, source):
    if source == "digits":
        points, k = cpu.read(DIGITS).astype(float), 10
    elif source == "a3":
        points, k = np.loadtxt(public_data("points/a3.data")), 50
    else:
        points, k = blobs(0, 70000, 6, 30), 30
    path = cpu.save(points)
    ours = [
        cpu.run("kmeans", path, f"-k {k} --seed {seed}", output=None).result["inertia"]
        for seed in range(20)
    ]
    with threadpool_limits(1):  # its threads spin, and the cores are shared
        theirs = [KMeans(k, n_init=1, random_state=seed).fit(points).inertia_ for seed in range(20)]
    assert len(set(ours)) > 1
    assert np.median(ours) <= 1.02 * np.median(theirs)


def test_random_rows_are_distinct(anyrank):
    out = anyrank.run("kmeans", np.arange(50.0), "-k 50 --init random --iterations 0", ranks=3)
    assert sorted(out["centroids"].ravel()) == list(range(50))


def test_standardising(anyrank):
    points = blobs(1, 2000, 4, 5) * [1, 1e3, 1e-3, 0] + [0, 1e6, 5, 7]
    deviations = np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    scaled = (points - points.mean(axis=0)) / deviations
    peer = KMeans(5, init=scaled[:5], n_init=1).fit(scaled)
    out = anyrank.run("kmeans", points, "--init", points[:5], "--standardize", ranks=3)
    assert np.array_equal(out["labels"], peer.labels_)
    assert_close(
        out["centroids"], peer.cluster_centers_ * deviations + points.mean(axis=0), rtol=1e-11
    )
    assert_close(out.result["inertia"], peer.inertia_, rtol=1e-9)


def test_cosine(anyrank):
    points = blobs(2, 1000, 5, 4) * np.random.default_rng(0).lognormal(0, 9, size=(1000, 1))
    out = anyrank.run("kmeans", points, "-k 4 --metric cosine --tol 0", ranks=2)
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    sums = np.array([directions[out["labels"] == c].sum(axis=0) for c in range(4)])
    assert np.array_equal(out["labels"], (directions @ out["centroids"].T).argmax(axis=1))
    assert_close(out["centroids"], sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-14)


@pytest.mark.parametrize("options", ["", "--standardize", "--standardize --metric cosine"])
def test_a_model_labels_as_its_fit_did(anyrank, options):
    points = blobs(3, 900, 6, 7, np.float32) * 100 + 40
    fit = anyrank.run("kmeans", points, "-k 7 --distances", options, output="model.h5")
    new = anyrank.run("kmeans", points[100:103], "--model model.h5 --distances", ranks=2)
    assert np.array_equal(new["labels"], fit["labels"][100:103])
    assert np.array_equal(new["distances"], fit["distances"][100:103])
    assert np.array_equal(new["centroids"], fit["centroids"])
    assert_close((fit["distances"].astype(float) ** 2).sum(), fit.result["inertia"], rtol=1e-6)


def test_stop_rules(anyrank):
    problem = "kmeans gen:blobs,n=5000,d=2,k=9 -k 9 --init first"
    changed = anyrank.run(problem, "--tol 0")["history"][:, 1]
    assert (
        anyrank.run(problem, "--tol-labels 0.01").report["iterations"]
        == np.argmax(changed <= 50) + 1
    )
    capped = anyrank.run(problem, "--tol 0 --max-iter 2", status=3)
    assert capped.report["stop"] == "max_iterations"
    assert np.array_equal(capped["counts"], np.bincount(capped["labels"]))
    fixed = anyrank.run(problem, "--iterations 2")
    assert (fixed.report["stop"], fixed.bits) == ("iterations", capped.bits)


def test_a_row_number_column_is_pointed_out(cpu):
    points = np.column_stack([np.arange(1, 101), blobs(0, 100, 2, 3)])
    assert "column 1 of the 3" in cpu.run("kmeans", points, "-k 3").stderr
    assert "warning" not in cpu.run("kmeans", points, "-k 3 --exclude 1").stderr


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([[0, 1, np.nan, 3], "-k 2"], "row 2"),
        ([[[0, 1], [2, 3], [4, -np.inf]], "-k 2"], "row 2, column 1"),
        ([[0, 1, 2], "-k 2 --weights", [1, 1, -1]], "not negative, but row 2"),
        ([[0, 1, 2], "-k 2 --weights", [1, 1]], "one weight for each"),
        ([[[0, 1], [2, 3]], "--init", [[0, 1, 2]]], "2 columns"),
        ([[[1, 1], [0, 0]], "-k 1 --metric cosine"], "row 1"),
        ([np.zeros((2, 2, 2)), "-k 1"], "2 x 2 x 2"),
    ],
)
def test_bad_input(anyrank, ranks, arguments, words):
    assert words in anyrank.refuse("kmeans", *arguments, ranks=ranks)


def test_data_that_will_not_fit(anyrank):
    assert "ranks" in anyrank.refuse("kmeans gen:blobs,n=1e10,d=1000,k=2 -k 2", status=1, ranks=2)


@pytest.mark.large
def test_more_than_2_to_the_31_coordinates(anyrank):
    points = np.zeros((8_388_610, 256), np.float32)
    points[-1] = 1
    assert anyrank.run("kmeans", points, "--init", points[-2:], output=None).result["counts"] == [
        8388609,
        1,
    ]


@pytest.mark.large
def test_fifty_million_points_on_discs(anyrank):
    centres = np.float32([[40, 40, 60, 60], [40, 60, 60, 40], [60, 40, 40, 60], [60, 60, 40, 40]])
    runs = anyrank.read("gen:discs,n=5e7 --precision f32").reshape(4, -1, 4)
    out = anyrank.run("kmeans gen:discs,n=5e7 --precision f32 --tol 0 --init", centres)
    assert_close(out.result["inertia"], 81 * 5e7, rtol=1e-3)
    assert_close(out["centroids"], runs.mean(axis=1, dtype=float), atol=np.spacing(np.float32(60)))


@pytest.mark.alone
def test_more_threads_than_the_blas_was_built_for(cpu):
    problem = "kmeans gen:blobs,n=2e5,d=24,k=64 -k 64 --init first --iterations 1 --filter on --precision f32"
    assert cpu.run(problem, "--threads 300").bits == cpu.run(problem, "--threads 2").bits

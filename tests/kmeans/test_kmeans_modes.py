"""Neighbours, the tree, size limits, batches, quantisers and sparse points."""

import numpy as np
import pytest
import scipy.sparse as sp
from harness import assert_close, assert_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

RANKS = pytest.mark.parametrize("ranks", [1, 3])
PRECISIONS = pytest.mark.parametrize("dtype", ["float32", "float64"])


@PRECISIONS
@pytest.mark.parametrize(("d", "k", "nearest"), [(20, 130, 16), (64, 700, 8), (200, 1100, 3)])
def test_filtered_neighbours_are_those_of_direct_differences(anyrank, dtype, d, k, nearest):
    rng = np.random.default_rng(d)
    points = (rng.normal(size=(1500, d)) * np.exp(rng.normal(size=(1500, 1)))).astype(dtype)
    centroids = points[rng.permutation(1500)[:k]]
    centroids[-100:] = centroids[0]  # more ties than any list holds
    job = ["kmeans", points, "--init", centroids, f"--iterations 0 --nearest {nearest}"]
    found, direct = anyrank.run(*job, "--filter on", ranks=2), anyrank.run(*job, "--filter off")
    for name in "nearest_labels", "nearest_distances", "counts":
        assert_equal(found[name], direct[name])
    assert_close(found["nearest_distances"], np.sort(cdist(points, centroids))[:, :nearest], 1e-5)


def test_neighbours_of_narrow_and_streamed_points(anyrank):
    points = np.random.default_rng(0).integers(256, size=(3000, 40), dtype="u1")
    job = ["kmeans", points, "-k 200 --iterations 2 --nearest 4 --all-distances --precision f32"]
    found = anyrank.run(*job, "--filter on --memory-limit 100K")
    assert_equal(found["nearest_distances"], np.sort(found["all_distances"])[:, :4])


@PRECISIONS
@pytest.mark.parametrize(("d", "k"), [(1, 2050), (2, 2500), (3, 4100), (4, 8200)])
def test_the_tree_changes_no_label(anyrank, dtype, d, k):
    rng = np.random.default_rng(k)
    points = np.round(rng.standard_t(3, size=(9000, d)), 3 if d == 1 else 1).astype(dtype)
    job = ["kmeans", points, f"-k {k} --init random --iterations 3 --distances"]
    found = anyrank.run(*job, ranks=3)
    assert found.bits == anyrank.run(*job, "--filter off").bits
    assert_close(found["distances"], KDTree(found["centroids"]).query(points)[0], atol=1e-5)


@RANKS
@pytest.mark.parametrize("seed", range(3))
def test_a_size_limit_on_four_points(anyrank, ranks, seed):
    labels = anyrank.run(
        "kmeans", [0.0, 1, 2, 10], f"-k 2 --max-size 2 --seed {seed}", ranks=ranks
    )["labels"]
    assert labels[0] == labels[1] != labels[2] == labels[3]


@pytest.mark.parametrize("most", [50, 55])
@pytest.mark.parametrize("more", ["", "--precision f32 --metric cosine --filter on"])
def test_a_size_limit_holds_and_costs_little(anyrank, most, more):
    job = "kmeans gen:topics,n=5000,d=24,k=300 -k 100", more
    limited = anyrank.assert_same_bits_everywhere(*job, f"--max-size {most}", ranks=(3,))
    plain = anyrank.run(*job)
    assert_equal(limited["counts"], np.bincount(limited["labels"], minlength=100))
    assert limited["counts"].max() <= most < plain["counts"].max()
    assert limited.result["inertia"] < {50: 1.08, 55: 1.03}[most] * plain.result["inertia"]


def test_limited_labels_are_near_the_best_assignment(anyrank):
    rng = np.random.default_rng(0)
    points, centroids = rng.normal(size=(600, 5)), 0.8 * rng.normal(size=(30, 5))
    costs = np.repeat(cdist(points, centroids, "sqeuclidean"), 22, axis=1)
    found = anyrank.run("kmeans", points, "--init", centroids, "--iterations 0 --max-size 22")
    assert found["counts"].max() == 22
    assert 1 <= found.result["inertia"] / costs[linear_sum_assignment(costs)].sum() < 1.1


def test_a_size_limit_parts_equal_points(anyrank):
    points = np.vstack([np.zeros((150, 2)), np.random.default_rng(0).normal(size=(50, 2))])
    assert_equal(anyrank.run("kmeans", points, "-k 20 --max-size 10", ranks=2)["counts"], [10] * 20)


OUTPUTS = "--distances --nearest 2 --all-distances --exemplars"
OF_POINTS = {"labels", "distances", "all_distances", "nearest_labels", "nearest_distances"}


def assert_part(whole, lone, i, axis):
    for name in lone.datasets.keys() - {"history"}:
        assert_equal(np.take(whole[name], i, axis if name in OF_POINTS else 0), lone[name])
    steps = lone.report["iterations"]
    assert_equal(whole["history"][i, :steps], lone["history"])
    assert_equal(whole["problems"][i], [steps, lone.result["inertia"]])


@pytest.mark.parametrize("ranks", [1, 3, 5])
@pytest.mark.parametrize("more", ["--n-init 2", "--standardize --init random", "--max-size 30"])
def test_a_batch_equals_its_lone_runs(anyrank, ranks, more):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(4, 150, 3)), rng.random((4, 150))
    points[2] = np.round(points[2] / 2)  # so that clusters empty
    whole = anyrank.run(
        "kmeans", points, "--weights", weights, "--batch -k 7", more, OUTPUTS, ranks=ranks
    )
    for i in range(4):
        assert_part(
            whole,
            anyrank.run("kmeans", points[i], "--weights", weights[i], "-k 7", more, OUTPUTS),
            i,
            0,
        )
    assert_close(whole.result["inertia"], whole["problems"][:, 1].sum(), 1e-14)


@RANKS
@pytest.mark.parametrize(
    ("dtype", "parts", "width", "k"), [("f4", 35, 3, 6), ("u1", 3, 3, 9), ("f4", 2, 260, 256)]
)
def test_subspaces_equal_their_lone_runs(anyrank, ranks, dtype, parts, width, k):
    points = (99 * np.random.default_rng(0).random((400, parts * width))).astype(dtype)
    whole = anyrank.run(
        "kmeans", points, f"--subspaces {parts} -k {k}", OUTPUTS, ranks=ranks, output="pq.h5"
    )
    assert whole["centroids"].shape == (parts, k, width) and whole.result["k"] == k
    for i in 0, parts - 1:
        assert_part(
            whole,
            anyrank.run("kmeans", points[:, i * width : (i + 1) * width], f"-k {k}", OUTPUTS),
            i,
            1,
        )
    assert_equal(
        anyrank.run("kmeans", points[:50], "--model pq.h5", ranks=ranks)["labels"],
        whole["labels"][:50],
    )


def test_a_quantiser_matches_columns_by_name(cpu):
    table = np.random.default_rng(0).random((40, 4))
    np.savetxt(cpu.folder / "a.csv", table, delimiter=",", header="a,b,c,d", comments="")
    np.savetxt(cpu.folder / "b.csv", table[:, ::-1], delimiter=",", header="d,c,b,a", comments="")
    fitted = cpu.run("kmeans a.csv --subspaces 2 -k 3", output="pq.h5")
    assert_equal(cpu.run("kmeans b.csv --model pq.h5")["labels"], fitted["labels"])


@RANKS
@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((20, 10), "-k 2 --subspaces 3", "does not divide the 10 columns"),
        ((20, 10), "-k 2 --batch", "problems x points x columns"),
        ((4, 20, 10), "-k 2 --batch --subspaces 2", "does not go together with --batch"),
        ((20, 10), "-k 2:4 --subspaces 2", "a range of k"),
        ((20, 10), "-k 2 --subspaces 2 --labels-out a.csv", "name a .npy file"),
        ((4, 20, 10), "-k 21 --batch", "problem 0: -k is 21"),
        ((20, 10), "-k 3 --max-size 6", "at least 7"),
        ((20, 10), "-k 3 --max-size 9 --sample 10", "does not go together"),
    ],
)
def test_what_does_not_go_together(cpu, ranks, shape, options, cause):
    assert cause in cpu.refuse(
        "kmeans", np.random.default_rng(0).random(shape), options, ranks=ranks
    )


def test_a_batch_names_the_problem_that_is_wrong(cpu):
    points = np.random.default_rng(0).random((5, 20, 2))
    points[3] = 1
    assert (
        cpu.run("kmeans", points, "--batch -k 2", ranks=3)
        .report["warnings"][0]
        .startswith("problem 3: 1 of")
    )
    points[4, 7, 1] = np.nan
    assert "problem 4: " in cpu.refuse("kmeans", points, "--batch -k 2", ranks=3)


def texts(folder, dtype="float64"):
    """Short rows of length 1, so that most pairs share no column and tie but for rounding."""
    rng = np.random.default_rng(0)
    words = (rng.zipf(1.2, (700, 6)) + 40 * rng.integers(5, size=(700, 1))) % 900
    counts = sp.csr_array(
        (rng.random(4200), (np.repeat(np.arange(700), 6), words.ravel())), (700, 900)
    )
    points = sp.csr_array(counts / np.sqrt((counts**2).sum(axis=1))[:, None]).astype(dtype)
    sp.save_npz(folder / "texts.npz", points)
    return points


@pytest.mark.parametrize(
    "more",
    ["", "--metric cosine", "--standardize", "--sample 300", "--weights gen:uniform,shape=700"],
)
def test_sparse_points_get_the_labels_of_their_dense_copy(anyrank, more):
    points = texts(anyrank.folder)
    sparse = anyrank.assert_same_bits_everywhere(
        "kmeans texts.npz -k 19 --init first", more, OUTPUTS, ranks=(3,)
    )
    dense = anyrank.run("kmeans", points.toarray(), "-k 19 --init first", more, OUTPUTS)
    for name in "labels", "centroids", "history":
        assert_equal(sparse[name], dense[name])
    for name in "distances", "all_distances", "nearest_distances":
        assert_close(sparse[name], dense[name], atol=1e-12)


@PRECISIONS
def test_sparse_seeding_is_as_good_as_scikit_learns(anyrank, dtype):
    points = texts(anyrank.folder, dtype)
    found = anyrank.assert_same_bits_everywhere("kmeans texts.npz -k 12 --n-init 3", ranks=(3,))
    narrow = sp.csr_matrix(
        (points.data, points.indices.astype("i4"), points.indptr.astype("i4")), points.shape
    )
    assert (
        found.result["inertia"] < 1.02 * KMeans(12, n_init=3, random_state=0).fit(narrow).inertia_
    )
    exact = cdist(points.toarray(), found["centroids"], "sqeuclidean")
    assert_close(found.result["inertia"], exact.min(axis=1).sum(), 1e-6)


def test_sparse_points_take_memory_by_their_entries(anyrank):
    rng, rows = np.random.default_rng(0), 200_000
    points = sp.csr_array((rng.random(rows), rng.integers(50_000, size=rows), np.arange(rows + 1)))
    sp.save_npz(anyrank.folder / "wide.npz", points)
    found = anyrank.run("kmeans wide.npz -k 3 --iterations 2 --profile")
    assert found.report["busiest"]["peak_bytes"] < 1e8 and found["counts"].sum() == rows
    points.data[77] = np.inf
    sp.save_npz(anyrank.folder / "wide.npz", points)
    assert "77" in anyrank.refuse("kmeans wide.npz -k 3")


def test_a_size_limit_in_a_plane_costs_little(anyrank):
    """Prices must spread from the dense middle over many clusters."""
    job = "kmeans", np.random.default_rng(0).normal(size=(20000, 2)), "-k 200 --init first"
    limited, plain = (anyrank.run(*job, "--iterations 20", how) for how in ("--max-size 110", ""))
    assert limited["counts"].max() <= 110
    assert limited.result["inertia"] < 1.2 * plain.result["inertia"]

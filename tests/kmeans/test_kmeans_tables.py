"""k-means on tables as analysts have them: ids, gaps, names, several k, and the files it writes."""

import csv

import h5py
import numpy as np
import pytest
from harness import assert_close, assert_equal
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score
from test_kmeans import blobs, squared_distances

SIX = [0, 1, 10, 11, 20, 21]


def write_table(anyrank, name, header, rows):
    with open(anyrank.folder / name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def read_table(anyrank, name):
    with open(anyrank.folder / name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_sweep_keeps_the_best_k(anyrank, ranks):
    out = anyrank.run("kmeans", SIX, "-k 2:3 --n-init 10", ranks=ranks)
    assert out.result["k"] == 3
    assert_close(out["sweep"][1], [3, 1.5, 400, 0.1], rtol=1e-14)
    assert out.bits == anyrank.run("kmeans", SIX, "-k 3 --n-init 10").bits


def test_a_sweep_has_the_scores_of_scikit_learn(anyrank):
    points = blobs(1, 900, 6, 5)
    source = anyrank.save(points)
    sweep = anyrank.run("kmeans", source, "-k 2:8:3", ranks=3)["sweep"]
    assert sweep[:, 0].tolist() == [2, 5, 8]
    for k, *scores in sweep:
        out = anyrank.run("kmeans", source, f"-k {k:.0f}")
        labels = out["labels"]
        assert_close(
            scores,
            [
                out.result["inertia"],
                calinski_harabasz_score(points, labels),
                davies_bouldin_score(points, labels),
            ],
            rtol=1e-10,
        )


def test_the_nearest_of_six_points(anyrank):
    out = anyrank.run("kmeans", SIX, "--init", [0, 10, 20], "--nearest 2")
    assert out["nearest_labels"][0].tolist() == [0, 1]
    assert out["nearest_distances"][0].tolist() == [0.5, 10.5]


@pytest.mark.parametrize(
    ("d", "k", "count", "dtype", "ranks"),
    [(3, 7, 7, "f8", 1), (40, 300, 5, "f4", 3), (150, 70, 33, "f8", 2)],
)
def test_nearest_lists_and_exemplars_match_brute_force(anyrank, d, k, count, dtype, ranks):
    points = blobs(d, 1100, d, 20, dtype)
    options = f"-k {k} --iterations 3 --nearest {count} --exemplars"
    out = anyrank.run("kmeans", points, options, ranks=ranks)
    distances = np.sqrt(squared_distances(points, out["centroids"]))
    rtol = d * np.finfo(dtype).eps
    assert_close(out["nearest_distances"], np.sort(distances)[:, :count], rtol=rtol)
    listed = np.take_along_axis(distances, out["nearest_labels"], 1)
    assert_close(listed, out["nearest_distances"], rtol=rtol)
    assert all(len(set(row)) == count for row in out["nearest_labels"].tolist())
    assert_equal(out["nearest_labels"][:, 0], out["labels"])
    assert_close(distances[out["exemplars"], np.arange(k)], distances.min(axis=0), rtol=rtol)


@pytest.mark.parametrize("ranks", [1, 3])
def test_rows_with_gaps_are_dropped_or_filled(anyrank, ranks):
    problem = ["kmeans", [0, np.nan, 1, 10, 12], "--init", [0, 10]]
    out = anyrank.run(*problem, "--missing drop --exemplars", ranks=ranks)
    assert (out["labels"].tolist(), out.result["dropped"]) == ([0, -1, 0, 1, 1], 1)
    assert (out["centroids"].ravel().tolist(), out["exemplars"].tolist()) == ([0.5, 11], [0, 3])
    filled = anyrank.run("kmeans", [0, 5.75, 1, 10, 12], "--init", [0, 10])
    assert anyrank.run(*problem, "--missing mean", ranks=ranks).bits == filled.bits
    assert "--missing" in anyrank.refuse(*problem, ranks=ranks)


def test_dropping_equals_clustering_the_complete_rows(anyrank):
    points = blobs(2, 700, 5, 6)
    points[np.random.default_rng(2).random(points.shape) < 0.03] = np.nan
    complete = ~np.isnan(points).any(axis=1)
    out = anyrank.run("kmeans", points, "-k 6 --standardize --missing drop --distances", ranks=3)
    expected = anyrank.run("kmeans", points[complete], "-k 6 --standardize --distances")
    assert_equal(out["centroids"], expected["centroids"])
    assert_equal(out["labels"][complete], expected["labels"])
    assert_equal(out["distances"][complete], expected["distances"])
    assert set(out["labels"][~complete]) == {-1}
    assert np.isnan(out["distances"][~complete]).all()


IDS = [
    "007",
    "Smith, J.",
    'the "best"',
    "=1+1",
    "+49 30",
    "@home",
    "-x",
    "Zoë",
    "1e5",
    "two\nlines",
]


@pytest.mark.parametrize("ranks", [1, 3])
def test_ids_and_names_reach_a_csv_as_text(anyrank, ranks):
    rows = [[i // 5 * 10 + i % 2, name, 1 + i % 3, i // 5] for i, name in enumerate(IDS)]
    table = write_table(anyrank, "t.csv", ["=spend, total", "customer", "w", "age"], rows)
    options = "--id customer --weight-column w --labels-out l.csv --centroids-out c.csv"
    out = anyrank.run("kmeans", table, "--init", [[0, 0], [10, 1]], options, ranks=ranks)
    guarded = ["'" + name if name[0] in "=+-@" else name for name in IDS]
    assert read_table(anyrank, "l.csv") == [
        ["id", "label"],
        *([name, str(i // 5)] for i, name in enumerate(guarded)),
    ]
    header, *centroids = read_table(anyrank, "c.csv")
    assert header == ["'=spend, total", "age", "count"]
    assert_equal(np.array(centroids, float), np.column_stack([out["centroids"], [5, 5]]))
    assert_close(out["centroids"][:, 0], [3 / 9, 10 + 6 / 10], rtol=1e-15)
    assert out.result["columns"] == ["=spend, total", "age"]
    assert [name.decode() for name in out["columns"]] == ["=spend, total", "age"]


def test_tables_without_names(anyrank):
    points = blobs(3, 50, 2, 3)
    out = anyrank.run("kmeans", points, "-k 3 --labels-out l.csv --centroids-out c.npy", ranks=3)
    header, *rows = read_table(anyrank, "l.csv")
    assert header == ["row", "label"]
    assert_equal(np.array(rows, int), np.column_stack([np.arange(50), out["labels"]]))
    assert_equal(np.load(anyrank.folder / "c.npy"), out["centroids"])
    anyrank.run("kmeans", points, "-k 3 --labels-out l.npy --centroids-out c.csv", ranks=2)
    assert_equal(np.load(anyrank.folder / "l.npy"), out["labels"])
    assert read_table(anyrank, "c.csv")[0] == ["x1", "x2", "count"]


@pytest.mark.parametrize("option", ["--model fit.h5", "--iterations 0 --init c.csv"])
def test_columns_are_matched_by_name(anyrank, option):
    points = blobs(4, 200, 3, 4) * [1, 10, 100]
    write_table(anyrank, "a.csv", ["a", "b", "c"], points)
    write_table(anyrank, "b.csv", ["c", "a", "b"], points[:, [2, 0, 1]])
    write_table(anyrank, "short.csv", ["c", "x", "b"], points)
    fit = anyrank.run("kmeans a.csv -k 4 --centroids-out c.csv", output="fit.h5")
    assert_equal(anyrank.run("kmeans b.csv", option, ranks=2)["labels"], fit["labels"])
    message = anyrank.refuse("kmeans short.csv", option)
    assert "'a'" in message or "'x'" in message


def test_a_model_without_names_labels_by_position(anyrank):
    points = blobs(5, 200, 3, 4)
    write_table(anyrank, "a.csv", ["a", "b", "c"], points)
    write_table(anyrank, "renamed.csv", ["c", "a", "b"], points)
    fit = anyrank.run("kmeans a.csv -k 4", output="fit.h5")
    with h5py.File(anyrank.folder / "fit.h5", "r+") as file:
        del file["columns"]
    assert_equal(anyrank.run("kmeans renamed.csv --model fit.h5")["labels"], fit["labels"])


@pytest.mark.parametrize(("axes", "shape"), [(1, (9, 7)), (0, (9, 7, 3)), (2, (9,))])
def test_the_labels_of_an_image_are_an_image(anyrank, axes, shape):
    image = np.random.default_rng(6).integers(256, size=(9, 7, 3)).astype("u1")
    out = anyrank.run("kmeans", image, f"-k 4 --feature-axes {axes} --distances", ranks=2)
    flat = anyrank.run("kmeans", image.reshape(np.prod(shape), -1), "-k 4")
    assert_equal(out["labels"], flat["labels"].reshape(shape))
    assert out["distances"].shape == shape


def test_a_small_gain_of_inertia_stops_a_run(anyrank):
    points = np.random.default_rng(8).random((2000, 8))
    problem = ["kmeans", anyrank.save(points), "-k 30 --init first --tol 0"]
    out = anyrank.run(*problem, "--tol-inertia 1e-3")
    assert out.report["stop"] == "converged"
    centroids, inertia = points[:30], []
    for _ in range(out.report["iterations"]):
        labels = squared_distances(points, centroids).argmin(axis=1)
        centroids = np.array([points[labels == j].mean(axis=0) for j in range(30)])
        inertia.append(((points - centroids[labels]) ** 2).sum())
    inertia = np.array(inertia)
    gains = 1 - inertia[1:] / inertia[:-1]
    assert gains[-1] < 1e-3 <= gains[:-1].min()
    assert "--tol-inertia" in anyrank.run(*problem, "--max-iter 4", status=3).stderr


def test_a_sample_is_fitted_and_all_rows_are_labelled(anyrank):
    points = blobs(7, 5000, 4, 6)
    out = anyrank.assert_same_bits_everywhere("kmeans", points, "-k 6 --n-init 3 --sample 600")
    squares = squared_distances(points, out["centroids"])
    assert_equal(out["labels"], squares.argmin(axis=1))
    assert_close(out.result["inertia"], squares.min(axis=1).sum(), rtol=1e-12)
    assert out["counts"].sum() == 5000
    whole = anyrank.run("kmeans", points, "-k 6 --n-init 3")
    assert whole.result["inertia"] < out.result["inertia"] < 1.05 * whole.result["inertia"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-k 3 --sample 2", "--sample"),
        ("-k 3 --nearest 4", "--nearest"),
        ("-k 5:3", "-k"),
        ("-k 2 --id who", "'who'"),
        ("-k 2 --weight-column who", "'who'"),
        ("-k 2 --memory-limit 8", "--memory-limit"),
        ("-k 2 --memory-limit lots", "such as 200M"),
        ("-k 2 --labels-out l.txt", ".csv or .npy"),
        ("-k 2 --feature-axes 3", "--feature-axes"),
    ],
)
def test_bad_options_get_one_message(anyrank, options, words):
    table = write_table(anyrank, "t.csv", ["a", "b"], [[x, 1] for x in SIX])
    assert words in anyrank.refuse("kmeans", table, options, ranks=2)


@pytest.mark.parametrize(("how", "words"), [("drop", "missing"), ("mean", "column 2")])
def test_a_column_of_gaps_is_refused(anyrank, how, words):
    points = [[x, np.nan] for x in SIX]
    assert words in anyrank.refuse("kmeans", points, f"-k 2 --missing {how}", ranks=2)

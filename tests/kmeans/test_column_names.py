"""k-means matches columns by name on every path, and a model is all that labelling needs."""

import copy

import anyrank as ar
import numpy as np
import pandas
import pyarrow
import pytest
from harness import assert_close, assert_equal
from python_job import run
from sklearn.base import clone

pytestmark = pytest.mark.in_process
on_uneven_ranks = pytest.mark.parametrize("ranks", [1, 3])
NAMES = [["a", "b"], ["-log10p", "a,b"], ["2019", "=x\x1b"], ["count", "ü"]]


def frame_with(names):
    return pandas.DataFrame(np.random.default_rng(0).random((50, 2)) * [1, 9], columns=names)


@pytest.mark.parametrize("names", NAMES, ids=repr)
def test_a_model_finds_its_columns_in_any_kind_of_table(anyrank, names):
    frame, folder = frame_with(names), anyrank.folder
    how = {"backend": anyrank.backend}
    fit = ar.kmeans(frame, 4, output=folder / "model.h5", **how)
    assert fit.columns == names
    other = frame[names[::-1]].assign(note="text", extra=1.5)
    files = [folder / "1.csv", folder / "2.csv"]
    other[:20].to_csv(files[0], index=False), other[20:].to_csv(files[1], index=False)
    centroids = pandas.DataFrame(fit.centroids, columns=names)
    for model in fit, folder / "model.h5", centroids:
        for points in other, pyarrow.table(other):
            assert_equal(ar.kmeans(points, model=model, **how).labels, fit.labels)
        assert_equal(ar.kmeans(files, model=model, header=True, **how).labels, fit.labels)
        with pytest.raises(ValueError, match="no column"):
            ar.kmeans(other.drop(columns=names[0]), model=model, **how)
    for points in frame, pyarrow.table(frame):
        start = ar.kmeans(points, init=centroids[names[::-1]], iterations=0, **how)
        assert_equal(start.labels, fit.labels)


@on_uneven_ranks
@pytest.mark.parametrize("names", [*NAMES, None], ids=repr)
def test_init_takes_what_centroids_out_wrote(anyrank, names, ranks):
    frame_with(names).to_csv(anyrank.folder / "a.csv", index=False, header=bool(names))
    points = "kmeans a.csv" + " --header yes" * bool(names)
    fit = anyrank.run(points, "-k 3 --centroids-out c.csv", ranks=ranks)
    again = anyrank.run(points, "--init c.csv --iterations 0", ranks=ranks)
    assert_equal(again["centroids"], fit["centroids"])


def test_an_array_as_model_is_centroids(anyrank):
    x = np.array([0.0, 10, 20, 30])
    for points in x, x[:, None]:
        assert ar.kmeans(points, model=points, backend=anyrank.backend).labels.tolist() == [
            0,
            1,
            2,
            3,
        ]
    directions = np.array([[9.0, 0], [0, 0.1]])
    assert ar.kmeans([[1, 2], [2, 1]], model=directions, metric="cosine").labels.tolist() == [1, 0]


@on_uneven_ranks
def test_a_list_as_k_is_those_values(anyrank, ranks):
    x = np.random.default_rng(0).random((60, 2))
    for k in [2, 4, 8], (8, 3), np.array([5, 2]):
        assert ar.kmeans(x, k, backend=anyrank.backend).sweep[:, 0].tolist() == list(k)
    out = anyrank.run("kmeans", x, "-k 2,4,8", ranks=ranks)
    assert out["sweep"][:, 1].tolist() == [ar.kmeans(x, k).inertia for k in (2, 4, 8)]


@on_uneven_ranks
@pytest.mark.parametrize("option", ["", "--standardize", "--sample 3", "--weights w.npy"])
def test_a_model_fills_gaps_with_its_own_means(anyrank, option, ranks):
    np.save(anyrank.folder / "w.npy", [1.0, 2, 1, 1])
    fit = anyrank.run(
        "kmeans", [0.0, 1, 2, 11], "--init", [0.0, 11], option, output="m.h5", ranks=ranks
    )
    assert_close(fit["column_means"], [3.5], rtol=1e-15)
    new = np.array([np.nan, 11, 12])
    assert anyrank.run("kmeans", new, "--model m.h5 --missing mean", ranks=ranks)[
        "labels"
    ].tolist() == [0, 1, 1]


def test_a_result_fills_gaps_with_its_own_means(anyrank):
    fit, new = ar.kmeans([0.0, 1, 2, 11], init=[0.0, 11], backend=anyrank.backend), [np.nan, 11, 12]
    assert ar.kmeans(new, model=fit, missing="mean").labels.tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="no column means"):
        ar.kmeans(new, model=fit.centroids, missing="mean")


@on_uneven_ranks
@pytest.mark.parametrize("unit", [1, 2.0**80])
def test_a_column_that_is_constant_but_for_rounding_is_not_scaled_up(anyrank, unit, ranks):
    points = np.array([[0, 0.3], [1, 0.1 + 0.2], [10, 0.3], [11, 0.1 + 0.2]]) * [1, unit]
    out = anyrank.run("kmeans", points, "-k 2 --init first --standardize", ranks=ranks)
    assert out["labels"].tolist() == [0, 0, 1, 1]


def test_copies_of_an_estimator_keep_comm():
    comm = object()
    for twin in copy.copy, copy.deepcopy, clone:
        assert twin(ar.KMeans(3, comm=comm)).comm is comm


def test_ranks_must_agree_on_columns_and_on_the_start(anyrank):
    code = f"""
        import anyrank as ar, numpy as np, pandas, pytest
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        how, odd = dict(comm=comm, backend={anyrank.backend!r}), comm.rank == 2
        frame = pandas.DataFrame(np.random.default_rng(comm.rank).random((9, 2)), columns=["a", "b"])
        with pytest.raises(ValueError, match="columns of points differ"):
            ar.kmeans(frame[["b", "a"]] if odd else frame, 2, **how)
        with pytest.raises(ValueError, match="columns of points differ"):
            ar.KMeans(2, **how).fit(frame[["b", "a"]] if odd else frame)
        for name in "init", "model":
            with pytest.raises(ValueError, match="ranks 0 and 2 differ"):
                ar.kmeans(frame, **{{name: np.eye(2) + odd}}, **how)
        print("done")
    """
    assert run(anyrank, code, ranks=3).count("done") == 3

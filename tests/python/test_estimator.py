"""KMeans among scikit-learn's tools."""

import pickle

import anyrank as ar
import joblib
import numpy as np
import pandas
import pytest
import sklearn.cluster
from harness import assert_close, assert_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.in_process
IRIS = load_iris().data
# scikit-learn's own KMeans fails these: repeating a row changes which rows are drawn as seeds.
SHARED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "seeding" for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::anyrank.AnyrankWarning")
@parametrize_with_checks([ar.KMeans(2)], expected_failed_checks=lambda _: SHARED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_has_scikit_learns_parameters_and_answers(anyrank):
    assert sklearn.cluster.KMeans().get_params().items() <= ar.KMeans().get_params().items()
    options, weights = {"init": IRIS[[0, 60, 120]], "n_init": 1, "tol": 0}, 1 + np.arange(150) % 3
    ours = ar.KMeans(3, backend=anyrank.backend, **options).fit(IRIS, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(3, **options).fit(IRIS, sample_weight=weights)
    assert_equal(ours.labels_, theirs.labels_)
    assert_close(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-12)
    assert_close(ours.transform(IRIS[:2]), theirs.transform(IRIS[:2]), rtol=1e-9)
    assert_close(ours.score(IRIS, sample_weight=weights), -theirs.inertia_, rtol=1e-12)
    assert ours.n_iter_ == theirs.n_iter_


def test_its_own_scaling_carries_over_to_new_rows(anyrank):
    model = ar.KMeans(
        3, standardize=True, metric="cosine", random_state=1, backend=anyrank.backend
    ).fit(IRIS)
    model = pickle.loads(pickle.dumps(model))
    assert_equal(model.predict(IRIS[::7]), model.labels_[::7])
    assert_equal(model.transform(IRIS).argmin(axis=1), model.labels_)


def test_centroids_that_the_user_sets():
    model = ar.KMeans(2, random_state=0).fit(IRIS)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert_equal(model.predict(IRIS), 1 - model.labels_)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert_equal(model.predict(IRIS), model.labels_)


def test_a_grid_search_over_a_pipeline_in_other_processes():
    pipeline = make_pipeline(StandardScaler(), ar.KMeans(random_state=0).fit(IRIS))
    for workers in "loky", "multiprocessing":
        with joblib.parallel_config(workers):
            search = GridSearchCV(
                pipeline, {"kmeans__n_clusters": [1, 3]}, cv=2, n_jobs=2, error_score="raise"
            ).fit(IRIS)
        assert search.best_params_ == {"kmeans__n_clusters": 3}


def test_data_frames_keep_their_names():
    frame = pandas.DataFrame(IRIS, columns=list("abcd"))
    model = ar.KMeans(2, random_state=0).set_output(transform="pandas").fit(frame)
    assert list(model.feature_names_in_) == list("abcd")
    assert list(model.transform(frame)) == ["kmeans0", "kmeans1"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])


def test_the_iteration_limit_only_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert ar.KMeans(9, max_iter=1, random_state=0).fit(IRIS).n_iter_ == 1

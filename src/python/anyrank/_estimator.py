"""k-means with scikit-learn's interface. It works without scikit-learn, but for its mixins' methods."""

import copy
import numbers
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import on_host
from ._keywords import Array
from ._ranks import together
from ._results import AnyrankWarning, ConvergenceError, KMeansResult
from ._tables import Table, names_of
from ._verbs import Model, kmeans

if sys.version_info >= (3, 11):
    from typing import Self
else:
    from typing_extensions import Self

_bases: tuple[type, ...]
try:
    from sklearn import base
    from sklearn.exceptions import ConvergenceWarning, NotFittedError
    from sklearn.utils.validation import validate_data

    _bases = (
        base.ClassNamePrefixFeaturesOutMixin,
        base.TransformerMixin,
        base.ClusterMixin,
        base.BaseEstimator,
    )
except ImportError:
    ConvergenceWarning, NotFittedError, validate_data, _bases = AnyrankWarning, ValueError, None, ()

_PASSED_ON = "tol tol_labels tol_inertia sample max_size standardize metric iterations checkpoint checkpoint_every progress"
_OF_MACHINE = "filter memory_limit precision backend threads comm"


def _is_of_another_library(array: Any) -> bool:
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)


class KMeans(*_bases):  # type: ignore[misc]
    """Lloyd's k-means, with the parameters, methods and attributes of sklearn.cluster.KMeans.

    The parameters after `algorithm` are those of `anyrank.kmeans`. A whole number as `random_state`
    is the command's `--seed`. `verbose`, `copy_x` and `algorithm` change nothing: the input is never
    changed, and Elkan's algorithm has Lloyd's result. After `fit`, `digest_` is the command's digest.
    """

    progress, max_size = False, None  # for pickles that lack them

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        tol_labels: float | None = None,
        tol_inertia: float | None = None,
        sample: int | None = None,
        max_size: int | None = None,
        memory_limit: int | str | None = None,
        iterations: int | None = None,
        standardize: bool = False,
        metric: str = "euclidean",
        filter: bool | str = "auto",
        precision: Any = None,
        backend: str = "auto",
        threads: int | None = None,
        comm: Any = None,
        checkpoint: Any = None,
        checkpoint_every: float | None = None,
        progress: bool = False,
    ) -> None:
        parameters = dict(locals())
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A communicator means nothing in another process."""
        return vars(self) | {"comm": None}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(self.__getstate__(), memo), comm=self.comm)
        return twin

    def __sklearn_clone__(self) -> Self:
        """Copies of a communicator are no part of the job that it stands for."""
        alone = copy.copy(self)
        alone.comm = None
        twin: Self = base.BaseEstimator.__sklearn_clone__(alone)
        twin.comm = self.comm
        return twin

    def _options(self, names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names.split()}

    def _checked(self, points: Any, reset: bool) -> Array:
        """scikit-learn's checks have the messages that its users know, but take neither GPU arrays
        nor empty shares. The library finds NaN faster."""
        if validate_data and self.comm is None and not _is_of_another_library(points):
            if isinstance(points, np.ma.MaskedArray):
                points = np.ma.filled(points.astype(float), np.nan)
            kept = [np.float64, np.float32, np.float16, np.uint8, np.int8]
            points = validate_data(
                self, points, reset=reset, accept_sparse=True, dtype=kept, ensure_all_finite=False
            )
        else:
            self._check_names(names_of(points), reset)
            shape = points.shape if hasattr(points, "shape") else np.shape(points)
            if len(shape) != 2 and tuple(shape) != (0,):
                raise ValueError(
                    f"X must be an array with two axes, not of the shape {tuple(shape)}"
                )
        return points

    def _check_names(self, columns: list[str] | None, reset: bool) -> None:
        names = None if columns is None else np.array(columns, object)
        if names is None:
            if reset:
                self.__dict__.pop("feature_names_in_", None)
        elif reset:
            self.feature_names_in_ = names
        elif list(getattr(self, "feature_names_in_", names)) != list(names):
            raise ValueError(
                f"the columns must be {list(self.feature_names_in_)}, as in fit, not {list(names)}"
            )

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        source = np.random if self.random_state is None else self.random_state
        if not hasattr(source, "bytes"):
            raise ValueError(f"random_state cannot be {source!r}")
        return int.from_bytes(source.bytes(4), "little")

    def _start(self, points: Array, seed: int) -> dict[str, Any]:
        init, n_init = self.init, self.n_init
        if self.algorithm not in ("lloyd", "elkan"):
            raise ValueError(f"algorithm must be 'lloyd' or 'elkan', not {self.algorithm!r}")
        if callable(init):
            init = init(points, self.n_clusters, random_state=np.random.RandomState(seed % 2**32))
        if not isinstance(init, str):
            return {"init": self._in_order_of_features(init)}
        if init not in ("k-means++", "kmeans++", "random", "first"):
            raise ValueError(
                f"init must be 'k-means++', 'random', 'first', an array or a function, not {init!r}"
            )
        return {
            "init": init.replace("k-", "k"),
            "n_init": (10 if init == "random" else 1) if n_init == "auto" else n_init,
        }

    def _in_order_of_features(self, init: Any) -> Any:
        names, features = names_of(init), list(getattr(self, "feature_names_in_", ()))
        if names and features and names != features:
            raise ValueError(f"the columns of init must be {features}, as in X, not {names}")
        return init

    def _weights(self, points: Array, sample_weight: Any) -> Array:
        return (
            np.full(np.shape(points)[0], sample_weight)
            if isinstance(sample_weight, numbers.Real)
            else sample_weight
        )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        points, seed = together(self.comm, lambda: (self._checked(X, reset=True), self._seed()))
        seed = self.comm.bcast(seed) if self.comm else seed
        options = self._options(f"{_PASSED_ON} {_OF_MACHINE}") | together(
            self.comm, lambda: self._start(points, seed)
        )
        limit = self.max_iter if self.iterations is None else None
        try:
            result = self._call(
                points,
                self.n_clusters,
                weights=self._weights(points, sample_weight),
                seed=seed,
                max_iter=limit,
                **options,
            )
        except ConvergenceError as error:
            warnings.warn(str(error), ConvergenceWarning, stacklevel=2)
            result = error.result
        self.cluster_centers_, self.labels_, self.inertia_ = (
            result.centroids,
            result.labels,
            result.inertia,
        )
        self.n_iter_, self.digest_, self.stop_ = result.iterations, result.digest, result.stop
        self._n_features_out, self.n_features_in_ = result.centroids.shape
        self._fitted_model = on_host(result.model)
        self._fitted_centers = on_host(result.centroids).copy()
        self._metric = result.metric
        return self

    def _call(self, points: Array, k: int | None = None, **options: Any) -> KMeansResult:
        """With the names that scikit-learn gives the arguments."""
        try:
            return kmeans(points, k, **options)
        except ValueError as error:
            message = str(error).replace("is nan", "is NaN").replace("weights", "sample_weight")
            raise ValueError(
                f"n_clusters{message[1:]}" if message.startswith("k ") else message
            ) from None

    def _apply(self, X: Any, **options: Any) -> KMeansResult:
        if not hasattr(self, "_fitted_model"):
            raise NotFittedError("this KMeans is not fitted yet; call fit first")
        points, weights = (
            together(self.comm, lambda: self._checked(X, reset=False)),
            options.pop("weights", None),
        )
        options |= self._options(_OF_MACHINE) | {"weights": self._weights(points, weights)}
        model = Model(Table(self._model(), None), self._metric, None)
        return self._call(points, model=model, **options)

    def _model(self) -> Array:
        """Users of scikit-learn reorder or replace `cluster_centers_`, and expect that to count."""
        centers = on_host(self.cluster_centers_)
        if np.array_equal(centers, self._fitted_centers):
            return self._fitted_model
        mean, scale = self._fitted_model[:2]
        return np.vstack([mean, scale, (centers - mean) / scale])

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centroid."""
        return self._apply(X).labels

    def transform(self, X: Any) -> Array:
        """The distance from each row to every centroid."""
        return self._apply(X, all_distances=True).all_distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        return -self._apply(X, weights=sample_weight).inertia

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).transform(X)

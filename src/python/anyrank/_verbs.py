"""The verbs. Their keywords are the command's options, with underscores; docs/python.md has the rest."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from ._arrays import Kind, on_host
from ._job import Job, together
from ._options import FileOptions, IterationOptions, Options, Path, is_path
from ._results import (
    Array,
    KMeansResult,
    NormResult,
    PoissonResult,
    Result,
    SfftResult,
    SolveResult,
)
from ._tables import Table, as_table, column_of, labels_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

R = TypeVar("R", bound=Result)
Source = Any  # an array, or what names a file, a pattern, a list or a generator
Face = Any  # a number, a word, an array, or a tuple of a kind and its values
_FACES = "left right bottom top front back"
_OPERATOR = f"coefficient coefficient_x coefficient_y coefficient_z shift fixed electrodes {_FACES}"


def _split(
    name: str, arguments: dict[str, Any], inputs: str, shared: type
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sorts a function's arguments into its inputs and its options."""
    more = arguments.pop("options")

    def check() -> None:
        if unknown := sorted(more.keys() - shared.__annotations__.keys()):
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")

    together(more.get("comm"), check)
    return {name: arguments.pop(name) for name in inputs.split()}, arguments | more


def _run(verb: str, result: type[R], arguments: dict[str, Any], inputs: str, shared: type) -> R:
    with closing(Job(verb, *_split(verb, dict(arguments), inputs, shared))) as job:
        return job.run(result)


def kmeans(
    points: Source,
    k: int | Sequence[int] | str | None = None,
    *,
    clusters: int | Sequence[int] | str | None = None,
    init: Source = None,
    n_init: int | None = None,
    tol: float | None = None,
    tol_labels: float | None = None,
    tol_inertia: float | None = None,
    sample: int | None = None,
    memory_limit: int | str | None = None,
    missing: Literal["refuse", "drop", "mean"] | None = None,
    feature_axes: int | None = None,
    id: int | str | None = None,
    weight_column: int | str | None = None,
    weights: Source = None,
    standardize: bool = False,
    metric: Literal["euclidean", "cosine"] | None = None,
    model: KMeansResult | Source = None,
    distances: bool = False,
    all_distances: bool = False,
    nearest: int | None = None,
    exemplars: bool = False,
    labels_out: Path | None = None,
    centroids_out: Path | None = None,
    bounds: bool | str | None = None,
    filter: bool | str | None = None,
    **options: Unpack[IterationOptions],
) -> KMeansResult:
    """Clusters the rows of `points` by Lloyd's algorithm. `KMeans` is the same as an estimator.

    `init` is "kmeans++", "random", "first" or the centroids to start from. With `model`, which is an
    earlier result, its file or an array of centroids, the points are only labelled. A range or a
    list as `k` fits each and keeps the best.
    """
    arguments = dict(locals())
    arguments["clusters"] = clusters if arguments.pop("k") is None else k
    for take in _take_model, _take_table:
        together(options.get("comm"), functools.partial(take, arguments))
    inputs = "points weights init model column_means"
    return _run("kmeans", KMeansResult, arguments, inputs, IterationOptions)


@dataclass
class Model:
    """All that labelling needs. The table is the dataset `model`."""

    table: Table
    metric: str | None
    column_means: Array


def _take_model(arguments: dict[str, Any]) -> None:
    model = arguments["model"]
    if isinstance(model, KMeansResult):
        means = getattr(model, "column_means", None)
        model = Model(Table(model.model, model.columns), model.metric, means)
    elif not (model is None or is_path(model) or isinstance(model, Model)):
        given = as_table(model, "model") if labels_of(model) else Table(on_host(model), None)
        centroids = np.asarray(given.values, float).reshape(len(given.values), -1)
        if arguments["metric"] == "cosine":
            centroids = centroids / np.linalg.norm(centroids, axis=1, keepdims=True)
        units = np.repeat([[0.0], [1.0]], centroids.shape[1], axis=1)
        model = Model(Table(np.vstack([units, centroids]), given.names), arguments["metric"], None)
    arguments["column_means"] = None
    if isinstance(model, Model):
        arguments |= {
            "model": model.table,
            "metric": model.metric,
            "column_means": model.column_means,
        }


def _take_table(arguments: dict[str, Any]) -> None:
    """Sets a table's ids and weights aside, as the command does for a file."""
    table = arguments["points"]
    if (labels := labels_of(table)) is None:
        return
    if arguments["id"] is not None and arguments["labels_out"] is not None:
        raise ValueError("labels_out takes ids from a file; put a frame's labels into the frame")
    weights = arguments.pop("weight_column")
    aside = tuple(name for name in (arguments.pop("id"), weights) if name is not None)
    if absent := [name for name in aside if name not in labels]:
        raise ValueError(f"points has no column {absent[0]!r}")
    if weights is not None:
        if arguments["weights"] is not None:
            raise ValueError("give weights or weight_column, not both")
        arguments["weights"] = column_of(table, labels.index(weights))
    arguments["points"] = as_table(table, "points", aside, arguments["model"] is not None)


def poisson(
    rhs: Source = None,
    *,
    grid: int | Sequence[int] | str | None = None,
    spacing: float | Sequence[float] | None = None,
    centering: Literal["node", "cell"] | None = None,
    coefficient: Source = None,
    coefficient_x: Source = None,
    coefficient_y: Source = None,
    coefficient_z: Source = None,
    phases: Mapping[Any, float] | str | None = None,
    shift: Source = None,
    effective: Literal["x", "y", "z", "all"] | None = None,
    electrodes: Source = None,
    voltages: Mapping[Any, float] | str | None = None,
    capacitance: bool = False,
    fixed: Source = None,
    initial: Source = None,
    left: Face | None = None,
    right: Face | None = None,
    bottom: Face | None = None,
    top: Face | None = None,
    front: Face | None = None,
    back: Face | None = None,
    remove_mean: bool = False,
    gradient: bool = False,
    method: Literal["auto", "direct", "multigrid", "amg", "jacobi"] | None = None,
    rtol: float | None = None,
    omega: float | None = None,
    max_update: float | None = None,
    check_every: int | None = None,
    block: int | None = None,
    decomposition: Sequence[int] | str | None = None,
    **options: Unpack[IterationOptions],
) -> PoissonResult:
    """Solves -div(coefficient grad u) + shift u = rhs on a grid whose arrays are indexed [z, y, x].

    `grid` and `spacing` start with x. A face is a value, "neumann", "periodic", ("neumann", g),
    ("flux", q) or ("robin", h, u), and is 0 by default. An array may stand for the value, g or q.
    `phases` and `voltages` map labels, and "else", to values.
    """
    return _run("poisson", PoissonResult, locals(), f"rhs initial {_OPERATOR}", IterationOptions)


class _Plan:
    """A job that keeps its set-up between solves."""

    def __init__(self, verb: str, inputs: dict[str, Any], settings: dict[str, Any]) -> None:
        self._job = Job(
            verb, inputs, settings | {"rhs": "<rhs>", "initial": "<initial>"}, planned=True
        )
        arrays = self._job.arrays
        self._kind = next((array.kind for array in arrays.values()), Kind())
        self._job.replace({"rhs": None, "initial": None})
        self._job.arrays = arrays
        self._job.plan()

    def _solve(self, result: type[R], rhs: Array, initial: Array) -> R:
        if not self._job.session:
            raise ValueError("the plan is closed")
        with self._job.lock():
            self._job.replace({"rhs": rhs, "initial": initial})
            return self._job.run(result, self._kind)

    def close(self) -> None:
        """Frees the plan's memory now, and not when it is collected."""
        self._job.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class PoissonPlan(_Plan):
    """Keeps a Poisson problem's operator and multigrid levels for many right sides.

    It takes the keywords of `poisson` but for `rhs` and `initial`, and copies its arrays. The grid
    comes from `grid`, `coefficient` or `fixed`.
    """

    def __init__(self, **options: Any) -> None:
        own = (poisson.__kwdefaults__ or {}).keys() - {"initial"}
        arguments = {name: options.pop(name, None) for name in own} | {"options": options}
        super().__init__("poisson", *_split("PoissonPlan", arguments, _OPERATOR, IterationOptions))

    def solve(self, rhs: Array = None, initial: Array = None) -> PoissonResult:
        """Without `rhs` the source is 0, and without `initial` so is the start."""
        return self._solve(PoissonResult, rhs, initial)


def solve(
    matrix: Source,
    rhs: Source = None,
    *,
    solution: Source = None,
    initial: Source = None,
    method: Literal["auto", "jacobi", "cg", "bicgstab", "direct", "gmres", "minres"] | None = None,
    precond: Literal["auto", "amg", "jacobi", "none"] | None = None,
    block_size: int | None = None,
    restart: int | None = None,
    singular: bool = False,
    rtol: float | None = None,
    omega: float | None = None,
    check_every: int | None = None,
    block: int | None = None,
    **options: Unpack[IterationOptions],
) -> SolveResult:
    """Solves matrix @ x = rhs for a real square matrix, sparse or dense.

    `rhs` may have several columns, and then `x` has too.
    """
    return _run("solve", SolveResult, locals(), "matrix rhs solution initial", IterationOptions)


class SolvePlan(_Plan):
    """Keeps a copy of a matrix, and its factors or multigrid levels, for many right sides.

    It takes the keywords of `solve` but for `rhs`, `solution` and `initial`.
    """

    def __init__(self, matrix: Source, **options: Any) -> None:
        own = (solve.__kwdefaults__ or {}).keys() - {"solution", "initial"}
        arguments = {name: options.pop(name, None) for name in own}
        arguments |= {"matrix": matrix, "options": options}
        super().__init__("solve", *_split("SolvePlan", arguments, "matrix", IterationOptions))

    def solve(self, rhs: Array, initial: Array = None) -> SolveResult:
        """Without `initial` the start is 0."""
        return self._solve(SolveResult, rhs, initial)


def norm(
    matrix: Source,
    *,
    minus: Source = None,
    spectral: bool = False,
    rtol: float | None = None,
    **options: Unpack[Options],
) -> NormResult:
    """The infinity, one, Frobenius and largest-entry norms of `matrix`, or of `matrix - minus`.

    With `spectral`, `two` is the largest singular value.
    """
    return _run("norm", NormResult, locals(), "matrix minus", Options)


def sfft(
    signal: Source,
    k: int | None = None,
    *,
    count: int | None = None,
    method: Literal["auto", "sparse", "dense"] | None = None,
    no_verify: bool = False,
    rate: float | None = None,
    center: float | None = None,
    remove_mean: bool = False,
    window: Literal["none", "hann"] | None = None,
    band: tuple[float, float] | None = None,
    peaks: bool = False,
    min_separation: float | None = None,
    frame: int | None = None,
    hop: int | None = None,
    average: bool = False,
    detrend: bool = False,
    time_column: str | int | None = None,
    missing: Literal["refuse", "interpolate"] | None = None,
    iq: str | Sequence[str | int] | None = None,
    **options: Unpack[Options],
) -> SfftResult:
    """The k largest Fourier coefficients of a real or complex signal, or with `peaks` its tones."""
    arguments = dict(locals())
    arguments["count"] = count if arguments.pop("k") is None else k
    return _run("sfft", SfftResult, arguments, "signal", Options)


def read(
    source: Path | Sequence[Path],
    *,
    dense: bool = False,
    missing: Literal["refuse", "nan"] | None = None,
    compress: int | None = None,
    **options: Unpack[FileOptions],
) -> Array:
    """Reads any of the command's inputs into a numpy array, or a sparse one into scipy's CSR."""
    arguments = {"source": source, "missing": missing, "compress": compress, "options": options}
    inputs, settings = _split("read", arguments, "source", FileOptions)
    keep_sparse = not dense and "output" not in options
    with closing(
        Job("convert", inputs, {"backend": "cpu"} | settings, keep_sparse=keep_sparse)
    ) as job:
        return job.run(Result)._dataset("data")

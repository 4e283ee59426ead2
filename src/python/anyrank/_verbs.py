"""The verbs. Their keywords are the command's options, with underscores; docs/python.md has the rest."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import numpy as np

from . import _gradients, _keywords, _native
from ._arrays import on_host
from ._arrow import is_arrow, read_arrow
from ._job import Job, R
from ._keywords import Array, Path, Source
from ._libraries import working_type
from ._options import is_path
from ._ranks import together
from ._results import KMeansResult, NormResult, PoissonResult, Result, SfftResult, SolveResult
from ._tables import Table, as_table, column_of, labels_of

if sys.version_info >= (3, 11):
    from typing import Self, Unpack
else:
    from typing_extensions import Self, Unpack

F = TypeVar("F", bound=Callable[..., Any])


def _listing_keywords(verb: str) -> Callable[[F], F]:
    """Spells out `**options` for `help` and for notebooks."""

    def describe(function: F) -> F:
        signature, described = inspect.signature(function), _native.options_of(verb)
        *named, options = signature.parameters.values()
        hints = get_type_hints(get_args(options.annotation)[0])
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for name, hint in hints.items()
        ]
        function.__signature__ = signature.replace(parameters=named + keywords)  # type: ignore[attr-defined]
        lines = (
            f"{name}: {described[name].help.decode()}"
            for name in hints
            if name in described and described[name].help
        )
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines]).strip()
        return function

    return describe


def _check_keywords(name: str, options: Any, allowed: Any) -> None:
    def check() -> None:
        if unknown := sorted(options.keys() - allowed.__optional_keys__):
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")

    together(options.get("comm"), check)


def _run(result: type[R], allowed: Any, arguments: dict[str, Any], options: Any) -> R:
    if options:
        _check_keywords(allowed.__name__.lower(), options, allowed)
    return Job(result, arguments | options).run()


@_listing_keywords("kmeans")
def kmeans(
    points: Source, k: int | Sequence[int] | str | None = None, **options: Unpack[_keywords.KMeans]
) -> KMeansResult:
    """Clusters the rows of `points` by Lloyd's algorithm. `KMeans` is the same as an estimator.

    `init` is "kmeans++", "random", "first" or the centroids to start from. With `model`, which is an
    earlier result, its file or an array of centroids, the points are only labelled. A range or a
    list as `k` fits each and keeps the best.
    """
    _check_keywords("kmeans", options, _keywords.KMeans)
    arguments = {"points": points, **options} | ({} if k is None else {"clusters": k})
    for take in _take_model, _take_table:
        together(options.get("comm"), functools.partial(take, arguments))
    return Job(KMeansResult, arguments).run()


@dataclass
class Model:
    """All that labelling needs. The table is the dataset `model`."""

    table: Table
    metric: str | None
    column_means: Array


def _take_model(arguments: dict[str, Any]) -> None:
    model, metric = arguments.get("model"), arguments.get("metric")
    if isinstance(model, KMeansResult):
        table = Table(model.model, getattr(model, "columns", None))
        model = Model(table, model.metric, getattr(model, "column_means", None))
    elif not (model is None or is_path(model) or isinstance(model, Model)):
        given = as_table(model, "model") if labels_of(model) else Table(on_host(model), None)
        centroids = np.asarray(given.values)
        if centroids.dtype != np.float32 or metric == "cosine":
            centroids = centroids.astype(float)
        if not (arguments.get("batch") or arguments.get("subspaces")):
            centroids = centroids.reshape(len(centroids), -1)
        if metric == "cosine":
            centroids = centroids / np.linalg.norm(centroids, axis=-1, keepdims=True)
        means = np.zeros_like(centroids[..., :1, :])
        table = Table(np.concatenate([means, means + 1, centroids], axis=-2), given.names)
        model = Model(table, metric, None)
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
    if arguments.get("id") is not None and arguments.get("labels_out") is not None:
        raise ValueError("labels_out takes ids from a file; put a frame's labels into the frame")
    weights = arguments.pop("weight_column", None)
    aside = tuple(name for name in (arguments.pop("id", None), weights) if name is not None)
    if absent := [name for name in aside if name not in labels]:
        raise ValueError(f"points has no column {absent[0]!r}")
    if weights is not None:
        if arguments.get("weights") is not None:
            raise ValueError("give weights or weight_column, not both")
        arguments["weights"] = column_of(table, labels.index(weights))
    arguments["points"] = as_table(table, "points", aside, arguments.get("model") is not None)


@_listing_keywords("poisson")
def poisson(rhs: Source = None, **options: Unpack[_keywords.Poisson]) -> PoissonResult:
    """Solves -div(coefficient grad u) + shift u = rhs on a grid whose arrays are indexed [z, y, x].

    `grid` and `spacing` start with x. A face is a value, "neumann", "periodic", ("neumann", g),
    ("flux", q) or ("robin", h, u), and is 0 by default. An array may stand for any of those numbers.
    `phases` and `voltages` map labels, and "else", to values. In PyTorch, `u` has a gradient with respect
    to `rhs` and `coefficient`.
    """
    coefficient = options.get("coefficient")
    if not _gradients.wanted(rhs, coefficient):
        return _run(PoissonResult, _keywords.Poisson, {"rhs": rhs}, options)
    given = _without_gradients(options)
    result = _run(PoissonResult, _keywords.Poisson, {"rhs": _gradients.detached(rhs)}, given)
    operator = {name: value for name, value in given.items() if name not in _NOT_OF_ADJOINT}

    def solve_adjoint(u: Array, adjoint: Array) -> PoissonResult:
        return Job(PoissonResult, operator | {"solution": u, "adjoint": adjoint}).run()

    return _with_gradient(result, rhs, coefficient, solve_adjoint)


_NOT_OF_ADJOINT = {"initial", "output", "checkpoint", "checkpoint_every", "repeat", "capacitance"}


def _without_gradients(options: Any) -> dict[str, Any]:
    coefficient = options.get("coefficient")
    if _gradients.wanted(coefficient):
        if obstacles := [name for name in ("phases", "effective") if options.get(name) is not None]:
            raise ValueError(
                f"with {obstacles[0]}, anyrank gives coefficient no gradient; detach it"
            )
        if not coefficient.ndim:
            raise ValueError("for its gradient, coefficient must have the grid's shape; expand it")
    return {**options, "coefficient": _gradients.detached(coefficient)}


def _with_gradient(
    result: PoissonResult, rhs: Any, coefficient: Any, solve_adjoint: Callable[..., PoissonResult]
) -> PoissonResult:
    def backward(u: Array, adjoint: Array) -> tuple[Array, Array]:
        found = solve_adjoint(u, adjoint)
        return found.rhs_gradient, found.coefficient_gradient

    result.u = _gradients.attach(result.u, (rhs, coefficient), backward)
    return result


@_listing_keywords("solve")
def solve(matrix: Source, rhs: Source = None, **options: Unpack[_keywords.Solve]) -> SolveResult:
    """Solves matrix @ x = rhs for a square matrix, sparse or dense, real or complex.

    `rhs` may have several columns, and then `x` has too. In PyTorch, `x` has a gradient with respect
    to `rhs` and to the matrix's values.
    """
    if not _gradients.wanted(matrix, rhs):
        return _run(SolveResult, _keywords.Solve, {"matrix": matrix, "rhs": rhs}, options)
    _check_keywords("solve", options, _keywords.Solve)
    given: dict[str, Any] = dict(options)
    if given.get("solution") is not None or given.get("precondition") is not None:
        raise ValueError("for a gradient, solve takes no solution and no precondition")
    initial = given.pop("initial", None)
    return SolvePlan(matrix, **given).solve(rhs, initial)


@_listing_keywords("norm")
def norm(matrix: Source, **options: Unpack[_keywords.Norm]) -> NormResult:
    """The infinity, one, Frobenius and largest-entry norms of `matrix`, or of `matrix - minus`.

    With `spectral`, `two` is the largest singular value.
    """
    return _run(NormResult, _keywords.Norm, {"matrix": matrix}, options)


@_listing_keywords("sfft")
def sfft(signal: Source, k: int | None = None, **options: Unpack[_keywords.Sfft]) -> SfftResult:
    """The k largest Fourier coefficients of a real or complex signal, or with `peaks` its tones."""
    count = options.pop("count", k)
    return _run(SfftResult, _keywords.Sfft, {"signal": signal, "count": count}, options)


@_listing_keywords("convert")
def read(
    source: Path | Sequence[Path], *, dense: bool = False, **options: Unpack[_keywords.Read]
) -> Array:
    """Reads any of the command's inputs, Parquet or Arrow into a numpy array, or a sparse one into
    scipy's CSR."""
    _check_keywords("read", options, _keywords.Read)
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and is_arrow(paths):
        return together(options.get("comm"), lambda: read_arrow(paths, dict(options)))
    keep_sparse = not dense and options.get("output") is None
    arguments = {"input": source, "backend": "cpu", "keep_sparse": keep_sparse, **options}
    return Job(Result, arguments).run()._dataset("data")


class _Plan(Generic[R]):
    """A job that keeps its set-up between solves."""

    def __init__(self, result: type[R], arguments: dict[str, Any]) -> None:
        self._result = result
        self._job: Job[R] | None = None
        self._plan(arguments)

    def _plan(self, arguments: dict[str, Any]) -> None:
        """The earlier job lasts as long as a gradient needs it."""
        job = Job(self._result, arguments, True, self._job and self._open_job().context)
        job.plan(self._job)
        self._job = job
        copies = {name: array.values for name, array in job.operator.items()}
        self._arguments = arguments | {
            name: copy for name, copy in copies.items() if hasattr(arguments.get(name), "ndim")
        }

    def _open_job(self) -> Job[R]:
        if not self._job:
            raise ValueError("the plan is closed")
        return self._job

    def close(self) -> None:
        """Frees the plan's memory now, unless a gradient still needs it."""
        self._job, self._arguments = None, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class PoissonPlan(_Plan[PoissonResult]):
    """Keeps a Poisson problem's operator and multigrid levels for many right sides.

    It takes the keywords of `poisson` but for `rhs` and `initial`, and copies its arrays. The grid
    comes from `grid`, `coefficient` or `fixed`.
    """

    @_listing_keywords("poisson")
    def __init__(self, **options: Unpack[_keywords.PoissonPlan]) -> None:
        _check_keywords("PoissonPlan", options, _keywords.PoissonPlan)
        self._coefficient = options.get("coefficient")
        super().__init__(PoissonResult, _without_gradients(options))

    def update(self, *, coefficient: Source = None, shift: Source = None) -> None:
        """Gives the plan new values on the same grid. What is not given stays."""
        given = {"coefficient": coefficient, "shift": shift}
        changes = {name: value for name, value in given.items() if value is not None}
        for name, value in changes.items():
            before = getattr(self._arguments.get(name), "shape", ())
            if before and getattr(value, "ndim", 0) and tuple(value.shape) != tuple(before):
                raise ValueError(
                    f"{name} must keep its shape {tuple(before)}, not {tuple(value.shape)}"
                )
        self._plan(_without_gradients(self._arguments | changes))
        self._coefficient = changes.get("coefficient", self._coefficient)

    def solve(self, rhs: Array = None, initial: Array = None) -> PoissonResult:
        """Without `rhs` the source is 0, and without `initial` so is the start."""
        job = self._open_job()
        result = job.run_plan({"rhs": _gradients.detached(rhs), "initial": initial})
        if not _gradients.wanted(rhs, self._coefficient):
            return result
        return _with_gradient(
            result,
            rhs,
            self._coefficient,
            lambda u, adjoint: job.run_plan({"solution": u, "adjoint": adjoint}),
        )


class SolvePlan(_Plan[SolveResult]):
    """Keeps a copy of a matrix, and its factors or multigrid levels, for many right sides.

    It takes the keywords of `solve` but for `rhs`, `solution` and `initial`.
    """

    @_listing_keywords("solve")
    def __init__(self, matrix: Source, **options: Unpack[_keywords.SolvePlan]) -> None:
        _check_keywords("SolvePlan", options, _keywords.SolvePlan)
        self._matrix, self._options = matrix, options
        super().__init__(SolveResult, {"matrix": _gradients.detached(matrix), **options})
        self._adjoint: _AdjointSolver | None = None

    def update(self, matrix: Source) -> None:
        """Gives the plan another matrix of the same shape. It keeps coarse levels that still serve."""
        before, after = (tuple(getattr(m, "shape", ())) for m in (self._matrix, matrix))
        if before and after and before != after:
            raise ValueError(f"matrix must keep its shape {before}, not {after}")
        self._plan({"matrix": _gradients.detached(matrix), **self._options})
        self._matrix, self._adjoint = matrix, None

    def close(self) -> None:
        """Frees the plan's memory now."""
        super().close()
        self._matrix = self._adjoint = None

    @property
    def preconditioner(self) -> Any:
        """A scipy LinearOperator that applies the plan's factors, multigrid cycle or diagonal."""
        from scipy.sparse.linalg import LinearOperator

        def apply(columns: Array) -> Array:
            return self._open_job().run_plan({"precondition": columns}).x.reshape(columns.shape)

        like = self._matrix if hasattr(self._matrix, "shape") else self.solve(None).x
        order = like.shape[0]
        return LinearOperator((order, order), apply, matmat=apply, dtype=working_type(like.dtype))

    def solve(self, rhs: Array, initial: Array = None) -> SolveResult:
        """Without `initial` the start is 0."""
        differentiable = _gradients.wanted(self._matrix, rhs)
        if differentiable and (rhs is None or self._options.get("comm") is not None):
            raise ValueError("for a gradient, solve needs rhs and takes no comm")
        result = self._open_job().run_plan({"rhs": _gradients.detached(rhs), "initial": initial})
        if differentiable:
            self._adjoint = self._adjoint or _AdjointSolver(self._matrix, self._options)
            result.x = _gradients.attach(result.x, (self._matrix, rhs), self._adjoint)
        return result


class _AdjointSolver:
    """The backward pass of a solve. It copies the matrix, which a time loop may change meanwhile."""

    def __init__(self, matrix: Source, options: Any) -> None:
        self.matrix = matrix
        self.adjoint = _gradients.adjoint_of(matrix if hasattr(matrix, "shape") else read(matrix))
        self.options = {k: v for k, v in options.items() if k not in _NOT_OF_ADJOINT}
        self.plan: SolvePlan | None = None

    def __call__(self, x: Array, by_x: Array) -> tuple[Array, Array]:
        self.plan = self.plan or SolvePlan(self.adjoint, **self.options)
        by_rhs = self.plan.solve(by_x).x
        wanted = getattr(self.matrix, "requires_grad", False)
        return _gradients.by_matrix(self.matrix, x, by_rhs) if wanted else None, by_rhs

"""What the verbs return and raise."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

Array = Any  # of numpy, or of the library that the input came from


class Result:
    """The keys of the report's `result`, and the output's datasets, as attributes."""

    stop: str
    iterations: int
    digest: str
    seconds: dict[str, Any]
    warnings: list[str]
    report: dict[str, Any]

    def __init__(
        self, report: dict[str, Any], datasets: dict[str, Array], adopt: Callable[[Array], Array]
    ) -> None:
        """`adopt` gives an array the input's kind. It may be a copy to the GPU, so it waits for first use."""
        shared = {
            key: report.get(key) for key in ("stop", "iterations", "digest", "seconds", "warnings")
        }
        values = {
            key: value for key, value in report.get("result", {}).items() if key not in datasets
        }
        vars(self).update(shared | _with_floats(values), report=report)
        self._datasets, self._adopt = datasets, adopt

    def _dataset(self, name: str) -> Array:
        return vars(self).setdefault(name, self._adopt(self._datasets[name]))

    if not TYPE_CHECKING:  # a checker would take every misspelt attribute for a dataset

        def __getattr__(self, name):
            if name not in vars(self).get("_datasets", ()):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            return self._dataset(name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *vars(self).get("_datasets", ())})

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}

    def __repr__(self) -> str:
        shown = (
            f"{name}=<{' x '.join(map(str, value.shape))} array>"
            if hasattr(value, "shape")
            else f"{name}={value!r}"
            for name, value in self.__getstate__().items()
            if name not in ("report", "seconds") and value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _with_floats(value: Any) -> Any:
    """JSON has no numbers that are not finite, so the report has them as words."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    return float(value) if value in ("nan", "inf", "-inf") else value


class KMeansResult(Result):
    centroids: Array
    labels: Array
    counts: Array
    history: Array
    model: Array
    column_means: Array | None
    distances: Array | None
    all_distances: Array | None
    nearest_labels: Array | None
    nearest_distances: Array | None
    exemplars: Array | None
    sweep: Array | None
    columns: list[str] | None = None
    streamed: bool
    dropped: int
    inertia: float
    k: int
    metric: str


class PoissonResult(Result):
    u: Array
    gradient: Array | None
    history: Array
    residual: float
    error_estimate: float
    min: float
    max: float
    mean: float
    flux: dict[str, float]
    source: float
    absorbed: float
    floating_regions: int
    centering: str
    electrodes: list[dict[str, float]] | None = None
    capacitance: Array | None
    effective: dict[str, float] | None = None
    share: float | None = None
    tortuosity: dict[str, float] | None = None
    spacing: list[float]
    method: str


class SolveResult(Result):
    x: Array
    history: Array
    residual: float
    rms_residual: float
    error_estimate: float | None = None
    rms_error: float | None = None
    method: str
    preconditioner: str
    reason: str
    condition: float | None = None
    levels: int | None = None
    operator_complexity: float | None = None


class NormResult(Result):
    inf: float
    one: float
    fro: float
    max: float
    two: float | None = None
    norms: Array
    relative: dict[str, float] | None = None


class SfftResult(Result):
    bins: Array
    values: Array
    frequencies: Array
    amplitudes: Array
    phases: Array
    times: Array | None
    psd: Array | None
    psd_frequencies: Array | None
    method: str
    found: int
    verified: bool
    unexplained: float
    samples: int
    standard_error: float
    rate: float
    center: float


class AnyrankWarning(UserWarning):
    """One of the report's warnings."""


class MachineError(RuntimeError):
    """The memory, the disk or the GPU failed."""


class ConvergenceError(RuntimeError):
    """The tolerance was not met. `result` has the best answer that was reached."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result

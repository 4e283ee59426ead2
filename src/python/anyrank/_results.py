"""What the verbs return and raise."""

from typing import Any

Array = Any  # of numpy, or of the library that the input came from


class Result:
    """The keys of the report's `result`, and the output's datasets, as attributes."""

    stop: str
    iterations: int
    digest: str
    seconds: dict[str, Any]
    warnings: list[str]
    report: dict[str, Any]

    def __init__(self, report: dict[str, Any], datasets: dict[str, Array]) -> None:
        shared = {
            key: report.get(key) for key in ("stop", "iterations", "digest", "seconds", "warnings")
        }
        vars(self).update(shared | _with_floats(report.get("result", {})) | datasets, report=report)

    def __repr__(self) -> str:
        shown = (
            f"{name}=<{' x '.join(map(str, value.shape))} array>"
            if hasattr(value, "shape")
            else f"{name}={value!r}"
            for name, value in vars(self).items()
            if name not in ("report", "seconds")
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
    distances: Array | None = None
    all_distances: Array | None = None
    inertia: float
    k: int
    metric: str


class PoissonResult(Result):
    u: Array
    gradient: Array | None = None
    history: Array
    residual: float
    error_estimate: float
    min: float
    max: float
    mean: float
    flux: dict[str, float]
    source: float
    spacing: list[float]
    method: str


class SolveResult(Result):
    x: Array
    history: Array
    residual: float
    rms_residual: float
    rms_error: float | None = None
    method: str


class NormResult(Result):
    inf: float
    one: float
    fro: float
    max: float
    norms: Array
    relative: dict[str, float] | None = None


class SfftResult(Result):
    bins: Array
    values: Array
    frequencies: Array
    amplitudes: Array
    phases: Array
    times: Array | None = None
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

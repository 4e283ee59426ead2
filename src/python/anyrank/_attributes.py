"""The verbs' results. jobs/reference.py writes this file from the library's tables."""

from ._keywords import Array


class KMeans:
    centroids: Array
    labels: Array
    inertia: float
    counts: Array
    history: Array
    distances: Array | None
    all_distances: Array | None
    nearest_labels: Array | None
    nearest_distances: Array | None
    exemplars: Array | None
    sweep: Array | None
    problems: Array | None
    model: Array
    column_means: Array | None
    k: int
    metric: str
    streamed: bool
    dropped: int
    columns: list[str] | None


class Poisson:
    u: Array
    capacitance: Array | None
    effective_tensor: Array | None
    rhs_gradient: Array | None
    coefficient_gradient: Array | None
    gradient: Array | None
    history: Array
    widths_x: Array | None
    widths_y: Array | None
    widths_z: Array | None
    residual: float
    error_estimate: float
    min: float
    max: float
    mean: float
    flux: dict[str, float]
    source: float
    absorbed: float
    spacing: list[float]
    floating_regions: int
    centering: str
    method: str
    effective: dict[str, float] | None
    tortuosity: dict[str, float] | None
    share: float | None
    electrodes: list[dict[str, float]] | None


class Solve:
    x: Array
    history: Array
    residual: float
    rms_residual: float
    method: str
    preconditioner: str
    reason: str
    renumbered: bool
    error_estimate: float | None
    condition: float | None
    levels: int | None
    block_size: int | None
    operator_complexity: float | None
    rms_error: float | None


class Norm:
    inf: float
    one: float
    fro: float
    max: float
    two: float | None
    relative: dict[str, float] | None
    norms: Array


class Sfft:
    method: str
    found: int
    verified: bool
    unexplained: float
    samples: int
    standard_error: float
    rate: float
    center: float
    bins: Array
    values: Array
    frequencies: Array
    amplitudes: Array
    phases: Array
    times: Array | None
    psd: Array | None
    psd_frequencies: Array | None
    spectrogram: Array | None
    columns: list[str] | None

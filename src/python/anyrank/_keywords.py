"""The verbs' keywords. jobs/reference.py writes this file from the library's tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Array = Any  # of numpy, or of the library that the input came from
Source = Any  # an array, or what names a file, a pattern, a list or a generator


class Package(TypedDict, total=False):
    comm: Any
    gpu: int
    progress: bool


class Machine(Package, total=False):
    backend: Literal["auto", "gpu", "cpu"]
    """auto takes the GPU if every rank has one"""
    transport: Literal["auto", "nccl", "mpi"]
    """between GPUs; auto takes NCCL if each rank has its own card"""
    gpu_aware: Literal["auto", "on", "off"] | bool
    """give MPI device pointers, or stage through the host"""
    threads: int
    """CPU threads for each rank (default: its share of the cores)"""


class Files(Machine, total=False):
    output: Path
    """write the result, as HDF5"""
    io_hint: Mapping[Any, Any] | str
    """a hint for MPI-IO; may be repeated"""
    precision: Any
    """default: the input's own; f64 for text and generators"""
    rows: slice | str
    """use these rows of the main input, as in Python"""
    columns: Sequence[int | str] | str
    """use these columns: 1-4,7 (from 1) or header names"""
    exclude: Sequence[int | str] | str
    """leave these columns out"""
    header: Literal["yes", "no"] | bool
    """whether a table's first line holds names"""
    thousands: str | int
    """the mark that groups a table's digits, as in 1,200"""
    channel: int
    """one channel of a sound or a TIFF, from 1"""
    strict: bool
    """treat a warning about the input as an error"""
    io: Literal["auto", "mpiio", "direct"]
    """write through MPI-IO, or by each rank's own writes"""


class Runs(Files, total=False):
    seed: int
    """key of all random draws (default 0)"""
    repeat: int
    """warm up, then time N solves and report their median"""
    profile: bool
    """report each phase's time, imbalance and messages"""


class Iterations(Runs, total=False):
    max_iter: int
    """give up after N iterations, with exit code 3"""
    iterations: int
    """make exactly N iterations, with no stop test"""
    checkpoint: Path
    """resume from here; SIGUSR1 saves here and exits with code 4"""
    checkpoint_every: float
    """time between checkpoints (default 600)"""


class KMeans(Iterations, total=False):
    clusters: float | Sequence[float] | str
    """number of clusters; a range or list fits each and keeps the best"""
    init: Source
    """kmeans++ (default), random, first, or a FILE of centroids"""
    n_init: int
    """keep the best of N starts (default 1)"""
    tol: float
    """stop at this squared shift over the variance (default 1e-4)"""
    tol_labels: float
    """stop instead when at most this share of labels changes"""
    tol_inertia: float
    """also stop when the inertia falls by less than this share"""
    sample: int
    """fit on N random rows, then label all"""
    max_size: int
    """no cluster takes more than N points"""
    batch: bool
    """the first axis counts separate problems"""
    subspaces: int
    """cluster M equal runs of the columns apart: a product quantiser"""
    memory_limit: str | int
    """a rank's budget for points, as in 8G; the rest streams"""
    missing: Literal["refuse", "drop", "mean"]
    """what to do with gaps; a dropped row gets the label -1"""
    feature_axes: int
    """the last N axes are features, and the others points"""
    id: str | int
    """names the rows in --labels-out, and is no feature"""
    weight_column: str | int
    """weighs the points, and is no feature"""
    weights: Source
    """one weight for each point"""
    standardize: bool
    """give each column mean 0 and deviation 1"""
    metric: Literal["euclidean", "cosine"]
    """cosine scales rows and centroids to length 1"""
    model: Source
    """only label, with an earlier output's centroids"""
    distances: bool
    """also write each point's distance to its centroid"""
    all_distances: bool
    """also write each point's distance to every centroid"""
    nearest: int
    """also write each point's N nearest centroids"""
    exemplars: bool
    """also write the row nearest each centroid"""
    labels_out: Path
    """write the labels as .csv or .npy"""
    centroids_out: Path
    """write the centroids as .csv or .npy"""
    bounds: Literal["auto", "on", "off"] | bool
    """skip pairs that cannot matter; same labels either way"""
    filter: Literal["auto", "on", "off"] | bool
    """narrow candidates by a matrix product; same labels either way"""


class PoissonPlan(Iterations, total=False):
    grid: float | Sequence[float] | str
    """nodes, the boundary's included, or cells; an array can give them"""
    centering: Literal["node", "cell"]
    """cell: values are pixels, half a step from the faces (default with --effective)"""
    spacing: float | Sequence[float] | str
    """default: whatever makes the longest side 1"""
    widths_x: Source
    """each cell's width along x or, for nodes, each gap"""
    widths_y: Source
    """along y"""
    widths_z: Source
    """along z"""
    coefficient: Source
    """the coefficient a (default 1); 0 in a file is an insulator"""
    coefficient_x: Source
    """replaces it along x"""
    coefficient_y: Source
    """along y"""
    coefficient_z: Source
    """along z"""
    phases: Mapping[Any, Any] | str
    """the coefficient's file holds these labels; else=A for the rest"""
    shift: Source
    """c, which is not negative (default 0)"""
    effective: Literal["x", "y", "z", "all", "tensor"]
    """find the effective coefficient and the tortuosity; tensor: of a periodic cell"""
    electrodes: Source
    """hold the nodes of each label above 0 at one value"""
    voltages: Mapping[Any, Any] | str
    """those values (default 0)"""
    capacitance: bool
    """also find the electrodes' capacitance matrix"""
    fixed: Source
    """hold nodes at its values; NaN where they are free"""
    left: Source
    """x = 0: a value or file, neumann[:G], flux:Q, robin:H,U or periodic"""
    right: Source
    """the far end of x; every face defaults to the value 0"""
    bottom: Source
    """y = 0"""
    top: Source
    """the far end of y"""
    front: Source
    """z = 0"""
    back: Source
    """the far end of z"""
    remove_mean: bool
    """balance the source when nothing is fixed"""
    gradient: bool
    """also write the gradient of u"""
    method: Literal["multigrid", "jacobi", "direct", "amg", "auto"]
    """auto (default): direct on a plain box, amg where a jumps, else multigrid"""
    rtol: float
    """residual over that of a zero start (default 1e-8; f32 1e-4)"""
    omega: float
    """Jacobi's damping (default 1)"""
    max_update: float
    """stop Jacobi on the largest change of a sweep instead"""
    check_every: int
    """Jacobi sweeps between stop tests (default 240)"""
    block: int
    """most sweeps for each trip to memory; same bits for any"""
    decomposition: float | Sequence[float] | str
    """ranks along each axis; auto makes the halos smallest"""


class Poisson(PoissonPlan, total=False):
    initial: Source
    """start from this guess"""
    adjoint: Source
    """a loss's derivative by u; find those by f and a"""
    solution: Source
    """the u at which they are taken"""


class SolvePlan(Iterations, total=False):
    method: Literal["auto", "jacobi", "cg", "bicgstab", "direct", "gmres", "minres"]
    """auto: factor if that is cheap, else iterate under multigrid"""
    precond: Literal["auto", "amg", "jacobi", "none"]
    """the preconditioner: algebraic multigrid, or the diagonal"""
    block_size: int
    """unknowns a node, which multigrid coarsens apart (default: found)"""
    restart: int
    """GMRES's most directions (default 30)"""
    rtol: float
    """residual over b (1e-8; f32 1e-4); x is within 1000 T (f32 100 T)"""
    singular: bool
    """any solution will do, so stop on the residual alone"""
    omega: float
    """Jacobi's damping (default 1)"""
    check_every: int
    """Jacobi: sweeps between stop tests (240); others: iterations queued at once"""
    block: int
    """most Jacobi sweeps in one GPU kernel; same bits for any"""


class Solve(SolvePlan, total=False):
    solution: Source
    """compute b from this x, and report the error (default: all ones)"""
    initial: Source
    """start from this guess"""
    precondition: Source
    """only apply the preconditioner, to these columns"""


class Norm(Runs, total=False):
    minus: Source
    """measure MATRIX less this, also relative to this"""
    spectral: bool
    """also give the 2-norm, which is the largest singular value"""
    rtol: float
    """its relative error (default 1e-6)"""


class Sfft(Runs, total=False):
    count: int
    """number of coefficients"""
    method: Literal["auto", "sparse", "dense"]
    """sparse never falls back to a dense FFT"""
    no_verify: bool
    """read only a sample of the signal"""
    rate: float
    """sample rate (default: the file's, or 1)"""
    center: float
    """add this to the frequencies (default: the file's, or 0)"""
    remove_mean: bool
    """subtract the mean first"""
    detrend: bool
    """subtract a straight line first"""
    window: str | tuple[str, float]
    """multiply by a window first"""
    band: float | Sequence[float] | str
    """keep these frequencies only"""
    peaks: bool
    """give tones: local maxima, interpolated between bins"""
    min_separation: float
    """pass over a peak this near a larger one"""
    frame: int
    """transform each whole frame of N samples"""
    hop: int
    """samples from one frame to the next (default N)"""
    average: bool
    """give Welch's spectrum: the frames' mean power"""
    spectrogram: bool
    """also give each frame's power spectral density"""
    channels: Sequence[int | str] | str
    """take each of these columns or channels as a signal"""
    time_column: str | int
    """take the rate from these seconds or ISO 8601 times"""
    missing: Literal["refuse", "interpolate"]
    """what to do with empty cells and missing steps"""
    iq: Sequence[int | str] | str
    """join two columns or channels as a complex signal"""


class Read(Files, total=False):
    compress: int
    """deflate an HDF5 output, from 1 (fastest) to 9"""
    missing: Literal["refuse", "nan"]
    """what to do with a table's empty and NA cells"""

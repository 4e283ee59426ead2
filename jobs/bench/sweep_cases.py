"""The cases that sweep.py draws: a verb with its inputs and options, its peers, and a check."""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.signal
import scipy.sparse as sp
from scipy.spatial.distance import cdist


@dataclass
class Case:
    verb: str
    kind: str
    options: dict[str, Any]  # the first is the main input
    peers: list[Callable[[], Any]]
    is_right: Callable[[Any], bool]


class Machine:
    """numpy and scipy, or CuPy in their place."""

    def __init__(self, backend: str) -> None:
        self.on_gpu = backend == "gpu"
        self.xp = importlib.import_module("cupy" if self.on_gpu else "numpy")
        names = "fft", "signal", "sparse", "sparse.linalg"
        self.fft, self.signal, self.sparse, self.linalg = (
            importlib.import_module("cupyx." * self.on_gpu + f"scipy.{name}") for name in names
        )
        self.threads = {} if self.on_gpu else {"workers": -1}

    def put(self, array: Any) -> Any:
        return self.sparse.csr_matrix(array) if sp.issparse(array) else self.xp.asarray(array)

    def tensor(self, array: Any) -> Any:
        return importlib.import_module("torch").from_dlpack(array)

    def wait(self) -> None:
        if self.on_gpu:
            self.xp.cuda.Device().synchronize()


def host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def between(rng: Any, least: float, most: float) -> int:
    return int(math.exp(rng.uniform(math.log(least), math.log(most + 1))))


def values(size: int, *shape: int) -> Any:
    """They come from another stream than the choices, so that those do not depend on the size."""
    return np.random.default_rng(size).standard_normal(shape, np.float32)


def lloyd(machine: Machine, points: Any, k: int, iterations: int) -> Any:
    if not machine.on_gpu:
        from sklearn.cluster import KMeans
        from sklearn.metrics import pairwise_distances_argmin

        if not iterations:
            return pairwise_distances_argmin(points, points[:k])
        return KMeans(k, init=points[:k], max_iter=iterations, tol=0).fit(points)
    torch, x = importlib.import_module("torch"), machine.tensor(points).float()
    centroids = x[:k]
    for iteration in range(iterations + 1):
        terms = centroids.square().sum(1) / -2
        parts = x.split(2**27 // k)
        labels = torch.cat([torch.addmm(terms, part, centroids.T).argmax(1) for part in parts])
        if iteration < iterations:
            centroids = centroids.index_reduce(0, labels, x, "mean", include_self=False)
    return labels


def kmeans(rng: Any, size: int, machine: Machine) -> Case:
    columns, k, iterations = between(rng, 1, 1024), between(rng, 2, 2048), int(rng.choice([0, 10]))
    kind = rng.choice(["normal", "clustered", "heavy-tailed", "offset", "few values"])
    dtype = rng.choice(["f4", "f8", "f2"], p=[0.6, 0.3, 0.1])
    rows = max(size // max(columns, k // 8), 2 * k)
    x = values(size, rows, columns)
    x = {
        "normal": lambda: x,
        "clustered": lambda: x + 5 * values(1, 50, columns)[np.arange(rows) % 50],
        "heavy-tailed": lambda: x * np.exp(values(2, rows, 1)),
        "offset": lambda: x + 100,
        "few values": lambda: np.round(30 * x),
    }[kind]().astype(dtype)
    options = {"points": machine.put(x), "k": k, "init": "first", "iterations": iterations}
    if not iterations:
        options = {
            "points": options["points"],
            "init": x[:k].astype("f8" if dtype == "f8" else "f4"),
            "iterations": 0,
        }

    def is_right(result: Any) -> bool:
        distances = cdist(x[-200:], host(result.centroids))
        own = distances[np.arange(len(distances)), host(result.labels)[-200:]]
        return bool(np.allclose(own, distances.min(1), 1e-4))

    peer = functools.partial(lloyd, machine, options["points"], k, iterations)
    return Case(
        "kmeans", f"{kind} {dtype}, k = {k}, {iterations} iterations", options, [peer], is_right
    )


def laplacian(shape: tuple[int, ...], field: Any = None) -> Any:
    """Of cells with a spacing of 1, whose faces are held at 0."""
    total, resistances = 0, 1 / (np.ones(shape) if field is None else field).ravel()
    for axis, n in enumerate(shape):
        step = sp.diags([1.0, -1.0], [0, -1], shape=(n + 1, n))
        before, after = sp.eye(math.prod(shape[:axis])), sp.eye(math.prod(shape[axis + 1 :]))
        gradient = sp.kron(sp.kron(before, step), after, "csr")
        gradient.eliminate_zeros()
        total += gradient.T @ sp.diags(2 / (abs(gradient) @ resistances)) @ gradient
    return sp.csr_matrix(total)


def draw_grid(rng: Any, size: int, fewest_axes: int = 1) -> tuple[int, ...]:
    axes = int(rng.integers(fewest_axes, 4))
    sides = np.exp(rng.normal(0, 0.7, axes))
    return tuple(max(int(side), 3) for side in sides * (size / sides.prod()) ** (1 / axes))


def solvers(machine: Machine, matrix: Any, b: Any, symmetric: bool) -> list[Callable[[], Any]]:
    """Each raises an error if it fails."""

    def iterate(preconditioner: Any = None) -> None:
        method = machine.linalg.cg if symmetric else machine.linalg.gmres
        if method(matrix, b, rtol=1e-8, maxiter=3000 if symmetric else 200, M=preconditioner)[1]:
            raise ArithmeticError

    if machine.on_gpu:
        return [iterate]
    import pyamg

    peers = [lambda: iterate(pyamg.ruge_stuben_solver(matrix).aspreconditioner())]
    if len(b) < 3e4:
        peers += [iterate, lambda: machine.linalg.splu(matrix.tocsc()).solve(b)]
    return peers


def solves(matrix: Any, x: Any, b: Any) -> bool:
    x, b = host(x).ravel(), b.ravel()
    return bool(np.linalg.norm(matrix @ x - b) <= 1e-7 * np.linalg.norm(abs(matrix) @ abs(x)))


def poisson(rng: Any, size: int, machine: Machine) -> Case:
    kind = rng.choice(["constant", "smooth", "two phases"], p=[0.5, 0.25, 0.25])
    shape = draw_grid(rng, size // (2 if kind == "constant" else 16))
    f = values(size, *shape).astype(float)
    options = {"rhs": machine.put(f), "spacing": 1, "centering": "cell"}
    if kind == "constant":
        waves = np.ix_(*(4 * np.sin(np.pi * np.arange(1, n + 1) / (2 * n)) ** 2 for n in shape))
        inverse = machine.put(1 / sum(waves))

        def peer() -> Any:
            modes = machine.fft.dstn(options["rhs"], **machine.threads)
            return machine.fft.idstn(modes * inverse, **machine.threads)

        def is_right(result: Any) -> bool:
            return bool(abs(result.u - peer()).max() < 1e-5 * abs(result.u).max())

        return Case("poisson", kind, options, [peer], is_right)
    smooth = functools.reduce(np.multiply, np.ix_(*(np.sin(np.arange(n) / 3.7) for n in shape)))
    field = np.exp(2 * smooth) if kind == "smooth" else np.where(smooth > 0.1, 1e3, 1)
    matrix = laplacian(shape, field)
    peers = solvers(machine, machine.put(matrix), machine.put(f.ravel()), True)
    options["coefficient"] = machine.put(field)
    return Case("poisson", kind, options, peers, lambda result: solves(matrix, result.u, f))


def solve(rng: Any, size: int, machine: Machine) -> Case:
    kind = rng.choice(["dense", "diffusion", "permuted", "shifted", "convection"])
    if kind == "dense":
        matrix = values(size, *[math.isqrt(size)] * 2).astype(float)
    else:
        matrix = laplacian(draw_grid(rng, size // 16))
        order = np.random.default_rng(0).permutation(matrix.shape[0])
        matrix = matrix[order][:, order].sorted_indices() if kind == "permuted" else matrix
        matrix = matrix + sp.eye(len(order)) * (kind == "shifted") / 2
        if kind == "convection":
            matrix = matrix + sp.diags([1.0, -1.0], [0, -1], matrix.shape)
    b = values(size, matrix.shape[0]).astype(float)
    given = machine.put(matrix), machine.put(b)
    peers = (
        [lambda: machine.xp.linalg.solve(*given)]
        if kind == "dense"
        else solvers(machine, *given, kind != "convection")
    )
    options = {"matrix": given[0], "rhs": given[1]}
    return Case("solve", kind, options, peers, lambda result: solves(matrix, result.x, b))


def norm(rng: Any, size: int, machine: Machine) -> Case:
    dtype, layout = (
        rng.choice(["f2", "f4", "f8", "c8", "i2"]),
        rng.choice(["rows", "columns", "a slice"]),
    )
    columns = int(size ** rng.uniform()) + 1
    whole = machine.put((30 * values(size, size // columns + 1, columns)).astype(dtype))
    matrix = {"rows": whole, "columns": whole.T, "a slice": whole[:, 1:]}[layout]

    def peer() -> Any:
        if not machine.on_gpu:
            return [
                np.linalg.norm(matrix.astype("f4") if dtype == "f2" else matrix, order)
                for order in (math.inf, 1, "fro")
            ]
        tensor = machine.tensor(matrix.astype("f4") if dtype == "i2" else matrix)
        return [
            importlib.import_module("torch").linalg.matrix_norm(tensor, order).item()
            for order in (math.inf, 1, "fro")
        ]

    def is_right(result: Any) -> bool:
        sizes = abs(matrix.astype(complex if dtype == "c8" else float))
        return math.isclose(result.inf, sizes.sum(1).max()) and math.isclose(
            result.one, sizes.sum(0).max()
        )

    return Case("norm", f"{dtype} by {layout}", {"matrix": matrix}, [peer], is_right)


def sfft(rng: Any, size: int, machine: Machine) -> Case:
    kind = rng.choice(["whole", "frames", "channels", "spectrogram", "average"])
    dtype, k, peaks = rng.choice(["f4", "f8", "c8"]), between(rng, 1, 30), rng.random() < 0.4
    length = size if kind == "whole" else min(between(rng, 64, 1e5), size // 2)
    length = scipy.fft.next_fast_len(length, True) if rng.random() < 0.8 else length
    count = max(size // length, 1)
    x = values(size, count * length) / 3 + np.cos(np.arange(count * length) * 0.7)
    signal = machine.put((x + 1j * x[::-1] if dtype == "c8" else x).astype(dtype))
    rows = signal.reshape(length, count).T if kind == "channels" else signal.reshape(count, length)
    options: dict[str, Any] = {"signal": rows.T if kind == "channels" else signal}
    if kind in ("spectrogram", "average"):
        options |= {"k": k, "frame": length, "hop": length // 2, "window": "hann", kind: True}
        method = machine.signal.welch if kind == "average" else machine.signal.spectrogram
        density = functools.partial(
            method,
            signal,
            1,
            "hann",
            length,
            length - length // 2,
            detrend=False,
            return_onesided=dtype != "c8",
        )

        def is_equal(result: Any) -> bool:
            found = result.psd if kind == "average" else result.spectrogram.T
            return bool(machine.xp.allclose(found, density()[-1], 1e-3, 1e-3))

        if kind == "spectrogram":
            del options["k"]
        return Case("sfft", f"{kind} of {dtype} in {length}", options, [density], is_equal)
    options |= {"k": k, "peaks": peaks, "frame": length if kind == "frames" else None}
    options["channels"] = "all" if kind == "channels" else None

    def transform(x: Any) -> Any:
        return (machine.fft.fft if dtype == "c8" else machine.fft.rfft)(x, **machine.threads)

    def peer() -> Any:
        sizes = abs(transform(rows))
        return machine.tensor(sizes).topk(k) if machine.on_gpu else np.argpartition(-sizes, k)

    def is_right(result: Any) -> bool:
        row = rows[0] - (rows[0].mean() if peaks and dtype != "c8" else 0)
        weights = scipy.signal.get_window("hann" if peaks else "boxcar", length)
        spectrum = host(transform(row * machine.put(weights)))
        bins, found = (host(part).reshape(count, -1)[0] for part in (result.bins, result.values))
        error = abs(found - spectrum[bins])[bins >= 0].max() / abs(spectrum).max()
        return bool(error < 1e-4 and (peaks or abs(found[-1]) > 0.999 * np.sort(abs(spectrum))[-k]))

    return Case(
        "sfft",
        f"{k} {'peaks' if peaks else 'bins'}, {kind} of {dtype} in {length}",
        options,
        [peer],
        is_right,
    )


DRAWS = {draw.__name__: draw for draw in (kmeans, poisson, solve, norm, sfft)}

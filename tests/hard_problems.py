"""Draws hard problems, and judges a run on each against a solution in higher precision.

    python tests/hard_problems.py COUNT [FIRST_SEED] [--backend gpu]

prints how many were right, refused and wrong.
"""

import argparse
import json
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import matrix_families as families
import numpy as np
import scipy.io
import scipy.linalg
import scipy.sparse
from exact_solution import exact_solution
from harness import Command
from poisson_reference import Network, face_options
from scipy import ndimage

TOLERANCE = {"f32": 1e-4, "f64": 1e-8}
ALLOWED = {"f32": 1e-2, "f64": 1e-5}
DTYPE = {"f32": np.float32, "f64": np.float64}


@dataclass
class Verdict:
    word: str  # right, refused or wrong
    easy: bool
    detail: str


def draw_coefficient(rng, shape, contrast):
    position = np.indices(shape)
    kind = rng.choice(["islands", "layers", "diagonal", "blobs", "specks", "smooth", "shells"])
    noise = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(1, 3))
    if kind == "smooth":
        return kind, contrast ** ((noise - noise.min()) / np.ptp(noise))
    high = np.zeros(shape, bool)
    for _ in range(rng.integers(1, 5)):
        centre = np.reshape([rng.integers(n) for n in shape], (-1,) + (1,) * len(shape))
        distance = np.sqrt(((position - centre) ** 2).sum(axis=0))
        along = {"layers": position[rng.integers(len(shape))], "diagonal": position.sum(axis=0)}
        if kind in along:
            high |= np.abs(along[kind] - rng.uniform(0, along[kind].max())) < rng.uniform(0.5, 4)
        elif kind == "islands":
            high |= distance < rng.uniform(1, 6)
        elif kind == "shells":
            high |= np.abs(distance - rng.uniform(3, 9)) < rng.uniform(0.5, 1.5)
    if kind in ("blobs", "specks"):
        high = noise > rng.normal() * noise.std() if kind == "blobs" else rng.random(shape) < 0.3
    return kind, np.where(high ^ (rng.random() < 0.35), contrast, 1.0)


def draw_face(rng, offset, stiff, dtype):
    value = float(dtype(offset + rng.choice([0, 1, -2, rng.normal()])))
    transfer = float(dtype(10 ** rng.uniform(*((-8, 12) if stiff else (-1, 2)))))
    kinds = [f"{value}", "neumann", f"robin:{transfer},{value}", "flux:0.5"]
    return str(rng.choice(kinds, p=[0.35, 0.35, 0.25, 0.05]))


def draw_grid(seed):
    """Each hardship comes by its own chance, so some problems have none and some have several."""
    rng = np.random.default_rng(seed)
    precision = "f32" if rng.random() < 0.3 else "f64"
    dtype = DTYPE[precision]
    jumps, raised, stiff, thin, skewed = rng.random(5) < [0.65, 0.25, 0.3, 0.2, 0.15]
    axes = rng.choice([1, 2, 3], p=[0.1, 0.7, 0.2])
    shape = rng.integers(*[(20, 900), (9, 46), (5, 13)][axes - 1], size=axes)
    if thin and axes > 1:
        shape = rng.permutation([rng.integers(100, 400 // (axes - 1)), 3, 4][:axes])
    shape = tuple(int(n) for n in shape)
    spacing = 10 ** rng.uniform(-1.5, 1.5, axes) if skewed else np.ones(axes)
    spacing = spacing / (max(shape) - 1)
    contrast = 10 ** rng.uniform(1, 12) if jumps else 1
    kind, coefficient = draw_coefficient(rng, shape, contrast)
    coefficient = coefficient / rng.choice([1, contrast])
    offset = rng.choice([-1, 1]) * 10 ** rng.uniform(2, 9 if precision == "f64" else 5) * raised
    faces = []
    for axis in range(axes):
        ring = axis > 0 and rng.random() < 0.15
        faces += ["periodic" if ring else draw_face(rng, offset, stiff, dtype) for _ in range(2)]
    fixed = np.full(shape, np.nan)
    anchored = any(face[0] in "-0123456789r" for face in faces)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.25 or not anchored else 0):
        fixed[tuple(rng.integers(n) for n in shape)] = offset + rng.normal()
    source = rng.choice([0, 0, 1]) + rng.choice([0, 0, 1]) * rng.normal(size=shape)
    arrays = [array.astype(dtype).astype(float) for array in (source, coefficient, fixed)]
    mild = contrast <= 1e4 and not (stiff or thin or skewed)
    easy = mild if precision == "f64" else mild and not (jumps or raised)
    name = f"{shape} {kind} {contrast:.0e} {precision} {' '.join(faces)} spacing {spacing}"
    return name, easy, precision, (*arrays, faces, spacing)


def draw_extensions(seed, problem, dtype):
    """Cells, insulators, a shift and coefficients by axis, each by its own chance."""
    rng = np.random.default_rng([seed, 1])
    source, coefficient, fixed, faces, spacing = problem
    cells, insulated, shifted, by_axis = rng.random(4) < [0.4, 0.25, 0.2, 0.15]
    if insulated:
        noise = ndimage.gaussian_filter(rng.normal(size=source.shape), rng.uniform(0.5, 2))
        coefficient = coefficient * (noise > np.quantile(noise, rng.uniform(0.1, 0.6)))
    if by_axis:
        coefficient = [coefficient * 2.0 ** rng.integers(-4, 5) for _ in spacing]
    shift = 10 ** rng.uniform(-3, 3) * rng.choice([1, 0], source.shape, p=[0.3, 0.7]) * shifted
    extras = (source, coefficient, fixed, faces, spacing, cells, shift.astype(dtype).astype(float))
    return f" {cells=:d} {insulated=:d} {shifted=:d} {by_axis=:d}", extras


def run(command, *arguments, **how):
    done = command.execute(*arguments, "--json -o result.h5", **how)
    assert done.returncode in (0, 3), done.stderr
    report = json.loads(done.stdout)
    with h5py.File(command.folder / "result.h5") as file:
        answer = file["u" if "u" in file else "x"][()].astype(float)
    return done.returncode, report, answer


def refusal(easy, name, report):
    word = "refused" if report["warnings"] else "wrong"
    return Verdict(word, easy, f"{name}: {report['iterations']} iterations, {report['warnings']}")


def judge_grid(command, seed, method="auto", **how):
    name, easy, precision, problem = draw_grid(seed)
    more, problem = draw_extensions(seed, problem, DTYPE[precision])
    source, coefficient, fixed, faces, spacing, cells, shift = problem
    name += more
    arguments = [
        f"poisson --method {method} --remove-mean --rhs",
        source,
        face_options(faces),
        "--precision",
        precision,
    ]
    arguments += ["--centering cell"] * int(cells) + ["--shift", shift] * int(shift.any())
    arguments += ["--spacing", ",".join(map(str, spacing))]
    if isinstance(coefficient, list):
        for axis, array in zip("xyz", coefficient, strict=False):
            arguments += [f"--coefficient-{axis}", array]
    elif np.ptp(coefficient) > 0 or coefficient.flat[0] != 1:
        arguments += ["--coefficient", coefficient]
    if not np.isnan(fixed).all():
        arguments += ["--fixed", fixed]
    status, report, u = run(command, *arguments, **how)
    if status == 3:
        return refusal(easy, name, report)
    exact, result = Network(*problem).solve(), report["result"]
    if not np.array_equal(np.isnan(u), np.isnan(exact)):
        return Verdict("wrong", easy, f"{name}: NaN in other places")
    u, exact = u[~np.isnan(exact)], exact[~np.isnan(exact)]
    rounding = 8 * np.finfo(DTYPE[precision]).eps * np.abs(exact).max()
    rounding += np.finfo(float).eps * np.abs(source).max()  # the reference's, in a region's mean
    error, allowed = np.abs(u - exact).max(), ALLOWED[precision] * np.ptp(exact)
    flows = np.array([*result["flux"].values(), result["source"], -result["absorbed"]])
    balanced = abs(flows.sum()) <= max(1e-3, 1000 * TOLERANCE[precision]) * np.abs(flows).max()
    balanced |= result["floating_regions"] > 0 and abs(flows.sum()) < 1e3 * TOLERANCE[precision]
    right = error <= min(allowed, result.get("error_estimate", allowed)) + rounding and balanced
    detail = f"{name}: off by {error:.2g} of {allowed:.2g} allowed, {result}"
    return Verdict("right" if right else "wrong", easy, detail)


def draw_network(rng, precision):
    """Well conditioned, once its rows are scaled."""
    n = int(rng.integers(20, 200))
    links = scipy.sparse.random_array((n, n), density=3 / n, rng=rng).toarray() + np.eye(n, k=1)
    np.fill_diagonal(links, 0)
    links += links.T if rng.random() < 0.5 else 0.5 * np.eye(n, k=-1)
    matrix = np.diag(links.sum(axis=1) * (1 + 10 ** rng.uniform(-2, 0))) - links
    decades = rng.uniform(2, 12 if precision == "f32" else 30)
    if (chance := rng.random()) < 0.4:
        matrix *= 10 ** rng.uniform(-decades / 2, decades / 2, (n, 1))
    elif chance < 0.8:
        held = rng.integers(n, size=3)
        matrix[held, held] = 10**decades
    return matrix, None


def draw_matrix(seed):
    """`small` is what sets the condition number: a link, a mass, a softness or a singular value."""
    rng = np.random.default_rng(seed)
    precision = "f32" if rng.random() < 0.25 else "f64"
    small = 10 ** -rng.uniform(1, 6.5 if precision == "f32" else 15.5)
    side, n = int(rng.integers(4, 11)), int(rng.integers(10, 120))
    values = np.where(np.arange(n) < rng.choice([1, 2, n // 2]), small, 1) * rng.uniform(1, 1.01, n)
    kinds = {
        "network": lambda: draw_network(rng, precision),
        "weak link": lambda: families.weak_link(side, small),
        "curl-curl": lambda: (families.curl_curl(side, small), None),
        "grad-div": lambda: (families.grad_div(side, small), None),
        "inclusion": lambda: families.lattice(side, slice(side // 2, side - 1), 1 / small),
        "clusters": lambda: (families.with_singular_values(values, rng, rng.random() < 0.5), None),
    }
    kind = rng.choice(list(kinds))
    matrix, b = kinds[kind]()
    matrix = scipy.sparse.csr_array(matrix).astype(DTYPE[precision]).astype(float)
    if b is None or rng.random() < 0.3:
        noise = rng.normal(size=matrix.shape[0])
        b = matrix @ noise if kind == "network" or rng.random() < 0.7 else noise
    symmetric = (matrix != matrix.T).nnz == 0
    methods = ["bicgstab", "gmres", "jacobi"] + ["cg", "cg --precond amg", "minres"] * symmetric
    name = f"{kind}, order {len(b)}, {small:.0e}, {precision}"
    return name, precision, matrix, b.astype(DTYPE[precision]).astype(float), rng.choice(methods)


def judge_matrix(command, seed, **how):
    """An iteration may refuse, but the default should solve what a dense LU does."""
    name, precision, matrix, b, method = draw_matrix(seed)
    scipy.io.mmwrite(command.folder / "a.mtx", matrix, precision=17)
    exact, dtype = exact_solution(matrix, b), DTYPE[precision]

    def error_of(x):
        return np.inf if exact is None else np.abs(x - exact).max() / np.abs(exact).max()

    factors = scipy.linalg.lapack.get_lapack_funcs("gesv", dtype=dtype)
    easy = error_of(factors(matrix.toarray(), b)[2]) <= ALLOWED[precision]
    for options in f"--method {method} --max-iter 5000", "":
        arguments = ["solve a.mtx --rhs", b, "--precision", precision, options]
        status, report, x = run(command, *arguments, **how)
        bound = report["result"].get("error_estimate", np.nan)
        if status == 0 and not error_of(x) <= min(1.001 * float(bound), ALLOWED[precision]):
            return Verdict("wrong", easy, f"{name} {options}: off by {error_of(x):.2g}, {report}")
    return refusal(easy, name, report) if status else Verdict("right", easy, name)


def judge_spectral_norm(command, seed, **how):
    """A few singular values stand just above all the others."""
    rng = np.random.default_rng(seed)
    values = np.ones(int(10 ** rng.uniform(1, 4.5)))
    values[rng.integers(len(values), size=rng.integers(1, 4))] += 10 ** rng.uniform(-6, -1)
    values -= rng.choice([0, 1e-7, 1e-3]) * rng.random(len(values))
    matrix = scipy.sparse.diags_array(values)
    if len(values) < 200:
        matrix = scipy.sparse.coo_array(families.with_singular_values(values, rng))
    scipy.io.mmwrite(command.folder / "a.mtx", matrix, precision=17)
    two = command.run("norm a.mtx --spectral", **how).result["two"]
    right = abs(two / values.max() - 1) <= 1e-6
    return Verdict(
        "right" if right else "wrong", True, f"order {len(values)}: {two}, not {values.max()}"
    )


def judge(command, seed, **how):
    kind = judge_grid if seed % 2 else judge_matrix if seed % 20 else judge_spectral_norm
    return kind(command, seed, **how)


def judge_alone(backend, seed):
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "run")
        folder.mkdir()
        return judge(Command(folder, backend), seed, env={"OMP_NUM_THREADS": "1"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.count), Counter()
    with ProcessPoolExecutor() as pool:
        verdicts = pool.map(judge_alone, [options.backend] * len(seeds), seeds)
        for seed, verdict in zip(seeds, verdicts, strict=True):
            counts[verdict.word] += 1
            counts["easy"] += bool(verdict.easy)
            counts["easy but refused"] += bool(verdict.easy) and verdict.word == "refused"
            if verdict.word != "right":
                print(seed, verdict.word, "easy" if verdict.easy else "hard", verdict.detail)
    print(
        {word: counts[word] for word in ("right", "refused", "wrong", "easy", "easy but refused")}
    )
    return counts["wrong"] + counts["easy but refused"] > 0


if __name__ == "__main__":
    raise SystemExit(main())

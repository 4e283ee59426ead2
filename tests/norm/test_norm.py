"""Norms against exact sums."""

import math

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from harness import assert_close, public_data

NAMES = ["inf", "one", "fro", "max"]


def listed(norms):
    return [float(norms[name]) for name in NAMES]


def exact_norms(matrix):
    sizes = np.abs(matrix.astype(np.clongdouble)).reshape(len(matrix), -1)
    columns = np.ascontiguousarray(sizes.T).sum(axis=1)
    return np.float64(
        [sizes.sum(axis=1).max(), columns.max(), np.sqrt((sizes**2).sum()), sizes.max()]
    )


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("matrix", "norms"),
    [
        ([[1, -2, 3], [-4, 5, -6]], [15, 9, 9.539392014169456, 6]),
        ([[3e200, 4e200]], [7e200, 4e200, 5e200, 4e200]),
        ([[3e-200, 4e-200]], [7e-200, 4e-200, 5e-200, 4e-200]),
        ([[15e-324, 20e-324]], [35e-324, 20e-324, 25e-324, 20e-324]),
        ([[1e308, 1e308]], [math.inf, 1e308, 1.4142135623730951e308, 1e308]),
        ([[1, -math.inf], [0, 2]], [math.inf] * 4),
        ([3e300 + 4e300j], [5e300] * 4),
        (np.zeros((2, 3)), [0] * 4),
        (np.zeros((0, 3)), [0] * 4),
    ],
)
def test_known_answers(anyrank, ranks, matrix, norms):
    assert_close(listed(anyrank.run("norm", matrix, ranks=ranks).result), norms, rtol=3e-16)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("matrix", [[[0, np.nan, 0], [0, 0, -1]], [[np.inf, 0, 0], [0, 0, np.nan]]])
def test_any_nan_gives_nan(anyrank, ranks, matrix):
    assert anyrank.run("norm", matrix, ranks=ranks).result == dict.fromkeys(NAMES, "nan")


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.slow
def test_twenty_million_ones(anyrank, ranks):
    assert anyrank.run("norm", np.ones(2 * 10**7, np.float32), ranks=ranks).result["one"] == 2e7


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((50001,), "f8"),
        ((9001, 3), "f4"),
        ((7001, 16), "f8"),
        ((999, 100), "c16"),
        ((300, 200), "c8"),
        ((1100, 1300), "f8"),
        ((16, 70001), "f4"),
        ((2, 1100000), "f8"),
        ((9, 8, 7, 6), "f8"),
    ],
)
def test_accuracy_and_same_bits(anyrank, shape, dtype):
    rng = np.random.default_rng(len(shape))
    matrix = rng.normal(size=shape) * rng.lognormal(0, 3, shape)
    matrix = (matrix * np.exp(1j * rng.random(shape)) if dtype[0] == "c" else matrix).astype(dtype)
    out = anyrank.assert_same_bits_everywhere("norm", matrix, ranks=(2, 3))
    assert_close(listed(out.result), exact_norms(matrix), rtol=1e-15)


@pytest.mark.parametrize("unit", [2.0**-135, 1, 2.0**120])
@pytest.mark.parametrize("shape", [(1100, 300), (9000, 20), (30, 5000)])
def test_f32_entries_on_both_sides_of_what_a_double_sums_exactly(anyrank, shape, unit):
    rng = np.random.default_rng(shape)
    matrix = rng.uniform(7, 7.99, shape) * rng.choice([-1, 0, 1], shape, p=[0.45, 0.1, 0.45])
    matrix *= 2.0 ** -rng.choice([0, 16, 17, 40], shape, p=[0.7, 0.299, 0.0008, 0.0002])
    matrix = (matrix * unit).astype("f4")
    out = anyrank.assert_same_bits_everywhere("norm", matrix, ranks=(3,))
    assert_close(listed(out.result), exact_norms(matrix), rtol=1e-15)


def test_small_entries_count_beside_a_huge_one(anyrank):
    matrix = np.full((3000, 300), 1e-19)
    matrix[-1, -1] = 1
    assert_close(
        listed(anyrank.run("norm", matrix, ranks=2).result), exact_norms(matrix), rtol=1.2e-16
    )


@pytest.mark.parametrize("kinds", [("f8", "f8"), ("f4", "f8"), ("c16", "c16"), ("f8", "c8")])
def test_minus(anyrank, kinds):
    rng = np.random.default_rng(0)
    first = rng.normal(size=(70, 300))
    a, b = first.astype(kinds[0]), (first + 1e-3 * rng.normal(size=first.shape)).astype(kinds[1])
    result = anyrank.run("norm", a, "--minus", b, ranks=3).result
    difference = exact_norms(a.astype(complex) - b)
    assert_close(listed(result), difference, rtol=1e-15)
    assert_close(listed(result["relative"]), difference / exact_norms(b), rtol=2e-15)


def test_minus_needs_equal_shapes(anyrank):
    assert "3 x 2" in anyrank.refuse("norm", np.ones((2, 3)), "--minus", np.ones((3, 2)), ranks=2)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("name", "norms"),
    [
        ("jpwh_991", [30, 30, 193.625928015852]),
        ("bcsstk03", [211874080895.923] * 2 + [346866255533.221]),
    ],
)
def test_public_matrices(anyrank, ranks, name, norms):
    assert_close(
        listed(anyrank.run("norm", public_data(f"matrices/{name}.mtx"), ranks=ranks).result)[:3],
        norms,
        rtol=1e-14,
    )


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_sparse_equals_dense(anyrank, dtype):
    a, b = (
        scipy.sparse.random_array((90, 400), density=0.05, dtype=dtype, rng=seed) for seed in (0, 1)
    )
    scipy.io.mmwrite(anyrank.folder / "a.mtx", a)
    scipy.io.mmwrite(anyrank.folder / "b.mtx", b)
    assert anyrank.run("norm a.mtx", ranks=3).result == anyrank.run("norm", a.toarray()).result
    expected = anyrank.run("norm", a.toarray(), "--minus", b.toarray()).result
    assert anyrank.run("norm a.mtx --minus b.mtx", ranks=2).result == expected
    assert anyrank.run("norm", a.toarray(), "--minus b.mtx").result == expected


def test_a_sparse_matrix_of_several_panels(anyrank):
    result = anyrank.run("norm gen:tridiag,n=2500000", ranks=2).result
    assert listed(result) == [4, 4, math.sqrt(6 * 2500000 - 2), 2]


@pytest.mark.parametrize(
    ("matrix", "two"),
    [
        ([[1, -2, 3], [-4, 5, -6]], 9.508032),
        ("jpwh_991", 16.291977),
        ("bcsstk03", 1.9973449e11),
        ([3, 4], 5),
        (np.eye(7), 1),
        (np.zeros((2, 2)), 0),
    ],
)
def test_known_spectral_norms(anyrank, matrix, two):
    source = public_data(f"matrices/{matrix}.mtx") if isinstance(matrix, str) else matrix
    out = anyrank.run("norm --spectral", source, ranks=3)
    assert_close([out.result["two"], out["norms"][4]], two, rtol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_spectral_norms_against_numpy(anyrank, seed):
    rng = np.random.default_rng(seed)
    shape, size = rng.integers(2, 200, 2), 10.0 ** rng.choice([0, -200, 200]) if seed < 6 else 1
    a, b = size * rng.normal(size=(2, *shape)) * (rng.random((2, *shape)) < 0.3)
    a = a + 1j * a[::-1] if seed % 2 else a
    a = a.astype(np.complex64 if seed % 2 else np.float32) if seed >= 6 else a
    scipy.sparse.save_npz(anyrank.folder / "a.npz", scipy.sparse.csr_array(a))
    source = "a.npz" if seed % 3 else a
    out = anyrank.assert_same_bits_everywhere("norm --spectral --rtol 1e-10", source, ranks=(3,))
    assert_close(out.result["two"], np.linalg.norm(a.astype(complex), 2), rtol=1e-10)
    result = anyrank.run("norm --spectral", source, "--minus", b, ranks=2).result
    two = np.linalg.norm(a - b, 2)
    assert_close(
        [result["two"], result["relative"]["two"]], [two, two / np.linalg.norm(b, 2)], rtol=2e-6
    )


def test_the_spectral_norm_among_close_singular_values(anyrank):
    two = anyrank.run("norm gen:laplace,grid=150x151 --spectral").result["two"]
    assert_close(two, 4 + 2 * np.cos(np.pi / 151) + 2 * np.cos(np.pi / 152), rtol=1e-6)
    assert "--rtol is for --spectral" in anyrank.refuse("norm gen:tridiag,n=3 --rtol 1e-3")


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_sparse_matrix_costs_by_its_entries(anyrank, ranks):
    head = "%%MatrixMarket matrix coordinate real general\n"
    (anyrank.folder / "a.mtx").write_text(f"{head}1 {10**12} 1\n1 {10**12} -7\n")
    (anyrank.folder / "b.mtx").write_text(f"{head}2 {10**12} 3\n1 5 3\n2 5 4\n2 {10**11} 1\n")
    (anyrank.folder / "c.mtx").write_text(f"{head}2 {10**12} 1\n2 {10**11} 1\n")
    assert list(anyrank.run("norm a.mtx --spectral", ranks=ranks, timeout=20)["norms"]) == [7] * 5
    out = anyrank.run("norm b.mtx --minus c.mtx --spectral", ranks=ranks, timeout=20)
    assert_close(out["norms"], [4, 7, 5, 4, 5], rtol=1e-9)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("poisson --grid 9x9 --top 1", "u"),
        ("solve gen:tridiag,n=5", "x"),
        ("kmeans gen:blobs,n=30,d=2,k=3 -k 3", "centroids"),
        ("sfft gen:tones,n=64,k=2 -k 2", "values"),
    ],
)
def test_a_result_needs_no_dataset_name(cpu, command, name):
    data = cpu.run(command, output="a.h5")[name]
    assert_close(cpu.run("norm a.h5").result["fro"], np.linalg.norm(data), rtol=1e-14)
    assert cpu.run("norm a.h5 --minus a.h5").result["max"] == 0

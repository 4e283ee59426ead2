"""Matrices in any type and layout have the norms of their plain copies."""

import anyrank as ar
import numpy as np
import pytest
from harness import assert_close

TYPES = ["f2", "f4", "f8", "c8", "c16", "u1", "i1", "u2", "i2", "i4", "i8", "u4", "?"]


def views_of(matrix):
    columns = np.asfortranarray(matrix)
    return [
        matrix,
        matrix.T,
        matrix[:, 8:272],
        matrix[3:, 1:260],
        matrix[:, 5:8],
        matrix[::2, ::3],
        matrix[:, 7],
        columns[40:, 2:],
        columns[1:4],
        matrix[::-1],
        matrix[:1].T,
        matrix[:, :100],
        matrix[:, 4:136],
        matrix[:7, :388],
    ]


def random_matrix(dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(301, 520)) * 40
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, values.shape, dtype, endpoint=True)
    return (
        values + 1j * values[::-1] if dtype[0] == "c" else values > 0 if dtype == "?" else values
    ).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_numpys_views(backend, dtype):
    for view in views_of(random_matrix(dtype)):
        plain = np.array(view, complex if dtype[0] == "c" else float, order="C").reshape(
            len(view), -1
        )
        found = ar.norm(view, backend=backend)
        assert found.digest == ar.norm(plain, backend=backend).digest
        expected = [np.linalg.norm(plain, order) for order in (np.inf, 1, "fro")]
        assert_close([found.inf, found.one, found.fro], expected, 1e-13)


def test_views_with_other_options(backend):
    view = random_matrix("i2")[:40, :30].T
    plain = view.astype(float)
    assert_close(ar.norm(view, spectral=True, backend=backend).two, np.linalg.norm(plain, 2), 1e-6)
    assert ar.norm(view, minus=plain + 1, backend=backend).inf == 40
    assert ar.norm(plain.T, precision="f32", backend=backend).one == abs(plain).sum(1).max()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "int16", "uint8", "int64"])
def test_tensors_where_they_lie(backend, dtype):
    torch = pytest.importorskip("torch")
    matrix = torch.asarray(random_matrix("i1"), device="cuda" if backend == "gpu" else "cpu")
    matrix = matrix.to(getattr(torch, dtype))
    for view in (
        matrix,
        matrix.T,
        matrix[:, 8:272],
        matrix[3:, 1:260],
        matrix[::2, ::3],
        matrix[:, 1],
    ):
        assert (
            ar.norm(view, backend=backend).digest
            == ar.norm(view.double().contiguous(), backend=backend).digest
        )

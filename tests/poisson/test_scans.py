"""Aggregation multigrid, regions that span ranks, and the effective tensor."""

import numpy as np
import pytest
import scipy.sparse
from harness import assert_close
from poisson_reference import Network
from scipy import ndimage
from scipy.sparse.linalg import spsolve


def pores(shape, share, seed=0, deviation=3):
    noise = np.random.default_rng(seed).normal(size=shape)
    field = ndimage.gaussian_filter(noise, deviation, mode="wrap")
    return (field > np.quantile(field, 1 - share)).astype("u1")


@pytest.mark.parametrize("ranks", [1, 3])
def test_known_tensors(anyrank, ranks):
    y, x = np.indices((8, 8))
    for layers, expected in [
        (x, [[1.6, 0], [0, 2.5]]),
        (x + y, [[1.9375, -0.3375], [-0.3375, 1.9375]]),
    ]:
        image = np.where(layers % 8 < 4, 1, 4)
        out = anyrank.run("poisson --effective tensor --coefficient", image, ranks=ranks)
        assert_close(out["effective_tensor"], expected, atol=1e-12)
        assert out.result["effective_tensor"] == out["effective_tensor"].tolist()
        assert list(out.result["effective"].values()) == out["effective_tensor"].diagonal().tolist()


def tensor_by_scipy(image, spacing):
    """Each column is the mean flux under a unit gradient."""
    size, number = image.size, np.arange(image.size).reshape(image.shape)
    differences, edges = [], []
    for axis, step in enumerate(spacing):
        upper = np.roll(number, -1, image.ndim - 1 - axis).ravel()
        identity = scipy.sparse.eye_array(size, format="csr")
        differences.append((identity[upper] - identity) / step)
        own, other = image.ravel(), image.ravel()[upper]
        edges.append(2 * own * other / np.maximum(own + other, 1e-300))
    pairs = list(zip(differences, edges, strict=True))
    matrix = sum(d.T @ scipy.sparse.diags_array(g) @ d for d, g in pairs)
    matrix = (matrix + 1e-13 * scipy.sparse.eye_array(size)).tocsc()
    fields = [spsolve(matrix, -d.T @ g) for d, g in pairs]
    return [
        [np.mean(g * (d @ field + (i == j))) for j, field in enumerate(fields)]
        for i, (d, g) in enumerate(pairs)
    ]


@pytest.mark.parametrize("low", [0, 1e-5, 0.2])
@pytest.mark.parametrize("shape", [(31, 26), (9, 12, 11)])
def test_tensors_against_scipy(anyrank, shape, low):
    image, spacing = np.where(pores(shape, 0.6, deviation=1), 3, low), [1, 2, 0.5][: len(shape)]
    out = anyrank.assert_same_bits_everywhere(
        "poisson --effective tensor --spacing",
        ",".join(map(str, spacing)),
        "--coefficient",
        image,
        ranks=(3, 4),
    )
    assert_close(out["effective_tensor"], tensor_by_scipy(image, spacing), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_any_image_converges_where_nothing_is_fixed(anyrank, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 120, 2) if seed % 2 else rng.integers(8, 30, 3)
    open_voxels = pores(shape, rng.uniform(0.2, 0.8), seed, rng.choice([0.5, 1, 2]))
    image = np.where(open_voxels, 1, 10.0 ** -rng.integers(3, 11))
    spacing = ",".join(map(str, rng.choice([0.5, 1, 2], len(shape))))
    out = anyrank.run(f"poisson --effective tensor --spacing {spacing} --coefficient", image)
    values = np.linalg.eigvalsh(out["effective_tensor"])
    assert 1 / np.mean(1 / image) < values[0] and values[-1] < image.mean()  # Wiener's bounds
    assert out.report["iterations"] < 40 * len(shape)


def test_a_tensor_keeps_its_digits_where_the_weak_phase_decides(anyrank):
    image = np.where(np.indices((8, 8))[1] < 4, 1, 1e-9)
    tensor = anyrank.run("poisson --effective tensor --coefficient", image)["effective_tensor"]
    assert_close(tensor.diagonal(), [2 / (1 + 1e9), (1 + 1e-9) / 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--left 1", "sets every face"),
        ("--rhs 1", "no --rhs"),
        ("--checkpoint c.h5", "no checkpoint"),
    ],
)
def test_what_a_tensor_does_not_take(cpu, words, message):
    assert message in cpu.refuse("poisson --grid 5x5 --effective tensor", words, ranks=2)


@pytest.mark.parametrize("share", [0.2, 0.45])
def test_any_decomposition_gives_the_same_bits(anyrank, share):
    image = anyrank.save(pores((37, 30, 41), share, deviation=2))
    first = anyrank.run("poisson --effective x --backend cpu --coefficient", image)
    assert first.report["iterations"] <= 20
    for blocks, ranks in [("5x1x1", 5), ("1x3x1", 3), ("2x2x1", 4), ("slabs", 5)]:
        words = f"poisson --effective x --decomposition {blocks} --coefficient"
        assert anyrank.run(words, image, ranks=ranks).bits == first.bits


def test_bytes_give_the_bits_of_doubles(anyrank):
    image = pores((20, 21, 22), 0.4, deviation=1.5)
    runs = [
        anyrank.run("poisson --left 1 --rhs 1 --remove-mean --gradient --coefficient", given)
        for given in (image, image.astype(float))
    ]
    assert runs[0].bits == runs[1].bits and runs[0].result == runs[1].result


@pytest.mark.parametrize("blocks", ["5x1", "1x5", "2x2"])
def test_a_floating_spiral_that_crosses_every_rank_many_times(anyrank, blocks):
    image = np.zeros((41, 41))
    for ring in range(1, 19, 2):
        image[ring:-ring, ring:-ring] = 1
        image[ring + 1 : -ring - 1, ring + 1 : -ring - 1] = 0
        image[ring + 1, ring], image[ring + 2, ring + 1] = 0, 1
    image[0, 0] = 1
    source = np.random.default_rng(0).normal(size=image.shape)
    network = Network(source, image, np.full(image.shape, np.nan), ["0"] * 4, [1, 1], cells=True)
    floating, expected = len(network.floating_regions()), network.solve_by_scipy()
    words = f"poisson --centering cell --spacing 1 --remove-mean --decomposition {blocks} --rhs"
    out = anyrank.run(words, source, "--coefficient", image, ranks=4 if blocks == "2x2" else 5)
    assert out.result["floating_regions"] == floating
    assert_close(out["u"][image > 0], expected[image > 0], atol=1e-6 * np.nanmax(abs(expected)))


def test_more_distinct_rows_than_codes(anyrank):
    image = 10 ** np.random.default_rng(0).uniform(-3, 0, (36, 36, 36))
    out = anyrank.assert_same_bits_everywhere("poisson --left 1 --coefficient", image, ranks=(3,))
    assert out.result["method"] == "amg" and out.report["iterations"] < 30


@pytest.mark.slow
def test_a_scan_takes_little_memory(anyrank):
    image = pores((128, 128, 128), 0.3)
    out = anyrank.run("poisson --effective z --profile --coefficient", image, output=None)
    assert out.report["busiest"]["peak_bytes"] < 40 * image.size and out.report["iterations"] <= 15


def test_mild_anisotropy_stays_with_geometric_multigrid(anyrank):
    field = np.exp(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40,) * 3), 3) * 30)
    plain = anyrank.run("poisson --left 1 --coefficient", field)
    for along_z, method in (field / 10, "multigrid"), (field[::-1] ** 2, "amg"):
        out = anyrank.assert_same_bits_everywhere(
            "poisson --left 1 --coefficient", field, "--coefficient-z", along_z, ranks=(3,)
        )
        assert out.result["method"] == method
        assert out.report["iterations"] <= (
            20 if method == "amg" else plain.report["iterations"] + 3
        )

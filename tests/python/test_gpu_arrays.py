"""Arrays of CuPy, PyTorch and JAX."""

import anyrank as ar
import numpy as np
import pytest
import scipy.sparse
from harness import assert_equal
from python_job import run

pytestmark = pytest.mark.in_process
POINTS = np.random.default_rng(0).normal(size=(3000, 16)).astype("f4")


@pytest.fixture(params=["cupy", "torch", "jax.numpy"])
def library(request, gpu, monkeypatch):
    """How to put an array on the GPU, and to get one back."""
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(request.param)
    return {
        "cupy": (module.asarray, lambda array: array.get()),
        "torch": (
            lambda array: module.asarray(array, device="cuda"),
            lambda array: array.cpu().numpy(),
        ),
        "jax.numpy": (module.asarray, np.asarray),
    }[request.param]


def test_gpu_results_come_back_as_the_inputs_kind(library):
    put, get = library
    points = put(POINTS)
    ours, hosts = (
        ar.KMeans(5, random_state=0, standardize=True, backend=backend).fit(x)
        for x, backend in [(points, "auto"), (POINTS, "cpu")]
    )
    assert ours.digest_ == hosts.digest_
    for name in "labels_", "cluster_centers_":
        array = getattr(ours, name)
        assert (type(array), array.__dlpack_device__()) == (
            type(points),
            points.__dlpack_device__(),
        )
        assert_equal(get(array), getattr(hosts, name))
    assert_equal(get(ours.transform(points)), hosts.transform(POINTS))
    assert_equal(get(points), POINTS)
    field = ar.poisson(points, left=1, precision="f32")
    assert_equal(get(field.u), ar.poisson(POINTS, left=1, precision="f32", backend="cpu").u)
    assert ar.poisson(points).digest == ar.poisson(POINTS, backend="cpu").digest
    assert_equal(get(ar.sfft(points[:, 0], 2).values).shape, (2,))


@pytest.mark.parametrize("index", [np.s_[1:, 1:], np.s_[::2], np.s_[:, 3], np.s_[:0]])
def test_gpu_views_and_types(library, index):
    for dtype in "f4", "f2", "i4":
        host = (POINTS * 9).astype(dtype)
        if dtype != "i4" or "jax" not in library[0].__module__:
            assert (
                ar.norm(library[0](host)[index]).digest
                == ar.norm(host[index], backend="cpu").digest
            )


def test_gpu_arrays_that_are_refused(library):
    with pytest.raises(ValueError, match="backend is 'cpu'"):
        ar.norm(library[0](POINTS), backend="cpu")
    with pytest.raises(ValueError, match="finite"):
        ar.kmeans(library[0](POINTS * np.nan), 2)


def test_gpu_work_that_torch_has_queued_comes_first(gpu):
    torch = pytest.importorskip("torch")
    ar.norm(torch.ones(1, device="cuda"))
    for stream in torch.cuda.Stream(), torch.cuda.default_stream():
        with torch.cuda.stream(stream):
            values = torch.zeros(1000, device="cuda")
            torch.cuda._sleep(10**9)
            values.fill_(2)
            assert not stream.query() and ar.norm(values).one == 2000
    assert ar.norm(torch.ones(4, dtype=torch.bfloat16, device="cuda")).fro == 2
    assert ar.kmeans(torch.asarray(POINTS), 2).labels.device.type == "cpu"


def test_gpu_work_that_cupy_has_queued_comes_first(gpu):
    cupy = pytest.importorskip("cupy")
    late = cupy.ElementwiseKernel(
        "", "float64 x", "for (long long t = clock64(); clock64() - t < 1e9;); x = 2"
    )
    ar.norm(cupy.ones(1))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        values = late(cupy.zeros(1000))
        assert not stream.done and ar.norm(values).one == 2000


def test_gpu_sparse_matrices_and_plans(gpu):
    cupy, sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    matrix = scipy.sparse.csr_matrix(9 * np.eye(40) + np.eye(40, k=3))
    assert_equal(
        ar.solve(sparse.csr_matrix(matrix), cupy.ones(40)).x.get(),
        ar.solve(matrix, np.ones(40), backend="cpu").x,
    )
    plan = ar.PoissonPlan(grid=(16, 3000))
    assert_equal(plan.solve(cupy.asarray(POINTS)).u.get(), plan.solve(POINTS).u)


def test_gpu_inputs_are_not_copied_and_nothing_leaks(gpu):
    cupy = pytest.importorskip("cupy")
    points = cupy.random.default_rng(0).random((2**20, 32), "f4")
    phases = ar.norm(points, profile=True).report["profile"]
    assert sum(phase["bytes_copied"] for phase in phases) < 1e6
    used = []
    for _ in range(40):
        ar.kmeans(points, 64, iterations=2, distances=True, precision="f64")
        used.append(cupy.get_default_memory_pool().used_bytes())
    assert len(set(used[1:])) == 1


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["float16", "bfloat16", "int8"])
def test_gpu_narrow_tensors_give_the_bits_of_their_wide_copy(gpu, device, name):
    torch = pytest.importorskip("torch")
    points = torch.asarray(20 * POINTS, device=device).to(getattr(torch, name))
    wide = points.double() if name == "int8" else points.float()
    assert ar.kmeans(points, 5).digest == ar.kmeans(wide, 5).digest


def test_a_gradient_that_would_be_lost_is_refused(anyrank):
    torch = pytest.importorskip("torch")
    device = "cuda" if anyrank.backend == "gpu" else "cpu"
    b = torch.ones((8, 8), dtype=torch.float64, device=device, requires_grad=True)
    plan = ar.SolvePlan(np.eye(8))
    calls = [
        lambda: ar.solve(np.eye(8), b.detach(), initial=b),
        lambda: plan.solve(b.detach(), b),
        lambda: ar.poisson(grid=(8, 8), left=("flux", b[0])),
        lambda: ar.poisson(grid=(8, 8), shift=b[0, 0]),
        lambda: ar.norm(b),
        lambda: ar.sfft(b[0], 1),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="requires a gradient"):
            call()
        with torch.no_grad():
            assert call().digest
    assert not ar.kmeans(b, 1).centroids.requires_grad


def test_a_call_leaves_the_current_gpu_as_it_was(gpu):
    code = """
        import anyrank, ctypes, numpy as np, pytest
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        def current():
            driver.cuCtxGetCurrent(ctypes.byref(context))
            return context.value
        assert anyrank.norm(np.ones(9)).report["backend"] == "gpu" and current() is None
        import cupy
        ones, own = cupy.ones(9), current()
        assert anyrank.norm(ones).one == anyrank.norm(np.ones(9), gpu=0).one == 9 and current() == own
        with pytest.raises(ValueError, match="there is no GPU 99"):
            anyrank.norm(np.ones(9), gpu=99)
        print("done")
    """
    pytest.importorskip("cupy")
    assert "done" in run(gpu, code)

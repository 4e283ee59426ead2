"""The package within one process: its verbs, its arrays and its errors."""

import copy
import gc
import inspect
import pickle
import pydoc
import re
import resource
import threading
import time
import typing

import anyrank as ar
import ml_dtypes
import numpy as np
import pandas
import pytest
import scipy.sparse
from anyrank import _arrays
from harness import ROOT, assert_close, assert_equal

pytestmark = pytest.mark.in_process
RNG = np.random.default_rng(0)
POINTS, GRID = RNG.normal(size=(300, 5)), RNG.random((17, 21)) + 0.1
SIGNAL = np.cos(2 * np.pi * 7.3 * np.arange(256) / 256)
MATRIX = scipy.sparse.diags_array([-1.0, 3, -1.5], offsets=[-1, 0, 1], shape=(40, 40))


@pytest.mark.parametrize(
    ("verb", "keywords", "words"),
    [
        (
            "kmeans",
            {
                "points": POINTS,
                "k": 4,
                "n_init": 2,
                "seed": 5,
                "standardize": True,
                "all_distances": True,
            },
            [POINTS, "-k 4 --n-init 2 --seed 5 --standardize --all-distances"],
        ),
        (
            "kmeans",
            {
                "points": POINTS,
                "init": POINTS[:3],
                "weights": abs(POINTS[:, 0]),
                "precision": np.float32,
            },
            [POINTS, "--init", POINTS[:3], "--weights", abs(POINTS[:, 0]), "--precision f32"],
        ),
        (
            "poisson",
            {
                "rhs": GRID,
                "coefficient": GRID.astype("f4"),
                "left": 1,
                "top": "neumann",
                "right": ("robin", 2, 0.1),
                "gradient": True,
            },
            [
                "--rhs",
                GRID,
                "--coefficient",
                GRID.astype("f4"),
                "--left 1 --top neumann --right robin:2,0.1 --gradient",
            ],
        ),
        (
            "poisson",
            {
                "rhs": np.float64(0.1),
                "grid": (9, 7),
                "spacing": [0.1, 0.3],
                "method": "jacobi",
                "iterations": 9,
            },
            ["--rhs 0.1 --grid 9x7 --spacing 0.1,0.3 --method jacobi --iterations 9"],
        ),
        (
            "solve",
            {"matrix": MATRIX.toarray(), "rhs": POINTS[:40, :1]},
            [MATRIX.toarray(), "--rhs", POINTS[:40, :1]],
        ),
        (
            "norm",
            {"matrix": POINTS * 1j, "minus": POINTS + 0j},
            [POINTS * 1j, "--minus", POINTS + 0j],
        ),
        (
            "sfft",
            {"signal": SIGNAL, "k": 1, "peaks": True, "rate": 256, "band": (2, 20)},
            [SIGNAL, "-k 1 --peaks --rate 256 --band 2:20"],
        ),
    ],
)
def test_a_result_is_the_commands(anyrank, verb, keywords, words):
    before = copy.deepcopy(keywords)
    result, out = (
        getattr(ar, verb)(**keywords, backend=anyrank.backend),
        anyrank.run(verb, *words, ranks=2),
    )
    assert (result.digest, result.iterations, result.stop) == (*out.bits, out.report["stop"])
    for name in out.result.keys() | out.datasets.keys():
        assert name in typing.get_type_hints(type(result))
    for name, data in out.datasets.items():
        assert_close(
            getattr(result, name),
            data,
            rtol=1e-12 * (verb == "sfft"),
            atol=1e-14 * (verb == "sfft"),
        )
    np.testing.assert_equal(keywords, before)
    assert pickle.loads(pickle.dumps(result)).digest == result.digest


@pytest.mark.parametrize("verb", ["kmeans", "poisson", "solve", "norm", "sfft", "convert"])
def test_python_has_every_option_of_the_command(cpu, verb):
    listed = re.findall(
        r"^  (?:-\w, )?--([\w-]+)( \S)?", cpu.execute(verb, "--help").stdout, re.MULTILINE
    )
    options = {
        name.replace("-", "_"): not value for name, value in listed if name not in ("json", "quiet")
    }
    parameters = inspect.signature(getattr(ar, verb.replace("convert", "read"))).parameters
    assert len(options) > 10 and options.keys() <= parameters.keys()
    assert all((parameters[name].annotation is bool) == flag for name, flag in options.items())


@pytest.mark.parametrize("name", sorted(set(ar.__all__) - {"__version__"}))
def test_annotations_resolve_and_help_works(name):
    public = getattr(ar, name)
    own = [
        m for _, m in inspect.getmembers(public, inspect.isfunction) if "anyrank" in m.__module__
    ]
    for item in [public, *own]:
        assert all(not isinstance(hint, str) for hint in typing.get_type_hints(item).values())
    assert public.__doc__.splitlines()[0] in pydoc.render_doc(public)


def test_help_explains_the_keywords():
    assert "n_init: keep the best of N starts" in pydoc.render_doc(ar.kmeans)


def test_a_bar_shows_progress(capsys):
    ar.poisson(
        grid=(700, 700),
        left=1,
        method="jacobi",
        iterations=4000,
        backend="cpu",
        threads=1,
        progress=True,
    )
    shown = capsys.readouterr().err
    assert re.search(r"poisson: +[1-9]\d?%.*iteration \d+", shown) and "100%" in shown


def test_results_are_not_copied_and_outlive_everything(anyrank):
    with ar.PoissonPlan(grid=(21, 17), gradient=True, backend=anyrank.backend) as plan:
        first, second = plan.solve(GRID), plan.solve(2 * GRID)
    u = first.u
    digest, u[:] = ar.poisson(GRID, backend="cpu").digest, 2 * u
    assert first.digest == digest and first.u is u and not u.flags.owndata
    del first, plan
    gc.collect()
    assert_equal(u, second.u)


def test_a_report_keeps_the_lists_that_a_user_has_changed():
    result = ar.kmeans(POINTS, 3)
    result.counts[:] = 0
    assert sum(result.report["result"]["counts"]) == len(POINTS)


def test_settings_do_not_pass_from_one_call_to_the_next(tmp_path):
    ar.norm(POINTS, strict=True, profile=True, output=tmp_path / "a.h5")
    ar.solve(MATRIX, checkpoint=tmp_path / "state.h5", method="gmres")
    with pytest.warns(ar.AnyrankWarning):
        report = ar.kmeans(np.ones((5, 2)), 2).report
    assert report["io"] == "none" and not {"profile", "resumed_from"} & report.keys()


def test_the_readme_example(anyrank, capsys, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(code.replace("random_state=0", f"random_state=0, backend={anyrank.backend!r}"), {})
    digest = anyrank.run("kmeans", ROOT / "inputs/digits.h5", "-k 10").report["digest"]
    assert digest in capsys.readouterr().out and digest in code and len(code.splitlines()) == 5


def test_the_manuals_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("".join(block for block in blocks if "cupy" not in block and "mpi4py" not in block), names)
    assert_close(names["field"].flux["left"], 1, rtol=1e-6)


def unaligned(array):
    moved = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    moved[:] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pandas.DataFrame,
        unaligned,
        read_only,
        np.ma.array,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_any_form_of_an_array(anyrank, form):
    options = {"k": 3, "metric": "cosine", "backend": anyrank.backend}
    assert ar.kmeans(form(POINTS), **options).digest == ar.kmeans(POINTS.copy(), **options).digest


@pytest.mark.parametrize(
    ("dtype", "working"), [("f2", "f4"), ("f4", "f4"), ("u1", "f8"), ("?", "f8")]
)
def test_the_precision_is_the_inputs(dtype, working):
    assert (
        ar.kmeans(
            (abs(POINTS) * 9).astype(dtype) if dtype != "?" else POINTS > 0, 2
        ).centroids.dtype
        == working
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dia"])
def test_sparse_matrices(anyrank, form):
    solved = ar.solve(MATRIX.asformat(form), POINTS[:40, 0], backend=anyrank.backend)
    assert_close(solved.x, np.linalg.solve(MATRIX.toarray(), POINTS[:40, 0]), atol=1e-7)


def test_a_sparse_matrix_out_of_order_is_left_so(anyrank):
    matrix = scipy.sparse.csr_array(([1.0, 2, 3], [1, 0, 1], [0, 3]), (1, 2))
    assert ar.norm(matrix, precision="f32", backend=anyrank.backend).max == 4
    assert matrix.indices.tolist() == [1, 0, 1]
    matrix.indices[0] = 10**9
    with pytest.raises(ValueError, match="indices"):
        ar.norm(matrix)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ar.kmeans(POINTS), "needs k"),
        (lambda: ar.kmeans(POINTS, 0), "k needs a whole number"),
        (lambda: ar.kmeans(POINTS, 2, n_init=1.5), "n_init needs"),
        (lambda: ar.kmeans(POINTS, 2, max_iter=2, iterations=2), "iterations or max_iter"),
        (lambda: ar.kmeans(np.where(POINTS > 2, np.nan, POINTS), 2), "must be finite"),
        (lambda: ar.kmeans(np.ma.masked_greater(POINTS, 2), 2), "must be finite"),
        (lambda: ar.kmeans(POINTS * 1j, 2), "complex"),
        (lambda: ar.kmeans(POINTS * 1e300, 2, precision="f32"), "^points: .* range of f32"),
        (lambda: ar.kmeans(POINTS, 2, weights=POINTS[:7, 0]), "weights"),
        (lambda: ar.kmeans(POINTS[:0], 2), "points"),
        (lambda: ar.kmeans(POINTS, 2, rows=slice(3)), "index an array yourself"),
        (
            lambda: ar.kmeans(pandas.DataFrame({"a": ["x"]}), 1),
            "points must be an array of numbers",
        ),
        (lambda: ar.norm([[1, 2], [3]]), "matrix must be an array of numbers"),
        (lambda: ar.norm(np.array(["1"])), "matrix must be an array of numbers"),
        (lambda: ar.norm(3.0), "axes"),
        (lambda: ar.norm(None), "axes"),
        (lambda: ar.norm(np.ones((1,) * 9)), "axes"),
        (lambda: ar.norm(POINTS, comm="world"), "communicator"),
        (lambda: ar.norm(POINTS, backend="tpu"), "backend needs"),
        (lambda: ar.norm("no--such.npy"), "^no--such.npy: cannot open"),
        (lambda: ar.solve(POINTS), "square"),
        (lambda: ar.poisson(grid=9, left="hot"), "left needs"),
        (lambda: ar.poisson(grid=9, rtol=object()), "rtol cannot be"),
        (lambda: ar.poisson(GRID, coefficient=GRID.T), "coefficient"),
        (lambda: ar.sfft(POINTS, 1), "signal"),
    ],
)
def test_bad_input_is_a_value_error_in_pythons_terms(call, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        call()
    assert " --" not in str(raised.value) and ar.norm([3, 4]).fro == 5


def test_an_array_on_another_kind_of_device():
    class Elsewhere:
        def __dlpack_device__(self):
            return 10, 0

    with pytest.raises(ValueError, match="neither the CPU nor a CUDA GPU"):
        ar.norm(Elsewhere())


def test_an_unknown_keyword():
    with pytest.raises(TypeError, match="'tolerance'"):
        ar.solve(MATRIX, tolerance=1)


def test_a_missed_tolerance_carries_the_best_answer():
    with pytest.raises(ar.ConvergenceError, match="max_iterations.*raise max_iter") as raised:
        ar.solve(MATRIX, method="cg", max_iter=3)
    assert raised.value.result.x.shape == (40,) and 0 < raised.value.result.residual < 1


def test_a_failure_of_the_machine():
    with pytest.raises(ar.MachineError, match="will not fit"):
        ar.norm("gen:uniform,shape=1e14")


def test_warnings_point_at_the_caller():
    with pytest.warns(ar.AnyrankWarning, match="empty") as caught:
        ar.kmeans(np.ones((5, 2)), 2)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(ValueError, match="strict"):
        ar.kmeans(np.ones((5, 2)), 2, strict=True)


def test_reading_and_writing_files(tmp_path):
    for i, part in enumerate(np.split(POINTS, 3)):
        np.save(tmp_path / f"{i}.npy", part)
    assert_equal(
        ar.read(tmp_path / "*.npy", rows=slice(1, None, 7), columns=[3, 1]), POINTS[1::7, [2, 0]]
    )
    assert_equal(
        ar.read([tmp_path / "2.npy", tmp_path / "0.npy"]), np.r_[POINTS[200:], POINTS[:100]]
    )
    scipy.sparse.save_npz(tmp_path / "m.npz", MATRIX.tocsr())
    assert_equal(ar.read(tmp_path / "m.npz").toarray(), ar.read(tmp_path / "m.npz", dense=True))
    result = ar.kmeans(
        POINTS,
        3,
        output=tmp_path / "out.h5",
        checkpoint=tmp_path / "state.h5",
        checkpoint_every=0,
        profile=True,
    )
    assert_equal(ar.read(f"{tmp_path}/out.h5:/labels"), result.labels)
    assert result.report["profile"] and not (tmp_path / "state.h5").exists()
    for model in result, tmp_path / "out.h5":
        assert_equal(ar.kmeans(POINTS, model=model).labels, result.labels)


def test_a_plan_solves_as_poisson_does(anyrank):
    coefficient, options = GRID.copy(), {"left": 1, "precision": "f32", "backend": anyrank.backend}
    with ar.PoissonPlan(coefficient=coefficient, **options) as plan:
        coefficient[:] = 0
        for rhs in GRID, None, GRID.astype("f4") * 2:
            assert plan.solve(rhs).digest == ar.poisson(rhs, coefficient=GRID, **options).digest
        with pytest.raises(ValueError, match="rhs"):
            plan.solve(GRID.T)
        assert plan.solve(GRID, initial=plan.solve(GRID).u).iterations <= 1
    with pytest.raises(ValueError, match="closed"):
        plan.solve(GRID)


def test_other_threads_run_during_a_call():
    worker = threading.Thread(
        target=lambda: ar.poisson(
            grid=(700, 700), left=1, method="jacobi", iterations=1500, backend="cpu", threads=1
        )
    )
    pauses = []
    started = time.monotonic()
    worker.start()
    while worker.is_alive():
        before = time.monotonic()
        time.sleep(0.001)
        pauses.append(time.monotonic() - before)
    assert max(pauses) < (time.monotonic() - started) / 2


@pytest.mark.slow
def test_repeated_calls_do_not_leak(anyrank):
    def work(times):
        for i in range(times):
            ar.kmeans(
                POINTS[: 200 + i % 50], 50, distances=True, iterations=1, backend=anyrank.backend
            )
            ar.poisson(GRID, precision="f32", backend=anyrank.backend)
            ar.PoissonPlan(grid=(65, 65), backend="cpu").solve()
            with pytest.raises(ValueError):
                ar.solve(POINTS, backend=anyrank.backend)
        gc.collect()
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * resource.getpagesize()

    assert -work(100) + work(400) < 2e6


def test_a_frame_is_a_table(tmp_path):
    frame = pandas.DataFrame(POINTS, columns=list("abcde")).assign(who="x", w=GRID.ravel()[:300])
    frame.to_csv(tmp_path / "t.csv", index=False, float_format="%.17g")
    options = {"id": "who", "weight_column": "w", "standardize": True}
    fit = ar.kmeans(frame, range(2, 7, 2), **options)
    assert (fit.columns, fit.sweep[:, 0].tolist()) == (list("abcde"), [2, 4, 6])
    assert fit.digest == ar.kmeans(tmp_path / "t.csv", "2:6:2", **options).digest
    reordered = frame[list("edwabc")]
    reordered.to_csv(tmp_path / "r.csv", index=False, float_format="%.17g")
    for points in reordered, tmp_path / "r.csv":
        assert_equal(ar.kmeans(points, model=fit).labels, fit.labels)
    with pytest.raises(ValueError, match="no column 'e'"):
        ar.kmeans(frame[list("abcd")], model=fit)


@pytest.mark.parametrize(
    ("narrow", "wide"), [("f2", "f4"), (ml_dtypes.bfloat16, "f4"), ("u1", "f8"), ("i1", "f8")]
)
def test_narrow_points_are_not_widened(narrow, wide):
    points = abs(20 * POINTS).astype(narrow)
    assert _arrays.Input("points", points).values.ctypes.data == points.ctypes.data
    assert ar.kmeans(points, 5).digest == ar.kmeans(points.astype(wide), 5).digest

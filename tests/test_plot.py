"""anyrank-plot draws what the file holds."""

import importlib.util
import json
import tracemalloc

import h5py
import numpy as np
import pytest
from harness import ROOT, assert_close
from matplotlib.figure import Figure

specification = importlib.util.spec_from_file_location("plot", ROOT / "src/python/anyrank/plot.py")
plot = importlib.util.module_from_spec(specification)
specification.loader.exec_module(plot)
pytestmark = pytest.mark.slow


@pytest.fixture
def draw(cpu, monkeypatch):
    """Gives the figure's panels by their titles."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    monkeypatch.setenv("PATH", cpu.shell('echo -n "$PATH"'))
    for name, value in cpu.surroundings()["env"].items():
        if name.startswith("OMPI"):
            monkeypatch.setenv(name, value)

    def panels(name="result.h5"):
        plot.draw(cpu.folder / name, cpu.folder / "figure.png")
        return {axes.get_title(): axes for axes in figures[-1].axes if axes.get_title()}

    return panels


def test_clusters_show_the_points_that_were_picked(cpu, draw):
    table = np.random.default_rng(0).normal(size=(24000, 3))
    np.save(cpu.folder / "a b.npy", table)
    out = cpu.run("kmeans --rows=-2::-2 -k 3 'a b.npy' --columns 3,1")
    panels = draw()
    points, centroids = panels["centroids, and 4,000 of the points"].collections
    assert_close(points.get_offsets(), table[-2::-6, [2, 0]])
    assert_close(centroids.get_offsets(), out["centroids"])
    assert [bar.get_height() for bar in panels["sizes"].patches] == list(out["counts"])
    (cpu.folder / "a b.npy").unlink()
    assert "centroids; the points are not at hand" in draw()


def test_a_large_field_is_sampled(cpu, draw):
    out = cpu.run("poisson --initial gen:uniform,shape=3000x2000 --method jacobi --iterations 0")
    tracemalloc.start()
    image = draw()["u"].images[0].get_array()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(image, out["u"][::3, ::2])
    assert peak < out["u"].nbytes * 0.6


@pytest.mark.parametrize(
    ("command", "titles"),
    [
        ("kmeans gen:uniform,shape=50 -k 2", 3),
        ("kmeans gen:uniform,shape=50x5 -k 1 --iterations 0", 2),
        ("poisson --grid 9 --left 1", 2),
        ("poisson --grid 9x8x7 --left 1", 4),
        ("solve gen:tridiag,n=9", 2),
        ("norm gen:uniform,shape=3x3", 1),
        ("sfft gen:tones,n=999,k=3 -k 3", 1),
        ("sfft gen:tones,n=999,k=1 -k 3 --frame 99 --peaks", 1),
    ],
)
def test_every_result_is_drawn(cpu, draw, command, titles):
    cpu.run(command)
    panels = draw()
    assert len(panels) == titles
    assert all(axes.has_data() for axes in panels.values())


def test_a_study(cpu, draw):
    report = cpu.run("norm gen:uniform,shape=3 --profile").report
    runs = [
        report | {"ranks": ranks, "seconds": {"solve": time}} for ranks, time in [(4, 3), (1, 6)]
    ]
    (cpu.folder / "s.jsonl").write_text(
        "\ufeff" + "".join(json.dumps(run) + "\r\n" for run in runs)
    )
    assert_close(draw("s.jsonl")["efficiency"].lines[0].get_xydata(), [[1, 100], [4, 50]])


def test_the_command(cpu):
    picture = cpu.folder / "result.png"
    cpu.shell(f"anyrank-plot {ROOT}/tests/format1/result.h5 -o {picture}")
    assert picture.read_bytes().startswith(b"\x89PNG")
    with h5py.File(cpu.folder / "other.h5", "w") as file:
        file["x"] = 1
    assert "neither a result" in cpu.shell("anyrank-plot other.h5 2>&1", status=2)

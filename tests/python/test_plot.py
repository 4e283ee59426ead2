"""anyrank-plot draws what the file holds."""

import importlib
import json
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from harness import BUILD, ROOT, assert_close, assert_equal
from matplotlib.figure import Figure

sys.path.append(str(BUILD / "anyrank-plot"))
plot = importlib.import_module("plot")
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


def test_a_table_with_names_ids_and_gaps(cpu, draw):
    rows = [f"{i:03},{i % 2 * 50 + i / 100},{i % 3},{'' if i == 5 else i % 2},1" for i in range(40)]
    (cpu.folder / "t.csv").write_text("\n".join(["id,$\\cost$,b,c,w", *rows]))
    out = cpu.run("kmeans t.csv --id id --weight-column w --missing drop -k 2:4 --standardize")
    panels = draw()
    assert "centroids, and 39 of the points" in panels
    names = [label.get_text() for label in panels["profiles"].get_yticklabels()]
    assert names == [r"\$\cost\$", "b", "c"]
    written = [float(text.get_text()) for text in panels["profiles"].texts]
    assert_close(written, out["centroids"].T.ravel(), rtol=5e-3)
    sweep = panels[f"the sweep, which chose k = {out.result['k']}"]
    assert_close(sweep.lines[0].get_xydata(), out["sweep"][:, [0, 2]])
    cpu.shell("anyrank-plot result.h5")


def test_a_models_points_are_found_by_name(cpu, draw):
    (cpu.folder / "old.csv").write_text("a,b\n0,5\n1,9\n")
    (cpu.folder / "new.csv").write_text("b,other,a\n6,7,0\n8,7,2\n")
    cpu.run("kmeans old.csv -k 2", output="model.h5")
    cpu.run("kmeans new.csv --model model.h5")
    points = draw()["centroids, and 2 of the points"].collections[0]
    assert_close(points.get_offsets(), [[0, 6], [2, 8]])


def test_an_images_labels_are_an_image(cpu, draw):
    out = cpu.run("kmeans gen:uniform,shape=30x20x3 --feature-axes 1 -k 3")
    pixels = np.asarray(draw()["labels"].images[0].get_array())
    _, first, colours = np.unique(pixels.reshape(-1, 4), True, True, axis=0)
    assert len(first) == 3
    assert_equal(out["labels"].ravel()[first][colours.ravel()], out["labels"].ravel())


def enlarge(cpu, **datasets):
    """Puts larger datasets into the last result, and gives the bytes of the largest."""
    with h5py.File(cpu.folder / "result.h5", "r+") as file:
        for name, values in datasets.items():
            del file[name]
            file[name] = values
    return max(values.nbytes for values in datasets.values())


def within(limit, draw):
    tracemalloc.start()
    panels = draw()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit
    return panels


def test_a_large_field_keeps_its_spikes_and_its_insulators(cpu, draw):
    cpu.run("poisson --grid 9x9 --method jacobi --iterations 0")
    u = np.zeros((3000, 2001))
    u[1001, 703], u[2999, 2000], u[:600, :400] = 7, -3, np.nan
    image = within(enlarge(cpu, u=u) / 2, draw)["u"].images[0].get_array()
    assert max(image.shape) <= 400
    assert_equal(image.compressed()[image.compressed() != 0], [7, -3])
    assert_close(image.mask.mean(), np.isnan(u).mean(), rtol=0.03)


def test_stretched_grids_are_drawn_to_scale(cpu, draw):
    cpu.run("poisson --centering cell --left 1 --widths-x", [1.0, 1, 2, 4])
    assert_close(draw()["u"].lines[0].get_xdata(), [0.5, 1.5, 3, 6])
    cpu.run("poisson --left 1 --widths-x", [1.0, 2, 4], "--widths-y", [2.0, 2, 6])
    assert_close(draw()["u"].images[0].get_extent(), [-0.5, 9, -1, 13])


def test_slices_mask_the_insulators(cpu, draw):
    out = cpu.run(
        "poisson --coefficient gen:phases,shape=12x14x16,low=0 --centering cell --effective all"
    )
    panels = draw()
    image = panels["u at x = 0.531"].images[0]
    assert_equal(image.get_array().filled(np.nan), out["u"][:, :, 8])
    assert image.get_array().mask.any()
    assert_close(image.get_extent(), [0, 14 / 16, 0, 12 / 16])
    heights = [bar.get_height() for bar in panels["tortuosity"].patches]
    assert_close(
        heights, np.nan_to_num([float(t) for t in out.result["tortuosity"].values()], posinf=0)
    )


def test_a_long_solution_keeps_its_spikes(cpu, draw):
    cpu.run("solve gen:tridiag,n=9")
    x = np.zeros(4_000_001)
    x[[1_234_567, -1]] = 5, -2
    line = within(enlarge(cpu, x=x) / 2, draw)["x"].lines[0].get_xydata()
    assert_close(line[line[:, 1] != 0], [[1_234_567, 5], [4e6, -2]], rtol=0.005)


def test_no_cluster_size_is_lost(cpu, draw):
    cpu.run("kmeans gen:uniform,shape=9x2 -k 2")
    counts = np.full(100_003, 10)
    counts[[777, 90_001]] = 500, 0
    enlarge(cpu, counts=counts, centroids=np.random.default_rng(0).random((len(counts), 2)))
    panels = draw()
    largest, smallest = (np.array(c.get_segments())[:, 1, 1] for c in panels["sizes"].collections)
    assert (sorted(largest)[-2:], sorted(smallest)[:2]) == ([10, 500], [0, 10])
    assert "777" in [label.get_text() for label in panels["profiles"].get_xticklabels()]


def two_tones(length):
    t = np.arange(length) / 1000
    return np.cos(2 * np.pi * 123.4 * t) + 0.01 * np.cos(2 * np.pi * 321.7 * t)


def test_peaks_are_labelled_in_decibels(cpu, draw):
    cpu.run("sfft", two_tones(4096), "--rate 1000 --peaks -k 2")
    panel = draw()["the 2 largest peaks"]
    assert [text.get_text() for text in panel.texts] == ["123.4", "321.7"]
    assert_close([text.xy[1] for text in panel.texts], [0, -40], atol=0.1)


def test_welchs_spectrum_keeps_its_peaks(cpu, draw):
    out = cpu.run("sfft", two_tones(40000), "--rate 1000 --peaks -k 2 --frame 10000 --average")
    panel = draw()["Welch's spectrum"]
    assert len(panel.lines[0].get_ydata()) < len(out["psd"])
    assert_close([text.xy[1] for text in panel.texts], 10 * np.log10(out["psd"][[1234, 3217]]))


def test_a_complex_spectrogram_has_its_negative_frequencies_below(cpu, draw):
    cpu.run("sfft", np.exp(-2j * np.pi * np.arange(8000) / 4), "--frame 8 --spectrogram")
    image = draw()["spectrogram"].images[0]
    assert_close(image.get_extent()[2:], [-4.5 / 8, 3.5 / 8])
    assert_close(image.get_array()[2], 10 * np.log10(8), 1e-12)


def test_a_spectrogram_keeps_one_loud_frame(cpu, draw):
    signal = np.cos(2 * np.pi * np.arange(16 * 5000) / 8)
    signal[16 * 1235 : 16 * 1236] = 10 * np.cos(2 * np.pi * np.arange(16) * 5 / 16)
    cpu.run("sfft", signal, "-k 1 --frame 16")
    image = draw()["frame by frame"].images[0]
    assert_close(image.get_extent()[2:], [1.5 / 16, 5.5 / 16])
    levels = image.get_array().filled(-99)
    assert_close(levels[0], 0, atol=1e-9)
    assert_close(np.sort(levels[1:], axis=None)[-2:], [-99, 20], atol=1e-9)
    assert levels[3].argmax() == 1235 * 400 // 5000


@pytest.mark.parametrize(
    ("command", "titles"),
    [
        ("kmeans gen:uniform,shape=50 -k 2", 4),
        ("kmeans gen:topics,n=900,d=32 -k 150 --metric cosine", 3),
        ("kmeans gen:uniform,shape=5x6x7 --feature-axes 0 -k 2", 4),
        ("kmeans gen:uniform,shape=50x5 -k 1 --iterations 0", 2),
        ("poisson --grid 9 --left 1", 2),
        ("poisson --grid 9x8x7 --left 1", 4),
        ("poisson --grid 20x20", 1),
        ("solve gen:tridiag,n=9", 2),
        ("solve gen:tridiag,n=9 --rhs gen:uniform,shape=9x11", 2),
        ("norm gen:uniform,shape=3x3", 1),
        ("norm gen:uniform,shape=3x3 --spectral", 1),
        ("sfft gen:tones,n=999,k=3 -k 2 --frame 999", 1),
        ("sfft gen:tones,n=999,k=3 -k 2 --frame 99 --average", 1),
        ("sfft gen:uniform,shape=9999 -k 2000", 1),
        ("sfft gen:tones,n=999,k=3 -k 3", 1),
        ("sfft gen:uniform,shape=999x2 -k 3 --channels all", 2),
        ("sfft gen:uniform,shape=999x30 -k 3 --channels all --frame 99 --average", 12),
        ("sfft gen:uniform,shape=999x1 -k 60 --channels all --frame 99 --peaks", 1),
        ("sfft gen:uniform,shape=999x3 --channels all --frame 99 --spectrogram", 3),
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
    panels = draw("s.jsonl")
    assert_close(panels["efficiency"].lines[0].get_xydata(), [[1, 100], [4, 50]])
    assert_close(panels["time to solve"].lines[1].get_xydata(), [[1, 6], [4, 1.5]])


def test_the_command(cpu):
    picture = cpu.folder / "result.png"
    cpu.shell(f"anyrank-plot {ROOT}/tests/format1/result.h5 -o {picture}")
    assert picture.read_bytes().startswith(b"\x89PNG")
    with h5py.File(cpu.folder / "other.h5", "w") as file:
        file["x"] = 1
    assert "neither a result" in cpu.shell("anyrank-plot other.h5 2>&1", status=2)

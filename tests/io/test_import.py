"""anyrank-import, on files from the libraries that write them."""

import sys

import netCDF4
import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
from anyrank import importer
from harness import BUILD, assert_equal
from PIL import Image

NAN = np.nan
TABLE = np.arange(1.0, 13).reshape(4, 3) / 4
FRAME = pandas.DataFrame(
    {"name": list("wxyz"), "a": TABLE[:, 0], "b": TABLE[:, 1], "c": TABLE[:, 2]}
)


@pytest.fixture
def imported(cpu, monkeypatch):
    """What the command reads from the imported file."""
    monkeypatch.chdir(cpu.folder)
    monkeypatch.setenv("PATH", str(BUILD), prepend=":")

    def run(*inputs, columns=None, picks=""):
        importer.convert(list(inputs), cpu.folder / "out.h5", columns)
        return cpu.read("out.h5", picks, ranks=2)

    return run


@pytest.mark.parametrize("kind", ["parquet", "feather", "xlsx"])
def test_tables_keep_their_names(imported, kind):
    for name, rows in ("2", FRAME[:1]), ("10", FRAME.iloc[[1, 2, 3]].reset_index(drop=True)):
        getattr(rows, f"to_{kind}".replace("xlsx", "excel"))(f"{name}.{kind}")
    assert_equal(imported(f"*.{kind}", picks="--columns c,a"), TABLE[:, [2, 0]])
    assert_equal(imported(f"*.{kind}", columns="b"), TABLE[:, [1]])
    with pytest.raises(ValueError, match=f"2.{kind}: there is no column 'd'"):
        imported(f"*.{kind}", columns="d")


def test_lists_nulls_and_the_index_in_parquet(imported, monkeypatch):
    lists = pyarrow.array([[1, 2], None, [None, 6], [7, 8]], pyarrow.list_(pyarrow.float32()))
    pyarrow.parquet.write_table(pyarrow.table({"v": lists, "n": [1, None, 3, 4]}), "a.parquet")
    monkeypatch.setattr(importer.tables, "BATCH_BYTES", 48)
    assert_equal(imported("a.parquet"), [[1, 2, 1], [NAN] * 3, [NAN, 6, 3], [7, 8, 4]])
    assert imported("a.parquet", columns="v", picks="--columns v[1]").dtype == "f4"
    FRAME.iloc[[3, 0, 1]].to_parquet("b.parquet")
    assert_equal(imported("b.parquet"), TABLE[[3, 0, 1]])
    pyarrow.parquet.write_table(pyarrow.table({"v": [[1.0], [1.0, 2.0]]}), "c.parquet")
    with pytest.raises(ValueError, match="c.parquet: (the lists in column 'v'|its columns)"):
        imported("c.parquet")


def test_a_later_file_with_a_wider_type(imported):
    FRAME[["a"]].astype("f4").to_parquet("1.parquet"), (FRAME[["a"]] / 3).to_parquet("2.parquet")
    assert_equal(imported("1.parquet", "2.parquet")[:, 0], np.r_[TABLE[:, 0], TABLE[:, 0] / 3])


def test_a_workbook_as_people_make_it(imported):
    book = openpyxl.Workbook()
    for row in (
        ["Results of 2024"],
        [],
        ["site", "x", "y"],
        ["A", 1.5, 2],
        ["B", None, 4],
        ["C", 0.1, 7],
    ):
        book.active.append(row)
    book.create_sheet("empty")
    book.save("a.xlsx")
    assert_equal(imported("a.xlsx"), [[1.5, 2], [NAN, 4], [0.1, 7]])
    book.create_sheet("more").append([1, 5])
    book.save("a.xlsx")
    assert_equal(imported("a.xlsx:more"), [[1, 5]])
    with pytest.raises(ValueError, match="Sheet, more"):
        imported("a.xlsx")


@pytest.mark.parametrize("version", ["4", "5"])
def test_older_matlab_files(imported, version):
    scipy.io.savemat(
        "a.mat", {"A": TABLE * 1j, "S": scipy.sparse.csc_array(TABLE), "t": "text"}, format=version
    )
    assert_equal(imported("a.mat:A"), TABLE * 1j)
    assert_equal(imported("a.mat:S"), TABLE)
    with pytest.raises(ValueError, match="MATLAB char"):
        imported("a.mat:t")


def test_classic_netcdf(imported):
    with netCDF4.Dataset("a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("x", 4)
        file.createVariable("x", "f8", "x")[:] = range(4)
        variable = file.createVariable("v", "i2", "x")
        variable[:3] = [2, -2, 500]
        variable.setncatts(
            {"scale_factor": 0.5, "missing_value": np.int16(500), "_Unsigned": "true"}
        )
    assert_equal(imported("a.nc"), [1, 32767, NAN, NAN])


def test_images_and_stacks(imported):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 5, 4, 3), "u1")
    for i, image in enumerate(pixels):
        Image.fromarray(image).save(f"{i}.png")
    Image.fromarray(pixels[0, ..., 0].astype("u2") * 200).save("deep.png")
    Image.fromarray(pixels[0]).save("a.jpg")
    assert_equal(imported("?.png"), pixels)
    assert_equal(imported("deep.png"), pixels[0, ..., 0].astype(int) * 200)
    assert_equal(imported("a.jpg"), np.asarray(Image.open("a.jpg")))


def test_failures_leave_the_earlier_output(cpu):
    FRAME.to_parquet(cpu.folder / "a.parquet")
    (cpu.folder / "cut.parquet").write_bytes((cpu.folder / "a.parquet").read_bytes()[:99])
    (cpu.folder / "out.h5").write_text("earlier")
    assert "anyrank-import FILE" in cpu.refuse("norm a.parquet")
    assert "error: cut.parquet: " in cpu.shell(
        "anyrank-import a.parquet cut.parquet -o out.h5 2>&1", status=2
    )
    assert "name it .h5" in cpu.shell("anyrank-import a.parquet -o a.parquet 2>&1", status=2)
    assert "also an input" in cpu.shell("anyrank-import out.h5 -o out.h5 2>&1", status=2)
    assert (cpu.folder / "out.h5").read_text() == "earlier" and len(list(cpu.folder.iterdir())) == 3


def test_a_missing_extra_is_named(imported, monkeypatch):
    FRAME.to_parquet("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(SystemExit, match=r"anyrank\[parquet\]; run: pip install pyarrow"):
        imported("a.parquet")

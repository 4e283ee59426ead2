"""HDF5 and the conventions over it: absent values, linked files, filters and sparse groups."""

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.sparse
from harness import assert_equal, build_info

NAN = np.nan
TABLE = np.arange(1.0, 61).reshape(12, 5)
SPARSE = scipy.sparse.random_array((23, 23), density=0.2, rng=0) + 9 * scipy.sparse.eye_array(23)


@pytest.mark.parametrize(
    ("dtype", "stored", "attributes", "expected"),
    [
        ("i1", [1, -56, -2], {"_Unsigned": "true"}, [1, 200, 254]),
        ("i1", [1, -56, -2], {"_Unsigned": "true", "missing_value": np.int8(-2)}, [1, 200, NAN]),
        ("i2", [1, 2, -32767, 4], {}, [1, 2, NAN, 4]),
        ("f4", [1, 9.96921e36], {}, [1, NAN]),
        ("i2", [1, 500, 3], {"valid_range": np.int16([0, 100])}, [1, NAN, 3]),
        ("f8", [-1, 0, 3], {"valid_min": 0.0}, [NAN, 0, 3]),
        ("i2", [2, 300], {"scale_factor": 0.5, "valid_max": 100.0}, [1, NAN]),
        (
            "i4",
            range(12),
            {"missing_value": np.int32([9, 1, 3, 5, 7, 11])},
            np.c_[0:12:2, [NAN] * 6].ravel(),
        ),
        ("f4", [0.1, 0.5], {"missing_value": 0.1}, [NAN, 0.5]),
    ],
)
@pytest.mark.filterwarnings("ignore:WARNING. (valid_max|missing_value)")
def test_what_netcdf_marks_as_absent(anyrank, dtype, stored, attributes, expected):
    with netCDF4.Dataset(anyrank.folder / "a.nc", "w") as file:
        file.createDimension("x", len(stored))
        variable = file.createVariable("v", dtype, "x", fill_value=False)
        variable[:] = stored
        variable.setncatts(attributes)
    assert_equal(anyrank.read("a.nc", ranks=2), expected)


def test_a_variable_shorter_than_its_unlimited_axis(anyrank):
    with netCDF4.Dataset(anyrank.folder / "a.nc", "w") as file:
        file.createDimension("t", None), file.createDimension("x", 5)
        file.createVariable("long", "f8", "t")[:] = range(12)
        file.createVariable("short", "f8", ("t", "x"))[:7] = TABLE[:7]
    assert_equal(anyrank.read("a.nc:short", ranks=3), np.r_[TABLE[:7], np.full((5, 5), NAN)])


def virtual(folder):
    layout = h5py.VirtualLayout(TABLE.shape, "f8")
    for half in 0, 1:
        with h5py.File(folder / f"part{half}.h5", "w") as file:
            file["x"] = TABLE[6 * half : 6 * half + 6]
        layout[6 * half : 6 * half + 6] = h5py.VirtualSource(f"part{half}.h5", "x", (6, 5))
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_virtual_dataset("x", layout)


def linked(folder):
    with h5py.File(folder / "part1.h5", "w") as file:
        file["y"] = TABLE
    with h5py.File(folder / "a.h5", "w") as file:
        file["x"] = h5py.ExternalLink("part1.h5", "y")


def external(folder):
    TABLE.tofile(folder / "part1.h5")
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset(
            "x", TABLE.shape, "f8", external=[(folder / "part1.h5", 0, TABLE.nbytes)]
        )


@pytest.mark.parametrize("make", [virtual, linked, external])
def test_data_that_lies_in_another_file(cpu, make):
    (folder := cpu.folder / "in").mkdir()
    make(folder)
    assert_equal(cpu.read("in/a.h5", ranks=3), TABLE)
    assert "also an input" in cpu.refuse("convert in/a.h5 -o in/part1.h5", ranks=2)
    (folder / "part1.h5").write_bytes((folder / "part1.h5").read_bytes()[:200])
    assert "part1.h5" in cpu.refuse("norm in/a.h5")
    (folder / "part1.h5").unlink()
    message = cpu.refuse("norm in/a.h5", ranks=3)
    assert "part1.h5" in message and "missing" in message


@pytest.mark.parametrize("kind", ["datetime", "string", "table", "char"])
def test_matlab_objects_are_refused_by_class(cpu, kind):
    with h5py.File(cpu.folder / "a.mat", "w", userblock_size=512) as file:
        file["when"] = np.uint32([[0xDD000000, 2, 1, 1, 1, 1]])
        file["when"].attrs["MATLAB_class"] = np.bytes_(kind)
    for name in "a.mat", "a.mat:when":
        assert f"MATLAB {kind}" in cpu.refuse("norm", name)


@pytest.mark.parametrize(("number", "name"), [(32015, "zstd"), (32004, "lz4")])
def test_a_missing_filter_is_named(cpu, number, name):
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        dataset = file.create_dataset(
            "x", (4,), "f8", chunks=4, compression=number, allow_unknown_filter=True
        )
        dataset.id.write_direct_chunk((0,), b"packed")
    assert f"filter {name}" in cpu.refuse("norm a.h5", env={"HDF5_PLUGIN_PRELOAD": "::"})


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="h5py has an older HDF5")
def test_a_newer_format_is_read_or_named(cpu):
    with h5py.File(cpu.folder / "a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=TABLE, compression="gzip")
    if build_info()["hdf5"].startswith("1."):
        assert "newer format than HDF5" in cpu.refuse("norm a.h5", ranks=2)
    else:
        assert_equal(cpu.read("a.h5"), TABLE)


def test_chunks_that_are_unwritten_checksummed_or_damaged(cpu):
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        file.create_dataset("gaps", (12, 5), "f8", chunks=(3, 5), compression=1, fillvalue=7)[
            :4
        ] = TABLE[:4]
        file.create_dataset("summed", data=TABLE, fletcher32=True, compression=1)
        file.create_dataset("bad", (4,), "f8", chunks=4, compression=1).id.write_direct_chunk(
            (0,), b"nonsense"
        )
        file.create_dataset("unwritten", (4,), "f8")
    assert_equal(cpu.read("a.h5:gaps", ranks=2), np.r_[TABLE[:4], np.full((8, 5), 7)])
    assert_equal(cpu.read("a.h5:summed", ranks=2), TABLE)
    assert "damaged" in cpu.refuse("norm a.h5:bad")
    assert "never written" in cpu.refuse("norm a.h5:unwritten --strict")


def test_a_user_block_before_chunks(cpu):
    with h5py.File(cpu.folder / "a.h5", "w", userblock_size=2048) as file:
        file.create_dataset("x", data=TABLE, chunks=(5, 2))
        file["y"] = TABLE
    assert_equal(cpu.read("a.h5:x"), TABLE)
    assert_equal(cpu.read("a.h5:y"), TABLE)


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_anndata(anyrank, form):
    matrix = scipy.sparse.csr_matrix(SPARSE, dtype="f4").asformat(form)
    data = pytest.importorskip("anndata").AnnData(matrix, obsm={"pca": np.ones((23, 2))})
    data.write_h5ad(anyrank.folder / "a.h5ad", compression="gzip")
    assert_equal(anyrank.read("a.h5ad --rows 3:", ranks=3), matrix.toarray()[3:])
    assert anyrank.run("solve a.h5ad:X", ranks=2).report["precision"] == "f32"
    assert (
        anyrank.run("kmeans a.h5ad -k 3").bits
        == anyrank.run("kmeans", matrix.toarray(), "-k 3").bits
    )


def test_matlabs_sparse_matrices(cpu):
    matrix = scipy.sparse.csc_array(SPARSE)[:, :9]
    with h5py.File(cpu.folder / "a.mat", "w", userblock_size=512) as file:
        group = file.create_group("A")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(23))
        group.update(
            data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8")
        )
    assert_equal(cpu.read("a.mat", ranks=3), matrix.toarray())

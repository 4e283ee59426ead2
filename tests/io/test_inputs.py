"""Binary formats, as the libraries that users have write them; picking; and convert."""

import subprocess
import wave

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
from harness import assert_close, fault

TABLE = np.arange(1, 61).reshape(12, 5)


def as_matlab(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["A"] = array.T
        file["A"].attrs["MATLAB_class"] = np.bytes_("double")
        file["#refs#/a"] = [0]
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", ">f4", "f8", "c8", ">c16", "?"])
def test_number_types(anyrank, dtype):
    array = (TABLE * (1 + 2j) if "c" in dtype else TABLE % 7).astype(dtype)
    with h5py.File(anyrank.folder / "a.h5", "w") as file:
        file.create_dataset("group/a", data=array, chunks=(5, 2), compression="gzip", shuffle=True)
    np.save(anyrank.folder / "a.npy", np.asfortranarray(array) if ">" in dtype else array)
    for read in anyrank.read("a.h5", ranks=3), anyrank.read("a.npy", ranks=2):
        assert np.array_equal(read, array)
        assert (read.real.itemsize == 4) == (dtype in ("f2", ">f4", "c8"))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_in_fortran_order(cpu, version):
    array = np.asfortranarray(np.arange(120.0).reshape(5, 4, 6))
    with open(cpu.folder / "a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert np.array_equal(cpu.read("a.npy", ranks=3), array)


@pytest.mark.parametrize("ranks", [1, 3])
def test_matlab_arrays_are_not_transposed(anyrank, ranks):
    path = as_matlab(anyrank.folder / "a.mat", np.array([[1.0, -2, 3], [-4, 5, -6]]))
    assert anyrank.run("norm", path, ranks=ranks).result == {
        "inf": 15,
        "one": 9,
        "fro": 9.539392014169456,
        "max": 6,
    }


def test_matlab_complex(cpu):
    pairs = np.rec.fromarrays([TABLE, -TABLE], dtype=[("real", "f8"), ("imag", "f8")])
    assert np.array_equal(cpu.read(as_matlab(cpu.folder / "a.mat", pairs)), TABLE * (1 - 1j))


@pytest.mark.parametrize("fill", [-99, None])
def test_netcdf_is_unpacked(cpu, fill):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(cpu.folder / "a.nc", "w") as file:
        for name, size in zip("yx", TABLE.shape, strict=True):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = range(size)
        variable = file.createVariable("t", "i2", ("y", "x"), fill_value=fill, zlib=True)
        variable.scale_factor, variable.add_offset = 0.5, 10.0
        variable[:] = np.ma.masked_equal(TABLE, 7)
    assert np.array_equal(
        cpu.read("a.nc", ranks=2), np.where(TABLE == 7, np.nan, TABLE), equal_nan=True
    )


def test_raw_numbers(cpu):
    (cpu.folder / "a:b.bin").write_bytes(b"12345678" + TABLE.astype("i2").tobytes())
    assert np.array_equal(cpu.read("a:b.bin:i16,cols=5,offset=8", ranks=5), TABLE)
    assert "whole rows" in cpu.refuse("norm a:b.bin:i16,cols=7,offset=8")
    assert "FILE:f32" in cpu.refuse("norm a:b.bin")


def test_sound(cpu):
    samples = np.random.default_rng(0).integers(-32768, 32768, (5000, 2), dtype="i2")
    with wave.open(str(cpu.folder / "a.wav"), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    assert np.array_equal(cpu.read("a.wav --channel 2", ranks=3), samples[:, 1] / 32768)
    assert cpu.run("sfft a.wav -k 1 --rows ::2").result["rate"] == 4000
    assert "no channel 3" in cpu.refuse("norm a.wav --channel 3")
    pytest.importorskip("soundfile").write(cpu.folder / "a.flac", samples, 8000)
    assert np.array_equal(cpu.read("a.flac", ranks=3), samples / 32768)


@pytest.mark.parametrize("name", ["a.h5", "a.npy", "a.mat", "a.csv", "a.mtx"])
def test_picking(cpu, name):
    path = cpu.folder / name
    if name == "a.mat":
        as_matlab(path, TABLE)
    elif name == "a.mtx":
        scipy.io.mmwrite(path, TABLE)
    else:
        cpu.run("convert", TABLE, "-o", name, output=None, ranks=3)
    assert np.array_equal(
        cpu.read(name, "--rows 2:-1:3 --columns 5,1-3 --exclude 2", ranks=2),
        TABLE[2:-1:3, [4, 0, 2]],
    )
    assert np.array_equal(cpu.read(name, "--rows -2::-4", ranks=3), TABLE[-2::-4])
    assert "no column '6'" in cpu.refuse("norm", name, "--columns 6")


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(3, 2500000), (2500000, 3)])
def test_arrays_of_many_pieces(anyrank, shape):
    array = np.random.default_rng(0).random(shape)
    np.save(anyrank.folder / "a.npy", np.asfortranarray(array))
    assert np.array_equal(anyrank.read("a.npy --compress 1", ranks=2), array)
    assert np.array_equal(anyrank.read(array, "--rows ::2", ranks=3), array[::2])


@pytest.mark.parametrize("name", ["a.npy", "a.mat"])
@pytest.mark.parametrize(
    ("shape", "choice", "index"),
    [
        ((3, 5, 300000), "", np.s_[:]),
        ((1030, 47, 53), "", np.s_[:]),
        ((1030, 2500), "--rows -2::-3", np.s_[-2::-3]),
        ((1030, 2500), "--columns 9-,2-3 --exclude 70", np.s_[:, np.r_[8:69, 70:2500, 1:3]]),
    ],
)
def test_column_major_files_with_long_rows(anyrank, name, shape, choice, index):
    array = np.random.default_rng(0).random(shape[::-1]).T
    (np.save if name == "a.npy" else as_matlab)(anyrank.folder / name, array)
    for ranks in 1, 2:
        assert np.array_equal(anyrank.read(name, choice, ranks=ranks), array[index])


@pytest.mark.parametrize(
    ("shape", "choice"),
    [((3, 900000), ""), ((3, 5, 300000), ""), ((1200, 9000), "--columns 1,9000")],
)
def test_column_major_files_take_few_calls(cpu, shape, choice):
    np.save(cpu.folder / "a.npy", np.ones(shape, order="F"))
    done = cpu.execute("convert a.npy -o b.npy", choice, ranks=2, env=fault("fail", 500))
    assert (done.returncode, "fault: " in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_convert_round_trips(anyrank, dtype):
    values = np.random.default_rng(0).integers(0, 256, 24000, "u1").view(dtype).reshape(-1, 3)
    values = values[np.isfinite(values).all(axis=1)]
    for name in "out.csv", "out.npy":
        anyrank.run("convert", values, "-o", name, output=None, ranks=3)
    assert np.array_equal(np.load(anyrank.folder / "out.npy"), values)
    assert np.array_equal(np.loadtxt(anyrank.folder / "out.csv", dtype, delimiter=","), values)
    if dtype != "i8":
        assert np.array_equal(
            anyrank.read("out.csv --precision", "f32" if dtype == "f4" else "f64", ranks=2), values
        )


def test_a_callers_locale_changes_no_number(cpu):
    """The command never sets a locale, so the shim does, as a program around the library might."""
    words = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", cpu.folder / "comma"]
    if subprocess.run(words, capture_output=True).returncode != 0:
        pytest.skip("the package locales is not installed")
    german = fault("locale", 0) | {"LOCPATH": str(cpu.folder), "LC_ALL": "comma"}
    cpu.run("convert", [[1.5, 1.5e-30]], "-o a.csv", output=None, env=german)
    assert (cpu.folder / "a.csv").read_text().startswith("1.5,1")
    assert cpu.read("a.csv", env=german).tolist() == [[1.5, 1.5e-30]]


def test_the_datasets_are_listed(cpu):
    with h5py.File(cpu.folder / "a.h5", "w") as file:
        file["one"], file["g/two"], file["name"] = [1], [2], "text"
    assert cpu.refuse("norm a.h5", ranks=2).endswith("/g/two, /one")
    assert "no dataset '/three'" in cpu.refuse("norm a.h5:/three", ranks=3)
    assert "does not hold numbers" in cpu.refuse("norm a.h5:name")
    assert_close(cpu.read("a.h5:g/two"), [2])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("name", ["a.h5", "a.npy", "a.mtx", "a.csv.gz", "a.wav"])
def test_truncated_files(cpu, ranks, name):
    path, array = cpu.folder / name, np.random.default_rng(0).random((900, 2))
    writers = {
        ".h5": lambda: cpu.save(array).rename(path),
        ".npy": lambda: np.save(path, array),
        ".mtx": lambda: scipy.io.mmwrite(path, array),
        ".gz": lambda: np.savetxt(path, array),
        ".wav": lambda: scipy.io.wavfile.write(path, 8000, array),
    }
    writers[path.suffix]()
    path.write_bytes(path.read_bytes()[:9000])
    assert "truncated" in cpu.refuse("norm", name, ranks=ranks)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "empty"),
        ("1,2\n".encode("utf-16"), "UTF-8"),
        (b"PK\x03\x04\x14\x00", "zip archive is truncated"),
        (b"PAR1\x15\x00", "anyrank-import"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
        (b"\x28\xb5\x2f\xfd\x04", "zstd"),
        (b"CDF\x01\x00\x00", "nccopy"),
        (b"MATLAB 5.0 MAT-file\x00", "-v7.3"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", "limit"),
        (
            b"\x93NUMPY\x01\x00\x46\x00{'descr': '<f8', 'fortran_order': False, 'shape': (9999999999999, 9)}\n",
            "truncated",
        ),
    ],
)
def test_files_that_are_not_read_get_advice(cpu, content, advice):
    (cpu.folder / "a").write_bytes(content)
    assert advice in cpu.refuse("norm a", ranks=2)


@pytest.mark.parametrize(
    ("shape", "dtype", "ranks"),
    [
        ((300001,), "i8", 3),
        ((999, 301), "f4", 5),
        ((2, 70001), "c16", 3),
        ((3, 5, 40001), "f8", 2),
        ((0, 3), "f8", 2),
    ],
)
def test_compressed_chunks_need_not_line_up_with_ranks(cpu, shape, dtype, ranks):
    array = (np.random.default_rng(0).normal(size=shape) * 1e3).astype(dtype)
    assert np.array_equal(cpu.read(array, "--compress 1", ranks=ranks), array)


def test_a_dataset_larger_than_memory_is_refused_at_once(anyrank):
    with h5py.File(anyrank.folder / "a.h5", "w") as file:
        file.create_dataset("a", (10**7, 10**7), "f8", chunks=(100, 100))
    assert "will not fit" in anyrank.refuse("norm a.h5", status=1, ranks=2, timeout=30)


@pytest.mark.large
def test_a_transfer_above_2_gib(anyrank):
    anyrank.run("convert", np.arange(2.0**28 + 1), "-o copy.h5", output=None)
    assert anyrank.read("copy.h5 --rows -1:").tolist() == [268435456]
    assert anyrank.run("norm copy.h5").result["one"] == 2**27 * (2**28 + 1)

"""Archives, tensors, vectors, radio samples, images and records, as their own libraries write them."""

import gzip
import io
import json
import struct
import zipfile

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse
import soundfile
import tifffile
from harness import assert_close, assert_equal, public_data

RANDOM = np.random.default_rng(0).random((700, 500))
TABLE = np.arange(1, 61).reshape(12, 5)
SPARSE = scipy.sparse.random_array((23, 17), density=0.2, rng=0)


def cut(path, keep=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep)])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(anyrank, save):
    save(anyrank.folder / "a.npz", x=RANDOM, f32=np.asfortranarray(RANDOM, "f4"))
    save(anyrank.folder / "one.npz", TABLE)
    assert_equal(anyrank.read("a.npz:x", ranks=3), RANDOM)
    assert_equal(anyrank.read("a.npz:f32 --rows ::-3", ranks=2), RANDOM.astype("f4")[::-3])
    assert_equal(anyrank.read("one.npz"), TABLE)
    assert anyrank.refuse("norm a.npz").endswith("x, f32")


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_an_npz_is_found(cpu, save, ranks):
    save(cpu.folder / "a.npz", RANDOM)
    data = bytearray((cpu.folder / "a.npz").read_bytes())
    data[len(data) // 2] ^= 1
    (cpu.folder / "a.npz").write_bytes(data)
    assert "a.npz: the zip archive" in cpu.refuse("norm a.npz", ranks=ranks)
    assert "a.npz: the zip archive" in cpu.refuse("norm a.npz a.npz", ranks=ranks)


def test_an_archive_that_inflates_past_its_stated_size(cpu):
    array = io.BytesIO()
    np.save(array, TABLE)
    with zipfile.ZipFile(cpu.folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", array.getvalue() + bytes(10**7))
        archive.getinfo("x.npy").file_size = len(array.getvalue())
    assert "damaged" in cpu.refuse("norm a.npz", ranks=2)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_scipys_sparse_npz(anyrank, form):
    scipy.sparse.save_npz(anyrank.folder / "a.npz", SPARSE.asformat(form), compressed=form != "csc")
    assert_equal(anyrank.read("a.npz", ranks=3), SPARSE.toarray())
    assert_close(anyrank.run("norm a.npz", ranks=2).result["one"], SPARSE.sum(0).max(), rtol=1e-15)


def test_sparse_matrices_that_are_refused(cpu):
    scipy.sparse.save_npz(cpu.folder / "a.npz", SPARSE.todia())
    assert "tocsr" in cpu.refuse("norm a.npz")
    for name, index, cause in ("indices", 3, "outside"), ("indptr", 5, "offsets"):
        broken = SPARSE.tocsr()
        getattr(broken, name)[index] = 10**6
        scipy.sparse.save_npz(cpu.folder / "a.npz", broken)
        assert cause in cpu.refuse("norm a.npz", ranks=3)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16])
def test_every_half_precision_number(anyrank, dtype):
    numbers = np.arange(2**16, dtype="u2").view(dtype).reshape(256, 256)
    safetensors.numpy.save_file({"w": numbers}, anyrank.folder / "a.safetensors", {"by": "me"})
    read = anyrank.read("a.safetensors", ranks=3)
    assert_equal(read, numbers.astype("f4"))
    assert_equal(np.signbit(read), np.signbit(numbers.astype("f4")))


def test_named_tensors(cpu):
    path = cpu.folder / "a.safetensors"
    safetensors.numpy.save_file({"layer.0": TABLE.astype("i1"), "z": RANDOM.astype("f4")}, path)
    assert_equal(cpu.read("a.safetensors:layer.0", ranks=2), TABLE)
    assert "layer.0" in cpu.refuse("norm a.safetensors")
    path.write_bytes(path.read_bytes().replace(b"[700,500]", b"[700,900]"))
    assert "contradicts" in cpu.refuse("norm a.safetensors:z")


@pytest.mark.parametrize(
    ("ending", "dtype"),
    [
        ("fvecs", "f4"),
        ("ivecs", "i4"),
        ("bvecs", "u1"),
        ("fbin", "f4"),
        ("u8bin", "u1"),
        ("i8bin", "i1"),
    ],
)
def test_vector_search_files(anyrank, ending, dtype):
    points, path = (RANDOM * 127).astype(dtype), anyrank.folder / f"a.{ending}"
    if ending.endswith("vecs"):
        path.write_bytes(b"".join(struct.pack("<i", 500) + row.tobytes() for row in points))
    else:
        path.write_bytes(struct.pack("<ii", 700, 500) + points.tobytes())
    assert_equal(anyrank.read(path, ranks=3), points)
    cut(path, 0.61234)
    assert "truncated" in anyrank.refuse("norm", path)


def test_vectors_of_different_lengths(cpu):
    (cpu.folder / "a.ivecs").write_bytes(struct.pack("<9i", 2, 1, 1, 5, 1, 1, 1, 1, 1))
    assert "differ in length" in cpu.refuse("norm a.ivecs")


@pytest.mark.parametrize(
    ("name", "dtype", "zero", "unit"),
    [("cu8", "u1", 127.5, 127.5), ("ci8", "i1", 0, 128), ("ci16", "<i2", 0, 32768)],
)
def test_radio_samples(anyrank, name, dtype, zero, unit):
    stored = np.random.default_rng(0).integers(0, 256, 4000, "u1").view(dtype)
    (anyrank.folder / "a.bin").write_bytes(stored.tobytes())
    (anyrank.folder / "a.bin.gz").write_bytes(gzip.compress(stored.tobytes()))
    samples = ((stored.astype("f8") - zero) / unit).view("c16")
    assert_equal(anyrank.read(f"a.bin:{name}", ranks=2), samples)
    assert_equal(anyrank.read(f"a.bin.gz:{name}", ranks=3), samples)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.gz:u8"])
def test_gzip_that_is_cut_anywhere(cpu, name):
    """What is left of one column would pass for a whole file."""
    packed = gzip.compress("".join(f"{i}\n" for i in range(60000)).encode())
    for length in *range(5000, len(packed), 23456), len(packed) - 8, len(packed) - 1:
        (cpu.folder / name.split(":")[0]).write_bytes(packed[:length])
        assert "truncated" in cpu.refuse("norm", name)


def test_raw_gzip_of_many_tiles(cpu):
    (cpu.folder / "a.gz").write_bytes(gzip.compress(b"head" + RANDOM.tobytes(), 1))
    assert_equal(cpu.read("a.gz:f64,cols=500,offset=4 --columns 9,2", ranks=3), RANDOM[:, [8, 1]])
    cut(cpu.folder / "a.gz")
    assert "truncated" in cpu.refuse("norm a.gz:f64,cols=500,offset=4", ranks=2)


@pytest.mark.parametrize(
    ("datatype", "dtype", "unit"), [("cf32_le", "<f4", 1), ("ci16_be", ">i2", 32768)]
)
def test_sigmf(cpu, datatype, dtype, unit):
    stored = (np.exp(2j * np.pi * np.arange(64) / 8) * 1000).view("f8").astype(dtype)
    stored.tofile(cpu.folder / "a.sigmf-data")
    meta = {
        "global": {"core:datatype": datatype, "core:sample_rate": 8000, "core:version": "1.0.0"},
        "captures": [{"core:sample_start": 0, "core:frequency": 1e8}],
    }
    (cpu.folder / "a.sigmf-meta").write_text(json.dumps(meta))
    assert_equal(cpu.read("a.sigmf-data", ranks=3), (stored.astype("f8") / unit).view("c16"))
    assert cpu.run("sfft a.sigmf-meta -k 1")["frequencies"].tolist() == [1e8 + 1000]
    shifted = cpu.run("sfft a.sigmf-meta -k 1 --center 50 --band 1050:1050")
    assert (shifted["frequencies"].tolist(), shifted["bins"].tolist()) == ([1050], [8])
    (cpu.folder / "link.h5").symlink_to("a.sigmf-data")
    assert "also an input" in cpu.refuse("convert a.sigmf-meta -o link.h5")
    (cpu.folder / "a.sigmf-data").unlink()
    assert "a.sigmf-data: cannot open" in cpu.refuse("norm a.sigmf-meta")


@pytest.mark.parametrize(
    ("shape", "dtype", "style"),
    [
        ((70, 50), "u1", {}),
        ((900, 700), ">u2", {"byteorder": ">", "rowsperstrip": 7, "compression": "zlib"}),
        ((5, 70, 50), "f4", {"tile": (32, 16), "bigtiff": True}),
        ((5, 70, 51), "?", {}),
        ((5, 70, 50), "i2", {"compression": "zlib", "predictor": True}),
        ((5, 70, 50), "u2", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ((70, 50, 3), "u1", {"photometric": "rgb"}),
        ((5, 70, 50), "c8", {}),
    ],
)
def test_tiff(anyrank, shape, dtype, style):
    image = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 200, shape).astype(dtype)
    tifffile.imwrite(anyrank.folder / "a.tif", image, **style)
    assert_equal(anyrank.read("a.tif", ranks=3), image)
    cut(anyrank.folder / "a.tif")
    assert "truncated" in anyrank.refuse("norm a.tif", ranks=2)


def test_tiff_planes_overviews_and_absent_pixels(cpu):
    image = np.arange(3 * 20 * 30, dtype="i2").reshape(3, 20, 30)
    with tifffile.TiffWriter(cpu.folder / "a.tif") as file:
        file.write(
            image, photometric="rgb", planarconfig="separate", extratags=[(42113, "s", 0, "7")]
        )
        file.write(image[0, ::2, ::2], subfiletype=1)
    assert_equal(cpu.read("a.tif", ranks=2), np.where(image == 7, np.nan, image).transpose(1, 2, 0))


def test_tiffs_that_are_refused(cpu):
    with tifffile.TiffWriter(cpu.folder / "a.tif") as file:
        file.write(TABLE), file.write(TABLE.T)
    assert "page 2" in cpu.refuse("norm a.tif")
    tifffile.imwrite(cpu.folder / "a.tif", TABLE)
    with tifffile.TiffFile(cpu.folder / "a.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34712)
    assert "JPEG 2000" in cpu.refuse("norm a.tif")


def test_a_pattern_of_slices(cpu):
    stack = np.arange(11 * 6 * 5, dtype="u2").reshape(11, 6, 5)
    for number, image in enumerate(stack):
        tifffile.imwrite(cpu.folder / f"z{number}.tif", image)
    assert_equal(cpu.read("z*.tif", ranks=3), stack)


def test_a_public_scan(anyrank):
    path = public_data("fields/electrode.tiff")
    assert_equal(anyrank.read(path, "--rows :40", ranks=3), tifffile.imread(path)[:40])


@pytest.mark.parametrize("name", ["a.h5", "b.h5", "a.npy", "a.npz"])
def test_records_are_tables(cpu, name):
    records = np.array(
        [(1, b"ab", 2.5, [3, 4]), (5, b"cd", 6.5, [7, 8])],
        np.dtype([("time", ">i2"), ("tag", "S2"), ("level", "f4"), ("at", "f8", 2)], align=True),
    )
    if name.endswith("h5"):
        with h5py.File(cpu.folder / name, "w") as file:
            file.create_dataset("x", data=records, compression="gzip" if name == "b.h5" else None)
    else:
        (np.save if name == "a.npy" else np.savez_compressed)(cpu.folder / name, records)
    assert cpu.read(name, ranks=2).tolist() == [[1, 2.5, 3, 4], [5, 6.5, 7, 8]]
    assert cpu.read(name, "--columns at[1],time").tolist() == [[4, 1], [8, 5]]
    assert "'tag' does not hold numbers" in cpu.refuse("norm", name, "--columns tag")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("time level", [[1, 2], [3, 4]]),
        ("re im", [1 + 2j, 3 + 4j]),
        ("imag real", [2 + 1j, 4 + 3j]),
    ],
)
def test_two_fields_are_complex_only_by_name_or_for_sfft(cpu, names, expected):
    pairs = np.array([(1, 2), (3, 4)], [(name, "f8") for name in names.split()])
    np.save(cpu.folder / "a.npy", pairs)
    assert cpu.read(pairs).tolist() == cpu.read("a.npy", ranks=2).tolist() == expected
    assert abs(cpu.run("sfft", pairs, "-k 1")["values"][0]) == abs(4 + 6j)


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
def test_long_doubles(cpu, dtype):
    array = np.asfortranarray(TABLE / 8 * (1j if dtype is np.clongdouble else 1), dtype)
    np.save(cpu.folder / "a.npy", array)
    assert_equal(cpu.read("a.npy", ranks=2), array)
    assert_equal(cpu.read(array), array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.array(["a"]), "text"), (np.array([None]), "pickled"), (np.array([1], "M8[s]"), "dates")],
)
def test_npy_files_without_numbers(cpu, array, cause):
    np.save(cpu.folder / "a.npy", array)
    assert cause in cpu.refuse("norm a.npy")


def test_a_second_array_in_an_npy_file_is_not_passed_over_in_silence(cpu):
    with open(cpu.folder / "a.npy", "wb") as file:
        np.save(file, TABLE), np.save(file, TABLE)
    assert "follow the array" in cpu.refuse("norm a.npy")


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([1, 2**63 - 1], "u8"), ([-(2**63), 2**53 + 1], "i8")],
)
def test_large_integers_are_kept_exact_and_warned_of_in_arithmetic(anyrank, values, dtype):
    out = anyrank.run("convert", np.array(values, dtype), ranks=2)
    assert out["data"].tolist() == values and "2^53" not in out.stderr
    assert "2^53" in anyrank.run("norm", np.array(values, dtype)).report["warnings"][0]
    assert "2^53" in anyrank.refuse("convert -o a.h5", np.array([1, 2**63 + 5], "u8"))


@pytest.mark.parametrize("container", ["WAV", "AIFF", "RF64", "W64", "CAF", "FLAC"])
def test_sound_whole_and_truncated(cpu, container):
    samples = np.random.default_rng(0).integers(-30000, 30000, 9000, "i2")
    soundfile.write(cpu.folder / "a", samples, 8000, format=container)
    assert_equal(cpu.read("a --strict", ranks=2), samples / 32768)
    cut(cpu.folder / "a")
    assert "truncated" in cpu.refuse("norm a", ranks=2)


def test_sound_without_a_length(cpu):
    samples = np.arange(-3000, 3000, dtype="i2")
    for name in "a.wav", "a.flac":
        soundfile.write(cpu.folder / name, samples, 8000)
    wav, flac = (bytearray((cpu.folder / name).read_bytes()) for name in ("a.wav", "a.flac"))
    wav[4:8] = wav[40:44] = flac[22:26] = bytes(4)
    (cpu.folder / "a.wav").write_bytes(wav), (cpu.folder / "a.flac").write_bytes(flac)
    out = cpu.run("convert a.wav", ranks=3)
    assert_equal(out["data"], samples / 32768)
    assert "no length" in out.report["warnings"][0]
    assert "FLAC stream does not state its length" in cpu.refuse("norm a.flac")


@pytest.mark.parametrize("seed", range(12))
def test_any_layout_type_and_choice_reads_as_numpy_does(anyrank, seed):
    rng = np.random.default_rng(seed)
    axes = int(rng.choice([1, 2, 2, 3, 4]))
    shape = [int(2 * size) + 1 for size in 4e5 ** rng.dirichlet(np.ones(axes))]
    dtype = rng.choice(["u1", ">i2", "f2", "f4", ">f8", "c8", "i8"])
    array = rng.integers(0, 200, shape).astype(dtype)
    np.save(anyrank.folder / "a.npy", np.asfortranarray(array) if seed % 2 else array)
    with h5py.File(anyrank.folder / "a.h5", "w") as file:
        chunks = tuple(int(rng.integers(size // 9 + 1, size + 1)) for size in shape)
        file.create_dataset(
            "x",
            data=array,
            chunks=chunks,
            shuffle=seed % 3 > 0,
            compression=1 if seed % 4 else None,
        )
    step = int(rng.choice([1, 1, 2, -1, -7, 1000]))
    start = int(rng.integers(shape[0]))
    choice, expected = f"--rows {start}::{step} --threads 3", array[start::step]
    if axes == 2:
        columns = rng.permutation(shape[1])[:5]
        choice, expected = (
            f"{choice} --columns {','.join(map(str, columns + 1))}",
            expected[:, columns],
        )
    for name in "a.npy", "a.h5":
        assert_equal(anyrank.read(name, choice, ranks=seed % 3 + 1), expected)

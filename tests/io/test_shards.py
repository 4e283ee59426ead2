"""Many files as one input."""

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from harness import assert_equal, fault

TABLE = np.arange(1.0, 121).reshape(40, 3)
CUTS = [1, 2, 2, 9, 10, 11, 12, 20, 21, 22, 35]  # one shard is empty
ROWS = np.diff([0, *CUTS, 40]).tolist()


def write(path, rows):
    if path.suffix == ".npy":
        np.save(path, rows)
    elif path.suffix == ".csv":
        np.savetxt(path, rows, "%d", ",", header="a,b,c", comments="")
    elif path.suffix == ".mtx":
        scipy.io.mmwrite(path, scipy.sparse.coo_array(rows))
    else:
        with h5py.File(path, "w") as file:
            file["x"], file["other"] = rows, [1]


def shard(command, *endings):
    names = [f"part-{i}.{endings[i % len(endings)]}" for i in range(len(ROWS))]
    for name, rows in zip(names, np.split(TABLE, CUTS), strict=True):
        write(command.folder / name, rows)
    return names


@pytest.mark.parametrize("endings", ["npy", "h5", "csv", "mtx", "npy csv"])
def test_a_pattern_is_joined_in_natural_order(anyrank, endings):
    names, pattern = shard(anyrank, *endings.split()), "part-*" + (":/x" if endings == "h5" else "")
    out = anyrank.run("convert", pattern, "--strict", ranks=3)
    assert_equal(out["data"], TABLE)
    assert ([name.decode() for name in out["files"]], out["file_rows"].tolist()) == (names, ROWS)
    out = anyrank.run("convert", pattern, "--rows 30:4:-3 --columns 3,1", ranks=2)
    assert_equal(out["data"], TABLE[30:4:-3, [2, 0]])
    picked = np.repeat(range(len(ROWS)), ROWS)[30:4:-3]
    assert_equal(out["file_rows"], np.bincount(picked, minlength=len(ROWS)))


@pytest.mark.parametrize("ending", ["npy", "csv", "mtx"])
def test_fewer_files_than_ranks_in_the_order_given(cpu, ending):
    names = shard(cpu, ending)
    assert_equal(cpu.read(names[10], names[3], ranks=5), np.r_[TABLE[22:35], TABLE[2:9]])


def test_shards_give_the_bits_of_one_file(anyrank):
    shard(anyrank, "npy")
    whole = anyrank.run("kmeans", TABLE, "-k 3")
    assert anyrank.run("kmeans part-*.npy -k 3", ranks=3).bits == whole.bits
    assert anyrank.run("norm", TABLE, "--minus part-*.npy").result["max"] == 0


def test_a_joined_output_reads_back_without_its_datasets_name(cpu):
    shard(cpu, "npy")
    cpu.run("convert part-*", output="all.h5")
    assert_equal(cpu.read("all.h5"), TABLE)


def test_lists(cpu):
    names = shard(cpu, "npy")
    (cpu.folder / "list.txt").write_bytes(
        f"\ufeff# mine\r\n{names[1]} \r\n\r\npart-1?.npy\r\n".encode()
    )
    assert_equal(cpu.read("@list.txt", ranks=2), np.r_[TABLE[1:2], TABLE[22:]])
    (cpu.folder / "sub").mkdir()
    np.save(cpu.folder / "sub/beside.npy", TABLE)
    (cpu.folder / "sub/list.txt").write_text("beside.npy")
    assert_equal(cpu.read("@sub/list.txt"), TABLE)
    (cpu.folder / "list.txt").rename(cpu.folder / "list")
    for output in "list", names[11]:
        assert "also an input" in cpu.refuse("convert @list -o", output, ranks=3)


@pytest.mark.parametrize("name", ["a[1].npy", "@a.npy", "a*.npy"])
def test_a_literal_name_wins(cpu, name):
    np.save(cpu.folder / name, TABLE), np.save(cpu.folder / "a1.npy", -TABLE)
    assert_equal(cpu.read(name, ranks=2), TABLE)


@pytest.mark.parametrize(("types", "joined"), [("f2 f4", "f4"), ("u1 i4", "i8"), ("f4 i2", "f8")])
def test_types_may_differ(anyrank, types, joined):
    for i, dtype in enumerate(types.split()):
        np.save(anyrank.folder / f"{i}.npy", np.asarray(TABLE, dtype, order="CF"[i]))
    read = anyrank.read("0.npy 1.npy", ranks=3)
    assert (read.dtype, read.tolist()) == (joined, 2 * TABLE.tolist())


@pytest.mark.parametrize(
    ("ending", "spoil", "cause"),
    [
        ("npy", lambda path: np.save(path, TABLE[:, :2]), "same columns"),
        ("npy", lambda path: np.save(path, TABLE * 1j), "complex"),
        ("npy", lambda path: path.write_bytes(path.read_bytes()[:-8]), "truncated"),
        ("csv", lambda path: path.write_text("a,c,b\n1,2,3\n"), "other names"),
        ("csv", lambda path: path.write_text("a,b\n1,2.5\n"), "same columns"),
        ("csv", lambda path: path.write_text("a,b,c\n1,2,3\n4,x,6\n"), "line 3"),
    ],
)
def test_a_shard_that_disagrees_is_named(cpu, ending, spoil, cause):
    spoil(cpu.folder / shard(cpu, ending)[10])
    (cpu.folder / "out.h5").write_text("earlier")
    message = cpu.refuse("convert part-* -o out.h5", ranks=3)
    assert message.startswith(f"anyrank: error: part-10.{ending}: ") and cause in message
    assert (cpu.folder / "out.h5").read_text() == "earlier"


def test_a_warning_from_any_ranks_file_is_shown_once(cpu):
    (cpu.folder / shard(cpu, "csv")[11]).write_text("a,b,c\n1,2,1234567890123456789\n")
    (warning,) = cpu.run("norm part-*", ranks=3).report["warnings"]
    assert warning.startswith("part-11.csv: line 2")


def test_names_that_lead_nowhere(cpu):
    (cpu.folder / "empty.txt").write_text("\n")
    (cpu.folder / "long.txt").write_text("x.npy\n" * 100001)
    for name, cause in (
        ("no-*.npy", "matches"),
        ("@empty.txt", "no file"),
        ("@long.txt", "100,000"),
        ("@no", "cannot open"),
    ):
        assert cause in cpu.refuse("norm", name, ranks=2, timeout=20)


def test_no_rank_opens_all_files(cpu):
    """Describing and reading a file take 12 calls; all 600 would take 3,000 to describe alone."""
    for i in range(600):
        np.save(cpu.folder / f"{i}.npy", [[i]])
    out = cpu.run("convert *.npy", ranks=4, env=fault("fail", 2000, 1))
    assert ("fault: " in out.stderr, out["data"].ravel().tolist()) == (False, list(range(600)))

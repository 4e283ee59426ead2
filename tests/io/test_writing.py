"""The two ways of writing, the choice between them, and what a killed writer leaves."""

import os

import h5py
import numpy as np
import pytest
from harness import assert_equal, fault

TABLE = np.random.default_rng(0).random((1001, 3))
EXT4, NFS, LUSTRE, FUSE = 0xEF53, 0x6969, 0x0BD00BD0, 0x65735546


@pytest.mark.parametrize("ranks", [1, 3])
def test_both_modes_write_the_same_data(anyrank, ranks):
    arguments = "kmeans", anyrank.save(TABLE[:2]), "-k 2 --checkpoint state.h5 --checkpoint-every 0"
    direct = anyrank.run(*arguments, "--io direct", ranks=ranks)
    hints = "--io-hint cb_nodes=1 --io-hint striping_factor=2"
    mpiio = anyrank.run(*arguments, "--io mpiio", hints, ranks=ranks)
    assert (direct.report["io"], mpiio.report["io"]) == ("direct", "mpiio")
    for name, data in direct.datasets.items():
        assert_equal(mpiio[name], data)
    assert not list(anyrank.folder.glob(".anyrank*"))


def test_collective_writes_of_many_pieces(anyrank):
    array = np.arange(3 * 2200000.0).reshape(3, -1)
    assert_equal(anyrank.read(array, "--io mpiio", ranks=2), array)


@pytest.mark.parametrize(
    ("file_system", "ranks", "options", "mode", "synchronous"),
    [
        (EXT4, 2, "-o a.h5", "direct", False),
        (NFS, 2, "-o a.h5", "direct", True),
        (NFS, 2, "-o a.csv", "direct", True),
        (NFS, 2, "-o a.h5 --io direct", "direct", True),
        (LUSTRE, 2, "-o a.h5", "mpiio", False),
        (LUSTRE, 1, "-o a.h5", "direct", False),
        (FUSE, 2, "-o a.h5", "mpiio", True),
        (FUSE, 2, "-o a.npy", "direct", True),
    ],
)
def test_the_choice_of_mode(cpu, file_system, ranks, options, mode, synchronous):
    """Only the last rank sees that file system, as when the first runs on the server."""
    out = cpu.run(
        "convert",
        TABLE,
        options,
        output=None,
        ranks=ranks,
        env=fault("mount", file_system, ranks - 1),
    )
    assert (out.report["io"], "synchronous open" in out.stderr) == (mode, synchronous)
    assert_equal(cpu.read(options.split()[1]), TABLE)


@pytest.mark.parametrize("options", ["-o a.h5 --io mpiio", "-o a.h5", "-o a.npy", "-o a.csv"])
def test_a_write_that_is_lost_without_a_word_is_found(cpu, options):
    output = cpu.folder / options.split()[1]
    output.write_text("earlier")
    env = fault("mount", NFS, 1) | {"FAULT_LOSES_WRITES": "1"}
    message = cpu.refuse("convert", TABLE, options, ranks=2, env=env, status=1)
    assert "does not hold the bytes" in message
    assert ("try --io direct" in message) == ("mpiio" in options)
    assert output.read_text() == "earlier"


def save_old_and_new(cpu, old):
    for stem, table in {"old": old, "new": TABLE}.items():
        if table is not None:
            np.save(cpu.folder / f"{stem}.npy", table)
            np.savetxt(cpu.folder / f"{stem}.csv", table, delimiter=",")
            with h5py.File(cpu.folder / f"{stem}.h5", "w") as file:
                file["data"] = table


@pytest.mark.parametrize("name", ["new.npy", "new.h5:/data", "new.np?"])
@pytest.mark.parametrize("old", [None, TABLE[::-1]], ids=["absent", "moved away"])
def test_a_node_that_remembers_an_earlier_state_of_a_name(cpu, name, old):
    save_old_and_new(cpu, old)
    cpu.run("convert", name, "-o a.npy", output=None, ranks=2, env=fault("stale", 1, 1))
    assert_equal(cpu.read("a.npy"), TABLE)


@pytest.mark.parametrize("name", ["new.npy", "new.h5", "new.csv"])
def test_nodes_whose_files_differ_in_their_values_only(cpu, name):
    save_old_and_new(cpu, TABLE[::-1])
    message = cpu.refuse("norm", name, ranks=3, env=fault("stale", 99, 1))
    assert "the ranks see different files" in message


def test_bad_hints(cpu):
    assert "KEY=VALUE" in cpu.refuse("norm gen:uniform,shape=3 --io-hint stripes")
    assert "--io-hint" in cpu.refuse("norm gen:uniform,shape=3 --io-hint =3", ranks=2)


def test_only_a_dead_writers_part_file_is_removed(cpu):
    job = "convert gen:uniform,shape=99 -o out.npy"
    assert cpu.execute(job, env=fault("kill", 11)).returncode != 0
    (dead,) = cpu.folder.glob(".anyrank-out.npy.*.part")
    machine, process, serial = dead.name.split(".")[3].split("-")
    others = {
        cpu.folder / f".anyrank-out.npy.{machine}-{os.getpid()}-{serial}.part",
        cpu.folder / f".anyrank-out.npy.1234-{process}-{serial}.part",
        cpu.folder / f".anyrank-other.npy.{machine}-{process}-{serial}.part",
    }
    for path in others:
        path.touch()
    assert cpu.execute(job).returncode == 0
    assert set(cpu.folder.glob(".anyrank*")) == others


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_that_is_an_input_by_another_name(cpu, link):
    link(cpu.save(TABLE), cpu.folder / "out.h5")
    assert "also an input" in cpu.refuse("norm array1.h5:/x -o out.h5", ranks=2)
    assert "also an input" in cpu.refuse("norm gen:uniform,shape=3 --minus array*.h5 -o out.h5")


@pytest.mark.parametrize(
    ("name", "tool"), [("a.png", "anyrank-plot"), ("a.parquet", "anyrank convert")]
)
def test_an_ending_that_is_not_written(cpu, name, tool):
    assert tool in cpu.refuse("norm", TABLE, "-o", name)
    assert not (cpu.folder / name).exists()

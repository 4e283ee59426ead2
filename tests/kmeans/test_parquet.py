"""Shards of Parquet with ids and embeddings, from the files to the labels."""

import csv

import anyrank as ar
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from harness import assert_equal
from python_job import run

POINTS = np.random.default_rng(0).random((90, 4), "f4")
IDS = {
    "text": [f"{i:03} é,{'x' * (i // 2)}" for i in range(90)],
    "integer": [2**62 + i for i in range(90)],
    "unsigned": pa.array([2**63 + i for i in range(90)], pa.uint64()),
}


def write_shards(folder, ids):
    table = pa.table({"key": ids, "vector": pa.FixedSizeListArray.from_arrays(POINTS.ravel(), 4)})
    pq.write_table(table[:50], folder / "part-1.parquet", row_group_size=20)
    pq.write_table(table[50:], folder / "part-2.parquet", row_group_size=20)
    pyarrow.feather.write_feather(table, folder / "all.arrow", chunksize=40)
    return [str(value) for value in table["key"].to_pylist()]


@pytest.mark.parametrize("kind", IDS)
def test_labels_come_out_under_their_ids(anyrank, kind):
    ids = write_shards(anyrank.folder, IDS[kind])
    anyrank.shell("anyrank-import 'part-*.parquet' --id key -o all.h5")
    found = anyrank.run("kmeans all.h5 -k 3 --id key --labels-out labels.csv", ranks=3)
    assert_equal(found["labels"], anyrank.run("kmeans", POINTS, "-k 3")["labels"])
    with open(anyrank.folder / "labels.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file))[1:] == [
            [i, str(n)] for i, n in zip(ids, found["labels"], strict=True)
        ]
    assert_equal(anyrank.read("all.h5"), POINTS)
    assert "no column 'name'" in anyrank.shell("! anyrank-import all.arrow --id name -o b.h5 2>&1")


@pytest.mark.in_process
@pytest.mark.parametrize("name", ["part-*.parquet", "all.arrow"])
def test_read(tmp_path, name):
    ids = write_shards(tmp_path, IDS["text"])
    assert_equal(ar.read(tmp_path / name), POINTS)
    assert list(ar.read(tmp_path / name, columns="key")) == ids
    assert ar.read(tmp_path / name, columns=["vector"], precision="f64").dtype == "f8"
    with pytest.raises(ValueError, match="no column 'other'"):
        ar.read(tmp_path / name, columns="other")


def test_each_rank_reads_its_own_row_groups(cpu):
    write_shards(cpu.folder, IDS["integer"])
    code = """
        import anyrank as ar, numpy as np
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        for name, rows in ("part-*.parquet", [20, 20, 30, 20]), ("all.arrow", [40, 0, 40, 10]):
            own, ids = (ar.read(name, columns=column, comm=comm) for column in ("vector", "key"))
            assert comm.allgather(own.shape) == [(n, 4) for n in rows], own.shape
            assert list(np.concatenate(comm.allgather(ids)) - 2**62) == list(range(90))
            assert ar.kmeans(own, 3, comm=comm).digest == ar.kmeans(ar.read(name, columns="vector"), 3).digest
        print("done")
    """
    assert run(cpu, code, ranks=4).count("done") == 4

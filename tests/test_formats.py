"""Files that earlier releases wrote still open. Those in format1/ are never made again."""

import shutil

import h5py
import numpy as np
import pytest
from harness import ROOT, assert_close

FILES = ROOT / "tests" / "format1"
CHECKPOINTS = {
    "kmeans": "kmeans gen:uniform,shape=90x2 -k 4 --init first",
    "poisson_jacobi": "poisson --grid 12x11 --top 1 --method jacobi --check-every 20",
    "poisson_multigrid": "poisson --grid 12x11 --top 1",
    "solve_jacobi": "solve gen:tridiag,n=9 --method jacobi --check-every 20",
    "solve_krylov": "solve gen:tridiag,n=30",
}
# The Krylov methods go on from the stored iterate alone.
RESTARTED = {"poisson_multigrid": "u", "solve_krylov": "x"}


def test_a_result_serves_as_a_model_and_as_an_input(cpu):
    result = FILES / "result.h5"
    labelled = cpu.run("kmeans gen:blobs,n=60,d=2,k=3 --model", result, ranks=2)
    with h5py.File(result) as file:
        assert file.attrs["format_version"] == 1
        assert np.array_equal(labelled["labels"], file["labels"])
        for name, dataset in file.items():
            assert np.array_equal(cpu.read(FILES / f"result.h5:/{name}"), dataset), name


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(anyrank, name):
    shutil.copy(FILES / f"{name}.h5", anyrank.folder / "state.h5")
    resumed = anyrank.run(CHECKPOINTS[name], "--checkpoint state.h5")
    assert resumed.report["resumed_from"] > 0
    unbroken = anyrank.run(CHECKPOINTS[name])
    stored = h5py.File(FILES / f"{name}.h5")["history"]
    assert np.array_equal(resumed["history"][: len(stored)], stored)
    if name in RESTARTED:
        assert_close(resumed[RESTARTED[name]], unbroken[RESTARTED[name]], atol=1e-7)
    else:
        assert resumed.bits == unbroken.bits


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_an_old_checkpoint_is_still_checked(cpu, name):
    shutil.copyfile(FILES / f"{name}.h5", cpu.folder / "state.h5")
    assert "another problem" in cpu.refuse(
        CHECKPOINTS[name], "--precision f32 --checkpoint state.h5"
    )
    with h5py.File(cpu.folder / "state.h5", "r+") as file:
        file["history"][0, 1] += 1
    assert "damaged" in cpu.refuse(CHECKPOINTS[name], "--checkpoint state.h5")

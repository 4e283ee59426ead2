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
    "0.3.0/kmeans": "kmeans gen:uniform,shape=90x2 -k 4 --init first --standardize",
    "0.3.0/poisson_jacobi": "poisson --grid 12x11 --top 1 --method jacobi --check-every 20",
    "0.3.0/poisson_multigrid": "poisson --grid 42x41 --top 1 --method multigrid",
    "0.3.0/poisson_amg": "poisson --coefficient gen:phases,shape=20x21 --effective x --centering node",
    "0.3.0/solve_jacobi": "solve gen:tridiag,n=9 --method jacobi --check-every 20",
    "0.3.0/solve_cg": "solve gen:tridiag,n=30 --method cg",
    "0.3.0/solve_gmres": "solve gen:tridiag,n=30 --method gmres --restart 5 --precond jacobi",
    "0.3.0/solve_columns": "solve gen:laplace,grid=20x21 --precond amg --rhs gen:uniform,shape=420x2",
}
# Where the method has changed, it goes on from the stored iterate alone.
RESTARTED = {"0.3.0/poisson_amg": "u", "poisson_multigrid": "u", "solve_krylov": "x"}


@pytest.mark.parametrize("name", ["result", "0.3.0/kmeans_result"])
def test_a_result_serves_as_a_model(cpu, name):
    labelled = cpu.run("kmeans gen:blobs,n=60,d=2,k=3 --model", FILES / f"{name}.h5", ranks=2)
    with h5py.File(FILES / f"{name}.h5") as file:
        assert np.array_equal(labelled["labels"], file["labels"])


@pytest.mark.parametrize("path", sorted(FILES.rglob("*result.h5")), ids=lambda path: path.stem)
def test_a_result_serves_as_an_input(cpu, path):
    with h5py.File(path) as file:
        assert file.attrs["format_version"] == 1
        for name, dataset in file.items():
            assert np.array_equal(cpu.read(f"{path}:/{name}"), dataset), name


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes(anyrank, name):
    shutil.copy(FILES / f"{name}.h5", anyrank.folder / "state.h5")
    resumed = anyrank.run(CHECKPOINTS[name], "--checkpoint state.h5")
    assert resumed.report["resumed_from"] > 0
    unbroken = anyrank.run(CHECKPOINTS[name])
    stored = h5py.File(FILES / f"{name}.h5")["history"]
    assert np.array_equal(resumed["history"][: len(stored)], stored)
    if name in RESTARTED:
        assert_close(
            resumed[RESTARTED[name]],
            unbroken[RESTARTED[name]],
            atol=1e-5 if "amg" in name else 1e-7,
        )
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

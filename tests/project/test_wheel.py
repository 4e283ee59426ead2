"""The wheel that ANYRANK_WHEEL names, in fresh environments, against this build's results."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import tifffile
from harness import BINARY, MPIRUN, ROOT, assert_equal

WHEEL = os.environ.get("ANYRANK_WHEEL", "")
pytestmark = pytest.mark.skipif(not WHEEL, reason="set ANYRANK_WHEEL to what jobs/wheel.sh built")
JOBS = [
    f"kmeans {ROOT}/inputs/digits.h5 -k 10",
    "poisson --grid 50x40x30 --top 1",
    "poisson --coefficient gen:lognormal,shape=60x50 --left 1",
    "solve gen:laplace,grid=20x21",
    "solve gen:laplace,grid=30x30x30 --precond amg",
    "solve gen:laplace,grid=30x30x30 --method direct",
    "solve gen:uniform,shape=300x300",
    "norm gen:uniform,shape=99x7",
]
TONES = "sfft gen:tones,n=1e5,k=5 -k 5"
# What manylinux lets a wheel take from the system.
SYSTEM = r"ld-linux.*|lib(c|m|z|dl|rt|pthread|expat|gcc_s|stdc\+\+)\.so.*"
# PyPI's Open MPI aborts where a site's settings ask it for CUDA.
FRESH = {"PYTHONPATH": "", "LD_LIBRARY_PATH": "", "OMPI_MCA_opal_cuda_support": "0"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    made = {}

    def with_packages(packages=""):
        if packages not in made:
            made[packages] = folder = tmp_path_factory.mktemp("environment")
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "-q"]
            subprocess.run([*pip, "--no-compile", WHEEL, *packages.split()], check=True)
        return made[packages] / "bin"

    return with_packages


@pytest.mark.parametrize("mpi", ["none", "the system's", "openmpi", "mpich"])
def test_every_verb(anyrank, environment, mpi):
    folder = environment(f"{mpi} mpi4py" if mpi.isalpha() and mpi != "none" else "")
    launchers = {"none": "", "the system's": f"{shlex.join(MPIRUN)} -n 3"}
    command = f"{launchers.get(mpi, f'{folder}/mpiexec -n 3')} {folder}/anyrank"
    for job in [*JOBS, TONES]:
        expected = anyrank.run(job)
        printed = anyrank.shell(
            f"{command} {job} --backend {anyrank.backend} -o a.h5 --json", FRESH
        )
        assert json.loads(printed)["ranks"] == (1 if mpi == "none" else 3)
        assert job == TONES or json.loads(printed)["digest"] == expected.report["digest"]
        with h5py.File(anyrank.folder / "a.h5") as file:
            assert job != TONES or set(file["bins"]) == set(expected["bins"])
            for name in expected.datasets if job != TONES else []:
                assert_equal(file[name][()], expected[name])


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_lone_call_and_then_one_through_mpi4py(cpu, environment, mpi):
    folder = environment(f"{mpi} mpi4py")
    script = """import anyrank
alone = anyrank.poisson(grid=(30, 30), top=1, backend="cpu")
from mpi4py import MPI
together = anyrank.poisson(grid=(30, 30), top=1, backend="cpu", comm=MPI.COMM_WORLD)
assert together.digest == alone.digest and together.report["ranks"] == 3"""
    cpu.shell(f"{folder}/mpiexec -n 3 {folder}/python -c {shlex.quote(script)}", FRESH)


def test_a_launcher_that_does_not_match(cpu, environment):
    job = "poisson --grid 9x9 -o a.h5 2>&1"
    foreign = environment("mpich mpi4py") / "mpiexec"
    assert "cannot find each other" in cpu.shell(f"! {foreign} -n 3 {BINARY} {job}")
    # Empty files of the libraries' names hide any MPICH that this machine has.
    for name in ["libmpi.so.12", "libmpich.so.12"]:
        (cpu.folder / name).touch()
    absent = FRESH | {"PMI_RANK": "0", "PMI_SIZE": "3", "LD_LIBRARY_PATH": str(cpu.folder)}
    assert "pip install mpich" in cpu.shell(f"{environment()}/anyrank {job}", absent, status=1)
    assert not list(cpu.folder.glob("a.h5*"))


@pytest.mark.parametrize("first", [True, False])
def test_it_loads_only_its_own_libraries_beside_others(cpu, environment, first):
    image = np.arange(12, dtype="u1").reshape(3, 4)
    tifffile.imwrite(cpu.folder / "a.tiff", image, compression="zlib")
    others = "import PIL.Image, h5py, scipy.linalg; PIL.Image.open('a.tiff').load()"
    script = f"""{"" if first else others}
import anyrank
assert anyrank.read("a.tiff").sum() == 66
{others}
assert anyrank.kmeans("{ROOT}/inputs/digits.h5", 10, backend="cpu", output="a.h5").iterations
assert h5py.File("a.h5")["labels"].size == 1797"""
    cpu.shell(
        f"{sys.executable} -c {shlex.quote(script)}",
        FRESH | {"PYTHONPATH": str(next(environment().parent.glob("lib/*/site-packages")))},
    )


def test_the_command_needs_no_library_of_the_system(cpu, environment):
    folder = environment()
    log = cpu.shell(f"{folder}/anyrank {TONES} --backend cpu 2>&1", FRESH | {"LD_DEBUG": "libs"})
    loaded = re.findall(r"calling init: (\S+)", log[log.index("libanyrank_core") :])
    outside = [os.path.basename(p) for p in loaded if not p.startswith(str(folder.parent))]
    assert loaded and all(re.fullmatch(SYSTEM, name) for name in outside), outside


def test_it_is_small_and_carries_nothing_under_the_gpl():
    names = zipfile.ZipFile(WHEEL).namelist()
    assert "manylinux" in WHEEL and os.path.getsize(WHEEL) < 100e6
    assert not [name for name in names if re.search("fftw|jbig|umfpack|cholmod|readline", name)]
    (inventory,) = [name for name in names if name.endswith(".cdx.json")]
    carried = {c["name"] for c in json.loads(zipfile.ZipFile(WHEEL).read(inventory))["components"]}
    licensed = {os.path.basename(name)[:-4] for name in names if "/licenses/" in name}
    assert "libsndfile1" in carried and carried - licensed == {"anyrank"}

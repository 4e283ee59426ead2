"""A site's compiler flags change no bit, and a build that they did break would not start."""

import json
import platform
import subprocess
import sys

import pytest
from harness import BUILD, ENVIRONMENT, ROOT

PROBLEMS = [
    "kmeans gen:blobs,n=2000,d=7,k=9 -k 9 --standardize --precision f32",
    "poisson --coefficient gen:uniform,shape=50x60 --left 1",
    "poisson --grid 200x200 --left 0.1 --method jacobi --iterations 90 --precision f32",
    "solve gen:laplace,grid=9x10 --method bicgstab",
    "norm gen:uniform,shape=300x700",
]


@pytest.mark.slow
def test_a_build_with_fast_math_gives_the_same_bits(cpu):
    cache = (BUILD / "CMakeCache.txt").read_text().splitlines()
    same_mpi = [
        f"-D{line}" for line in cache if line.startswith(("MPI_C_COMPILER:", "HDF5_C_COMP"))
    ]
    options = ["-DANYRANK_CUDA=OFF", "-DANYRANK_VECTOR_UNITS=OFF", "-DBUILD_TESTING=OFF", *same_mpi]
    options += ["-DCMAKE_C_FLAGS=-Ofast -ffast-math -ffp-contract=fast -march=native"]
    options += ["-DCMAKE_C_FLAGS_RELEASE=-O2"]
    subprocess.run(["cmake", "-S", ROOT, "-B", cpu.folder / "b", *options], check=True)
    subprocess.run(["cmake", "--build", cpu.folder / "b", "-j2", "-t", "command"], check=True)
    for problem in PROBLEMS:
        words = [cpu.folder / "b/anyrank", *problem.split(), "--json"]
        report = json.loads(subprocess.run(words, check=True, **cpu.surroundings()).stdout)
        assert report["digest"] == cpu.run(problem).report["digest"], problem
    tiny = f"import ctypes; ctypes.CDLL('{cpu.folder}/b/libanyrank.so'); x = 1e-308; assert x / 9"
    subprocess.run([sys.executable, "-c", tiny], check=True, env=ENVIRONMENT)


PROGRAM = """#include "base/arithmetic.h"
int main(int argc, char **argv) {
    volatile ar_test_operands operands = AR_TEST_OPERANDS;
    return ar_find_arithmetic_fault(operands);
}"""
FUSING = "-ffp-contract=fast" + " -mfma" * (platform.machine() == "x86_64")


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("", 0),
        (FUSING, 1),
        ("-fassociative-math -fno-signed-zeros -fno-trapping-math", 2),
        ("-freciprocal-math", 3),
        ("-ffinite-math-only", 5),
    ],
)
def test_the_check_at_run_time_sees_each_flag(tmp_path, bits, flags, fault):
    words = f"cc -O2 -ffp-contract=off {flags} -DAR_REAL_BITS={bits} -xc - -lm -o".split()
    includes = [f"-I{ROOT}/src", f"-I{ROOT}/src/include"]
    subprocess.run([*words, tmp_path / "a", *includes], input=PROGRAM, text=True, check=True)
    assert subprocess.run([tmp_path / "a"]).returncode == fault

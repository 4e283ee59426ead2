"""Installing, from git and from the packages, and building on what was installed."""

import re
import shlex
import shutil
import sys

import pytest
from harness import BUILD, MPIRUN, ROOT, cached

LAUNCH = f"{shlex.join(MPIRUN)} -n 3"
EXAMPLES = {
    "cluster_rows": [f"row {row} belongs to ({10 * row}, 0)" for row in range(3)],
    "reuse_plan": [
        f"t = {t}: converged, peak {cosine}"
        for t, cosine in [
            ("0.00", "1.000"),
            ("0.25", "0.969"),
            ("0.50", "0.878"),
            ("0.75", "0.732"),
        ]
    ],
    "run_job": ["cg has converged"],
    "two_groups": [
        "gen:laplace,grid=30x30 has the infinity norm 8",
        "gen:tridiag,n=1000 has the infinity norm 4",
    ],
}


def run_example(command, program):
    lines = command.shell(f"{LAUNCH} {shlex.quote(str(program))}").splitlines()
    assert sorted(lines) == EXAMPLES[program.name]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples(cpu, name):
    run_example(cpu, BUILD / "examples" / name)


def same_mpi():
    return f"-DMPI_C_COMPILER={cached('MPI_C_COMPILER')}"


def use(command, prefix):
    """The main job, and an outside program by each way of finding the library."""
    env = {"PATH": f"{prefix}/bin:" + command.shell('echo -n "$PATH"').replace(f"{BUILD}:", "")}
    command.shell(
        f"""ldd "$(command -v anyrank)" | grep -F {prefix}/
        {LAUNCH} anyrank kmeans {ROOT}/inputs/digits.h5 -k 10 -o clusters.h5
        anyrank-plot clusters.h5 -o clusters.png
        anyrank-import clusters.png -o picture.h5
        test -s clusters.png -a -s {prefix}/share/man/man1/anyrank.1
        test -s {prefix}/share/bash-completion/completions/anyrank

        cp -r {prefix}/share/doc/anyrank/examples .
        cmake -S examples -B by-cmake -DCMAKE_PREFIX_PATH={prefix} {same_mpi()}
        cmake --build by-cmake --target reuse_plan
        export PKG_CONFIG_PATH=$(dirname "$(find {prefix} -name anyrank.pc)")
        cc examples/cluster_rows.c -o cluster_rows $(pkg-config --cflags --libs anyrank)
        """,
        env,
    )
    run_example(command, command.folder / "by-cmake" / "reuse_plan")
    run_example(command, command.folder / "cluster_rows")


@pytest.mark.slow
def test_installing_from_git(cpu):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    cpu.shell(
        f"""git -c safe.directory='*' clone -q file://{ROOT} source
        cmake -S source -B source/build -DBUILD_TESTING=OFF {cmake_arguments()}
        cmake --build source/build -j 4
        cmake --install source/build --prefix "$PWD/first"
        rm -rf source
        mv first moved""",
        timeout=900,
    )
    use(cpu, cpu.folder / "moved")


def cmake_arguments():
    """A quick build, with this one's libraries."""
    hdf5 = cached("HDF5_C_COMPILER_EXECUTABLE")
    return f"-DCMAKE_C_FLAGS_RELEASE=-O0 -DANYRANK_CUDA=OFF -DANYRANK_VECTOR_UNITS=OFF {same_mpi()} -DHDF5_C_COMPILER_EXECUTABLE={hdf5}"


EVERY_VERB = """
import anyrank, sys
points = anyrank.read("gen:blobs,n=100,d=2,k=3")
model = anyrank.KMeans(3, random_state=0).fit(points)
assert (model.predict(points) == model.labels_).all() and "sklearn" not in sys.modules
print(anyrank.poisson(grid=3, left=1).u[1], anyrank.solve([[2]], [1]).x[0], anyrank.norm([3, 4]).fro)
print(anyrank.sfft([1, -1, 1, -1], 1).bins[0], anyrank.__file__.startswith(sys.prefix))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "install",
    [
        f"pip install -q {ROOT}",
        f"pip install -q git+file://{ROOT}",
        f"pip wheel -q --no-deps -w wheels {ROOT} && pip install -q wheels/anyrank-*.whl",
    ],
    ids=["checkout", "git", "wheel"],
)
def test_installing_with_pip(cpu, install):
    if "git+" in install and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    (cpu.folder / "verbs.py").write_text(EVERY_VERB)
    printed = cpu.shell(
        f"""python -m venv --without-pip fresh
        pip() {{ {sys.executable} -m pip --python fresh/bin/python --disable-pip-version-check "$@"; }}
        {install}
        fresh/bin/python verbs.py
        {LAUNCH} fresh/bin/anyrank norm gen:tridiag,n=9 | grep inf
        fresh/bin/anyrank-import a.parquet -o a.h5 2>&1 || true""",
        {
            "CMAKE_ARGS": cmake_arguments(),
            "PYTHONPATH": "",
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "safe.directory",
            "GIT_CONFIG_VALUE_0": "*",
        },
        timeout=900,
    )
    assert printed.split()[:7] == ["0.5", "0.5", "5.0", "2", "True", "inf", "4"]
    assert "pip install h5py" in printed


@pytest.mark.parametrize(
    ("missing", "package"), [("MPI", "libopenmpi-dev"), ("HDF5", "libhdf5-openmpi-dev")]
)
def test_a_missing_library_is_named_with_its_package(cpu, missing, package):
    configure = f"cmake -S {ROOT} -B build {cmake_arguments()} -DCMAKE_DISABLE_FIND_PACKAGE_{missing}=ON 2>&1"
    assert package in cpu.shell(configure, status=1)


@pytest.mark.slow
@pytest.mark.xdist_group("cpack")
@pytest.mark.parametrize("kind", ["TGZ", "DEB"])
def test_installing_from_a_package(cpu, kind):
    if kind == "DEB" and not (shutil.which("dpkg-shlibdeps") and shutil.which("file")):
        pytest.skip("Debian's tools are not installed")
    cpu.shell(f"cpack --config {BUILD}/CPackConfig.cmake -G {kind} -B . && rm -r _CPack_Packages")
    if kind == "TGZ":
        cpu.shell("mkdir usr && tar -xf anyrank-*.tar.gz -C usr --strip-components=1")
    else:
        assert "libjansson" in cpu.shell("dpkg-deb -f anyrank_*.deb Depends")
        cpu.shell("dpkg-deb -x anyrank_*.deb .")
    use(cpu, cpu.folder / "usr")


def test_the_man_page_has_every_option(cpu):
    page = (BUILD / "anyrank.1").read_text().replace("\\-", "-")
    for verb in re.findall(r"^\.SS anyrank (\w+)", page, re.MULTILINE):
        options = re.findall(
            r"^  (?:-\w, )?(--\S+)", cpu.execute(verb, "--help").stdout, re.MULTILINE
        )
        assert options and all(f"\\fB{option}\\fR" in page for option in options)
    assert page.count(".SS anyrank ") == 8


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("s", "solve sfft"),
        ("kmeans x.h5 --to", "--tol --tol-labels --tol-inertia"),
        ("poisson --method ", "multigrid jacobi direct amg auto"),
        ("solve --checkpoint-", "--checkpoint-every"),
        ("bench m", "machine"),
        ("norm ", ""),
    ],
)
def test_completion(cpu, typed, offered):
    words = ["anyrank", *typed.split(" ")]
    script = f"""source {BUILD}/anyrank.bash
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _anyrank anyrank {shlex.join([words[-1], words[-2]])}
        echo "${{COMPREPLY[*]}}" """
    assert cpu.shell(script).strip() == offered

"""The include rules of docs/architecture.md, and what the library exports."""

import graphlib
import re
import subprocess

import pytest
from harness import BUILD, ROOT

# Each feature, and those below it whose headers it may include.
FEATURES = {
    "base": [],
    "krylov": [],
    "sparse": ["krylov"],
    "amg": ["sparse"],
    "direct": ["sparse"],
    "ordering": ["sparse"],
    "grid": [],
    "multigrid": ["grid"],
    "aggregation": ["sparse", "amg", "ordering", "grid"],
    "fft": [],
    "kmeans": [],
    "poisson": ["krylov", "grid", "multigrid", "aggregation", "fft"],
    "solve": ["krylov", "sparse", "amg", "direct", "ordering"],
    "norm": ["krylov", "sparse"],
    "sfft": ["fft"],
}
OUTSIDE = {
    "MPI": r"mpi(-ext)?\.h",
    "HDF5": r"hdf5\.h|H5.*",
    "CUDA": r"(cu(da|fft|blas|rand)|cooperative|nvtx|cub/).*",
}
# Each folder: how the headers that it may include begin, and the libraries that it may see.
RULES = {
    "src/include": ({"anyrank/"}, {"MPI"}),
    "src/runtime": ({"base/", "mpi/", "runtime/", "anyrank.h"}, {"MPI"}),
    "src/job": ({"base/", "mpi/", "runtime/", "job/"}, set()),
    "mpi": ({"base/", "mpi/", "anyrank.h"}, {"MPI"}),
    "io": ({"base/", "mpi/", "runtime/", "io/"}, {"HDF5", "MPI"}),
    "io/core": ({"base/", "mpi/", "runtime/", "io/core/"}, set()),
    "io/formats": ({"base/", "mpi/", "runtime/", "io/core/", "io/formats/"}, set()),
    "src/cli": ({"../command.h", *(path.name for path in (ROOT / "src/cli").glob("*.h"))}, set()),
    "src/python": (set(), set()),
}
for feature, below in FEATURES.items():
    formulas = {f"{name}/" for name in ("base", feature, *below)}
    # A formula may hold a few lines for the GPU alone.
    RULES[f"src/{feature}"] = (formulas | {"mpi/", "runtime/", "job/"}, {"CUDA"})
    if (ROOT / "gpu" / feature).is_dir():
        RULES[f"gpu/{feature}"] = (formulas | {f"gpu/{name}" for name in formulas}, {"CUDA"})
RULES["src/grid"][0].add("gpu/grid/grid.cuh")
RULES["src/base"] = ({"base/", "anyrank/types.h", "gpu/base/loops.cuh"}, {"CUDA"})


def sources(folder):
    found = [
        path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")
    ]
    assert found
    return found


def includes(path):
    return re.findall(r'#include ([<"])(.*)[>"]', path.read_text())


@pytest.mark.parametrize("folder", RULES)
def test_includes(folder):
    own, libraries = RULES[folder]
    for path in sources(folder):
        for bracket, header in includes(path):
            assert bracket == "<" or header.startswith(tuple(own)), f"{path} includes {header}"
            for library, pattern in OUTSIDE.items():
                assert library in libraries or not re.fullmatch(pattern, header), (
                    f"{path} sees {library}"
                )


def test_every_source_folder_has_a_rule():
    for top in "src", "gpu":
        assert {f"{top}/{path.name}" for path in (ROOT / top).glob("*/") if path.is_dir()} <= set(
            RULES
        )


def test_the_features_form_no_circle():
    assert set(graphlib.TopologicalSorter(FEATURES).static_order()) == set(FEATURES)


def test_the_files_of_io_call_each_other_in_no_circle():
    homes, needs = {}, {}
    for path in (ROOT / "io").rglob("*.c"):
        built = BUILD / "CMakeFiles/anyrank.dir" / f"{path.relative_to(ROOT)}.o"
        symbols = re.findall(
            r"(\w) (ar_\w+)\n", subprocess.check_output(["nm", "-g", built], text=True)
        )
        homes |= {name: path for kind, name in symbols if kind != "U"}
        needs[path] = [name for kind, name in symbols if kind == "U"]
    calls = {
        path: {homes[name] for name in names if name in homes} for path, names in needs.items()
    }
    assert any(calls.values())
    assert set(graphlib.TopologicalSorter(calls).static_order()) == set(needs)


@pytest.mark.parametrize("feature", FEATURES)
def test_kernels_are_local(feature):
    """Nothing that they include, however indirectly, communicates or knows the context."""
    patterns = f"src/{feature}/cpu/*", f"src/{feature}/*kernels.c", f"gpu/{feature}/*"
    waiting, seen = [path for pattern in patterns for path in ROOT.glob(pattern)], set()
    assert waiting
    while waiting:
        path = waiting.pop()
        for header in {header for bracket, header in includes(path) if bracket == '"'} - seen:
            assert not header.startswith(("mpi/", "runtime/", "job/")), f"{path} includes {header}"
            seen.add(header)
            waiting += [top / header for top in (ROOT, ROOT / "src") if (top / header).exists()]


def test_mpi_only_communicates():
    """It launches no kernel, and knows no context."""
    for path in sources("mpi"):
        assert not re.search(r"_kernels|AR_KERNELS|anyrank_context", path.read_text()), path


def test_one_file_calls_mpi():
    """But for the call that takes a communicator, and for MPI-IO."""
    library = [p for top in ("src", "io", "mpi", "gpu") for p in sources(top)]
    using = {p.name for p in library if re.search(r"\bMPI_[A-Z][a-z]\w*[( ]", p.read_text())}
    assert using - {"job.h", "context.h", "library.h"} == {"calls.c", "communicator.c", "mpiio.c"}


def exported():
    listing = subprocess.run(
        ["nm", "-D", "--defined-only", BUILD / "libanyrank.so"],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split()[-1].split("@")[0] for line in listing.stdout.splitlines()}


def test_exactly_the_declared_functions_are_exported():
    headers = "".join(path.read_text() for path in (ROOT / "src/include/anyrank").glob("*.h"))
    assert exported() == set(re.findall(r"\b(anyrank_\w+)\(", headers))


def test_every_function_is_marked_and_described():
    headers = "".join(path.read_text() for path in (ROOT / "src/include/anyrank").glob("*.h"))
    marked = r"(?s)/\* (?:Collective|Local)\b(?:(?!\*/).){9,}\*/\n[\w *]*\b(anyrank_\w+)\("
    assert set(re.findall(marked, headers)) == exported()


def test_the_library_neither_prints_nor_exits():
    forbidden = r"\b(printf|puts|perror|exit|abort)\(|\bstd(out|err)\b"
    for folder in RULES.keys() - {"src/cli", "src/python"}:
        for path in (ROOT / folder).rglob("*.[ch]*"):
            assert not re.search(forbidden, path.read_text()), path

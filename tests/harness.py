"""Runs the command's verbs as a user would, and reads back what they wrote."""

import atexit
import contextlib
import functools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from resident import RANKS, Resident

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ANYRANK_BUILD", ROOT / "build")).resolve()
BINARY = BUILD / "anyrank"
MPIRUN = shlex.split(os.environ.get("ANYRANK_MPIRUN", "mpirun"))
DATA = Path(os.environ.get("ANYRANK_TEST_DATA", ROOT.parent / "shared" / "data"))

# NCCL lets ranks share a card only if each claims a host of its own. They then talk through sockets.
AS_HOSTS = ["sh", "-c", 'NCCL_HOSTID=$$ exec "$0" "$@"']

# More ranks than cores, as root if need be, and without probing for networks.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct,tcp",
    "OMPI_MCA_coll": "^adapt,monitoring,sm,sync",
    "OMPI_MCA_osc": "^monitoring,pt2pt,rdma,ucx",
    "HWLOC_PLUGINS_PATH": "/nonexistent",
    "HWLOC_COMPONENTS": "-x86",  # a virtual machine traps each of its CPUID instructions
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
    **os.environ,
    "PYTHONPATH": os.pathsep.join(
        filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")])
    ),
}


def cached(name):
    return re.findall(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[0]


@functools.cache
def python():
    """The words that start a Python which can load this build's package."""
    if cached("ANYRANK_SANITIZE") != "ON":
        return [sys.executable]
    runtime = subprocess.check_output(
        [cached("CMAKE_C_COMPILER"), "-print-file-name=libasan.so"], text=True
    )
    return ["env", f"LD_PRELOAD={runtime.strip()}", sys.executable]


residents = []


def resident():
    if not residents or not residents[-1].links:
        residents.append(
            Resident(
                [*MPIRUN, "-n", str(RANKS), *python()], BUILD / "tests/libresident.so", ENVIRONMENT
            )
        )
        atexit.register(residents[-1].close)
    return residents[-1]


def public_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not at hand; set ANYRANK_TEST_DATA")
    return DATA / name


@functools.cache
def build_info():
    run = subprocess.run(
        [BINARY, "info", "--json"], capture_output=True, env=ENVIRONMENT, check=True
    )
    return json.loads(run.stdout)


def gpu_is_usable():
    return build_info()["backend"] == "gpu"


def fault(action, number, rank=0):
    """The environment in which tests/fault_shim.c strikes."""
    return {
        "FAULT": f"{action} {number} {rank}",
        "LD_PRELOAD": str(BUILD / "tests" / "libfault_shim.so"),
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
    }


def kill_session(leader):
    """Launchers put their ranks in process groups of their own."""
    subprocess.run(["pkill", "-KILL", "--session", str(leader.pid)], check=False)
    leader.send_signal(signal.SIGKILL)
    leader.communicate()


def assert_close(actual, expected, rtol=0.0, atol=0.0):
    """Unlike numpy's default, a NaN never passes."""
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False)


def assert_equal(actual, expected):
    """The same shape and values. A NaN passes only where one is expected."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_equal(actual, expected)


@dataclass
class Outcome:
    report: dict
    datasets: dict
    stderr: str

    def __getitem__(self, name):
        return self.datasets[name]

    @property
    def result(self):
        return self.report["result"]

    @property
    def bits(self):
        return self.report["digest"], self.report["iterations"]


class Command:
    """An array among the arguments is saved as an HDF5 file, and its path passed instead.

    With `alone`, or an environment of its own, a run gets new processes."""

    def __init__(self, folder, backend, alone=False):
        self.alone = alone
        self.folder = folder
        self.backend = backend
        self.saved = 0

    def save(self, array):
        self.saved += 1
        path = self.folder / f"array{self.saved}.h5"
        with h5py.File(path, "w") as file:
            file["x"] = array
        return path

    def words(self, *arguments, ranks=1):
        launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
        if ranks > 1 and any("--transport nccl" in a for a in arguments if isinstance(a, str)):
            launcher += AS_HOSTS
        words = []
        for argument in arguments:
            if isinstance(argument, str):
                words += shlex.split(argument)
            else:
                words.append(
                    str(
                        self.save(argument) if isinstance(argument, np.ndarray | list) else argument
                    )
                )
        chosen = (
            []
            if "--backend" in words or not words or words[0].startswith("-")
            else ["--backend", self.backend]
        )
        return [*launcher, str(BINARY), *words, *chosen]

    def surroundings(self, env=None):
        # Concurrent launches race to make and remove a shared session folder.
        private = {
            "OMPI_MCA_orte_tmpdir_base": str(self.folder.parent),
            "TMPDIR": str(self.folder.parent),
        }
        return {
            "cwd": self.folder,
            "env": ENVIRONMENT | private | (env or {}),
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "errors": "replace",
        }

    def execute(self, *arguments, ranks=1, env=None, timeout=120):
        if env or self.alone or ranks > RANKS:
            words = self.words(*arguments, ranks=ranks)
            return subprocess.run(words, timeout=timeout, **self.surroundings(env))
        return resident().execute(self.words(*arguments)[1:], ranks, self.folder, timeout)

    def shell(self, script, env=None, status=0, timeout=300):
        """Returns what a script prints, with the build first on its PATH."""
        path = {"PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
        words = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(words, timeout=timeout, **self.surroundings(path | (env or {})))
        assert done.returncode == status, (script, done.stdout, done.stderr)
        return done.stdout

    @contextlib.contextmanager
    def start(self, *arguments, ranks=1):
        """Whatever still runs at the end of the block is killed."""
        words = self.words(*arguments, ranks=ranks)
        run = subprocess.Popen(words, start_new_session=True, **self.surroundings())
        try:
            yield run
        finally:
            kill_session(run)

    def wait_for(self, *patterns, unless=None, seconds=60):
        deadline = time.monotonic() + seconds
        while not any(any(self.folder.glob(pattern)) for pattern in patterns):
            if unless and unless.poll() is not None:
                return
            assert time.monotonic() < deadline, patterns
            time.sleep(0.002)

    def run(self, *arguments, status=0, output="result.h5", **how):
        done = self.execute(*arguments, "--json", f"-o {output}" if output else "", **how)
        assert done.returncode == status, done.stderr
        datasets = {}
        if output:
            with h5py.File(self.folder / shlex.split(output)[0]) as file:
                datasets = {
                    name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)
                }
        return Outcome(json.loads(done.stdout), datasets, done.stderr)

    def read(self, *arguments, **how):
        """What the command makes of an input."""
        return self.run("convert", *arguments, **how)["data"]

    def refuse(self, *arguments, status=2, **how):
        """Returns the one message of a run that must fail."""
        done = self.execute(*arguments, **how)
        messages = [
            line for line in done.stderr.splitlines() if line.startswith("anyrank: error: ")
        ]
        assert (done.returncode, len(messages), done.stdout) == (status, 1, ""), done.stderr
        return messages[0]

    def assert_same_bits_everywhere(self, *arguments, ranks=(2, 3, 5), **how):
        """Against one CPU rank with one thread. Returns that run."""
        arguments = [self.save(a) if isinstance(a, np.ndarray) else a for a in arguments]
        first = self.run(*arguments, "--backend cpu --threads 1", **how)
        assert self.run(*arguments, "--threads 3", **how).bits == first.bits
        aware = self.backend == "gpu" and build_info()["mpi_gpu_aware"]
        for turn, count in enumerate(ranks):
            transport = "--gpu-aware " + ("on" if aware and turn % 2 else "off")
            assert self.run(*arguments, transport, ranks=count, **how).bits == first.bits, count
        return first

"""The functions of bridge.c, and the MPI that they run on. ctypes releases the GIL in each call."""

import atexit
import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from . import _exit

MAX_AXES = 8
TYPES = [None, "float32", "float64", "complex64", "complex128", "int32", "int64"]
NARROW_TYPES = ["float16", "bfloat16", "uint8", "int8"]  # only for k-means' points
TYPES += NARROW_TYPES


class Array(ctypes.Structure):
    """anyrank_array"""

    _fields_ = [
        ("type", c_int),
        ("on_gpu", c_int),
        ("axes", c_int),
        ("replicated", c_bool),
        ("shape", c_int64 * MAX_AXES),
        ("first_row", c_int64),
        ("rows", c_int64),
        ("data", c_void_p),
        ("row_starts", c_void_p),
        ("columns", c_void_p),
    ]


_library = ctypes.CDLL(str(Path(__file__).with_name("libanyrank_bridge.so")))


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[f"anyrank_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


_start = _declare("bridge_start", c_int, c_bool)
_stop = _declare("bridge_stop", None)
_mpi_version = _declare("bridge_mpi_version", c_char_p)
_command = _declare("bridge_command", c_int, c_int, c_int, POINTER(c_char_p))
open_session = _declare("bridge_open", c_void_p, c_bool, c_int, c_int)
close_session = _declare("bridge_close", None, c_void_p)
begin = _declare("bridge_begin", c_int, c_void_p, c_int, POINTER(c_char_p), c_bool)
end = _declare("bridge_end", None, c_void_p)
device = _declare("bridge_device", c_int, c_void_p, POINTER(c_void_p))
give = _declare("bridge_give", None, c_void_p, c_char_p, POINTER(Array), POINTER(c_char_p))
column_names = _declare("bridge_column_names", POINTER(c_char_p), c_void_p)
run = _declare("bridge_run", c_int, c_void_p, c_bool, c_bool)
text = _declare("bridge_text", c_char_p, c_void_p, c_bool)
dataset = _declare("bridge_dataset", c_char_p, c_void_p, c_int, POINTER(Array))
copy = _declare("bridge_copy", c_int, c_void_p, POINTER(Array), c_void_p)

__version__: str = _declare("version", c_char_p)().decode()


def start_mpi() -> None:
    launched = any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"))
    started = _start(launched)
    if started < 0:
        raise RuntimeError("anyrank needs MPI, which this process has already finalized")
    if started:
        process = os.getpid()
        # A rank that leaves without finalizing makes the launcher end the others.
        atexit.register(lambda: (launched and _exit.failed) or os.getpid() != process or _stop())


def handle_of(comm: Any) -> int:
    """The number by which C finds an mpi4py communicator."""
    if not hasattr(comm, "py2f"):
        raise ValueError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    from mpi4py import MPI

    ours, theirs = _mpi_version().decode(), MPI.Get_library_version()
    if ours.strip() != theirs.strip("\0").strip():
        raise RuntimeError(
            f"mpi4py uses {theirs.splitlines()[0][:60]!r}, but anyrank was built with {ours.splitlines()[0][:60]!r}; "
            "with anyrank's mpicc on the PATH, run: pip install --force-reinstall --no-binary mpi4py mpi4py"
        )
    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise ValueError("comm must be an intracommunicator that this rank belongs to")
    return int(comm.py2f())


def argv(words: Sequence[str]) -> Any:
    return (c_char_p * (len(words) + 1))(*map(os.fsencode, words))


def run_command(words: Sequence[str], comm: Any) -> int:
    """Runs the command within this process, on these ranks, and returns its exit code."""
    return int(_command(handle_of(comm), len(words), argv(words)))

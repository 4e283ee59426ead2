"""The library's contexts. Making one costs more than a small job, so the last is kept: one for the
calls without a communicator, and one on each communicator, which goes when that is freed."""

import ctypes
import functools
import os
import threading
import weakref
from typing import Any

from . import _cuda, _native

# The library changes process-wide settings while it computes, so calls take turns.
lock = threading.RLock()
brief_lock = threading.RLock()  # for what need not wait for a call
process, forked, main_thread = os.getpid(), False, threading.main_thread().ident
_alone: "Context | None" = None


class Context:
    """`key` holds the options that it was opened with, and is None once it must not serve again."""

    def __init__(self, handle: int, key: object) -> None:
        self.handle, self.key, self.process = handle, key, process
        placement = _native.Placement(ctypes.sizeof(_native.Placement))
        _native.get_placement(handle, placement)
        self.gpu, self.stream = placement.gpu if placement.gpu >= 0 else None, placement.stream
        weakref.finalize(self, _destroy, handle, process, self.gpu is not None).atexit = False


def _destroy(handle: int, owner: int, on_gpu: bool) -> None:
    if owner == process:
        with lock:
            current = _cuda.save_current() if on_gpu else None
            _native.destroy(handle)
            _cuda.restore_current(current)


def _after_fork() -> None:
    """OpenMP's threads are gone in a forked child, which would wait for them."""
    global lock, brief_lock, process, forked, main_thread, _alone
    lock, brief_lock = threading.RLock(), threading.RLock()
    process, forked, main_thread, _alone = os.getpid(), True, threading.get_ident(), None


os.register_at_fork(after_in_child=_after_fork)


@functools.cache
def _attribute() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


def kept(comm: Any) -> Context | None:
    return _alone if comm is None else comm.Get_attr(_attribute())


def keep(comm: Any, context: Context) -> None:
    global _alone
    if comm is None:
        _alone = context
    else:
        comm.Set_attr(_attribute(), context)

"""mpi4py's communicators, and steps that must fail on all ranks or on none."""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")


def handle_of(comm: Any) -> int:
    """The number by which C finds a communicator."""
    if not hasattr(comm, "py2f"):
        raise ValueError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    from mpi4py import MPI

    ours, theirs = _native.mpi_version().decode(), MPI.Get_library_version()
    if ours.strip() != theirs.strip("\0").strip():
        raise RuntimeError(
            f"mpi4py uses {theirs.splitlines()[0][:60]!r}, but anyrank uses {ours.splitlines()[0][:60]!r}; "
            "with anyrank's mpicc on the PATH, run: pip install --force-reinstall --no-binary mpi4py mpi4py"
        )
    if MPI.Is_finalized() or not MPI.Is_initialized():
        raise RuntimeError("comm needs MPI, which is not running")
    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise ValueError("comm must be an intracommunicator that this rank belongs to")
    return int(comm.py2f())


def gathered(comm: Any, step: Callable[[], T]) -> list[T]:
    """Every rank's outcome of a step. If it raises on one rank, it raises on all."""
    if comm is None:
        return [step()]
    handle_of(comm)
    try:
        outcome = step()
    except BaseException as caught:
        comm.allgather((None, (isinstance(caught, ValueError), str(caught) or repr(caught))))
        raise
    outcomes = comm.allgather((outcome, None))
    for rank, (_, failure) in enumerate(outcomes):
        if failure:
            raise (ValueError if failure[0] else RuntimeError)(f"on rank {rank}: {failure[1]}")
    return [outcome for outcome, _ in outcomes]


def together(comm: Any, step: Callable[[], T]) -> T:
    """This rank's outcome of a step, which is not sent to the others. If it raises, all do."""
    if comm is None:
        return step()
    outcome: list[T] = []
    gathered(comm, lambda: outcome.append(step()))
    return outcome[0]

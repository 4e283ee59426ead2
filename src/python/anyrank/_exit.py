"""An uncaught exception on one rank must end the job, or the others would wait for it for ever."""

import importlib
import sys
from types import TracebackType


def end_job_on_exception() -> None:
    earlier = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        earlier(kind, error, trace)
        failed = not hasattr(sys, "ps1")  # an interactive prompt goes on
        mpi = sys.modules.get("mpi4py.MPI")
        if (
            failed
            and mpi
            and mpi.Is_initialized()
            and not mpi.Is_finalized()
            and mpi.COMM_WORLD.size > 1
        ):
            importlib.import_module("mpi4py.run").set_abort_status(error)

    sys.excepthook = hook

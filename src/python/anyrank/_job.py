"""One run of a verb: its arguments, its context, and its results."""

import contextlib
import ctypes
import itertools
import json
import math
import os
import signal
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from . import _cuda, _native, _options
from ._arrays import Input, Kind, address, refuse_gradient
from ._results import AnyrankWarning, ConvergenceError, MachineError, Result

T = TypeVar("T")
R = TypeVar("R", bound=Result)

_MACHINE_FAILED, _BAD_INPUT, _NOT_MET, _CANCELLED = 1, 2, 3, 4
_WHOLE_ON_EVERY_RANK = {
    "init",
    "model",
    "column_means",
    "left",
    "right",
    "bottom",
    "top",
    "front",
    "back",
}
# A context with one of these remembers its job, and so serves no other.
_ONCE = {"checkpoint", "output", "profile", "io_hint", "labels_out", "centroids_out"}
_OF_CONTEXT = ("backend", "transport", "gpu_aware", "threads", "strict", "io")

# The library changes process-wide settings while it computes, so calls take turns.
_lock = threading.RLock()
_forked = False


@contextlib.contextmanager
def _turn() -> Iterator[None]:
    with _lock, _cuda.keeping_current_gpu():
        yield


class _Session:
    """A context of the library. Making one costs more than a small job, so one is kept idle."""

    idle: "_Session | None" = None

    def __init__(self, key: object, comm: int | None, gpu: int | None) -> None:
        self.key, self.process = key, os.getpid()
        self.handle = _native.open_session(comm is not None, comm or 0, -1 if gpu is None else gpu)
        if not self.handle:
            raise MemoryError
        self.close = weakref.finalize(self, _close, self.handle, os.getpid())
        self.close.atexit = False


def _close(handle: int, process: int) -> None:
    if os.getpid() == process:
        with _turn():
            _native.close_session(handle)


def _after_fork() -> None:
    """OpenMP's threads are gone in a forked child, which would wait for them."""
    global _lock, _forked
    _lock, _forked, _Session.idle = threading.RLock(), True, None


os.register_at_fork(after_in_child=_after_fork)


def gathered(comm: Any, step: Callable[[], T]) -> list[T]:
    """Every rank's outcome of a step. If it raises on one rank, it raises on all."""
    if comm is None:
        return [step()]
    _native.handle_of(comm)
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


class Job:
    """`inputs` may each be an array, a file's name, or a number. The first is the operand, unless
    the verb has none. With a communicator, every method is collective."""

    def __init__(
        self,
        verb: str,
        inputs: Mapping[str, Any],
        options: Mapping[str, Any],
        *,
        planned: bool = False,
        keep_sparse: bool = False,
    ) -> None:
        self.options = {name: value for name, value in options.items() if value is not None}
        self.comm, self.gpu = self.options.pop("comm", None), self.options.pop("gpu", None)
        self.verb = verb
        comm = None if self.comm is None else _native.handle_of(self.comm)
        self.arrays: dict[str, Input] = {}
        self.keep: list[Any] = []
        self.session: _Session | None = None
        self._agree_on_words(gathered(self.comm, lambda: self._words(verb, inputs, planned)))
        reusable = comm is None and not planned and not _ONCE & self.options.keys()
        key = (self.gpu, [self.options.get(name) for name in _OF_CONTEXT]) if reusable else None
        with _turn():
            asks_mpi = self.options.get("io_hint") or self.options.get("gpu_aware") in (True, "on")
            if comm is not None or asks_mpi or self.options.get("io") == "mpiio":
                _native.start_mpi()
            if key and _Session.idle and _Session.idle.key == key:
                self.session, _Session.idle = _Session.idle, None
            self.session = self.session or _Session(key, comm, self.gpu)
            self.handle = self.session.handle
            self.argv = _native.argv(self.words)
            if status := _native.begin(self.handle, len(self.words), self.argv, keep_sparse):
                self.session.key = None
                self._check(status, then=self.close)
            stream = ctypes.c_void_p()
            self.own_gpu, self.stream = _native.device(self.handle, stream), stream.value
        if self.asked_gpu not in (None, self.own_gpu):
            self.close()
            raise ValueError(f"there is no GPU {self.asked_gpu}")

    def _words(self, verb: str, inputs: Mapping[str, Any], planned: bool) -> list[str]:
        operands: list[str] = []
        self._refuse_gradients({**inputs, **self.options})
        for position, (name, value) in enumerate(inputs.items()):
            is_operand = position == 0 and verb != "poisson"
            if (
                is_operand
                and isinstance(value, list | tuple)
                and value
                and all(map(_options.is_path, value))
            ):
                operands = [os.fsdecode(path) for path in value]
                continue
            kind = ""
            if isinstance(value, tuple | list) and value and isinstance(value[0], str):
                if len(value) == 2 and np.ndim(value[1]) > 0:
                    kind, value = f"{value[0]}:", value[1]
                elif not is_operand:
                    self.options[name] = value
                    continue
            if not _options.is_path(value) and (
                is_operand or not (value is None or _is_number(value))
            ):
                copy = planned and not is_operand  # the library copies a plan's matrix itself
                self.arrays[name] = Input(name, value, name in _WHOLE_ON_EVERY_RANK, copy=copy)
                value = f"{kind}<{name}>"
            if is_operand:
                operands = [os.fsdecode(value)]
            elif value is not None and name != "column_means":  # it comes with the model
                self.options[name] = value
        self._choose_device()
        if _forked:
            self.options["threads"] = 1
        options = [
            word for name, value in self.options.items() for word in _options.words(name, value)
        ]
        self.words = [verb, *options, "--", *operands]
        if any("\0" in word for word in self.words):
            raise ValueError("a name or an option holds a null character")
        return [word for word in self.words if not word.startswith("--threads=")]

    def _refuse_gradients(self, arguments: Mapping[str, Any]) -> None:
        """Labels and centroids have none to lose."""
        for name, value in arguments.items() if self.verb != "kmeans" else ():
            refuse_gradient(name, value)

    def _agree_on_words(self, of_ranks: list[list[str]]) -> None:
        for rank, words in enumerate(of_ranks):
            if sorted(words) != sorted(of_ranks[0]):
                differing = sorted(set(words) ^ set(of_ranks[0]))
                raise ValueError(
                    _options.in_keywords(
                        f"rank {rank} differs from rank 0 in {', '.join(differing)}"
                    )
                )

    def _choose_device(self) -> None:
        gpus = {
            array.kind.gpu: name
            for name, array in self.arrays.items()
            if array.kind.gpu is not None
        }
        if len(gpus) > 1:
            raise ValueError(f"{' and '.join(gpus.values())} are on different GPUs")
        if self.gpu is not None and (not isinstance(self.gpu, int | np.integer) or self.gpu < 0):
            raise ValueError(f"gpu must be a GPU's number, not {self.gpu!r}")
        for number, name in gpus.items():
            if self.gpu not in (None, number):
                raise ValueError(f"{name} is on GPU {number}, but gpu is {self.gpu}")
            self.gpu = number
        backend = self.options.get("backend", "auto")
        if self.gpu is not None and backend == "cpu":
            cause = f"{gpus[int(self.gpu)]} is on a GPU" if gpus else "gpu is given"
            raise ValueError(f"{cause}, but backend is 'cpu'")
        if self.gpu is not None and backend == "auto":
            self.options["backend"] = "gpu"
        self.asked_gpu = self.gpu
        if self.gpu is None and backend != "cpu":
            self.gpu = _cuda.current_gpu()

    def _check(self, status: int, then: Callable[[], None] = lambda: None) -> None:
        if status in (0, _NOT_MET):
            return
        message = _options.in_keywords(os.fsdecode(_native.text(self.handle, True)))
        if status == _MACHINE_FAILED and self.session:
            self.session.key = None
        then()
        if status == _CANCELLED:
            raise KeyboardInterrupt
        raise (ValueError if status == _BAD_INPUT else MachineError)(message)

    def replace(self, inputs: Mapping[str, Any]) -> None:
        """Gives a planned job the arrays for its next run. None stands for an absent one."""

        def take() -> None:
            self._refuse_gradients(inputs)
            self.arrays = {
                name: Input(name, value) for name, value in inputs.items() if value is not None
            }
            for name, array in self.arrays.items():
                if array.kind.gpu not in (None, self.own_gpu):
                    raise ValueError(f"{name} is on a GPU that this plan does not use")

        gathered(self.comm, take)
        with _turn():
            for name in inputs:
                _native.give(self.handle, f"<{name}>".encode(), _native.Array(), None)

    def _give_arrays(self, keep: list[Any]) -> None:
        shares = gathered(
            self.comm,
            lambda: {
                name: (array.shape, array.type, array.names) for name, array in self.arrays.items()
            },
        )
        if any(share.keys() != self.arrays.keys() for share in shares):
            raise ValueError("the ranks must pass the same arguments")

        def give() -> None:
            for name, array in self.arrays.items():
                filled = [share[name][2] for share in shares if share[name][0][0]] or [array.names]
                if other := [names for names in filled if names != filled[0]]:
                    raise ValueError(
                        f"the ranks' columns of {name} differ: {filled[0]} and {other[0]}"
                    )
                keep.append(names := _native.argv(filled[0]) if filled[0] else None)
                described = array.describe(
                    [share[name][:2] for share in shares],
                    self.comm.rank if self.comm else 0,
                    self.stream,
                    keep,
                )
                _native.give(self.handle, f"<{name}>".encode(), described, names)

        gathered(self.comm, give)

    def _execute(self, only_plan: bool, keep: list[Any]) -> int:
        self._give_arrays(keep)
        interruptible = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        status = int(_native.run(self.handle, only_plan, interruptible))
        self._check(status)
        return status

    def lock(self) -> Any:
        if self.session and self.session.process != os.getpid():
            raise RuntimeError("a plan does not survive a fork; make one in this process")
        return _turn()

    def plan(self) -> None:
        with _turn():
            self._execute(True, self.keep)

    def _fetch(self, array: _native.Array, kind: Kind) -> Any:
        shape, dtype = (array.rows, *array.shape[1 : array.axes]), str(_native.TYPES[array.type])
        if not array.on_gpu:
            copy = together(self.comm, lambda: np.empty(shape, dtype))
            ctypes.memmove(copy.ctypes.data, array.data, copy.nbytes)
            return copy
        keep: list[Any] = []

        def make() -> tuple[Any, int]:
            out = kind.empty(shape, dtype)
            with kind.current():
                return out, address(out, self.stream, keep) if math.prod(shape) else 0

        out, place = together(self.comm, make)
        self._check(_native.copy(self.handle, array, place))
        return out

    def _fetch_sparse(self, matrix: _native.Array) -> Any:
        import scipy.sparse

        def part(dtype: int, count: int, data: int) -> Any:
            return self._fetch(
                _native.Array(dtype, matrix.on_gpu, 1, rows=count, data=data), Kind()
            )

        starts = part(_native.TYPES.index("int64"), matrix.rows + 1, matrix.row_starts)
        columns = part(_native.TYPES.index("int64"), starts[-1], matrix.columns)
        values = part(matrix.type, starts[-1], matrix.data)
        return scipy.sparse.csr_array((values, columns, starts), (matrix.rows, matrix.shape[1]))

    def run(self, result_type: type[R], kind: Kind | None = None) -> R:
        """Results are of the kind of the first array that is on a GPU, or else of the first."""
        kinds = [array.kind for array in self.arrays.values()] + [kind or Kind()]
        kind = next((k for k in kinds if k.gpu is not None), kinds[0])
        with _turn():
            keep: list[Any] = []
            status = self._execute(False, keep)
            report, array = json.loads(_native.text(self.handle, False)), _native.Array()
            if columns := report.get("result", {}).get("columns"):
                columns[:] = map(os.fsdecode, _native.column_names(self.handle)[: len(columns)])
            datasets: dict[str, Any] = {}
            while name := _native.dataset(self.handle, len(datasets), array):
                datasets[name.decode()] = (
                    None
                    if not array.type
                    else self._fetch_sparse(array)
                    if array.row_starts
                    else self._fetch(array, kind)
                )
        report["warnings"] = [_options.in_keywords(text) for text in report["warnings"]]
        result = result_type(report, datasets, kind.adopt)
        if status == _NOT_MET:
            raise ConvergenceError(
                "; ".join(
                    [f"{report['command']} stopped as {report['stop']}", *report["warnings"]]
                ),
                result,
            )
        for text in report["warnings"]:
            warnings.warn(text, AnyrankWarning, stacklevel=_depth_in_package())
        return result

    def close(self) -> None:
        with _turn():
            session, self.session = self.session, None
            if session and session.key:
                _native.end(session.handle)
                session, _Session.idle = _Session.idle, session
            if session:
                session.close()


def _depth_in_package() -> int:
    """A warning should point at the user's line."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return 1 + sum(
        1
        for _ in itertools.takewhile(
            lambda f: f.f_globals.get("__package__") == __package__, frames
        )
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) or getattr(value, "ndim", 1) == 0

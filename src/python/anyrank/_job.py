"""A job of the library, with Python's arrays, errors and warnings."""

import _signal  # signal.getsignal, without its slow search of an enum
import ctypes
import functools
import itertools
import os
import sys
import threading
import traceback
import warnings
from typing import Any, Generic, TypeVar

import numpy as np

from . import _contexts, _cuda, _native, _options, _progress
from ._arrays import Input, refuse_gradient
from ._libraries import NUMPY
from ._ranks import gathered, handle_of, together
from ._results import AnyrankWarning, ConvergenceError, MachineError, Result

R = TypeVar("R", bound=Result)

_ARRAY = int(_native.Kind.ARRAY)
_OF_CONTEXT = "backend", "gpu", "threads", "transport", "gpu_aware"
_NOT_SET = {*_OF_CONTEXT, "comm", "progress"}
_MAIN_INPUTS = {"points", "matrix", "signal", "input"}
_NEED_ROW_MAJOR = "comm", "precision", "missing"
_options_of = functools.cache(_native.options_of)
_running: "list[tuple[Job[Any], dict[int, Any]]]" = []
# By each plan's handle. The collector of cycles would otherwise destroy a context before its plan.
_context_of_plan: dict[int, _contexts.Context] = {}


def _print_if_fatal(_: int | None, level: int, text: bytes) -> None:
    """The job then ends, so no exception can carry the message."""
    if level == _native.FATAL:
        os.write(2, b"anyrank: error: " + text + b"\n")


def _allocate(_: None, dtype: int, count: int, data: Any) -> None:
    job, blocks = _running[-1]
    data[0] = job.allocate(_native.TYPES[dtype], count, blocks)


_JOB_OPTIONS = ctypes.byref(
    _native.JobOptions(
        ctypes.sizeof(_native.JobOptions),
        on_notice=_native.Listener(_print_if_fatal),
        cancel=_native.cancelled,
        allocate=_native.Allocator(_allocate),
        kept_bytes=2 << 30,  # for the next call, and so from the caller's other libraries
    )
)


class Job(Generic[R]):
    """With a communicator, every method is collective."""

    handle: Any = None
    planned = False
    failure: BaseException | None = None
    library = NUMPY  # of the results

    def __init__(
        self, result: type[R], arguments: dict[str, Any], planned: bool = False, context: Any = None
    ) -> None:
        """A plan may share the context of one that it replaces."""
        self.result, self.planned, self.options = result, planned, _options_of(result._verb)
        self.comm, self.progress = arguments.get("comm"), arguments.get("progress")
        self.arrays: dict[str, Input] = {}
        self.strided = "strides" in self.options and all(
            arguments.get(name) is None for name in _NEED_ROW_MAJOR
        )
        self.handle = _native.job_create(result._verb.encode(), _JOB_OPTIONS)
        if not self.handle:
            raise MemoryError
        if self.comm is None:
            # A plan's work arrays should not be evicted by those of other calls.
            known = self._take(arguments) and not planned
        else:
            known = all(gathered(self.comm, lambda: self._take(arguments)))
        if context:
            self.context: Any = context
        elif not known:
            self._open()
        if self.asked_gpu not in (None, self.context.gpu):
            raise ValueError(f"there is no GPU {self.asked_gpu}")

    def _take(self, arguments: dict[str, Any]) -> bool:
        """Returns whether the context that is kept will do."""
        backend, gpu, threads, transport, gpu_aware = map(arguments.get, _OF_CONTEXT)
        for name, value in arguments.items():
            if name in _MAIN_INPUTS or not (value is None or name in _NOT_SET):
                self.set(name, value)
        if arguments.get("output") is not None:
            self.set("command_line", self._call_text(arguments))
        self.asked_gpu = gpu = self._find_gpu(backend, gpu)
        if gpu is not None and backend in (None, "auto"):
            backend = "gpu"
        elif gpu is None and backend != "cpu":
            gpu = _cuda.current_gpu()
        self.key = backend, gpu, 1 if _contexts.forked else threads, transport, gpu_aware
        self.context = _contexts.kept(self.comm)
        return self.context is not None and self.context.key == self.key

    def set(self, name: str, value: Any) -> None:
        """A plan keeps a copy of each array but its main input, which the library copies."""
        option = self.options[name]
        # Labels and centroids have no gradient to lose.
        if getattr(value, "requires_grad", False) and self.result._verb != "kmeans":
            refuse_gradient(name, value)
        if option.kind == _ARRAY and getattr(value, "ndim", 0):
            is_main = name in _MAIN_INPUTS
            self.arrays[name] = array = Input(
                name, value, self.planned and not is_main, is_main and self.strided
            )
            if array.strides:
                self.set("strides", array.strides)
        elif option.kind != _ARRAY or not self._take_input(name, value, name in _MAIN_INPUTS):
            for text in _options.texts(option, value):
                _native.job_set(self.handle, option.name, text)

    def _take_input(self, name: str, value: Any, is_main: bool) -> bool:
        """False for what is to be set as a text."""
        if isinstance(value, list | tuple) and value and _options.is_path(value[0]):
            return self._take_words(name, value, is_main)
        if _options.is_path(value) or (not is_main and _is_number(value)):
            return False
        self.arrays[name] = Input(name, value, self.planned and not is_main)
        return True

    def _take_words(self, name: str, items: Any, is_main: bool) -> bool:
        """Several files, or a face's kind with its array or its numbers."""
        if is_main:
            settings = items
        elif any(_axes_of(item) for item in items[1:]):
            settings = [(items[0], *(0 if _axes_of(item) else item for item in items[1:]))]
            *transfer, value = items[1:]
            settings += [value] if _axes_of(value) else []
            if transfer and _axes_of(transfer[0]):
                self.set(f"{name}_transfer", transfer[0])
        else:
            for item in items:
                refuse_gradient(name, item)
            return False
        for value in settings:
            self.set(name, value)
        return True

    def _call_text(self, arguments: dict[str, Any]) -> str:
        shown = (
            f"{name}={'<array>' if name in self.arrays else repr(value)}"
            for name, value in arguments.items()
            if value is not None and name != "comm"
        )
        return f"anyrank.{self.result._verb.replace('convert', 'read')}({', '.join(shown)})"

    def _find_gpu(self, backend: Any, gpu: Any) -> int | None:
        """Results are of the library of the first array that is on a GPU, or else of the first."""
        if gpu is not None and (not isinstance(gpu, int | np.integer) or gpu < 0):
            raise ValueError(f"gpu must be a GPU's number, not {gpu!r}")
        cause = "gpu is given"
        for name, array in reversed(self.arrays.items()):
            if (number := array.library.gpu) is not None:
                if gpu not in (None, number):
                    raise ValueError(f"{name} is on GPU {number}, but the call is on GPU {gpu}")
                gpu, cause = number, f"{name} is on a GPU"
            if number is not None or self.library.gpu is None:
                self.library = array.library
        if gpu is not None and backend == "cpu":
            raise ValueError(f"{cause}, but backend is 'cpu'")
        return gpu  # type: ignore[no-any-return]

    def _open(self) -> None:
        def set_options() -> None:
            for name, value in zip(_OF_CONTEXT, self.key, strict=True):
                if value is not None:
                    self.set(name, value)

        together(self.comm, set_options)
        comm = _native.ALONE if self.comm is None else handle_of(self.comm)
        with _contexts.lock:
            current = None if self.key[0] == "cpu" else _cuda.save_current()
            status = _native.job_open(self.handle, comm, handle := ctypes.c_void_p())
            _cuda.restore_current(current)
        self.context = handle.value and _contexts.Context(handle.value, self.key)
        self._check(status)
        if self.comm is not None or not self.planned:
            _contexts.keep(self.comm, self.context)

    def _check(self, status: int) -> None:
        failure, self.failure = self.failure, None
        if failure:
            raise failure
        if status == _native.CANCELLED:
            raise KeyboardInterrupt
        if status == _native.MACHINE_FAILED and self.context:
            self.context.key = None
        if status in (_native.MACHINE_FAILED, _native.BAD_INPUT):
            message = os.fsdecode(_native.job_message(self.handle))
            raise (ValueError if status == _native.BAD_INPUT else MachineError)(message)

    def run_plan(self, inputs: dict[str, Any]) -> R:
        with _contexts.lock:
            if self.context.process != _contexts.process:
                raise RuntimeError("a plan does not survive a fork; make one in this process")
            together(self.comm, lambda: self._replace(inputs))
            return self.run()

    def _replace(self, inputs: dict[str, Any]) -> None:
        """Gives a plan the arrays for its next run. None stands for an absent one."""
        for name in self.arrays:
            _native.job_set_array(self.handle, name.encode(), None, None)
        self.arrays = {}
        for name, value in inputs.items():
            if value is not None:
                refuse_gradient(name, value)
                self.arrays[name] = array = Input(name, value)
                if array.library.gpu not in (None, self.context.gpu):
                    raise ValueError(f"{name} is on a GPU that this plan does not use")
        self.library = NUMPY if self.arrays else self.operators_library
        self._find_gpu(None, None)

    def allocate(self, dtype: str, count: int, blocks: dict[int, Any]) -> int | None:
        """The address of a new array on the GPU. An exception cannot pass through the library."""
        try:
            block = None if self.library.gpu is None else self.library.empty(count, dtype)
            if block is None:
                return None
            address = self.library.address(block, self.context.stream, [])
            blocks[address] = block
            return address
        except BaseException as failure:
            self.failure = failure
            return None

    def _give_arrays(self) -> None:
        if self.library.gpu is not None:
            self.library.wait()
        for name, array in self.arrays.items():
            if array.library is not self.library and array.library.gpu is not None:
                array.library.wait()
            packed = array.packed(self.context.stream)
            _native.job_set_array(self.handle, name.encode(), packed, array.names)
        if self.progress:
            self.bar = _progress.new_bar(self.result._verb, self.comm is None or not self.comm.rank)

    def _execute(
        self, report: ctypes.c_void_p | None, blocks: dict[int, Any], earlier: Any = None
    ) -> int:
        """Without a report, it only plans."""
        context = self.context
        self._give_arrays() if self.comm is None else together(self.comm, self._give_arrays)
        interruptible = (
            threading.get_ident() == _contexts.main_thread
            and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
        )
        call = self.handle, context.handle, report, earlier, interruptible
        with _contexts.lock:
            current = None if context.gpu is None else _cuda.save_current()
            _running.append((self, blocks))
            try:
                if not self.progress:
                    return _native.job_run(*call)  # type: ignore[no-any-return]
                with _progress.showing(self.bar, self.handle):
                    return int(_native.job_run(*call))
            finally:
                _running.pop()
                if current is not None:
                    _cuda.restore_current(current)

    def plan(self, earlier: "Job[R] | None") -> None:
        _context_of_plan[self.handle] = self.context
        self._check(self._execute(None, {}, earlier and earlier.handle))
        self.operator, self.arrays, self.operators_library = self.arrays, {}, self.library

    def run(self) -> R:
        result = self.result(self.library)
        status = self._execute(result._handle, result._blocks)
        if status or self.failure:
            self._check(status)
        if status == _native.NOT_MET:
            reasons = [f"{result._verb} stopped as {result.stop}", *result.warnings]
            raise ConvergenceError("; ".join(reasons), result)
        if _native.report_warning(result._handle, 0):
            for text in result.warnings:
                warnings.warn(text, AnyrankWarning, stacklevel=_depth_in_package())
        return result

    def __del__(self) -> None:
        """Only a plan has memory in its context."""
        if not self.planned or not (context := _context_of_plan.pop(self.handle, None)):
            _native.job_destroy(self.handle)
        elif context.process == _contexts.process:
            with _contexts.lock:
                current = None if context.gpu is None else _cuda.save_current()
                _native.job_destroy(self.handle)
                _cuda.restore_current(current)


def _depth_in_package() -> int:
    """A warning should point at the user's line."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    ours = itertools.takewhile(lambda f: f.f_globals.get("__package__") == __package__, frames)
    return 1 + sum(1 for _ in ours)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) or getattr(value, "ndim", 1) == 0


def _axes_of(value: Any) -> int:
    return int(value.ndim if hasattr(value, "ndim") else np.ndim(value))

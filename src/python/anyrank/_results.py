"""What the verbs return and raise."""

import ctypes
import functools
import itertools
import json
import math
import os
from typing import TYPE_CHECKING, Any, ClassVar

from . import _attributes, _contexts, _native
from ._arrays import from_gpu, from_host
from ._libraries import Library
from ._native import Kind

_results_of = functools.cache(_native.results_of)
_NUMBER_TYPES: dict[int, Any] = {Kind.NUMBER: float, Kind.INTEGER: int, Kind.FLAG: bool}


class Result:
    """The keys of the report's `result`, and the output's datasets, as attributes."""

    stop: str
    iterations: int
    digest: str
    seconds: dict[str, Any]
    warnings: list[str]
    report: dict[str, Any]

    _verb: ClassVar[str] = "convert"
    _handle: Any = None
    _free = _native.report_free

    def __init__(self, library: Library) -> None:
        """A run then gives it the library's report, from which each attribute is taken when it is
        first used, and the arrays that were allocated on the GPU."""
        self._handle, self._library = ctypes.c_void_p(), library
        self._blocks: dict[int, Any] = {}

    def __del__(self) -> None:
        self._free(self._handle)

    if not TYPE_CHECKING:  # a checker would take every misspelt attribute for a result

        def __getattr__(self, name):
            result = _results_of(self._verb).get(name)
            if not self._handle or not (result or name in Result.__annotations__):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            if result and result.kind == Kind.ARRAY:
                return self._dataset(name)
            return vars(self).setdefault(
                name, self._value(result) if result else self._shared(name)
            )

    def _dataset(self, name: str) -> Any:
        """The report gives it only once, so threads must not race."""
        with _contexts.brief_lock:
            if name not in vars(self):
                array, value = _native.Array(), None
                if _native.report_take(self._handle, name.encode(), array):
                    value = (
                        from_gpu(array, self._blocks)
                        if array.on_gpu
                        else self._library.adopt(from_host(array))
                    )
                vars(self)[name] = value
            return vars(self)[name]

    def _value(self, result: _native.Description) -> Any:
        if convert := _NUMBER_TYPES.get(result.kind):
            number = _native.report_number(self._handle, result.name)
            return None if result.optional and math.isnan(number) else convert(number)
        if result.kind in (Kind.TEXT, Kind.CHOICE):
            return _native.report_text(self._handle, result.name).decode()
        if result.kind == Kind.TEXTS:
            names = _native.report_columns(self._handle)
            listed = itertools.takewhile(lambda name: name is not None, names or ())
            return list(map(os.fsdecode, listed)) or None
        return _with_floats(self.report["result"].get(result.name.decode()))

    def _shared(self, name: str) -> Any:
        if name == "iterations":
            return int(_native.report_number(self._handle, b"iterations"))
        if name == "warnings":
            texts = (_native.report_warning(self._handle, number) for number in itertools.count())
            return list(map(os.fsdecode, itertools.takewhile(bool, texts)))
        if name == "seconds":
            return self.report["seconds"]
        if name != "report":
            return _native.report_text(self._handle, name.encode()).decode()
        if not (text := _native.report_json(self._handle)):
            raise MemoryError
        try:
            return json.loads(ctypes.string_at(text))
        finally:
            _native.free(text)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *Result.__annotations__, *_results_of(self._verb)})

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name, None) for name in dir(self) if not name.startswith("_")}

    def __repr__(self) -> str:
        shown = (
            f"{name}=<{' x '.join(map(str, value.shape))} array>"
            if hasattr(value, "shape")
            else f"{name}={value!r}"
            for name, value in self.__getstate__().items()
            if name not in ("report", "seconds") and value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _with_floats(value: Any) -> Any:
    """JSON has no numbers that are not finite, so the report has them as words."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    return float(value) if value in ("nan", "inf", "-inf") else value


class KMeansResult(Result, _attributes.KMeans):
    """What `kmeans` returns."""

    _verb = "kmeans"


class PoissonResult(Result, _attributes.Poisson):
    """What `poisson` returns."""

    _verb = "poisson"


class SolveResult(Result, _attributes.Solve):
    """What `solve` returns."""

    _verb = "solve"


class NormResult(Result, _attributes.Norm):
    """What `norm` returns."""

    _verb = "norm"


class SfftResult(Result, _attributes.Sfft):
    """What `sfft` returns."""

    _verb = "sfft"


class AnyrankWarning(UserWarning):
    """One of the report's warnings."""


class MachineError(RuntimeError):
    """The memory, the disk or the GPU failed."""


class ConvergenceError(RuntimeError):
    """The tolerance was not met. `result` has the best answer that was reached."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result

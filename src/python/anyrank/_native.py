"""The parts of anyrank.h that the package uses. anyrank/job.h describes them."""

import ctypes
import enum
import os
from collections.abc import Iterator, Sequence
from ctypes import POINTER, c_bool, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

MAX_AXES = 8
ALONE = -(2**63)
MACHINE_FAILED, BAD_INPUT, NOT_MET, CANCELLED = 1, 2, 3, 4
FATAL = 2
NARROW_TYPES = ["float16", "bfloat16", "uint8", "int8"]
TYPES = ["", "float32", "float64", "complex64", "complex128", "int32", "int64", *NARROW_TYPES]
TYPES += ["int16", "uint16"]

Kind = enum.IntEnum(
    "Kind", "FLAG INTEGER NUMBER TEXT CHOICE PATH ARRAY NUMBERS TEXTS MAPPING RECORDS", start=0
)


class Array(ctypes.Structure):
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


class Description(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("name", "form", "help", "heading")),
        ("kind", c_int),
        ("letter", c_char),
        ("separator", c_char),
        ("optional", c_bool),
    ]


Listener = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
Allocator = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int64, POINTER(c_void_p))


class JobOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("dashes", c_bool),
        ("on_notice", Listener),
        *((name, c_void_p) for name in ("cancel", "interrupt")),
        ("allocate", Allocator),
        ("user", c_void_p),
        ("kept_bytes", c_int64),
    ]


class Placement(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("rank_and_threads", c_int * 2),
        ("names", c_char * (64 + 96 + 40)),
        ("gpu", c_int64),
        ("stream", c_void_p),
    ]


class Stage(ctypes.Structure):
    _fields_ = [
        ("phase", c_char_p),
        ("number", c_int64),
        ("share", c_double),
        ("iterating", c_bool),
        ("size", c_size_t),  # anyrank_progress starts here
        ("iteration", c_int64),
        ("limit", c_int64),
        ("measure", c_char_p),
        ("value", c_double),
        ("target", c_double),
    ]


_path = str(Path(__file__).with_name("libanyrank_python.so"))
_releasing_the_gil, _holding_the_gil = ctypes.CDLL(_path), ctypes.PyDLL(_path)


def _brief(name: str, result: Any, *parameters: Any, library: Any = _holding_the_gil) -> Any:
    function = library[f"anyrank_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


def _long(name: str, result: Any, *parameters: Any) -> Any:
    return _brief(name, result, *parameters, library=_releasing_the_gil)


_Texts = POINTER(c_char_p)
_describe_option = _brief("describe_option", c_bool, c_char_p, c_int, POINTER(Description))
_describe_result = _brief("describe_result", c_bool, c_char_p, c_int, POINTER(Description))
mpi_version = _brief("mpi_version", c_char_p)
get_placement = _brief("get_placement", None, c_void_p, POINTER(Placement))
destroy = _long("destroy", None, c_void_p)
job_create = _brief("job_create", c_void_p, c_char_p, c_void_p)
job_destroy = _brief("job_destroy", None, c_void_p)
job_message = _brief("job_message", c_char_p, c_void_p)
job_set = _brief("job_set", c_int, c_void_p, c_char_p, c_char_p)
job_set_array = _brief("job_set_array", c_int, c_void_p, c_char_p, c_char_p, c_void_p)
job_open = _long("job_open", c_int, c_void_p, c_int64, POINTER(c_void_p))
job_run = _long("python_run", c_int, c_void_p, c_void_p, POINTER(c_void_p), c_void_p, c_bool)
job_get_stage = _brief("job_get_stage", None, c_void_p, POINTER(Stage))
report_number = _brief("report_number", c_double, c_void_p, c_char_p)
report_text = _brief("report_text", c_char_p, c_void_p, c_char_p)
report_warning = _brief("report_warning", c_char_p, c_void_p, c_int)
report_columns = _brief("report_columns", _Texts, c_void_p)
report_take = _brief("report_take", c_bool, c_void_p, c_char_p, POINTER(Array))
report_json = _brief("report_json", c_void_p, c_void_p)
report_free = _brief("report_free", None, c_void_p)
free = ctypes.PYFUNCTYPE(None, c_void_p)(("free", ctypes.CDLL(None)))
cancelled = ctypes.addressof(c_int.in_dll(_holding_the_gil, "anyrank_python_cancelled"))

__version__: str = _brief("version", c_char_p)().decode()


def _described(describe: Any, verb: str) -> Iterator[Description]:
    for number in range(2**31):
        if not describe(verb.encode(), number, description := Description()):
            return
        yield description


def options_of(verb: str) -> dict[str, Description]:
    return {option.name.decode(): option for option in _described(_describe_option, verb)}


def results_of(verb: str) -> dict[str, Description]:
    return {result.name.decode(): result for result in _described(_describe_result, verb)}


def text_list(texts: Sequence[str]) -> Any:
    return (c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))

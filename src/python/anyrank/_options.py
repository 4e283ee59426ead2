"""From keywords to the command's options, and from its messages back to keywords."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

Path = str | os.PathLike[str]


class MachineOptions(TypedDict, total=False):
    comm: Any
    backend: Literal["auto", "gpu", "cpu"]
    transport: Literal["auto", "nccl", "mpi"]
    gpu_aware: bool | str
    threads: int
    gpu: int


class FileOptions(MachineOptions, total=False):
    precision: Any
    rows: slice | str
    columns: Sequence[int | str] | str
    exclude: Sequence[int | str] | str
    header: bool | str
    thousands: str
    channel: int
    strict: bool
    output: Path
    io: Literal["auto", "mpiio", "direct"]
    io_hint: Mapping[str, object]


class Options(FileOptions, total=False):
    seed: int
    repeat: int
    profile: bool


class IterationOptions(Options, total=False):
    max_iter: int
    iterations: int
    checkpoint: Path
    checkpoint_every: float


_JOINERS = {"grid": "x", "decomposition": "x", "band": ":"}
_SWITCHES = {
    "header": ("no", "yes"),
    "filter": ("off", "on"),
    "bounds": ("off", "on"),
    "gpu_aware": ("off", "on"),
}
_FLAGS = {
    "strict",
    "singular",
    "profile",
    "standardize",
    "distances",
    "all_distances",
    "exemplars",
    "spectral",
    "capacitance",
    "remove_mean",
    "gradient",
    "no_verify",
    "peaks",
    "average",
    "detrend",
}
_PRECISIONS = {"float32": "f32", "float64": "f64"}


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _text(name: str, value: Any) -> str:
    if is_path(value):
        return _PRECISIONS.get(value, value) if name == "precision" else os.fsdecode(value)
    if name == "precision":
        return _PRECISIONS.get(
            str(getattr(value, "__name__", value)).removeprefix("torch."), str(value)
        )
    if isinstance(value, bool | np.bool_):
        return _SWITCHES.get(name, ("False", "True"))[int(value)]
    if isinstance(value, range) and name == "clusters":
        return f"{value.start}:{value.stop - 1}:{value.step}"
    if isinstance(value, slice):
        return ":".join(
            "" if end is None else str(end) for end in (value.start, value.stop, value.step)
        )
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0:
        items = [_text("", item) for item in value]
        if items[:1] in (["neumann"], ["flux"], ["robin"]) and name not in ("columns", "exclude"):
            return f"{items[0]}:{','.join(items[1:])}"
        return _JOINERS.get(name, ",").join(items)
    if isinstance(value, int | np.integer):
        return str(value)
    try:
        return repr(float(value))
    except (TypeError, ValueError):
        raise ValueError(f"{name or 'an option'} cannot be {value!r}") from None


def words(name: str, value: Any) -> list[str]:
    option = "--" + name.replace("_", "-")
    if name in _FLAGS:
        return [option] if value else []
    if isinstance(value, Mapping):
        return [f"{option}={key}={item}" for key, item in value.items()]
    return [f"{option}={_text(name, value)}"]


def in_keywords(message: str) -> str:
    message = re.sub(r"; see anyrank \w+ --help$", "", message)
    message = message.replace("convert --missing nan", "anyrank.read with missing='nan'")
    message = re.sub(r"(?<![\w/.'-])--(?:clusters|count)\b|(?<= )-k\b|^-k\b", "k", message)
    message = re.sub(
        r"(?<![\w/.'-])--([a-z][a-z-]*)(?: FILE)?", lambda m: m[1].replace("-", "_"), message
    )
    return re.sub(r"<(\w+)>(?=:)", r"\1", message)

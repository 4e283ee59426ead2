"""From Python's values to the texts that options take."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._native import Description, Kind

_PRECISIONS = {"float32": "f32", "float64": "f64"}


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _text(option: Description, value: Any) -> str:
    if option.name == b"precision":
        name = str(getattr(value, "__name__", value)).removeprefix("torch.")
        return _PRECISIONS.get(name, name)
    if is_path(value):
        return os.fsdecode(value)
    if isinstance(value, bool | np.bool_):
        pairs = {b"yes|no": ("no", "yes"), b"auto|on|off": ("off", "on")}
        return pairs.get(option.form, ("False", "True"))[int(value)]
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, range) and option.name == b"clusters":
        return f"{value.start}:{value.stop - 1}:{value.step}"
    if isinstance(value, slice):
        ends = value.start, value.stop, value.step
        return ":".join("" if end is None else str(end) for end in ends)
    if isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0:
        items = [_text(option, item) for item in value]
        if option.kind == Kind.ARRAY and items:  # a face's kind, and then its numbers
            return f"{items[0]}:{','.join(items[1:])}"
        return str(option.separator.decode().strip("\0") or ",").join(items)
    try:
        return repr(float(value))
    except (TypeError, ValueError):
        raise ValueError(f"{option.name.decode()} cannot be {value!r}") from None


def texts(option: Description, value: Any) -> list[bytes]:
    """The option is set once for each."""
    if option.kind == Kind.FLAG:
        return [b""] if value else []
    if isinstance(value, Mapping):
        found = [f"{key}={item}" for key, item in value.items()]
    else:
        found = [_text(option, value)]
    if any("\0" in text for text in found):
        raise ValueError("a name or an option holds a null character")
    return [os.fsencode(text) for text in found]

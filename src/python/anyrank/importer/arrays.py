"""MATLAB's older files, and classic NetCDF."""

import re
from collections.abc import Iterator
from typing import Any

from .source import BATCH_BYTES, Source, need, np, picked


def read_matlab(source: Source) -> Iterator[Any]:
    io = need("scipy.io", "scipy", "matlab")
    classes = {name: kind for name, _, kind in io.whosmat(source.path)}
    numeric = [
        name
        for name, kind in classes.items()
        if re.fullmatch(r"double|single|logical|sparse|u?int\d+", kind) and name[:2] != "__"
    ]
    if (source.name in classes or (classes and not numeric)) and source.name not in numeric:
        name = source.name or next(iter(classes))
        raise ValueError(f"{name} is a MATLAB {classes.get(name, 'object')}; save a numeric array")
    name = source.choose(numeric, "variable")
    value = io.loadmat(source.path, variable_names=[name])[name]
    value = value.tocsr() if hasattr(value, "tocsr") else value
    # MATLAB stores whole doubles in the narrowest integers that hold them.
    yield picked(
        source,
        value.astype("float64")
        if classes[name] == "double" and value.dtype.kind in "iu"
        else value,
    )


def unpacked(variable: Any, stored: Any) -> Any:
    def attribute(name: str, default: Any) -> Any:
        value = np.ravel(getattr(variable, name, default))
        return (
            value.astype(stored.dtype).view(numbers.dtype)
            if unsigned and value.dtype.kind == "i"
            else value
        )

    unsigned = getattr(variable, "_Unsigned", b"").lower() == b"true" and stored.dtype.kind == "i"
    numbers = stored.view(stored.dtype.str.replace("i", "u")) if unsigned else stored
    fill = {"h": -32767, "i": -2147483647, "f": 9.96921e36, "d": 9.969209968386869e36}.get(
        variable.typecode(), np.nan
    )
    marks = np.concatenate([attribute("_FillValue", fill), attribute("missing_value", np.nan)])
    least, most = attribute(
        "valid_range", [attribute("valid_min", -np.inf)[0], attribute("valid_max", np.inf)[0]]
    )
    absent = (
        np.isin(numbers, marks.astype(stored.dtype) if stored.dtype.kind == "f" else marks)
        | (numbers < least)
        | (numbers > most)
    )
    values = (
        numbers.astype("float64") * np.ravel(getattr(variable, "scale_factor", 1))[0]
        + np.ravel(getattr(variable, "add_offset", -0.0))[0]
    )
    return np.where(absent, np.nan, values).astype(
        "float32" if variable.typecode() == "f" else "float64"
    )


def read_netcdf(source: Source) -> Iterator[Any]:
    file = need("scipy.io", "scipy", "netcdf").netcdf_file(source.path, mmap=True)
    numeric = [name for name, variable in file.variables.items() if variable.typecode() != "c"]
    data = [name for name in numeric if name not in file.dimensions and file.variables[name].shape]
    variable = file.variables[
        source.choose(numeric if source.name or not data else data, "variable")
    ]
    stored = np.atleast_1d(variable.data)
    step = max(BATCH_BYTES // max(8 * stored[:1].size, 1), 1)
    for first in range(0, len(stored), step):
        yield picked(source, unpacked(variable, np.array(stored[first : first + step])))
    del variable, stored  # the file closes only once nothing views it
    file.close()

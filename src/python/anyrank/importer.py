#!/usr/bin/env python3
"""Converts Parquet, Arrow, .xlsx, older .mat, classic NetCDF, PNG and JPEG files to HDF5 for anyrank.

The inputs' rows are joined in /data, and several images become a stack. A table's column names go
to /columns. Missing values become NaN.
"""

import argparse
import csv
import glob
import importlib
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BATCH_BYTES, CHUNK_BYTES = 32 << 20, 1 << 20


def need(module: str, package: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        sys.exit(
            f"anyrank-import: error: this needs {package}, which is in the extra anyrank[{extra}]; run: pip install {package}"
        )


np, h5py = need("numpy", "numpy", "import"), need("h5py", "h5py", "import")


@dataclass
class Source:
    path: Path
    name: str | None  # of a variable or a sheet
    columns: str | None
    stacked: bool
    names: list[str] | None = None  # of the columns, once the first batch has been read

    def tell(self, level: str, text: str) -> None:
        print(f"anyrank-import: {level}: {self.path}: {text}", file=sys.stderr)

    def choose(self, choices: Sequence[str], noun: str) -> str:
        if self.name in choices or (self.name is None and len(choices) == 1):
            return self.name or choices[0]
        raise ValueError(
            f"name one of its {noun}s, as FILE:NAME: {', '.join(choices) or 'it has none'}"
        )

    def pick(self, names: Sequence[str]) -> list[int]:
        """As the command's --columns: names, numbers from 1, and ranges of them."""
        picked: list[int] = []
        for item in (self.columns or "1-").split(","):
            ends = re.fullmatch(r"(\d+)(-(\d*))?", item := item.strip())
            first, last = (
                (int(ends[1]), int(ends[3] or (len(names) if ends[2] else ends[1])))
                if ends
                else (0, 0)
            )
            if not 1 <= first <= last <= len(names) and item not in names:
                raise ValueError(
                    f"there is no column {item!r}; it has {len(names)}: {', '.join(names[:50])}"
                )
            picked += (
                range(first - 1, last) if 1 <= first <= last <= len(names) else [names.index(item)]
            )
        return list(dict.fromkeys(picked))


def arrow_values(source: Source, name: str, column: Any, dtype: str) -> Any:
    """A column, or a column of lists, as a table."""
    arrow, compute = (
        need("pyarrow", "pyarrow", "parquet"),
        need("pyarrow.compute", "pyarrow", "parquet"),
    )
    if not hasattr(column.type, "value_field"):
        if (
            arrow.types.is_integer(column.type)
            and max(abs(end or 0) for end in compute.min_max(column).as_py().values()) > 2**53
        ):
            if not source.columns:
                raise ValueError(
                    f"column {name!r} has integers beyond 2^53, which would lose digits; give "
                    "--columns, with it to round them or without it to leave it out"
                )
            source.tell("warning", f"column {name!r} has integers beyond 2^53, which are rounded")
        return column.cast(dtype, safe=False).to_numpy(zero_copy_only=False)[:, None]
    lengths = compute.unique(compute.list_value_length(column).drop_null()).to_pylist()
    if len(lengths) != 1:
        raise ValueError(
            f"the lists in column {name!r} must have one length, not {sorted(lengths)[:5]}"
        )
    values = np.full((len(column), lengths[0]), np.nan, dtype)
    values[column.is_valid().to_numpy(zero_copy_only=False)] = arrow_values(
        source, name, column.flatten(), dtype
    ).reshape(-1, lengths[0])
    return values


def arrow_batches(
    source: Source, schema: Any, batches: Callable[[list[str]], Iterator[Any]]
) -> Iterator[Any]:
    types = need("pyarrow", "pyarrow", "parquet").types
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    elements = {}
    for field in (schema.field(number) for number in source.pick(schema.names)):
        element = field.type.value_type if hasattr(field.type, "value_field") else field.type
        numeric = any(
            test(element)
            for test in (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
        )
        if numeric and (source.columns or field.name not in index):
            elements[field.name] = element
        elif source.columns:
            raise ValueError(f"column {field.name!r} holds {field.type}, not numbers")
        else:
            source.tell(
                "note",
                f"skipping column {field.name!r}, which {'is the index' if numeric else 'has no numbers'}",
            )
    if not elements:
        raise ValueError("no column holds numbers")
    dtype = (
        "float32"
        if all(types.is_floating(t) and t.bit_width <= 32 for t in elements.values())
        else "float64"
    )
    for batch in filter(len, batches(list(elements))):
        parts = {name: arrow_values(source, name, batch.column(name), dtype) for name in elements}
        source.names = [
            name if part.shape[1] == 1 else f"{name}[{i}]"
            for name, part in parts.items()
            for i in range(part.shape[1])
        ]
        yield np.hstack(list(parts.values()))


def read_parquet(source: Source) -> Iterator[Any]:
    file = need("pyarrow.parquet", "pyarrow", "parquet").ParquetFile(
        source.path, buffer_size=CHUNK_BYTES, pre_buffer=False
    )
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    values = sum(group.column(c).num_values for group in groups for c in range(group.num_columns))
    rows = max(BATCH_BYTES // 8 * file.metadata.num_rows // max(values, 1), 1)
    return arrow_batches(
        source, file.schema_arrow, lambda names: file.iter_batches(rows, columns=names)
    )


def read_arrow(source: Source) -> Iterator[Any]:
    ipc = need("pyarrow.ipc", "pyarrow", "parquet")
    with open(source.path, "rb") as file:
        is_stream = file.read(6) != b"ARROW1"
    reader = (ipc.open_stream if is_stream else ipc.open_file)(str(source.path))
    batches = iter(reader) if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    return arrow_batches(source, reader.schema, lambda _: batches)


def read_workbook(source: Source) -> Iterator[Any]:
    """The sheet goes through anyrank's own reader of tables, which finds titles and headers."""
    anyrank = shutil.which("anyrank", path=f"{Path(__file__).parent}:{os.environ.get('PATH', '')}")
    with open(source.path, "rb") as file, tempfile.TemporaryDirectory() as folder:
        book = need("openpyxl", "openpyxl", "excel").load_workbook(
            file, read_only=True, data_only=True
        )
        filled = [sheet.title for sheet in book.worksheets if any(any(row) for row in sheet.values)]
        sheet = book[source.choose(filled, "sheet")]
        sheet.reset_dimensions()  # some programs state them wrongly
        width = max(map(len, sheet.values))
        with open(f"{folder}/sheet.csv", "w", newline="", encoding="utf-8") as text:
            cells = (
                [int(c) if isinstance(c, bool) else c for c in row] + [None] * (width - len(row))
                for row in sheet.values
            )
            csv.writer(text, delimiter="\t").writerows(cells)
        picks = [f"--columns={source.columns}"] if source.columns else []
        words = [
            anyrank or "anyrank",
            "convert",
            "sheet.csv",
            *picks,
            "--missing=nan",
            "--backend=cpu",
            "-o",
            "sheet.h5",
        ]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        for level, message in re.findall(
            r"^anyrank: (\w+): sheet.csv: (.*)", done.stderr, re.MULTILINE
        ):
            if level == "error":
                raise ValueError(message)
            source.tell(level, message)
        if done.returncode:
            raise ValueError(done.stderr.strip())
        with h5py.File(f"{folder}/sheet.h5") as table:
            source.names = list(table["columns"].asstr()) if "columns" in table else None
            yield table["data"][()]


def picked(source: Source, array: Any) -> Any:
    if source.columns and array.ndim != 2:
        raise ValueError(
            f"columns are picked from tables, not from an array with {array.ndim} axes"
        )
    return (
        array[:, source.pick([str(c + 1) for c in range(array.shape[1])])]
        if source.columns
        else array
    )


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


def read_image(source: Source) -> Iterator[Any]:
    with need("PIL.Image", "pillow", "images").open(source.path) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise ValueError("it is animated; save its frames as the pages of a TIFF")
        if image.format == "PNG" and image.mode[:1] != "I" and source.path.read_bytes()[24] == 16:
            raise ValueError("its colours have 16 bits, of which 8 would be lost; save it as TIFF")
        if image.mode == "P":
            source.tell("note", "it has a palette, and the values are the colours' numbers")
        pixels = picked(
            source, np.asarray(need("PIL.ImageOps", "pillow", "images").exif_transpose(image))
        )
    yield pixels[None] if source.stacked else pixels


READERS = {
    rb"PAR1": read_parquet,
    rb"ARROW1|\xff\xff\xff\xff": read_arrow,
    rb"PK\x03\x04": read_workbook,
    rb"MATLAB 5": read_matlab,
    rb"CDF[\x01\x02]": read_netcdf,
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP": read_image,
}


def batches_of(source: Source) -> Iterator[Any]:
    """Whatever a library raises about a file becomes a message that names the file."""
    try:
        with open(source.path, "rb") as file:
            head = file.read(16)
        known = (
            read for signature, read in READERS.items() if re.match(signature, head, re.DOTALL)
        )
        read = next(
            known, read_matlab if source.path.suffix == ".mat" and b"MATLAB 7" not in head else None
        )
        if not read:
            raise ValueError(
                "this is none of the formats that need importing; give it to anyrank itself"
            )
        yield from read(source)
    except Exception as error:
        raise ValueError(f"{source.path}: {getattr(error, 'strerror', None) or error}") from None


def write_sparse(file: Any, matrix: Any) -> None:
    group = file.create_group("data")
    group.attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
    group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)


def widened(file: Any, data: Any, dtype: Any) -> Any:
    """A later file may need a wider type than the earlier ones had."""
    wider = file.create_dataset(
        "wider", data.shape, dtype, maxshape=data.maxshape, chunks=data.chunks
    )
    for first in range(0, len(data), step := 32 * data.chunks[0]):
        wider[first : first + step] = data[first : first + step].astype(dtype)
    del file["data"]
    file.move("wider", "data")
    return wider


def write(file: Any, sources: list[Source]) -> tuple[int, ...]:
    data, names, gaps = None, None, 0
    for source in sources:
        for batch in batches_of(source):
            if hasattr(batch, "tocsr"):
                if len(sources) > 1:
                    raise ValueError(
                        f"{source.path}: import sparse matrices one by one; anyrank can join the results"
                    )
                write_sparse(file, batch)
                return tuple(batch.shape)
            if batch.size == 0:
                continue
            if data is None:
                row, names = batch.shape[1:], source.names
                chunks = (
                    (max(CHUNK_BYTES // batch[0].nbytes, 1), *row)
                    if batch[0].nbytes <= BATCH_BYTES
                    else True
                )
                data = file.create_dataset(
                    "data", (0, *row), batch.dtype, maxshape=(None, *row), chunks=chunks
                )
            if batch.shape[1:] != data.shape[1:] or source.names != names:
                raise ValueError(f"{source.path}: its columns are not those of the rows before it")
            if np.result_type(batch.dtype, data.dtype) != np.result_type(data.dtype):
                data = widened(file, data, np.result_type(batch.dtype, data.dtype))
            data.resize(len(data) + len(batch), axis=0)
            data[-len(batch) :] = batch.astype(data.dtype, copy=False)
            gaps += int(np.isnan(batch).sum())
    if data is None:
        raise ValueError(f"{sources[0].path}: there are no rows")
    if names:
        file.create_dataset("columns", data=names, dtype=h5py.string_dtype())
    if gaps:
        print(f"anyrank-import: note: {gaps} missing values are NaN", file=sys.stderr)
    return tuple(data.shape)


def numbered(paths: Sequence[str]) -> list[str] | None:
    """The digits in which the names of images differ, if they differ in one number alone."""
    runs = [re.split(r"(\d+)", path) for path in paths]
    images = all(re.search(r"(?i)\.(png|jpe?g|gif|webp)$", path) for path in paths)
    if not images or len({len(run) for run in runs}) > 1:
        return None
    differing = [list(run) for i, run in enumerate(zip(*runs, strict=True)) if len(set(run)) > 1]
    return differing[0] if len(differing) == 1 and all(map(str.isdigit, differing[0])) else None


def check_steps(paths: list[str]) -> None:
    """A stack that lacks a slice would be joined without a trace."""
    steps = np.diff([int(digits) for digits in numbered(paths) or ()])
    if len(set(steps)) > 1:
        raise ValueError(
            f"slices are missing between {paths[steps.argmax()]} and {paths[steps.argmax() + 1]}; "
            "to join them all the same, name them one by one"
        )


def check_order(paths: list[str]) -> None:
    lengths = [len(digits) for digits in numbered(paths) or ()]
    for i in np.flatnonzero(np.diff(lengths) < 0)[:1]:
        raise ValueError(
            f"{paths[i]} comes before {paths[i + 1]}, as a shell orders them; quote the pattern to "
            "join the images by their numbers"
        )


def expand(text: str) -> Iterator[tuple[Path, str | None]]:
    """A file that has the literal name wins. A pattern's matches come in natural order."""
    for pattern, name in (text, None), text.rpartition(":")[::2]:
        paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
        if paths:
            paths.sort(
                key=lambda path: [
                    int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d+)", path))
                ]
            )
            check_steps(paths)
            return ((Path(path), name) for path in paths)
    raise ValueError(f"{text}: no file has this name or matches this pattern")


def convert(inputs: list[str], output: Path, columns: str | None) -> tuple[int, ...]:
    check_order(inputs)
    if output.suffix.lower() not in ("", ".h5", ".hdf5", ".hdf", ".he5"):
        raise ValueError(f"{output}: the output is HDF5, so name it .h5")
    files = list(itertools.chain.from_iterable(map(expand, inputs)))
    if output.exists() and any(output.samefile(path) for path, _ in files):
        raise ValueError(f"{output}: cannot write: it is also an input")
    if output.exists() and not output.is_file():
        raise ValueError(f"{output}: cannot write: it is not a regular file")
    target = output.resolve()
    with tempfile.TemporaryDirectory(prefix=".anyrank-import-", dir=target.parent) as folder:
        with h5py.File(f"{folder}/part", "w") as file:
            file.attrs["format_version"] = 1
            shape = write(
                file, [Source(path, name, columns, len(files) > 1) for path, name in files]
            )
        os.replace(f"{folder}/part", target)
    return shape


def main() -> None:
    parser = argparse.ArgumentParser(prog="anyrank-import", description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="FILE, FILE:NAME for a variable or a sheet, or a quoted pattern",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.h5")
    parser.add_argument(
        "--columns", metavar="LIST", help="use these columns: 1-4,7 (from 1) or names"
    )
    arguments = parser.parse_args()
    try:
        shape = convert(arguments.inputs, arguments.output, arguments.columns)
    except ValueError as error:
        parser.exit(2, f"anyrank-import: error: {error}\n")
    except OSError as error:
        parser.exit(
            1,
            f"anyrank-import: error: {arguments.output}: cannot write: {error.strerror or error}\n",
        )
    print(f"anyrank-import: wrote {' x '.join(map(str, shape))} to {arguments.output}")


if __name__ == "__main__":
    main()

"""Parquet, Arrow and workbooks."""

import csv
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .source import BATCH_BYTES, CHUNK_BYTES, Source, h5py, need, np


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


def holds_ids(kind: Any) -> bool:
    types = need("pyarrow", "pyarrow", "parquet").types
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_integer(kind) or "string" in str(kind).partition("<")[0])


def id_values(name: str, column: Any) -> Any:
    """Integers, or rows of UTF-8 that are padded with zeros."""
    if column.null_count:
        raise ValueError(f"column {name!r} has gaps, so it cannot name the rows")
    values = column.to_numpy(zero_copy_only=False)
    if np.can_cast(values.dtype, "int64"):
        return values.astype("int64")
    texts = np.array([str(value).encode() for value in values], "S")
    return texts.view("uint8").reshape(len(texts), -1)


def arrow_batches(
    source: Source, schema: Any, batches: Callable[[list[str]], Iterator[Any]]
) -> Iterator[Any]:
    types = need("pyarrow", "pyarrow", "parquet").types
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    elements, ids = {}, [source.id_column] if source.id_column else []
    if ids and not (ids[0] in schema.names and holds_ids(schema.field(ids[0]).type)):
        raise ValueError(
            f"it has no column {ids[0]!r} of texts or integers; it has {', '.join(schema.names[:50])}"
        )
    for field in (schema.field(number) for number in source.pick(schema.names)):
        if field.name in ids:
            continue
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
    for batch in filter(len, batches([*elements, *ids])):
        source.ids = id_values(ids[0], batch.column(ids[0])) if ids else None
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
    anyrank = shutil.which(
        "anyrank", path=f"{Path(sys.argv[0]).parent}:{os.environ.get('PATH', '')}"
    )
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

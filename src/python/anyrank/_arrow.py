"""Parquet and Arrow files for `read`. Each rank decodes only the row groups that it keeps."""

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._results import AnyrankWarning

_ENDINGS = ".parquet", ".parq", ".pq", ".arrow", ".feather"
_Piece = tuple[Any, Any, int, Callable[[list[str]], Any]]  # a source, its schema, rows, a reader


def is_arrow(paths: Sequence[Any]) -> bool:
    return isinstance(paths[0], str | os.PathLike) and str(paths[0]).lower().endswith(_ENDINGS)


def _warn(level: str, text: str) -> None:
    if level == "warning":
        warnings.warn(text, AnyrankWarning, stacklevel=2)


def _pieces(source: Any) -> list[_Piece]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    mapped = pa.memory_map(str(source.path))
    start = mapped.read_at(min(6, mapped.size()), 0)
    if start.startswith(b"PAR1"):
        file = pq.ParquetFile(mapped)
        return [
            (
                source,
                file.schema_arrow,
                file.metadata.row_group(i).num_rows,
                functools.partial(file.iter_batches, 1 << 16, [i]),
            )
            for i in range(file.num_row_groups)
        ]
    table = (pa.ipc.open_file if start == b"ARROW1" else pa.ipc.open_stream)(mapped).read_all()
    return [(source, table.schema, len(b), lambda _, b=b: [b]) for b in table.to_batches()]  # type: ignore[misc]


def _decoded(piece: _Piece) -> Any:
    """One column of texts or integers, such as ids, keeps its type."""
    import pyarrow as pa

    from .importer.tables import arrow_batches, holds_ids

    source, schema, _, batches = piece
    picked = [schema.field(number) for number in source.pick(schema.names)]
    if source.columns and len(picked) == 1 and holds_ids(picked[0].type):
        name = picked[0].name
        column = pa.chunked_array([batch.column(name) for batch in batches([name])])
        if column.null_count:
            raise ValueError(f"column {name!r} has gaps")
        return column.to_numpy()
    return np.concatenate(list(arrow_batches(source, schema, batches)))


def read_arrow(paths: Sequence[Any], options: dict[str, Any]) -> Any:
    """A row group belongs to the rank within whose even share its middle lies."""
    try:
        import pyarrow  # noqa: F401

        from .importer.names import expand
        from .importer.source import Source
    except (ImportError, SystemExit):
        raise ImportError("reading Parquet and Arrow needs the extra anyrank[parquet]") from None
    given = {name: value for name, value in options.items() if value is not None}
    if others := given.keys() - {"comm", "columns", "precision"}:
        raise ValueError(
            f"Parquet and Arrow are read without {min(others)}; convert them with anyrank-import"
        )
    columns, comm = given.get("columns"), given.get("comm")
    columns = (
        ",".join(map(str, columns))
        if isinstance(columns, list | tuple)
        else columns and str(columns)
    )
    sources = [
        Source(path, None, columns, False, listener=_warn)
        for text in paths
        for path, _ in expand(os.fspath(text))
    ]
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    parts, names, source = [], None, sources[0]
    try:
        pieces: list[_Piece] = []
        for source in sources:
            pieces += [piece for piece in _pieces(source) if piece[2]]
        if not pieces:
            raise ValueError("there are no rows")
        ends = np.cumsum([rows for _, _, rows, _ in pieces])
        own = [
            piece
            for piece, end in zip(pieces, ends, strict=True)
            if (2 * end - piece[2]) * ranks // (2 * ends[-1]) == rank
        ]
        for piece in own or pieces[:1]:  # an empty share still has the columns
            source = piece[0]
            parts.append(_decoded(piece))
            if (
                piece[1].names != pieces[0][1].names
                or (names := names or source.names) != source.names
            ):
                raise ValueError("its columns are not those of the rows before it")
    except (ValueError, OSError) as error:
        raise ValueError(f"{source.path}: {error}") from None
    precision = given.get("precision")
    dtype = (
        {"f32": "float32", "f64": "float64"}.get(precision, precision)
        if isinstance(precision, str)
        else precision
    )
    return np.concatenate(parts, dtype=dtype)[: None if own else 0]

"""Converts Parquet, Arrow, .xlsx, older .mat, classic NetCDF, PNG, JPEG, NRRD, MetaImage, NIfTI and
VTK files to HDF5 for anyrank.

The inputs' rows are joined in /data, and several images become a stack. A table's column names go
to /columns, and a column of ids to /ids. Missing values become NaN. A volume keeps its voxels' size.
"""

import argparse
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .arrays import read_matlab, read_netcdf
from .images import read_image, read_nifti, read_scan, read_vtk
from .names import check_order, expand
from .source import BATCH_BYTES, CHUNK_BYTES, Source, h5py, np
from .source import picked as picked
from .tables import read_arrow, read_parquet, read_workbook

READERS = {
    rb"PAR1": read_parquet,
    rb"ARROW1|\xff\xff\xff\xff": read_arrow,
    rb"PK\x03\x04": read_workbook,
    rb"MATLAB 5": read_matlab,
    rb"CDF[\x01\x02]": read_netcdf,
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP": read_image,
    rb"NRRD000": read_scan,
    rb"# vtk DataFile": read_vtk,
}
BY_ENDING = {
    r"\.mh[ad]": read_scan,
    r"\.nii(\.gz)?": read_nifti,
    r"\.vti": read_vtk,
    r"\.mat": read_matlab,
}


def batches_of(source: Source) -> Iterator[Any]:
    """Whatever a library raises about a file becomes a message that names the file."""
    try:
        with open(source.path, "rb") as file:
            head = file.read(16)
        known = [read for start, read in READERS.items() if re.match(start, head, re.DOTALL)]
        known += [
            read for end, read in BY_ENDING.items() if re.search(f"(?i){end}$", source.path.name)
        ]
        read = known[0] if known and b"MATLAB 7" not in head else None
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


def append_ids(file: Any, source: Source) -> None:
    """Rows of text grow as wide as the longest."""
    if (ids := source.ids) is None:
        raise ValueError(f"{source.path}: --id takes a column of Parquet or Arrow")
    if "ids" not in file:
        file.attrs["id_column"] = source.id_column
        chunks = (1 << 14, 16)[: ids.ndim]
        file.create_dataset(
            "ids", (0,) * ids.ndim, ids.dtype, maxshape=(None,) * ids.ndim, chunks=chunks
        )
    if (stored := file["ids"]).dtype != ids.dtype:
        raise ValueError(f"{source.path}: its ids are not of the type of those before it")
    first = len(stored)
    stored.resize((first + len(ids), *map(max, stored.shape[1:], ids.shape[1:])))
    stored[(slice(first, None), *map(slice, ids.shape[1:]))] = ids


def write(file: Any, sources: list[Source]) -> tuple[int, ...]:
    data, names, gaps = None, None, 0
    for source in sources:
        for batch in batches_of(source):
            if source.id_column:
                append_ids(file, source)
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
    if sources[0].voxel_size:
        file.attrs["voxel_size"] = sources[0].voxel_size
    if gaps:
        print(f"anyrank-import: note: {gaps} missing values are NaN", file=sys.stderr)
    return tuple(data.shape)


def convert(
    inputs: list[str], output: Path, columns: str | None, id_column: str | None = None
) -> tuple[int, ...]:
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
                file,
                [
                    Source(path, name, columns, len(files) > 1, id_column=id_column)
                    for path, name in files
                ],
            )
        os.replace(f"{folder}/part", target)
    return shape


def main() -> None:
    parser = argparse.ArgumentParser(prog="anyrank-import", description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="FILE, FILE:NAME for a variable, a sheet or an array, or a quoted pattern",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.h5")
    parser.add_argument(
        "--columns", metavar="LIST", help="use these columns: 1-4,7 (from 1) or names"
    )
    parser.add_argument(
        "--id", metavar="COLUMN", help="keep this column of Parquet or Arrow for kmeans --id"
    )
    arguments = parser.parse_args()
    try:
        shape = convert(arguments.inputs, arguments.output, arguments.columns, arguments.id)
    except ValueError as error:
        parser.exit(2, f"anyrank-import: error: {error}\n")
    except OSError as error:
        parser.exit(
            1,
            f"anyrank-import: error: {arguments.output}: cannot write: {error.strerror or error}\n",
        )
    print(f"anyrank-import: wrote {' x '.join(map(str, shape))} to {arguments.output}")

"""Users' arrays on their way into the library, and the library's on their way out."""

import math
import struct
from typing import Any

import numpy as np

from . import _gradients, _native
from ._libraries import gpu_of, library_of, type_name
from ._native import MAX_AXES, NARROW_TYPES, TYPES
from ._tables import Table, as_table, labels_of

# _native.Array, which takes several times as long to fill.
_pack = struct.Struct(f"@3i?{MAX_AXES + 2}q3P").pack
_PADDING = (0,) * MAX_AXES
_FLOATING = set(TYPES[1:5])
_MAY_BE_NARROW = {"points", "coefficient"}


def refuse_gradient(name: str, value: Any) -> None:
    """A result that ignored it would leave a loss with a part of its gradient."""
    if _gradients.wanted(value):
        raise ValueError(
            f"{name} requires a gradient, which anyrank does not give; pass {name}.detach(), "
            "or call under torch.no_grad()"
        )


def on_host(array: Any) -> Any:
    """A numpy array with the values of any library's."""
    array = array.detach() if hasattr(array, "detach") else array
    on_gpu = gpu_of(array, "the array") is not None
    return np.from_dlpack(array, device="cpu") if on_gpu else np.asarray(array)


class Input:
    """This rank's rows of an argument, in a form that the library reads in place."""

    names: Any = None
    indices: tuple[Any, ...] = ()
    strides: tuple[int, ...] = ()

    def __init__(self, name: str, value: Any, copy: bool = False, strided: bool = False) -> None:
        """With `strided`, the verb takes `strides`, and a matrix in any of the library's types."""
        library = self.library = library_of(value, name)
        self.type = library.type_in_place(value)
        if self.type in _FLOATING and not copy and 0 < value.ndim <= MAX_AXES:
            self.values, self.shape = value, value.shape
        elif not (strided and self._take_view(name, value)):
            self._convert(name, value, copy)

    def _take_view(self, name: str, value: Any) -> bool:
        strides = self.library.strides_of(value)
        if not strides or len(strides) > 2 or min(strides) < 1 or 0 in value.shape:
            return False
        self.type = "uint8" if (stored := type_name(value.dtype)) == "bool" else stored
        if self.type not in (TYPES if name == "matrix" else _FLOATING):
            return False
        self.values, self.shape, self.strides = value, value.shape, (*strides, 1)[:2]
        return True

    def _convert(self, name: str, value: Any, copy: bool) -> None:
        if not hasattr(value, "dtype"):
            value = self._take_table(name, value)
        if hasattr(value, "tocsr"):
            value = self._take_structure(name, value)
        elif str(getattr(value, "layout", "")).startswith("torch.sparse"):
            value = self._take_tensors_structure(name, value)
        stored = (
            type_name(value.dtype) if name in _MAY_BE_NARROW and hasattr(value, "dtype") else None
        )
        stored = "uint8" if stored == "bool" else stored
        narrow = stored in NARROW_TYPES and not (self.indices or np.ma.isMA(value))
        self.library = library_of(value, name)
        self.values = self.library.contiguous(value, name, stored if narrow else None, copy)
        self.type = str(stored) if narrow else type_name(self.values.dtype)
        if not self.indices:
            self.shape = self.values.shape
        if not 1 <= len(self.shape) <= MAX_AXES:
            raise ValueError(f"{name} must have from 1 to {MAX_AXES} axes, not {len(self.shape)}")
        if self.type not in _FLOATING and not narrow:
            raise ValueError(f"{name} must have 32-bit or 64-bit floats, not {self.type}")

    def _take_table(self, name: str, value: Any) -> Any:
        value = value if labels_of(value) is None else as_table(value, name)
        if not isinstance(value, Table):
            return value
        self.names = _native.text_list(value.names) if value.names else None
        return value.values

    def _take_structure(self, name: str, matrix: Any) -> Any:
        if len(matrix.shape) != 2:
            raise ValueError(f"{name} is sparse, so it must have two axes")
        if matrix.format in ("csr", "csc") and isinstance(matrix.data, np.ndarray):
            # scipy's conversions trust the indices. The check may trim them, hence the new object.
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        library, self.shape = library_of(matrix.data, name), matrix.shape
        self.indices = tuple(
            library.contiguous(part, name, "int64", False)
            for part in (matrix.indptr, matrix.indices)
        )
        return matrix.data

    def _take_tensors_structure(self, name: str, tensor: Any) -> Any:
        if tensor.ndim != 2 or tensor.dense_dim():
            raise ValueError(f"{name} is sparse, so it must have two axes, both sparse")
        matrix, self.shape = tensor.detach().to_sparse_csr(), tensor.shape
        self.indices = tuple(
            self.library.contiguous(part, name, "int64", False)
            for part in (matrix.crow_indices(), matrix.col_indices())
        )
        if not self.indices[0][-1] == len(self.indices[1]) == len(matrix.values()):
            raise ValueError(f"the row starts of {name} do not match its entries")
        return matrix.values()

    def packed(self, stream: int | None) -> bytes:
        """As an anyrank_array, whose memory lasts as this object does."""
        self.keep: list[Any] = []
        address, shape = self.library.address, self.shape
        indices = (
            [address(part, stream, self.keep) for part in self.indices] if self.indices else (0, 0)
        )
        return _pack(
            TYPES.index(self.type),
            self.library.gpu is not None,
            len(shape),
            False,
            *shape,
            *_PADDING[len(shape) :],
            0,
            shape[0],
            address(self.values, stream, self.keep),
            *indices,
        )


class _Block:
    """Host memory that the library has handed over, as the base of an array."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: str) -> None:
        self.address, self.free = address, _native.free
        typestr = np.dtype(dtype).str
        self.__array_interface__ = {"shape": shape, "typestr": typestr, "data": (address, False)}

    def __del__(self) -> None:
        self.free(self.address)


def from_host(array: _native.Array) -> Any:
    """numpy's array, or scipy's, in the memory that a report has handed over."""
    shape, dtype = (array.rows, *array.shape[1 : array.axes]), TYPES[array.type]
    if not array.row_starts:
        return (
            np.asarray(_Block(array.data, shape, dtype)) if array.data else np.empty(shape, dtype)
        )
    starts = np.asarray(_Block(array.row_starts, (array.rows + 1,), "int64"))
    columns = np.asarray(_Block(array.columns, (int(starts[-1]),), "int64"))
    values = np.asarray(_Block(array.data, columns.shape, dtype))
    import scipy.sparse

    return scipy.sparse.csr_array((values, columns, starts), shape)


def from_gpu(array: _native.Array, blocks: dict[int, Any]) -> Any:
    """A view of one of the flat arrays that were allocated for a run, by their addresses."""
    start = max(address for address in blocks if address <= array.data)
    block, shape = blocks[start], (array.rows, *array.shape[1 : array.axes])
    first, count = (array.data - start) // block.dtype.itemsize, math.prod(shape)
    return (block if count == block.shape[0] else block[first : first + count]).reshape(shape)

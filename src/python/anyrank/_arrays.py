"""Users' arrays on their way into the library, and the library's on their way out."""

import contextlib
import ctypes
import functools
import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._native import MAX_AXES, NARROW_TYPES, TYPES, Array
from ._tables import Table, as_table, labels_of

_CUDA, _CUDA_MANAGED, _CPU, _CUDA_HOST = 2, 13, 1, 3  # DLPack's kinds of device
_LIBRARIES = {
    "torch": "torch",
    "cupy": "cupy",
    "cupyx": "cupy",
    "jax": "jax.numpy",
    "jaxlib": "jax.numpy",
}


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor, with which a capsule's DLManagedTensor begins."""

    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("axes", ctypes.c_int32),
        ("type", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def type_name(array: Any) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")


def _working_type(name: str) -> str:
    """As for files: f32 for narrower reals, and f64 for all else."""
    if name.startswith("complex"):
        return "complex64" if name in ("complex32", "complex64") else "complex128"
    return (
        "float32"
        if name in ("float32", "float16", "bfloat16") or name.startswith("float8")
        else "float64"
    )


def _gpu_of(array: Any, name: str) -> int | None:
    try:
        kind, number = (
            array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (_CPU, 0)
        )
    except (BufferError, RuntimeError, ValueError) as error:
        raise ValueError(f"{name} is on a device that anyrank cannot use: {error}") from None
    if kind not in (_CUDA, _CUDA_MANAGED, _CPU, _CUDA_HOST):
        raise ValueError(f"{name} is on a device that is neither the CPU nor a CUDA GPU")
    return int(number) if kind in (_CUDA, _CUDA_MANAGED) else None


@functools.cache
def _library_of(kind: type) -> Any:
    modules = (base.__module__.partition(".")[0] for base in kind.__mro__)
    name = next((_LIBRARIES[module] for module in modules if module in _LIBRARIES), None)
    return name and importlib.import_module(name)


@dataclass(frozen=True)
class Kind:
    """The library that an array belongs to, and its device."""

    library: Any = np
    device: Any = None
    gpu: int | None = None

    @staticmethod
    def of(array: Any, name: str) -> "Kind":
        library, gpu = _library_of(array.__class__), _gpu_of(array, name)
        return Kind(library, array.device, gpu) if library else Kind(gpu=gpu)

    def current(self) -> Any:
        """Libraries export an array, and find the caller's stream, on their current GPU."""
        if self.gpu is None or self.library.__name__ not in ("torch", "cupy"):
            return contextlib.nullcontext()
        return (
            self.device
            if self.library.__name__ == "cupy"
            else self.library.cuda.device(self.device)
        )

    def _make(self, maker: str, argument: Any, dtype: str) -> Any:
        if self.library.__name__ == "cupy":
            with self.device:
                return getattr(self.library, maker)(argument, dtype=dtype, order="C")
        return getattr(self.library, maker)(
            argument, dtype=self._held_type(dtype), device=self.device
        )

    def _held_type(self, dtype: str) -> Any:
        """JAX has no 64-bit types unless it is told to."""
        if self.library.__name__ == "jax.numpy":
            return importlib.import_module("jax.dtypes").canonicalize_dtype(dtype)
        return getattr(self.library, dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        """On the GPU where its library can hold the type there, and otherwise numpy's."""
        made = (
            self._make("empty", shape, dtype)
            if self.gpu is not None and self.library is not np
            else None
        )
        return made if made is not None and type_name(made) == dtype else np.empty(shape, dtype)

    def adopt(self, array: Any) -> Any:
        """What this library cannot hold without rounding stays numpy's."""
        if self.library is np or not isinstance(array, np.ndarray):
            return array
        if (
            self.library.__name__ == "jax.numpy"
            and self._held_type(array.dtype.name) != array.dtype
        ):
            return array
        return self._make("asarray", array, array.dtype.name)

    def contiguous(
        self, array: Any, name: str, dtype: str | None = None, copy: bool = False
    ) -> Any:
        """The array itself where its type and layout allow."""
        if self.library.__name__ == "torch":
            if array.layout != self.library.strided:
                raise ValueError(
                    f"{name} is a sparse tensor; pass a sparse matrix of scipy or CuPy"
                )
            wanted = getattr(self.library, dtype or _working_type(type_name(array)))
            lazy = array.requires_grad or array.is_conj() or array.is_neg()
            if copy or lazy or array.dtype != wanted or not array.is_contiguous():
                array = (
                    array.detach().resolve_conj().resolve_neg().to(wanted, copy=copy).contiguous()
                )
            if dtype == "bfloat16" and self.gpu is None:  # numpy lacks the type
                array, dtype = array.view(self.library.int16), "int16"
        if self.gpu is None:
            return _host_array(array, name, dtype, copy)
        if self.library.__name__ in ("cupy", "jax.numpy"):
            array = self._make(
                "array" if copy else "asarray", array, dtype or _working_type(type_name(array))
            )
        return array


def _host_array(value: Any, name: str, dtype: str | None, copy: bool) -> Any:
    try:
        array = (
            np.from_dlpack(value)
            if hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
            else np.asanyarray(value)
        )
        if array.dtype.kind in "mMSU" or array.dtype.names:
            raise ValueError(f"its type is {array.dtype}")
        dtype = dtype or _working_type(array.dtype.name)
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(dtype), np.nan)
        return (
            np.array(array, dtype, order="C") if copy else np.require(array, dtype, ["C", "A", "E"])
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None


def refuse_gradient(name: str, value: Any) -> None:
    """A result that ignored it would leave a loss with a part of its gradient."""
    for part in value if isinstance(value, tuple | list) and len(value) <= 3 else [value]:
        if getattr(part, "requires_grad", False) and _library_of(part.__class__).is_grad_enabled():
            raise ValueError(
                f"{name} requires a gradient, which anyrank does not give; pass {name}.detach(), "
                "or call under torch.no_grad()"
            )


def on_host(array: Any) -> Any:
    """A numpy array with the values of any library's."""
    array = array.detach() if hasattr(array, "detach") else array
    return (
        np.from_dlpack(array, device="cpu")
        if _gpu_of(array, "the array") is not None
        else np.asarray(array)
    )


def address(array: Any, stream: int | None, keep: list[Any]) -> int:
    """Makes `stream` wait for the work that its owner has queued. The memory lasts as `keep` does."""
    keep.append(array)
    if isinstance(array, np.ndarray):
        return int(array.ctypes.data)
    keep.append(array.__dlpack__(stream=stream))
    tensor = _open_capsule(keep[-1], b"dltensor").contents
    stride = 1
    for axis in reversed(range(tensor.axes if tensor.strides and 0 not in array.shape else 0)):
        if tensor.shape[axis] > 1 and tensor.strides[axis] != stride:
            raise ValueError("a GPU array from this library must be contiguous, in row-major order")
        stride *= tensor.shape[axis]
    return int(tensor.data + tensor.byte_offset)


class Input:
    """This rank's rows of an argument, in a form that the library reads in place."""

    def __init__(self, name: str, value: Any, replicated: bool = False, copy: bool = False) -> None:
        value = as_table(value, name) if labels_of(value) is not None else value
        self.names = value.names if isinstance(value, Table) else None
        value = value.values if isinstance(value, Table) else value
        stored = type_name(value) if name == "points" and hasattr(value, "dtype") else None
        stays_narrow = stored in NARROW_TYPES and not (hasattr(value, "tocsr") or np.ma.isMA(value))
        self.name, self.replicated = name, replicated
        self.indices: list[Any] = []
        if hasattr(value, "tocsr"):
            value = self._take_structure(value)
        else:
            self.kind = Kind.of(value, name)
        self.values = self.kind.contiguous(value, name, stored if stays_narrow else None, copy)
        self.type = str(stored) if stays_narrow else type_name(self.values)
        if not self.indices:
            self.shape = tuple(self.values.shape)
        if not 1 <= len(self.shape) <= MAX_AXES:
            raise ValueError(f"{name} must have from 1 to {MAX_AXES} axes, not {len(self.shape)}")
        if self.type not in TYPES[1:5] and not stays_narrow:
            raise ValueError(f"{name} must have 32-bit or 64-bit floats, not {self.type}")

    def _take_structure(self, matrix: Any) -> Any:
        if len(matrix.shape) != 2:
            raise ValueError(f"{self.name} is sparse, so it must have two axes")
        if matrix.format in ("csr", "csc") and isinstance(matrix.data, np.ndarray):
            # scipy's conversions trust the indices. The check may trim them, hence the new object.
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.kind, self.shape = Kind.of(matrix.data, self.name), tuple(matrix.shape)
        self.indices = [
            self.kind.contiguous(part, self.name, "int64")
            for part in (matrix.indptr, matrix.indices)
        ]
        return matrix.data

    def describe(
        self,
        shares: list[tuple[tuple[int, ...], str]],
        rank: int,
        stream: int | None,
        keep: list[Any],
    ) -> Array:
        """`shares` has each rank's shape and type. An empty share takes on those of the others."""
        model = next((share for share in shares if share[0][0]), shares[0])
        shape, dtype = shares[rank] if self.shape[0] else model
        rows = [self.shape[0]] if self.replicated else [share[0][0] for share in shares]
        first_row = 0 if self.replicated else sum(rows[:rank])
        array = Array(TYPES.index(dtype), self.kind.gpu is not None, len(shape), self.replicated)
        array.shape[: len(shape)] = [sum(rows), *shape[1:]]
        array.first_row, array.rows = first_row, self.shape[0]
        with self.kind.current():
            array.data = address(self.values, stream, keep)
            if self.indices:
                array.row_starts, array.columns = (address(p, stream, keep) for p in self.indices)
        return array

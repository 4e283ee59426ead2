"""What differs between the libraries that arrays come from. An object stands for one of them on
one device."""

import ctypes
import functools
import importlib
from typing import Any

import numpy as np

_CUDA, _CUDA_MANAGED, _CPU, _CUDA_HOST = 2, 13, 1, 3  # DLPack's kinds of device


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


@functools.cache
def type_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


@functools.cache
def working_type(dtype: Any) -> str:
    """As for files: f32 for narrower reals, and f64 for all else."""
    name = type_name(dtype)
    if name.startswith("complex"):
        return "complex64" if name in ("complex32", "complex64") else "complex128"
    narrow = name in ("float32", "float16", "bfloat16") or name.startswith("float8")
    return "float32" if narrow else "float64"


def gpu_of(array: Any, name: str) -> int | None:
    try:
        kind, number = (
            array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (_CPU, 0)
        )
    except (BufferError, RuntimeError, ValueError) as error:
        raise ValueError(f"{name} is on a device that anyrank cannot use: {error}") from None
    if kind not in (_CUDA, _CUDA_MANAGED, _CPU, _CUDA_HOST):
        raise ValueError(f"{name} is on a device that is neither the CPU nor a CUDA GPU")
    return int(number) if kind in (_CUDA, _CUDA_MANAGED) else None


def _host_array(value: Any, name: str, dtype: str | None, copy: bool) -> Any:
    try:
        exported = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        array = np.from_dlpack(value) if exported else np.asanyarray(value)
        if array.dtype.kind in "mMSU" or array.dtype.names:
            raise ValueError(f"its type is {array.dtype}")
        dtype = dtype or working_type(array.dtype)
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(dtype), np.nan)
        return np.array(array, dtype, order="C", copy=copy or not array.flags.aligned or None)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None


def _item_strides(array: Any) -> tuple[int, ...] | None:
    if not array.itemsize or any(stride % array.itemsize for stride in array.strides):
        return None
    return tuple(stride // array.itemsize for stride in array.strides)


class Library:
    """numpy, or any library that has only DLPack."""

    def __init__(self, gpu: int | None = None, device: Any = None) -> None:
        self.gpu, self.device = gpu, device

    def type_in_place(self, array: Any) -> str:
        """The type of an array that can be read as it is; else nothing."""
        if type(array) is not np.ndarray:
            return ""
        flags, dtype = array.flags, array.dtype
        return type_name(dtype) if flags.c_contiguous and flags.aligned and dtype.isnative else ""

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        """The items from one index to the next along each axis, if it can be read in place."""
        if type(array) not in (np.ndarray, np.memmap) or not (
            array.flags.aligned and array.dtype.isnative
        ):
            return None
        return _item_strides(array)

    def contiguous(self, array: Any, name: str, dtype: str | None, copy: bool) -> Any:
        """The array itself where its type and layout allow. On the host it becomes numpy's."""
        return _host_array(array, name, dtype, copy) if self.gpu is None else array

    def address(self, array: Any, stream: int | None, keep: list[Any]) -> int:
        """Also makes `stream` wait for the array. The memory lasts as the array and `keep` do."""
        if isinstance(array, np.ndarray):
            flags = array.flags
            if flags.writeable and flags.c_contiguous and array.size and array.dtype.kind != "V":
                # the quicker way
                return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
            return int(array.ctypes.data)
        keep.append(array.__dlpack__(stream=stream))
        tensor = _open_capsule(keep[-1], b"dltensor").contents
        stride = 1
        for axis in reversed(range(tensor.axes if tensor.strides and 0 not in array.shape else 0)):
            if tensor.shape[axis] > 1 and tensor.strides[axis] != stride:
                raise ValueError(
                    "a GPU array from this library must be contiguous, in row-major order"
                )
            stride *= tensor.shape[axis]
        return int(tensor.data + tensor.byte_offset)

    def wait(self) -> None:
        """For the work on the current stream, where `address` does not see to that."""

    def empty(self, count: int, dtype: str) -> Any:
        """On the GPU, or None if the library cannot hold the type there."""

    def adopt(self, array: Any) -> Any:
        """Takes numpy's. What the library cannot hold without rounding stays so."""
        return array


class Torch(Library):
    def __init__(self, gpu: int | None, device: Any) -> None:
        super().__init__(gpu, device)
        self.torch = importlib.import_module("torch")

    def type_in_place(self, array: Any) -> str:
        plain = self.gpu is not None and array.layout is self.torch.strided
        lazy = array.is_conj() or array.is_neg()
        return type_name(array.dtype) if plain and not lazy and array.is_contiguous() else ""

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        if array.layout is not self.torch.strided or array.is_conj() or array.is_neg():
            return None
        return tuple(array.stride())

    def contiguous(self, array: Any, name: str, dtype: str | None, copy: bool) -> Any:
        wanted = getattr(self.torch, dtype or working_type(array.dtype))
        array = array.detach().resolve_conj().resolve_neg().to(wanted, copy=copy).contiguous()
        if self.gpu is not None:
            return array
        return (array.view(self.torch.int16) if dtype == "bfloat16" else array).numpy()

    def address(self, array: Any, stream: int | None, keep: list[Any]) -> int:
        return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr())

    def wait(self) -> None:
        self.torch.cuda.current_stream(self.gpu).synchronize()

    def empty(self, count: int, dtype: str) -> Any:
        return self.torch.empty(count, dtype=getattr(self.torch, dtype), device=self.device)

    def adopt(self, array: Any) -> Any:
        return self.torch.asarray(array, device=self.device)


class CuPy(Library):
    def __init__(self, gpu: int | None, device: Any) -> None:
        self.cupy = importlib.import_module("cupy")
        super().__init__(gpu, device)

    def type_in_place(self, array: Any) -> str:
        return type_name(array.dtype) if array.flags.c_contiguous else ""

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        return _item_strides(array)

    def contiguous(self, array: Any, name: str, dtype: str | None, copy: bool) -> Any:
        with self.device:
            make = self.cupy.array if copy else self.cupy.asarray
            return make(array, dtype or working_type(array.dtype), order="C")

    def address(self, array: Any, stream: int | None, keep: list[Any]) -> int:
        return int(array.data.ptr)

    def wait(self) -> None:
        with self.device:
            self.cupy.cuda.get_current_stream().synchronize()

    def empty(self, count: int, dtype: str) -> Any:
        with self.device:
            return self.cupy.empty(count, dtype)

    def adopt(self, array: Any) -> Any:
        with self.device:
            return self.cupy.asarray(array)


class Jax(Library):
    """It has no 64-bit types unless it is told to."""

    def __init__(self, gpu: int | None, device: Any) -> None:
        super().__init__(gpu, device)
        self.numpy = importlib.import_module("jax.numpy")
        self.held = importlib.import_module("jax.dtypes").canonicalize_dtype

    def contiguous(self, array: Any, name: str, dtype: str | None, copy: bool) -> Any:
        if self.gpu is None:
            return _host_array(array, name, dtype, copy)
        held = self.held(dtype or working_type(array.dtype))
        return self.numpy.array(array, held, copy=copy or None, device=self.device)

    def empty(self, count: int, dtype: str) -> Any:
        fits = self.held(dtype) == dtype
        return self.numpy.empty(count, dtype, device=self.device) if fits else None

    def adopt(self, array: Any) -> Any:
        fits = self.held(array.dtype) == array.dtype
        return self.numpy.asarray(array, device=self.device) if fits else array


NUMPY = Library()
_BY_MODULE = {"torch": Torch, "cupy": CuPy, "cupyx": CuPy, "jax": Jax, "jaxlib": Jax}
_known: dict[tuple[type, Any], Library] = {}


@functools.cache
def _library_of(kind: type) -> type[Library]:
    modules = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_BY_MODULE[module] for module in modules if module in _BY_MODULE), Library)


def library_of(array: Any, name: str) -> Library:
    """That of a sparse matrix is found from its values."""
    if isinstance(array, np.ndarray) or hasattr(array, "tocsr"):
        return NUMPY
    if (library := _library_of(array.__class__)) is Library:
        return Library(gpu_of(array, name))
    device = array.device
    key = library, device.id if library is CuPy else device
    return _known.get(key) or _known.setdefault(key, library(gpu_of(array, name), device))

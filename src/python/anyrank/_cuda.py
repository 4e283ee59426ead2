"""The calling thread's current GPU, which all libraries share through the driver."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

_drivers: list[ctypes.CDLL] = []


def _loaded() -> ctypes.CDLL | None:
    """The driver, if some library has loaded it. Until then no GPU is current."""
    if not _drivers:
        with contextlib.suppress(OSError):
            _drivers.append(ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD))
    return _drivers[0] if _drivers else None


def current_gpu() -> int | None:
    driver, number = _loaded(), ctypes.c_int()
    return number.value if driver and driver.cuCtxGetDevice(ctypes.byref(number)) == 0 else None


@contextlib.contextmanager
def keeping_current_gpu() -> Iterator[None]:
    """Unlike the runtime's call, the driver's makes no context where there was none."""
    context = ctypes.c_void_p()
    if driver := _loaded():
        driver.cuCtxGetCurrent(ctypes.byref(context))
    try:
        yield
    finally:
        if driver := _loaded():
            driver.cuCtxSetCurrent(context)

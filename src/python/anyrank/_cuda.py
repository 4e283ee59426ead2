"""The calling thread's current GPU, which all libraries share through the driver."""

import ctypes
import functools


@functools.cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.PyDLL("libcuda.so.1")
    except OSError:
        return None


def current_gpu() -> int | None:
    driver, number = _driver(), ctypes.c_int()
    return number.value if driver and driver.cuCtxGetDevice(ctypes.byref(number)) == 0 else None


def save_current() -> ctypes.c_void_p | None:
    """Unlike the runtime's call, the driver's makes no context where there was none."""
    if not (driver := _driver()):
        return None
    context = ctypes.c_void_p()
    driver.cuCtxGetCurrent(ctypes.byref(context))
    return context


def restore_current(context: ctypes.c_void_p | None) -> None:
    if context is not None and (driver := _driver()):
        driver.cuCtxSetCurrent(context)

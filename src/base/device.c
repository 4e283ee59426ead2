#include "base/device.h"

#include <stdarg.h>
#include <stdio.h>

static void record(ar_device *device, anyrank_status status, const char *format, va_list values) {
    if (ar_failed(device)) return;
    device->error.status = status;
    vsnprintf(device->error.message, sizeof device->error.message, format, values);
}

bool ar_refuse(ar_device *device, const char *format, ...) {
    va_list values;
    va_start(values, format);
    record(device, ANYRANK_ERROR_INPUT, format, values);
    va_end(values);
    return false;
}

bool ar_fail(ar_device *device, const char *format, ...) {
    va_list values;
    va_start(values, format);
    record(device, ANYRANK_ERROR_MACHINE, format, values);
    va_end(values);
    return false;
}

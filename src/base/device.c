#include "base/device.h"

#include <stdio.h>
#include <string.h>

const char *ar_name(const ar_device *device, const char *field) {
    const ar_observer *o = &device->observer;
    const char *name = o->option_name ? o->option_name(o->user, field) : NULL;
    return name && !strchr(name, '%') ? name : field;
}

void ar_format_message(const ar_device *device, char *out, size_t size, const char *format,
                       va_list values) {
    char spelt[1024] = "", piece[sizeof spelt];
    for (bool quoted = false; *format; quoted = !quoted) {
        const int length = (int)strcspn(format, "`");
        const size_t used = strlen(spelt);
        snprintf(piece, sizeof piece, "%.*s", length, format);
        snprintf(spelt + used, sizeof spelt - used, "%s", quoted ? ar_name(device, piece) : piece);
        format += length + (format[length] != '\0');
    }
    vsnprintf(out, size, spelt, values);
}

static void record(ar_device *device, anyrank_status status, const char *format, va_list values) {
#pragma omp critical(anyrank_error)
    if (!ar_failed(device)) {
        device->error.status = status, device->error.agreed = false;
        ar_format_message(device, device->error.message, sizeof device->error.message, format,
                          values);
    }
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

void ar_heed_cancel(ar_device *device) {
    if (ar_cancelled(device) && !ar_failed(device))
        device->error = (ar_error){ANYRANK_ERROR_CANCELLED, "the call was cancelled", false};
}

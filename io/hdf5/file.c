#include "io/hdf5/file.h"

#include "runtime/context.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const char *anyrank_hdf5_version(void) {
    return &H5_VERS_INFO[sizeof "HDF5 library version:"];
}

typedef struct {
    ar_text reason;
    bool of_reading;
} cause;

/* Where the system gave a reason, HDF5 quotes it amid times and addresses. */
static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *data) {
    static const char quote[] = "error message = '";
    cause *c = data;
    if (depth > 0 || !error->desc) return 0;
    const char *quoted = strstr(error->desc, quote),
               *text = quoted ? quoted + strlen(quote) : error->desc;
    snprintf(c->reason.text, sizeof c->reason.text, "%.*s", (int)strcspn(text, quoted ? "'" : "\n"),
             text);
    c->of_reading =
        quoted && (error->min_num == H5E_READERROR || error->min_num == H5E_CANTOPENFILE);
    return 0;
}

static cause find_cause(void) {
    cause c = {{"HDF5 gave no reason"}, false};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &c);
    return c;
}

ar_text ar_hdf5_reason(void) {
    return find_cause().reason;
}

/* Without this, an attribute that could not be read would pass for an absent one. */
static herr_t notice_failed_read(hid_t stack, void *data) {
    (void)stack;
    const ar_hdf5 *h = data;
    const cause c = find_cause();
    if (c.of_reading) ar_fail(h->device, "%s: cannot read: %s", h->path, c.reason.text);
    return 0;
}

hid_t ar_hdf5_begin(ar_hdf5 *h, bool writing) {
    H5Eget_auto2(H5E_DEFAULT, &h->printer, &h->printer_data);
    H5Eset_auto2(H5E_DEFAULT, writing ? NULL : notice_failed_read, h);
    h->file = -1;
    const hid_t access = ar_hdf5_hold(h, H5Pcreate(H5P_FILE_ACCESS));
    /* Parallel file systems often have no locks. */
    H5Pset_file_locking(access, false, true);
    return access;
}

/* A writer's lock is the only sign of it. Sites whose locks do not work turn HDF5's off. */
void ar_hdf5_require_finished(ar_device *device, const char *file) {
    const char *locking = getenv("HDF5_USE_FILE_LOCKING");
    if (locking && (strcmp(locking, "FALSE") == 0 || strcmp(locking, "0") == 0)) return;
    const int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return;
    if (flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        ar_refuse(device,
                  "%s: it is open for writing; close it in the program that has it, or wait for "
                  "that to end",
                  file);
    close(descriptor);
}

void ar_hdf5_open(ar_hdf5 *h, const char *file) {
    ar_hdf5_require_finished(h->device, file);
    const hid_t access = ar_hdf5_begin(h, false);
    /* Tiles do not line up with the chunks behind a virtual dataset. */
    H5Pset_cache(access, 0, 521, 16 << 20, 1);
    h->file = H5Fopen(file, H5F_ACC_RDONLY, access);
}

void ar_hdf5_watch(ar_hdf5 *h) {
    H5Eset_auto2(H5E_DEFAULT, notice_failed_read, h);
}

bool ar_hdf5_close(ar_hdf5 *h) {
    const bool released = ar_hdf5_release(h, 0), closed = h->file < 0 || H5Fclose(h->file) >= 0;
    H5Eset_auto2(H5E_DEFAULT, h->printer, h->printer_data);
    return released && closed;
}

void ar_hdf5_close_input(ar_hdf5 *h) {
    if (!ar_hdf5_close(h)) ar_fail(h->device, "%s: cannot close: %s", h->path, strerror(errno));
}

hid_t ar_hdf5_hold(ar_hdf5 *h, hid_t handle) {
    if (handle >= 0 && h->held_count < AR_COUNT(h->held)) h->held[h->held_count++] = handle;
    return handle;
}

bool ar_hdf5_release(ar_hdf5 *h, int count) {
    bool released = true;
    while (h->held_count > count)
        released &= H5Idec_ref(h->held[--h->held_count]) >= 0;
    return released;
}

hid_t ar_hdf5_type(anyrank_type type, const char *real_name, const char *imaginary_name) {
    if (ar_is_integer(type))
        return H5Tcopy(type == ANYRANK_I32 ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64);
    const hid_t part = ar_precision(type) == ANYRANK_F32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (!ar_is_complex(type)) return H5Tcopy(part);
    const hid_t pair = H5Tcreate(H5T_COMPOUND, ar_type_bytes(type));
    H5Tinsert(pair, real_name, 0, part);
    H5Tinsert(pair, imaginary_name, ar_type_bytes(type) / 2, part);
    return pair;
}

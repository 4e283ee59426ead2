#include "io/write/output.h"

bool ar_fail_output(const ar_output *out, const char *reason) {
    return ar_fail(&out->ctx->device, "%s: cannot write: %s", out->path, reason);
}

bool ar_refuse_output(const ar_output *out, const char *reason) {
    return ar_refuse(&out->ctx->device, "%s: cannot write: %s", out->path, reason);
}

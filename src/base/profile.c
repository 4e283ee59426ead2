#include "base/device.h"

#include <omp.h>

const char *ar_phase_name(ar_phase phase) {
    static const char *const names[AR_PHASES] = {
        "",       "read",  "check",  "prepare",    "seed",   "assign", "update",
        "sweep",  "cycle", "step",   "test",       "sum",    "hash",   "decode",
        "verify", "dense", "finish", "checkpoint", "report", "write"};
    return names[phase];
}

void ar_begin_phase(ar_device *device, ar_phase phase) {
    ar_profile *profile = &device->profile;
    if (profile->timed) {
        device->backend->wait(device);
        const double now = omp_get_wtime();
        ar_counters_of(device)->seconds += now - profile->since;
        profile->since = now;
    }
    if (profile->current) device->backend->mark(NULL);
    if (phase) device->backend->mark(ar_phase_name(phase));
    profile->current = phase;
    ar_counters_of(device)->calls++;
}

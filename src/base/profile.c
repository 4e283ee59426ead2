#include "base/device.h"

#include <omp.h>

const ar_phase_traits AR_PHASE_TRAITS[AR_PHASES] = {
    [AR_NO_PHASE] = {"", false, false},
    [AR_PHASE_READ] = {"read", false, true},
    [AR_PHASE_CHECK] = {"check", false, true},
    [AR_PHASE_PREPARE] = {"prepare", true, true},
    [AR_PHASE_RENUMBER] = {"renumber", true, true},
    [AR_PHASE_SEED] = {"seed", true, true},
    [AR_PHASE_ASSIGN] = {"assign", true, false},
    [AR_PHASE_UPDATE] = {"update", true, false},
    [AR_PHASE_SWEEP] = {"sweep", true, false},
    [AR_PHASE_CYCLE] = {"cycle", true, false},
    [AR_PHASE_STEP] = {"step", true, false},
    [AR_PHASE_TEST] = {"test", true, false},
    [AR_PHASE_SUM] = {"sum", true, true},
    [AR_PHASE_HASH] = {"hash", true, false},
    [AR_PHASE_DECODE] = {"decode", true, false},
    [AR_PHASE_VERIFY] = {"verify", true, true},
    [AR_PHASE_DENSE] = {"dense", true, true},
    [AR_PHASE_FINISH] = {"finish", true, true},
    [AR_PHASE_CHECKPOINT] = {"checkpoint", true, false},
    [AR_PHASE_REPORT] = {"report", false, true},
    [AR_PHASE_WRITE] = {"write", false, true},
    [AR_PHASE_COARSEN] = {"coarsen", true, false},
    [AR_PHASE_INTERPOLATE] = {"interpolate", true, false},
    [AR_PHASE_GALERKIN] = {"galerkin", true, false},
    [AR_PHASE_FACTOR] = {"factor", true, false},
};

static void wait_uncounted(ar_device *device) {
    if (!device->idle) device->backend->wait(device);
    if (device->lost) return;
    device->awaits_peers = false;
    device->waits++;
}

void ar_wait(ar_device *device) {
    ar_counters_of(device)->synchronisations += !device->idle;
    wait_uncounted(device);
}

void ar_show_share(const ar_device *device, double done, double total) {
    const ar_observer *o = &device->observer;
    if (o->on_phase && device->profile.current)
        o->on_phase(o->user, AR_PHASE_TRAITS[device->profile.current].name, done / total);
}

void ar_restart_profile(ar_device *device) {
    device->profile = (ar_profile){.since = omp_get_wtime()};
    device->pool.peak_bytes = device->pool.used_bytes;
}

void ar_trace_work(ar_device *device) {
    ar_profile *profile = &device->profile;
    if (!profile->trace) return;
    AR_TRACE(device, "work %.9f\n", omp_get_wtime() - profile->working_since);
    profile->working_since = omp_get_wtime();
}

void ar_begin_phase(ar_device *device, ar_phase phase) {
    ar_profile *profile = &device->profile;
    if (profile->timed) {
        const bool idle = device->idle;
        wait_uncounted(device);
        device->idle = idle; /* so that the same waits are counted */
        const double now = omp_get_wtime();
        ar_counters_of(device)->seconds += now - profile->since;
        profile->since = now;
        ar_trace_work(device);
        AR_TRACE(device, "phase %s %d\n", phase ? AR_PHASE_TRAITS[phase].name : "none",
                 AR_PHASE_TRAITS[phase].solving);
    }
    if (profile->current) device->backend->mark(NULL);
    if (phase) device->backend->mark(AR_PHASE_TRAITS[phase].name);
    profile->current = phase;
    ar_counters_of(device)->calls++;
    ar_show_share(device, 0, 1);
}

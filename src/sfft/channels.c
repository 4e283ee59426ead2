/* Several channels. Where they suffice for all ranks, each rank takes whole ones, and transforms
 * them together. Otherwise, and where the sparse method may pay, they take turns on all ranks. */
#include "sfft/problem.h"

#include "mpi/blocks.h"
#include "mpi/collective.h"
#include "sfft/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LEAST_FOR_CPU_TURNS = 1 << 19, LEAST_FOR_GPU_TURNS = 1 << 25 };

static bool go_together(const ar_sfft *p) {
    const anyrank_sfft_options *o = &p->options;
    const bool is_long = p->length >= (p->signal.memory == ANYRANK_DEVICE ? LEAST_FOR_GPU_TURNS
                                                                          : LEAST_FOR_CPU_TURNS);
    return p->channels >= p->ctx->comm.ranks && o->method != ANYRANK_SFFT_SPARSE &&
           (o->frame || !is_long);
}

/* From a part of the time of all channels, to all the time of a part of them. */
static bool take_whole_channels(ar_sfft *p) {
    ar_comm *comm = &p->ctx->comm;
    const int64_t n = p->signal.shape[0], size = ar_type_bytes(p->signal.type);
    if (comm->ranks == 1) return true;
    const int64_t one[] = {0, 1}, times[] = {0, n}, channels[] = {0, p->channels};
    const ar_blocks from = {{comm->ranks, 1, 1}, .cuts = {p->starts, channels, one}},
                    to = {{1, comm->ranks, 1},
                          .cuts = {times, ar_even_partition(comm, p->channels), one}};
    void *whole = ar_allocate(comm->device, AR_BACKEND, ar_times(ar_own_channels(p), n), size);
    ar_exchange exchange = {0};
    if (!ar_failed(comm->device))
        exchange = ar_plan_move(comm, &from, ar_storage_of(ar_block_of(&from, comm->rank)), &to,
                                ar_storage_of(ar_block_of(&to, comm->rank)), size);
    if (!ar_agree(comm)) return false;
    ar_exchange_run(comm, &exchange, p->signal.data, whole);
    p->signal.data = whole, p->signal.first_row = 0, p->signal.rows = n;
    return true;
}

/* The frames show whether their own samples are finite. */
static bool check_unframed(const ar_sfft *p, bool *finite) {
    ar_device *device = &p->ctx->device;
    const int64_t first = ar_first_unframed(p), n = p->signal.rows, count = ar_own_channels(p);
    *finite = true;
    if (first == n) return true;
    ar_frame_sums *sums = ar_zeroed(device, AR_BACKEND, count, sizeof *sums);
    p->dense->sum_frames(
        device,
        &(ar_frames){ar_offset(p->signal.data, first * ar_type_bytes(p->signal.type)),
                     p->is_complex, n - first, n, count, 0, n - first, .factor = 1},
        false, sums);
    const ar_extremes found =
        AR_KERNELS(array, device, ANYRANK_F64)
            ->find_extremes(device, sums, 0, count * (int64_t)(sizeof *sums / sizeof(double)),
                            AR_FINITE);
    *finite = ar_count(&p->ctx->comm, found.negated_violation != INT64_MIN) == 0;
    return ar_agree(&p->ctx->comm);
}

/* It is not done if a channel needs a scale of its own, or has a sample that is not finite. */
static bool transform_together(ar_sfft p, anyrank_sfft_result *result, bool *done) {
    ar_sfft_solution solution;
    if (!take_whole_channels(&p) || !check_unframed(&p, done)) return false;
    if (!*done) return true;
    ar_begin_phase(&p.ctx->device, AR_PHASE_DENSE);
    if (!ar_begin_results(&p, false, result) || !ar_transform_frames(&p, &solution, result))
        return false;
    result->method = ANYRANK_SFFT_DENSE;
    return !(*done = !solution.out_of_range) || ar_report_solution(&p, &solution, result);
}

/* Brings each of a channel's arrays to the rank that holds that channel. */
static bool stack(const ar_sfft *p, int64_t channel, anyrank_sfft_result *one,
                  anyrank_sfft_result *all) {
    ar_comm *comm = &p->ctx->comm;
    const int64_t frames = ar_frame_count(p), *channels = ar_even_partition(comm, p->channels),
                  *from = ar_even_partition(comm, frames);
    int64_t *to = ar_allocate(comm->device, AR_HOST, comm->ranks + 1, sizeof *to);
    if (!ar_agree(comm) || !to) return false;
    const int owner = ar_owner_of(comm, channels, channel);
    for (int r = 0; r <= comm->ranks; r++)
        to[r] = r > owner ? frames : 0;
    for (const ar_result_field *field = AR_SFFT_RESULTS.fields; field->name; field++) {
        anyrank_array *part = ar_offset(one, field->offset), *whole = ar_offset(all, field->offset);
        if (!ar_holds_array(field) || !ar_present(part)) continue;
        if (!part->replicated && comm->ranks > 1 && !ar_move_rows(comm, part, from, to))
            return false;
        if (comm->rank == owner)
            memcpy(ar_offset(whole->data, (channel - whole->first_row) * ar_row_bytes(whole)),
                   part->data, ar_row_bytes(whole));
    }
    return true;
}

static bool transform_in_turn(ar_sfft *p, anyrank_sfft_result *all) {
    ar_device *device = &p->ctx->device;
    const int64_t bytes = p->signal.rows * ar_type_bytes(p->signal.type);
    long double energy = 0, unexplained = 0;
    all->method = ANYRANK_SFFT_SPARSE, all->verified = true;
    if (!ar_begin_results(p, true, all)) return false;
    for (int64_t channel = 0; channel < p->channels; channel++) {
        const ar_scope scope = ar_scope_begin(device);
        char name[64];
        snprintf(name, sizeof name, "the samples of channel %" PRId64, channel + 1);
        ar_sfft lone = *p;
        lone.channels = 0, lone.is_one_channel = true, lone.name = name;
        lone.signal.data = ar_offset(p->signal.data, channel * bytes);
        if ((uintptr_t)lone.signal.data % 16)
            lone.signal.data = ar_resident_copy(device, &lone.signal);
        anyrank_sfft_result one = ANYRANK_SFFT_RESULT;
        ar_sfft_solution solution;
        if (!ar_transform_signal(&lone, &solution, &one)) return false;
        ar_fetch_results(&lone, &one);
        if (!stack(p, channel, &one, all)) return false;
        const long double own = solution.tally.energy / (long double)lone.factor / lone.factor;
        energy += own, unexplained += own * one.unexplained;
        all->found += one.found, all->samples += one.samples, all->verified &= one.verified;
        all->standard_error = fmax(all->standard_error, one.standard_error);
        if (one.method == ANYRANK_SFFT_DENSE) all->method = one.method;
        if (one.outcome.stop) all->outcome.stop = one.outcome.stop;
        ar_scope_end(device, scope);
        ar_heed_cancel(device);
    }
    all->unexplained = energy > 0 ? (double)(unexplained / energy) : !p->wanted;
    return true;
}

bool ar_transform_channels(ar_sfft *p, anyrank_sfft_result *result) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    bool done = false;
    if (go_together(p) && !transform_together(*p, result, &done)) return false;
    if (done) return true;
    ar_scope_end(device, scope);
    *result = (anyrank_sfft_result)ANYRANK_SFFT_RESULT;
    return transform_in_turn(p, result);
}

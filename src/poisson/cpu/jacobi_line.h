/* Jacobi sweeps blocked in time in 1-D, where a whole tile is one run that stays in cache. */
#ifndef AR_POISSON_CPU_JACOBI_LINE_H
#define AR_POISSON_CPU_JACOBI_LINE_H

#include "poisson/cpu/jacobi_runs.h"

/* The odd padding keeps the rows in different sets of the cache, and holds a 0 beyond each end. */
enum { LINE_ROOM = 32768 / sizeof(real), LINE_PITCH = LINE_ROOM + 48, LINE_ROWS = SIDE_ROWS + 6 };

static void sweep_line_tile(const ar_jacobi *j, const ar_tiling *t, ar_box box, real *room,
                            const real *in, real *out) {
    const stencil_rows stencils = {room + 2L * LINE_PITCH, LINE_PITCH};
    const int count = t->size[2];
    real *now = room + 1, *next = now + LINE_PITCH;
    now[-1] = next[-1] = now[count] = next[count] = 0;
    for (int i = 0; i < count; i++) {
        const int64_t index[] = {0, 0, box.along[2].begin - t->margin[2] + i},
                      distance = ar_distance_from(&j->subdomain, &box, 2, index[2]);
        const ar_site site = ar_site_around(&j->subdomain, index);
        now[i] = distance <= t->sweeps ? in[site.at] : 0;
        put_stencil(stencils, i,
                    distance < t->sweeps ? ar_stencil_at(j, &site, j->a.form, true)
                                         : (ar_stencil){0},
                    true);
    }
    for (int sweep = 0; sweep < t->sweeps; sweep++) {
        sweep_run_with_stencils(
            j, stencils,
            (run_values){next, now, {now, now, now, now, now - 1, now + 1}, .count = count}, true);
        real *spent = now;
        now = next, next = spent;
    }
    memcpy(out + ar_item_at(&j->subdomain.storage, 0, 0, box.along[2].begin), now + t->margin[2],
           ar_length(box.along[2]) * sizeof *out);
}

static void sweep_line(ar_device *device, const ar_jacobi *j, const void *in, void *out, ar_box box,
                       int count) {
    const ar_tiling tiling = ar_tile_box(&j->subdomain, box, count, LINE_ROOM);
    const int64_t each = (int64_t)LINE_ROWS * LINE_PITCH;
    real *rooms = ar_allocate(device, AR_HOST, device->threads * each, sizeof *rooms);
    if (!rooms) return;
#pragma omp parallel for num_threads(ar_min(device->threads, tiling.count))
    for (int64_t number = 0; number < tiling.count; number++)
        sweep_line_tile(j, &tiling, ar_tile_number(&tiling, number),
                        rooms + omp_get_thread_num() * each, in, out);
    ar_free(device, rooms);
}

#endif

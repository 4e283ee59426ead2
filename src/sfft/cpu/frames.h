/* Runs of samples, for the formulas of sfft/frames.h. */
#ifndef AR_SFFT_CPU_FRAMES_H
#define AR_SFFT_CPU_FRAMES_H

#include "base/cpu/kernels.h"
#include "sfft/frames.h"

enum { RUN = 1024, RUN_LANES = 16 };

/* The window's turns within a run, which the turn at the run's start completes. */
typedef struct {
    double re[RUN], im[RUN];
} run_turns;

typedef struct {
    int64_t frame, first, count;
    const real *data;
    double time;
    ar_complex turn;
} sample_run;

static void find_turns(const ar_frames *f, bool hann, run_turns *turns) {
    for (int i = 0; i < ar_min(f->length, RUN); i++) {
        const ar_complex turn = hann ? ar_window_turn(f, i) : (ar_complex){1, 0};
        turns->re[i] = turn.re, turns->im[i] = turn.im;
    }
}

AR_INLINE sample_run run_number(const ar_frames *f, int64_t number, bool hann) {
    const int64_t runs = ar_ceil_div(f->length, RUN), frame = runs > 1 ? number / runs : number,
                  first = (number - frame * runs) * RUN;
    return (sample_run){frame,
                        first,
                        ar_min(f->length - first, RUN),
                        (const real *)f->data +
                            (ar_frame_start(f, frame) + first) * (1 + f->is_complex),
                        ar_from_middle(f, first),
                        hann ? ar_window_turn(f, f->phase + first) : (ar_complex){-1, 0}};
}

AR_INLINE ar_real_pair sample_at(const sample_run *run, int i, bool is_complex) {
    return is_complex ? (ar_real_pair){run->data[2L * i], run->data[2L * i + 1]}
                      : (ar_real_pair){run->data[i], 0};
}

AR_INLINE double cosine_at(const sample_run *run, const run_turns *turns, int i) {
    return fma(run->turn.re, turns->re[i], -run->turn.im * turns->im[i]);
}

static void add_sums(ar_frame_sums *total, ar_frame_sums part) {
    *total = (ar_frame_sums){ar_add_scaled(total->sum, 1, part.sum),
                             ar_add_scaled(total->moment, 1, part.moment),
                             total->energy + part.energy, 0};
}

/* The members of ar_frame_sums, for each lane. */
typedef struct {
    double at[5][RUN_LANES];
} lane_sums;

AR_INLINE ar_frame_sums sums_in(const lane_sums *s, int lane) {
    return (ar_frame_sums){
        {s->at[0][lane], s->at[1][lane]}, {s->at[2][lane], s->at[3][lane]}, s->at[4][lane], 0};
}

AR_INLINE void add_run(const ar_frames *f, sample_run run, const run_turns *turns, bool is_complex,
                       bool under_window, ar_frame_sums *total) {
    lane_sums lanes = {0};
    int i = 0;
    for (; i + RUN_LANES <= run.count; i += RUN_LANES) {
#pragma GCC unroll 1
        for (int lane = 0; lane < RUN_LANES; lane++) {
            ar_frame_sums s = sums_in(&lanes, lane);
            ar_add_sample(f, sample_at(&run, i + lane, is_complex), run.time + (i + lane),
                          cosine_at(&run, turns, i + lane), is_complex, under_window, &s);
            lanes.at[0][lane] = s.sum.re, lanes.at[1][lane] = s.sum.im,
            lanes.at[4][lane] = s.energy;
            lanes.at[2][lane] = s.moment.re, lanes.at[3][lane] = s.moment.im;
        }
    }
    for (int lane = 0; i && lane < RUN_LANES; lane++)
        add_sums(total, sums_in(&lanes, lane));
    for (; i < run.count; i++)
        ar_add_sample(f, sample_at(&run, i, is_complex), run.time + i, cosine_at(&run, turns, i),
                      is_complex, under_window, total);
}

static void sum_frames(ar_device *device, const ar_frames *f, bool under_window,
                       ar_frame_sums *sums) {
    if (ar_failed(device)) return;
    const int64_t runs = ar_ceil_div(f->length, RUN);
    run_turns turns;
    find_turns(f, under_window, &turns);
#pragma omp parallel num_threads(threads_for(device, f->count * f->length))
    {
        const ar_range share = thread_share(f->count * runs);
        ar_frame_sums mine = {0};
        for (int64_t number = share.begin; number < share.end; number++) {
            const sample_run run = run_number(f, number, under_window);
            AR_UNROLL
            for (int kind = 0; kind < 4; kind++)
                if (kind == 2 * f->is_complex + under_window)
                    add_run(f, run, &turns, kind / 2, kind % 2, &mine);
            if (number + 1 < ar_min(share.end, (run.frame + 1) * runs)) continue;
            if (run.frame * runs < share.begin || (run.frame + 1) * runs > share.end) {
#pragma omp critical(anyrank_merge)
                add_sums(&sums[run.frame], mine);
            } else {
                add_sums(&sums[run.frame], mine);
            }
            mine = (ar_frame_sums){0};
        }
    }
}

AR_INLINE void condition_run(const ar_conditioning *c, sample_run run, const run_turns *turns,
                             bool is_complex, bool wide) {
    const ar_frames f = c->frames;
    const ar_trend trend = ar_trend_of(c, run.frame);
    real *out = (real *)c->out + (run.frame * f.length + run.first) * (1 + wide);
    const real *weights = c->weights ? (const real *)c->weights + run.first : NULL;
    AR_UNROLL
    for (int weighted = 0; weighted < 2; weighted++) {
        const int count = weighted == !!weights ? (int)run.count : 0;
#pragma GCC ivdep
        for (int i = 0; i < count; i++) {
            const ar_complex x = ar_conditioned(
                &f, sample_at(&run, i, is_complex), trend, run.time + i,
                weighted ? weights[i] : 0.5 - 0.5 * cosine_at(&run, turns, i), is_complex);
            out[(1L + wide) * i] = (real)x.re;
            if (wide) out[2L * i + 1] = (real)x.im;
        }
    }
}

static void condition(ar_device *device, const ar_conditioning *c, int64_t items) {
    const ar_frames *f = &c->frames;
    if (ar_failed(device)) return;
    run_turns turns;
    find_turns(f, c->hann, &turns);
#pragma omp parallel for num_threads(threads_for(device, items *AR_CONDITIONED))
    for (int64_t number = 0; number < f->count * ar_ceil_div(f->length, RUN); number++) {
        const sample_run run = run_number(f, number, c->hann);
        if (f->is_complex)
            condition_run(c, run, &turns, true, true);
        else if (c->as_complex)
            condition_run(c, run, &turns, false, true);
        else
            condition_run(c, run, &turns, false, false);
    }
}

#endif

/* What a window does to a tone's amplitude and to the power of noise. */
#include "sfft/problem.h"

#include "sfft/window.h"

static const ar_window SUMS_OF_COSINES[] = {
    [ANYRANK_WINDOW_NONE] = {.cosines = {1}},
    [ANYRANK_WINDOW_HANN] = {.cosines = {0.5, 0.5}},
    [ANYRANK_WINDOW_HAMMING] = {.cosines = {0.54, 0.46}},
    [ANYRANK_WINDOW_BLACKMANHARRIS] = {.cosines = {0.35875, 0.48829, 0.14128, 0.01168}},
    [ANYRANK_WINDOW_FLATTOP] = {.cosines = {0.21557895, 0.41663158, 0.277263158, 0.083578947,
                                            0.006947368}},
    [ANYRANK_WINDOW_KAISER] = {.cosines = {1}}};

static double mean_power(const ar_window *w, int exponent, int64_t length) {
    double sum = 0;
    for (int64_t t = 0; t < length; t++)
        sum += pow(ar_window_at(w, (double)t / (double)length), exponent);
    return sum / (double)length;
}

/* A few samples give the mean of a sum of cosines exactly. That of Kaiser's window nears its limit
 * as 1 / length^2, so two shorter ones give it. */
static double sum_of_powers(const ar_window *w, int exponent, int64_t length) {
    const int64_t most = w->beta > 0 ? 1024 : 2 * AR_WINDOW_TERMS;
    const double mean = mean_power(w, exponent, ar_min(length, most));
    if (length <= most || w->beta == 0) return mean * (double)length;
    const double excess = (mean_power(w, exponent, most / 2) - mean) / 3;
    return (mean - excess * (1 - pow((double)most / (double)length, 2))) * (double)length;
}

void ar_take_window(ar_sfft *p) {
    const anyrank_sfft_options *o = &p->options;
    ar_window *w = &p->window;
    *w = SUMS_OF_COSINES[o->window];
    w->beta = o->window == ANYRANK_WINDOW_KAISER ? o->kaiser_beta : 0;
    w->peak = ar_bessel_of_quarter_square(w->beta * w->beta / 4);
    w->sum = o->peaks ? (double)p->length / 2 : sum_of_powers(w, 1, p->length);
    w->squares = fmax(sum_of_powers(w, 2, p->length), DBL_MIN);
}

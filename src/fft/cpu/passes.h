/* A whole FFT, of as many lines as the vector unit has lanes. */
#ifndef AR_FFT_CPU_PASSES_H
#define AR_FFT_CPU_PASSES_H

#include "fft/fft.h"

enum { AR_LANES = sizeof(ar_lanes) / sizeof(real) };

#define ar_run_fft AR_VARIANT(ar_run_fft)
/* A pass with a large odd radix takes neither real input nor a scrambled one. */
void ar_run_fft(const ar_fft *, ar_fft_input, ar_point *points, bool unscrambling);

#endif

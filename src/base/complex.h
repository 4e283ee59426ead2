/* A complex double that C and CUDA lay out alike. base/phase.h has its arithmetic. */
#ifndef AR_BASE_COMPLEX_H
#define AR_BASE_COMPLEX_H

typedef struct __attribute__((aligned(16))) {
    double re, im;
} ar_complex;

#endif

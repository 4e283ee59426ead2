/* What lets one formula compile as C and as CUDA, and give the same bits as both.
 *
 * Contraction is off everywhere, so an fma happens exactly where one is written. Formulas whose
 * bits matter use only + - * /, sqrt and fma, on which the two agree. */
#ifndef AR_BASE_PORTABLE_H
#define AR_BASE_PORTABLE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)
#error "anyrank needs IEEE arithmetic in the declared precision: no fast-math, and no x87"
#endif

#ifdef __CUDACC__
#ifdef __CUDA_ARCH__
#define AR_INLINE static __device__ __forceinline__
#else /* In a template, nvcc lets host code call such a function, and that ends the program. */
#define AR_INLINE static __device__ __attribute__((noinline, unused, error("not for the host")))
#endif
#define AR_CONSTANT static constexpr __host__ __device__
#define AR_OUTLINE [[maybe_unused]] static __device__ __noinline__
#define AR_UNROLL _Pragma("unroll")
#else
#ifdef __OPTIMIZE__
#define AR_INLINE static inline __attribute__((always_inline))
#else
#define AR_INLINE static inline /* no copy would be pruned, and all would take long to compile */
#endif
#define AR_CONSTANT AR_INLINE
#define AR_OUTLINE static __attribute__((noinline, unused))
#define AR_UNROLL _Pragma("GCC unroll 16")
#endif

AR_INLINE int64_t ar_bits(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

AR_INLINE double ar_from_bits(int64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Integers that order magnitudes as numbers do, with NaN above infinity: a maximum of these
 * cannot lose a NaN. */
AR_INLINE int64_t ar_magnitude_key(double x) {
    return ar_bits(x) & INT64_MAX;
}

/* Integers that order signed numbers. The map is its own inverse. */
AR_INLINE int64_t ar_flip_negative(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

AR_INLINE int64_t ar_order_key(double x) {
    return ar_flip_negative(ar_bits(x));
}

AR_INLINE double ar_from_order_key(int64_t key) {
    return ar_from_bits(ar_flip_negative(key));
}

/* Of a word that is not 0. */
AR_INLINE int ar_first_set(unsigned word) {
#ifdef __CUDACC__
    return __ffs(word) - 1;
#else
    return __builtin_ctz(word);
#endif
}

AR_INLINE int64_t ar_larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

AR_INLINE int64_t ar_smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Returns what the word held before. */
AR_INLINE int64_t ar_add_atomically(int64_t *word, int64_t amount) {
#ifdef __CUDACC__
    return (int64_t)atomicAdd((unsigned long long *)word, (unsigned long long)amount);
#else
    return __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
#endif
}

/* Of a word that other threads may be changing. */
AR_INLINE int64_t ar_load_word(const int64_t *word) {
#ifdef __CUDACC__
    return *(const volatile int64_t *)word;
#else
    return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

/* Returns whether the word held `expected`, and so was replaced. */
AR_INLINE bool ar_replace_atomically(int64_t *word, int64_t expected, int64_t desired) {
#ifdef __CUDACC__
    return atomicCAS((unsigned long long *)word, expected, desired) == (unsigned long long)expected;
#else
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED);
#endif
}

/* Returns whether the word fell. */
AR_INLINE bool ar_lower_atomically(int64_t *word, int64_t value) {
#ifdef __CUDACC__
    return ar_load_word(word) > value && atomicMin((long long *)word, value) > value;
#else
    for (int64_t held; (held = ar_load_word(word)) > value;)
        if (ar_replace_atomically(word, held, value)) return true;
    return false;
#endif
}

/* For accumulators that GPU threads share, but of which each CPU thread has its own. */
AR_INLINE void ar_add_word(int64_t *word, int64_t amount) {
#ifdef __CUDACC__
    ar_add_atomically(word, amount);
#else
    *word += amount;
#endif
}

#endif

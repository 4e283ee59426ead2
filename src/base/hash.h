/* The hash of one item, of which a digest is the wrapping sum. */
#ifndef AR_BASE_HASH_H
#define AR_BASE_HASH_H

#include "base/real.h"

/* The finaliser of SplitMix64. */
AR_INLINE uint64_t ar_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

AR_INLINE uint64_t ar_digest_item(real x, int64_t index, bool integers) {
    ar_real_bits bits;
    memcpy(&bits, &x, sizeof x);
    return ar_mix(ar_mix((uint64_t)index + 1) + (!integers && x != x ? UINT64_MAX : bits));
}

#endif

/* Hashes: of one item, of which a digest is the wrapping sum; and for a table that threads share.
 */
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

/* An open table of keys that are not 0. It starts as zeros, has a power of two of slots, and then
 * a word that is set once it has no room. Gives the key's slot, which depends on the threads'
 * timing, or -1. `is_new` holds for one of the threads that bring a key. A slot changes only once,
 * so a cache that is out of date does no harm. */
AR_INLINE int ar_claim_slot(int64_t *keys, int slots, int64_t key, bool *is_new) {
    enum { MOST_PROBES = 256 };
    *is_new = false;
    const uint32_t first = (uint32_t)ar_mix(key);
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        const int slot = (int)((first + probe) & (slots - 1));
        if (keys[slot] == key) return slot;
        if (ar_load_word(keys + slots)) return -1;
        *is_new = !ar_load_word(keys + slot) && ar_replace_atomically(keys + slot, 0, key);
        if (*is_new || ar_load_word(keys + slot) == key) return slot;
    }
    ar_replace_atomically(keys + slots, 0, 1);
    return -1;
}

#endif

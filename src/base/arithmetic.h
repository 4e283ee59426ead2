/* Sums whose results show whether the compiler has kept to IEEE 754 and to the written order. */
#ifndef AR_BASE_ARITHMETIC_H
#define AR_BASE_ARITHMETIC_H

#include "base/array_kernels.h"
#include "base/real.h"

/* The operands come at run time, so that the compiler must generate each operation. Results are
 * compared as bits, about which it assumes nothing. */
AR_INLINE ar_arithmetic_fault ar_find_arithmetic_fault(ar_test_operands given) {
    const real zero = (real)given.zero, one = (real)given.one, three = (real)given.three;
    const real tiny = one * AR_EPSILON, large = three / AR_EPSILON / AR_EPSILON;
    const real seventh = three / 7, nan = zero / (real)given.zero_again;
    if (ar_bits((one + tiny) * (one - tiny) - one) != 0) return AR_CONTRACTS;
    if (ar_bits((one + large) - large) != 0) return AR_REASSOCIATES;
    if (ar_bits(seventh) != ar_bits((real)(3.0 / 7)) || ar_bits(three / 10) != ar_bits((real)0.3) ||
        ar_bits(ar_sqrt(three)) != ar_bits((real)1.7320508075688772))
        return AR_APPROXIMATES;
    if (ar_bits(one * AR_SMALLEST / (one + three) * (one + three)) == 0) return AR_FLUSHES;
    return nan != nan ? AR_SOUND : AR_IGNORES_NAN;
}

#endif

/* Properties of the order-free sums, on seeded random terms. */
#include "base/exact_sum.h"
#include "base/phase.h"
#include "base/random.h"
#include "norm/fixed_point.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum { TERMS = 2000 };

static double any_double(int seed, int index) {
    const ar_random draw = ar_draw(seed, AR_DRAW_VALUE, 0, index);
    return ldexp(2 * ar_uniform(draw, 0) - 1, (int)(draw.words[2] % 2098) - 1074);
}

static double sum_of(const double *terms, int count) {
    ar_sum sum = {0};
    ar_pair pair = {0, 0};
    for (int i = 0; i < count; i++)
        ar_pair_add(&pair, terms[i], &sum);
    ar_pair_flush(pair, &sum);
    return ar_sum_value(&sum);
}

static void terms_of_any_size_cancel_exactly(void **state) {
    (void)state;
    for (int seed = 0; seed < 200; seed++) {
        double terms[2 * TERMS + 1];
        for (int i = 0; i < TERMS; i++) {
            terms[i] = any_double(seed, i);
            terms[TERMS + 1 + i * 7 % TERMS] = -terms[i];
        }
        terms[TERMS] = any_double(seed, TERMS);
        assert_true(sum_of(terms, 2 * TERMS + 1) == terms[TERMS]);
    }
}

static void sums_match_wide_integers(void **state) {
    (void)state;
    for (int seed = 0; seed < 200; seed++) {
        double terms[TERMS];
        __int128 exact = 0;
        for (int i = 0; i < TERMS; i++) {
            const ar_random draw = ar_draw(seed, AR_DRAW_VALUE, 0, i);
            terms[i] = ldexp((int32_t)draw.words[0], (int)(draw.words[1] % 70));
            exact += (__int128)terms[i];
        }
        assert_true(sum_of(terms, TERMS) == (double)exact);
    }
}

static void infinities_and_nans_behave_as_in_ieee(void **state) {
    (void)state;
    assert_true(sum_of((double[]){1, INFINITY}, 2) == INFINITY);
    assert_true(sum_of((double[]){-DBL_MAX, -DBL_MAX}, 2) == -INFINITY);
    assert_true(sum_of((double[]){DBL_MAX, DBL_MAX, -DBL_MAX}, 3) == DBL_MAX);
    assert_true(isnan(sum_of((double[]){-INFINITY, INFINITY}, 2)));
    assert_true(isnan(sum_of((double[]){NAN, 1}, 2)));
}

static void fixed_point_totals_ignore_grouping(void **state) {
    (void)state;
    for (int seed = 0; seed < 200; seed++) {
        double terms[TERMS];
        ar_fixed_total singly = {{0}};
        ar_fixed together = {0, 0};
        for (int i = 0; i < TERMS; i++) {
            terms[i] = ldexp(ar_uniform(ar_draw(seed, AR_DRAW_VALUE, 0, i), 0), -1 - i % 80);
            ar_total_add(&singly, ar_fixed_term(terms[i]));
            ar_fixed_add(&together, ar_fixed_term(terms[i]));
        }
        assert_true(ar_total_value(singly) == ar_total_value(ar_widen(together)));
        assert_true(fabs(ar_total_value(singly) / sum_of(terms, TERMS) - 1) <= DBL_EPSILON);
    }
}

static void carries_keep_the_value(void **state) {
    (void)state;
    for (int seed = 0; seed < 200; seed++) {
        ar_sum sum = {0};
        for (int i = 20; i < 50; i++)
            sum.limbs[i] =
                ar_below(ar_draw(seed, AR_DRAW_VALUE, 0, i), INT64_C(1) << 62) - (INT64_C(1) << 61);
        const double before = ar_sum_value(&sum);
        ar_carry(&sum);
        assert_true(ar_sum_value(&sum) == before);
        for (int i = 0; i < AR_SUM_LIMBS; i++)
            assert_true(llabs(sum.limbs[i]) >> 37 == 0);
    }
}

static void digits_change_their_base_exactly(void **state) {
    (void)state;
    for (int seed = 0; seed < 2000; seed++) {
        const int bits = 40 + seed % 20;
        int64_t narrow[3], wide[2] = {0};
        __int128 value = 0;
        for (int i = 0; i < 3; i++) {
            narrow[i] =
                ar_below(ar_draw(seed, AR_DRAW_VALUE, 0, i), INT64_C(1) << 45) - (INT64_C(1) << 44);
            value += narrow[i] * ((__int128)1 << AR_LIMB_BITS * i);
        }
        ar_add_digits(wide, 2, bits, narrow, 3, AR_LIMB_BITS);
        assert_true(wide[0] >> bits == 0 && wide[0] + wide[1] * ((__int128)1 << bits) == value);
    }
}

static void modular_products_are_exact(void **state) {
    (void)state;
    for (int i = 0; i < 100000; i++) {
        const int64_t n = 1 + ar_below(ar_draw(0, AR_DRAW_VALUE, 0, i), INT64_C(1) << (1 + i % 45));
        const int64_t a = ar_below(ar_draw(0, AR_DRAW_VALUE, 1, i), n), b = n - 1 - a / 3;
        assert_int_equal(ar_multiply_mod(a, b, n), (int64_t)((__int128)a * b % n));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(terms_of_any_size_cancel_exactly),
                                       cmocka_unit_test(sums_match_wide_integers),
                                       cmocka_unit_test(infinities_and_nans_behave_as_in_ieee),
                                       cmocka_unit_test(fixed_point_totals_ignore_grouping),
                                       cmocka_unit_test(carries_keep_the_value),
                                       cmocka_unit_test(digits_change_their_base_exactly),
                                       cmocka_unit_test(modular_products_are_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

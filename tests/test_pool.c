/* The pool on a stand-in for a GPU, whose blocks it cuts into parts. */
#include "base/device.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum { SLOTS = 24, MB = 1 << 20 };
static int taken, released;

static void *allocate(ar_device *device, ar_space space, int64_t bytes) {
    (void)device, (void)space, taken++;
    return malloc(bytes);
}

static void release(ar_device *device, ar_space space, void *block) {
    (void)device, (void)space, released++;
    free(block);
}

static const ar_backend STAND_IN = {ANYRANK_DEVICE, .allocate = allocate, .release = release};

static void blocks_never_overlap_and_all_go_back(void **state) {
    (void)state;
    ar_device device = {.backend = &STAND_IN};
    char *starts[SLOTS] = {0};
    int64_t sizes[SLOTS] = {0};
    enum { STEPS = 2000 };
    for (int step = 0; step < STEPS; step++) {
        const ar_random draw = ar_draw(0, AR_DRAW_VALUE, 0, step);
        const int slot = (int)(draw.words[0] % SLOTS);
        ar_free(&device, starts[slot]);
        sizes[slot] = 1 + draw.words[1] % (MB << draw.words[2] % 9);
        starts[slot] = ar_allocate(&device, AR_BACKEND, sizes[slot], 1);
        assert_non_null(starts[slot]);
        for (int other = 0; other < SLOTS; other++)
            assert_true(other == slot || starts[other] + sizes[other] <= starts[slot] ||
                        starts[slot] + sizes[slot] <= starts[other]);
    }
    assert_in_range(taken, SLOTS, 3 * STEPS / 4);
    ar_pool_close(&device);
    assert_int_equal(released, taken);
    assert_int_equal(device.pool.idle_bytes + device.pool.idle_blocks + device.pool.used_bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_never_overlap_and_all_go_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

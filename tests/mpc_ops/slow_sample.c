/* Draws from vocabularies of real models' sizes. */
#include "mpc_ops/draws.h"
#include "support/testing.h"

static void a_long_tail_keeps_its_share(void **state) {
    (void)state;
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        check_draws(mode, with_long_tail(50000, 0.3, 0.7), 0.7, 0, 1, 400);
        check_draws(mode, with_long_tail(50000, 0.999, 1), 1, 50, 1, 200);
        /* So many weights must drop bits to fit their sum. */
        check_draws(mode, with_long_tail(300000, 0.5, 1), 1, 0, 1, 64);
        ref_release();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_tail_keeps_its_share)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How often a run calls a GPU's driver. Each call costs the host microseconds, and each wait may
 * leave it idle. */
#include "cuda/host_share.h"
#include "support/testing.h"

static void expect_at_most(const char *name, const int copies[3], const int waits[3]) {
    host_trial trial = {name, .on_gpu = true};
    host_trial_run(&trial);
    for (int p = 0; p < 3; p++) {
        assert_in_range(trial.calls[p].copies, 1, copies[p]);
        assert_in_range(trial.calls[p].waits, 1, waits[p]);
    }
}

/* Parties 0 and 1 have to wait for the GPU in each round, of which this has 66 and the next 7. */
static void a_training_step_of_lenet(void **state) {
    (void)state;
    expect_at_most("lenet-sgd", (int[]){224, 232, 132}, (int[]){72, 77, 17});
}

static void a_million_relus(void **state) {
    (void)state;
    expect_at_most("relu", (int[]){27, 27, 20}, (int[]){8, 8, 4});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_training_step_of_lenet),
                                       cmocka_unit_test(a_million_relus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

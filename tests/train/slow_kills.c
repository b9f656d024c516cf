/* A hundred kills at random moments, in five jobs. */
#include "train/job.h"

static void twenty_kills(void **state) {
    (void)state;
    static uint64_t seed;
    survive_kills(20, ++seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(twenty_kills), command_test(twenty_kills),
                                       command_test(twenty_kills), command_test(twenty_kills),
                                       command_test(twenty_kills)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

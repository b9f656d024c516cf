/* 50 random kills, resets and cuts. An argument gives another seed. */
#include <stdlib.h>

#include "chaos.h"

static uint64_t seed = 2;

static void clients_outlast_fifty_faults(void **state) {
    chaos(*state, 50, seed);
}

int main(int argc, char **argv) {
    if (argc > 1)
        seed = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {FLEET_TEST(clients_outlast_fifty_faults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

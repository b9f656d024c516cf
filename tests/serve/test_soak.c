/* The short form of slow_soak.c. */
#include "soak.h"

static void thousands_of_requests_leave_nothing_behind(void **state) {
    soak(*state, 10, 4000);
}

int main(void) {
    const struct CMUnitTest tests[] = {FLEET_TEST(thousands_of_requests_leave_nothing_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

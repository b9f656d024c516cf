/* 100,000 requests, with 500 clients connected. */
#include "soak.h"

static void a_long_service_leaves_nothing_behind(void **state) {
    soak(*state, 500, 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {FLEET_TEST(a_long_service_leaves_nothing_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

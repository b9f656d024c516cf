#include "mpc_ops/products.h"
#include "support/testing.h"

static void ten_million_products_have_no_outlier(void **state) {
    (void)state;
    check_large_products(40);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ten_million_products_have_no_outlier)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

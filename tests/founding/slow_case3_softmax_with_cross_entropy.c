/* Founding case 3 at its largest sizes. Without buffer reuse, the square one needs about 4 GB.
 * An argument chooses a test by name. */
#include "founding/entropy_case.h"
#include "support/testing.h"

static void long_rows_and_many_rows(void **state) {
    (void)state;
    for (int i = 0; i < ENTROPY_SPANS; i++)
        check_entropy(&(entropy_case){i % 3 ? 100 : 2000, i % 3 ? 2000 : 100, entropy_spans[i],
                                      .soft = i % 2, .dtype = i / 3 ? TRF_F64 : TRF_F32});
    check_entropy(&(entropy_case){100, 2000, (double[]){-30, 8}, .dtype = TRF_F32,
                                  .mode = TRF_SOFTMAX_UNSHIFTED});
}

static void square(void **state) {
    (void)state;
    check_entropy(&(entropy_case){2000, 2000, entropy_spans[0], .dtype = TRF_F32});
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(long_rows_and_many_rows),
                                       cmocka_unit_test(square)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every kernel of the CUDA back end, on the emulator or a GPU (support/devices.h), against the
 * reference that the CPU's kernels are held to and against the CPU itself. */
#include "cuda/job.h"
#include "support/devices.h"
#include "support/kernel_cases.h"
#include "support/testing.h"

#include <stdio.h>
#include <string.h>

/* The argument `large` adds cases and sizes that only a GPU does quickly, and a second names the
 * one test to run. `list` prints their names. */
static bool large;

static trf_device *open_gpu(trf_gpu_method method, int64_t scratch_bytes) {
    return test_gpu_device(test_gpu_driver(),
                           (trf_gpu_tuning){method, .scratch_bytes = scratch_bytes});
}

static void run_cases(trf_device *device, enum trf_kernel_kind kind, int cases) {
#ifdef __SANITIZE_ADDRESS__
    cases /= kind == TRF_KERNEL_CONTRACT ? 4 : 1; /* emulated products are slow here */
#endif
    test_kernels(device, kind, 40 + kind, large ? 5 * cases : cases);
    device->ops->close(device);
}

#define CASES(name, method, scratch_bytes, kind, cases)                                            \
    static void name(void **state) {                                                               \
        (void)state;                                                                               \
        run_cases(open_gpu(TRF_GPU_BY_##method, scratch_bytes), TRF_KERNEL_##kind, cases);         \
    }

CASES(chains, SHAPE, 0, CHAIN, 200)
CASES(scatters, SHAPE, 0, SCATTER, 100)
CASES(planes, SHAPE, 0, PLANES, 50)
CASES(row_sums, SHAPE, 0, SUM_ROWS, 30)
CASES(point_deals, SHAPE, 0, POINT_DEAL, 30)
CASES(point_expansions, SHAPE, 0, POINT_EXPAND, 30)
CASES(comparison_deals, SHAPE, 0, COMPARISON_DEAL, 20)
CASES(comparison_walks, SHAPE, 0, COMPARISON_WALK, 20)
CASES(contractions, SHAPE, 0, CONTRACT, 60)
CASES(contractions_by_sums, SUMS, 0, CONTRACT, 40)
CASES(contractions_by_tiles, TILES, 0, CONTRACT, 30)
CASES(contractions_by_limbs, LIMBS, 0, CONTRACT, 30)
CASES(contractions_by_limbs_in_many_passes, LIMBS, 100000, CONTRACT, 30)

static void compare_product(trf_device *gpu, int64_t rows, int64_t depth, int64_t columns) {
    trf_device *devices[] = {gpu, test_device_named("cpu", 0)};
    job jobs[2];
    for (int i = 0; i < 2; i++) {
        job_start_product(&jobs[i], devices[i], rows, depth, columns);
        job_launch(&jobs[i], 1);
    }
    assert_true(jobs_agree(&jobs[0], &jobs[1]));
    for (int i = 0; i < 2; i++) {
        job_end(&jobs[i]);
        devices[i]->ops->close(devices[i]);
    }
}

static void products_at_the_edges_of_tiles_and_cuts(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 1},    {32, 32, 32}, {33, 33, 33}, {64, 16, 64},
                                        {65, 17, 63}, {97, 5, 130}, {3, 8193, 2}, {1, 131, 9},
                                        {9, 1027, 1}, {5, 300, 6}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const int64_t *s = shapes[i];
        for (trf_gpu_method method = TRF_GPU_BY_SUMS; method <= TRF_GPU_BY_LIMBS; method++)
            compare_product(open_gpu(method, 0), s[0], s[1], s[2]);
        compare_product(open_gpu(TRF_GPU_BY_LIMBS, 1), s[0], s[1], s[2]);
    }
}

/* Every limb is -128, whose square is the largest product. Uncut, the last diagonal is 2^31. */
static void the_worst_limbs_do_not_overflow(void **state) {
    (void)state;
    enum { DEPTH = 16384 };
    const uint64_t word = 0x7f7f7f7f7f7f7f80;
    trf_device *device = open_gpu(TRF_GPU_BY_LIMBS, 0);
    job j;
    job_start_product(&j, device, 1, DEPTH, 1);
    for (size_t i = 0; i < j.count; i++)
        j.host[i] = word;
    job_upload(&j);
    job_launch(&j, 1);
    assert_int_equal(job_read(&j)[j.count - 1], DEPTH * word * word);
    job_end(&j);
    device->ops->close(device);
}

static void work_that_fills_a_gpu(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{1024, 1024, 1024}, {517, 20001, 301}, {300000, 147, 64},
                                        {20, 73728, 25},    {1, 768, 50257},   {1, 5000000, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        compare_product(open_gpu(TRF_GPU_BY_SHAPE, 0), shapes[i][0], shapes[i][1], shapes[i][2]);
    compare_product(open_gpu(TRF_GPU_BY_LIMBS, 1 << 22), 517, 20001, 301);
    compare_product(open_gpu(TRF_GPU_BY_TILES, 0), 1025, 1023, 1027);
}

int main(int count, char **arguments) {
    large = count > 1 && !strcmp(arguments[1], "large");
    if (!large)
        cmocka_set_skip_filter("work_that_fills_a_gpu");
    if (count > 2)
        cmocka_set_test_filter(arguments[2]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(chains),
                                       cmocka_unit_test(scatters),
                                       cmocka_unit_test(planes),
                                       cmocka_unit_test(row_sums),
                                       cmocka_unit_test(point_deals),
                                       cmocka_unit_test(comparison_deals),
                                       cmocka_unit_test(comparison_walks),
                                       cmocka_unit_test(point_expansions),
                                       cmocka_unit_test(contractions),
                                       cmocka_unit_test(contractions_by_sums),
                                       cmocka_unit_test(contractions_by_tiles),
                                       cmocka_unit_test(contractions_by_limbs),
                                       cmocka_unit_test(contractions_by_limbs_in_many_passes),
                                       cmocka_unit_test(products_at_the_edges_of_tiles_and_cuts),
                                       cmocka_unit_test(the_worst_limbs_do_not_overflow),
                                       cmocka_unit_test(work_that_fills_a_gpu)};
    if (count < 2 || strcmp(arguments[1], "list") != 0)
        return cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
        puts(tests[i].name);
    return 0;
}

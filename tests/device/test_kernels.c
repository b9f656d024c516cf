/* Every kernel against the reference, at each level that this processor has, with and without
 * threads. */
#include "support/kernel_cases.h"
#include "support/testing.h"

typedef struct setting {
    const char *name;
    trf_cpu_level level;
    int threads;
} setting;

typedef struct trf_contraction_axis axis;

static const setting *current;
static trf_device *device;

static void compare(enum trf_kernel_kind kind, int cases) {
    if (!device)
        skip();
    test_kernels(device, kind, 1000 * (uint64_t)current->threads, cases);
}

#define KIND_TEST(name, kind, cases)                                                               \
    static void name(void **state) {                                                               \
        (void)state;                                                                               \
        compare(kind, cases);                                                                      \
    }
KIND_TEST(chains, TRF_KERNEL_CHAIN, 200)
KIND_TEST(scatters, TRF_KERNEL_SCATTER, 100)
KIND_TEST(contractions, TRF_KERNEL_CONTRACT, 150)
KIND_TEST(planes, TRF_KERNEL_PLANES, 40)
KIND_TEST(row_sums, TRF_KERNEL_SUM_ROWS, 60)
KIND_TEST(point_deals, TRF_KERNEL_POINT_DEAL, 30)
KIND_TEST(point_expansions, TRF_KERNEL_POINT_EXPAND, 30)
KIND_TEST(comparison_deals, TRF_KERNEL_COMPARISON_DEAL, 20)
KIND_TEST(comparison_walks, TRF_KERNEL_COMPARISON_WALK, 20)

/* In all four layouts. */
static void matrix_product(int64_t batch, int64_t m, int64_t k, int64_t n) {
    for (int layout = 0; layout < 4; layout++) {
        bool a_turned = layout & 1, b_turned = layout & 2;
        trf_contraction x = {.rank = 4,
                             .axes = {{batch, m * k, k * n, m * n},
                                      {m, a_turned ? 1 : k, 0, n},
                                      {k, a_turned ? m : 1, b_turned ? 1 : n, 0},
                                      {n, 0, b_turned ? k : 1, 1}}};
        test_contraction(device, &x, (uint64_t)layout);
    }
}

static void matrix_products(void **state) {
    (void)state;
    if (!device)
        skip();
    /* Every shape of a partial tile. */
    for (int64_t m = 1; m <= 7; m++)
        for (int64_t n = 1; n <= 40; n += n < 5 ? 1 : 7) {
            matrix_product(1, m, 75, n);
            matrix_product(2, m + 36, 9, n + 32);
        }
    /* Every height of the packed tile, and every remainder of its steps along k. */
    for (int64_t m = 41; m <= 48; m++)
        matrix_product(1, m, m - 11, 33 + m % 2 * 8);
    /* Several blocks along each axis. */
    matrix_product(1, 45, 300, 210);
    matrix_product(1, 41, 530, 100);
    matrix_product(1, 1030, 20, 41);
    matrix_product(1, 3, 2100, 70);
    matrix_product(1, 2, 35, 9001);
    matrix_product(1, 70, 1100, 4);
    matrix_product(1500, 2, 3, 2);
    matrix_product(3, 1, 5003, 1);
    /* One row times a large matrix: rows shorter and longer than the prefetches' lead and than a
     * block, with ends that fill no line. */
    matrix_product(2, 1, 1030, 67);
    matrix_product(1, 1, 50, 1024);
    matrix_product(1, 1, 6, 9003);
    /* Nothing to sum, and nothing to write. */
    matrix_product(2, 5, 0, 9);
    test_contraction(device, &(trf_contraction){.rank = 2, .axes = {{0, 4, 0, 1}, {4, 1, 1, 0}}},
                     0);
}

/* NCHW, and the gradient of its weights. */
static void convolution(int64_t groups, int64_t in, int64_t out, int64_t side, int64_t window,
                        int64_t stride) {
    int64_t result = (side - window) / stride + 1, image = side * side, map = result * result;
    int64_t filter = window * window;
    trf_contraction x = {.rank = 8,
                         .axes = {{2, groups * in * image, 0, groups * out * map},
                                  {groups, in * image, out * in * filter, out * map},
                                  {out, 0, in * filter, map},
                                  {result, stride * side, 0, result},
                                  {result, stride, 0, 1},
                                  {in, image, filter, 0},
                                  {window, side, window, 0},
                                  {window, 1, 1, 0}}};
    test_contraction(device, &x, 1);
    for (axis *a = x.axes; a < x.axes + x.rank; a++)
        *a = (axis){a->size, a->a, a->c, a->b};
    test_contraction(device, &x, 2);
}

static void convolutions(void **state) {
    (void)state;
    if (!device)
        skip();
    convolution(1, 1, 20, 28, 5, 1);
    convolution(1, 12, 50, 12, 5, 1);
    convolution(1, 3, 40, 33, 7, 2);
    convolution(1, 32, 35, 9, 3, 1);
    convolution(1, 24, 40, 14, 1, 2);
    convolution(16, 1, 1, 16, 3, 1);
    convolution(5, 1, 2, 29, 3, 2);
}

/* Lines of every length up to two of the widest vectors, and images of several blocks. */
static void depthwise_convolutions(void **state) {
    (void)state;
    if (!device)
        skip();
    for (int64_t stride = 1; stride <= 2; stride++) {
        for (int64_t result = 2; result <= 17; result++)
            convolution(3, 1, 1, (result - 1) * stride + 3, 3, stride);
        convolution(18, 1, 1, 13, 7, stride);
        convolution(2, 1, 1, 69 * stride, 2, stride);
    }
}

/* Each place in a window, summed over all windows with a coefficient for each. */
static void window_sums(void **state) {
    (void)state;
    if (!device)
        skip();
    static const int64_t results[] = {3, 4, 5, 8, 14, 33};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        for (int64_t stride = 1; stride <= 2; stride++) {
            int64_t result = results[i], side = (result - 1) * stride + 3, image = side * side;
            trf_contraction x = {.rank = 6,
                                 .axes = {{2, 5 * image, result * result, 0},
                                          {result, stride * side, result, 0},
                                          {result, stride, 1, 0},
                                          {5, image, 0, 9},
                                          {3, side, 0, 3},
                                          {3, 1, 0, 1}}};
            test_contraction(device, &x, i);
        }
}

static int open_device(void **state) {
    (void)state;
    trf_status status = trf_cpu_open(current->level, current->threads, &device, NULL);
    return status != TRF_OK && (status != TRF_ERROR_DEVICE || current->level == TRF_CPU_PORTABLE);
}

static int close_device(void **state) {
    (void)state;
    if (device)
        device->ops->close(device);
    return 0;
}

int main(void) {
    static const setting settings[] = {
        {"portable", TRF_CPU_PORTABLE, 1},
        {"portable, threads", TRF_CPU_PORTABLE, 3},
        {"avx2", TRF_CPU_AVX2, 1},
        {"avx2, threads", TRF_CPU_AVX2, 3},
        {"best", TRF_CPU_BEST, 1},
        {"avx512", TRF_CPU_AVX512, 1},
        {"avx512, threads", TRF_CPU_AVX512, 3},
        {"ifma", TRF_CPU_IFMA, 1},
        {"ifma, threads", TRF_CPU_IFMA, 3},
    };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains),           cmocka_unit_test(scatters),
        cmocka_unit_test(contractions),     cmocka_unit_test(matrix_products),
        cmocka_unit_test(convolutions),     cmocka_unit_test(depthwise_convolutions),
        cmocka_unit_test(window_sums),      cmocka_unit_test(planes),
        cmocka_unit_test(row_sums),         cmocka_unit_test(point_deals),
        cmocka_unit_test(comparison_deals), cmocka_unit_test(comparison_walks),
        cmocka_unit_test(point_expansions),
    };
    int failures = 0;
    for (current = settings; current < settings + sizeof settings / sizeof *settings; current++)
        failures += cmocka_run_group_tests_name(current->name, tests, open_device, close_device);
    return failures != 0;
}

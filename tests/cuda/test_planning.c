/* Launch planning and index arithmetic at sizes too large to run here. */
#include "device/cuda/program.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#define TRF_BODY static inline
#define TRF_ROLLED
#include "device/cuda/bodies/common.h"

#define GIGABYTE ((int64_t)1 << 30)

static trf_gpu_program new_program(trf_error *error) {
    return (trf_gpu_program){{.scratch_bytes = GIGABYTE}, 132, .error = error};
}

static void free_program(trf_gpu_program *program) {
    free(program->steps.items);
    free(program->tables.items);
}

static void add_product(trf_gpu_program *program, int64_t batches, int64_t m, int64_t k,
                        int64_t n) {
    trf_contraction shape = {
        4, .axes = {{batches, m * k, k * n, m * n}, {m, k, 0, n}, {k, 1, n, 0}, {n, 0, 1, 1}}};
    trf_gpu_add_contract(program, &(trf_contract){.contraction = &shape});
    assert_int_equal(program->error->status, TRF_OK);
}

static int64_t position_by_division(const trf_view *view, int64_t step) {
    int64_t position = view->offset;
    for (int64_t i = view->rank - 1; i >= 0; step /= view->axes[i--].size)
        position += step % view->axes[i].size * view->axes[i].stride;
    return position;
}

static void walks_are_exact_up_to_their_limit(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        trf_view view = {.offset = 12345};
        int64_t room = TRF_MAX_ELEMENTS, rank = 2 + round % 4;
        for (int64_t i = rank - 1; i >= 0; i--) {
            uint64_t most = ((uint64_t)room - 1) / ((uint64_t)1 << test_word(&seed) % 32) + 1;
            view.axes[i].size = i ? 1 + (int64_t)(test_word(&seed) % most) : room;
            view.axes[i].stride = (int64_t)(test_word(&seed) % 2001) - 1000;
            room /= view.axes[i].size;
        }
        view.rank = rank;
        trf_error error = {0};
        trf_gpu_program program = new_program(&error);
        trf_gpu_walk walk = trf_gpu_add_walk(&program, &view);
        assert_int_equal(error.status, TRF_OK);
        trf_gpu_launch launch = {.tables = program.tables.items};
        int64_t count = trf_view_count(&view), inner = view.axes[rank - 1].size;
        int64_t steps[] = {0, count - 1, count - inner, count > inner ? count - inner - 1 : 0,
                           (int64_t)(test_word(&seed) % (uint64_t)count)};
        for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
            assert_int_equal(trf_walk_position(&launch, &walk, steps[i]),
                             position_by_division(&view, steps[i]));
        free_program(&program);
    }
}

static void a_longer_walk_is_refused(void **state) {
    (void)state;
    trf_error error = {0};
    trf_gpu_program program = new_program(&error);
    (void)trf_gpu_add_walk(&program, &(trf_view){2, 0, {{65537, 0}, {65536, 1}}});
    assert_int_equal(error.status, TRF_ERROR_INPUT);
    assert_non_null(strstr(error.message, "2^32"));
    free_program(&program);
}

static void shapes_get_the_kernel_that_suits_them(void **state) {
    (void)state;
    static const struct {
        int64_t batches, m, k, n;
        size_t steps;
        trf_gpu_kernel last;
    } cases[] = {
        {1, 4096, 4096, 4096, 11, trf_gpu_kernel_combine}, /* two splits, 8 GEMMs, one pass */
        {1, 128, 768, 3072, 11, trf_gpu_kernel_combine},
        {12, 128, 64, 128, 2, trf_gpu_kernel_tiles},
        {1, 73728, 25, 20, 1, trf_gpu_kernel_tiles},
        {1, 20, 73728, 25, 2, trf_gpu_kernel_tiles}, /* cut, so zeroed first */
        {1, 1, 768, 50257, 1, trf_gpu_kernel_sums},
        {1, 50257, 768, 3, 1, trf_gpu_kernel_thin},
        {1, 1, 5000000, 1, 2, trf_gpu_kernel_sums},
        {1 << 20, 1, 9, 1, 1, trf_gpu_kernel_sums}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_error error = {0};
        trf_gpu_program program = new_program(&error);
        add_product(&program, cases[i].batches, cases[i].m, cases[i].k, cases[i].n);
        const trf_gpu_step *first = program.steps.items;
        size_t steps = program.steps.count;
        if (first->kind == TRF_GPU_CHOICE)
            steps = first++->choice.by_limbs;
        assert_int_equal(steps, cases[i].steps);
        assert_int_equal(first[steps - 1].launch.kernel, cases[i].last);
        free_program(&program);
    }
}

static int64_t end_of(struct trf_gpu_matrices m, int count, int columns, int rows, int bytes) {
    return m.at + ((count - 1) * m.stride + (int64_t)(columns - 1) * m.leading + rows) * bytes;
}

/* The GEMMs of a product must do at least its 36 byte products, inside the scratch memory. */
static void huge_products_stay_within_every_limit(void **state) {
    (void)state;
    static const int64_t shapes[][4] = {{1, 65536, 65536, 65536}, {1, 32, 1 << 27, 32},
                                        {1, 1 << 26, 64, 64},     {1, 64, 64, 1 << 26},
                                        {1 << 21, 32, 64, 32},    {7, 5001, 9001, 3001}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const int64_t *s = shapes[i];
        trf_error error = {0};
        trf_gpu_program program = new_program(&error);
        add_product(&program, s[0], s[1], s[2], s[3]);
        assert_in_range(program.scratch_bytes, 1, GIGABYTE);
        int64_t products = 0, least = 36 * s[0] * s[1] * s[2] * s[3];
        for (size_t j = 0; j < program.steps.count; j++) {
            const trf_gpu_gemm *g = &program.steps.items[j].gemm;
            if (program.steps.items[j].kind != TRF_GPU_GEMM)
                continue;
            assert_in_range(g->count, 1, 65535);
            assert_in_range(g->n, 1, 65536);
            assert_in_range(g->k, 1, INT32_MAX / (128 * 128));
            assert_true(end_of(g->b, g->count, g->n, g->k, 1) <= g->a.at);
            assert_true(end_of(g->a, g->count, g->m, g->k, 1) <= g->c.at);
            assert_true(end_of(g->c, g->count, g->n, g->m, 4) <= program.scratch_bytes);
            products += (int64_t)g->count * g->m * g->n * g->k;
        }
        assert_in_range(products, least, least + least / 20);
        free_program(&program);
    }
}

static void narrow_products_take_fewer_byte_products(void **state) {
    (void)state;
    enum { SIDE = 1024 };
    static const struct {
        uint32_t bits;
        int64_t products;
    } cases[] = {{0, 36}, {64, 36}, {49, 28}, {48, 21}, {32, 10}, {1, 1}};
    trf_contraction shape = {3,
                             .axes = {{SIDE, SIDE, 0, SIDE}, {SIDE, 1, SIDE, 0}, {SIDE, 0, 1, 1}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_error error = {0};
        trf_gpu_program program = new_program(&error);
        trf_gpu_add_contract(&program,
                             &(trf_contract){.contraction = &shape, .bits = cases[i].bits});
        int64_t depth = 0;
        for (size_t j = 0; j < program.steps.count; j++)
            if (program.steps.items[j].kind == TRF_GPU_GEMM)
                depth += program.steps.items[j].gemm.k;
        assert_int_equal(depth, cases[i].products * SIDE);
        free_program(&program);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(walks_are_exact_up_to_their_limit),
                                       cmocka_unit_test(a_longer_walk_is_refused),
                                       cmocka_unit_test(shapes_get_the_kernel_that_suits_them),
                                       cmocka_unit_test(narrow_products_take_fewer_byte_products),
                                       cmocka_unit_test(huge_products_stay_within_every_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

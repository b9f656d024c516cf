/* The real driver on the mock runtime, with a cuBLAS that is absent, elsewhere, or unwilling. */
#include "cuda/job.h"
#include "cuda/programs/mock_runtime.h"
#include "runtime/party.h"
#include "support/devices.h"
#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The limbs of a shallow product make GEMMs of at most MOCK_DEPTH. Those of a deep one pass it
 * halfway, and those of a cut one are batches of two. */
enum { SHALLOW = 32, DEEP = 64, CUT = 8193, SIDE = 3 };

typedef struct warnings {
    int count;
    char text[1024];
} warnings;

static void collect(void *user, const char *text) {
    warnings *seen = user;
    seen->count++;
    (void)snprintf(seen->text, sizeof seen->text, "%s", text);
}

static int install_cublas(void **state) {
    (void)state;
    return unsetenv("MOCK_NO_CUBLAS");
}

static void hide_cublas(void) {
    assert_int_equal(setenv("MOCK_NO_CUBLAS", "1", 1), 0);
}

static trf_device *open_gpu(mock_settings settings, warnings *seen) {
    mock_cublas = settings;
    trf_device *gpu =
        test_gpu_device(test_gpu_driver(), (trf_gpu_tuning){.method = TRF_GPU_BY_LIMBS});
    gpu->warn = seen ? collect : NULL;
    gpu->user = seen;
    return gpu;
}

/* Compares a launch, and then a graph, with the CPU. Returns the GEMMs that cuBLAS took in the
 * first.
 */
static int gemms_of(trf_device *gpu, int64_t side, int64_t depth) {
    trf_device *cpu = test_device_named("cpu", 0);
    job jobs[2];
    job_start_product(&jobs[0], cpu, side, depth, side);
    job_start_product(&jobs[1], gpu, side, depth, side);
    job_launch(&jobs[0], 0);
    mock_gemms = 0;
    int gemms = 0;
    for (int run = 0; run < 2; run++) {
        memset(jobs[1].host + 2 * side * depth, 0x77, (size_t)(side * side) * 8);
        job_upload(&jobs[1]);
        job_launch(&jobs[1], 0);
        assert_true(jobs_agree(&jobs[0], &jobs[1]));
        gemms = run ? gemms : mock_gemms;
    }
    job_end(&jobs[0]);
    job_end(&jobs[1]);
    cpu->ops->close(cpu);
    return gemms;
}

static void assert_product_fails(trf_device *gpu, int64_t side, int64_t depth, const char *words) {
    job j;
    trf_error error = {0};
    job_start_product(&j, gpu, side, depth, side);
    assert_int_equal(gpu->ops->launch(gpu, j.batch, 0, &error), TRF_ERROR_DEVICE);
    assert_non_null(strstr(error.message, words));
    job_end(&j);
}

static void a_refused_batch_is_done_as_single_gemms(void **state) {
    (void)state;
    for (int refuses = 0; refuses < 2; refuses++) {
        warnings seen = {0};
        trf_device *gpu = open_gpu((mock_settings){.refuses = refuses}, &seen);
        assert_int_equal(gemms_of(gpu, SIDE, CUT), refuses == MOCK_BATCHES ? 16 : 8);
        assert_int_equal(seen.count, 0);
        gpu->ops->close(gpu);
    }
}

static void only_a_refused_product_takes_the_64_bit_kernel(void **state) {
    (void)state;
    warnings seen = {0};
    trf_device *gpu = open_gpu((mock_settings){.refuses = MOCK_DEEP_PRODUCTS}, &seen);
    assert_int_equal(gemms_of(gpu, SIDE, DEEP), 4);
    assert_int_equal(gemms_of(gpu, SIDE, CUT), 0);
    assert_int_equal(gemms_of(gpu, SIDE, SHALLOW), 8);
    assert_int_equal(seen.count, 1);
    assert_non_null(strstr(seen.text, "64-bit kernel"));
    assert_non_null(strstr(seen.text, "M = 32, N = 32 and K = 320"));
    gpu->ops->close(gpu);
}

static void without_cublas_all_products_take_it(void **state) {
    (void)state;
    warnings seen = {0};
    hide_cublas();
    trf_device *gpu = open_gpu((mock_settings){0}, &seen);
    assert_int_equal(gemms_of(gpu, SIDE, SHALLOW) + gemms_of(gpu, SIDE, DEEP), 0);
    assert_int_equal(seen.count, 1);
    assert_non_null(strstr(seen.text, "--cublas"));
    gpu->ops->close(gpu);
}

static void nothing_falls_back_unheard_or_after_a_fault(void **state) {
    (void)state;
    warnings seen = {0};
    trf_device *gpu = open_gpu((mock_settings){.refuses = MOCK_DEEP_PRODUCTS}, NULL);
    assert_product_fails(gpu, SIDE, DEEP, "K = 320");
    gpu->ops->close(gpu);
    gpu = open_gpu((mock_settings){.fails = true}, &seen);
    assert_product_fails(gpu, SIDE, DEEP, "cuBLAS could not multiply");
    assert_int_equal(seen.count, 0);
    gpu->ops->close(gpu);
}

static trf_party *open_party(const char *cublas, warnings *seen) {
    char path[sizeof MOCK_CUBLAS_PATH] = "";
    (void)snprintf(path, sizeof path, "%s", cublas ? cublas : "");
    trf_party *party =
        trf_party_plain(TRF_OPTIONS(.device = TRF_DEVICE_CUDA, .cublas = cublas ? path : NULL,
                                    .warn = collect, .user = seen),
                        NULL);
    assert_non_null(party);
    explicit_bzero(path, sizeof path); /* the party has a copy */
    return party;
}

static void an_option_names_the_library_which_loads_at_the_first_gemm(void **state) {
    (void)state;
    enum { LARGE = 256, LARGE_DEPTH = 1024 }; /* the least that goes to the tensor cores */
    hide_cublas();
    mock_cublas = (mock_settings){.fails = true};
    warnings seen = {0};
    trf_party *party = open_party("/wrong/libcublas.so", &seen);
    assert_int_equal(gemms_of(party->device, SIDE, DEEP), 0);
    assert_product_fails(party->device, LARGE, LARGE_DEPTH, "cannot load cuBLAS: /wrong/libcublas");
    trf_party_free(party);

    party = open_party(MOCK_CUBLAS_PATH, &seen);
    assert_product_fails(party->device, LARGE, LARGE_DEPTH, "mock failure");
    trf_party_free(party);
    assert_int_equal(seen.count, 0);

    party = open_party(NULL, &seen);
    assert_int_equal(gemms_of(party->device, LARGE, LARGE_DEPTH), 0);
    trf_party_free(party);
    assert_int_equal(seen.count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_batch_is_done_as_single_gemms),
        cmocka_unit_test(only_a_refused_product_takes_the_64_bit_kernel),
        cmocka_unit_test_teardown(without_cublas_all_products_take_it, install_cublas),
        cmocka_unit_test(nothing_falls_back_unheard_or_after_a_fault),
        cmocka_unit_test_teardown(an_option_names_the_library_which_loads_at_the_first_gemm,
                                  install_cublas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

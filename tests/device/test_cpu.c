/* The CPU device around its kernels: opening, memory, batches and the ceiling. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cpu/ceiling.h"
#include "support/testing.h"

static int open_device(void **state) {
    trf_device *device;
    trf_status status = trf_cpu_open(TRF_CPU_BEST, 3, &device, NULL);
    *state = device;
    return status != TRF_OK;
}

static int close_device(void **state) {
    trf_device *device = *state;
    device->ops->close(device);
    return 0;
}

static void bad_settings_are_refused(void **state) {
    (void)state;
    trf_device *device;
    trf_error error = {0};
    assert_int_equal(trf_cpu_open(TRF_CPU_BEST, 0, &device, &error), TRF_ERROR_INPUT);
    assert_non_null(strstr(error.message, "threads"));
    assert_int_equal(trf_cpu_open(TRF_CPU_BEST, 1 << 20, &device, NULL), TRF_ERROR_INPUT);
    assert_int_equal(trf_cpu_open((trf_cpu_level)9, 1, &device, NULL), TRF_ERROR_DEVICE);
    assert_null(device);
}

/* Whether the kernel lists `flag` for the mapping that holds `address`. */
static bool mapping_has(const void *address, const char *flag) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    assert_non_null(maps);
    char line[1024];
    bool inside = false, found = false;
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        uintmax_t start = strtoumax(line, &rest, 16);
        if (*rest == '-')
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoumax(rest + 1, NULL, 16);
        else if (inside && !strncmp(line, "VmFlags:", 8))
            found = strstr(line, flag);
    }
    fclose(maps);
    return found;
}

static void memory_is_aligned_and_left_out_of_core_dumps(void **state) {
    trf_device *device = *state;
    const size_t sizes[] = {0, 8, 4097, (2 << 20) - 8, 2 << 20, (5 << 20) + 8};
    assert_false(mapping_has(device, " dd"));
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        uint64_t *memory;
        assert_int_equal(device->ops->allocate(device, sizes[i], &memory, NULL), TRF_OK);
        assert_int_equal((uintptr_t)memory % (sizes[i] < 2 << 20 ? 64 : 2 << 20), 0);
        assert_true(mapping_has(memory, " dd"));
        memset(memory, 1, sizes[i]);
        device->ops->release(device, memory, sizes[i]);
    }
    device->ops->release(device, NULL, 64);
}

static void too_much_memory_is_an_error(void **state) {
    trf_device *device = *state;
    for (size_t bytes = SIZE_MAX; bytes > SIZE_MAX / 8; bytes /= 2) {
        uint64_t *memory;
        trf_error error = {0};
        assert_int_equal(device->ops->allocate(device, bytes, &memory, &error), TRF_ERROR_MEMORY);
        assert_null(memory);
        assert_non_null(strstr(error.message, "bytes are needed"));
    }
}

/* The second kernel reads all that the threads of the first wrote, launch after launch. */
static void batches_run_in_order_and_follow_the_run_number(void **state) {
    enum { COUNT = 400001, LAUNCHES = 20 };
    trf_device *device = *state;
    const uint8_t keys[TRF_RANDOM_KEYS][16] = {{0}};
    uint64_t *words = test_malloc(COUNT * sizeof *words), total = 0, totals[LAUNCHES];
    trf_instruction draw = {.op = TRF_OP_RANDOM, .dst = {.kind = TRF_SLOT_MEMORY, .memory = words}};
    trf_view all = {.rank = 1, .axes = {{COUNT, 0}}};
    struct trf_scatter_part part = {words, &all};
    trf_kernel kernels[] = {{.kind = TRF_KERNEL_CHAIN, .chain = {COUNT, 1, 0, &draw}},
                            {.kind = TRF_KERNEL_CHAIN, .chain = {0, 1, 0, &draw}},
                            {.kind = TRF_KERNEL_SCATTER, .scatter = {&total, 1, 1, &part}}};
    trf_kernel_list *batch;
    assert_int_equal(device->ops->set_keys(device, keys, NULL), TRF_OK);
    assert_int_equal(device->ops->prepare(device, kernels, 3, &batch, NULL), TRF_OK);
    for (uint64_t i = 0; i < LAUNCHES; i++) {
        assert_int_equal(device->ops->launch(device, batch, i % 2, NULL), TRF_OK);
        totals[i] = total;
        for (int j = 0; j < COUNT; j++)
            total -= words[j];
        assert_int_equal(total, 0);
        assert_int_equal(totals[i], totals[i % 2]);
        /* AES-128 of the zero block under the zero key. */
        assert_int_equal(
            !memcmp(words, "\x66\xe9\x4b\xd4\xef\x8a\x2c\x3b\x88\x4c\xfa\x59\xca\x34\x2b\x2e", 16),
            i % 2 == 0);
    }
    device->ops->discard(device, batch);
    device->ops->discard(device, NULL);
    test_free(words);
}

static void the_ceiling_is_a_rate(void **state) {
    (void)state;
    double rate = 0;
    assert_int_equal(trf_cpu_ceiling(TRF_CPU_PORTABLE, &rate, NULL), TRF_OK);
    assert_true(rate > 0 && isfinite(rate));
    assert_int_equal(trf_cpu_ceiling((trf_cpu_level)9, &rate, NULL), TRF_ERROR_DEVICE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_settings_are_refused),
        cmocka_unit_test(memory_is_aligned_and_left_out_of_core_dumps),
        cmocka_unit_test(too_much_memory_is_an_error),
        cmocka_unit_test(batches_run_in_order_and_follow_the_run_number),
        cmocka_unit_test(the_ceiling_is_a_rate),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}

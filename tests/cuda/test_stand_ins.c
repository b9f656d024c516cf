/* The stand-ins for a GPU must catch what they are there to catch. */
#include "cuda/job.h"
#include "support/devices.h"
#include "support/emulated_gpu.h"
#include "support/testing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void nothing_happens_before_wait(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        trf_device *device = test_device_named("opaque,emulated", i);
        job j;
        job_start(&j, device, 2, 1);
        j.host[0] = 1;
        assert_int_equal(device->ops->upload(device, j.words, j.host, 8, NULL), TRF_OK);
        assert_int_equal(device->ops->download(device, j.host + 1, j.words, 8, NULL), TRF_OK);
        j.host[0] = 2;
        assert_int_not_equal(j.host[1], 2);
        job_wait(&j);
        assert_int_equal(j.host[1], 2);
        job_end(&j);
        device->ops->close(device);
    }
}

static void a_mark_leaves_later_copies_undone(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        trf_device *device = test_device_named("opaque,emulated", i);
        job j;
        job_start(&j, device, 2, 1);
        j.host[0] = j.host[1] = 0;
        for (int mark = 0; mark < 2; mark++) {
            assert_int_equal(device->ops->download(device, j.host + mark, j.words, 8, NULL),
                             TRF_OK);
            assert_int_equal(device->ops->set_mark(device, mark, NULL), TRF_OK);
        }
        assert_int_equal(device->ops->wait_for_mark(device, 0, NULL), TRF_OK);
        assert_true(j.host[0] && !j.host[1]);
        job_end(&j);
        device->ops->close(device);
    }
}

static void a_stream_waits_for_the_other_only_if_it_follows(void **state) {
    (void)state;
    trf_gpu_driver *driver = emulated_gpu_new();
    trf_device *device = test_gpu_device(driver, (trf_gpu_tuning){0});
    job j;
    job_start(&j, device, 1, 1);
    j.host[0] = 0;
    driver->stream = 1;
    assert_int_equal(driver->ops->copy(driver, TRF_GPU_DOWN, j.host, j.words, 8, NULL), TRF_OK);
    driver->stream = 0;
    job_wait(&j);
    assert_int_equal(j.host[0], 0);
    assert_int_equal(driver->ops->follow(driver, NULL), TRF_OK);
    job_wait(&j);
    assert_int_not_equal(j.host[0], 0);
    job_end(&j);
    device->ops->close(device);
}

static void opaque_pointers_lead_nowhere(void **state) {
    (void)state;
    trf_device *device = test_device_named("opaque", 0);
    job j;
    job_start(&j, device, 1, 1);
    /* A system call reports the fault that would end the program. Sanitizers wrap write(). */
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(syscall(SYS_write, ends[1], j.host, 8), 8);
    assert_int_equal(syscall(SYS_write, ends[1], j.words, 8), -1);
    assert_int_equal(errno, EFAULT);
    close(ends[0]);
    close(ends[1]);
    job_end(&j);
    device->ops->close(device);
}

static void the_int8_gemm_keeps_the_rules_of_cublas(void **state) {
    (void)state;
    enum { K = 1 << 17 }; /* as many products of -128 and -128 as make 2^31 */
    char *scratch = aligned_alloc(256, 4 * K + 256);
    assert_non_null(scratch);
    memset(scratch, -128, 4 * K);
    const trf_gpu_gemm fits = {4, 1, K - 4, 1, {0, 0, K}, {0, 0, K}, {4 * K, 4, 4}};
    assert_null(emulate_gemm(&fits, scratch));
    assert_int_equal(((int32_t *)scratch)[K], (K - 4) << 14);

    trf_gpu_gemm bad[] = {fits, fits, fits, fits, fits};
    bad[0].k = K;
    bad[1].b.at = 4;
    bad[2].a.leading = K - 2;
    bad[3].m = 3;
    bad[4].n = 65537;
    const char *words[] = {"overflows", "misaligned", "misaligned", "multiples of 4", "65,536"};
    for (int i = 0; i < 5; i++)
        assert_non_null(strstr(emulate_gemm(&bad[i], scratch), words[i]));
    free(scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_happens_before_wait),
        cmocka_unit_test(a_mark_leaves_later_copies_undone),
        cmocka_unit_test(a_stream_waits_for_the_other_only_if_it_follows),
        cmocka_unit_test(opaque_pointers_lead_nowhere),
        cmocka_unit_test(the_int8_gemm_keeps_the_rules_of_cublas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

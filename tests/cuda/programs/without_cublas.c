/* The real driver on the mock runtime, on a host that has no cuBLAS. */
#include "cuda/job.h"
#include "support/devices.h"
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

static trf_status multiply(trf_gpu_method method, trf_error *error) {
    trf_gpu_driver *driver;
    assert_int_equal(trf_nvidia_open(&driver, NULL), TRF_OK);
    trf_device *device = test_gpu_device(driver, (trf_gpu_tuning){.method = method});
    job j;
    job_start_product(&j, device, 4, 4, 4);
    trf_status status = device->ops->launch(device, j.batch, 0, error);
    job_end(&j);
    device->ops->close(device);
    return status;
}

static void only_the_tensor_cores_need_cublas(void **state) {
    (void)state;
    assert_int_equal(setenv("MOCK_CUBLAS", "/missing/libcublas.so", 1), 0);
    trf_error error = {0};
    assert_int_equal(multiply(TRF_GPU_BY_TILES, &error), TRF_OK);
    assert_int_equal(multiply(TRF_GPU_BY_LIMBS, &error), TRF_ERROR_DEVICE);
    assert_non_null(strstr(error.message, "cannot load cuBLAS: /missing/libcublas.so"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_tensor_cores_need_cublas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

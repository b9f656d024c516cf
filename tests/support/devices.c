#include "support/devices.h"

#include "support/emulated_gpu.h"
#include "support/ledger.h"
#include "support/opaque_device.h"
#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE "TREFOIL_TEST_DEVICE"

static trf_gpu_driver *real_driver(void) {
    trf_gpu_driver *driver;
    trf_error error = {0};
    if (trf_nvidia_open(NULL, &driver, &error) == TRF_ERROR_DEVICE) {
        printf("Skipped: %s\n", error.message);
        (void)fflush(stdout);
        _exit(TEST_SKIPPED); /* a leak check at exit would turn the skip into a failure */
    }
    require(driver, error.message);
    return driver;
}

const char *test_gpu_name(void) {
    const char *names = getenv(VARIABLE);
    return names && strstr(names, "cuda") ? "cuda" : "emulated";
}

trf_gpu_driver *test_gpu_driver(void) {
    return strcmp(test_gpu_name(), "cuda") ? emulated_gpu_new() : real_driver();
}

trf_device *test_gpu_device(trf_gpu_driver *driver, trf_gpu_tuning tuning) {
    trf_device *device;
    trf_error error = {0};
    require(!trf_gpu_open(driver, tuning, &device, &error), error.message);
    return device;
}

static bool starts_with_name(const char *names, const char *name) {
    return strcspn(names, ",") == strlen(name) && !strncmp(names, name, strlen(name));
}

trf_device *test_device_named(const char *names, int party) {
    const char *name = names;
    for (int i = 0; i < party; i++)
        name = strchr(name, ',') ? strchr(name, ',') + 1 : names;
    const trf_gpu_tuning tuning = {.slice = TEST_GPU_SLICE};
    if (starts_with_name(name, "cuda"))
        return test_gpu_device(real_driver(), tuning);
    if (starts_with_name(name, "emulated"))
        return test_gpu_device(emulated_gpu_new(), tuning);
    trf_device *cpu;
    trf_error error = {0};
    require(!trf_cpu_open(TRF_CPU_BEST, 1, &cpu, &error), error.message);
    if (starts_with_name(name, "opaque"))
        return opaque_device_new(cpu);
    require(starts_with_name(name, "cpu"), VARIABLE " names cpu, opaque, emulated or cuda");
    return cpu;
}

trf_device *test_device(int party) {
    const char *names = getenv(VARIABLE);
    return names ? test_device_named(names, party) : NULL;
}

/* The devices that tests can run on, chosen by the environment variable TREFOIL_TEST_DEVICE:
 *
 *   cpu        the CPU
 *   opaque     the CPU behind memory that the host cannot touch (opaque_device.h)
 *   emulated   the CUDA back end on the host (emulated_gpu.h)
 *   cuda       a real GPU; without one the program ends as skipped
 *
 * Names joined by commas, such as cpu,cuda,cuda, give each party its own. */
#ifndef TESTS_SUPPORT_DEVICES_H
#define TESTS_SUPPORT_DEVICES_H

#include "device/cuda/driver.h"

/* That of a GPU that is chosen by name: short, so that tests of modest size stream. */
enum { TEST_GPU_SLICE = 1 << 13 };

/* The device of the name at place `party`, modulo their number, in such a list. */
trf_device *test_device_named(const char *names, int party);

/* The device that the environment gives `party`, or NULL if it names none. */
trf_device *test_device(int party);

/* "cuda" if the environment names it, and otherwise "emulated"; and a driver of that kind. */
const char *test_gpu_name(void);
trf_gpu_driver *test_gpu_driver(void);

/* The CUDA back end on `driver`. */
trf_device *test_gpu_device(trf_gpu_driver *driver, trf_gpu_tuning tuning);

#endif

/* What a build without CUDA has in place of its driver. */
#include "base/error.h"
#include "device/cuda/driver.h"

trf_status trf_nvidia_open(const char *cublas, trf_gpu_driver **driver, trf_error *error) {
    (void)cublas;
    *driver = NULL;
    return trf_fail(error, TRF_ERROR_DEVICE,
                    "no GPU can be used: this build of Trefoil has no CUDA; install the CUDA "
                    "toolkit and build again, or use the CPU");
}

/* What a build without CUDA has in its place. */
#include "base/error.h"
#include "device/device.h"

trf_status trf_cuda_open(trf_device **device, trf_error *error) {
    *device = NULL;
    return trf_fail(error, TRF_ERROR_DEVICE,
                    "this build of Trefoil has no CUDA: install the CUDA toolkit and build again, "
                    "or use the CPU");
}

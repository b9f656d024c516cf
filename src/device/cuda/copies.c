#include "device/cuda/copies.h"

static bool overlap(const void *x, size_t x_bytes, const void *y, size_t y_bytes) {
    return x && y && (uintptr_t)x < (uintptr_t)y + y_bytes && (uintptr_t)y < (uintptr_t)x + x_bytes;
}

static bool conflict(const trf_gpu_copy *x, const trf_gpu_copy *y) {
    return overlap(x->to, x->bytes, y->to, y->bytes) ||
           overlap(x->to, x->bytes, y->from, y->bytes) ||
           overlap(x->from, x->bytes, y->to, y->bytes);
}

bool trf_gpu_join_copy(trf_gpu_launch *launch, void *to, const void *from, size_t bytes) {
    trf_gpu_copies *copies = &launch->copies;
    trf_gpu_copy copy = {to, from, bytes, launch->blocks};
    if (copies->count == TRF_GPU_COPIES)
        return false;
    for (uint32_t i = 0; i < copies->count; i++)
        if (conflict(&copies->items[i], &copy))
            return false;
    copies->items[copies->count++] = copy;
    launch->kernel = trf_gpu_kernel_copies;
    launch->blocks += (uint32_t)TRF_CEILING(bytes, TRF_GPU_THREADS * sizeof(uint64_t));
    return true;
}

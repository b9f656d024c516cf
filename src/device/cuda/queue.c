/* Puts a GPU's copies on its streams, and orders and waits for those. Lane i is stream i, and work
 * in no lane goes to stream 0. */
#include "base/error.h"
#include "device/cuda/copies.h"
#include "device/cuda/gpu.h"

/* A longer copy is left to CUDA's copy engines. */
enum { MOST_JOINED_BYTES = 1 << 20 };

trf_status trf_gpu_queue_copies(trf_gpu *g, trf_error *error) {
    if (!g->copies.blocks)
        return TRF_OK;
    trf_status status = g->driver->ops->launch(g->driver, &g->copies, error);
    g->copies = (trf_gpu_launch){0};
    return status;
}

trf_status trf_gpu_hold_copy(trf_gpu *g, void *to, const void *from, size_t bytes,
                             trf_error *error) {
    while (bytes && !trf_gpu_join_copy(&g->copies, to, from, bytes))
        TRF_TRY(trf_gpu_queue_copies(g, error));
    return TRF_OK;
}

/* Whether a kernel can use this host memory as words. */
static bool kernels_reach(const trf_gpu *g, const void *host) {
    uintptr_t at = (uintptr_t)host;
    for (size_t i = 0; i < g->pinned.count; i++)
        if (g->pinned.items[i].start <= at && at < g->pinned.items[i].end)
            return at % sizeof(uint64_t) == 0;
    return false;
}

static trf_status move(trf_device *device, trf_gpu_direction direction, void *to, const void *from,
                       size_t bytes, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    bool by_kernel =
        bytes <= MOST_JOINED_BYTES &&
        (direction == TRF_GPU_WITHIN || kernels_reach(g, direction == TRF_GPU_UP ? from : to));
    if (!bytes || by_kernel)
        return trf_gpu_hold_copy(g, to, from, bytes, error);
    TRF_TRY(trf_gpu_queue_copies(g, error));
    return g->driver->ops->copy(g->driver, direction, to, from, bytes, error);
}

trf_status trf_gpu_upload(trf_device *device, uint64_t *to, const void *from, size_t bytes,
                          trf_error *error) {
    return move(device, TRF_GPU_UP, to, from, bytes, error);
}

trf_status trf_gpu_download(trf_device *device, void *to, const uint64_t *from, size_t bytes,
                            trf_error *error) {
    return move(device, TRF_GPU_DOWN, to, from, bytes, error);
}

trf_status trf_gpu_copy_within(trf_device *device, uint64_t *to, const uint64_t *from, size_t bytes,
                               trf_error *error) {
    return move(device, TRF_GPU_WITHIN, to, from, bytes, error);
}

trf_status trf_gpu_upload_now(trf_gpu *g, void *to, const void *from, size_t bytes,
                              trf_error *error) {
    TRF_TRY(move(&g->base, TRF_GPU_UP, to, from, bytes, error));
    return trf_gpu_wait(&g->base, error);
}

/* Afterwards, all of the device's work so far comes before the end of the current stream. */
static trf_status gather_work(trf_gpu *g, trf_error *error) {
    TRF_TRY(trf_gpu_queue_copies(g, error));
    return g->lane == TRF_NO_LANE ? TRF_OK : g->driver->ops->follow(g->driver, error);
}

trf_status trf_gpu_wait(trf_device *device, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    trf_status queued = gather_work(g, error);
    trf_status waited = g->driver->ops->wait(g->driver, queued ? NULL : error);
    return queued ? queued : waited;
}

trf_status trf_gpu_set_mark(trf_device *device, int mark, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    TRF_TRY(gather_work(g, error));
    return g->driver->ops->record(g->driver, mark, error);
}

trf_status trf_gpu_wait_for_mark(trf_device *device, int mark, trf_error *error) {
    trf_gpu_driver *driver = trf_gpu_of(device)->driver;
    return driver->ops->wait_for_event(driver, mark, error);
}

/* Where the lanes begin, stream 1 follows stream 0, and where they end, the reverse. */
trf_status trf_gpu_use_lane(trf_device *device, int lane, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    trf_status status = trf_gpu_queue_copies(g, error);
    if (!status && (g->lane == TRF_NO_LANE) != (lane == TRF_NO_LANE)) {
        g->driver->stream = lane == TRF_NO_LANE ? 0 : 1;
        status = g->driver->ops->follow(g->driver, error);
    }
    g->lane = lane;
    g->driver->stream = lane == TRF_NO_LANE ? 0 : lane;
    return status;
}

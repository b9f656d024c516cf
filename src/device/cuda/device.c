/* A device on top of a GPU driver: its memory, its keys, and opening and closing it. */
#include "base/error.h"
#include "device/cuda/gpu.h"
#include "device/cuda/keys.h"
#include "device/cuda/program.h"

#include <stdlib.h>
#include <string.h>

/* A slice has about as many threads as a large GPU holds, and its copies are of megabytes. */
enum { SLICE = 1 << 19 };

static int64_t words_for(size_t bytes) {
    return bytes ? (int64_t)((bytes - 1) / sizeof(uint64_t)) + 1 : 1;
}

/* Says how much was needed, which drivers do not. */
static trf_status obtain(trf_gpu_driver *driver, trf_gpu_memory kind, size_t bytes, void **memory,
                         trf_error *error) {
    trf_error failure = {0};
    trf_status status = driver->ops->allocate(driver, kind, bytes, memory, &failure);
    if (status != TRF_ERROR_MEMORY)
        return status ? trf_fail(error, status, "%s", failure.message) : TRF_OK;
    if (kind == TRF_GPU_PINNED)
        return trf_fail(error, status, "out of pinned host memory: %.1f MB more are needed",
                        (double)bytes / 1e6);
    return trf_fail(error, status,
                    "out of GPU memory: %.1f MB more are needed, and %.1f MB of %.1f MB are free; "
                    "use a smaller batch",
                    (double)bytes / 1e6, (double)driver->ops->free_bytes(driver) / 1e6,
                    (double)driver->memory_bytes / 1e6);
}

trf_status trf_gpu_allocate(trf_gpu *g, size_t bytes, void **memory, trf_error *error) {
    size_t whole = bytes > SIZE_MAX / 2 ? bytes : (size_t)words_for(bytes) * sizeof(uint64_t);
    return obtain(g->driver, TRF_GPU_ON_DEVICE, whole, memory, error);
}

/* A failure here is one of the GPU as a whole, which the next call on the device reports. */
void trf_gpu_release(trf_gpu *g, void *memory, size_t bytes) {
    if (!memory)
        return;
    trf_gpu_launch wipe = trf_gpu_fill_launch(memory, words_for(bytes), 0);
    (void)trf_gpu_queue_copies(g, NULL);
    (void)g->driver->ops->launch(g->driver, &wipe, NULL);
    (void)trf_gpu_wait(&g->base, NULL);
    g->driver->ops->release(g->driver, TRF_GPU_ON_DEVICE, memory);
}

static trf_status allocate(trf_device *device, size_t bytes, uint64_t **memory, trf_error *error) {
    void *words = NULL;
    trf_status status = trf_gpu_allocate(trf_gpu_of(device), bytes, &words, error);
    *memory = words;
    return status;
}

static void release(trf_device *device, uint64_t *memory, size_t bytes) {
    trf_gpu_release(trf_gpu_of(device), memory, bytes);
}

static trf_status allocate_host(trf_device *device, size_t bytes, void **memory, trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    TRF_TRY(obtain(g->driver, TRF_GPU_PINNED, bytes ? bytes : 1, memory, error));
    if (TRF_PUSH(error, g->pinned,
                 (trf_gpu_pinned){(uintptr_t)*memory, (uintptr_t)*memory + bytes}))
        return TRF_OK;
    g->driver->ops->release(g->driver, TRF_GPU_PINNED, *memory);
    *memory = NULL;
    return TRF_ERROR_MEMORY;
}

static void release_host(trf_device *device, void *memory, size_t bytes) {
    trf_gpu *g = trf_gpu_of(device);
    if (!memory)
        return;
    (void)trf_gpu_wait(device, NULL);
    for (size_t i = 0; i < g->pinned.count; i++)
        if (g->pinned.items[i].start == (uintptr_t)memory)
            g->pinned.items[i] = g->pinned.items[--g->pinned.count];
    explicit_bzero(memory, bytes);
    g->driver->ops->release(g->driver, TRF_GPU_PINNED, memory);
}

static trf_status set_keys(trf_device *device, const uint8_t keys[TRF_RANDOM_KEYS][16],
                           trf_error *error) {
    trf_gpu *g = trf_gpu_of(device);
    trf_gpu_state state = {.run = g->run};
    trf_gpu_expand_keys(&state, keys);
    trf_status status = trf_gpu_upload_now(g, g->state, &state, sizeof state, error);
    explicit_bzero(&state, sizeof state);
    return status;
}

static void close_gpu(trf_device *device) {
    trf_gpu *g = trf_gpu_of(device);
    trf_gpu_release(g, g->scratch, g->scratch_bytes);
    trf_gpu_release(g, g->state, sizeof *g->state);
    g->driver->ops->close(g->driver);
    free(g->pinned.items);
    free(g);
}

static const trf_device_ops ops = {.allocate = allocate,
                                   .release = release,
                                   .allocate_host = allocate_host,
                                   .release_host = release_host,
                                   .upload = trf_gpu_upload,
                                   .download = trf_gpu_download,
                                   .copy = trf_gpu_copy_within,
                                   .wait = trf_gpu_wait,
                                   .set_mark = trf_gpu_set_mark,
                                   .wait_for_mark = trf_gpu_wait_for_mark,
                                   .use_lane = trf_gpu_use_lane,
                                   .set_keys = set_keys,
                                   .prepare = trf_gpu_prepare,
                                   .launch = trf_gpu_launch_batch,
                                   .launch_slice = trf_gpu_launch_slice,
                                   .discard = trf_gpu_discard,
                                   .close = close_gpu};

trf_status trf_gpu_open(trf_gpu_driver *driver, trf_gpu_tuning tuning, trf_device **device,
                        trf_error *error) {
    *device = NULL;
    trf_gpu *g = malloc(sizeof *g);
    if (!g) {
        driver->ops->close(driver);
        return trf_fail_memory(error);
    }
    /* A gigabyte holds a product of 4096^3 whole. Three parties may share a small GPU. */
    if (!tuning.scratch_bytes)
        tuning.scratch_bytes = driver->memory_bytes >> 35 ? 1 << 30 : driver->memory_bytes / 32;
    if (!tuning.slice)
        tuning.slice = SLICE;
    *g = (trf_gpu){
        {.ops = &ops, .name = driver->name, .slice = tuning.slice, .lanes = TRF_GPU_STREAMS},
        driver,
        .tuning = tuning,
        .lane = TRF_NO_LANE};
    void *state = NULL;
    trf_status status = trf_gpu_allocate(g, sizeof *g->state, &state, error);
    g->state = state;
    if (status)
        close_gpu(&g->base);
    else
        *device = &g->base;
    return status;
}

trf_status trf_cuda_open(const char *cublas, trf_device **device, trf_error *error) {
    trf_gpu_driver *driver;
    *device = NULL;
    TRF_TRY(trf_nvidia_open(cublas, &driver, error));
    return trf_gpu_open(driver, (trf_gpu_tuning){0}, device, error);
}

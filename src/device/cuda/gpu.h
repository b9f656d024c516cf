/* The device on top of a GPU driver, as its files see it. Those of its functions that take a
 * trf_device are its trf_device_ops. */
#ifndef TRF_DEVICE_CUDA_GPU_H
#define TRF_DEVICE_CUDA_GPU_H

#include "base/arena.h"
#include "device/cuda/driver.h"

typedef struct trf_gpu_pinned {
    uintptr_t start, end;
} trf_gpu_pinned;

typedef struct trf_gpu {
    trf_device base;
    trf_gpu_driver *driver;
    trf_gpu_tuning tuning;
    trf_gpu_state *state;
    uint64_t run;  /* what the state holds once the queued work is done */
    char *scratch; /* shared by all batches; it only grows */
    size_t scratch_bytes;
    TRF_LIST(trf_gpu_pinned) pinned;
    trf_gpu_launch copies; /* those held back, which are queued before any other work */
    int lane;
    bool has_warned;
} trf_gpu;

static inline trf_gpu *trf_gpu_of(trf_device *device) {
    return (trf_gpu *)device;
}

/* ---- device.c ---- */

trf_status trf_gpu_allocate(trf_gpu *g, size_t bytes, void **memory, trf_error *error);
void trf_gpu_release(trf_gpu *g, void *memory, size_t bytes);

/* ---- queue.c ---- */

/* Queues the copies that are held back. */
trf_status trf_gpu_queue_copies(trf_gpu *g, trf_error *error);

/* Holds back a copy that a kernel can do, as in trf_gpu_copy. */
trf_status trf_gpu_hold_copy(trf_gpu *g, void *to, const void *from, size_t bytes,
                             trf_error *error);

/* Uploads from any host memory, and waits. */
trf_status trf_gpu_upload_now(trf_gpu *g, void *to, const void *from, size_t bytes,
                              trf_error *error);

trf_status trf_gpu_upload(trf_device *, uint64_t *to, const void *from, size_t bytes, trf_error *);
trf_status trf_gpu_download(trf_device *, void *to, const uint64_t *from, size_t bytes,
                            trf_error *);
trf_status trf_gpu_copy_within(trf_device *, uint64_t *to, const uint64_t *from, size_t bytes,
                               trf_error *);
trf_status trf_gpu_wait(trf_device *, trf_error *);
trf_status trf_gpu_set_mark(trf_device *, int mark, trf_error *);
trf_status trf_gpu_wait_for_mark(trf_device *, int mark, trf_error *);
trf_status trf_gpu_use_lane(trf_device *, int lane, trf_error *);

/* ---- batch.c ---- */

trf_status trf_gpu_prepare(trf_device *, const trf_kernel *, size_t count, trf_kernel_list **,
                           trf_error *);
trf_status trf_gpu_launch_batch(trf_device *, trf_kernel_list *, uint64_t run, trf_error *);
trf_status trf_gpu_launch_slice(trf_device *, trf_kernel_list *, uint64_t run, int64_t first,
                                trf_error *);
void trf_gpu_discard(trf_device *, trf_kernel_list *);

#endif

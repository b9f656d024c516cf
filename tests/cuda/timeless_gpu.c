#include "cuda/timeless_gpu.h"

#include "support/ledger.h"

#include <stdlib.h>
#include <string.h>

typedef struct timeless {
    trf_gpu_driver driver;
    driver_calls *counted, *total, recorded;
} timeless;

static driver_calls *calls_of(trf_gpu_driver *driver) {
    return ((timeless *)driver)->counted;
}

/* Nothing touches the GPU's memory, so it takes only addresses. */
static trf_status allocate(trf_gpu_driver *driver, trf_gpu_memory kind, size_t bytes, void **memory,
                           trf_error *error) {
    (void)driver, (void)error;
    require(!posix_memalign(memory, 256, bytes), "the benchmark needs memory");
    if (kind == TRF_GPU_PINNED)
        memset(*memory, 0, bytes);
    return TRF_OK;
}

static void release(trf_gpu_driver *driver, trf_gpu_memory kind, void *memory) {
    (void)driver, (void)kind;
    free(memory);
}

static size_t free_bytes(trf_gpu_driver *driver) {
    return (size_t)driver->memory_bytes;
}

static trf_status copy(trf_gpu_driver *driver, trf_gpu_direction direction, void *to,
                       const void *from, size_t bytes, trf_error *error) {
    (void)direction, (void)to, (void)from, (void)bytes, (void)error;
    calls_of(driver)->copies++;
    return TRF_OK;
}

static trf_status launch(trf_gpu_driver *driver, const trf_gpu_launch *argument, trf_error *error) {
    (void)error;
    if (argument->kernel == trf_gpu_kernel_copies)
        calls_of(driver)->copies++;
    else
        calls_of(driver)->launches++;
    return TRF_OK;
}

static trf_status gemm(trf_gpu_driver *driver, const trf_gpu_gemm *product, char *scratch,
                       bool *refused, trf_error *error) {
    (void)product, (void)refused, (void)scratch, (void)error;
    calls_of(driver)->launches++;
    return TRF_OK;
}

static trf_status wait(trf_gpu_driver *driver, trf_error *error) {
    (void)error;
    calls_of(driver)->waits++;
    return TRF_OK;
}

static trf_status wait_for_event(trf_gpu_driver *driver, int event, trf_error *error) {
    (void)event;
    return wait(driver, error);
}

static trf_status follow(trf_gpu_driver *driver, trf_error *error) {
    (void)error;
    calls_of(driver)->events++;
    return TRF_OK;
}

static trf_status record(trf_gpu_driver *driver, int event, trf_error *error) {
    (void)event;
    return follow(driver, error);
}

static trf_status begin_graph(trf_gpu_driver *driver, trf_error *error) {
    (void)error;
    timeless *t = (timeless *)driver;
    t->counted = &t->recorded;
    return TRF_OK;
}

static void *end_graph(trf_gpu_driver *driver) {
    timeless *t = (timeless *)driver;
    t->counted = t->total;
    return t;
}

static trf_status replay(trf_gpu_driver *driver, void *graph, trf_error *error) {
    (void)graph, (void)error;
    calls_of(driver)->launches++;
    return TRF_OK;
}

static void discard_graph(trf_gpu_driver *driver, void *graph) {
    (void)driver, (void)graph;
}

static void close_driver(trf_gpu_driver *driver) {
    free(driver);
}

trf_gpu_driver *timeless_gpu_new(driver_calls *calls) {
    static const trf_gpu_driver_ops ops = {.allocate = allocate,
                                           .release = release,
                                           .free_bytes = free_bytes,
                                           .copy = copy,
                                           .launch = launch,
                                           .gemm = gemm,
                                           .wait = wait,
                                           .follow = follow,
                                           .record = record,
                                           .wait_for_event = wait_for_event,
                                           .begin_graph = begin_graph,
                                           .end_graph = end_graph,
                                           .replay = replay,
                                           .discard_graph = discard_graph,
                                           .close = close_driver};
    timeless *t = malloc(sizeof *t);
    require(t, "the benchmark needs memory");
    *t = (timeless){{&ops, "a GPU that takes no time", 132, .memory_bytes = (int64_t)80 << 30},
                    calls,
                    .total = calls};
    return &t->driver;
}

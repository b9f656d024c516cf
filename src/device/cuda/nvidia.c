/* The driver of a real GPU. The CUDA runtime is linked statically and cuBLAS is loaded at the first
 * GEMM, so the program starts, and starts quickly, where neither they nor a GPU exist. */
#include "base/error.h"
#include "device/cuda/driver.h"
#include "device/cuda/kernels.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define QUOTE(x) #x
#define TEXT_OF(x) QUOTE(x)
#define CUBLAS_LIBRARY "libcublas.so." TEXT_OF(CUBLAS_VER_MAJOR)

#define CUBLAS_FUNCTIONS(X)                                                                        \
    X(cublasCreate_v2)                                                                             \
    X(cublasDestroy_v2)                                                                            \
    X(cublasSetStream_v2)                                                                          \
    X(cublasSetWorkspace_v2)                                                                       \
    X(cublasGemmStridedBatchedEx)                                                                  \
    X(cublasGetStatusString)

/* With a workspace of its own, of the size advised for Hopper, cuBLAS allocates nothing while a
 * graph is recorded. */
enum { FIRST_GPU = 0, WORKSPACE_BYTES = 32 << 20 };

/* One event more than the device's marks, by which a stream follows the other. */
enum { FOLLOWED = TRF_MARKS, EVENTS };

typedef struct nvidia {
    trf_gpu_driver base;
    cudaStream_t streams[TRF_GPU_STREAMS];
    cudaEvent_t events[EVENTS];
    const char *named_library; /* NULL, or the user's choice */
    void *library, *workspace;
    cublasHandle_t cublas;
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CUBLAS_FUNCTIONS(DECLARE)
} nvidia;

/* CUDA keeps the current GPU for each thread, and any thread may use a device. If choosing it
 * fails, so does the call that follows. */
static nvidia *enter(trf_gpu_driver *driver) {
    (void)cudaSetDevice(FIRST_GPU);
    return (nvidia *)driver;
}

static cudaStream_t stream_of(trf_gpu_driver *driver) {
    return enter(driver)->streams[driver->stream];
}

static trf_status check(cudaError_t result, const char *action, trf_error *error) {
    if (result == cudaSuccess)
        return TRF_OK;
    return trf_fail(
        error, result == cudaErrorMemoryAllocation ? TRF_ERROR_MEMORY : TRF_ERROR_DEVICE,
        "CUDA could not %s: %s (%s)", action, cudaGetErrorString(result), cudaGetErrorName(result));
}

static trf_status check_cublas(const nvidia *n, cublasStatus_t result, const char *action,
                               trf_error *error) {
    if (result == CUBLAS_STATUS_SUCCESS)
        return TRF_OK;
    return trf_fail(error,
                    result == CUBLAS_STATUS_ALLOC_FAILED ? TRF_ERROR_MEMORY : TRF_ERROR_DEVICE,
                    "cuBLAS could not %s: %s", action, n->cublasGetStatusString(result));
}

static trf_status allocate(trf_gpu_driver *driver, trf_gpu_memory kind, size_t bytes, void **memory,
                           trf_error *error) {
    enter(driver);
    cudaError_t result =
        kind == TRF_GPU_PINNED ? cudaMallocHost(memory, bytes) : cudaMalloc(memory, bytes);
    if (result != cudaSuccess)
        *memory = NULL;
    char action[48];
    (void)snprintf(action, sizeof action, "allocate %zu bytes", bytes);
    return check(result, action, error);
}

static size_t free_bytes(trf_gpu_driver *driver) {
    size_t available, total;
    enter(driver);
    return cudaMemGetInfo(&available, &total) == cudaSuccess ? available : 0;
}

static void release(trf_gpu_driver *driver, trf_gpu_memory kind, void *memory) {
    enter(driver);
    (void)(kind == TRF_GPU_PINNED ? cudaFreeHost(memory) : cudaFree(memory));
}

static trf_status copy(trf_gpu_driver *driver, trf_gpu_direction direction, void *to,
                       const void *from, size_t bytes, trf_error *error) {
    static const enum cudaMemcpyKind kinds[] = {[TRF_GPU_UP] = cudaMemcpyHostToDevice,
                                                [TRF_GPU_DOWN] = cudaMemcpyDeviceToHost,
                                                [TRF_GPU_WITHIN] = cudaMemcpyDeviceToDevice};
    return check(cudaMemcpyAsync(to, from, bytes, kinds[direction], stream_of(driver)),
                 "copy memory", error);
}

static trf_status launch(trf_gpu_driver *driver, const trf_gpu_launch *argument, trf_error *error) {
    dim3 grid = {argument->blocks, 1, 1}, block = {0, 1, 1};
    const void *entry = trf_gpu_entry(argument->kernel, &block.x);
    void *arguments[] = {(void *)argument};
    return check(
        cudaLaunchKernel(entry, grid, block, arguments, argument->shared_bytes, stream_of(driver)),
        "launch a kernel", error);
}

/* The library stays mapped: it is slow to load, and its own runtime ends with the process. One that
 * the user has named must load. */
static trf_status load_cublas(nvidia *n, bool *absent, trf_error *error) {
    if (!n->library)
        n->library = dlopen(n->named_library ? n->named_library : CUBLAS_LIBRARY,
                            RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    bool loaded = n->library;
#define LOAD(name) loaded = loaded && (n->name = (__typeof__(n->name))dlsym(n->library, #name));
    CUBLAS_FUNCTIONS(LOAD)
    if (loaded)
        return TRF_OK;
    *absent = !n->named_library;
    return trf_fail(error, TRF_ERROR_DEVICE, "cannot load cuBLAS: %s%s", dlerror(),
                    *absent ? "; install it, or name it with --cublas" : "");
}

/* Left to the first GEMM, since small plans have none. It can be tried again after a failure. */
static trf_status start_cublas(nvidia *n, bool *absent, trf_error *error) {
    TRF_TRY(load_cublas(n, absent, error));
    if (!n->workspace)
        TRF_TRY(allocate(&n->base, TRF_GPU_ON_DEVICE, WORKSPACE_BYTES, &n->workspace, error));
    cublasHandle_t cublas;
    TRF_TRY(check_cublas(n, n->cublasCreate_v2(&cublas), "start", error));
    /* In this order: setting the stream resets the workspace. */
    cublasStatus_t result = n->cublasSetStream_v2(cublas, n->streams[0]);
    if (result == CUBLAS_STATUS_SUCCESS)
        result = n->cublasSetWorkspace_v2(cublas, n->workspace, WORKSPACE_BYTES);
    if (result == CUBLAS_STATUS_SUCCESS)
        n->cublas = cublas;
    else
        (void)n->cublasDestroy_v2(cublas);
    return check_cublas(n, result, "start", error);
}

/* Queues `count` of the GEMM's products, from number `first` on. */
static cublasStatus_t multiply(const nvidia *n, const trf_gpu_gemm *g, char *scratch, int first,
                               int count) {
    static const int32_t one = 1, zero = 0;
    const char *a = scratch + g->a.at + first * g->a.stride;
    const char *b = scratch + g->b.at + first * g->b.stride;
    int32_t *c = (int32_t *)(scratch + g->c.at) + first * g->c.stride;
    return n->cublasGemmStridedBatchedEx(
        n->cublas, CUBLAS_OP_T, CUBLAS_OP_N, g->m, g->n, g->k, &one, a, CUDA_R_8I, g->a.leading,
        g->a.stride, b, CUDA_R_8I, g->b.leading, g->b.stride, &zero, c, CUDA_R_32I, g->c.leading,
        g->c.stride, count, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}

static trf_status gemm(trf_gpu_driver *driver, const trf_gpu_gemm *g, char *scratch, bool *refused,
                       trf_error *error) {
    nvidia *n = enter(driver);
    if (!n->cublas)
        TRF_TRY(start_cublas(n, refused, error));
    cublasStatus_t result = multiply(n, g, scratch, 0, g->count);
    /* CUDA 13.0's release notes say that cuBLAS may refuse a batch of int8 products. */
    if (result == CUBLAS_STATUS_NOT_SUPPORTED && g->count > 1) {
        result = CUBLAS_STATUS_SUCCESS;
        for (int i = 0; i < g->count && result == CUBLAS_STATUS_SUCCESS; i++)
            result = multiply(n, g, scratch, i, 1);
    }
    if (result == CUBLAS_STATUS_SUCCESS)
        return TRF_OK;
    *refused = result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_ARCH_MISMATCH;
    char action[96];
    (void)snprintf(action, sizeof action, "multiply int8 matrices with M = %d, N = %d and K = %d",
                   g->m, g->n, g->k);
    return check_cublas(n, result, action, error);
}

static trf_status wait(trf_gpu_driver *driver, trf_error *error) {
    return check(cudaStreamSynchronize(stream_of(driver)), "finish its work", error);
}

/* A stream waits for what the event holds at this call, so the event can be recorded again. */
static trf_status follow(trf_gpu_driver *driver, trf_error *error) {
    const nvidia *n = enter(driver);
    cudaError_t result = cudaEventRecord(n->events[FOLLOWED], n->streams[!driver->stream]);
    if (result == cudaSuccess)
        result = cudaStreamWaitEvent(n->streams[driver->stream], n->events[FOLLOWED],
                                     cudaEventWaitDefault);
    return check(result, "order its streams", error);
}

static trf_status record(trf_gpu_driver *driver, int event, trf_error *error) {
    const nvidia *n = enter(driver);
    return check(cudaEventRecord(n->events[event], n->streams[driver->stream]), "record an event",
                 error);
}

static trf_status wait_for_event(trf_gpu_driver *driver, int event, trf_error *error) {
    return check(cudaEventSynchronize(enter(driver)->events[event]), "finish its work", error);
}

/* The global mode would forbid other parties' threads to allocate meanwhile. */
static trf_status begin_graph(trf_gpu_driver *driver, trf_error *error) {
    return check(cudaStreamBeginCapture(stream_of(driver), cudaStreamCaptureModeThreadLocal),
                 "record a graph", error);
}

static void *end_graph(trf_gpu_driver *driver) {
    cudaGraph_t recording;
    cudaGraphExec_t graph;
    if (cudaStreamEndCapture(stream_of(driver), &recording) != cudaSuccess)
        return NULL;
    cudaError_t result = cudaGraphInstantiateWithFlags(&graph, recording, 0);
    (void)cudaGraphDestroy(recording);
    return result == cudaSuccess ? graph : NULL;
}

static trf_status replay(trf_gpu_driver *driver, void *graph, trf_error *error) {
    return check(cudaGraphLaunch(graph, stream_of(driver)), "launch a graph", error);
}

static void discard_graph(trf_gpu_driver *driver, void *graph) {
    enter(driver);
    (void)cudaGraphExecDestroy(graph);
}

static void close_driver(trf_gpu_driver *driver) {
    nvidia *n = enter(driver);
    if (n->workspace) { /* it may hold partial sums of shares */
        (void)cudaMemsetAsync(n->workspace, 0, WORKSPACE_BYTES, n->streams[0]);
        (void)cudaStreamSynchronize(n->streams[0]);
    }
    if (n->cublas)
        (void)n->cublasDestroy_v2(n->cublas);
    if (n->workspace)
        (void)cudaFree(n->workspace);
    for (int i = 0; i < EVENTS && n->events[i]; i++)
        (void)cudaEventDestroy(n->events[i]);
    for (int i = 0; i < TRF_GPU_STREAMS && n->streams[i]; i++)
        (void)cudaStreamDestroy(n->streams[i]);
    if (n->library)
        dlclose(n->library);
    free(n);
}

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

static trf_status find_gpu(trf_error *error) {
    int version = 0, count = 0;
    cudaError_t result = cudaGetDeviceCount(&count);
    (void)cudaDriverGetVersion(&version);
    if (result == cudaErrorInsufficientDriver && !version)
        return trf_fail(error, TRF_ERROR_DEVICE,
                        "no GPU can be used: NVIDIA's driver (libcuda.so.1) is not installed");
    if (result == cudaErrorInsufficientDriver)
        return trf_fail(error, TRF_ERROR_DEVICE,
                        "no GPU can be used: NVIDIA's driver is for CUDA %d, and this build needs "
                        "CUDA %d",
                        version / 1000, CUDART_VERSION / 1000);
    if (result != cudaSuccess || !count)
        return trf_fail(error, TRF_ERROR_DEVICE, "no GPU can be used: %s",
                        cudaGetErrorString(result ? result : cudaErrorNoDevice));
    return check(cudaSetDevice(FIRST_GPU), "start on the GPU", error);
}

static trf_status describe_gpu(trf_gpu_driver *driver, trf_error *error) {
    struct cudaDeviceProp gpu;
    TRF_TRY(check(cudaGetDeviceProperties(&gpu, FIRST_GPU), "describe the GPU", error));
    (void)snprintf(driver->name, sizeof driver->name, "cuda (%s)", gpu.name);
    driver->processors = gpu.multiProcessorCount;
    driver->memory_bytes = (int64_t)gpu.totalGlobalMem;

    struct cudaFuncAttributes attributes;
    unsigned threads;
    cudaError_t result =
        cudaFuncGetAttributes(&attributes, trf_gpu_entry(trf_gpu_kernel_fill, &threads));
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction)
        return trf_fail(error, TRF_ERROR_DEVICE,
                        "this build has no kernels for the %s: build with "
                        "-DTREFOIL_CUDA_ARCHITECTURES=%d%d",
                        gpu.name, gpu.major, gpu.minor);
    return check(result, "load its kernels", error);
}

static trf_status start(nvidia *n, trf_error *error) {
    TRF_TRY(describe_gpu(&n->base, error));
    /* A blocking stream would wait for, and have its recordings spoiled by, the default stream. */
    for (int i = 0; i < TRF_GPU_STREAMS; i++) {
        cudaStream_t stream;
        TRF_TRY(check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "start", error));
        n->streams[i] = stream;
    }
    for (int i = 0; i < EVENTS; i++) {
        cudaEvent_t event;
        TRF_TRY(check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "start", error));
        n->events[i] = event;
    }
    return TRF_OK;
}

trf_status trf_nvidia_open(const char *cublas, trf_gpu_driver **driver, trf_error *error) {
    *driver = NULL;
    TRF_TRY(find_gpu(error));
    nvidia *n = calloc(1, sizeof *n);
    if (!n)
        return trf_fail_memory(error);
    n->base.ops = &ops;
    n->named_library = cublas;
    trf_status status = start(n, error);
    if (status)
        close_driver(&n->base);
    else
        *driver = &n->base;
    return status;
}

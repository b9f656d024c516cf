/* The calls of the CUDA runtime and cuBLAS that nvidia.c makes, compiled against their headers and
 * carried out on the host. Linked in their place, it lets every line of the real driver run without
 * a GPU. It shows that the driver says what was meant, not that CUDA hears it so. */
#include "cuda/programs/mock_runtime.h"

#include "device/cuda/kernels.h"
#include "support/emulated_stream.h"
#include "support/ledger.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

struct CUgraph_st {
    stream_commands nodes;
};
struct CUgraphExec_st {
    struct CUgraph_st graph;
};
struct CUstream_st {
    emulated_stream work;
    cudaGraph_t recording;
};
struct CUevent_st {
    stream_event captured;
};
struct cublasContext {
    cudaStream_t stream;
    void *workspace;
};

#define TOTAL_BYTES ((size_t)8 << 30)

mock_settings mock_cublas = {.refuses = MOCK_BATCHES};
atomic_int mock_gemms;

static _Thread_local bool has_device, is_recording;

static void *new_object(size_t bytes) {
    void *object = calloc(1, bytes);
    require(object, "the test needs memory");
    return object;
}

static cudaError_t outside_recording(void) {
    require(has_device, "each thread sets its device");
    require(!is_recording, "a thread that records a graph does not allocate, copy or wait");
    return cudaSuccess;
}

static cudaError_t submit(cudaStream_t stream, stream_command work) {
    require(has_device && stream, "work goes to one of the device's own streams");
    stream_commands *list = stream->recording ? &stream->recording->nodes : &stream->work.queue;
    return TRF_PUSH(NULL, *list, work) ? cudaSuccess : cudaErrorMemoryAllocation;
}

static cudaError_t reach(stream_event event) {
    const char *fault = stream_reach(event);
    require(!fault, fault);
    return outside_recording();
}

/* A kernel is known by its place in this table. */
#define THREADS_OF(name, threads) threads,
static const unsigned block_sizes[] = {TRF_GPU_KERNELS(THREADS_OF)};

const void *trf_gpu_entry(trf_gpu_kernel kernel, unsigned *threads) {
    *threads = block_sizes[kernel];
    return &block_sizes[kernel];
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    const trf_gpu_launch *launch = args[0];
    require(func == &block_sizes[launch->kernel] && blockDim.x == block_sizes[launch->kernel] &&
                gridDim.x == launch->blocks && sharedMem == launch->shared_bytes &&
                gridDim.y * gridDim.z * blockDim.y * blockDim.z == 1,
            "a launch has the shape that its kernel expects");
    return submit(stream, (stream_command){STREAM_LAUNCH, .launch = *launch});
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    has_device = device == 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    *prop = (struct cudaDeviceProp){
        .name = "mock", .totalGlobalMem = TOTAL_BYTES, .multiProcessorCount = 132};
    return device ? cudaErrorInvalidDevice : cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    attr->maxThreadsPerBlock = (int)*(const unsigned *)func;
    return cudaSuccess;
}

const char *cudaGetErrorName(cudaError_t error) {
    return error ? "mockError" : "cudaSuccess";
}

const char *cudaGetErrorString(cudaError_t error) {
    return cudaGetErrorName(error);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    if (size > TOTAL_BYTES || posix_memalign(devPtr, 256, size))
        return cudaErrorMemoryAllocation;
    return outside_recording();
}

cudaError_t cudaMallocHost(void **ptr, size_t size) {
    return cudaMalloc(ptr, size);
}

cudaError_t cudaFree(void *devPtr) {
    free(devPtr);
    return outside_recording();
}

cudaError_t cudaFreeHost(void *ptr) {
    return cudaFree(ptr);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = *total = TOTAL_BYTES;
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    require(stream && kind != cudaMemcpyHostToHost, "a copy involves the device");
    (void)outside_recording();
    return submit(stream, (stream_command){STREAM_COPY, dst, src, .bytes = count});
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    cudaError_t result = cudaStreamSynchronize(stream);
    memset(devPtr, value, count);
    return result;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    require(flags == cudaStreamNonBlocking, "a stream is apart from the default one");
    *pStream = new_object(sizeof **pStream);
    return outside_recording();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return stream ? reach(stream_end(&stream->work)) : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    free(stream->work.queue.items);
    return cudaFree(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    require(flags == cudaEventDisableTiming, "an event is of the quickest kind");
    *event = new_object(sizeof **event);
    return outside_recording();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    event->captured = stream_end(&stream->work);
    return outside_recording();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    (void)outside_recording();
    return flags ? cudaErrorInvalidValue
                 : submit(stream, (stream_command){STREAM_FOLLOW, .followed = event->captured});
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return reach(event->captured);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return cudaFree(event);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    require(mode == cudaStreamCaptureModeThreadLocal, "a recording leaves other threads free");
    stream->recording = new_object(sizeof *stream->recording);
    is_recording = true;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    *pGraph = stream->recording;
    stream->recording = NULL;
    is_recording = false;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    *pGraphExec = new_object(sizeof **pGraphExec);
    (*pGraphExec)->graph = *graph;
    graph->nodes.items = NULL;
    return flags ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    free(graph->nodes.items);
    return cudaFree(graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return cudaGraphDestroy(&graphExec->graph);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    for (size_t i = 0; i < graphExec->graph.nodes.count; i++)
        (void)submit(stream, graphExec->graph.nodes.items[i]);
    return outside_recording();
}

/* cuBLAS: nvidia.c finds these in the program itself. */
#pragma GCC visibility push(default)

void *__real_dlopen(const char *name, int flags);
void *__wrap_dlopen(const char *name, int flags);

void *__wrap_dlopen(const char *name, int flags) {
    if (!strcmp(name, MOCK_CUBLAS_PATH))
        name = NULL;
    else if (strstr(name, "libcublas.so.") == name)
        name = getenv("MOCK_NO_CUBLAS") ? "/missing/libcublas.so" : NULL;
    return __real_dlopen(name, flags);
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    *handle = new_object(sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId) {
    *handle = (struct cublasContext){streamId, NULL};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace,
                                     size_t workspaceSizeInBytes) {
    handle->workspace = workspace;
    return (uintptr_t)workspace % 256 || !workspaceSizeInBytes ? CUBLAS_STATUS_INVALID_VALUE
                                                               : CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status ? "mock failure" : "success";
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
    if (transa != CUBLAS_OP_T || transb != CUBLAS_OP_N || Atype != CUDA_R_8I ||
        Btype != CUDA_R_8I || Ctype != CUDA_R_32I || computeType != CUBLAS_COMPUTE_32I ||
        algo != CUBLAS_GEMM_DEFAULT || *(const int32_t *)alpha != 1 || *(const int32_t *)beta ||
        !handle->workspace)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if ((mock_cublas.refuses >= MOCK_BATCHES && (n > 65536 || batchCount > 1)) ||
        (mock_cublas.refuses == MOCK_DEEP_PRODUCTS && k > MOCK_DEPTH))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (mock_cublas.fails)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    mock_gemms++;
    stream_command work = {
        STREAM_GEMM, C,
        .gemm = {m, n, k, batchCount, .a = {(const char *)A - (char *)C, strideA, lda},
                 .b = {(const char *)B - (char *)C, strideB, ldb}, .c = {0, strideC, ldc}}};
    return submit(handle->stream, work) ? CUBLAS_STATUS_ALLOC_FAILED : CUBLAS_STATUS_SUCCESS;
}

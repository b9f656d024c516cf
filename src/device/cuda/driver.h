/* All that the GPU back end asks of CUDA. Tests put an emulator here, and run the rest as it is.
 *
 * Copies, launches, GEMMs and replays are queued on a stream and run there in order, so the failure
 * of one may be reported by a later call. GEMMs and graphs are for stream 0. */
#ifndef TRF_DEVICE_CUDA_DRIVER_H
#define TRF_DEVICE_CUDA_DRIVER_H

#include "device/cuda/launch.h"
#include "device/device.h"

typedef struct trf_gpu_driver trf_gpu_driver;

enum { TRF_GPU_STREAMS = 2 };

typedef enum trf_gpu_memory { TRF_GPU_ON_DEVICE, TRF_GPU_PINNED } trf_gpu_memory;
typedef enum trf_gpu_direction { TRF_GPU_UP, TRF_GPU_DOWN, TRF_GPU_WITHIN } trf_gpu_direction;

/* `count` products of int8 matrices into int32, as cuBLAS defines them: column-major, with a
 * transposed, so c[i + j * ldc] is the sum over l < k of a[i * lda + l] * b[j * ldb + l]. Its
 * tensor-core kernels want this layout, with m, k and the leading dimensions multiples of 4 and
 * the matrices aligned to 16 bytes. */
typedef struct trf_gpu_gemm {
    int m, n, k, count;
    struct trf_gpu_matrices {
        int64_t at;     /* bytes into the scratch memory */
        int64_t stride; /* elements from one matrix to the next */
        int leading;
    } a, b, c;
} trf_gpu_gemm;

typedef struct trf_gpu_driver_ops {
    /* Aligned to 256 bytes. Release only what no queued work uses. */
    trf_status (*allocate)(trf_gpu_driver *, trf_gpu_memory, size_t bytes, void **, trf_error *);
    void (*release)(trf_gpu_driver *, trf_gpu_memory, void *);
    size_t (*free_bytes)(trf_gpu_driver *);

    trf_status (*copy)(trf_gpu_driver *, trf_gpu_direction, void *to, const void *from,
                       size_t bytes, trf_error *);
    trf_status (*launch)(trf_gpu_driver *, const trf_gpu_launch *, trf_error *);
    /* A failure sets `refused` if it is only that cuBLAS is absent, or does not take this GEMM. */
    trf_status (*gemm)(trf_gpu_driver *, const trf_gpu_gemm *, char *scratch, bool *refused,
                       trf_error *);
    trf_status (*wait)(trf_gpu_driver *, trf_error *);

    /* The stream's later work waits for all that the other stream has been given so far. */
    trf_status (*follow)(trf_gpu_driver *, trf_error *);

    /* An event, numbered below TRF_MARKS, stands for the stream's work before it was last recorded.
     */
    trf_status (*record)(trf_gpu_driver *, int event, trf_error *);
    trf_status (*wait_for_event)(trf_gpu_driver *, int event, trf_error *);

    /* Between these two, launches and GEMMs are recorded and not run, and no other call is allowed.
     * The graph is NULL if the recording failed, which harms nothing else. */
    trf_status (*begin_graph)(trf_gpu_driver *, trf_error *);
    void *(*end_graph)(trf_gpu_driver *);
    trf_status (*replay)(trf_gpu_driver *, void *graph, trf_error *);
    void (*discard_graph)(trf_gpu_driver *, void *graph);

    void (*close)(trf_gpu_driver *);
} trf_gpu_driver_ops;

/* Each driver's own struct starts with this one. */
struct trf_gpu_driver {
    const trf_gpu_driver_ops *ops;
    char name[272];
    int64_t processors, memory_bytes;
    int stream; /* the one that calls are for; the driver's user sets it */
};

typedef enum trf_gpu_method {
    TRF_GPU_BY_SHAPE,
    TRF_GPU_BY_SUMS,  /* 64-bit, straight from memory */
    TRF_GPU_BY_TILES, /* 64-bit, through shared memory */
    TRF_GPU_BY_LIMBS  /* on the int8 tensor cores */
} trf_gpu_method;

/* Zeros are the defaults; the rest is for tests and benchmarks. */
typedef struct trf_gpu_tuning {
    trf_gpu_method method; /* of contractions */
    int64_t scratch_bytes; /* the most that limbs may take, if one tile of one cut fits in it */
    int64_t slice;         /* see trf_device */
} trf_gpu_tuning;

/* The driver of the first GPU that CUDA shows. `cublas` is as for trf_cuda_open. */
trf_status trf_nvidia_open(const char *cublas, trf_gpu_driver **driver, trf_error *error);

/* Makes a device of a driver, which it then owns, after a failure too. */
trf_status trf_gpu_open(trf_gpu_driver *driver, trf_gpu_tuning tuning, trf_device **device,
                        trf_error *error);

#endif

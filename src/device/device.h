/* A device owns memory and runs kernels. One thread at a time uses it. Its work is done in order,
 * except in lanes. */
#ifndef TRF_DEVICE_DEVICE_H
#define TRF_DEVICE_DEVICE_H

#include <stdatomic.h>

#include "device/kernel.h"

typedef struct trf_device trf_device;

/* A run of kernels, prepared once and launched many times. */
typedef struct trf_kernel_list trf_kernel_list;

enum { TRF_MARKS = 2, TRF_NO_LANE = -1 };

typedef struct trf_device_ops {
    /* Memory aligned to 64 bytes. Release wipes it, and accepts NULL. */
    trf_status (*allocate)(trf_device *, size_t bytes, uint64_t **memory, trf_error *);
    void (*release)(trf_device *, uint64_t *memory, size_t bytes);

    /* Host memory that copies are fastest to and from. Released alike. */
    trf_status (*allocate_host)(trf_device *, size_t bytes, void **memory, trf_error *);
    void (*release_host)(trf_device *, void *memory, size_t bytes);

    /* Copies may still be under way on return: until `wait`, leave their host memory alone. */
    trf_status (*upload)(trf_device *, uint64_t *to, const void *from, size_t bytes, trf_error *);
    trf_status (*download)(trf_device *, void *to, const uint64_t *from, size_t bytes, trf_error *);
    trf_status (*copy)(trf_device *, uint64_t *to, const uint64_t *from, size_t bytes, trf_error *);
    trf_status (*wait)(trf_device *, trf_error *);

    /* A mark, numbered below TRF_MARKS, stands for all the work before it was last set. Waiting for
     * one leaves later work under way. A `host_visible` device lacks these. */
    trf_status (*set_mark)(trf_device *, int mark, trf_error *);
    trf_status (*wait_for_mark)(trf_device *, int mark, trf_error *);

    /* The copies and slices that follow are in that lane, and may overlap those in other lanes, up
     * to TRF_NO_LANE. A device with one lane lacks it. */
    trf_status (*use_lane)(trf_device *, int lane, trf_error *);

    /* The AES keys of TRF_OP_RANDOM, set before the first launch. */
    trf_status (*set_keys)(trf_device *, const uint8_t keys[TRF_RANDOM_KEYS][16], trf_error *);

    /* The kernels and all that they point to outlive the batch. Discard accepts NULL. */
    trf_status (*prepare)(trf_device *, const trf_kernel *, size_t count, trf_kernel_list **,
                          trf_error *);
    trf_status (*launch)(trf_device *, trf_kernel_list *, uint64_t run, trf_error *);

    /* For a batch of one chain, does the slice that starts at element `first`. */
    trf_status (*launch_slice)(trf_device *, trf_kernel_list *, uint64_t run, int64_t first,
                               trf_error *);
    void (*discard)(trf_device *, trf_kernel_list *);

    void (*close)(trf_device *);
} trf_device_ops;

/* Each back end's own struct starts with this one. */
struct trf_device {
    const trf_device_ops *ops;
    const char *name;  /* for reports: "cpu (avx512)" */
    bool host_visible; /* the host may use device pointers, and no call leaves work under way */
    /* How many elements of a chain it does well at a time: a power of two, and at least 4096. */
    int64_t slice;
    int lanes; /* how many slices may be under way at once: 1 or 2 */
    /* NULL, or a flag that fails a launch between two kernels, if the device can do that. */
    const atomic_bool *cancelled;
    /* As in trf_options: a device may take a slower way only if it can say so. */
    void (*warn)(void *user, const char *text);
    void *user;
};

typedef enum trf_cpu_level {
    TRF_CPU_BEST,
    TRF_CPU_PORTABLE,
    TRF_CPU_AVX2,
    TRF_CPU_AVX512,
    TRF_CPU_IFMA
} trf_cpu_level;

/* `threads` counts the caller's. A level that this processor lacks is TRF_ERROR_DEVICE. */
trf_status trf_cpu_open(trf_cpu_level level, int threads, trf_device **device, trf_error *error);

/* TRF_ERROR_DEVICE, with the reason, if this build has no CUDA or this machine no GPU. `cublas`
 * is as in trf_options, and must outlive the device. */
trf_status trf_cuda_open(const char *cublas, trf_device **device, trf_error *error);

#endif

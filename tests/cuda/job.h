/* One array on a device and one batch that works on it. Any thread may use these; a failure ends
 * the program. */
#ifndef TESTS_CUDA_JOB_H
#define TESTS_CUDA_JOB_H

#include "device/device.h"

typedef struct job {
    trf_device *device;
    size_t count;
    uint64_t *words, *host; /* the array, and a pinned copy of it */
    trf_kernel_list *batch;
    /* What the batch's kernels may point to. */
    trf_contraction contraction;
    trf_instruction instructions[4];
    trf_view view, sum_view;
    struct trf_scatter_part part;
    trf_kernel kernels[4];
} job;

/* Sets the device's keys and fills both arrays, all from `seed`. */
void job_start(job *j, trf_device *device, size_t count, uint64_t seed);

/* Prepares the first `count` of its kernels. */
void job_prepare(job *j, size_t count);

/* Starts and prepares the row-major product c = ab. The array holds a, then b, then c. */
void job_start_product(job *j, trf_device *device, int64_t rows, int64_t depth, int64_t columns);

/* Starts and prepares a batch with a kernel of every kind but the point functions. Each launch
 * feeds on the last, and on its run's random words. `side` is the size of its square product. */
void job_start_mixture(job *j, trf_device *device, int64_t side);

void job_upload(job *j);
void job_launch(job *j, uint64_t run);
void job_wait(job *j);

/* Run 0 of a job, in the form that programs/bench.h calls. */
void job_launch_and_wait(void *j);

/* Downloads the array, and returns `host`. */
const uint64_t *job_read(job *j);

/* Whether the two arrays hold the same bits. */
bool jobs_agree(job *x, job *y);

void job_end(job *j);

#endif

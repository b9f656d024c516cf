/* Times the ring GEMM on the int8 tensor cores, splitting and recombination included, beside the
 * 64-bit kernel, and checks both results. The argument is the size, 4096 if left out. */
#include "cuda/job.h"
#include "cuda/programs/bench.h"
#include "support/devices.h"
#include "support/ledger.h"
#include "support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARM_UPS = 3, TIMINGS = 11 };

static void multiply(uint64_t *out, const uint64_t *matrix, const uint64_t *vector, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        out[i] = 0;
        for (int64_t j = 0; j < n; j++)
            out[i] += matrix[i * n + j] * vector[j];
    }
}

/* Freivalds' test, a(bx) = cx. A wrong c passes one trial at most half of the time. */
static bool is_product(const uint64_t *words, int64_t n) {
    uint64_t *x = calloc(4 * (size_t)n, sizeof *x), seed = 7;
    require(x, "the check needs memory");
    bool equal = true;
    for (int trial = 0; trial < 20; trial++) {
        for (int64_t i = 0; i < n; i++)
            x[i] = test_word(&seed);
        multiply(x + n, words + n * n, x, n);
        multiply(x + 2 * n, words, x + n, n);
        multiply(x + 3 * n, words + 2 * n * n, x, n);
        for (int64_t i = 0; i < n; i++)
            equal &= x[2 * n + i] == x[3 * n + i];
    }
    free(x);
    return equal;
}

/* Prints a row of the table, and returns multiply-adds a second. */
static double measure(const char *label, trf_gpu_method method, int64_t n, bool *is_h100) {
    trf_device *device = test_gpu_device(test_gpu_driver(), (trf_gpu_tuning){.method = method});
    job j;
    job_start_product(&j, device, n, n, n);
    for (int i = 0; i < WARM_UPS; i++)
        job_launch(&j, 0);
    job_upload(&j); /* junk in c again: what is checked is what was timed */
    timing time = time_calls(job_launch_and_wait, &j, TIMINGS);
    require(is_product(job_read(&j), n), "the product is right");
    double rate = (double)(n * n * n) / time.median;
    printf("%-18s %9.3f ms (%.3f to %.3f) %7.2f T multiply-adds/s on %s\n", label,
           1e3 * time.median, 1e3 * time.least, 1e3 * time.most, rate / 1e12, device->name);
    *is_h100 = strstr(device->name, "H100") != NULL;
    job_end(&j);
    device->ops->close(device);
    return rate;
}

void bench_gemm(int count, char **arguments) {
    long n = count ? strtol(arguments[0], NULL, 10) : 4096;
    require(n >= 1 && n <= 32768, "the size is 1 to 32768");
    printf("Ring GEMM of %ld^3, median of %d, results checked\n", n, TIMINGS);
    bool is_h100;
    double limbs = measure("int8 tensor cores", TRF_GPU_BY_LIMBS, n, &is_h100);
    double baseline = measure("64-bit baseline", TRF_GPU_BY_TILES, n, &is_h100);
    printf("The tensor cores are %.2f times as fast as the baseline.\n", limbs / baseline);
    puts("The aims at 4096^3 on an H100 are 10 T multiply-adds/s and 3 times the baseline.");
    if (n == 4096 && is_h100)
        require(limbs >= 10e12 && limbs >= 3 * baseline, "the ring GEMM reaches its aims");
}

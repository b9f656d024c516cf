#include "cuda/programs/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare_seconds(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

timing time_calls(void (*call)(void *), void *context, int count) {
    double seconds[MOST_TIMINGS];
    for (int i = 0; i < count; i++) {
        double start = now();
        call(context);
        seconds[i] = now() - start;
    }
    qsort(seconds, (size_t)count, sizeof *seconds, compare_seconds);
    return (timing){seconds[0], seconds[count / 2], seconds[count - 1]};
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(int, char **);
    } benchmarks[] = {{"gemm", bench_gemm},
                      {"host", bench_host},
                      {"kernels", bench_kernels},
                      {"layer", bench_layer}};
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; count > 1 && i < sizeof benchmarks / sizeof *benchmarks; i++) {
        if (!strcmp(arguments[1], benchmarks[i].name)) {
            benchmarks[i].run(count - 2, arguments + 2);
            return 0;
        }
    }
    (void)fputs("Usage: cuda_bench gemm [SIZE]\n"
                "       cuda_bench host [CASE]...\n"
                "       cuda_bench kernels [BATCHES,ROWS,DEPTH,COLUMNS]...\n"
                "       cuda_bench layer cpu|cuda [TOKENS [HEADS]]\n",
                stderr);
    return 2;
}

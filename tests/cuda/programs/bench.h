/* The benchmarks of the program cuda_bench, and their clock. */
#ifndef TESTS_CUDA_PROGRAMS_BENCH_H
#define TESTS_CUDA_PROGRAMS_BENCH_H

/* Each takes the arguments that follow its name, and ends the program if anything fails. */
void bench_gemm(int count, char **arguments);
void bench_host(int count, char **arguments);
void bench_kernels(int count, char **arguments);
void bench_layer(int count, char **arguments);

enum { MOST_TIMINGS = 15 };

typedef struct timing {
    double least, median, most; /* seconds */
} timing;

/* Times each of `count` calls, at most MOST_TIMINGS, by the host's clock. */
timing time_calls(void (*call)(void *), void *context, int count);

#endif

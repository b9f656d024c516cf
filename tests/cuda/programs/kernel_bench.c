/* Times single kernels as a graph replays them: chains, bit planes, and products by each method.
 *
 * Arguments replace the default cases. A graph repeats its kernel on different arrays, as the
 * layers of a model do, so that none is found in the cache. test_kernels.c checks the results. */
#include "cuda/job.h"
#include "cuda/programs/bench.h"
#include "support/devices.h"
#include "support/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REPEATS = 32, TIMINGS = 5, METHODS = TRF_GPU_BY_LIMBS + 1 };

static int64_t array_words = 1 << 26, chain_words = 1 << 23;

/* The seconds that one of the kernels takes. */
static double time_kernels(job *j, const trf_kernel *kernels, int64_t count) {
    trf_error error = {0};
    require(!j->device->ops->prepare(j->device, kernels, (size_t)count, &j->batch, &error),
            error.message);
    job_launch_and_wait(j);
    job_launch_and_wait(j); /* records the graph */
    double seconds = time_calls(job_launch_and_wait, j, TIMINGS).median;
    j->device->ops->discard(j->device, j->batch);
    j->batch = NULL;
    return seconds / (double)count;
}

static int64_t repeats_of(int64_t words) {
    require(words <= array_words, "the case fits the benchmark's array");
    return array_words / words < MOST_REPEATS ? array_words / words : MOST_REPEATS;
}

/* ---- Products ---- */

typedef struct shape {
    int64_t batches, rows, depth, columns;
} shape;

static int64_t words_of(shape s) {
    return s.batches * ((s.rows + s.columns) * s.depth + s.rows * s.columns);
}

static double time_product(job *j, shape s, bool transposed) {
    int64_t a = s.rows * s.depth, b = s.depth * s.columns, count = repeats_of(words_of(s));
    trf_contraction contraction = {4, .axes = {{s.batches, a, b, s.rows * s.columns},
                                               {s.rows, s.depth, 0, s.columns},
                                               {s.depth, 1, transposed ? 1 : s.columns, 0},
                                               {s.columns, 0, transposed ? s.depth : 1, 1}}};
    trf_kernel kernels[MOST_REPEATS];
    for (int64_t i = 0; i < count; i++) {
        uint64_t *at = j->words + i * words_of(s);
        kernels[i] =
            (trf_kernel){TRF_KERNEL_CONTRACT, .contract = {at + s.batches * (a + b), at,
                                                           at + s.batches * a, &contraction}};
    }
    return time_kernels(j, kernels, count);
}

static void report_product(job jobs[METHODS], shape s) {
    for (int transposed = 0; transposed < 2; transposed++) {
        printf("%5ld %6ld %6ld %6ld %-3s", s.batches, s.rows, s.depth, s.columns,
               transposed ? "NxK" : "KxN");
        double chosen = time_product(&jobs[TRF_GPU_BY_SHAPE], s, transposed);
        for (int method = TRF_GPU_BY_SHAPE + 1; method < METHODS; method++)
            printf(" %9.1f", 1e6 * time_product(&jobs[method], s, transposed));
        printf(" %9.1f %6.0f\n", 1e6 * chosen, 8e-9 * (double)words_of(s) / chosen);
    }
}

/* ---- Chains ---- */

static trf_slot in_register(uint32_t number) {
    return (trf_slot){TRF_SLOT_REGISTER, .number = number};
}

static trf_slot in_array(const job *j, int64_t number) {
    return (trf_slot){TRF_SLOT_MEMORY, .memory = j->words + number * chain_words};
}

/* `units` is how many of `unit` the kernel does for each of its elements. */
static void report_kernel(job *j, const char *label, trf_kernel kernel, double units,
                          const char *unit) {
    trf_kernel kernels[] = {kernel, kernel, kernel, kernel};
    double seconds = time_kernels(j, kernels, 4);
    printf("%-34s %9.1f us %8.1f G %s/s\n", label, 1e6 * seconds,
           1e-9 * units * (double)chain_words / seconds, unit);
}

static trf_kernel chain_of(const trf_instruction *instructions, uint32_t length,
                           uint32_t registers) {
    return (trf_kernel){TRF_KERNEL_CHAIN, .chain = {chain_words, length, registers, instructions}};
}

/* Each instruction combines two earlier results, `live` of which are kept at a time. */
static void report_arithmetic(job *j, const char *label, uint32_t live) {
    enum { LENGTH = 128 };
    static const trf_opcode ops[] = {TRF_OP_ADD, TRF_OP_XOR, TRF_OP_MUL, TRF_OP_SUB};
    trf_instruction code[LENGTH];
    for (uint32_t i = 0; i < LENGTH; i++)
        code[i] = (trf_instruction){ops[i % 4], .dst = in_register(i % live),
                                    i ? in_register((i - 1) % live) : in_array(j, 0),
                                    .b = i ? in_register(i < live ? 0 : i % live) : in_array(j, 1)};
    code[LENGTH - 1].dst = in_array(j, 2);
    report_kernel(j, label, chain_of(code, LENGTH, live), LENGTH, "operations");
}

static void report_chains(job *j, trf_gpu_driver *driver) {
    printf("Chains over %ld words\n", chain_words);
    trf_slot x = in_array(j, 0), y = in_array(j, 1), z = in_array(j, 2), sum = in_register(0);
    trf_instruction add = {TRF_OP_ADD, .dst = z, x, .b = y};
    report_kernel(j, "a sum of two arrays", chain_of(&add, 1, 0), 24, "bytes");
    report_arithmetic(j, "128 operations in 6 registers", 6);
    report_arithmetic(j, "128 operations in 24 registers", 24);
    double free_before = (double)driver->ops->free_bytes(driver);
    report_arithmetic(j, "128 operations in 60 registers", 60);
    printf("  for which CUDA took %.0f MB more of stack\n",
           1e-6 * (free_before - (double)driver->ops->free_bytes(driver)));

    trf_instruction pads[16];
    for (uint32_t i = 0; i < 16; i += 2) {
        pads[i] = (trf_instruction){TRF_OP_RANDOM, .dst = in_register(1), .immediate = i};
        pads[i + 1] =
            (trf_instruction){TRF_OP_ADD, .dst = i < 14 ? sum : z, i ? sum : x, .b = pads[i].dst};
    }
    report_kernel(j, "eight pads added to an array", chain_of(pads, 16, 2), 64, "bytes of AES");

    trf_instruction pack = {TRF_OP_PACK, .dst = z, x, .immediate = 46};
    report_kernel(j, "packing 46 bits", chain_of(&pack, 1, 0), 8 + 46 / 8.0, "bytes");
    pack.immediate = 1;
    report_kernel(j, "packing 1 bit", chain_of(&pack, 1, 0), 8 + 1 / 8.0, "bytes");
    trf_instruction unpack = {TRF_OP_UNPACK, .dst = z, .immediate = 46, .memory = x.memory};
    report_kernel(j, "unpacking 46 bits", chain_of(&unpack, 1, 0), 8 + 46 / 8.0, "bytes");

    uint8_t positions[32];
    for (size_t i = 0; i < sizeof positions; i++)
        positions[i] = (uint8_t)(i + 9);
    trf_kernel planes = {TRF_KERNEL_PLANES,
                         .planes = {z.memory, x.memory, chain_words, 32, positions}};
    report_kernel(j, "32 bit planes", planes, 12, "bytes");
}

static shape parse_shape(const char *text) {
    int64_t sizes[4];
    for (int i = 0; i < 4; i++) {
        char *end;
        sizes[i] = strtol(text, &end, 10);
        require(sizes[i] > 0 && sizes[i] <= 1 << 20 && *end == (i < 3 ? ',' : 0),
                "a shape is four sizes of 1 to 2^20, joined by commas");
        text = end + 1;
    }
    require(sizes[0] * sizes[1] <= array_words, "the case fits the benchmark's array");
    return (shape){sizes[0], sizes[1], sizes[2], sizes[3]};
}

void bench_kernels(int count, char **arguments) {
    static const shape defaults[] = {{1, 1, 576, 49152}, {1, 1, 576, 1536},  {1, 8, 576, 1536},
                                     {12, 128, 64, 128}, {1, 128, 768, 768}, {1, 128, 768, 3072}};
    bool emulated = !strcmp(test_gpu_name(), "emulated");
    if (emulated) {
        array_words = 1 << 10;
        chain_words = 1 << 6;
    }
    job jobs[METHODS];
    trf_gpu_driver *drivers[METHODS];
    for (int method = 0; method < METHODS; method++) {
        trf_gpu_tuning tuning = {.method = (trf_gpu_method)method};
        drivers[method] = test_gpu_driver();
        job_start(&jobs[method], test_gpu_device(drivers[method], tuning), (size_t)array_words, 1);
    }
    printf("On %s, the median of %d\n", jobs->device->name, TIMINGS);
    if (!count)
        report_chains(&jobs[TRF_GPU_BY_SHAPE], drivers[TRF_GPU_BY_SHAPE]);
    printf("Products, in us\n%5s %6s %6s %6s %-3s %9s %9s %9s %9s %6s\n", "batch", "M", "K", "N",
           "b", "sums", "tiles", "limbs", "chosen", "GB/s");
    for (int i = 0; i < count; i++)
        report_product(jobs, parse_shape(arguments[i]));
    for (size_t i = 0; !count && !emulated && i < sizeof defaults / sizeof *defaults; i++)
        report_product(jobs, defaults[i]);
    for (int method = 0; method < METHODS; method++) {
        job_end(&jobs[method]);
        jobs[method].device->ops->close(jobs[method].device);
    }
}

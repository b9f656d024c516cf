#include "cuda/job.h"

#include "support/ledger.h"
#include "support/testing.h"

#include <string.h>

#define CALL(j, op, ...)                                                                           \
    do {                                                                                           \
        trf_error error_ = {0};                                                                    \
        require(!(j)->device->ops->op((j)->device, __VA_ARGS__, &error_), error_.message);         \
    } while (0)

void job_wait(job *j) {
    trf_error error = {0};
    require(!j->device->ops->wait(j->device, &error), error.message);
}

void job_upload(job *j) {
    CALL(j, upload, j->words, j->host, j->count * sizeof *j->words);
    job_wait(j);
}

void job_start(job *j, trf_device *device, size_t count, uint64_t seed) {
    *j = (job){device, .count = count};
    uint8_t keys[TRF_RANDOM_KEYS][16];
    for (int i = 0; i < TRF_RANDOM_KEYS * 16; i++)
        keys[i / 16][i % 16] = (uint8_t)test_word(&seed);
    CALL(j, set_keys, keys);
    void *host;
    CALL(j, allocate, count * sizeof *j->words, &j->words);
    CALL(j, allocate_host, count * sizeof *j->words, &host);
    j->host = host;
    for (size_t i = 0; i < count; i++)
        j->host[i] = test_word(&seed);
    job_upload(j);
}

void job_prepare(job *j, size_t count) {
    CALL(j, prepare, j->kernels, count, &j->batch);
}

static trf_kernel product_kernel(job *j, int64_t rows, int64_t depth, int64_t columns) {
    j->contraction = (trf_contraction){
        3, .axes = {{rows, depth, 0, columns}, {depth, 1, columns, 0}, {columns, 0, 1, 1}}};
    uint64_t *b = j->words + rows * depth;
    return (trf_kernel){TRF_KERNEL_CONTRACT,
                        .contract = {b + depth * columns, j->words, b, &j->contraction}};
}

void job_start_product(job *j, trf_device *device, int64_t rows, int64_t depth, int64_t columns) {
    job_start(j, device, (size_t)((rows + columns) * depth + rows * columns), 1);
    j->kernels[0] = product_kernel(j, rows, depth, columns);
    job_prepare(j, 1);
}

void job_start_mixture(job *j, trf_device *device, int64_t side) {
    static const uint8_t positions[] = {63, 0, 17};
    int64_t n = side * side;
    job_start(j, device, (size_t)(6 * n), 2);
    uint64_t *a = j->words, *c = a + 2 * n, *packed = a + 3 * n, *planes = a + 4 * n;
    trf_slot r0 = {TRF_SLOT_REGISTER, .number = 0}, r1 = {TRF_SLOT_REGISTER, .number = 1};
    j->view = (trf_view){2, 0, {{side, 1}, {side, side}}};
    trf_instruction *next = j->instructions;
    *next++ = (trf_instruction){TRF_OP_RANDOM, 3, .dst = r0, .immediate = 5};
    *next++ = (trf_instruction){TRF_OP_GATHER, .dst = r1, .memory = c, .view = &j->view};
    *next++ = (trf_instruction){TRF_OP_XOR, .dst = {TRF_SLOT_MEMORY, .memory = a}, r0, .b = r1};
    *next++ = (trf_instruction){TRF_OP_PACK, .dst = {TRF_SLOT_MEMORY, .memory = packed}, r0,
                                .immediate = 7};
    j->part = (struct trf_scatter_part){c, &j->sum_view};
    j->sum_view = (trf_view){2, 0, {{side, 0}, {side, 1}}};
    j->kernels[0] = (trf_kernel){TRF_KERNEL_CHAIN, .chain = {n, 4, 2, j->instructions}};
    j->kernels[1] = product_kernel(j, side, side, side);
    j->kernels[2] = (trf_kernel){TRF_KERNEL_PLANES, .planes = {planes, c, n, 3, positions}};
    j->kernels[3] = (trf_kernel){TRF_KERNEL_SCATTER, .scatter = {a + 5 * n, side, 1, &j->part}};
    job_prepare(j, 4);
}

void job_launch(job *j, uint64_t run) {
    CALL(j, launch, j->batch, run);
}

void job_launch_and_wait(void *j) {
    job_launch(j, 0);
    job_wait(j);
}

const uint64_t *job_read(job *j) {
    CALL(j, download, j->host, j->words, j->count * sizeof *j->words);
    job_wait(j);
    return j->host;
}

bool jobs_agree(job *x, job *y) {
    return x->count == y->count && !memcmp(job_read(x), job_read(y), x->count * sizeof *x->words);
}

void job_end(job *j) {
    const trf_device_ops *ops = j->device->ops;
    ops->discard(j->device, j->batch);
    ops->release(j->device, j->words, j->count * sizeof *j->words);
    ops->release_host(j->device, j->host, j->count * sizeof *j->words);
}

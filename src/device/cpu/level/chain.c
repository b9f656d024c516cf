/* Running a compiled chain, tile by tile. */
#include "device/cpu/level/kernels.h"

/* A table of `pairs` <= 4 pairs of vectors is looked up in registers. */
INLINE void take_small(uint64_t *out, const uint64_t *in, const uint64_t *table, int64_t size,
                       int64_t count, int64_t pairs) {
    vec entries[8], last = vec_splat((uint64_t)size - 1);
    UNROLLED_FOR (int64_t v = 0; v < 2 * pairs; v++)
        entries[v] = vec_load_some(table + v * LANES, vec_first(size - v * LANES));
    for (int64_t i = 0; i < count; i += LANES) {
        vec_mask mask = vec_first(count - i);
        vec index = vec_load_some(in + i, mask);
        index = vec_below(index, last, index, last);
        vec found = vec_pick(entries[0], entries[1], index);
        UNROLLED_FOR (int64_t v = 2; v < 2 * pairs; v += 2)
            found = vec_below(index, vec_splat((uint64_t)v * LANES), found,
                              vec_pick(entries[v], entries[v + 1], index));
        vec_store_some(out + i, mask, found);
    }
}

static void take(uint64_t *out, const uint64_t *in, const uint64_t *table, uint64_t size,
                 int64_t count) {
    uint64_t pairs = (size - 1) / 2 / LANES + 1;
    if (pairs == 1)
        take_small(out, in, table, (int64_t)size, count, 1);
    else if (LANES == 8 && pairs == 2)
        take_small(out, in, table, (int64_t)size, count, 2);
    else if (LANES == 8 && pairs <= 4)
        take_small(out, in, table, (int64_t)size, count, 4);
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = table[in[i] < size ? in[i] : size - 1];
}

#if LANES == 8
/* A byte's entry is the sum of those of its halves, and sixteen entries fit two registers. */
INLINE void sum_bytes(uint64_t *out, const uint64_t *in, const uint64_t *tables, int64_t bytes,
                      int64_t count) {
    alignas(64) uint64_t entries[16][16];
    for (int64_t k = 0; k < bytes; k++) {
        memcpy(entries[2 * k], tables + 256 * k, sizeof *entries);
        for (int64_t i = 0; i < 16; i++)
            entries[2 * k + 1][i] = tables[256 * k + 16 * i];
    }
    for (int64_t i = 0; i < count; i += LANES) {
        vec_mask mask = vec_first(count - i);
        vec word = vec_load_some(in + i, mask), sum = vec_splat(0);
        UNROLLED_FOR (int64_t half = 0; half < 2 * bytes; half++)
            sum += vec_pick(vec_load(entries[half]), vec_load(entries[half] + LANES),
                            word >> 4 * half);
        vec_store_some(out + i, mask, sum);
    }
}
#else
INLINE void sum_bytes(uint64_t *out, const uint64_t *in, const uint64_t *tables, int64_t bytes,
                      int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t word = in[i], sum = 0;
        UNROLLED_FOR (int64_t k = 0; k < bytes; k++)
            sum += tables[256 * k + (int64_t)(word >> 8 * k & 255)];
        KEEP_SCALAR(sum);
        out[i] = sum;
    }
}
#endif

static void bitsum(uint64_t *out, const uint64_t *in, const uint64_t *tables, uint64_t bytes,
                   int64_t count) {
    UNROLLED_FOR (int64_t fixed = 0; fixed <= 8; fixed++)
        if (bytes == (uint64_t)fixed)
            sum_bytes(out, in, tables, fixed, count);
}

static uint64_t *locate(trf_chain_operand operand, uint64_t *registers, int64_t first) {
    return operand.memory && !operand.scalar
               ? (uint64_t *)operand.memory + (first & operand.index_mask)
               : registers + operand.place;
}

static void unpack(const trf_chain_stage *stage, const trf_codecs *codecs, uint64_t *out,
                   int64_t first, int64_t count, int64_t total) {
    int64_t width = (int64_t)stage->instruction->immediate, at = first & stage->packed_mask;
    int64_t readable = total - first;
    if (stage->instruction->memory_sliced)
        readable = trf_least(readable, stage->packed_mask + 1 - at);
    codecs->unpack(out, stage->instruction->memory + at / 64 * width, width, count, readable);
}

/* Does `count` of a chain's `total` elements, from `first` on. */
static void run_stage(const trf_chain_stage *stage, trf_worker *worker, int64_t first,
                      int64_t count, int64_t total) {
    const trf_instruction *in = stage->instruction;
    uint64_t *out = locate(stage->dst, worker->scratch, first);
    const uint64_t *a = locate(stage->a, worker->scratch, first);
    int64_t width = (int64_t)in->immediate;
    switch (in->op) {
    case TRF_OP_RANDOM:
        worker->codecs->random(&worker->ciphers[in->key], out,
                               worker->run << TRF_STREAM_BITS | in->immediate, first, count);
        break;
    case TRF_OP_GATHER: LEVEL(gather)(out, in->memory, stage->walk, first, count); break;
    case TRF_OP_TAKE: take(out, a, in->memory, in->immediate, count); break;
    case TRF_OP_BITSUM: bitsum(out, a, in->memory, in->immediate, count); break;
    case TRF_OP_UNPACK: unpack(stage, worker->codecs, out, first, count, total); break;
    default:
        worker->codecs->pack(in->dst.memory + (first & stage->dst.index_mask) / 64 * width, a,
                             width, count);
        break;
    }
}

/* Gathers the elements of one tile through the stage's band, in a task that covers [first, end). */
static void gather_by_band(const trf_chain_stage *stage, uint64_t *scratch, int64_t first,
                           int64_t end, int64_t start) {
    int64_t size = stage->band_tiles * TRF_TILE, within = (start - first) % size;
    uint64_t *band = scratch + stage->band_place;
    if (!within)
        LEVEL(gather)
    (band, stage->instruction->memory, stage->walk, start, trf_least(size, end - start));
    memcpy(locate(stage->dst, scratch, start), band + within,
           (size_t)trf_least(TRF_TILE, end - start) * sizeof *band);
}

void LEVEL(chain)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_chain_code *program = job->program;
    const int64_t end = trf_least((first + count) * TRF_TILE, job->kernel->chain.count);
    for (int64_t start = first * TRF_TILE; start < end; start += TRF_TILE) {
        int64_t size = trf_least(TRF_TILE, end - start);
        for (size_t i = 0; i < program->stage_count; i++) {
            const trf_chain_stage *stage = &program->stages[i];
            if (!stage->instruction)
                LEVEL(run_moves)(stage->moves, worker->scratch, start, size);
            else if (stage->band_tiles)
                gather_by_band(stage, worker->scratch, first * TRF_TILE, end, start);
            else
                run_stage(stage, worker, start, size, job->kernel->chain.count);
        }
    }
}

/* The accumulator machine that runs the pure instructions of a chain. */
#include "device/cpu/level/kernels.h"

/* A short end goes through a narrower accumulator. */
enum { WIDE = ACCUMULATOR_VECTORS, NARROW = WIDE / 4 };

#define APPLY(result, operand)                                                                     \
    UNROLLED_FOR (int64_t v = 0; v < width; v++) {                                                 \
        vec a = held[v], b = (operand);                                                            \
        held[v] = (result);                                                                        \
    }

#define CASES(code, result)                                                                        \
    case code: APPLY(result, vec_load(at + v * LANES)) break;                                      \
    case (code) + TRF_MOVE_SCALAR:                                                                 \
        APPLY(result, vec_splat(*at)) break;

#define PURE_CASES(name, body) CASES(TRF_OP_##name, TRF_OP_##name == TRF_OP_COPY ? b : (body))

INLINE void copy_words(uint64_t *to, const uint64_t *from, int64_t count, bool exact) {
    for (int64_t i = 0; i < count; i += LANES) {
        vec v = vec_load_some(from + i, vec_first(count - i));
        if (exact)
            vec_store_some(to + i, vec_first(count - i), v);
        else
            vec_store(to + i, v);
    }
}

/* Registers are whole tiles, but the end of an array must go through `edge`. A chain has more
 * arrays than the processor follows by itself, so each one's next tile is prefetched. */
INLINE void run_strip(const trf_move *move, uint64_t *registers, int64_t first, int width,
                      uint64_t *edge, int64_t count) {
    vec held[WIDE];
    UNROLLED_FOR (int64_t v = 0; v < width; v++)
        held[v] = vec_splat(0);
    for (;; move++) {
        const uint64_t *at =
            move->memory ? move->memory + (first & move->index_mask) : registers + move->place;
        if (edge && move->memory && move->code < TRF_MOVE_STORE) {
            copy_words(edge, at, count, false);
            at = edge;
        }
        if (!edge && move->memory && move->code <= TRF_MOVE_STORE)
            prefetch_words(at + TRF_TILE, (int64_t)width * LANES);
        switch (move->code) {
            TRF_PURE_OPS_USING(PURE_CASES, vec_mulhi, vec_sar)
            CASES(TRF_MOVE_SUBTRACT_FROM, b - a)
        case TRF_MOVE_STORE: {
            uint64_t *to = edge && move->memory ? edge : (uint64_t *)at;
            UNROLLED_FOR (int64_t v = 0; v < width; v++)
                vec_store(to + v * LANES, held[v]);
            if (edge && move->memory)
                copy_words((uint64_t *)at, edge, count, true);
            break;
        }
        default: return;
        }
    }
}

void LEVEL(run_moves)(const trf_move *moves, uint64_t *registers, int64_t first, int64_t count) {
    const int64_t wide = (int64_t)WIDE * LANES, done = count / wide * wide, rest = count - done;
    for (int64_t i = 0; i < done; i += wide)
        run_strip(moves, registers + i, first + i, WIDE, NULL, wide);
    alignas(64) uint64_t edge[WIDE * LANES];
    if (rest > (int64_t)NARROW * LANES)
        run_strip(moves, registers + done, first + done, WIDE, edge, rest);
    else if (rest)
        run_strip(moves, registers + done, first + done, NARROW, edge, rest);
}

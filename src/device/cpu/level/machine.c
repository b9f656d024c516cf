/* The accumulator machine that runs the pure instructions of a chain. */
#include "device/cpu/level/kernels.h"

/* What is left after the whole strips goes through a narrower accumulator, under masks. */
enum { WIDE = ACCUMULATOR_VECTORS, NARROW = 4 };

#define EACH_VECTOR UNROLLED for (int64_t v = 0; v < width; v++)
#define OPERAND (masks ? vec_load_some(at + v * LANES, masks[v]) : vec_load(at + v * LANES))

#define CASES(code, result)                                                                        \
    case code:                                                                                     \
        EACH_VECTOR {                                                                              \
            vec a = held[v], b = OPERAND;                                                          \
            held[v] = (result);                                                                    \
        }                                                                                          \
        break;                                                                                     \
    case (code) + TRF_MOVE_SCALAR: {                                                               \
        vec b = vec_splat(*move->memory);                                                          \
        EACH_VECTOR {                                                                              \
            vec a = held[v];                                                                       \
            held[v] = (result);                                                                    \
        }                                                                                          \
        break;                                                                                     \
    }

#define PURE_CASES(name, body) CASES(TRF_OP_##name, TRF_OP_##name == TRF_OP_COPY ? b : (body))

INLINE void run_strip(const trf_move *move, uint64_t *registers, int64_t first, int width,
                      const vec_mask *masks) {
    vec held[WIDE];
    EACH_VECTOR held[v] = vec_splat(0);
    for (;; move++) {
        const uint64_t *at = move->memory ? move->memory + first : registers + move->place;
        switch (move->code) {
            TRF_PURE_OPS_USING(PURE_CASES, vec_mulhi, vec_sar)
            CASES(TRF_MOVE_SUBTRACT_FROM, b - a)
        case TRF_MOVE_STORE:
            EACH_VECTOR {
                if (masks && move->memory)
                    vec_store_some((uint64_t *)at + v * LANES, masks[v], held[v]);
                else
                    vec_store((uint64_t *)at + v * LANES, held[v]);
            }
            break;
        default: return;
        }
    }
}

void LEVEL(run_moves)(const trf_move *moves, uint64_t *registers, int64_t first, int64_t count) {
    const int64_t wide = (int64_t)WIDE * LANES, narrow = (int64_t)NARROW * LANES;
    int64_t done = 0;
    for (; done + wide <= count; done += wide)
        run_strip(moves, registers + done, first + done, WIDE, NULL);
    for (; done < count; done += narrow) {
        vec_mask masks[NARROW];
        UNROLLED for (int64_t v = 0; v < NARROW; v++) masks[v] =
            vec_first(count - done - v * LANES);
        run_strip(moves, registers + done, first + done, NARROW, masks);
    }
}

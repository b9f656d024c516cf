/* An outside client's input as a fixed-point value. docs/protocol.md derives it, under Clients. */
#ifndef TRF_MPC_OPS_HALVES_H
#define TRF_MPC_OPS_HALVES_H

#include "graph/node.h"

typedef struct trf_halves_format {
    int fraction_bits; /* a word is round(value * 2^fraction_bits) */
    int range;         /* an honest client's values are at most 2^range in size; bits are 0 or 1 */
    int ring_bits;     /* halves count modulo 2^ring_bits, and the bits above are ignored */
    /* The second word of a real is round((value - word / 2^fraction_bits) * 2^this). Its halves
     * count in the same ring. */
    int rest_fraction_bits;
} trf_halves_format;

/* It is the same with calibrated formats. */
trf_halves_format trf_halves_format_of(trf_kind kind, int precision);

/* The current node, whose halves are in `slot`, and those of its rest in the next. Whatever they
 * hold, the value is within what the guard may pass. If it is not the one that they stand for, the
 * alarm is raised. */
struct trf_value trf_lower_halves(struct trf_lowering *l, uint64_t slot);

#endif

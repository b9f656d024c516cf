/* Chains, compiled for an accumulator machine.
 *
 * A chain runs tile by tile, with its registers in L1. Within a run of pure instructions the latest
 * result stays in the processor's vector registers, the accumulator, and is stored only if
 * something other than the next instruction needs it.
 *
 * A plan may hold millions of moves and stages, so their fields are no wider than they need be. */
#ifndef TRF_DEVICE_CPU_CHAIN_H
#define TRF_DEVICE_CPU_CHAIN_H

#include "device/cpu/walk.h"

enum { TRF_TILE = 256 }; /* a multiple of 64, so that tiles of packed bits start on a word */

/* An array, one word that stands for every element, or else a register's place among the tiles. */
typedef struct trf_chain_operand {
    const uint64_t *memory;
    int32_t index_mask; /* element i lies at memory[i & index_mask]; -1 for a whole array */
    uint16_t place;
    bool scalar;
} trf_chain_operand;

/* A pure opcode makes accumulator = accumulator OP operand, except that COPY loads the operand. */
enum {
    TRF_MOVE_SUBTRACT_FROM = TRF_OP_ROTL + 1, /* operand - accumulator */
    TRF_MOVE_STORE,
    TRF_MOVE_STOP,
    TRF_MOVE_SCALAR /* added to the code when the operand is one word */
};

typedef struct trf_move {
    const uint64_t *memory;
    int32_t index_mask;
    uint16_t place, code;
} trf_move;

/* Moves up to a TRF_MOVE_STOP, or else one instruction that is not pure. */
typedef struct trf_chain_stage {
    const trf_instruction *instruction; /* NULL for moves */
    union {
        const trf_move *moves;
        const trf_walk *walk; /* GATHER */
    };
    trf_chain_operand dst, a;
    int32_t packed_mask;            /* the index mask of what an UNPACK reads */
    int32_t band_place, band_tiles; /* a GATHER that transposes fills this many tiles at a time */
} trf_chain_stage;

typedef struct trf_chain_code {
    const trf_chain_stage *stages;
    size_t stage_count;
    double cycles; /* an element, roughly */
} trf_chain_code;

/* NULL if the arena has no memory. */
const trf_chain_code *trf_chain_code_compile(trf_arena *arena, const trf_chain *chain,
                                             int64_t slice);

#endif

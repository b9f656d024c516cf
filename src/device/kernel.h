/* The kernels that every device runs, with the same bits, on arrays of 64-bit ring words.
 *
 * Pointers to words are device pointers aligned to 8 bytes; all other pointers are the host's.
 * What a kernel writes overlaps nothing that it reads, except as trf_instruction allows. */
#ifndef TRF_DEVICE_KERNEL_H
#define TRF_DEVICE_KERNEL_H

#include "base/shape.h"

/* dst = a OP b for element i, modulo 2^64. Shift and rotation counts are taken modulo 64. */
typedef enum trf_opcode {
    TRF_OP_COPY, /* a */
    TRF_OP_ADD,
    TRF_OP_SUB,
    TRF_OP_MUL,
    TRF_OP_MULHI, /* the upper word of the unsigned 128-bit product */
    TRF_OP_AND,
    TRF_OP_OR,
    TRF_OP_XOR,
    TRF_OP_SHL,
    TRF_OP_SHR, /* fills with zeros */
    TRF_OP_SAR, /* fills with the sign */
    TRF_OP_ROTL,
    /* Those above are pure functions of a and b; those below use the instruction's other fields. */
    TRF_OP_RANDOM, /* word i of random stream `immediate` under key `key` */
    TRF_OP_GATHER, /* memory[the position of `view` at step i] */
    TRF_OP_TAKE,   /* memory[min(a, immediate - 1)], unsigned */
    TRF_OP_BITSUM, /* the sum over k < immediate of memory[256 * k + byte k of a], where the
                      entry of a byte must be the sum of the entries of its bits */
    TRF_OP_UNPACK, /* bits [i * immediate, (i + 1) * immediate) of memory, little-endian */
    TRF_OP_PACK    /* the reverse, for the low bits of a, into dst, which is a memory slot;
                      the rest of its last word becomes zero. Both take 1 to 63 bits. */
} trf_opcode;

/* An operand: a constant, one of the chain's registers, or element i of an array. */
typedef struct trf_slot {
    enum trf_slot_kind { TRF_SLOT_CONSTANT, TRF_SLOT_REGISTER, TRF_SLOT_MEMORY } kind;
    bool sliced; /* see trf_chain */
    union {
        uint64_t constant;
        uint32_t number;
        uint64_t *memory;
    };
} trf_slot;

/* dst may be the same register as a or b. A later instruction may read a memory slot that an
 * earlier one wrote, except after PACK, and any but PACK may write one that has been read.
 * `memory` is never written by the same chain. */
typedef struct trf_instruction {
    trf_opcode op;
    uint8_t key;
    bool memory_sliced; /* UNPACK alone; see trf_chain */
    trf_slot dst, a, b; /* operands that the opcode ignores are the constant 0 */
    uint64_t immediate;
    const uint64_t *memory;
    const trf_view *view; /* simplified */
} trf_instruction;

#define TRF_MAX_CHAIN 192  /* instructions in a chain, and so also registers */
#define TRF_RANDOM_KEYS 4  /* see trf_device_ops.set_keys */
#define TRF_STREAM_BITS 28 /* streams are numbered below 2^28, runs below 2^36 */
#define TRF_POINT_BITS_MAX 24

/* Words 2j and 2j + 1 of a stream are the halves of AES-128(key, block), where the block's halves
 * are j and (run << TRF_STREAM_BITS | stream). All halves are little-endian. */

/* Runs the instructions in order for every i < count. A chain that is launched slice by slice may
 * have sliced arrays, which hold one slice for each of the device's lanes: element i lies at i
 * modulo their length. */
typedef struct trf_chain {
    int64_t count;
    uint32_t length, registers;
    const trf_instruction *instructions;
} trf_chain;

/* out[0..count) = 0, then out[the position of view at step i] += in[i] for each part. This is the
 * adjoint of GATHER: sums over axes, padding, concatenation and col2im. */
typedef struct trf_scatter {
    uint64_t *out;
    int64_t count;
    uint32_t part_count;
    const struct trf_scatter_part {
        const uint64_t *in;
        const trf_view *view; /* simplified */
    } * parts;
} trf_scatter;

/* The ring GEMM. */
typedef struct trf_contract {
    uint64_t *c;
    const uint64_t *a, *b;
    const trf_contraction *contraction;
    uint32_t
        bits; /* not 0: only so many low bits of c must be right, and devices may differ above */
} trf_contract;

/* The bit transpose: with w = ceil(count / 64), bit i % 64 of out[p * w + i / 64] is bit
 * positions[p] of in[i], for p < plane_count <= 64. Bits past count are zero. */
typedef struct trf_planes {
    uint64_t *out;
    const uint64_t *in;
    int64_t count;
    uint32_t plane_count;
    const uint8_t *positions;
} trf_planes;

/* A lookup reads `count` rows of each of several tables. All sizes are positive. */
typedef struct trf_lookup_shape {
    int64_t tables, rows, columns, count;
} trf_lookup_shape;

/* out[t][i][j] = the sum of tables[t][r][j] over the rows r for which bit i * rows + r of `bits` is
 * set. No address, branch or time depends on a bit. */
typedef struct trf_sum_rows {
    uint64_t *out;
    const uint64_t *tables, *bits;
    trf_lookup_shape shape;
} trf_sum_rows;

/* Two-party point functions over 2^bits points (Boyle, Gilboa and Ishai), `count` of them.
 * A seed is two words. Each function has trf_point_words(bits) words of corrections, all of which
 * look uniform to the holder of either seed. */
typedef struct trf_point_deal {
    uint64_t *corrections;
    const uint64_t *points; /* taken modulo 2^bits */
    const uint64_t *seeds[2];
    int64_t count;
    uint32_t bits; /* 1 to TRF_POINT_BITS_MAX */
} trf_point_deal;

/* out[f * rows + r], for r < rows <= 2^bits, is side `side`'s additive part of
 * [(r + shifts[f]) mod 2^bits == the point of function f]. */
typedef struct trf_point_expand {
    uint64_t *out;
    const uint64_t *corrections, *seeds, *shifts;
    int64_t count, rows;
    uint32_t bits, side;
} trf_point_expand;

/* A leaf of a function's tree stands for eight points. */
#define TRF_LEAF_BITS 3
#define TRF_LEAF_POINTS 8
#define TRF_POINT_LEVELS(bits) ((bits) > TRF_LEAF_BITS ? (bits)-TRF_LEAF_BITS : 0)

/* A seed correction a level, a word for all control-bit corrections, and a leaf's corrections. */
static inline int64_t trf_point_words(uint32_t bits) {
    return 2 * (int64_t)TRF_POINT_LEVELS(bits) + 1 + TRF_LEAF_POINTS;
}

/* Two-party comparison keys, `count` of them, each for a threshold and a payload of two words.
 * A seed is two words. All of a key looks uniform to the holder of either seed. */
typedef struct trf_comparison_deal {
    uint64_t *keys;
    const uint64_t *secrets; /* the thresholds, the payloads' first words, and their second words */
    const uint64_t *seeds[2];
    int64_t count;
    uint32_t bits; /* 1 to 64: thresholds and points are taken modulo 2^bits */
} trf_comparison_deal;

/* Key f is read at `each` points. For i = f * each + j, out[w * count * each + i] is side `side`'s
 * additive part of [points[i] < the threshold] times word w of the payload. */
typedef struct trf_comparison_walk {
    uint64_t *out;
    const uint64_t *keys, *seeds, *points;
    int64_t count, each;
    uint32_t bits, side;
} trf_comparison_walk;

#define TRF_COMPARISON_WORDS(bits) (4 * (int64_t)(bits)-2)

typedef struct trf_kernel {
    enum trf_kernel_kind {
        TRF_KERNEL_CHAIN,
        TRF_KERNEL_SCATTER,
        TRF_KERNEL_CONTRACT,
        TRF_KERNEL_PLANES,
        TRF_KERNEL_SUM_ROWS,
        TRF_KERNEL_POINT_DEAL,
        TRF_KERNEL_POINT_EXPAND,
        TRF_KERNEL_COMPARISON_DEAL,
        TRF_KERNEL_COMPARISON_WALK
    } kind;
    union {
        trf_chain chain;
        trf_scatter scatter;
        trf_contract contract;
        trf_planes planes;
        trf_sum_rows sum_rows;
        trf_point_deal point_deal;
        trf_point_expand point_expand;
        trf_comparison_deal comparison_deal;
        trf_comparison_walk comparison_walk;
    };
} trf_kernel;

#endif

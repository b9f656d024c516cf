/* What the host hands to a GPU kernel. This header is compiled as C and as CUDA. */
#ifndef TRF_DEVICE_CUDA_LAUNCH_H
#define TRF_DEVICE_CUDA_LAUNCH_H

#include "device/kernel.h"

enum {
    TRF_GPU_THREADS = 256,     /* in a block */
    TRF_GPU_AES_THREADS = 512, /* in a block that may hold the AES table, which they share */
    TRF_GPU_BANKS = 32,        /* of shared memory */
    TRF_GPU_AES_BYTES = 256 * TRF_GPU_BANKS * 4,
    TRF_GPU_ROUND_KEYS = 44,
    TRF_GPU_FEW_REGISTERS = 32, /* fit the stack that CUDA reserves for a thread anyway */
    TRF_GPU_TILE = 64,          /* rows and columns of a block of the 64-bit GEMM */
    TRF_GPU_TILE_DEPTH = 16,
    TRF_GPU_THIN_ROWS = 4,   /* that a thread of a thin product multiplies each word by */
    TRF_GPU_SUM_LOADS = 4,   /* that it has under way at a time */
    TRF_GPU_COPIES = 24,     /* in a launch */
    TRF_GPU_SUM_RESULTS = 8, /* for which a thread sums, */
    TRF_GPU_SUM_ROWS = 512,  /* from so many rows */
    TRF_GPU_LIMBS = 8,
    TRF_GPU_LIMB_TILE = 32 /* every dimension of the limb matrices is padded to a multiple */
};

/* X(name, threads in a block): each has a function trf_body_name in bodies/. */
#define TRF_GPU_KERNELS(X)                                                                         \
    X(fill, TRF_GPU_THREADS)                                                                       \
    X(copies, TRF_GPU_THREADS)                                                                     \
    X(chain, TRF_GPU_AES_THREADS)                                                                  \
    X(wide_chain, TRF_GPU_AES_THREADS)                                                             \
    X(planes, TRF_GPU_THREADS)                                                                     \
    X(sum_rows, TRF_GPU_THREADS)                                                                   \
    X(sums, TRF_GPU_THREADS)                                                                       \
    X(thin, TRF_GPU_THREADS)                                                                       \
    X(tiles, TRF_GPU_THREADS)                                                                      \
    X(split, TRF_GPU_THREADS)                                                                      \
    X(combine, TRF_GPU_THREADS)                                                                    \
    X(point_deal, TRF_GPU_AES_THREADS)                                                             \
    X(point_expand, TRF_GPU_AES_THREADS)                                                           \
    X(comparison_deal, TRF_GPU_AES_THREADS)                                                        \
    X(comparison_walk, TRF_GPU_AES_THREADS)

typedef enum trf_gpu_kernel {
#define TRF_NAME(name, threads) trf_gpu_kernel_##name,
    TRF_GPU_KERNELS(TRF_NAME)
#undef TRF_NAME
} trf_gpu_kernel;

/* Division of a 32-bit number by `size`, 2 or more, is a product with ceil(2^64 / size). */
typedef struct trf_gpu_axis {
    uint64_t inverse;
    int64_t size, stride;
} trf_gpu_axis;

/* A view of at most 2^32 steps. All axes but the outermost are in the tables, innermost first. */
typedef struct trf_gpu_walk {
    int64_t offset, outer_stride;
    uint32_t inner_count, inner_at;
} trf_gpu_walk;

typedef enum trf_gpu_place {
    TRF_GPU_CONSTANT,
    TRF_GPU_REGISTER,
    TRF_GPU_MEMORY,
    TRF_GPU_SLICED
} trf_gpu_place;

typedef union trf_gpu_slot {
    uint64_t value; /* the constant, or the register's number */
    uint64_t *memory;
} trf_gpu_slot;

/* The head of an instruction, which is all that most opcodes read, moves in two accesses. */
typedef struct __attribute__((aligned(16))) trf_gpu_operation {
    uint8_t op, key;                     /* a trf_opcode, and the key of TRF_OP_RANDOM */
    uint8_t dst_place, a_place, b_place; /* each a trf_gpu_place */
    uint8_t memory_place;                /* that of the instruction's `memory` */
    trf_gpu_slot dst, a, b;
} trf_gpu_operation;

typedef struct trf_gpu_instruction {
    trf_gpu_operation operation;
    uint64_t immediate;
    const uint64_t *memory;
    trf_gpu_walk walk;
} trf_gpu_instruction;

typedef struct trf_gpu_fill {
    uint64_t *out;
    uint64_t value;
    int64_t count;
} trf_gpu_fill;

/* Both ends are aligned to 8 bytes, and are GPU or pinned memory. Without `from` it writes zeros.
 */
typedef struct trf_gpu_copy {
    uint64_t *to;
    const uint64_t *from;
    size_t bytes;
    uint32_t first_block;
} trf_gpu_copy;

typedef struct trf_gpu_copies {
    uint32_t count;
    trf_gpu_copy items[TRF_GPU_COPIES];
} trf_gpu_copies;

/* Shared memory holds the AES table, if the chain has pads, and then the instructions. */
typedef struct trf_gpu_chain {
    int64_t first, end;  /* the elements to do; `first` is even */
    int64_t sliced_mask; /* one less than the length of a sliced array */
    uint32_t length, instructions_at;
    uint32_t aes_bytes;
} trf_gpu_chain;

typedef struct trf_gpu_planes {
    uint64_t *out;
    const uint64_t *in;
    int64_t count;
    uint32_t plane_count;
    uint8_t positions[64];
} trf_gpu_planes;

/* One factor of a batched product: a line is a row of a or a column of b. */
typedef struct trf_gpu_factor {
    const uint64_t *words;
    trf_gpu_walk batch, line, depth;
    bool along_depth; /* neighbours in memory differ in depth, not in line */
} trf_gpu_factor;

typedef struct trf_gpu_result {
    uint64_t *words;
    trf_gpu_walk batch, row, column;
} trf_gpu_result;

/* A contraction as a batch of matrix products, whose depth is cut into `cuts` runs of `cut`. */
typedef struct trf_gpu_product {
    trf_gpu_factor a, b;
    trf_gpu_result c;
    int64_t batches, rows, columns, depth, cut, cuts;
    int lane_bits; /* in bodies/sums.h, 2^lane_bits threads share a sum */
    int limbs;     /* how many low bytes of c must be right */
    bool adds;     /* to c, atomically; otherwise c is overwritten */
} trf_gpu_product;

typedef struct trf_gpu_range {
    int64_t first, count;
} trf_gpu_range;

/* Writes int8 limbs[batch][cut][padded line][limb][depth within the cut] to the scratch memory. */
typedef struct trf_gpu_split {
    trf_gpu_factor factor;
    trf_gpu_range batches, cuts, lines;
    int64_t depth, cut, limbs_at;
    int limbs;
    bool descending; /* the most significant limb comes first */
} trf_gpu_split;

/* Reads int32 sums[diagonal][batch][cut][padded row][padded column] from the scratch memory. */
typedef struct trf_gpu_combine {
    trf_gpu_result c;
    trf_gpu_range batches, cuts, rows, columns;
    int64_t sums_at;
    int diagonals;
} trf_gpu_combine;

typedef struct trf_gpu_points {
    int64_t words; /* of corrections, a function */
    union {
        trf_point_deal deal;
        trf_point_expand expand;
    };
} trf_gpu_points;

/* What a device keeps in GPU memory for all of its kernels. */
typedef struct __attribute__((aligned(16))) trf_gpu_state {
    uint32_t aes[256]; /* SubBytes and MixColumns of a column's first byte */
    uint32_t round_keys[TRF_RANDOM_KEYS][TRF_GPU_ROUND_KEYS];
    uint32_t point_keys[TRF_GPU_ROUND_KEYS];
    uint64_t run; /* here, and not an argument, so that one graph serves every run */
} trf_gpu_state;

/* The one argument of every kernel. Fields named ..._at are offsets in bytes. */
typedef struct trf_gpu_launch {
    trf_gpu_kernel kernel;
    uint32_t blocks, shared_bytes;
    const trf_gpu_state *state;
    const char *tables; /* the batch's instructions and axes */
    char *scratch;
    union {
        trf_gpu_fill fill;
        trf_gpu_copies copies;
        trf_gpu_chain chain;
        trf_gpu_planes planes;
        trf_sum_rows sum_rows;
        trf_gpu_product product;
        trf_gpu_split split;
        trf_gpu_combine combine;
        trf_gpu_points points;
        trf_comparison_deal comparison_deal;
        trf_comparison_walk comparison_walk;
    };
} trf_gpu_launch;

/* The shared memory of the kernels `tiles` and `split`. An odd row length spreads a column over
 * all the banks. */
typedef struct trf_gpu_tiles_shared {
    int64_t lines[2][TRF_GPU_TILE];
    uint64_t words[2][TRF_GPU_TILE_DEPTH][TRF_GPU_TILE + 1];
} trf_gpu_tiles_shared;

typedef struct trf_gpu_split_shared {
    uint64_t words[TRF_GPU_LIMB_TILE][TRF_GPU_LIMB_TILE + 1];
} trf_gpu_split_shared;

#define TRF_CEILING(count, unit) (((count) + (unit)-1) / (unit))
#define TRF_GPU_PADDED(count) (TRF_CEILING(count, TRF_GPU_LIMB_TILE) * TRF_GPU_LIMB_TILE)

#endif

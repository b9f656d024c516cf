/* The primitives that every op lowers to. They work on arrays of integers modulo 2^64 and know
 * nothing of fixed point. A protocol only adds nodes to a circuit.
 *
 * A bit is the lowest bit of its share; the bits above it mean nothing.
 *
 * Never make two primitives that send the arguments of one call. C leaves their order open, so
 * parties built by different compilers would disagree on the plan. */
#ifndef TRF_PROTOCOLS_PROTOCOL_H
#define TRF_PROTOCOLS_PROTOCOL_H

#include "plan/circuit.h"

typedef enum trf_form {
    TRF_CLEAR,  /* x = c[0]: a public value, or any value in plaintext mode */
    TRF_MASKED, /* x = c[0] - c[1] - c[2], of which each party holds two */
    TRF_PARTS   /* x = c[0] + c[1] + c[2], of which each holds one: a product, not yet reshared */
} trf_form;

typedef struct trf_share {
    trf_form form;
    int64_t count;
    trf_vec c[3];
    bool even; /* for certain, as a product of two secrets is */
    /* A truncation knows x = m - l modulo 2^bits a round before it knows all of x. */
    struct {
        trf_vec m, l;
        int bits;
        bool opened; /* that m is new, and owes nothing to the operands' */
    } early;
} trf_share;

#define TRF_MAX_COLUMNS 8

/* A function that is given piece by piece. Write x = (row + m - l) * 2^step, with m and l in [0, 1)
 * and `row` taken modulo the number of rows. The result is the sum over k of terms[k] * weights[k],
 * where mix makes the terms, linearly, from the row's columns and m, and weigh makes the weights
 * from l. Both get their fraction with `fraction_bits` bits. */
typedef struct trf_pieces {
    int step, row_bits, columns, fraction_bits; /* row_bits is at most 6 */
    uint64_t table[TRF_MAX_COLUMNS][64];
    void (*mix)(trf_circuit *c, const struct trf_pieces *pieces, const trf_vec *row, trf_vec m,
                trf_vec *terms);
    void (*weigh)(trf_circuit *c, const struct trf_pieces *pieces, trf_vec l, trf_vec *weights);
} trf_pieces;

/* Tables read at the size of x, where 0 <= x < 2^width. Entry 0 is for x = 0. Entry i + 1 is for
 * 2^(i - 1) < x / 2^low < 2^(i + 1), whichever i fits; if low > 0, x must be at least 2^(low + 1).
 * width - low is at most 61, and all entries are even. */
typedef struct trf_size_tables {
    int low, width, columns;
    uint64_t table[TRF_MAX_COLUMNS][64];
} trf_size_tables;

typedef struct trf_protocol {
    /* Who holds each of the three slots in which a secret is stored, fed or read; 0 if unused. */
    trf_parties slot_holders[3];
    trf_share (*from_slots)(trf_circuit *, const trf_vec slots[3], int64_t count);
    /* With `refresh`, the slots owe nothing to the shares that were fed. */
    void (*to_slots)(trf_circuit *, trf_share x, bool refresh, trf_vec slots[3]);

    /* Shares words that `owner` holds. */
    trf_share (*input)(trf_circuit *, trf_vec words, int64_t count, int owner);
    /* The low `bits` bits of x, held by party `to`. */
    trf_vec (*reveal)(trf_circuit *, trf_share x, int bits, int to);
    /* Uniform in [0, 2^bits), and known to no party. */
    trf_share (*random)(trf_circuit *, int64_t count, int bits);

    /* x * y, element by element or by a contraction. It is doubled if both are secret. */
    trf_share (*multiply)(trf_circuit *, trf_share x, trf_share y, const trf_contraction *);
    /* x * factor / 2^shift, with an error below 1 and exact if it is whole; never TRF_PARTS.
     * Needs x and the result below 2^62 in size, and shift <= 62. */
    trf_share (*rescale)(trf_circuit *, trf_share x, uint64_t factor, int shift);

    /* The bit [x >= bound], which may also be 1 for x > bound - 2^low.
     * Needs |x - bound| + 2^low <= 2^(width - 1), and 2 to 61 bits from `low` to `width`. */
    trf_share (*at_least)(trf_circuit *, trf_share x, int64_t bound, int low, int width);
    trf_share (*both)(trf_circuit *, trf_share bit, trf_share other);
    trf_share (*select)(trf_circuit *, trf_share bit, trf_share x); /* bit * x */

    trf_share (*pieces)(trf_circuit *, trf_share x, const trf_pieces *);
    void (*by_size)(trf_circuit *, trf_share x, const trf_size_tables *, trf_share *columns);

    /* Contracts the [index.count, rows] one-hot matrix of `index`, as operand a, with x.
     * Indices must be below `rows`. */
    trf_share (*lookup)(trf_circuit *, trf_share index, int64_t rows, trf_share x,
                        const trf_contraction *);
} trf_protocol;

extern const trf_protocol trf_plain, trf_aby3;

/* The protocol for work on these operands: public values need no secure one. */
static inline const trf_protocol *trf_on(trf_share x) {
    return x.form == TRF_CLEAR ? &trf_plain : &trf_aby3;
}
static inline const trf_protocol *trf_on_both(trf_share x, trf_share y) {
    return x.form == TRF_CLEAR ? trf_on(y) : trf_on(x);
}

/* The least b with 2^b >= n. */
static inline int trf_ceil_log2(int64_t n) {
    return n <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)n - 1);
}

/* ---- Linear maps, which are the same in every protocol and send nothing ---- */

trf_share trf_share_clear(trf_vec words, int64_t count);

/* The same value in `form`, which is not below its own. */
trf_share trf_share_as(trf_circuit *c, trf_share x, trf_form form);
trf_share trf_share_add(trf_circuit *c, trf_share x, trf_share y);
trf_share trf_share_sub(trf_circuit *c, trf_share x, trf_share y);
trf_share trf_share_add_word(trf_circuit *c, trf_share x, uint64_t word);

/* x times public words. */
trf_share trf_share_times(trf_circuit *c, trf_share x, trf_vec factors);
trf_share trf_share_gather(trf_circuit *c, trf_share x, const trf_view *view);
trf_share trf_share_take(trf_circuit *c, trf_share x, trf_vec positions, int64_t count);
trf_share trf_share_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count);

/* Bits [step - bits, step) of a word: its fraction, if `step` is where the point stands. */
trf_vec trf_vec_fraction(trf_circuit *c, trf_vec word, int step, int bits);

#endif

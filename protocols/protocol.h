/* The seam between the ops and a protocol: the primitives that every op lowers to. They work on
 * arrays of integers, and a protocol only adds nodes to a circuit. docs/protocol.md derives them.
 *
 * A bit is the lowest bit of its share; the bits above it mean nothing. Any operand may be public,
 * except where a primitive says otherwise.
 *
 * Never make two primitives that send the arguments of one call. C leaves their order open, so
 * parties built by different compilers would disagree on the plan. */
#ifndef TRF_PROTOCOLS_PROTOCOL_H
#define TRF_PROTOCOLS_PROTOCOL_H

#include "base/integers.h"
#include "plan/circuit.h"

/* Linear maps and products may wrap, and are right modulo 2^63 at least. A value that is read,
 * stored or rescaled is right if it is at most 2^TRF_SHARE_RANGE in size. */
#define TRF_SHARE_RANGE 61
#define TRF_MAX_SHIFT 61

/* An array of integers, in whatever way its protocol holds them. */
typedef struct trf_share {
    int64_t count;
    const void *hidden; /* the protocol's own, or NULL if the values are in the clear, */
    trf_vec words;      /* as these words */

    /* Kept by the lowering, and not by protocols. */
    bool secret;         /* on shares it is hidden; plaintext mode marks the same values */
    bool mask_dependent; /* it may differ between two runs on the same values */
    const struct trf_broadcast *broadcast; /* if it repeats a shorter share */
} trf_share;

static inline trf_share trf_share_public(trf_vec words, int64_t count) {
    return (trf_share){.count = count, .words = words};
}

#define TRF_MAX_COLUMNS 8
#define TRF_MAX_ROWS 64
#define TRF_MAX_ANDED 6

/* Public integers, of which a primitive reads one row at a secret place. */
typedef struct trf_table {
    int columns;
    uint64_t entries[TRF_MAX_COLUMNS][TRF_MAX_ROWS];
} trf_table;

/* A function of x = (row + t) * 2^step, where |t| < 1 and the row is taken modulo 2^row_bits.
 * Calls with the same x and step choose the same row. */
typedef struct trf_piecewise {
    enum trf_piece_shape {
        TRF_PIECE_CONSTANT,   /* entries[0][row] */
        TRF_PIECE_POLYNOMIAL, /* the sum of entries[k][row] * t^k, to about 17 bits of t */
        TRF_PIECE_EXPONENTIAL /* entries[0][row] * e^t, to about 18 bits */
    } shape;
    int step, row_bits;
    trf_table table;
    /* Not 0: the result need only be good to so many bits of t, and to two units of the entries
     * for each column. That is cheaper. */
    int t_bits;
} trf_piecewise;

/* A polynomial may be up to 2^27 in size and an exponential below 2^26, and still be rescaled. */
#define TRF_POLYNOMIAL_RANGE 27

/* A share of some number times 2^bits. */
typedef struct trf_scaled {
    trf_share share;
    int bits;
} trf_scaled;

/* A table that is read at the leading one of x, where 0 <= x < 2^width. Row 0 is for x = 0. Row
 * i + 1 is for 2^i <= x / 2^low < 2^(i + 1). If low > 0, x must be at least 2^(low + 1).
 * The width is at most 63, and at most 61 more than `low`. */
typedef struct trf_size_table {
    int low, width;
    trf_table table;
} trf_size_table;

/* A test that x is at most 2^size. Its result is a multiple of 2^TRF_ALARM_SHIFT, and counts modulo
 * 2^63. That is 0 if x is in range, and never 0 if x is as far out as the test says. */
#define TRF_ALARM_SHIFT 47
#define TRF_ALARM_BITS (63 - TRF_ALARM_SHIFT) /* that such a result has */
typedef struct trf_range_test {
    int size; /* at most 60, and with a reach at most 59 less that */
    /* A tight test passes up to 1.125 * 2^size and fails from 2^(size + 1) on. Else it is the
     * test that `narrow` with the shift `low` is right, and fails from 3 * 2^size on. */
    bool tight;
    int low;   /* it may ignore the bits below; if tight, at most size - 5 */
    int reach; /* below 16: it sees x modulo 2^(size + 2 + tight + reach) */
} trf_range_test;

/* What a coarse copy is for. */
typedef enum trf_coarse_use {
    TRF_COARSE_ALONE,    /* sums, where x will not be rescaled */
    TRF_COARSE_RESCALED, /* sums, where it will, so that the two can share messages */
    TRF_COARSE_FACTOR    /* a product */
} trf_coarse_use;

/* A value that an outside client gave, and arrays that are all 0 just if it is the one that was
 * given. Like the result of a range test, they hold multiples of 2^TRF_ALARM_SHIFT, modulo 2^63. */
typedef struct trf_confined {
    trf_share value;
    int excess_count;
    trf_share excess[4];
} trf_confined;

typedef struct trf_protocol {
    bool in_clear; /* it hides nothing, so that a run can check its values */
    /* Every result is the one that trf_plain gives. Else it may be as "inexact" below says. */
    bool exact;

    /* Who holds each of the three slots in which a secret is stored, fed or read; 0 if unused. */
    trf_parties slot_holders[3];
    trf_share (*from_slots)(trf_circuit *, const trf_vec slots[3], int64_t count);
    /* With `refresh`, the slots owe nothing to the shares that were fed. */
    void (*to_slots)(trf_circuit *, trf_share x, bool refresh, trf_vec slots[3]);

    /* Shares words that `owner` holds. */
    trf_share (*input)(trf_circuit *, trf_vec words, int64_t count, int owner);
    /* The low `bits` bits of x, held by party `to`. */
    trf_vec (*reveal)(trf_circuit *, trf_share x, int bits, int to);
    /* For outside clients; NULL in a protocol that is `in_clear`. Party 0 holds the first half, and
     * party 1 the second. Whatever they are, the value is below 3 * 2^size in size. It is their sum
     * modulo 2^ring_bits if that is at most 2^size, where 0 <= size <= ring_bits - 2. In a ring of
     * one bit, it is that bit. */
    trf_confined (*from_halves)(trf_circuit *, const trf_vec halves[2], int64_t count, int size,
                                int ring_bits);
    /* Halves of x modulo 2^64, of which either is uniform. */
    void (*to_halves)(trf_circuit *, trf_share x, trf_vec halves[2]);
    /* Uniform in [0, 2^bits), and known to no party. */
    trf_share (*random)(trf_circuit *, int64_t count, int bits);

    /* Linear maps: x + y or x - y, x times public words, and the circuit's three ways to move. */
    trf_share (*combine)(trf_circuit *, trf_opcode add_or_sub, trf_share x, trf_share y);
    trf_share (*times)(trf_circuit *, trf_share x, trf_vec factors);
    trf_share (*gather)(trf_circuit *, trf_share x, const trf_view *);
    trf_share (*take)(trf_circuit *, trf_share x, trf_vec positions, int64_t count);
    trf_share (*scatter)(trf_circuit *, const trf_share *parts, const trf_view *views,
                         size_t part_count, int64_t count);

    /* x * y, element by element or by a contraction. */
    trf_share (*multiply)(trf_circuit *, trf_share x, trf_share y, const trf_contraction *);
    /* x * factor / 2^shift, to the nearest and halves up; inexact: up or down, unless it is whole.
     * It also does any work that x was still owed, so copies of the result do not each repeat it.
     */
    trf_share (*rescale)(trf_circuit *, trf_share x, uint64_t factor, int shift);
    /* The same with a factor of 1, for an x that stays below 2^size <= 2^61 in size when it is
     * rounded; inexact: within 1.5 of the quotient, unless the shift is 0. The result is right in
     * all 64 bits, and follows from size + 4 bits of x. */
    trf_share (*narrow)(trf_circuit *, trf_share x, int shift, int size);

    /* For the guard. These are the same with either rounding, and no result may follow from them.
     * A coarse copy is within 3 of x / 2^shift, for 0 < shift <= 32 and |x| <= 1.5 * 2^60.
     * On shares, one for sums is that of x modulo 2^63. */
    trf_share (*coarse)(trf_circuit *, trf_share x, int shift, trf_coarse_use);
    trf_share (*out_of_range)(trf_circuit *, trf_share x, const trf_range_test *);
    /* A short x, to be made as soon as can be. */
    trf_share (*hasten)(trf_circuit *, trf_share x);
    /* Whether the setup makes x. */
    bool (*is_of_setup)(const trf_circuit *, trf_share x);

    /* The bit [x >= bound]; inexact: it may also be 1 for x > bound - 2^low.
     * It reads x - bound modulo 2^width.
     * Needs |x - bound| + 2^low <= 2^(width - 1), and low + 2 <= width <= 64. */
    trf_share (*at_least)(trf_circuit *, trf_share x, int64_t bound, int low, int width);
    /* The AND of 2 to TRF_MAX_ANDED secret bits, and a secret bit times x. */
    trf_share (*and_bits)(trf_circuit *, const trf_share *bits, int count);
    trf_share (*select)(trf_circuit *, trf_share bit, trf_share x);

    /* Sets `columns` to the table's row `index`, modulo 2^row_bits. */
    void (*read_row)(trf_circuit *, trf_share index, int row_bits, const trf_table *,
                     trf_share *columns);
    /* As protocols/piecewise.h evaluates it; inexact: either row next to x, and other last bits. */
    trf_scaled (*piecewise)(trf_circuit *, trf_share x, const trf_piecewise *);
    /* Sets `columns` to the row for x; inexact: or to the next, unless x is 0 or a power of two.
     * The first of them is multiplied by x. */
    void (*leading_one)(trf_circuit *, trf_share x, const trf_size_table *, trf_share *columns);

    /* The rows of the tables x at a secret index, which must be below their number. Going `back`,
     * it is the adjoint: tables of zeros, to which each row of x is added at its index. */
    trf_share (*lookup)(trf_circuit *, trf_share index, trf_share x, trf_lookup_shape, bool back);
} trf_protocol;

/* The protocol without secrets: plaintext mode, and the public values of a secure run. */
extern const trf_protocol trf_plain;

/* A lookup is this contraction of the [count, rows] one-hot matrix, as operand a, with x. */
trf_contraction trf_lookup_axes(trf_lookup_shape shape, bool back);

/* That matrix, for indices in the clear. */
trf_share trf_plain_one_hot(trf_circuit *c, trf_share index, int64_t rows);

#endif

/* The inside of the protocol, which docs/protocol.md derives.
 *
 * A secret is x = m - la - lb modulo 2^64. Party A holds (m, la), B holds (m, lb) and the dealer D
 * holds (la, lb). Apart from inputs, reveals and point-function keys, all that is sent is sent by
 * trf_deal and trf_show, each message under a fresh pad that its receiver lacks. D receives
 * nothing from those two, so it can run ahead. */
#ifndef TRF_PROTOCOLS_ABY3_H
#define TRF_PROTOCOLS_ABY3_H

#include "protocols/protocol.h"

enum { TRF_A = 0, TRF_B = 1, TRF_D = 2 };

typedef enum trf_form {
    TRF_CLEAR,  /* x = c[0], a public value */
    TRF_MASKED, /* x = c[0] - c[1] - c[2], of which each party holds two */
    TRF_PARTS   /* x = c[0] + c[1] + c[2], of which each holds one: a product, not yet opened */
} trf_form;

/* Where a value's halves add up: among words modulo 2^bits, or bit by bit in `bits` bits. */
typedef struct trf_group {
    int64_t count;
    int bits;
    bool bitwise;
} trf_group;

static inline trf_group trf_words(int64_t count) {
    return (trf_group){count, 64, false};
}

/* A value in two halves: of[TRF_A] and of[TRF_B]. */
typedef struct trf_halves {
    trf_vec of[2];
} trf_halves;

/* x = m - l, where A and B know m and D knows l. */
typedef struct trf_masking {
    trf_vec m, l;
} trf_masking;

/* The term weight * known * dealt, of which A and B know one factor and D the other. */
typedef struct trf_wrap {
    uint64_t weight;
    trf_vec known, dealt;
    trf_halves halves; /* of `dealt` */
} trf_wrap;

#define TRF_MAX_WRAPS 4

/* x = m - l + its wraps. A truncation knows this a round before it has opened them. */
typedef struct trf_early {
    trf_masking base;
    trf_halves mask; /* of l */
    int wrap_count;
    trf_wrap wraps[TRF_MAX_WRAPS];
} trf_early;

/* The bit [m = l], or its negation, where both are below 2^bits. */
typedef struct trf_match {
    trf_masking at;
    int bits;
    bool negated;
} trf_match;

/* What a trf_share hides. */
typedef struct trf_secret {
    trf_form form;
    int64_t count;
    trf_vec c[3];
    bool doubled; /* the parts add up to 2x, as those of a product do */
    bool fresh;   /* m is uniform, and owes nothing to the operands' */
    /* What is known of a TRF_MASKED value a round sooner. Only what is used of either is sent. */
    const trf_early *early;
    trf_match match;
} trf_secret;

/* A function that is named after a member of trf_protocol has that member's contract. */

/* ---- protocol.c ---- */

trf_share trf_aby3_wrap(trf_circuit *c, trf_secret x);
trf_secret trf_aby3_unwrap(trf_share x);

/* ---- linear.c: nothing is sent ---- */

trf_secret trf_aby3_word(trf_circuit *c, uint64_t word, int64_t count);

/* The same value in `form`. A clear value can take any form, and a masked one that of parts. */
trf_secret trf_aby3_as(trf_circuit *c, trf_secret x, trf_form form);
trf_secret trf_aby3_combine(trf_circuit *c, trf_opcode op, trf_secret x, trf_secret y);
trf_secret trf_aby3_times(trf_circuit *c, trf_secret x, trf_vec factors);

/* A gather by `view`, or if that is NULL, a take of `count` positions. */
typedef struct trf_move_of {
    const trf_view *view;
    trf_vec positions;
    int64_t count;
} trf_move_of;
trf_vec trf_moved(trf_circuit *c, trf_vec v, const trf_move_of *move);
trf_secret trf_aby3_gather(trf_circuit *c, trf_secret x, const trf_view *view);
trf_secret trf_aby3_take(trf_circuit *c, trf_secret x, trf_vec positions, int64_t count);
trf_secret trf_aby3_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count);

/* ---- early.c: nothing is sent ---- */

const trf_early *trf_early_keep(trf_circuit *c, trf_early x);

/* That of a TRF_MASKED or public x, which may have no wraps. */
trf_early trf_early_of(trf_circuit *c, trf_secret x);

/* How many low bits the wraps leave alone. */
int trf_early_bits(const trf_early *x);

/* The first round in which x is there in any form. Those of the setup come before all others. */
int64_t trf_ready(const trf_circuit *c, trf_secret x);
int64_t trf_all_ready(const trf_circuit *c, const trf_share *x, size_t count);

/* x, without its early form if it is there by that round anyway. */
trf_secret trf_in_time(const trf_circuit *c, trf_secret x, int64_t round);

/* x without its wraps, and x in parts. */
trf_secret trf_early_base(const trf_early *x, int64_t count);
trf_secret trf_early_parts(trf_circuit *c, const trf_early *x, int64_t count);

/* The parts `sum`, plus `weight` times the product of `known` and x. */
trf_secret trf_plus_term(trf_circuit *c, trf_secret sum, trf_halves x, trf_vec known,
                         uint64_t weight, const trf_contraction *axes);

/* The early forms of linear maps, or NULL if there is none. */
const trf_early *trf_early_combine(trf_circuit *c, trf_opcode op, trf_secret x, trf_secret y);
const trf_early *trf_early_times(trf_circuit *c, const trf_early *x, trf_vec factors);
const trf_early *trf_early_move(trf_circuit *c, const trf_early *x, const trf_move_of *move);
const trf_early *trf_early_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                                   size_t part_count, int64_t count);

/* ---- sharing.c ---- */

/* What a pad is for. With the values that it hides, this names it. */
enum trf_purpose { TRF_FOR_INPUT = 1, TRF_FOR_DEAL, TRF_FOR_OPEN, TRF_FOR_SEED, TRF_FOR_KEY };
uint32_t trf_purpose(enum trf_purpose purpose, int party, trf_group group);

/* D splits a value that it knows between A and B. It holds both halves itself. */
trf_halves trf_deal(trf_circuit *c, trf_vec v, trf_group group);

/* A or B sends the other its half plus a pad from its own key with D. */
typedef struct trf_shown {
    trf_vec sent, pad;
} trf_shown;
trf_shown trf_show(trf_circuit *c, trf_halves x, trf_group group, int party);

/* Both do, which turns halves into a sharing under a fresh mask. */
trf_secret trf_open(trf_circuit *c, trf_halves x, trf_group group);

/* x, or 2x if it is doubled, as a masking modulo 2^bits, by the earliest means. */
trf_masking trf_mask(trf_circuit *c, trf_secret x, int bits);

/* x in the form TRF_MASKED, and so not doubled. */
trf_secret trf_settle(trf_circuit *c, trf_secret x);

trf_secret trf_aby3_from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count);
void trf_aby3_to_slots(trf_circuit *c, trf_secret x, bool refresh, trf_vec slots[3]);
trf_secret trf_aby3_input(trf_circuit *c, trf_vec words, int64_t count, int owner);
trf_vec trf_aby3_reveal(trf_circuit *c, trf_secret x, int bits, int to);
trf_secret trf_aby3_random(trf_circuit *c, int64_t count, int bits);

/* ---- product.c ---- */

/* a * b, element by element or by a contraction. */
trf_vec trf_local_product(trf_circuit *c, trf_vec a, trf_vec b, const trf_contraction *axes);

bool trf_is_of_setup(const trf_circuit *c, trf_secret x);
trf_secret trf_aby3_multiply(trf_circuit *c, trf_secret x, trf_secret y,
                             const trf_contraction *axes);
trf_secret trf_aby3_select(trf_circuit *c, trf_secret bit, trf_secret x);

/* ---- truncate.c ---- */

/* x + 2^(top - 2) = m - l + its wrap over the integers, if |x| <= 2^(top - 2). */
typedef struct trf_lift {
    trf_vec m, l;
    trf_wrap wrap; /* of weight 2^top */
    int top;
} trf_lift;
trf_lift trf_lift_of(trf_circuit *c, trf_masking x, int64_t count, int top);

/* The halves of a wrap, without its weight. */
trf_halves trf_wrap_halves(trf_circuit *c, const trf_wrap *wrap);

/* The parts of that x, divided by 2^shift and within 1. */
trf_secret trf_lift_parts(trf_circuit *c, const trf_lift *x, int64_t count, int shift);

trf_secret trf_aby3_rescale(trf_circuit *c, trf_secret x, uint64_t factor, int shift, bool exact);

/* `narrow` for the form TRF_MASKED, from x modulo 2^top. */
trf_secret trf_narrow_masked(trf_circuit *c, trf_secret x, int shift, int top);

/* x itself, or the half of its parts' sum if it is doubled. */
trf_secret trf_undouble(trf_circuit *c, trf_secret x);

/* ---- narrow.c ---- */

/* The integer that x's components add up to, which is 2x if it is doubled. If x is in parts, each
 * drops the bits that stand for x's lowest `low`. It returns how many places that moved it. */
int trf_drop_low(trf_circuit *c, trf_secret *x, int low);

/* Parts as halves, for which D deals its own, and halves as parts. */
trf_halves trf_halves_of(trf_circuit *c, trf_secret parts);
trf_secret trf_as_parts(trf_halves x, int64_t count);

/* Halves of a multiple of 2^places, divided by that: A rounds up, and B down. */
trf_halves trf_divide_exactly(trf_circuit *c, trf_halves x, int places);

/* Halves of x in all 64 bits, from their lowest `top`, if |x| <= 2^(top - 2). For any other x, they
 * add up to a number below 3 * 2^(top - 2) in size that has the same lowest bits. */
trf_halves trf_lift_halves(trf_circuit *c, trf_halves x, int64_t count, int top);

trf_secret trf_aby3_narrow(trf_circuit *c, trf_secret x, int shift, int size);

/* By how much `narrow` misses x / 2^shift, for x in parts that it reads modulo 2^top: a multiple of
 * 2^(top - shift). */
trf_secret trf_narrow_error(trf_circuit *c, trf_secret x, int shift, int top);

/* ---- clients.c ---- */

trf_confined trf_aby3_from_halves(trf_circuit *c, const trf_vec halves[2], int64_t count, int size,
                                  int ring_bits);
void trf_aby3_to_halves(trf_circuit *c, trf_share x, trf_vec halves[2]);

/* ---- range.c ---- */

trf_secret trf_aby3_coarse(trf_circuit *c, trf_secret x, int shift, trf_coarse_use use);
trf_secret trf_aby3_out_of_range(trf_circuit *c, trf_secret x, const trf_range_test *test);

/* ---- bits.c ---- */

/* The halves of a TRF_MASKED value that is shared bit by bit, and of the AND of `count` such. For
 * that, D deals the AND of each set of two or more masks. */
trf_halves trf_bit_halves(trf_circuit *c, trf_secret x);
trf_halves trf_and_halves(trf_circuit *c, const trf_secret *x, int count, trf_group group);
trf_halves trf_xor_halves(trf_circuit *c, trf_halves x, trf_halves y);

trf_secret trf_aby3_and_bits(trf_circuit *c, const trf_share *bits, int count);

/* ---- keys.c: x is taken modulo 2^bits ---- */

/* What the keys of one element send. */
int64_t trf_key_bytes(int bits);

/* The halves of the number [l > m]. */
trf_halves trf_key_borrow(trf_circuit *c, trf_masking x, int64_t count, int bits);

/* Where x lies among thresholds, which rise from 0 and stay below 2^bits <= 2^63. */
typedef struct trf_steps {
    int64_t count;
    int steps;
    trf_vec m_below;       /* [count, steps] */
    trf_halves borrows[2]; /* likewise: alone, and times the weight */
    trf_halves weight;
} trf_steps;
trf_steps trf_key_steps(trf_circuit *c, trf_masking x, int64_t count, int bits,
                        const uint64_t *thresholds, int steps, trf_vec weight);

/* The entry of the last threshold that x reaches: alone, or times the weight, which D knows. */
trf_halves trf_steps_read(trf_circuit *c, const trf_steps *x, const uint64_t *entries,
                          bool weighted);

/* ---- compare.c ---- */

/* The bit [l > m], where both are cut to their bits from `low` to below `top`, which is below 64.
 */
trf_secret trf_borrow(trf_circuit *c, trf_masking x, int64_t count, int low, int top);

trf_secret trf_aby3_at_least(trf_circuit *c, trf_secret x, int64_t bound, int low, int width);

/* ---- tables.c ---- */

/* The sum of the weights at a half's bits, for halves of a one-hot word: its entry times a sign. */
trf_halves trf_signed_entry(trf_circuit *c, trf_halves hot, int64_t count, const uint64_t *table,
                            int bits);

/* A table's row at (m - l) mod 2^row_bits: the halves of its entries times a sign, which D knows.
 */
typedef struct trf_signed_row {
    trf_halves entries[TRF_MAX_COLUMNS];
    trf_vec sign;
} trf_signed_row;
trf_signed_row trf_read_signed(trf_circuit *c, trf_masking index, int64_t count, int row_bits,
                               const trf_table *table);

/* Whether `rows` dealt words for each element cost less than the round that they save. */
bool trf_rows_pay(const trf_circuit *c, int64_t count, int64_t rows);

/* For each of `places`, the halves of [l = that place] * weight, where D knows l < 2^bits and the
 * weight. A and B know the places, which lie [count, each]. It takes no round. */
trf_halves trf_read_dealt(trf_circuit *c, trf_vec l, int bits, trf_vec weight, trf_vec places,
                          int64_t count, int64_t each);

/* The parts of x * weight, for halves of x and a weight that D knows. */
trf_secret trf_times_dealt(trf_circuit *c, trf_halves x, trf_vec weight, int64_t count);

void trf_aby3_read_row(trf_circuit *c, trf_secret index, int row_bits, const trf_table *table,
                       trf_secret *columns);

/* ---- leading_one.c ---- */

void trf_aby3_leading_one(trf_circuit *c, trf_secret x, const trf_size_table *table, bool exact,
                          trf_secret *columns);

/* ---- piecewise.c and lookup.c ---- */

/* The inexact way. It sets `bits` as in a trf_scaled. */
trf_secret trf_aby3_piecewise(trf_circuit *c, trf_secret x, const trf_piecewise *function,
                              int *bits);
trf_secret trf_aby3_lookup(trf_circuit *c, trf_secret index, trf_secret x, trf_lookup_shape shape,
                           bool back);

#endif

/* Three-party replicated sharing over Z_2^64, secure against one party that only looks.
 *
 * A secret is x = m - la - lb. Party A holds (m, la), B holds (m, lb) and the dealer D holds
 * (la, lb). Apart from inputs, reveals and point-function keys, all that is sent is sent by
 * trf_deal and trf_open, each message under a fresh pad that its receiver lacks. D receives
 * nothing from those two, so it can run ahead. */
#ifndef TRF_PROTOCOLS_ABY3_H
#define TRF_PROTOCOLS_ABY3_H

#include "protocols/protocol.h"

enum { TRF_A = 0, TRF_B = 1, TRF_D = 2 };

/* Where a value's parts add up: among words modulo 2^bits, or bit by bit in `bits` bits. */
typedef struct trf_group {
    int64_t count;
    int bits;
    bool bitwise;
} trf_group;

static inline trf_group trf_words(int64_t count) {
    return (trf_group){count, 64, false};
}

/* A value in two parts: of[TRF_A] and of[TRF_B]. */
typedef struct trf_halves {
    trf_vec of[2];
} trf_halves;

/* x = m - l, where A and B know m and D knows l. */
typedef struct trf_masking {
    trf_vec m, l;
} trf_masking;

/* What a pad is for. With the values that it hides, this names it. */
enum trf_purpose { TRF_FOR_INPUT = 1, TRF_FOR_DEAL, TRF_FOR_OPEN, TRF_FOR_SEED };
uint32_t trf_purpose(enum trf_purpose purpose, int party, trf_group group);

/* D splits a value that it knows between A and B. It holds both halves itself. */
trf_halves trf_deal(trf_circuit *c, trf_vec v, trf_group group);

/* A and B turn halves into a sharing under a fresh mask. */
trf_share trf_open(trf_circuit *c, trf_halves x, trf_group group);

/* x as a masking modulo 2^bits, by the earliest means. */
trf_masking trf_mask(trf_circuit *c, trf_share x, int bits);

/* x in the form TRF_MASKED. */
trf_share trf_settle(trf_circuit *c, trf_share x);

/* The halves of a TRF_MASKED value that is shared bit by bit, and of the AND of two such. */
trf_halves trf_bit_halves(trf_circuit *c, trf_share x);
trf_halves trf_and_halves(trf_circuit *c, trf_share x, trf_share y, trf_group group);
trf_halves trf_xor_halves(trf_circuit *c, trf_halves x, trf_halves y);

/* The members of trf_aby3; protocols/protocol.h has their contracts. */
trf_share trf_aby3_from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count);
void trf_aby3_to_slots(trf_circuit *c, trf_share x, bool refresh, trf_vec slots[3]);
trf_share trf_aby3_input(trf_circuit *c, trf_vec words, int64_t count, int owner);
trf_vec trf_aby3_reveal(trf_circuit *c, trf_share x, int bits, int to);
trf_share trf_aby3_random(trf_circuit *c, int64_t count, int bits);
trf_share trf_aby3_multiply(trf_circuit *c, trf_share x, trf_share y, const trf_contraction *axes);
trf_share trf_aby3_rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift);
trf_share trf_aby3_at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width);
trf_share trf_aby3_both(trf_circuit *c, trf_share bit, trf_share other);
trf_share trf_aby3_select(trf_circuit *c, trf_share bit, trf_share x);
trf_share trf_aby3_pieces(trf_circuit *c, trf_share x, const trf_pieces *pieces);
void trf_aby3_by_size(trf_circuit *c, trf_share x, const trf_size_tables *tables,
                      trf_share *columns);
trf_share trf_aby3_lookup(trf_circuit *c, trf_share index, int64_t rows, trf_share x,
                          const trf_contraction *axes);

#endif

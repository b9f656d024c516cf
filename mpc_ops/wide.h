/* Operands and results that have a second word: the rest of a split tensor, or the high word of a
 * long one. The first word is kept in the lowering's `values`. */
#ifndef TRF_MPC_OPS_WIDE_H
#define TRF_MPC_OPS_WIDE_H

#include "mpc_ops/fixed/long.h"
#include "mpc_ops/widths/widths.h"

/* Both are by tensor. */
struct trf_widths {
    const trf_width_choice *chosen;
    trf_value *second_words;
};

const trf_width_choice *trf_choice_of(const trf_lowering *l, const trf_tensor *x);
bool trf_is_long(const trf_lowering *l, const trf_tensor *x);
trf_value *trf_second_word(const trf_lowering *l, const trf_tensor *x);

/* Whether the current node or one of its operands is more than ordinary. */
bool trf_is_wide(const trf_lowering *l);

/* A lowered tensor in one word with all of its digits, and perhaps unfinished. */
trf_value trf_digits_of(trf_lowering *l, const trf_tensor *x);

/* Operand i of the current node in those forms. An op that has `each` gets it broadcast. With
 * `clamp`, a constant beyond the range counts as the end of the range. */
trf_split trf_split_operand(trf_lowering *l, int i);
trf_long trf_long_operand(trf_lowering *l, int i, bool clamp);

/* The same, cut before it is repeated as `view` says. */
trf_cut trf_cut_operand(trf_lowering *l, int i, const trf_view *view);

/* Holds the high word as the current node's, and returns the low one for its op to return. */
trf_value trf_long_result(trf_lowering *l, trf_long x);

/* For ops that only move elements: the node's second word, if any, is this view of operand 0's. */
void trf_move_second_word(trf_lowering *l, const trf_view *view);

/* Some elements of the current node, as finished words that add up to them. Returns how many. */
int trf_sample_words(trf_lowering *l, const trf_view *view, trf_value words[2]);

#endif

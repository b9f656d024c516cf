/* Which tensors get more than the ordinary format. That follows from the graph's structure, its
 * shapes and its public constants alone. docs/numbers.md states the rules.
 *
 * A forward pass finds what each tensor could supply: more fraction bits, or more range. A backward
 * pass from the ops that want them then widens just the tensors on the way. */
#ifndef TRF_MPC_OPS_WIDTHS_WIDTHS_H
#define TRF_MPC_OPS_WIDTHS_WIDTHS_H

#include "graph/order.h"

typedef enum trf_width {
    TRF_ORDINARY,
    TRF_SPLIT,   /* an owner shares the ordinary word, and what that leaves over in a second */
    TRF_PRECISE, /* see fixed/precise.h */
    TRF_LONG     /* see fixed/long.h */
} trf_width;

/* What has been chosen for a tensor, and for the op that makes it. */
typedef struct trf_width_choice {
    trf_width width;
    bool once;          /* it is the same in every run */
    bool approximate;   /* a quotient or a root, which may just miss a whole number */
    bool is_output;     /* it is revealed, or handed out as shares */
    bool must_be_short; /* it is long, but some op needs it in one word */
    double epsilon;     /* a tiny constant that keeps it above zero, or 0 */

    bool reads_digits; /* its operands come with all the fraction bits that they have */
    bool two_words;    /* a product whose factors are split */
    bool long_factors; /* a long product whose factors may be long too */
    bool has_margin;   /* a comparison with an approximate operand */

    /* For an owner, who can see whether its values are so small or so large that these matter. */
    bool magnified; /* another factor may magnify its rounding */
    bool magnifies; /* it magnifies the rounding of another factor */
} trf_width_choice;

/* An entry for each of the graph's tensors, by id, or NULL if the arena has no memory. A graph with
 * calibrated formats is left as it is. */
trf_width_choice *trf_choose_widths(const trf_order *order, const trf_sink *sinks, size_t count,
                                    int precision, trf_arena *arena);

/* The tensor's size may be up to 2^this. */
int trf_range_of(const trf_tensor *x, const trf_width_choice *chosen, int precision);

#endif

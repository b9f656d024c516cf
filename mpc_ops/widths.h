/* Which tensors get more than the ordinary format. That follows from the graph's structure, its
 * shapes and its public constants alone. docs/numbers.md states the rules. */
#ifndef TRF_MPC_OPS_WIDTHS_H
#define TRF_MPC_OPS_WIDTHS_H

#include "graph/order.h"

typedef enum trf_width {
    TRF_ORDINARY,
    TRF_SPLIT,   /* an owner shares the ordinary word, and what that leaves over in a second */
    TRF_PRECISE, /* see fixed/precise.h */
    TRF_LONG     /* see fixed/long.h */
} trf_width;

/* What the lowering needs to know of a tensor. */
typedef struct trf_width_choice {
    trf_width width;
    bool reads_digits;  /* its operands come with all the fraction bits that they have */
    bool two_words;     /* a product whose factors are split */
    bool long_factors;  /* a long product whose factors may be long too */
    bool once;          /* it is the same in every run */
    bool approximate;   /* a quotient or a root, which may just miss a whole number */
    bool has_margin;    /* a comparison that allows for that */
    bool magnified;     /* a product or a quotient may magnify the error of its encoding */
    bool is_output;     /* it is revealed, or handed out as shares */
    bool must_be_short; /* it is long, but some op needs it in one word */
    double guard;       /* a tiny constant that keeps it above zero, or 0 */
} trf_width_choice;

/* An entry for each of the graph's tensors, by id, or NULL if the arena has no memory. */
trf_width_choice *trf_choose_widths(const trf_order *order, const trf_sink *sinks, size_t count,
                                     int precision, trf_arena *arena);

/* The tensor's size may be up to 2^this. */
int trf_range_of(const trf_tensor *x, const trf_width_choice *chosen, int precision);

/* Whether x is a constant whose elements all equal one finite number, which it then gives. */
bool trf_is_uniform(const trf_tensor *x, double *value);

#endif

/* Founding case 3 at one size, for the quick test and the slow one. */
#ifndef TESTS_FOUNDING_ENTROPY_CASE_H
#define TESTS_FOUNDING_ENTROPY_CASE_H

#include "trefoil/trefoil.h"

enum { ENTROPY_SPANS = 6 };
extern const double entropy_spans[ENTROPY_SPANS][2];

typedef struct entropy_case {
    int64_t rows, classes;
    const double *span; /* the least and the largest logit */
    bool soft;
    trf_dtype dtype;
    trf_softmax_mode mode;
    bool out_of_range; /* of the unshifted mode: only repeatability is checked */
} entropy_case;

/* The loss and the softmax are right, and the same bit for bit with buffer reuse on and off. */
void check_entropy(const entropy_case *c);

#endif

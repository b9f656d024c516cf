/* The arithmetic of optimizers. These ops take stored values (trf_stored) and keep all of their
 * fraction bits, where ordinary ops would round to the graph's precision. None has a gradient. */
#ifndef TRF_MPC_OPS_UPDATE_H
#define TRF_MPC_OPS_UPDATE_H

#include "graph/node.h"

/* The fraction bits with which to store each kind of state. */
enum {
    TRF_SUM_BITS = 36,          /* sums of gradients, up to 2^24 */
    TRF_COUNT_BITS = 24,        /* sums of ones */
    TRF_FINE_SQUARE_BITS = 53,  /* sums of squares while they are small, */
    TRF_COARSE_SQUARE_BITS = 15 /* and the same sums up to 2^42 */
};

/* stored - rate * direction. The rate keeps 16 significant bits. */
trf_tensor *trf_descend(trf_tensor *stored, trf_tensor *direction, double rate);

/* keep * stored + x, for 0 <= keep <= 1. */
trf_tensor *trf_decayed_sum(trf_tensor *stored, trf_tensor *x, double keep);

/* The mean of `count` values, from the last of them and the stored mean of the others. */
trf_tensor *trf_running_mean(trf_tensor *stored, trf_tensor *last, trf_tensor *count);

/* A format in which `terms` gradients can be added as shares, and their sum still fits a share. It
 * keeps all the bits of a product, and has less range than a gradient. Unless it is to be `exact`,
 * it drops the lowest bits instead, which costs less. */
typedef struct trf_sum_format {
    int frac, range;
} trf_sum_format;

trf_sum_format trf_gradient_sum_format(int precision, int terms, bool exact);

/* A gradient in that format, to be handed out. */
trf_tensor *trf_summand(trf_tensor *gradient, trf_sum_format format);

/* Adam's state: decayed sums of the gradients and of their squares, and of the terms' weights. */
typedef struct trf_moments {
    trf_tensor *sum, *fine_squares, *coarse_squares;
    trf_tensor *sum_weight, *squares_weight; /* public scalars */
} trf_moments;

/* Takes stored moments to those after `gradient`, and returns the direction of the step: the mean
 * gradient over the root of the mean of gradient^2 + epsilon^2. It needs beta1^2 < beta2. */
trf_tensor *trf_adam_direction(trf_moments *moments, trf_tensor *gradient, double beta1,
                               double beta2, double epsilon);

/* Scales gradients alike, so that their joint norm is at most `limit`. */
void trf_clip_norm(trf_tensor **gradients, size_t count, double limit);

#endif

/* Indices from trf_sample, held to their distribution. */
#ifndef TESTS_MPC_OPS_DRAWS_H
#define TESTS_MPC_OPS_DRAWS_H

#include "mpc_ops/reference.h"
#include "support/parties.h"

/* The probabilities of a line of logits, in float64. */
ref probabilities_of(ref logits, double temperature, int64_t top_k);

/* A line of logits near 300 whose first three hold the mass that the `tail` of all others leaves.
 */
ref with_long_tail(int64_t size, double tail, double temperature);

/* Draws `lines` indices in each of `runs` seeded runs. None may have the probability 0, and a
 * chi-square test must pass that a right sampler fails for less than one seed in 10,000. */
void check_draws(test_mode mode, ref logits, double temperature, int64_t top_k, int64_t lines,
                 int runs);

#endif

/* Whether drawn tokens have onnxruntime's probabilities. */
#ifndef TESTS_GENERATE_SAMPLING_H
#define TESTS_GENERATE_SAMPLING_H

#include "requests.h"

/* Has one seeded session draw so many texts of two tokens. A chi-square test must pass the first
 * tokens and the pairs, and must fail the pairs for twice the temperature. */
void check_sampling(test_mode mode, double temperature, int top_k, size_t draws);

#endif

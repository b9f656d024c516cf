#include "sampling.h"

#include <math.h>
#include <stdlib.h>

#define MODEL "gpt2"

enum { PAIRS = VOCABULARY * VOCABULARY, LEAST_EXPECTED = 5 };

/* As reference_probabilities, at a temperature and among the `top_k` most likely tokens. */
static void chances_after(int first, double temperature, int top_k, double chances[VOCABULARY]) {
    double all[VOCABULARY], sum = 0;
    reference_probabilities(MODEL, first, all);
    for (int i = 0; i < VOCABULARY; i++) {
        int ahead = 0;
        for (int other = 0; other < VOCABULARY; other++)
            ahead += all[other] > all[i];
        sum += chances[i] = top_k && ahead >= top_k ? 0 : pow(all[i], 1 / temperature);
    }
    for (int i = 0; i < VOCABULARY; i++)
        chances[i] /= sum;
}

static void chances_of_pairs(double temperature, int top_k, double chances[PAIRS]) {
    double firsts[VOCABULARY];
    chances_after(-1, temperature, top_k, firsts);
    for (int first = 0; first < VOCABULARY; first++) {
        double *row = chances + (size_t)first * VOCABULARY;
        chances_after(first, temperature, top_k, row);
        for (int second = 0; second < VOCABULARY; second++)
            row[second] *= firsts[first];
    }
}

/* Pearson's statistic, with the rare cells as one, in standard deviations of a normal variable, by
 * Wilson and Hilferty's approximation. An impossible draw gives infinity. */
static double surprise(const int *counts, const double *chances, int cells, size_t draws) {
    double statistic = 0, rare_count = 0, rare_expected = 0, freedom = -1;
    for (int i = 0; i < cells; i++) {
        double expected = chances[i] * (double)draws;
        if (counts[i] && expected == 0)
            return INFINITY;
        if (expected < LEAST_EXPECTED) {
            rare_count += counts[i];
            rare_expected += expected;
        } else {
            statistic += pow(counts[i] - expected, 2) / expected;
            freedom++;
        }
    }
    if (rare_expected > 0) {
        statistic += pow(rare_count - rare_expected, 2) / fmax(rare_expected, LEAST_EXPECTED);
        freedom++;
    }
    double variance = 2 / (9 * freedom);
    return (cbrt(statistic / freedom) - 1 + variance) / sqrt(variance);
}

void check_sampling(test_mode mode, double temperature, int top_k, size_t draws) {
    const double limit = 4;
    const text reference = reference_text(MODEL, 5);
    request *requests = calloc(draws, sizeof *requests);
    assert_non_null(requests);
    for (size_t i = 0; i < draws; i++) {
        requests[i] = request_for(&reference);
        requests[i].options.max_tokens = 2;
        requests[i].options.temperature = temperature;
        requests[i].options.top_k = top_k;
    }
    run_requests(mode, NULL, decoder_path(MODEL), requests, draws);
    int firsts[VOCABULARY] = {0}, pairs[PAIRS] = {0};
    for (size_t i = 0; i < draws; i++) {
        const int64_t *tokens = requests[i].seen[mode == TEST_SECURE].result.items;
        assert_tokens(mode, &requests[i], tokens, 2);
        assert_true((uint64_t)tokens[0] < VOCABULARY && (uint64_t)tokens[1] < VOCABULARY);
        firsts[tokens[0]]++;
        pairs[tokens[0] * VOCABULARY + tokens[1]]++;
    }
    free(requests);

    double chances[PAIRS], used = temperature > 0 ? temperature : 1;
    chances_after(-1, used, top_k, chances);
    assert_true(surprise(firsts, chances, VOCABULARY, draws) < limit);
    chances_of_pairs(used, top_k, chances);
    assert_true(surprise(pairs, chances, PAIRS, draws) < limit);
    chances_of_pairs(2 * used, top_k, chances);
    assert_true(surprise(pairs, chances, PAIRS, draws) > limit);
}

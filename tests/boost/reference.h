/* Gradient boosting in float64, as XGBoost's `hist` method defines it. */
#ifndef TESTS_BOOST_REFERENCE_H
#define TESTS_BOOST_REFERENCE_H

#include <stdbool.h>

enum { MOST_ROWS = 400, MOST_FEATURES = 12, MOST_BINS = 16, MOST_LEAVES = 16 };

/* A matrix with one-hot categories and NaN for gaps. A row with the weight 0 takes no part. */
typedef struct problem {
    int rows, features, bins, depth;
    bool logistic;
    double rate, lambda, min_child_weight;
    double x[MOST_ROWS][MOST_FEATURES], y[MOST_ROWS], weights[MOST_ROWS], offsets[MOST_ROWS];
    bool held_out[MOST_ROWS];
} problem;

/* A row goes left if its feature is below the threshold. */
typedef struct rule {
    int feature;
    double threshold;
    bool gaps_left;
} rule;

typedef struct perfect_tree {
    rule rules[MOST_LEAVES - 1]; /* in heap order */
    double leaves[MOST_LEAVES];
} perfect_tree;

/* The distinct edges of values that may have gaps, and how many there are. */
int reference_edges(const double *values, int count, int bins, double *edges);

double reference_base_score(const problem *p);

/* What has been seen in the trees so far. */
typedef struct tally {
    int splits, unsplit;
    int ties; /* splits that part the rows otherwise than the reference's, with the same gain */
    int gaps_left, gaps_right;
} tally;

/* Fails the test unless each rule is the best that its node has, and each leaf less `base` is right
 * to within `unit` / 10,000. Adds the reference's own leaves to the margins. */
void check_tree(const problem *p, const perfect_tree *tree, double base, double unit,
                double *margins, tally *seen);

#endif

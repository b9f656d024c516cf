/* Seeded random tree ensembles: as text for sketch(), and scored by walking them. */
#ifndef TESTS_ONNX_FORESTS_H
#define TESTS_ONNX_FORESTS_H

#include "support/testing.h"

enum { FOREST_FEATURES = 5, FOREST_MOST_NODES = 4096, FOREST_MOST_OUTPUTS = 4 };

enum { FOREST_LEQ, FOREST_LT, FOREST_GTE, FOREST_GT, FOREST_EQ, FOREST_NEQ, FOREST_LEAF };

typedef struct forest_node {
    int tree, mode, feature;
    float threshold;
    bool missing_true;
    int if_true, if_false;
    float weights[FOREST_MOST_OUTPUTS];
} forest_node;

typedef struct forest {
    /* To be set: */
    int trees, depth;
    int outputs;   /* that the leaves have weights for */
    int classes;   /* 0 for a regressor */
    bool positive; /* no weight is negative */
    bool has_sets; /* some branches are chains of equalities whose true branches join */
    bool moderate; /* thresholds are neither tiny nor huge */
    const char *aggregate, *transform; /* NULL for the default */
    /* Drawn: */
    int count;
    forest_node nodes[FOREST_MOST_NODES];
    float base[FOREST_MOST_OUTPUTS];
} forest;

void forest_draw(forest *f, uint64_t seed);

/* The lines of a model with the input x and the outputs [label,] scores. The trees read `features`,
 * which `before` makes unless it is x. The caller frees them. */
char *forest_text(const forest *f, const char *before, const char *features);

/* A threshold of such forests; and one of those, or the next float32 on either side of one. */
float forest_threshold(uint64_t *state, bool moderate);
float forest_value(uint64_t *state, bool moderate);

/* The number of scores of a row. */
int forest_width(const forest *f);

/* Writes a row's scores, and returns its class's position. */
int forest_score(const forest *f, const float *row, double *scores);

#endif

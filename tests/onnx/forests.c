#include "forests.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static int below(uint64_t *state, int count) {
    return (int)test_uniform(state, 0, count);
}

float forest_threshold(uint64_t *state, bool moderate) {
    static const float VALUES[] = {0,        1,        -1,        2,     0.1F,   -0.7F,
                                   3.3F,     1000.25F, 1e-35F,    3e-9F, -1e-6F, 7e20F,
                                   -FLT_MAX, INFINITY, 0x1p-149F, -0.0F};
    return VALUES[below(state, moderate ? 8 : 16)];
}

float forest_value(uint64_t *state, bool moderate) {
    const float value = forest_threshold(state, moderate);
    const int side = below(state, 4);
    return side < 2 ? value : nextafterf(value, side == 2 ? INFINITY : -INFINITY);
}

static int add_node(forest *f, int tree) {
    assert_true(f->count < FOREST_MOST_NODES);
    f->nodes[f->count] = (forest_node){.tree = tree, .mode = FOREST_LEAF};
    return f->count++;
}

static int grow(forest *f, uint64_t *state, int tree, int depth) {
    const int place = add_node(f, tree);
    forest_node *node = &f->nodes[place];
    if (depth == f->depth || (depth && below(state, 5) == 0)) {
        for (int k = 0; k < f->outputs; k++)
            node->weights[k] = (float)(f->positive ? test_uniform(state, 0, 1) / f->trees
                                                   : test_uniform(state, -0.5, 0.5));
        return place;
    }
    node->mode = below(state, FOREST_LEAF);
    node->feature = below(state, FOREST_FEATURES);
    node->threshold = forest_threshold(state, f->moderate);
    node->missing_true = below(state, 2);
    node->if_true = grow(f, state, tree, depth + 1);
    for (int more = f->has_sets && node->mode == FOREST_EQ ? 3 : 0; more > 0; more--) {
        node->if_false = add_node(f, tree);
        f->nodes[node->if_false] = *node;
        node = &f->nodes[node->if_false];
        node->threshold = forest_threshold(state, f->moderate);
        node->missing_true = below(state, 4) == 0;
    }
    node->if_false = grow(f, state, tree, depth + 1);
    return place;
}

void forest_draw(forest *f, uint64_t seed) {
    f->count = 0;
    for (int tree = 0; tree < f->trees; tree++)
        grow(f, &seed, tree, 0);
    for (int k = 0; k < f->outputs; k++)
        f->base[k] = f->positive || (f->classes == 2 && k) ? 0 : (float)test_uniform(&seed, -1, 1);
}

/* ---- As text ---- */

/* Every number has a point, and starts with no letter. */
static void print_real(FILE *out, float x) {
    if (isinf(x))
        fputs("1.e99,", out);
    else
        fprintf(out, "%.9e,", x);
}

#define EACH_NODE(name, print)                                                                     \
    fputs(" nodes_" name "=", out);                                                                \
    for (const forest_node *n = f->nodes; n < f->nodes + f->count; n++)                            \
    print

static void print_nodes(FILE *out, const forest *f) {
    static const char *const MODES[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
    EACH_NODE("treeids", fprintf(out, "%d,", n->tree));
    EACH_NODE("nodeids", fprintf(out, "%td,", n - f->nodes));
    EACH_NODE("modes", fprintf(out, "%s,", MODES[n->mode]));
    EACH_NODE("featureids", fprintf(out, "%d,", n->feature));
    EACH_NODE("values", print_real(out, n->threshold));
    EACH_NODE("truenodeids", fprintf(out, "%d,", n->if_true));
    EACH_NODE("falsenodeids", fprintf(out, "%d,", n->if_false));
    EACH_NODE("missing_value_tracks_true", fprintf(out, "%d,", n->missing_true));
}

#define EACH_WEIGHT(name, print)                                                                   \
    fprintf(out, " %s_" name "=", f->classes ? "class" : "target");                                \
    for (const forest_node *n = f->nodes; n < f->nodes + f->count; n++)                            \
        for (int k = 0; n->mode == FOREST_LEAF && k < f->outputs; k++)                             \
    print

static void print_weights(FILE *out, const forest *f) {
    EACH_WEIGHT("treeids", fprintf(out, "%d,", n->tree));
    EACH_WEIGHT("nodeids", fprintf(out, "%td,", n - f->nodes));
    EACH_WEIGHT("ids", fprintf(out, "%d,", k));
    EACH_WEIGHT("weights", print_real(out, n->weights[k]));
    fputs(" base_values=", out);
    for (int k = 0; k < (f->classes == 2 ? 1 : f->outputs); k++)
        print_real(out, f->base[k]);
}

char *forest_text(const forest *f, const char *before, const char *features) {
    char *text;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    fprintf(out, "input x f32 n,%d;%s;", FOREST_FEATURES, before);
    if (f->classes)
        fprintf(out, "label,scores = ml:TreeEnsembleClassifier %s classlabels_int64s=", features);
    else
        fprintf(out, "scores = ml:TreeEnsembleRegressor %s n_targets=%d", features, f->outputs);
    for (int k = 0; k < f->classes; k++)
        fprintf(out, "%d,", 10 * k + 5);
    if (f->aggregate)
        fprintf(out, " aggregate_function=%s", f->aggregate);
    if (f->transform)
        fprintf(out, " post_transform=%s", f->transform);
    print_nodes(out, f);
    print_weights(out, f);
    fprintf(out, ";%s output scores", f->classes ? " output label i64 n;" : "");
    fclose(out);
    return text;
}

/* ---- The reference ---- */

static bool is(const char *word, const char *other) {
    return word && strcmp(word, other) == 0;
}

static const forest_node *leaf_of(const forest *f, const forest_node *n, const float *row) {
    while (n->mode != FOREST_LEAF) {
        const float x = row[n->feature], t = n->threshold;
        const bool holds[] = {x <= t, x<t, x >= t, x> t, x == t, x != t};
        n = &f->nodes[holds[n->mode] || (isnan(x) && n->missing_true) ? n->if_true : n->if_false];
    }
    return n;
}

static double aggregate(const forest *f, const float *row, int output) {
    double sum = 0, least = INFINITY, most = -INFINITY;
    for (const forest_node *n = f->nodes; n < f->nodes + f->count; n++) {
        if (n > f->nodes && n->tree == n[-1].tree)
            continue;
        const double weight = leaf_of(f, n, row)->weights[output];
        sum += weight;
        least = fmin(least, weight);
        most = fmax(most, weight);
    }
    if (is(f->aggregate, "MIN") || is(f->aggregate, "MAX"))
        return is(f->aggregate, "MIN") ? least : most;
    return is(f->aggregate, "AVERAGE") ? sum / f->trees : sum;
}

int forest_width(const forest *f) {
    return f->classes ? f->classes : f->outputs;
}

static void transform(const forest *f, double *scores) {
    const bool soft = is(f->transform, "SOFTMAX") || is(f->transform, "SOFTMAX_ZERO");
    double total = 0;
    for (int k = 0; k < forest_width(f); k++)
        total += exp(scores[k]);
    for (int k = 0; k < forest_width(f); k++)
        if (is(f->transform, "LOGISTIC"))
            scores[k] = 1 / (1 + exp(-scores[k]));
        else if (soft && f->outputs > 1)
            scores[k] = exp(scores[k]) / total;
}

int forest_score(const forest *f, const float *row, double *scores) {
    int best = 0;
    for (int k = 0; k < f->outputs; k++) {
        scores[k] = aggregate(f, row, k) + f->base[k];
        best = scores[k] > scores[best] ? k : best;
    }
    if (f->classes == 2 && f->outputs == 1) {
        scores[1] = scores[0];
        scores[0] = (f->positive && !is(f->transform, "LOGISTIC")) - scores[1];
        best = scores[1] > (f->positive ? 0.5 : 0);
    } else if (f->classes == 2) {
        best = scores[1] > 0;
    }
    if (forest_width(f) > 1)
        transform(f, scores);
    return best;
}

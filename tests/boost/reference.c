#include "reference.h"

#include <math.h>
#include <stdlib.h>

#include "support/testing.h"

static int ascending(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int drop_repeats(double *values, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!kept || values[i] > values[kept - 1])
            values[kept++] = values[i];
    return kept;
}

int reference_edges(const double *values, int count, int bins, double *edges) {
    double *sorted = calloc(2 * (size_t)count, sizeof *sorted), *distinct = sorted + count;
    int present = 0, inner = 0, found = 0;
    assert_non_null(sorted);
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            sorted[present++] = (float)values[i];
    qsort(sorted, (size_t)present, sizeof *sorted, ascending);
    for (int i = 0; i < present; i++)
        distinct[i] = sorted[i];
    const int kinds = drop_repeats(distinct, present);
    for (int i = 0; i < present; i++)
        if (sorted[i] > distinct[0] && sorted[i] < distinct[kinds - 1])
            sorted[inner++] = sorted[i];
    for (int j = 1; j < bins && j < kinds; j++)
        edges[found++] = kinds <= bins + 1 ? distinct[j] : sorted[j * inner / bins];
    free(sorted);
    return drop_repeats(edges, found);
}

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

double reference_base_score(const problem *p) {
    double weight = 0, target = 0, by_offsets = 0;
    for (int i = 0; i < p->rows; i++) {
        weight += p->weights[i];
        target += p->weights[i] * p->y[i];
        by_offsets += p->weights[i] * (p->logistic ? logistic(p->offsets[i]) : p->offsets[i]);
    }
    if (!p->logistic)
        return (target - by_offsets) / weight;
    return log(target / (weight - target)) - log(by_offsets / (weight - by_offsets));
}

/* ---- One tree ---- */

typedef struct walk {
    const problem *p;
    double g[MOST_ROWS], h[MOST_ROWS];
    int node[MOST_ROWS]; /* that each row has reached */
} walk;

static bool goes_right(const rule *r, const double *x) {
    return isnan(x[r->feature]) ? !r->gaps_left : x[r->feature] >= r->threshold;
}

/* Minus infinity if a child is too light. */
static double gain_of(const walk *w, int node, const rule *r) {
    const problem *p = w->p;
    double g[2] = {0}, h[2] = {0};
    for (int i = 0; i < p->rows; i++)
        if (w->node[i] == node) {
            g[goes_right(r, p->x[i])] += w->g[i];
            h[goes_right(r, p->x[i])] += w->h[i];
        }
    if (fmin(h[0], h[1]) < p->min_child_weight)
        return -INFINITY;
    return g[0] * g[0] / (h[0] + p->lambda) + g[1] * g[1] / (h[1] + p->lambda) -
           (g[0] + g[1]) * (g[0] + g[1]) / (h[0] + h[1] + p->lambda);
}

/* A feature's edges, and then infinity, which parts the gaps from the rest. */
static int thresholds_of(const problem *p, int feature, double *thresholds) {
    double values[MOST_ROWS];
    for (int i = 0; i < p->rows; i++)
        values[i] = p->held_out[i] ? NAN : p->x[i][feature];
    int count = reference_edges(values, p->rows, p->bins, thresholds);
    thresholds[count] = INFINITY;
    return count + 1;
}

static void check_rule(const walk *w, int node, const rule *given, double unit, tally *seen) {
    const problem *p = w->p;
    rule best = {0, INFINITY, true};
    double most = 0, thresholds[MOST_BINS];
    bool is_listed = false;
    for (int feature = 0; feature < p->features; feature++)
        for (int i = 0, count = thresholds_of(p, feature, thresholds); i < 2 * count; i++) {
            const rule r = {feature, thresholds[i / 2], i % 2};
            is_listed |= feature == given->feature && r.threshold == given->threshold;
            if (gain_of(w, node, &r) > most) {
                most = gain_of(w, node, &r);
                best = r;
            }
        }
    assert_true(is_listed);
    const bool is_split = isfinite(given->threshold) || !given->gaps_left;
    const double gain = is_split ? gain_of(w, node, given) : 0;
    if (gain < most - 1e-3 * unit * unit)
        fail_msg("node %d gains %g where it could gain %g", node, gain, most);
    assert_true(is_split ? gain > 0 : given->feature == 0);

    int agree = 0, differ = 0, gaps = 0;
    for (int i = 0; i < p->rows; i++)
        if (w->node[i] == node && p->weights[i] > 0) {
            ++*(goes_right(given, p->x[i]) == goes_right(&best, p->x[i]) ? &agree : &differ);
            gaps += is_split && isnan(p->x[i][given->feature]);
        }
    ++*(is_split ? &seen->splits : &seen->unsplit);
    seen->ties += agree && differ;
    *(given->gaps_left ? &seen->gaps_left : &seen->gaps_right) += gaps > 0;
}

void check_tree(const problem *p, const perfect_tree *tree, double base, double unit,
                double *margins, tally *seen) {
    const int splits = (1 << p->depth) - 1;
    walk w = {.p = p};
    for (int i = 0; i < p->rows; i++) {
        const double mean = p->logistic ? logistic(margins[i]) : margins[i];
        w.g[i] = p->weights[i] * (mean - p->y[i]);
        w.h[i] = p->weights[i] * (p->logistic ? mean * (1 - mean) : 1);
    }
    for (int node = 0; node < splits; node++) {
        check_rule(&w, node, &tree->rules[node], unit, seen);
        for (int i = 0; i < p->rows; i++)
            if (w.node[i] == node)
                w.node[i] = 2 * node + 1 + goes_right(&tree->rules[node], p->x[i]);
    }
    for (int leaf = 0; leaf <= splits; leaf++) {
        double g = 0, h = p->lambda;
        for (int i = 0; i < p->rows; i++)
            if (w.node[i] == splits + leaf) {
                g += w.g[i];
                h += w.h[i];
            }
        const double right = -p->rate * g / h, got = tree->leaves[leaf] - base;
        if (!(fabs(got - right) <= 1e-4 * fmax(unit, fabs(right))))
            fail_msg("leaf %d is %.7g, and not %.7g", leaf, got, right);
        /* Even its rounding would tell of the sums. */
        if (h == p->lambda && base == 0)
            assert_true(got == 0);
        for (int i = 0; i < p->rows; i++)
            margins[i] += w.node[i] == splits + leaf ? right : 0;
    }
}

/* Which node a check blames, and what it advises. A precision is advised only once it has been
 * tried. */
#include <math.h>

#include "base/error.h"
#include "graph/order.h"
#include "runtime/check.h"

static const trf_node_finding *finding_of(const trf_checker *k, const trf_tensor *x) {
    size_t number = k->node_of[trf_stand_in(x, TRF_TO_LOWER)->id];
    return number ? &k->nodes[number - 1] : NULL;
}

static bool overflows(const trf_node_finding *node) {
    return node->largest > node->limit;
}

/* What an owner finds too large as it shares it has no culprit from plaintext mode. */
static const trf_node_finding *first_out_of_range(const trf_checker *k, const trf_trial *trial) {
    if (trial->culprit)
        return finding_of(k, trial->culprit);
    for (size_t i = 0; i < k->count; i++)
        if (overflows(&k->nodes[i]))
            return &k->nodes[i];
    return NULL;
}

/* Goes back from a node that parts, for as long as one of the operands does too. */
static const trf_node_finding *first_to_part(const trf_checker *k, const trf_node_finding *node) {
    for (;;) {
        const trf_node_finding *earliest = node;
        for (int i = 0; i < trf_inputs_that_matter(node->tensor, TRF_TO_LOWER); i++) {
            const trf_node_finding *operand = finding_of(k, node->tensor->inputs[i]);
            if (operand && operand->parts && operand < earliest)
                earliest = operand;
        }
        if (earliest == node)
            return node;
        node = earliest;
    }
}

/* The highest precision at which every node fits with a bit to spare, or 0. */
static int finest_that_fits(const trf_checker *k) {
    int precision = TRF_MAX_PRECISION;
    for (size_t i = 0; i < k->count; i++) {
        const trf_tensor *x = k->nodes[i].tensor;
        while (2 * k->nodes[i].largest > ldexp(1, trf_range_of(x, &k->widths[x->id], precision)))
            if (--precision < TRF_MIN_PRECISION)
                return 0;
    }
    return precision;
}

/* Sets the verdict's precision if the one that suits the nodes' sizes cures the fault. */
static trf_status try_precision(trf_checker *k, int present, trf_error *error) {
    trf_trial trial = {.precision = finest_that_fits(k)};
    if (!trial.precision || trial.precision == present)
        return TRF_OK;
    trial.nodes = trf_arena_copy(&k->arena, k->nodes, k->count, sizeof *k->nodes);
    TRF_TRY(error->status);
    for (size_t i = 0; i < k->count; i++)
        trial.nodes[i].plain_error = trial.nodes[i].secure_error = NAN;
    TRF_TRY(trf_trial_run(k, &trial, error));
    if (!trial.stop.status && !trial.parted)
        k->verdict.precision = trial.precision;
    return TRF_OK;
}

static const char *describe(trf_checker *k, const trf_node_finding *node) {
    const trf_tensor *x = node->tensor;
    return trf_arena_format(&k->arena, "%s%s%s (node %d, shape %s)", trf_tensor_layer(x),
                            x->layer ? ": " : "", x->op->name, (int)x->id,
                            trf_shape_text(x->shape).text);
}

static const char *problem_of(trf_checker *k, const trf_trial *trial) {
    const trf_node_finding *node = k->verdict.culprit;
    if (trial->stop.status && !overflows(node))
        return trf_arena_format(&k->arena, "%s", trial->stop.message);
    const char *name = describe(k, node);
    if (!name)
        return NULL;
    if (trial->stop.status)
        return trf_arena_format(&k->arena, "%s overflows: it reaches %.4g, and its limit is 2^%d",
                                name, node->largest, trf_bound_of(node->limit));
    return trf_arena_format(&k->arena, "%s is off by %.2g, where its largest value is %.4g", name,
                            fmax(node->plain_error, node->secure_error), node->largest);
}

static const char *advice_of(trf_checker *k, const trf_trial *trial) {
    const trf_node_finding *node = k->verdict.culprit;
    trf_arena *arena = &k->arena;
    if (k->verdict.precision)
        return trf_arena_format(arena, "use a precision of %d, at which these inputs agree",
                                k->verdict.precision);
    if (node->tensor->calibrated.given && overflows(node) && !node->tensor->per_run &&
        node->tensor->owner)
        return "calibrate again, since the weights have changed";
    if (node->tensor->calibrated.given && overflows(node))
        return "calibrate again, with more headroom or on data like this";
    if (node->tensor->calibrated.given && !trial->stop.status)
        return "calibrate again, with a smaller tolerance or on data like this";
    if (overflows(node) && isfinite(node->largest))
        return trf_arena_format(arena,
                                "rescale the inputs or the weights, so that this node's values are "
                                "at least 2^%d times smaller",
                                trf_bound_of(node->largest / node->limit) + 1);
    if (trial->stop.status)
        return "shift, clip or rescale this node's operands into the domain of its op";
    if (node->tensor->kind != TRF_REAL)
        return "this node decides between values that nearly tie: move them apart, or accept "
               "either answer";
    if (node->largest > 0 && node->largest < 1)
        return trf_arena_format(arena,
                                "rescale the inputs or the weights, so that this node's values are "
                                "about 2^%d times larger",
                                1 - trf_bound_of(node->largest));
    return "this node magnifies the rounding of its operands: rescale them to sizes near 1";
}

trf_status trf_checker_judge(trf_checker *checker, const trf_trial *trial, trf_error *error) {
    trf_verdict *verdict = &checker->verdict;
    bool stopped = trial->stop.status != TRF_OK;
    const trf_node_finding *culprit =
        stopped ? first_out_of_range(checker, trial) : first_to_part(checker, trial->parted);
    /* Bad data, such as an index outside its table, is no finding about the numbers. */
    if (!culprit)
        return trf_fail(error, trial->stop.status, "%s", trial->stop.message);
    TRF_TRY(try_precision(checker, trial->precision, error));
    verdict->culprit = culprit;
    const char *problem = problem_of(checker, trial), *advice = advice_of(checker, trial);
    if (error->status) {
        *verdict = (trf_verdict){.problem = "", .advice = ""};
        return error->status;
    }
    verdict->outcome = stopped ? TRF_OUTCOME_OUT_OF_RANGE : TRF_OUTCOME_PARTS;
    verdict->problem = problem;
    verdict->advice = advice;
    return TRF_OK;
}

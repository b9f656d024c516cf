#include "onnx/trees/ensemble.h"

#include <math.h>
#include <stdlib.h>

#include "base/dtype.h"
#include "base/error.h"
#include "onnx/operator.h"

#define MODES "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER LEAF"

int trf_tree_aggregate(const trf_onnx_node *node) {
    const Trf__Pb__Attribute *given = trf_onnx_attribute(node, "aggregate_function");
    if (!given)
        return TRF_AGGREGATE_SUM;
    if (trf_onnx_is(node, "TreeEnsemble"))
        return given->i >= 0 && given->i <= TRF_AGGREGATE_MAX ? (int)given->i : -1;
    return trf_onnx_word(given->s, "AVERAGE SUM MIN MAX");
}

int64_t trf_tree_outputs(const trf_onnx_node *node) {
    if (!trf_onnx_is(node, "TreeEnsembleClassifier"))
        return trf_onnx_int(node, "n_targets", 0);
    const Trf__Pb__Attribute *ints = trf_onnx_attribute(node, "classlabels_int64s");
    const Trf__Pb__Attribute *names = trf_onnx_attribute(node, "classlabels_strings");
    return (int64_t)(names && names->n_strings ? names->n_strings : ints ? ints->n_ints : 0);
}

/* ---- Lists of numbers ---- */

typedef struct reader {
    const trf_onnx_node *node;
    trf_arena *arena;
    trf_ensemble *ensemble;
} reader;

#define MALFORMED(reason) trf_fail(r->arena->error, TRF_ERROR_INPUT, TRF_TREES_MALFORMED reason)
#define ALLOCATE(pointer, count) ((pointer) = trf_arena_alloc(r->arena, count, sizeof *(pointer)))

typedef struct list {
    double *at;
    size_t count;
} list;

static list list_of_tensor(const reader *r, const char *name, Trf__Pb__Tensor *tensor) {
    trf_onnx_stored stored = {.value.name = name, .place.kind = TRF_IN_PLACE};
    list all = {0};
    if (trf_stored_from_tensor(&stored, tensor, r->arena->error) == TRF_OK && !stored.data)
        (void)MALFORMED("a list lies in another file");
    if (!r->arena->error->status && ALLOCATE(all.at, stored.count))
        trf_load_doubles(stored.value.dtype, stored.data, 0, all.count = stored.count, all.at);
    trf_stored_drop(&stored);
    return all;
}

/* The attribute PREFIX_NAME in whichever form it has. It is empty if it is absent, or on failure.
 */
static list list_of(const reader *r, const char *prefix, const char *name) {
    const char *plain = trf_arena_format(r->arena, "%s_%s", prefix, name);
    const char *wide = trf_arena_format(r->arena, "%s_%s_as_tensor", prefix, name);
    list all = {0};
    if (!plain || !wide)
        return all;
    const Trf__Pb__Attribute *a = trf_onnx_attribute(r->node, wide);
    a = a ? a : trf_onnx_attribute(r->node, plain);
    if (a && a->t)
        return list_of_tensor(r, a->name, a->t);
    size_t count = !a ? 0 : a->n_ints ? a->n_ints : a->n_floats ? a->n_floats : a->n_strings;
    if (count && ALLOCATE(all.at, count))
        for (; all.count < count; all.count++)
            all.at[all.count] = a->n_ints     ? (double)a->ints[all.count]
                                : a->n_floats ? (double)a->floats[all.count]
                                              : trf_onnx_word(a->strings[all.count], MODES);
    return all;
}

/* The same for a list that must have `count` items. NULL on failure. */
static const double *column(const reader *r, const char *prefix, const char *name, size_t count) {
    list all = list_of(r, prefix, name);
    if (all.count != count)
        (void)MALFORMED("its lists differ in length");
    return all.at;
}

static bool is_below(double index, size_t count) {
    return index >= 0 && index < (double)count;
}

/* ---- What the three operators have in common ---- */

/* Reads the first `count` nodes, but for where they lead. */
static trf_status read_conditions(const reader *r, size_t count, const char *thresholds) {
    const double *modes = column(r, "nodes", "modes", count);
    const double *features = column(r, "nodes", "featureids", count);
    const double *values = column(r, "nodes", thresholds, count);
    const list missing = list_of(r, "nodes", "missing_value_tracks_true");
    TRF_TRY(r->arena->error->status);
    for (size_t i = 0; i < count; i++) {
        if (!is_below(modes[i], TRF_TREE_LEAF + 1))
            return MALFORMED("a node has an unknown mode");
        trf_tree_node *node = &r->ensemble->nodes[i];
        node->mode = (trf_tree_mode)modes[i];
        if (node->mode == TRF_TREE_LEAF)
            continue;
        if (!is_below(features[i], TRF_TREES_MAX_FEATURES))
            return MALFORMED("a feature's number is not from 0 to below 2^20");
        if (isnan(values[i]) && node->mode != TRF_TREE_MEMBER)
            return MALFORMED("a threshold is NaN");
        node->feature = (int32_t)features[i];
        node->missing_true = i < missing.count && missing.at[i] == 1;
        node->values = &values[i];
        node->value_count = node->mode != TRF_TREE_MEMBER;
    }
    return TRF_OK;
}

static trf_status add_weight(const reader *r, trf_tree_node *leaf, double output, double value) {
    trf_tree_weight *weight;
    if (!is_below(output, (size_t)r->ensemble->outputs))
        return MALFORMED("a weight is for a class or target that does not exist");
    if (!isfinite(value))
        return MALFORMED("a leaf's weight is NaN or infinite");
    if (!ALLOCATE(weight, 1))
        return TRF_ERROR_MEMORY;
    *weight = (trf_tree_weight){(int64_t)output, value, leaf->weights};
    leaf->weights = weight;
    return TRF_OK;
}

/* ---- TreeEnsembleClassifier and TreeEnsembleRegressor, whose nodes have ids ---- */

typedef struct node_id {
    double tree, node;
    size_t place;
} node_id;

static int compare_ids(const void *left, const void *right) {
    const node_id *a = left, *b = right;
    int order = (a->tree > b->tree) - (a->tree < b->tree);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

static trf_status find_node(const reader *r, const node_id *ids, node_id wanted, size_t *place) {
    const node_id *found = bsearch(&wanted, ids, r->ensemble->node_count, sizeof *ids, compare_ids);
    if (!found)
        return MALFORMED("a branch or a weight names a node that does not exist");
    *place = found->place;
    return TRF_OK;
}

/* Sorts the ids and finds the roots. As in onnxruntime, a tree's root is its first node. */
static trf_status index_nodes(const reader *r, const double *trees, const double *nodes,
                              node_id *ids) {
    trf_ensemble *e = r->ensemble;
    for (size_t i = 0; i < e->node_count; i++) {
        ids[i] = (node_id){trees[i], nodes[i], i};
        if (!i || trees[i] != trees[i - 1])
            e->roots[e->tree_count++] = i;
    }
    qsort(ids, e->node_count, sizeof *ids, compare_ids);
    size_t distinct = 1;
    for (size_t i = 1; i < e->node_count; i++) {
        if (compare_ids(&ids[i - 1], &ids[i]) == 0)
            return MALFORMED("two nodes have one id");
        distinct += ids[i - 1].tree != ids[i].tree;
    }
    return distinct == e->tree_count ? TRF_OK : MALFORMED("a tree's nodes are not listed together");
}

/* onnxruntime takes two classes of which only one has weights for a single score, and takes that
 * for a probability if no weight is negative. */
static void settle_two_classes(trf_ensemble *e, list outputs, const double *values) {
    bool one_class = outputs.count > 0, negative = false;
    for (size_t i = 0; i < outputs.count; i++) {
        one_class &= outputs.at[i] == outputs.at[0];
        negative |= values[i] < 0;
    }
    e->holds_probabilities = one_class && !negative;
    e->outputs = one_class && outputs.at[0] == 0 ? 1 : 2;
}

static trf_status read_weights(const reader *r, const node_id *ids) {
    trf_ensemble *e = r->ensemble;
    const char *prefix = e->classifies ? "class" : "target";
    const list outputs = list_of(r, prefix, "ids");
    const double *trees = column(r, prefix, "treeids", outputs.count);
    const double *nodes = column(r, prefix, "nodeids", outputs.count);
    const double *values = column(r, prefix, "weights", outputs.count);
    TRF_TRY(r->arena->error->status);
    if (e->classifies && e->outputs == 2)
        settle_two_classes(e, outputs, values);
    for (size_t i = 0, place; i < outputs.count; i++) {
        TRF_TRY(find_node(r, ids, (node_id){trees[i], .node = nodes[i]}, &place));
        TRF_TRY(add_weight(r, &e->nodes[place], outputs.at[i], values[i]));
    }
    return TRF_OK;
}

static trf_status read_base(const reader *r) {
    trf_ensemble *e = r->ensemble;
    const list base = list_of(r, "base", "values");
    TRF_TRY(r->arena->error->status);
    const bool two_classes = e->classifies && trf_tree_outputs(r->node) == 2;
    if (two_classes && base.count > 1)
        return trf_fail(r->arena->error, TRF_ERROR_INPUT,
                        "it has two classes and two base values, which onnxruntime does not add up "
                        "as ONNX says. Export it with a binary objective");
    if (base.count && !two_classes && base.count != (size_t)e->outputs)
        return MALFORMED("it needs one base value for each class or target");
    for (size_t i = 0; i < base.count; i++) {
        if (!isfinite(base.at[i]))
            return MALFORMED("a base value is NaN or infinite");
        e->base[i] = base.at[i];
    }
    return TRF_OK;
}

static trf_status read_by_ids(const reader *r) {
    trf_ensemble *e = r->ensemble;
    const list trees = list_of(r, "nodes", "treeids");
    const size_t count = e->node_count = trees.count;
    const double *nodes = column(r, "nodes", "nodeids", count), *next[2];
    next[0] = column(r, "nodes", "falsenodeids", count);
    next[1] = column(r, "nodes", "truenodeids", count);
    node_id *ids;
    if (!count)
        return MALFORMED("there are none");
    if (!ALLOCATE(ids, count) || !ALLOCATE(e->nodes, count) || !ALLOCATE(e->roots, count))
        return TRF_ERROR_MEMORY;
    TRF_TRY(read_conditions(r, count, "values"));
    TRF_TRY(index_nodes(r, trees.at, nodes, ids));
    for (size_t i = 0; i < count; i++) {
        trf_tree_node *node = &e->nodes[i];
        if (node->mode == TRF_TREE_MEMBER)
            return MALFORMED("a node has an unknown mode");
        for (int side = 0; side < 2 && node->mode != TRF_TREE_LEAF; side++)
            TRF_TRY(find_node(r, ids, (node_id){trees.at[i], .node = next[side][i]},
                              &node->next[side]));
    }
    TRF_TRY(read_weights(r, ids));
    return read_base(r);
}

/* ---- TreeEnsemble, which lists its leaves apart. Here they follow the branches. ---- */

static trf_status link_branches(const reader *r, size_t branches, int side) {
    const double *next = column(r, "nodes", side ? "truenodeids" : "falsenodeids", branches);
    const double *to_leaf = column(r, "nodes", side ? "trueleafs" : "falseleafs", branches);
    TRF_TRY(r->arena->error->status);
    for (size_t i = 0; i < branches; i++) {
        const size_t first = to_leaf[i] != 0 ? branches : 0;
        if (!is_below(next[i], first ? r->ensemble->node_count - branches : branches))
            return MALFORMED("a branch or a weight names a node that does not exist");
        r->ensemble->nodes[i].next[side] = first + (size_t)next[i];
    }
    return TRF_OK;
}

/* The sets are listed in the order of their nodes, and each ends with a NaN. */
static trf_status read_sets(const reader *r, size_t branches) {
    const list members = list_of(r, "membership", "values");
    TRF_TRY(r->arena->error->status);
    for (size_t i = 0, at = 0; i < branches; i++) {
        trf_tree_node *node = &r->ensemble->nodes[i];
        if (node->mode == TRF_TREE_LEAF)
            return MALFORMED("a node has an unknown mode");
        if (node->mode != TRF_TREE_MEMBER)
            continue;
        for (; at < members.count && !isnan(members.at[at]); at++)
            if (!node->value_count++)
                node->values = &members.at[at];
        if (!node->value_count)
            return MALFORMED("a set has no members");
        at++;
    }
    return TRF_OK;
}

static trf_status read_by_places(const reader *r) {
    trf_ensemble *e = r->ensemble;
    const list roots = list_of(r, "tree", "roots"), values = list_of(r, "leaf", "weights");
    const double *outputs = column(r, "leaf", "targetids", values.count);
    const size_t branches = list_of(r, "nodes", "featureids").count;
    if (!roots.count)
        return MALFORMED("there are none");
    e->node_count = branches + values.count;
    if (!ALLOCATE(e->nodes, e->node_count) || !ALLOCATE(e->roots, roots.count))
        return TRF_ERROR_MEMORY;
    TRF_TRY(read_conditions(r, branches, "splits"));
    TRF_TRY(read_sets(r, branches));
    TRF_TRY(link_branches(r, branches, 0));
    TRF_TRY(link_branches(r, branches, 1));
    for (size_t i = 0; i < values.count; i++) {
        e->nodes[branches + i].mode = TRF_TREE_LEAF;
        TRF_TRY(add_weight(r, &e->nodes[branches + i], outputs[i], values.at[i]));
    }
    for (; e->tree_count < roots.count; e->tree_count++) {
        if (!is_below(roots.at[e->tree_count], branches))
            return MALFORMED("a root does not exist");
        e->roots[e->tree_count] = (size_t)roots.at[e->tree_count];
    }
    return TRF_OK;
}

trf_status trf_ensemble_read(const trf_onnx_node *node, trf_arena *arena, trf_ensemble *ensemble) {
    const reader *r = &(reader){node, arena, ensemble};
    const int aggregate = trf_tree_aggregate(node);
    *ensemble = (trf_ensemble){.classifies = trf_onnx_is(node, "TreeEnsembleClassifier"),
                               .outputs = trf_tree_outputs(node)};
    if (aggregate < 0)
        return MALFORMED("`aggregate_function` is unknown");
    if (ensemble->outputs < 1 + ensemble->classifies)
        return MALFORMED("it needs a target, or two classes");
    if (ensemble->outputs > TRF_TREES_MAX_OUTPUTS)
        return trf_fail(arena->error, TRF_ERROR_INPUT,
                        TRF_TREES_TOO_LARGE "it has more than %d classes or targets",
                        TRF_TREES_MAX_OUTPUTS);
    ensemble->aggregate = (trf_aggregate)aggregate;
    if (!ALLOCATE(ensemble->base, (size_t)ensemble->outputs))
        return TRF_ERROR_MEMORY;
    return trf_onnx_is(node, "TreeEnsemble") ? read_by_places(r) : read_by_ids(r);
}

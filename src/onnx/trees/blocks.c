#include "onnx/trees/blocks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "base/float_order.h"
#include "base/integers.h"
#include "mpc_ops/rules.h"

enum {
    MOST_DEPTH = 750, /* the conditions on a path, and the members of a set */
    MOST_TERMS = 4096,
    MOST_ELEMENTS = 1 << 28, /* of a tensor */
    MOST_TESTS = 1 << 23,    /* of all conditions, before equal ones share a slot */
    SIZE_BITS = 3            /* that the number of blocks keeps when it is rounded up */
};

#define REFUSE(...) trf_fail(p->arena->error, TRF_ERROR_INPUT, __VA_ARGS__)
#define TOO_MANY TRF_TREES_TOO_LARGE "they need over 2^28 weights, as 2 million leaves do"
#define TOO_LONG TRF_TREES_TOO_LARGE "a path has over 750 conditions, or 375 categories"

/* [x >= value] or, if it is `strict`, [x > value]. It adds `sign` to its condition. */
typedef struct test {
    int32_t feature;
    double value;
    bool strict, missing; /* the second is its result for a gap */
    int sign;
    int64_t block, slot; /* where it was put last; blocks count from 1 here */
} test;

/* A branch as a sum of tests that is 0 or 1, and what is known of the paths below it. */
typedef struct condition {
    enum { UNSEEN, ENTERED, DONE } state;
    test *tests;
    size_t test_count, next[2];
    int depth, terms;      /* the most conditions and tests on a path */
    double paths, weights; /* of all of those paths */
    double largest;        /* leaf, in size */
} condition;

/* A test on the current path, with the sign that it has there. */
typedef struct term {
    test *test;
    int sign;
} term;

typedef struct packer {
    const trf_ensemble *ensemble;
    trf_arena *arena;
    trf_tree_blocks *blocks; /* it has no tensors while the blocks are only counted */
    condition *conditions;   /* by node */
    term path[MOST_TERMS];
    int terms;
    size_t tests_made;
    double rules;
    double *leaf; /* for each output */
    /* The open block: */
    test *tests[TRF_TREES_MOST_WIDTH];
    int64_t block, test_count, rule_count;
    int64_t first_block; /* of this pass, so that no slot from an earlier one is trusted */
    bool too_narrow;
} packer;

trf_shape trf_blocks_shape(const trf_tree_blocks *blocks, enum trf_tree_tensor tensor) {
    const int64_t m = blocks->count, b = blocks->width;
    switch (tensor) {
    case TRF_TREES_KEYS: return TRF_SHAPE(TRF_TREES_KEY_DIGITS, m, b);
    case TRF_TREES_LEAVES: return TRF_SHAPE(TRF_TREES_LEAF_DIGITS, m, b, blocks->outputs);
    case TRF_TREES_CUTS: return TRF_SHAPE(TRF_TREES_CUT_DIGITS, m, b);
    case TRF_TREES_PATHS: return TRF_SHAPE(m, b, b);
    case TRF_TREES_NEEDS: return TRF_SHAPE(1, m, b);
    case TRF_TREES_HALVED: return TRF_SHAPE(1);
    /* A leaf and its branch take about 80 bytes of a file, and each of its weights 12. */
    case TRF_TREES_SOURCE: return TRF_SHAPE(m, b, b / 2 + 8 * blocks->outputs);
    default: return TRF_SHAPE(m, b);
    }
}

/* ---- Branches as conditions ---- */

/* LightGBM's exporter writes a set as a chain of equalities whose true branches join. */
static bool continues_set(const trf_tree_node *first, const trf_tree_node *node) {
    return first->mode == TRF_TREE_EQ && node->mode == TRF_TREE_EQ &&
           node->feature == first->feature && node->next[1] == first->next[1];
}

/* x = v is [x >= v] - [x > v], and a set is the sum of those over its distinct members. */
static trf_status describe_set(packer *p, const trf_tree_node *first, condition *c, bool missing) {
    double members[MOST_DEPTH];
    size_t count = 0;
    for (const trf_tree_node *node = first;; node = &p->ensemble->nodes[c->next[0]]) {
        if (count + node->value_count > MOST_DEPTH)
            return REFUSE(TOO_LONG ", or runs in a cycle");
        for (size_t i = 0; i < node->value_count; i++)
            members[count++] = node->values[i];
        if (node != first) {
            missing |= node->missing_true;
            c->next[0] = node->next[0];
        }
        if (!continues_set(first, &p->ensemble->nodes[c->next[0]]))
            break;
    }
    qsort(members, count, sizeof *members, trf_compare_doubles);
    c->tests = trf_arena_alloc(p->arena, 2 * count, sizeof *c->tests);
    for (size_t i = 0; c->tests && i < count; i++) {
        if (i && members[i] == members[i - 1])
            continue;
        c->tests[c->test_count++] =
            (test){first->feature, members[i], false, missing && !i, .sign = 1};
        c->tests[c->test_count++] = (test){first->feature, members[i], true, false, .sign = -1};
    }
    return p->arena->error->status;
}

/* A mode that is the opposite of a test or a set has its branches swapped. A gap is unequal to all,
 * whatever its node says. */
static trf_status describe(packer *p, const trf_tree_node *node, condition *c) {
    const trf_tree_mode mode = node->mode;
    const bool swapped = mode == TRF_TREE_LEQ || mode == TRF_TREE_LT || mode == TRF_TREE_NEQ;
    const bool missing = mode != TRF_TREE_NEQ && node->missing_true != swapped;
    c->next[0] = node->next[swapped];
    c->next[1] = node->next[!swapped];
    if (mode >= TRF_TREE_EQ)
        return describe_set(p, node, c, missing);
    const bool strict = mode == TRF_TREE_LEQ || mode == TRF_TREE_GT;
    const test only = {node->feature, *node->values, strict, missing, .sign = 1};
    c->tests = trf_arena_copy(p->arena, &only, c->test_count = 1, sizeof only);
    return p->arena->error->status;
}

/* Describes all that a node leads to, once. */
static trf_status survey(packer *p, size_t place, int depth) {
    const trf_tree_node *node = &p->ensemble->nodes[place];
    condition *c = &p->conditions[place];
    if (c->state == ENTERED)
        return REFUSE(TRF_TREES_MALFORMED "a path runs in a cycle");
    if (depth + c->depth > MOST_DEPTH)
        return REFUSE(TOO_LONG);
    if (c->state == DONE)
        return TRF_OK;
    c->state = ENTERED;
    if (node->mode == TRF_TREE_LEAF) {
        c->paths = 1;
        for (const trf_tree_weight *weight = node->weights; weight; weight = weight->next) {
            c->weights++;
            c->largest += fabs(weight->value);
        }
    } else {
        TRF_TRY(describe(p, node, c));
        p->tests_made += c->test_count;
        if (p->tests_made > MOST_TESTS)
            return REFUSE(TOO_MANY);
    }
    for (int side = 0; side < 2 && node->mode != TRF_TREE_LEAF; side++) {
        TRF_TRY(survey(p, c->next[side], depth + 1));
        const condition *below = &p->conditions[c->next[side]];
        c->depth = (int)trf_most(c->depth, below->depth + 1);
        c->terms = (int)trf_most(c->terms, below->terms + (int)c->test_count);
        c->paths += below->paths;
        c->weights += below->weights;
        c->largest = fmax(c->largest, below->largest);
    }
    c->state = DONE;
    return c->terms > MOST_TERMS ? REFUSE(TOO_LONG) : TRF_OK;
}

static double leaf_factor(const trf_ensemble *e) {
    return e->aggregate == TRF_AGGREGATE_AVERAGE ? 1 / (double)e->tree_count : 1;
}

static trf_status survey_trees(packer *p) {
    const trf_ensemble *e = p->ensemble;
    const int range = trf_trees_sum_range(e->classifies);
    double weights = 0, largest = 1; /* which leaves room for the 1/2 of two classes */
    for (size_t i = 0; i < e->tree_count; i++) {
        TRF_TRY(survey(p, e->roots[i], 0));
        p->rules += p->conditions[e->roots[i]].paths;
        weights += p->conditions[e->roots[i]].weights;
        largest += p->conditions[e->roots[i]].largest * leaf_factor(e);
    }
    for (int64_t k = 0; k < e->outputs; k++)
        largest += fabs(e->base[k]);
    if (fmax(weights, p->rules * (double)e->outputs) * TRF_TREES_LEAF_DIGITS > MOST_ELEMENTS)
        return REFUSE(TOO_MANY);
    if (largest > ldexp(1, range))
        return REFUSE("its largest leaves add up to more than 2^%d. Scale the target down", range);
    return TRF_OK;
}

/* ---- Writing tests and rules ---- */

/* Element `at` of a tensor of digits. All digits have the number's sign. */
static void put_digits(const packer *p, enum trf_tree_tensor tensor, int64_t at, int64_t number) {
    const trf_shape shape = trf_blocks_shape(p->blocks, tensor);
    const int64_t each = trf_shape_count(shape) / shape.dims[0], base = 1 << TRF_DIGIT_BITS;
    int32_t *digits = p->blocks->tensors[tensor];
    for (int64_t place = shape.dims[0]; place-- > 0; number /= base)
        digits[place * each + at] = (int32_t)(number % base);
}

static int32_t *element(const packer *p, enum trf_tree_tensor tensor, int64_t at) {
    return (int32_t *)p->blocks->tensors[tensor] + at;
}

/* A computed feature is off by up to a step, and float32 would have rounded it too. So whatever is
 * that near to the threshold counts as equal to it. */
static int64_t cut_of(const test *t) {
    const double most = ldexp(1, TRF_TREES_CUT_BITS + TRF_TREES_CUT_RANGE);
    const double steps = fmax(-most, fmin(ldexp(t->value, TRF_TREES_CUT_BITS), most));
    const double margin = 0.25 + ldexp(fabs(steps), -22);
    const double cut = t->strict ? ceil(steps + margin) + 1 : floor(steps - margin);
    return (int64_t)fmax(-most, fmin(cut, most));
}

static int64_t place_in_tensors(const packer *p, int64_t slot) {
    return (p->block - p->first_block) * p->blocks->width + slot;
}

static void write_test(const packer *p, const test *t) {
    const int64_t at = place_in_tensors(p, t->slot);
    *element(p, TRF_TREES_FEATURES, at) = t->feature;
    *element(p, TRF_TREES_MISSING_RIGHT, at) = t->missing;
    put_digits(p, TRF_TREES_KEYS, at, trf_doubled_rank(t->value) + t->strict);
    put_digits(p, TRF_TREES_CUTS, at, cut_of(t));
}

static void write_rule(const packer *p, int need) {
    const int64_t at = place_in_tensors(p, p->rule_count), outputs = p->blocks->outputs;
    for (const term *t = p->path; t < p->path + p->terms; t++)
        *element(p, TRF_TREES_PATHS, at * p->blocks->width + t->test->slot) += t->sign;
    *element(p, TRF_TREES_NEEDS, at) = need;
    for (int64_t k = 0; k < outputs; k++)
        put_digits(p, TRF_TREES_LEAVES, at * outputs + k,
                   llround(ldexp(p->leaf[k], TRF_TREES_LEAF_BITS)));
}

static bool is_same(const test *a, const test *b) {
    return a->value == b->value && a->feature == b->feature && a->strict == b->strict &&
           a->missing == b->missing;
}

/* Gives each test of the path a slot among the open block's first `room`, if it can. */
static bool place_path(packer *p, int64_t room) {
    for (int i = 0; i < p->terms; i++) {
        test *t = p->path[i].test;
        if (t->block == p->block)
            continue;
        for (t->slot = 0; t->slot < p->test_count && !is_same(t, p->tests[t->slot]);)
            t->slot++;
        if (t->slot == room)
            return false;
        t->block = p->block;
        if (t->slot < p->test_count)
            continue;
        p->tests[p->test_count++] = t;
        if (p->blocks->tensors[0])
            write_test(p, t);
    }
    return true;
}

static void open_block(packer *p) {
    p->block++;
    p->test_count = p->rule_count = 0;
}

/* A path that fills most of a block would leave blocks nearly empty, so they must be wider. */
static void add_rule(packer *p, int need) {
    const int64_t width = p->blocks->width;
    if (p->rule_count == width || !place_path(p, width)) {
        open_block(p);
        p->too_narrow |= !place_path(p, width * 3 / 4);
    }
    if (p->blocks->tensors[0])
        write_rule(p, need);
    p->rule_count++;
}

/* ---- Walking the trees ---- */

static bool takes_extreme(const trf_ensemble *e) {
    return e->aggregate == TRF_AGGREGATE_MIN || e->aggregate == TRF_AGGREGATE_MAX;
}

/* Sets what a leaf adds to each output. An extreme would pass over an output without a weight. */
static trf_status weigh_leaf(packer *p, const trf_tree_node *leaf) {
    const trf_ensemble *e = p->ensemble;
    bool seen[TRF_TREES_MAX_OUTPUTS];
    int64_t weights = 0, outputs = 0;
    for (int64_t k = 0; k < e->outputs; k++) {
        p->leaf[k] = takes_extreme(e) ? e->base[k] : 0;
        seen[k] = false;
    }
    for (const trf_tree_weight *weight = leaf->weights; weight; weight = weight->next, weights++) {
        p->leaf[weight->output] += weight->value * leaf_factor(e);
        outputs += !seen[weight->output];
        seen[weight->output] = true;
    }
    if (takes_extreme(e) && (weights != e->outputs || outputs != e->outputs))
        return REFUSE("with MIN or MAX, each leaf needs one weight for each target. Give each "
                      "target an ensemble of its own");
    return TRF_OK;
}

/* A condition counts 1 on its true branch and -1 on its false one. So a path's sum reaches `need`,
 * the number of its true branches, just if all of its conditions are met. */
static trf_status walk(packer *p, size_t place, int need) {
    const condition *c = &p->conditions[place];
    if (!c->test_count) {
        TRF_TRY(weigh_leaf(p, &p->ensemble->nodes[place]));
        add_rule(p, need);
        if (place_in_tensors(p, 0) * p->blocks->width > MOST_ELEMENTS)
            return REFUSE(TOO_MANY);
    }
    for (int side = 0; side < 2 && c->test_count && !p->too_narrow; side++) {
        for (test *t = c->tests; t < c->tests + c->test_count; t++)
            p->path[p->terms++] = (term){t, side ? t->sign : -t->sign};
        TRF_TRY(walk(p, c->next[side], need + side));
        p->terms -= (int)c->test_count;
    }
    return TRF_OK;
}

/* The base values are a rule without conditions. It takes off the 1/2 that a probability must pass,
 * and a little more, so that a tie stays one although its leaves were rounded. */
static void add_base(packer *p) {
    const trf_ensemble *e = p->ensemble;
    memcpy(p->leaf, e->base, (size_t)e->outputs * sizeof *p->leaf);
    p->leaf[e->outputs - 1] -= e->holds_probabilities ? 0.5 + 0x1p-20 : 0;
    add_rule(p, 0);
}

/* One pass over all trees, which says how many blocks they take. */
static trf_status fill_blocks(packer *p, int64_t *count) {
    const trf_ensemble *e = p->ensemble;
    open_block(p);
    p->first_block = p->block;
    p->too_narrow = false;
    if (!takes_extreme(e))
        add_base(p);
    for (size_t i = 0; i < e->tree_count && !p->too_narrow; i++) {
        p->too_narrow = p->conditions[e->roots[i]].depth >= p->blocks->width;
        TRF_TRY(walk(p, e->roots[i], 0));
    }
    *count = p->block - p->first_block + 1;
    return TRF_OK;
}

static trf_status choose_sizes(packer *p, size_t source_bytes) {
    trf_tree_blocks *b = p->blocks;
    int64_t count;
    for (b->width = TRF_TREES_LEAST_WIDTH;; b->width *= 2) {
        if (b->width > TRF_TREES_MOST_WIDTH)
            return REFUSE(TOO_LONG);
        if (p->rules * (double)b->width > MOST_ELEMENTS)
            return REFUSE(TOO_MANY);
        TRF_TRY(fill_blocks(p, &count));
        if (!p->too_narrow)
            break;
    }
    b->count = 1;
    const int64_t bytes_each = 2 * trf_shape_count(trf_blocks_shape(b, TRF_TREES_SOURCE));
    count = trf_most(count, trf_divide_up((int64_t)source_bytes, bytes_each));
    const int64_t step = (int64_t)1 << trf_most(trf_ceil_log2(count) - SIZE_BITS, 0);
    b->count = trf_divide_up(count, step) * step;
    return TRF_OK;
}

static trf_status allocate(packer *p) {
    trf_tree_blocks *b = p->blocks;
    size_t counts[TRF_TREE_TENSOR_COUNT];
    for (int i = 0; i < TRF_TREE_TENSOR_COUNT; i++) {
        counts[i] = (size_t)trf_shape_count(trf_blocks_shape(b, (enum trf_tree_tensor)i));
        if (counts[i] > MOST_ELEMENTS)
            return REFUSE(TOO_MANY);
    }
    for (int i = 0; i < TRF_TREE_TENSOR_COUNT; i++) {
        const size_t bytes = counts[i] * (i == TRF_TREES_SOURCE ? 2 : sizeof(int32_t));
        b->tensors[i] = trf_wire_alloc(bytes, p->arena->error);
        if (!b->tensors[i])
            return TRF_ERROR_MEMORY;
        memset(b->tensors[i], 0, bytes);
    }
    for (int64_t i = 0; i < b->count * b->width; i++)
        *element(p, TRF_TREES_NEEDS, i) = 1; /* a rule that is left over never holds */
    *element(p, TRF_TREES_HALVED, 0) = p->ensemble->holds_probabilities;
    return TRF_OK;
}

trf_status trf_blocks_make(const trf_ensemble *ensemble, size_t source_bytes, trf_arena *arena,
                           trf_tree_blocks *blocks) {
    *blocks = (trf_tree_blocks){.outputs = ensemble->outputs};
    packer *p = trf_arena_alloc(arena, 1, sizeof *p);
    if (!p)
        return TRF_ERROR_MEMORY;
    p->ensemble = ensemble;
    p->arena = arena;
    p->blocks = blocks;
    p->conditions = trf_arena_alloc(arena, ensemble->node_count, sizeof *p->conditions);
    p->leaf = trf_arena_alloc(arena, (size_t)ensemble->outputs, sizeof *p->leaf);
    if (!p->conditions || !p->leaf)
        return TRF_ERROR_MEMORY;
    TRF_TRY(survey_trees(p));
    TRF_TRY(choose_sizes(p, source_bytes));
    TRF_TRY(allocate(p));
    return fill_blocks(p, &(int64_t){0});
}

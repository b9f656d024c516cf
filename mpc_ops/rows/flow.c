/* The proof goes back from the outputs, whose rows are their first dimension. From where a node has
 * its rows, its op's walk says where each operand must have them (see walk.h). It holds if the
 * inputs are reached at their own rows, and the weights with none. An op without a rule fails it.
 *
 * On the way, each tensor gets a hash of all that is done with it, in terms of one row. The hashes
 * that reach the inputs, weights and constants therefore describe the whole graph. */
#include "mpc_ops/rows/flow.h"

#include <sodium.h>
#include <string.h>

#include "base/error.h"
#include "mpc_ops/ops.h"
#include "mpc_ops/rows/walk.h"

typedef struct need {
    bool from_rows; /* the tensor depends on them */
    bool needed;
    int64_t stride; /* of its rows */
    uint64_t hash;  /* the sum over its uses */
} need;

typedef struct flow {
    int64_t rows;
    bool alike;
    need *needs; /* by tensor */
    trf_arena scratch;
    trf_row_flow result;
} flow;

static uint64_t with_bytes(uint64_t hash, const void *data, size_t bytes) {
    uint64_t key[crypto_shorthash_KEYBYTES / sizeof hash] = {hash};
    if (bytes)
        crypto_shorthash((uint8_t *)&hash, data, bytes, (const uint8_t *)key);
    return hash;
}

static uint64_t with_number(uint64_t hash, int64_t number) {
    return with_bytes(hash, &number, sizeof number);
}

static uint64_t with_text(uint64_t hash, const char *text) {
    return with_bytes(hash, text, strlen(text) + 1);
}

static uint64_t with_values(uint64_t hash, const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        hash = with_bytes(hash, &values[i], sizeof *values);
    return hash;
}

static int64_t count_in_row(const flow *f, const trf_tensor *x, int64_t stride) {
    return stride ? x->count / f->rows : x->count;
}

/* ---- Passing a need on to an operand ---- */

/* A constant may have rows, if they are all the same. */
static bool use_constant(flow *f, const trf_tensor *x, int64_t stride, uint64_t hash) {
    int64_t rows = stride ? f->rows : 1, run = stride ? stride : x->count;
    for (const double *first = x->values; first < x->values + x->count; first += rows * run) {
        if (memcmp(first, first + run, (size_t)((rows - 1) * run) * sizeof *first) != 0)
            return false;
        hash = with_values(hash, first, run);
    }
    f->result.hash += hash;
    return true;
}

static bool holds_rows(const trf_tensor *x) {
    return x->source && x->secret && !x->source->once && trf_source_is_fed(x->source);
}

/* The stride of rows that are the first dimension. A single row sees all of every tensor. */
static int64_t leading_stride(const flow *f, const trf_tensor *x) {
    return f->rows > 1 ? x->count / f->rows : 0;
}

static bool leads_with_rows(const flow *f, const trf_tensor *x) {
    return x->shape.rank && x->shape.dims[0] == f->rows;
}

/* Whether x can have its rows at `stride`, as far as x alone shows. */
static bool can_serve(const flow *f, const trf_tensor *x, int64_t stride) {
    const need *n = &f->needs[x->id];
    if (holds_rows(x))
        return leads_with_rows(f, x) && stride == leading_stride(f, x);
    if (x->source)
        return !stride && x->source->kind != TRF_SOURCE_RANDOM;
    return (stride || !n->from_rows || f->rows == 1) && (!n->needed || n->stride == stride);
}

static bool use(flow *f, const trf_tensor *x, int64_t stride, uint64_t hash) {
    need *n = &f->needs[x->id];
    if (!n->from_rows && !f->alike)
        return true;
    if (x->values)
        return use_constant(f, x, stride, hash);
    if (!can_serve(f, x, stride))
        return false;
    *n = (need){n->from_rows, true, stride, n->hash + hash};
    return true;
}

/* The node's uses, and what the node itself is. */
static uint64_t hash_of(const flow *f, const trf_tensor *node, const char *op) {
    const need *n = &f->needs[node->id];
    uint64_t hash = with_number(with_text(n->hash, op), node->kind);
    return with_number(hash, count_in_row(f, node, n->stride));
}

static uint64_t hash_with_attributes(const flow *f, const trf_tensor *node) {
    return with_bytes(hash_of(f, node, node->op->name), node->attributes, node->attribute_bytes);
}

/* How one row of a node reads `count` operands, from input `first` on. */
typedef struct reading {
    trf_row_walk walk;
    int first, count;
    int64_t strides[TRF_WALK_ARRAYS];
} reading;

/* Turns the walk of the whole node into that of one row, and finds the strides. */
static bool narrow(const flow *f, const trf_tensor *node, reading *r) {
    int64_t counts[TRF_WALK_ARRAYS] = {node->count};
    for (int i = 0; i < r->count; i++)
        counts[1 + i] = node->inputs[r->first + i]->count;
    r->strides[0] = f->needs[node->id].stride;
    return !r->strides[0] || trf_row_walk_one_row(&r->walk, f->rows, counts, r->strides);
}

static uint64_t with_walk(uint64_t hash, const trf_row_walk *walk) {
    trf_row_walk simple = trf_row_walk_simplify(walk);
    return with_bytes(hash, &simple, sizeof simple);
}

static bool use_operands(flow *f, const trf_tensor *node, reading r, uint64_t hash) {
    if (!narrow(f, node, &r))
        return false;
    hash = with_walk(hash, &r.walk);
    for (int i = 0; i < r.count; i++)
        if (!use(f, node->inputs[r.first + i], r.strides[1 + i], with_number(hash, r.first + i)))
            return false;
    return true;
}

/* Input 0 through the view of one row. A view that changes nothing in a row leaves no trace, since
 * a graph for a single row does not broadcast to its rows. */
static bool use_through_view(flow *f, const trf_tensor *node, const trf_row_walk *walk,
                             int64_t stride) {
    const trf_tensor *x = node->inputs[0];
    trf_row_walk whole = {1, .axes = {{count_in_row(f, x, stride), {1, 1}}}};
    if (with_walk(0, walk) == with_walk(0, &whole))
        return use(f, x, stride, f->needs[node->id].hash);
    return use(f, x, stride, with_walk(hash_of(f, node, "view"), walk));
}

/* ---- The rules ---- */

static bool follow_elementwise(flow *f, const trf_tensor *node) {
    for (int i = 0; i < node->input_count; i++) {
        trf_view view = trf_view_broadcast(node->inputs[i]->shape, node->shape);
        reading r = {trf_row_walk_of_view(&view, 1), .first = i, .count = 1};
        if (!use_operands(f, node, r, hash_with_attributes(f, node)))
            return false;
    }
    return true;
}

static bool follow_view(flow *f, const trf_tensor *node) {
    reading r = {trf_row_walk_of_view(node->attributes, 1), .count = 1};
    return narrow(f, node, &r) && use_through_view(f, node, &r.walk, r.strides[1]);
}

static bool follow_scatter(flow *f, const trf_tensor *node) {
    const trf_view *views = node->attributes;
    for (int i = 0; i < node->input_count; i++) {
        reading r = {trf_row_walk_of_view(&views[i], 0), .first = i, .count = 1};
        if (!use_operands(f, node, r, hash_of(f, node, node->op->name)))
            return false;
    }
    return true;
}

static bool follow_contraction(flow *f, const trf_tensor *node) {
    const trf_contraction *c = node->attributes;
    reading r = {{c->rank, .offset = {0, c->a_offset, c->b_offset}}, .count = 2};
    for (int i = 0; i < c->rank; i++)
        r.walk.axes[i] =
            (trf_row_walk_axis){c->axes[i].size, {c->axes[i].c, c->axes[i].a, c->axes[i].b}};
    return use_operands(f, node, r, hash_of(f, node, node->op->name));
}

/* Each line of array 1 gives `count` results, any of which may depend on all of the line. */
static trf_row_walk along_lines(trf_lines lines, int64_t count) {
    int64_t inner = lines.inner;
    return (trf_row_walk){4, .axes = {{lines.outer, {count * inner, lines.size * inner}},
                                      {count, {inner, 0}},
                                      {lines.size, {0, inner}},
                                      {inner, {1, 1}}}};
}

static bool follow_extreme(flow *f, const trf_tensor *node) {
    const trf_lines *lines = node->attributes;
    reading r = {along_lines(*lines, node->count / lines->outer / lines->inner), .count = 1};
    return use_operands(f, node, r, hash_of(f, node, node->op->name));
}

/* An op that makes the last axis of its result from one line of each operand. */
static bool follow_last_axis(flow *f, const trf_tensor *node) {
    trf_lines lines = trf_lines_of(node->shape, node->shape.rank - 1);
    for (int i = 0; i < node->input_count; i++) {
        trf_lines own = {lines.outer, node->inputs[i]->count / lines.outer, 1};
        reading r = {along_lines(own, lines.size), .first = i, .count = 1};
        if (!use_operands(f, node, r, hash_with_attributes(f, node)))
            return false;
    }
    return true;
}

/* The same for the first operand alone. All lines meet all of the others. */
static bool follow_weighted(flow *f, const trf_tensor *node) {
    trf_lines lines = trf_lines_of(node->inputs[0]->shape, 1);
    uint64_t hash = hash_with_attributes(f, node);
    for (int i = 1; i < node->input_count; i++)
        if (!use(f, node->inputs[i], 0, with_number(hash, i)))
            return false;
    reading r = {along_lines(lines, node->shape.dims[1]), .count = 1};
    return use_operands(f, node, r, hash);
}

/* Each element of the result has an index of its own into its line. */
static bool follow_gather_elements(flow *f, const trf_tensor *node) {
    const trf_lines *lines = node->attributes;
    reading r = {along_lines(*lines, node->count / lines->outer / lines->inner), .count = 2};
    for (int i = 0; i < r.walk.rank; i++)
        r.walk.axes[i].stride[2] = r.walk.axes[i].stride[0];
    return use_operands(f, node, r, hash_of(f, node, node->op->name));
}

/* What one row of a gather by constants takes, and where the table has its rows. */
typedef struct choice {
    trf_lines lines;
    int64_t count, stride;
    double *positions;
} choice;

/* For positions that are [any, rows, run]. Those of each row must be the last row's plus one step,
 * and must name that row's own part of the table. A step of 0 shares the table. */
static bool choose_by_rows(const flow *f, const trf_tensor *indices, int64_t run, choice *c) {
    const double *all = indices->values;
    int64_t step = (int64_t)(all[run] - all[0]), leap = step * f->rows;
    if (step < 0 || (step && c->lines.size % leap))
        return false;
    c->count = 0;
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t position = (int64_t)all[i];
        bool first_row = i / run % f->rows == 0;
        if (first_row ? step && position % leap >= step : position != (int64_t)all[i - run] + step)
            return false;
        position = step ? position / leap * step + position % leap : position;
        if (first_row)
            c->positions[c->count++] = (double)position;
    }
    c->lines.size /= step ? f->rows : 1;
    c->stride = step * c->lines.inner;
    return true;
}

/* The result is [outer, positions, inner], and its rows must lie within one of the three. */
static bool choose(const flow *f, const trf_tensor *node, choice *c) {
    const trf_tensor *indices = node->inputs[1];
    int64_t stride = f->needs[node->id].stride, inner = c->lines.inner;
    int64_t line = indices->count * inner;
    if (!stride)
        return true;
    if (inner % (stride * f->rows) == 0) {
        c->lines.inner /= f->rows;
        c->stride = stride;
        return true;
    }
    if (stride % line == 0) {
        c->lines.outer /= f->rows;
        c->stride = stride / indices->count * c->lines.size;
        return true;
    }
    return stride % inner == 0 && line % (stride * f->rows) == 0 &&
           choose_by_rows(f, indices, stride / inner, c);
}

/* Consecutive positions count as the view that trf_gather makes of them in a graph for one row. */
static bool use_choice(flow *f, const trf_tensor *node, const choice *c) {
    bool consecutive = true;
    for (int64_t i = 1; i < c->count; i++)
        consecutive &= c->positions[i] == c->positions[i - 1] + 1;
    if (consecutive) {
        trf_view view = trf_view_range(c->lines.outer, c->lines.size, c->lines.inner,
                                       (int64_t)c->positions[0], c->count);
        trf_row_walk walk = trf_row_walk_of_view(&view, 1);
        return use_through_view(f, node, &walk, c->stride);
    }
    uint64_t hash = with_bytes(hash_of(f, node, node->op->name), &c->lines, sizeof c->lines);
    return use(f, node->inputs[0], c->stride, with_values(hash, c->positions, c->count));
}

static bool follow_gather(flow *f, const trf_tensor *node) {
    const trf_lines *lines = node->attributes;
    const trf_tensor *indices = node->inputs[1];
    if (!indices->values) {
        reading r = {along_lines(*lines, indices->count), .count = 2};
        r.walk.axes[1].stride[2] = 1;
        return use_operands(f, node, r, hash_of(f, node, node->op->name));
    }
    choice c = {*lines, indices->count,
                .positions = trf_arena_copy(&f->scratch, indices->values, (size_t)indices->count,
                                            sizeof(double))};
    return c.positions && choose(f, node, &c) && use_choice(f, node, &c);
}

/* Composite ops and those that have `each` need no rule. */
static const struct rule {
    const char *op;
    bool (*follow)(flow *f, const trf_tensor *node);
} RULES[] = {{"view", follow_view},           {"reshape", follow_view},
             {"transpose", follow_view},      {"broadcast", follow_view},
             {"slice", follow_view},          {"sum", follow_scatter},
             {"concat", follow_scatter},      {"pad", follow_scatter},
             {"matmul", follow_contraction},  {"contract", follow_contraction},
             {"max", follow_extreme},         {"argmax", follow_extreme},
             {"top_k", follow_extreme},       {"top_k_indices", follow_extreme},
             {"div", follow_elementwise},     {"rms_divide", follow_last_axis},
             {"one_hot", follow_last_axis},   {"gather", follow_gather},
             {"sums_reach", follow_weighted}, {"sum_chosen", follow_weighted}};

static bool follow(flow *f, const trf_tensor *node) {
    const need *n = &f->needs[node->id];
    if (node->source) {
        f->result.hash += with_text(hash_of(f, node, node->op->name), trf_tensor_name(node));
        return true;
    }
    /* Its expansion joins all lines into one table, and so does not show that they stay apart. */
    if (!strcmp(node->op->name, "gather_elements"))
        return follow_gather_elements(f, node);
    if (node->expansion)
        return use(f, node->expansion, n->stride, n->hash);
    if (node->op->each)
        return follow_elementwise(f, node);
    for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++)
        if (!strcmp(node->op->name, RULES[i].op))
            return RULES[i].follow(f, node);
    return false;
}

static trf_status follow_all(flow *f, const trf_graph *graph, trf_error *error) {
    trf_tensor *const *tensors = graph->tensors.items; /* each after its inputs and expansion */
    for (size_t id = 0; id < graph->tensors.count; id++) {
        f->needs[id].from_rows = holds_rows(tensors[id]);
        for (int i = 0; i < tensors[id]->input_count; i++)
            f->needs[id].from_rows |= f->needs[tensors[id]->inputs[i]->id].from_rows;
    }
    for (size_t i = 0; i < graph->sinks.count; i++) {
        const trf_sink *sink = &graph->sinks.items[i];
        if (!sink->name)
            return trf_fail(error, TRF_ERROR_INPUT, "the model carries state from run to run");
        if (!leads_with_rows(f, sink->value) ||
            !use(f, sink->value, leading_stride(f, sink->value), with_text(0, sink->name)))
            return trf_fail(
                error, TRF_ERROR_INPUT,
                "the model combines the rows, or tells them apart, in its output '%.200s'",
                sink->name);
    }
    for (size_t id = graph->tensors.count; id-- > 0;) {
        const need *n = &f->needs[id];
        if (!n->needed)
            continue;
        if (!follow(f, tensors[id]))
            return trf_fail(
                error, TRF_ERROR_INPUT,
                "the model combines the rows, or tells them apart, in the %s of '%.200s'",
                tensors[id]->op->name, trf_tensor_layer(tensors[id]));
        if (n->from_rows && tensors[id]->count / f->rows > f->result.largest)
            f->result.largest = tensors[id]->count / f->rows;
    }
    return TRF_OK;
}

trf_status trf_follow_rows(const trf_graph *graph, int64_t rows, bool alike, trf_row_flow *result,
                           trf_error *error) {
    trf_error memory = {0};
    flow f = {rows, alike, .scratch = {.error = &memory}, .result = {.largest = 1}};
    f.needs = trf_arena_alloc(&f.scratch, graph->tensors.count, sizeof *f.needs);
    trf_status status = f.needs ? follow_all(&f, graph, error) : trf_fail_memory(error);
    trf_arena_free(&f.scratch);
    *result = f.result;
    return memory.status ? memory.status : status;
}

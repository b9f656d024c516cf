/* The shapes of the results come from the operator's own builder. It is run in a graph that is
 * thrown away, with 2, 3 and then 4 for each dimension of 0. A result's dimensions must grow evenly
 * over those runs, and are traced back to 0.
 *
 * Most results then have no elements either. The others, such as a sum of nothing, are filled. */
#include "onnx/empty.h"

#include <math.h>

#include "base/error.h"
#include "graph/node.h"
#include "onnx/build.h"

enum { RUNS = 3, FIRST_SIZE = 2 };

static bool is_empty(const trf_call *call, size_t input) {
    return trf_onnx_has_input(call->node, input) && !call->in[input];
}

bool trf_empty_applies(const trf_call *call) {
    const trf_onnx_operator *op = call->node->op;
    trf_input_set handled = op->empty_inputs | op->public_inputs | op->shape_inputs;
    for (size_t i = 0; i < call->node->input_count; i++)
        if (is_empty(call, i) && !(handled & TRF_IN(i)))
            return true;
    return false;
}

static void refuse(const trf_call *call, const char *why) {
    size_t input = 0;
    while (!is_empty(call, input))
        input++;
    trf_call_fail(call, "'%.200s' of the shape %s " TRF_ONNX_EMPTY ", and %s",
                  call->node->inputs[input]->name, trf_shape_text(call->shape[input]).text, why);
}

/* ---- Shapes ---- */

static trf_shape filled(trf_shape shape, int64_t size) {
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i] ? shape.dims[i] : size;
    return shape;
}

/* An input as an operand of another graph, with `size` for each dimension of 0. */
static trf_onnx_operand stand_in(const trf_call *call, size_t input, trf_graph *graph,
                                 int64_t size) {
    const trf_onnx_operator *op = call->node->op;
    const trf_onnx_operand *given = trf_call_operand(call, input);
    trf_onnx_operand x = {
        .shape = given->shape, .built = true, .kind = given->kind, .type = given->type};
    /* An empty list of axes, or an empty fill, is one that is left out. */
    if (!given->tensor &&
        (op->public_inputs | (op->literal_inputs & op->empty_inputs)) & TRF_IN(input))
        return x;
    x.shape = filled(x.shape, size);
    const double *values = trf_tensor_constant(given->tensor);
    if (values && (op->public_inputs | op->literal_inputs) & TRF_IN(input))
        x.tensor = trf_cast(trf_constant(graph, x.shape, TRF_F64, values), x.kind);
    else
        x.tensor = trf_input_kind(graph, trf_arena_format(call->arena, "%zu", input), x.shape,
                                  TRF_PUBLIC, x.kind);
    return x;
}

static bool has_room_to_stand_in(const trf_call *call) {
    for (size_t i = 0; i < call->node->input_count; i++)
        if (is_empty(call, i) && trf_shape_count(filled(call->shape[i], FIRST_SIZE + RUNS - 1)) < 0)
            return false;
    return true;
}

/* The node on values of its own, which are numbered as its inputs are. */
static bool detach(const trf_call *call, trf_onnx_node *node) {
    *node = *call->node;
    trf_onnx_value *values = trf_arena_alloc(call->arena, node->input_count, sizeof *values);
    node->inputs = trf_arena_alloc(call->arena, node->input_count, sizeof(trf_onnx_value *));
    if (!values || !node->inputs)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (call->node->inputs[i]) {
            values[i] = (trf_onnx_value){.name = call->node->inputs[i]->name, .index = i};
            node->inputs[i] = &values[i];
        }
    }
    return true;
}

/* Work that is thrown away has its limits too, or a small file could ask for hours of it. */
static void account_for(const trf_call *call, const trf_graph *rehearsal) {
    call->build->constants_left -= trf_build_new_constants(rehearsal, &(size_t){0});
    call->build->rehearsed += rehearsal->tensors.count;
    if (call->build->rehearsed > TRF_ONNX_MAX_REHEARSED)
        trf_call_fail(call, "the work on tensors without elements is past the limit of %d ops",
                      TRF_ONNX_MAX_REHEARSED);
}

/* Gives the shapes and kinds of the results for one size, or NULL if the builder fails. */
static trf_onnx_operand *rehearse(const trf_call *call, const trf_onnx_node *node, int64_t size) {
    trf_call context = *call, run;
    context.operands = trf_arena_alloc(call->arena, node->input_count, sizeof *context.operands);
    trf_onnx_operand *results = trf_arena_alloc(call->arena, node->output_count, sizeof *results);
    if (!context.operands || !results)
        return NULL;
    context.graph = trf_graph_new();
    if (!context.graph) {
        (void)trf_fail_memory(call->arena->error);
        return NULL;
    }
    context.arena = &context.graph->arena;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            context.operands[i] = stand_in(call, i, context.graph, size);
    if (!trf_call_failed(&context) && trf_call_open(&run, &context, node)) {
        trf_call_yield(&run, 0, trf_call_run(&run));
        for (size_t i = 0; i < node->output_count; i++)
            results[i] = (trf_onnx_operand){
                .shape = run.out[i].shape, .built = run.out[i].built, .kind = run.out[i].kind};
    }
    trf_status status = trf_graph_error(context.graph)->status;
    account_for(call, context.graph);
    trf_graph_free(context.graph);
    if (status == TRF_ERROR_MEMORY)
        (void)trf_fail_memory(call->arena->error);
    return status || trf_call_failed(call) ? NULL : results;
}

static bool trace_back(trf_onnx_operand *const runs[RUNS], size_t output, trf_shape *shape) {
    const trf_shape a = runs[0][output].shape, b = runs[1][output].shape, c = runs[2][output].shape;
    bool even = a.rank == b.rank && b.rank == c.rank;
    *shape = a;
    for (int i = 0; even && i < a.rank; i++) {
        int64_t growth = b.dims[i] - a.dims[i];
        shape->dims[i] -= FIRST_SIZE * growth;
        even = c.dims[i] - b.dims[i] == growth && shape->dims[i] >= 0;
    }
    return even;
}

/* ---- Values ---- */

/* What every element of a result is; NULL if that is not defined. */
static trf_tensor *fill_of(const trf_call *call, trf_kind kind) {
    const trf_onnx_node *node = call->node;
    trf_graph *graph = call->graph;
    if (trf_onnx_is(node, "Gemm") && call->in[2])
        return trf_scale(call->in[2], trf_onnx_float(node, "beta", 1));
    if (trf_onnx_is(node, "Pad") && trf_onnx_choice(node, "mode", "constant") == 0)
        return call->in[2] ? trf_reshape(call->in[2], TRF_SCALAR)
                           : trf_number(graph, trf_onnx_float(node, "value", 0));
    if (trf_onnx_is(node, "MatMul Gemm Einsum RNN GRU LSTM ReduceSum ReduceMean ReduceSumSquare "
                          "ReduceL1 ReduceL2"))
        return trf_number(graph, 0);
    if (trf_onnx_is(node, "ReduceProd"))
        return trf_number(graph, 1);
    if (kind == TRF_INTEGER) /* its extremes would be those of a type that is not kept */
        return NULL;
    if (trf_onnx_is(node, "ReduceMax ReduceLogSum ReduceLogSumExp"))
        return trf_number(graph, kind == TRF_BIT ? 0 : -INFINITY);
    if (trf_onnx_is(node, "ReduceMin"))
        return trf_number(graph, kind == TRF_BIT ? 1 : INFINITY);
    return NULL;
}

static void set_output(trf_call *call, size_t output, trf_shape shape, trf_kind kind) {
    if (trf_shape_is_empty(shape)) {
        call->out[output] = (trf_onnx_operand){.shape = shape, .built = true, .kind = kind};
        return;
    }
    trf_tensor *fill = fill_of(call, kind);
    if (!fill)
        refuse(call, "the result is not defined for that");
    else if (trf_shape_count(shape) < 0)
        trf_call_fail(call, "the result cannot have shape %s", trf_shape_text(shape).text);
    else
        trf_call_yield(call, output, trf_call_expand(call, trf_cast(fill, kind), shape));
}

void trf_empty_build(trf_call *call) {
    if (trf_onnx_is(call->node, "ScatterElements ScatterND") && is_empty(call, 2)) {
        call->out[0] = *trf_call_operand(call, 0);
        return;
    }
    trf_onnx_node node;
    trf_onnx_operand *runs[RUNS];
    if (!detach(call, &node))
        return;
    for (int i = 0; i < RUNS; i++) {
        runs[i] = rehearse(call, &node, FIRST_SIZE + i);
        if (!runs[i]) {
            refuse(call, has_room_to_stand_in(call)
                             ? "does not fit the node's other inputs or its attributes"
                             : "with 4 for each 0 is past the limit of 2^32 elements");
            return;
        }
    }
    for (size_t i = 0; i < node.output_count; i++) {
        trf_shape shape;
        if (!runs[0][i].built || (i && !trf_onnx_needs_output(&node, i)))
            continue;
        if (trace_back(runs, i, &shape))
            set_output(call, i, shape, runs[0][i].kind);
        else
            refuse(call, "the result's shape is not defined for that");
    }
}

/* Adding a model to a graph: its inputs and weights first, then each node in order. */

#include "base/dtype.h"
#include "base/error.h"
#include "base/sized.h"
#include "graph/ports.h"
#include "onnx/call.h"
#include "onnx/empty.h"
#include "onnx/floats.h"
#include "onnx/fuse.h"

enum { MOST_FOLDED = 1 << 28, FOLDED_COPIES = 8 };

static bool fits(trf_shape declared, trf_shape given) {
    bool same = declared.rank == given.rank;
    for (int i = 0; same && i < given.rank; i++)
        same = declared.dims[i] < 0 || declared.dims[i] == given.dims[i];
    return same || declared.rank < 0;
}

static trf_status bind_input(const trf_call *context, const trf_onnx_port *port, trf_tensor *x,
                             trf_shape shape) {
    const trf_model_value *declared = &port->declared;
    trf_error *error = context->arena->error;
    if (x ? trf_tensor_graph(x) != context->graph : !trf_shape_is_empty(shape))
        return trf_fail(error, TRF_ERROR_INPUT, "input '%.200s' needs a tensor of this graph",
                        declared->name);
    if (!fits(declared->shape, shape))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "input '%.200s' has shape %s, but the model takes %s (-1 is any size)",
                        declared->name, trf_shape_text(shape).text,
                        trf_shape_text(declared->shape).text);
    if (x && declared->kind == TRF_INTEGER && trf_tensor_kind(x) == TRF_REAL)
        return trf_fail(error, TRF_ERROR_INPUT, "input '%.200s' takes integers, not reals",
                        declared->name);
    /* Bits serve as integers, and a mask that is known to be bits needs no comparison. */
    if (declared->kind != TRF_INTEGER && declared->kind != trf_tensor_kind(x))
        x = trf_cast(x, declared->kind);
    context->operands[port->value->index] =
        (trf_onnx_operand){.tensor = x,
                           .shape = shape,
                           .built = true,
                           .kind = x ? trf_tensor_kind(x) : declared->kind,
                           .type = port->type};
    return error->status;
}

/* A single number in a branch is a constant of the architecture. Where the weights are
 * initializers, so is what lies in attributes. */
bool trf_onnx_is_untrainable(const trf_model *model, const trf_onnx_stored *stored) {
    if (stored->place.branch && stored->count == 1)
        return true;
    for (size_t i = 0; stored->place.kind == TRF_IN_ATTRIBUTE && i < model->listed.count; i++) {
        const trf_onnx_stored *other = model->listed.items[i];
        if (other->place.kind == TRF_IN_INITIALIZER && other->value.secret &&
            other->value.kind == TRF_REAL && !other->place.branch)
            return true;
    }
    return stored->statistic;
}

static trf_tensor *parameter(const trf_call *context, const trf_onnx_stored *stored, bool fixed) {
    const trf_model_value *value = &stored->value;
    trf_parameter_options *options =
        TRF_PARAMETER_OPTIONS(.dtype = value->dtype, .init = TRF_INIT_ARRAY, .data = stored->data,
                              .owner = context->options->owner, .frozen = fixed);
    if (value->kind != TRF_REAL) { /* a parameter holds reals */
        double *reals =
            stored->data ? trf_arena_alloc(context->arena, stored->count, sizeof *reals) : NULL;
        if (reals)
            trf_load_doubles(value->dtype, stored->data, 0, stored->count, reals);
        options->dtype = TRF_F64;
        options->data = reals;
        options->frozen = true;
    }
    trf_tensor *x = trf_parameter(context->graph, value->name,
                                  value->shape.rank ? value->shape : TRF_SHAPE(1), options);
    return value->shape.rank ? x : trf_reshape(x, value->shape);
}

static trf_tensor *stored_tensor(const trf_call *context, const trf_model *model,
                                 const trf_onnx_stored *stored, size_t number) {
    const trf_model_value *value = &stored->value;
    const trf_import_options *options = context->options;
    if (!value->secret)
        return trf_constant(context->graph, value->shape, value->dtype, stored->data);
    if (options->weight) {
        trf_tensor *given = options->weight(options->user, context->graph, value);
        if (given || value->reason != TRF_STORED_EXPOSED)
            return given;
        return trf_constant(context->graph, value->shape, value->dtype, stored->data);
    }
    if (options->trainable)
        return parameter(context, stored, trf_onnx_is_untrainable(model, stored));
    trf_source source = {.name = value->name,
                         .dtype = value->dtype,
                         .data = stored->data,
                         .stored = {model->number, number, &stored->changes}};
    return trf_add_stored_weight(context->graph, value->shape, options->owner, source);
}

static trf_status bind_stored(const trf_call *context, const trf_model *model,
                              const trf_onnx_value *value) {
    const trf_onnx_stored *stored = value->stored;
    trf_tensor *x = stored->count ? stored_tensor(context, model, stored, value->index) : NULL;
    if (stored->count && (!x || !trf_shape_equal(trf_tensor_shape(x), stored->value.shape)))
        trf_record(context->arena->error, TRF_ERROR_INPUT,
                   "the weight '%.200s' needs a tensor of shape %s", stored->value.name,
                   trf_shape_text(stored->value.shape).text);
    trf_onnx_operand *operand = &context->operands[value->index];
    *operand = (trf_onnx_operand){.tensor = x,
                                  .shape = stored->value.shape,
                                  .built = true,
                                  .kind = stored->value.kind,
                                  .type = stored->type};
    if (x && stored->value.kind != TRF_REAL && trf_tensor_kind(x) == TRF_REAL) {
        operand->real = x;
        operand->tensor = trf_cast(x, stored->value.kind);
    }
    return context->arena->error->status;
}

/* Whether the conditions of the Ifs around a node lead to it. */
static bool is_reached(const trf_call *context, const trf_onnx_node *node) {
    if (!node->parent)
        return true;
    double condition;
    return is_reached(context, node->parent) &&
           trf_onnx_uniform(context->operands[node->parent->inputs[0]->index].tensor, &condition) &&
           (condition == 0) == node->in_else;
}

static void build_node(const trf_call *context, const trf_onnx_node *node) {
    trf_call call;
    trf_graph_layer(context->graph, node->name);
    if (!trf_call_open(&call, context, node))
        return;
    bool empty = trf_empty_applies(&call);
    if (empty) {
        trf_empty_build(&call);
    } else {
        trf_tensor *fused = trf_onnx_fuse(&call);
        trf_call_yield(&call, 0, fused ? fused : trf_call_run(&call));
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (trf_onnx_needs_output(node, i) && !call.out[i].built)
            trf_call_fail(&call, "it has no output %zu", i);
    if (trf_call_failed(&call))
        return;
    if (!empty)
        trf_mask_follow(&call);
    trf_floats_follow(&call);
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            context->operands[node->outputs[i]->index] = call.out[i];
}

/* The elements of the constants that the graph has gained since `*counted` tensors. */
static int64_t new_constants(const trf_graph *graph, size_t *counted) {
    int64_t elements = 0;
    for (; *counted < graph->tensors.count; ++*counted) {
        const trf_tensor *x = graph->tensors.items[*counted];
        elements += x->values && !x->expansion ? x->count : 0;
    }
    return elements;
}

/* Constants are folded as they are built, so a small file could otherwise ask for any memory. */
static trf_status build_nodes(trf_call context, const trf_model *model) {
    trf_error *error = context.arena->error;
    trf_arena scratch = {.error = error};
    context.arena = &scratch;
    size_t counted = 0;
    int64_t allowed = MOST_FOLDED + FOLDED_COPIES * new_constants(context.graph, &counted);
    for (size_t i = 0; i < model->nodes.count && error->status == TRF_OK; i++) {
        if (is_reached(&context, model->nodes.items[i]))
            build_node(&context, model->nodes.items[i]);
        trf_arena_free(&scratch);
        allowed -= new_constants(context.graph, &counted);
        if (allowed < 0)
            trf_refuse(context.graph, "the model computes more than 2^28 elements of constants");
    }
    trf_graph_layer(context.graph, "");
    return error->status;
}

static trf_status build(trf_call *context, const trf_model *model, trf_tensor *const *inputs,
                        trf_tensor **outputs) {
    trf_error *error = context->arena->error;
    const trf_import_options *options = context->options;
    for (size_t i = 0; i < model->inputs.count; i++) {
        trf_tensor *x = inputs ? inputs[i] : NULL;
        trf_shape shape =
            !x && options->input_shapes ? options->input_shapes[i] : trf_tensor_shape(x);
        TRF_TRY(bind_input(context, &model->inputs.items[i], x, shape));
    }
    for (size_t i = 0; i < model->values.count; i++)
        if (model->values.items[i]->stored)
            TRF_TRY(bind_stored(context, model, model->values.items[i]));
    TRF_TRY(build_nodes(*context, model));
    for (size_t i = 0; i < model->outputs.count; i++) {
        const trf_onnx_value *value = model->outputs.items[i].value;
        outputs[i] = context->operands[value->index].tensor;
        if (options->output_shapes)
            options->output_shapes[i] = context->operands[value->index].shape;
        else if (!outputs[i])
            return trf_fail(error, TRF_ERROR_INPUT, "output '%.200s' " TRF_ONNX_EMPTY, value->name);
    }
    return TRF_OK;
}

trf_status trf_model_build(const trf_model *model, trf_graph *graph, trf_tensor *const *inputs,
                           trf_tensor **outputs, const trf_import_options *options) {
    for (size_t i = 0; model && outputs && i < model->outputs.count; i++)
        outputs[i] = NULL;
    TRF_TRY(trf_graph_error(graph)->status);
    trf_error *error = &graph->error;
    if (!model || !outputs)
        return trf_fail(error, TRF_ERROR_INPUT, "importing needs a model and room for its outputs");
    trf_import_options settled = {0};
    trf_read_sized(&settled, sizeof settled, options);
    if (!settled.owner)
        settled.owner = TRF_PARTY(0);
    trf_arena arena = {.error = error};
    trf_call context = {graph, &arena, &settled, model->opset,
                        .operands =
                            trf_arena_alloc(&arena, model->values.count, sizeof(trf_onnx_operand))};
    trf_status status = context.operands ? build(&context, model, inputs, outputs) : error->status;
    trf_arena_free(&arena);
    return status;
}

/* Adding a model to a graph: its inputs and weights first, then each node in order. */

#include "onnx/build.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/sized.h"
#include "graph/ports.h"
#include "onnx/empty.h"
#include "onnx/floats.h"
#include "onnx/fuse.h"
#include "onnx/remedy.h"

enum { MOST_FOLDED = 1 << 28, MOST_REREAD = 1 << 30, FOLDED_COPIES = 8, PORTS_A_NODE = 16 };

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

static void set_operand(const trf_call *context, const trf_onnx_value *value,
                        trf_onnx_operand operand) {
    context->operands[value->index] = operand;
    context->build->set_at[value->index] = ++context->build->clock;
}

void trf_build_bind(const trf_call *context, const trf_onnx_value *value,
                    trf_onnx_operand operand) {
    if (!operand.tensor || operand.tensor != context->operands[value->index].tensor)
        set_operand(context, value, operand);
}

/* All steps of a node in a loop are one layer. */
static void enter_layer(const trf_call *context, const trf_onnx_node *node) {
    int32_t *known =
        node && node->outputs[0] ? &context->build->layers[node->outputs[0]->index] : NULL;
    if (known && *known)
        context->graph->layer = *known;
    else
        trf_graph_layer(context->graph, node ? node->name : "");
    if (known)
        *known = context->graph->layer;
}

static void build_node(const trf_call *context, const trf_onnx_node *node) {
    trf_call call;
    enter_layer(context, node);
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
            (node->bodies ? trf_build_bind : set_operand)(context, node->outputs[i], call.out[i]);
}

int64_t trf_build_new_constants(const trf_graph *graph, size_t *counted) {
    int64_t elements = 0;
    for (; *counted < graph->tensors.count; ++*counted) {
        const trf_tensor *x = graph->tensors.items[*counted];
        elements += x->values && !x->expansion ? x->count : 0;
    }
    return elements;
}

/* Whether a node in a loop would give the results that it has already. */
static bool is_up_to_date(const trf_call *context, const trf_onnx_node *node) {
    const int64_t *set_at = context->build->set_at;
    /* A body reads values that are not among its node's inputs. */
    if (node->bodies || !node->outputs[0] ||
        (context->options->training && trf_onnx_is(node, "Dropout BatchNormalization")))
        return false;
    int64_t built_at = set_at[node->outputs[0]->index];
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && set_at[node->inputs[i]->index] > built_at)
            return false;
    return built_at > 0;
}

int64_t trf_build_size(const trf_onnx_node *node) {
    return 1 + (int64_t)(node->input_count + node->output_count) / PORTS_A_NODE;
}

/* Building a node may read all of its constants, which a loop does again in each step. */
static void count_reading(const trf_call *context, const trf_onnx_node *node) {
    bool on_data = node->outputs[0] && node->outputs[0]->from_input;
    if (node->bodies || trf_onnx_is(node, "Gather Shape Slice") ||
        (on_data && trf_onnx_is(node, "Conv Gemm MatMul")))
        return;
    for (size_t i = 0; i < node->input_count; i++) {
        const trf_tensor *x =
            node->inputs[i] ? context->operands[node->inputs[i]->index].tensor : NULL;
        context->build->reread += x && x->values ? x->count : 0;
    }
    if (context->build->reread > MOST_REREAD)
        trf_record(context->arena->error, TRF_ERROR_INPUT,
                   "%s '%.200s': the model's loops read more than 2^30 elements of constants. Run "
                   "fewer steps at a time, and feed the state back in",
                   node->op->name, node->name);
}

void trf_build_nodes(const trf_call *context, const trf_onnx_node *first) {
    trf_onnx_build *build = context->build;
    trf_arena scratch = {.error = context->arena->error};
    trf_call inner = *context;
    inner.arena = &scratch;
    for (const trf_onnx_node *node = first; node && !trf_call_failed(context); node = node->next) {
        build->nodes_left -= build->loops ? trf_build_size(node) : 0;
        if (is_up_to_date(context, node))
            continue;
        if (build->loops)
            count_reading(context, node);
        if (!trf_call_failed(context))
            build_node(&inner, node);
        trf_arena_free(&scratch);
        /* Constants are folded as they are built, so a small file could ask for any memory. */
        build->constants_left -= trf_build_new_constants(context->graph, &build->counted);
        if (build->constants_left < 0)
            trf_refuse(context->graph, "the model computes more than 2^28 elements of constants");
    }
    enter_layer(context, context->node);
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
    context->build->constants_left =
        MOST_FOLDED +
        FOLDED_COPIES * trf_build_new_constants(context->graph, &context->build->counted);
    trf_build_nodes(context, model->first);
    if (error->status != TRF_OK)
        return trf_remedy_add_to_node(error);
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
    trf_onnx_build progress = {
        model, .nodes_left = TRF_ONNX_MAX_UNROLLED,
        .set_at = trf_arena_alloc(&arena, model->values.count, sizeof(int64_t)),
        .layers = trf_arena_alloc(&arena, model->values.count, sizeof(int32_t))};
    trf_call context = {graph,
                        &arena,
                        &settled,
                        model->opset,
                        .build = &progress,
                        .operands =
                            trf_arena_alloc(&arena, model->values.count, sizeof(trf_onnx_operand))};
    trf_status status = context.operands && progress.set_at && progress.layers
                            ? build(&context, model, inputs, outputs)
                            : error->status;
    trf_arena_free(&arena);
    return status;
}

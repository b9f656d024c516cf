#include "onnx/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/shape.h"
#include "onnx/build.h"

enum { LEAST_SLOTS = 8 };

bool trf_call_open(trf_call *call, const trf_call *context, const trf_onnx_node *node) {
    size_t slots = node->input_count > LEAST_SLOTS ? node->input_count : LEAST_SLOTS;
    *call = *context;
    call->node = node;
    call->in = trf_arena_alloc(call->arena, slots, sizeof(trf_tensor *));
    call->shape = trf_arena_alloc(call->arena, slots, sizeof *call->shape);
    call->out = trf_arena_alloc(call->arena, node->output_count, sizeof *call->out);
    if (!call->in || !call->shape || !call->out)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            call->in[i] = trf_call_operand(call, i)->tensor;
            call->shape[i] = trf_call_operand(call, i)->shape;
        }
    }
    return true;
}

trf_tensor *trf_call_run(trf_call *call) {
    const trf_onnx_operator *op = call->node->op;
    if (op->build)
        return op->build(call);
    return op->unary ? op->unary(call->in[0]) : op->binary(call->in[0], call->in[1]);
}

trf_tensor *trf_call_fail(const trf_call *call, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    trf_record(call->arena->error, TRF_ERROR_INPUT, "%s '%.200s': %s", call->node->op->name,
               call->node->name, text);
    return NULL;
}

trf_tensor *trf_call_refuse(const trf_call *call) {
    return trf_call_fail(call, "refused if %s", call->node->op->refusal);
}

bool trf_call_failed(const trf_call *call) {
    return call->arena->error->status != TRF_OK;
}

const char *trf_call_how_to_publish(const trf_call *call, const trf_onnx_value *value) {
    const trf_model *model = call->build->model;
    for (size_t i = 0; value->from_input && i < model->inputs.count; i++) {
        const trf_onnx_port *input = &model->inputs.items[i];
        trf_tensor *x = call->operands[input->value->index].tensor;
        if (input->declared.reason != TRF_STORED_SHAPE || !x || trf_tensor_constant(x))
            continue;
        const char *name = input->declared.name,
                   *text = trf_arena_format(call->arena,
                                            "If all parties may know the input '%.200s', give its "
                                            "values as %.200s=FILE@public (in C, as a constant)",
                                            name, name);
        return text ? text : "";
    }
    return "If all parties may know the weights that it depends on, make them --public";
}

void trf_call_yield(trf_call *call, size_t output, trf_tensor *tensor) {
    if (output < call->node->output_count && tensor) {
        call->out[output].tensor = tensor;
        call->out[output].shape = trf_tensor_shape(tensor);
        call->out[output].kind = trf_tensor_kind(tensor);
        call->out[output].built = true;
    }
}

trf_tensor *trf_call_empty(trf_call *call, size_t output, trf_shape shape) {
    if (!trf_shape_is_empty(shape))
        return trf_call_fail(call, "the result cannot have shape %s", trf_shape_text(shape).text);
    call->out[output] =
        (trf_onnx_operand){.shape = shape, .built = true, .kind = trf_call_operand(call, 0)->kind};
    return NULL;
}

trf_onnx_operand *trf_call_operand(const trf_call *call, size_t input) {
    return &call->operands[call->node->inputs[input]->index];
}

void *trf_call_scratch(const trf_call *call, int64_t count, size_t size) {
    if (count < 0 || count > TRF_ONNX_MAX_LISTED)
        return trf_call_fail(call, "it needs a list past the limit of 2^22 elements");
    return trf_arena_alloc(call->arena, (size_t)count, size);
}

int64_t trf_onnx_whole(double value) {
    return (int64_t)fmin(fmax(value, -0x1p40), 0x1p40);
}

static const double *public_values(const trf_call *call, size_t input) {
    const double *values = trf_tensor_constant(call->in[input]);
    if (!values)
        trf_call_fail(call, "'%.200s' " TRF_ONNX_NOT_PUBLIC ". %s", call->node->inputs[input]->name,
                      trf_call_how_to_publish(call, call->node->inputs[input]));
    return values;
}

trf_ints trf_call_ints(const trf_call *call, size_t input, const char *attribute) {
    const Trf__Pb__Attribute *list = attribute ? trf_onnx_attribute(call->node, attribute) : NULL;
    trf_ints ints = {.given = list || trf_onnx_has_input(call->node, input)};
    if (!ints.given || (!list && !call->in[input]))
        return ints;
    const double *values = list ? NULL : public_values(call, input);
    if (!list && !values)
        return ints;
    int64_t count = list ? (int64_t)list->n_ints : trf_shape_count(call->shape[input]);
    ints.items = trf_call_scratch(call, count, sizeof *ints.items);
    for (; ints.items && ints.count < count; ints.count++)
        ints.items[ints.count] =
            trf_onnx_whole(list ? (double)list->ints[ints.count] : values[ints.count]);
    return ints;
}

double trf_call_number(const trf_call *call, size_t input, double otherwise) {
    if (!trf_onnx_has_input(call->node, input))
        return otherwise;
    if (trf_shape_count(call->shape[input]) != 1) {
        trf_call_fail(call, "input %zu must be one number", input);
        return otherwise;
    }
    const double *value = public_values(call, input);
    return value ? *value : otherwise;
}

int64_t trf_call_int(const trf_call *call, const char *attribute, int64_t otherwise) {
    return trf_onnx_whole((double)trf_onnx_int(call->node, attribute, otherwise));
}

int trf_call_axis(const trf_call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    trf_call_fail(call, "there is no axis %" PRId64 " in rank %d", axis, rank);
    return -1;
}

int trf_call_main_axis(const trf_call *call, int64_t otherwise) {
    return trf_call_axis(call, trf_call_int(call, "axis", otherwise), call->shape[0].rank);
}

trf_axes trf_call_axes(const trf_call *call, trf_ints axes, int rank) {
    trf_axes set = 0;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis = trf_call_axis(call, axes.items[i], rank);
        if (axis < 0 || set & TRF_AXIS(axis)) {
            trf_call_fail(call, "axis %d is given twice", axis);
            return 0;
        }
        set |= TRF_AXIS(axis);
    }
    return set;
}

trf_shape trf_call_shape(const trf_call *call, trf_ints dims) {
    trf_shape shape = {0};
    if (dims.count > TRF_MAX_RANK)
        trf_call_fail(call, "rank %" PRId64 " is past the limit of %d", dims.count, TRF_MAX_RANK);
    else
        for (; shape.rank < dims.count; shape.rank++)
            shape.dims[shape.rank] = dims.items[shape.rank];
    return shape;
}

trf_shape trf_call_broadcast(const trf_call *call) {
    trf_shape shape = call->shape[0];
    for (size_t i = 1; i < call->node->input_count; i++)
        if (!trf_shape_broadcast(shape, call->shape[i], &shape))
            trf_call_fail(call, "shapes %s and %s do not broadcast", trf_shape_text(shape).text,
                          trf_shape_text(call->shape[i]).text);
    return shape;
}

bool trf_call_rank(const trf_call *call, int least, int most) {
    if (call->shape[0].rank >= least && call->shape[0].rank <= most)
        return true;
    trf_call_fail(call, "its input has shape %s, but needs a rank from %d to %d",
                  trf_shape_text(call->shape[0]).text, least, most);
    return false;
}

trf_tensor *trf_call_iota(const trf_call *call, int64_t size, int axis, int rank) {
    int64_t *values = trf_call_scratch(call, size, sizeof *values);
    if (!values)
        return NULL;
    for (int64_t i = 0; i < size; i++)
        values[i] = i;
    trf_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == axis ? size : 1;
    return trf_constant(call->graph, shape, TRF_I64, values);
}

trf_tensor *trf_call_expand(trf_call *call, trf_tensor *x, trf_shape shape) {
    int64_t count = trf_shape_count(shape);
    if (count < 0) {
        trf_call_empty(call, 0, shape);
        call->out[0].kind = x ? trf_tensor_kind(x) : call->out[0].kind;
        return NULL;
    }
    if (count > TRF_ONNX_MAX_EXPANDED && trf_tensor_constant(x))
        return trf_call_fail(call, "it needs a constant past the limit of 2^26 elements");
    return trf_broadcast_to(x, shape);
}

trf_tensor *trf_call_bits(const trf_call *call, bool value, trf_shape shape) {
    return trf_broadcast_to(trf_constant(call->graph, TRF_SCALAR, TRF_BOOL, &(uint8_t){value}),
                            shape);
}

/* RNN, GRU and LSTM, one direction at a time, and the reversal of sequences. */
#include "mpc_ops/ops.h"
#include "onnx/call.h"
#include "trefoil/nn.h"

enum { X, WEIGHTS, RECURRENCE, BIASES, LENGTHS, INITIAL, INITIAL_CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };

#define DIRECTIONS "forward reverse bidirectional"

/* 0 for the usual activations, 1 for an RNN with Relu, and -1 for any others. */
static int activation_of(const trf_onnx_node *node) {
    const Trf__Pb__Attribute *list = trf_onnx_attribute(node, "activations");
    if (!list || !list->n_strings)
        return 0;
    bool plain = trf_onnx_is(node, "RNN");
    int first = trf_onnx_word(list->strings[0], "Tanh Relu");
    size_t period = trf_onnx_is(node, "GRU") ? 2 : 3;
    for (size_t i = 0; i < list->n_strings; i++) {
        const char *usual = plain        ? (first == 1 ? "Relu" : "Tanh")
                            : i % period ? "Tanh"
                                         : "Sigmoid";
        if (trf_onnx_word(list->strings[i], usual) < 0)
            return -1;
    }
    return plain ? first : 0;
}

static bool refuses_recurrent(const trf_onnx_node *node) {
    return activation_of(node) < 0 || trf_onnx_choice(node, "direction", DIRECTIONS) < 0 ||
           trf_onnx_attribute(node, "clip") || trf_onnx_int(node, "input_forget", 0) ||
           (trf_onnx_is(node, "RNN") && trf_onnx_has_input(node, LENGTHS));
}

/* One direction's part of an optional input. */
static trf_tensor *part(trf_call *call, size_t input, int64_t direction, int axis) {
    return call->in[input] ? trf_gather(call->in[input], trf_integer(call->graph, direction), axis)
                           : NULL;
}

static trf_states run_rnn(trf_call *call, trf_tensor *driven, trf_tensor *recurrence,
                          const trf_recurrence *r) {
    trf_shape shape = trf_tensor_shape(driven);
    int axis = r->batch_first;
    int64_t count = shape.dims[axis];
    trf_tensor **steps = trf_call_scratch(call, count, sizeof(trf_tensor *)), *state = r->initial;
    trf_tensor *(*activate)(trf_tensor *) = activation_of(call->node) ? trf_relu : trf_tanh;
    shape.dims[axis] = 1;
    for (int64_t i = 0; i < count && !trf_call_failed(call); i++) {
        int64_t t = r->reverse ? count - 1 - i : i;
        trf_tensor *sum = trf_gather(driven, trf_integer(call->graph, t), axis);
        state = activate(state ? trf_add(sum, trf_matmul(state, recurrence)) : sum);
        steps[t] = trf_reshape(state, shape);
    }
    return (trf_states){steps ? trf_concat(steps, (size_t)count, axis) : NULL, state, NULL};
}

/* onnxruntime ends a sequence of length 0 with states of 0, not with its first ones. */
static trf_states without_steps(const trf_recurrence *r, trf_states states) {
    if (!r->lengths || (!r->initial && !r->initial_cell))
        return states;
    trf_tensor *any = trf_greater(trf_reshape(r->lengths, TRF_SHAPE(-1, 1)),
                                  trf_integer(trf_tensor_graph(r->lengths), 0));
    return (trf_states){states.all, trf_mul(any, states.last),
                        states.cell ? trf_mul(any, states.cell) : NULL};
}

static trf_states run(trf_call *call, int64_t direction, bool reverse) {
    bool batch_first = trf_call_int(call, "layout", 0), gru = trf_onnx_is(call->node, "GRU");
    trf_recurrence *r =
        TRF_RECURRENCE(.lengths = call->in[LENGTHS], .gates = TRF_GATES_ONNX, .reverse = reverse,
                       .batch_first = batch_first,
                       .reset_first = gru && !trf_call_int(call, "linear_before_reset", 0));
    r->initial = part(call, INITIAL, direction, batch_first);
    r->initial_cell = part(call, INITIAL_CELL, direction, batch_first);
    r->peepholes = part(call, PEEPHOLES, direction, 0);
    trf_tensor *weights = part(call, WEIGHTS, direction, 0);
    trf_tensor *recurrence = part(call, RECURRENCE, direction, 0);
    trf_tensor *biases = part(call, BIASES, direction, 0);
    int64_t half = call->shape[BIASES].dims[1] / 2;
    trf_tensor *first = trf_slice(biases, 0, 0, half, 1);
    trf_tensor *second = trf_slice(biases, 0, half, 2 * half, 1);
    if (!trf_onnx_is(call->node, "RNN"))
        return without_steps(r, (gru ? trf_gru_given : trf_lstm_given)(
                                    call->in[X], weights, recurrence, first, second, r));
    trf_tensor *driven = trf_matmul(call->in[X], trf_transpose(weights, NULL));
    driven = trf_onnx_plus(driven, trf_add(first, second));
    return run_rnn(call, driven, trf_transpose(recurrence, NULL), r);
}

static trf_tensor *build_recurrent(trf_call *call) {
    int direction = trf_onnx_choice(call->node, "direction", DIRECTIONS);
    size_t count = direction == BOTH ? 2 : 1;
    if (!trf_call_rank(call, 3, 3) || call->shape[WEIGHTS].rank != 3 ||
        call->shape[RECURRENCE].rank != 3 || call->shape[INITIAL].rank > 3 ||
        call->shape[BIASES].rank > 2)
        return trf_call_fail(call, "its weights, biases or first state have the wrong rank");
    trf_tensor *all[2], *last[2], *cell[2];
    for (size_t i = 0; i < count; i++) {
        trf_states states = run(call, (int64_t)i, i || direction == REVERSE);
        all[i] = states.all;
        last[i] = states.last;
        cell[i] = states.cell;
    }
    int batch_first = trf_call_int(call, "layout", 0) != 0;
    trf_call_yield(call, 1, trf_onnx_stack(last, count, batch_first));
    trf_call_yield(call, 2, trf_onnx_stack(cell, count, batch_first));
    return trf_onnx_stack(all, count, 1 + batch_first);
}

/* Exporters put it around a layer that runs backwards. */
static trf_tensor *build_reverse_sequence(trf_call *call) {
    int64_t time = trf_call_int(call, "time_axis", 0), batch = trf_call_int(call, "batch_axis", 1);
    trf_shape shape = call->shape[0];
    if (!trf_call_rank(call, 2, TRF_MAX_RANK) || time + batch != 1 || time * batch != 0 ||
        !trf_shape_equal(call->shape[1], TRF_SHAPE(shape.dims[batch])))
        return trf_call_fail(call, "it needs the axes 0 and 1, and a length for each sequence");
    trf_tensor *lengths = trf_onnx_along(call->in[1], (int)batch, 2);
    trf_tensor *steps = trf_call_iota(call, shape.dims[time], (int)time, 2), *from[2];
    trf_tensor *mirrored = trf_sub(trf_sub(lengths, trf_integer(call->graph, 1)), steps);
    from[time] = trf_where(trf_less(steps, lengths), mirrored, steps);
    from[batch] = trf_call_iota(call, shape.dims[batch], (int)batch, 2);
    trf_tensor *rows = trf_integer(call->graph, 0);
    for (int axis = 0; axis < 2; axis++)
        rows = trf_nest_index(rows, shape.dims[axis], from[axis]);
    trf_tensor *table = trf_reshape(call->in[0], TRF_SHAPE(shape.dims[0] * shape.dims[1], -1));
    return trf_reshape(trf_gather(table, rows, 0), shape);
}

#define RECURRENT                                                                                  \
    build_recurrent, .inputs = 3, .refuses = refuses_recurrent,                                    \
                     .position_inputs = TRF_IN(LENGTHS),                                           \
                     .literal_inputs = TRF_IN(INITIAL) | TRF_IN(INITIAL_CELL)
#define COMMON "activations clip direction hidden_size layout"

const trf_onnx_operator trf_onnx_recurrent[] = {
    {"GRU", RECURRENT, .attributes = COMMON " linear_before_reset",
     .refusal = "it has `clip` or unusual activations"},
    {"LSTM", RECURRENT, .attributes = COMMON " input_forget",
     .refusal = "it has `clip`, `input_forget` or unusual activations"},
    {"ReverseSequence", build_reverse_sequence, .inputs = 2, .attributes = "batch_axis time_axis",
     .moved_inputs = TRF_IN(0), .position_inputs = TRF_IN(1)},
    {"RNN", RECURRENT, .attributes = COMMON,
     .refusal = "it has `clip`, `sequence_lens` or an activation other than Tanh or Relu"},
    {0}};

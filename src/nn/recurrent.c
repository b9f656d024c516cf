/* GRU and LSTM, unrolled. The input's products for all steps are one matrix product. */

#include "base/sized.h"
#include "nn/layer.h"

typedef struct weights {
    trf_tensor *input, *hidden, *input_bias, *hidden_bias;
} weights;

typedef struct state {
    trf_tensor *hidden, *cell;
} state;

typedef struct network network;

typedef struct cell_type {
    const char *name;
    int gates;
    int places[2][4]; /* by gate order: where each of PyTorch's gates stands */
    state (*step)(const network *n, trf_tensor *from_input, state before);
} cell_type;

struct network {
    const cell_type *type;
    trf_recurrence options;
    int64_t units;
    trf_tensor *hidden, *hidden_bias; /* the weight is transposed, as [units, gates * units] */
};

static trf_tensor *blocks(const network *n, trf_tensor *x, int first, int count) {
    return trf_slice(x, -1, first * n->units, (first + count) * n->units, 1);
}

static trf_tensor *gate(const network *n, trf_tensor *x, int which) {
    return blocks(n, x, n->type->places[n->options.gates][which], 1);
}

/* The state's contribution to `count` adjacent gates. */
static trf_tensor *from_state(const network *n, trf_tensor *hidden, int first, int count) {
    return trf_add_bias(trf_matmul(hidden, blocks(n, n->hidden, first, count)),
                        blocks(n, n->hidden_bias, first, count));
}

static state gru_step(const network *n, trf_tensor *from_input, state before) {
    enum { RESET, UPDATE, NEW };
    trf_tensor *h = before.hidden;
    trf_tensor *both = trf_sigmoid(trf_add(blocks(n, from_input, 0, 2), from_state(n, h, 0, 2)));
    trf_tensor *reset = gate(n, both, RESET);
    trf_tensor *recalled = n->options.reset_first ? from_state(n, trf_mul(reset, h), NEW, 1)
                                                  : trf_mul(reset, from_state(n, h, NEW, 1));
    trf_tensor *fresh = trf_tanh(trf_add(gate(n, from_input, NEW), recalled));
    return (state){.hidden = trf_add(fresh, trf_mul(gate(n, both, UPDATE), trf_sub(h, fresh)))};
}

static trf_tensor *lstm_gate(const network *n, trf_tensor *sum, int peephole, trf_tensor *cell) {
    trf_tensor *weight = blocks(n, n->options.peepholes, peephole, 1);
    return trf_sigmoid(weight ? trf_add(sum, trf_mul(weight, cell)) : sum);
}

static state lstm_step(const network *n, trf_tensor *from_input, state before) {
    enum { INPUT, FORGET, CELL, OUTPUT };
    trf_tensor *sums = trf_add(from_input, from_state(n, before.hidden, 0, 4));
    trf_tensor *kept = trf_mul(lstm_gate(n, gate(n, sums, FORGET), 2, before.cell), before.cell);
    trf_tensor *added =
        trf_mul(lstm_gate(n, gate(n, sums, INPUT), 0, before.cell), trf_tanh(gate(n, sums, CELL)));
    trf_tensor *cell = trf_add(kept, added);
    return (state){trf_mul(lstm_gate(n, gate(n, sums, OUTPUT), 1, cell), trf_tanh(cell)), cell};
}

static const cell_type gru = {"gru", 3, {{0, 1, 2}, {1, 0, 2}}, gru_step},
                       lstm = {"lstm", 4, {{0, 1, 2, 3}, {0, 2, 3, 1}}, lstm_step};

/* Halving keeps the gradient's work at steps * log(steps): each slice's is as large as its source.
 */
static void split_steps(trf_tensor *x, int64_t count, trf_tensor **steps) {
    if (count == 1 || !x) {
        steps[0] = x ? trf_reshape(x, TRF_SHAPE(x->shape.dims[1], -1)) : NULL;
        return;
    }
    split_steps(trf_slice(x, 0, 0, count / 2, 1), count / 2, steps);
    split_steps(trf_slice(x, 0, count / 2, count, 1), count - count / 2, steps + count / 2);
}

static bool is_sequence(const cell_type *type, trf_tensor *x) {
    if (x->shape.rank != 3)
        trf_refuse(x->graph, "%s: it needs [steps, batch, inputs], not %s", type->name,
                   trf_shape_text(x->shape).text);
    return x->shape.rank == 3;
}

static bool fits(const network *n, trf_tensor *x, weights w) {
    const char *op = n->type->name;
    const trf_recurrence *o = &n->options;
    int64_t batch = x->shape.dims[!o->batch_first], width = n->type->gates * n->units;
    if ((unsigned)o->gates > TRF_GATES_ONNX)
        trf_refuse(x->graph, "%s: %d is not an order of gates", op, (int)o->gates);
    if (o->lengths && o->lengths->kind != TRF_INTEGER)
        trf_refuse(x->graph, "%s: the lengths must be integers", op);
    if (n->type == &gru ? o->initial_cell || o->peepholes : o->reset_first)
        trf_refuse(x->graph, "%s: it has no %s", op,
                   n->type == &gru ? "cell and no peepholes" : "reset gate");
    return !x->graph->error.status &&
           trf_check_shape(w.hidden, TRF_SHAPE(width, n->units), op, "weight_hh") &&
           trf_check_shape(w.input, TRF_SHAPE(width, x->shape.dims[2]), op, "weight_ih") &&
           trf_check_shape(w.input_bias, TRF_SHAPE(width), op, "bias_ih") &&
           trf_check_shape(w.hidden_bias, TRF_SHAPE(width), op, "bias_hh") &&
           trf_check_shape(o->lengths, TRF_SHAPE(batch), op, "the lengths") &&
           trf_check_shape(o->initial, TRF_SHAPE(batch, n->units), op, "the initial state") &&
           trf_check_shape(o->initial_cell, TRF_SHAPE(batch, n->units), op, "the initial cell") &&
           trf_check_shape(o->peepholes, TRF_SHAPE(3 * n->units), op, "the peepholes");
}

/* Replaces each step's input by its output. Past its length, a sequence's state stands still. */
static state unroll(const network *n, trf_tensor **steps, int64_t count, state now) {
    trf_tensor *lengths = trf_reshape(n->options.lengths, TRF_SHAPE(-1, 1));
    for (int64_t i = 0; i < count; i++) {
        int64_t t = n->options.reverse ? count - 1 - i : i;
        state next = n->type->step(n, steps[t], now);
        steps[t] = next.hidden;
        if (lengths) {
            trf_tensor *live = trf_greater(lengths, trf_integer(lengths->graph, t));
            steps[t] = trf_mul(live, next.hidden);
            next.hidden = trf_where(live, next.hidden, now.hidden);
            next.cell = next.cell ? trf_where(live, next.cell, now.cell) : NULL;
        }
        now = next;
    }
    return now;
}

static trf_states run(const cell_type *type, trf_tensor *x, weights w,
                      const trf_recurrence *recurrence) {
    static const int swap[] = {1, 0, 2};
    if (!TRF_USABLE(x, w.input, w.hidden) || !is_sequence(type, x))
        return (trf_states){0};
    network n = {.type = type,
                 .units = w.hidden->shape.rank == 2 ? w.hidden->shape.dims[1] : 1,
                 .hidden = trf_transpose(w.hidden, NULL),
                 .hidden_bias = w.hidden_bias};
    trf_recurrence *o = &n.options;
    trf_read_sized(o, sizeof *o, recurrence);
    trf_graph *graph = x->graph;
    int64_t count = x->shape.dims[o->batch_first], batch = x->shape.dims[!o->batch_first];
    if (count > TRF_MAX_NODES)
        trf_refuse(graph, "%s: the graph would have more than %d nodes", type->name, TRF_MAX_NODES);
    trf_tensor **steps =
        fits(&n, x, w) ? trf_arena_alloc(&graph->arena, (size_t)count, sizeof *steps) : NULL;
    if (!steps)
        return (trf_states){0};

    x = o->batch_first ? trf_transpose(x, swap) : x;
    split_steps(trf_add_bias(trf_matmul(x, trf_transpose(w.input, NULL)), w.input_bias), count,
                steps);
    trf_tensor *zeros = trf_broadcast_to(trf_number(graph, 0), TRF_SHAPE(batch, n.units));
    state first = {o->initial ? o->initial : zeros, o->initial_cell ? o->initial_cell : zeros};
    state last = unroll(&n, steps, count, first);
    trf_tensor *all = trf_reshape(trf_concat(steps, (size_t)count, 0), TRF_SHAPE(count, batch, -1));
    all = o->batch_first ? trf_transpose(all, swap) : all;
    return all ? (trf_states){all, last.hidden, last.cell} : (trf_states){0};
}

static trf_states run_layer(const cell_type *type, trf_tensor *x, const char *name, int64_t units,
                            const trf_recurrence *recurrence, const trf_layer_options *options) {
    trf_layer layer;
    trf_states states = {0};
    if (!trf_layer_begin(&layer, x, name, options))
        return states;
    if (units < 1 || units > TRF_MAX_ELEMENTS)
        trf_refuse(x->graph, "%s: it needs 1 to 2^32 units", type->name);
    else if (layer.options.weight && layer.options.weight->init == TRF_INIT_ARRAY)
        trf_refuse(x->graph, "%s: one array cannot start both weights; use trf_%s_given",
                   type->name, type->name);
    else if (is_sequence(type, x)) {
        int64_t width = type->gates * units;
        weights w;
        w.input = trf_layer_weight(&layer, "weight_ih", TRF_SHAPE(width, x->shape.dims[2]));
        w.hidden = trf_layer_weight(&layer, "weight_hh", TRF_SHAPE(width, units));
        w.input_bias = trf_layer_bias(&layer, "bias_ih", TRF_SHAPE(width));
        w.hidden_bias = trf_layer_bias(&layer, "bias_hh", TRF_SHAPE(width));
        states = run(type, x, w, recurrence);
    }
    trf_layer_end(&layer, NULL);
    return states;
}

trf_states trf_gru(trf_tensor *x, const char *name, int64_t units, const trf_recurrence *recurrence,
                   const trf_layer_options *options) {
    return run_layer(&gru, x, name, units, recurrence, options);
}

trf_states trf_lstm(trf_tensor *x, const char *name, int64_t units,
                    const trf_recurrence *recurrence, const trf_layer_options *options) {
    return run_layer(&lstm, x, name, units, recurrence, options);
}

trf_states trf_gru_given(trf_tensor *x, trf_tensor *weight_ih, trf_tensor *weight_hh,
                         trf_tensor *bias_ih, trf_tensor *bias_hh,
                         const trf_recurrence *recurrence) {
    return run(&gru, x, (weights){weight_ih, weight_hh, bias_ih, bias_hh}, recurrence);
}

trf_states trf_lstm_given(trf_tensor *x, trf_tensor *weight_ih, trf_tensor *weight_hh,
                          trf_tensor *bias_ih, trf_tensor *bias_hh,
                          const trf_recurrence *recurrence) {
    return run(&lstm, x, (weights){weight_ih, weight_hh, bias_ih, bias_hh}, recurrence);
}

/* Optimizers: from a loss to an assignment of each parameter and of its state. */
#include "nn/optimizer.h"

#include <math.h>
#include <string.h>

#include "base/sized.h"
#include "mpc_ops/ops.h"
#include "mpc_ops/update.h"

#define MAX_DECAY 0.9999

static const char *problem_with(const trf_optimizer_options *o) {
    bool adam = o->method == TRF_ADAM;
    if (!adam && o->method != TRF_SGD)
        return "the method must be TRF_SGD or TRF_ADAM";
    if (!(o->rate > 0 && o->rate <= 256))
        return "the learning rate must be more than 0 and at most 256";
    if (adam ? o->momentum != 0 : o->beta1 != 0 || o->beta2 != 0 || o->epsilon != 0)
        return "momentum is for SGD, and beta1, beta2 and epsilon are for Adam";
    if (!(o->momentum >= 0 && o->momentum <= MAX_DECAY))
        return "the momentum must be between 0 and 0.9999";
    if (adam && !(o->beta1 > 0 && o->beta1 <= MAX_DECAY && o->beta2 <= MAX_DECAY &&
                  o->beta1 * o->beta1 < o->beta2))
        return "beta1 and beta2 must be between 0 and 0.9999, and beta2 more than beta1 squared";
    if (!(o->epsilon >= 0 && o->epsilon <= 1))
        return "epsilon must be between 0 and 1";
    if (!(o->weight_decay >= 0 && o->weight_decay <= 256))
        return "the weight decay must be between 0 and 256";
    if (!(o->clip_value >= 0 && isfinite(o->clip_value)))
        return "the value to clip at must be a positive number";
    if (o->clip_norm != 0 && !(o->clip_norm >= 1e-3 && o->clip_norm <= 1e6))
        return "the norm to clip at must be between 0.001 and 1000000";
    return NULL;
}

static trf_optimizer_options with_defaults(const trf_optimizer_options *given) {
    trf_optimizer_options o = {0};
    trf_read_sized(&o, sizeof o, given);
    if (o.method == TRF_ADAM) {
        o.rate = o.rate == 0 ? 1e-3 : o.rate;
        o.beta1 = o.beta1 == 0 ? TRF_DEFAULT_BETA1 : o.beta1;
        o.beta2 = o.beta2 == 0 ? TRF_DEFAULT_BETA2 : o.beta2;
        o.epsilon = o.epsilon == 0 ? TRF_DEFAULT_EPSILON : o.epsilon;
    }
    return o;
}

bool trf_optimizer_settle(trf_graph *graph, const trf_optimizer_options *given,
                          trf_optimizer_options *settled) {
    *settled = with_defaults(given);
    const char *problem = problem_with(settled);
    if (problem)
        trf_refuse(graph, "optimizer: %s", problem);
    return !graph->error.status;
}

/* The state PARAMETER:ROLE, which starts as zeros. Counts are public scalars. */
static trf_tensor *state(const trf_tensor *parameter, const char *role, int bits) {
    char *name = trf_arena_format(&parameter->graph->arena, "%s:%s", parameter->source->name, role);
    bool secret = bits != TRF_COUNT_BITS;
    return trf_state(parameter->graph, name, secret ? parameter->shape : TRF_SCALAR, 0, bits,
                     secret);
}

static trf_tensor *accumulate(trf_tensor *sum, trf_tensor *term, double keep) {
    trf_tensor *next = trf_decayed_sum(trf_stored(sum), term, keep);
    trf_assign(sum, next);
    return next;
}

static trf_tensor *adam_direction(trf_tensor *parameter, trf_tensor *gradient,
                                  const trf_optimizer_options *o) {
    trf_moments next;
    struct {
        const char *role;
        int bits;
        trf_tensor **value, *held;
    } parts[] = {{"adam.sum", TRF_SUM_BITS, &next.sum, NULL},
                 {"adam.fine_squares", TRF_FINE_SQUARE_BITS, &next.fine_squares, NULL},
                 {"adam.coarse_squares", TRF_COARSE_SQUARE_BITS, &next.coarse_squares, NULL},
                 {"adam.sum_weight", TRF_COUNT_BITS, &next.sum_weight, NULL},
                 {"adam.squares_weight", TRF_COUNT_BITS, &next.squares_weight, NULL}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        parts[i].held = state(parameter, parts[i].role, parts[i].bits);
        *parts[i].value = trf_stored(parts[i].held);
    }
    trf_tensor *direction = trf_adam_direction(&next, gradient, o->beta1, o->beta2, o->epsilon);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        trf_assign(parts[i].held, *parts[i].value);
    return direction;
}

static trf_tensor *regularize(trf_tensor *parameter, trf_tensor *gradient, double l1, double l2) {
    if (l2 != 0)
        gradient = trf_add(gradient, trf_scale(trf_refine(parameter), l2));
    if (l1 != 0) {
        trf_tensor *sign = trf_sub(trf_positive(parameter), trf_positive(trf_neg(parameter)));
        gradient = trf_add(gradient, trf_scale(trf_refine(sign), l1));
    }
    return gradient;
}

void trf_update(trf_tensor *parameter, trf_tensor *gradient, const trf_optimizer_options *o) {
    const trf_parameter_options *own = &parameter->source->options;
    double rate = o->rate * own->learning_rate_factor;
    if (!isfinite(rate))
        trf_refuse(parameter->graph, "the learning-rate factor of '%s' is not finite",
                   parameter->source->name);
    trf_tensor *direction = regularize(parameter, gradient, own->l1, own->l2 + o->weight_decay);
    if (o->method == TRF_ADAM)
        direction = adam_direction(parameter, direction, o);
    else if (o->momentum != 0)
        direction = accumulate(state(parameter, "momentum", TRF_SUM_BITS), direction, o->momentum);
    trf_tensor *next = trf_descend(trf_stored(parameter), direction, rate);
    trf_assign(parameter, next);
    if (own->model_average) {
        trf_tensor *mean = state(parameter, "average", parameter->source->bits);
        trf_tensor *count = state(parameter, "average.count", TRF_COUNT_BITS);
        count = accumulate(count, trf_number(parameter->graph, 1), 1);
        trf_assign(mean, trf_running_mean(trf_stored(mean), next, count));
    }
}

static trf_tensor *clamp(trf_tensor *x, double limit) {
    trf_graph *graph = trf_tensor_graph(x);
    return trf_minimum(trf_maximum(x, trf_number(graph, -limit)), trf_number(graph, limit));
}

void trf_clip(trf_graph *graph, trf_gradient_list list, const trf_optimizer_options *o) {
    trf_tensor **clipped = trf_arena_alloc(&graph->arena, list.count, sizeof(trf_tensor *));
    size_t n = 0;
    for (size_t i = 0; clipped && i < list.count; i++)
        if (!list.parameters[i]->source->options.no_clip)
            clipped[n++] =
                o->clip_value != 0 ? clamp(list.gradients[i], o->clip_value) : list.gradients[i];
    if (n && o->clip_norm != 0)
        trf_clip_norm(clipped, n, o->clip_norm);
    for (size_t i = list.count; n > 0;)
        if (!list.parameters[--i]->source->options.no_clip)
            list.gradients[i] = clipped[--n];
}

trf_gradient_list trf_differentiate(trf_tensor *loss) {
    trf_graph *graph = loss->graph;
    size_t most = graph->named.count, count = 0;
    trf_tensor **room = trf_arena_alloc(&graph->arena, 2 * most, sizeof(trf_tensor *));
    if (!room)
        return (trf_gradient_list){0};
    trf_gradient_list list = {room, room + most, 0};
    for (size_t i = 0; i < most; i++) {
        const trf_source *source = graph->named.items[i]->source;
        if (source->kind == TRF_SOURCE_PARAMETER && !source->options.frozen)
            list.parameters[count++] = graph->named.items[i];
    }
    trf_gradients(loss, NULL, list.parameters, count, list.gradients);
    for (size_t i = 0; i < count; i++)
        if (list.gradients[i]) {
            list.parameters[list.count] = list.parameters[i];
            list.gradients[list.count++] = list.gradients[i];
        }
    if (!list.count)
        trf_refuse(graph, "optimizer: the loss depends on no parameter that can be trained");
    return list;
}

trf_tensor *trf_optimize(trf_graph *graph, trf_tensor *loss, const trf_optimizer_options *options) {
    if (!graph || trf_tensor_graph(loss) != graph)
        return trf_refuse(graph, "optimizer: the loss is not a tensor of this graph");
    trf_optimizer_options settled;
    if (!trf_optimizer_settle(graph, options, &settled))
        return NULL;
    trf_gradient_list list = trf_differentiate(loss);
    if (!list.count)
        return NULL;
    int32_t layer = graph->layer;
    trf_graph_layer(graph, "optimizer");
    trf_tensor *overflows = trf_reshape(trf_cast(trf_overflowed(graph), TRF_INTEGER), TRF_SCALAR);
    trf_clip(graph, list, &settled);
    for (size_t i = 0; i < list.count; i++)
        trf_update(list.parameters[i], list.gradients[i], &settled);
    graph->layer = layer;
    return overflows;
}

void trf_sgd(trf_graph *graph, trf_tensor *loss, double rate) {
    trf_optimize(graph, loss, TRF_OPTIMIZER_OPTIONS(.rate = rate));
}

void trf_adam(trf_graph *graph, trf_tensor *loss, double rate) {
    trf_optimize(graph, loss, TRF_OPTIMIZER_OPTIONS(.method = TRF_ADAM, .rate = rate));
}

trf_tensor *trf_before_op(trf_tensor *x, const char *op) {
    const trf_tensor *last = x;
    while (strcmp(trf_tensor_op(last), "reshape") == 0)
        last = last->inputs[0];
    if (!last || !op || !last->input_count || strcmp(last->op->name, op) != 0)
        return x;
    return trf_reshape(last->inputs[0], x->shape);
}

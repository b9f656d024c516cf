#include "onnx/logarithm.h"

#include <math.h>

enum { MOST_NODES = 256 };

typedef struct search {
    const trf_call *call;
    int nodes_left;
} search;

/* With `complement`, each function below gives log(1 - p) in place of log(p). Each gives NULL for a
 * value that it cannot show to be positive. */
static trf_tensor *log_of(search *s, const trf_onnx_value *value, bool complement);

static trf_tensor *log_of_input(search *s, const trf_call *again, size_t input) {
    return log_of(s, again->node->inputs[input], false);
}

static trf_tensor *log_of_constant(trf_tensor *x) {
    const double *values = trf_tensor_constant(x);
    for (int64_t i = trf_shape_count(trf_tensor_shape(x)); i-- > 0;)
        if (!(values[i] > 0 && isfinite(values[i])))
            return NULL;
    return trf_log(x);
}

/* Runs a node again on the logarithms of some of its inputs. */
static trf_tensor *run_on_logarithms(search *s, trf_call *again, trf_input_set inputs,
                                     size_t output, bool complement) {
    for (size_t i = 0; i < again->node->input_count; i++) {
        if (!(inputs & TRF_IN(i)) || !again->in[i])
            continue;
        again->in[i] = log_of(s, again->node->inputs[i], complement);
        if (!again->in[i])
            return NULL;
    }
    trf_tensor *first = trf_call_run(again);
    return output ? again->out[output].tensor : first;
}

/* The logarithm keeps the order, so bounds apply to it too. A floor of zero never binds. */
static trf_tensor *log_of_clip(search *s, trf_call *again) {
    double low;
    if (again->node->proto->n_attribute)
        return NULL;
    if (trf_onnx_uniform(again->in[1], &low) && low <= 0)
        again->in[1] = NULL;
    return run_on_logarithms(s, again, TRF_IN_ALL, 0, false);
}

static trf_tensor *log_of_reduction(search *s, trf_call *again) {
    trf_onnx_node node = *again->node;
    bool mean = trf_onnx_is(&node, "ReduceMean");
    node.op = trf_onnx_operator_find("", "ReduceLogSumExp");
    trf_call sum = *again;
    sum.node = &node;
    trf_tensor *y = run_on_logarithms(s, &sum, TRF_IN(0), 0, false);
    if (!y || !mean)
        return y;
    double results = (double)trf_shape_count(trf_tensor_shape(y));
    return trf_offset(y, log(results / (double)trf_shape_count(again->shape[0])));
}

static trf_tensor *log_of_arithmetic(search *s, const trf_call *again) {
    trf_tensor *a = log_of_input(s, again, 0), *b = a ? log_of_input(s, again, 1) : NULL;
    if (!b)
        return NULL;
    if (trf_onnx_is(again->node, "Add"))
        return trf_add(a, trf_softplus(trf_sub(b, a)));
    return trf_onnx_is(again->node, "Mul") ? trf_add(a, b) : trf_sub(a, b);
}

static trf_tensor *log_of_difference(search *s, const trf_call *again) {
    double one;
    trf_tensor *y = trf_onnx_uniform(again->in[0], &one) && one == 1
                        ? log_of(s, again->node->inputs[1], true)
                        : NULL;
    return y ? trf_broadcast_to(y, trf_call_broadcast(again)) : NULL;
}

static trf_tensor *log_of_node(search *s, trf_call *again, size_t output, bool complement) {
    const trf_onnx_node *node = again->node;
    trf_tensor *x = again->in[0];
    if (trf_onnx_is(node, "Sigmoid"))
        return trf_neg(trf_softplus(complement ? x : trf_neg(x)));
    if (node->op->moved_inputs)
        return run_on_logarithms(s, again, node->op->moved_inputs, output, complement);
    if (complement)
        return NULL;
    if (trf_onnx_is(node, "Softmax"))
        return trf_onnx_log_of_softmax(again);
    if (trf_onnx_is(node, "Exp"))
        return x;
    if (trf_onnx_is(node, "Reciprocal"))
        return trf_neg(log_of_input(s, again, 0));
    if (trf_onnx_is(node, "Add Mul Div"))
        return log_of_arithmetic(s, again);
    if (trf_onnx_is(node, "Sub"))
        return log_of_difference(s, again);
    if (trf_onnx_is(node, "ReduceSum ReduceMean"))
        return log_of_reduction(s, again);
    if (trf_onnx_is(node, "ReduceMax ReduceMin"))
        return run_on_logarithms(s, again, TRF_IN(0), 0, false);
    if (trf_onnx_is(node, "Max Min"))
        return run_on_logarithms(s, again, TRF_IN_ALL, 0, false);
    return trf_onnx_is(node, "Clip") ? log_of_clip(s, again) : NULL;
}

static trf_tensor *log_of(search *s, const trf_onnx_value *value, bool complement) {
    trf_tensor *x = s->call->operands[value->index].tensor;
    const trf_onnx_node *node = value->producer;
    if (!x || trf_tensor_kind(x) != TRF_REAL || s->nodes_left-- <= 0)
        return NULL;
    if (trf_tensor_constant(x))
        return log_of_constant(complement ? trf_offset(trf_neg(x), 1) : x);
    trf_call again;
    if (!node || !trf_call_open(&again, s->call, node))
        return NULL;
    size_t output = 0;
    while (node->outputs[output] != value)
        output++;
    if (!output && x == again.in[0]) /* such as a Dropout that is switched off */
        return log_of(s, node->inputs[0], complement);
    return log_of_node(s, &again, output, complement);
}

trf_tensor *trf_onnx_fuse_logarithm(const trf_call *call) {
    return log_of(&(search){call, MOST_NODES}, call->node->inputs[0], false);
}

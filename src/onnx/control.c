#include "onnx/control.h"

#include "onnx/operator.h"

/* The inputs that the file gives, after which the body's results are listed. */
static size_t given_inputs(const trf_onnx_node *node) {
    return node->proto->n_input;
}

bool trf_control_fits(const trf_onnx_node *node) {
    bool loop = trf_onnx_is(node, "Loop");
    int64_t given = (int64_t)given_inputs(node);
    int64_t others = loop ? TRF_LOOP_CARRIED : trf_onnx_int(node, "num_scan_inputs", 0);
    bool fits = others > 0 && others <= given && given - others <= (int64_t)node->output_count &&
                node->bodies[0].parameter_count == (size_t)given;
    for (int64_t i = loop ? TRF_LOOP_CARRIED : 0; fits && i < given; i++)
        fits = node->inputs[i] != NULL;
    return fits;
}

trf_carried trf_control_carried(const trf_onnx_node *node) {
    const trf_onnx_body *body = &node->bodies[0];
    if (trf_onnx_is(node, "Loop"))
        return (trf_carried){given_inputs(node) - TRF_LOOP_CARRIED, node->inputs + TRF_LOOP_CARRIED,
                             body->parameters + TRF_LOOP_CARRIED, body->results + 1};
    return (trf_carried){given_inputs(node) - (size_t)trf_onnx_int(node, "num_scan_inputs", 0),
                         node->inputs, body->parameters, body->results};
}

static bool visit_all(trf_onnx_value *const *from, trf_onnx_value *const *to, size_t count,
                      trf_control_visitor *visit) {
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= from[i] && to[i] && visit(from[i], to[i]);
    return any;
}

bool trf_control_each_move(const trf_onnx_node *node, trf_control_visitor *visit) {
    const trf_onnx_body *body = &node->bodies[0];
    bool any = false;
    if (trf_onnx_is(node, "If")) {
        for (int i = 0; i < 2; i++)
            any |= visit_all(node->bodies[i].results, node->outputs, node->output_count, visit);
        return any;
    }
    trf_carried carried = trf_control_carried(node);
    size_t first = trf_onnx_is(node, "Loop") ? TRF_LOOP_CONDITION : 0;
    any |= visit_all(node->inputs + first, body->parameters + first, body->parameter_count - first,
                     visit);
    any |= visit_all(body->results, body->parameters + first, first + carried.count, visit);
    any |= visit_all(carried.initial, node->outputs, carried.count, visit);
    any |= visit_all(carried.results, node->outputs, node->output_count, visit);
    return any;
}

/* Branches and loops. Which way they go must be public, so a branch is chosen and a loop is
 * unrolled while the model is built. */
#include <inttypes.h>

#include "base/integers.h"
#include "onnx/build.h"
#include "onnx/control.h"

static trf_onnx_operand *operand(const trf_call *call, const trf_onnx_value *value) {
    return &call->operands[value->index];
}

static trf_onnx_operand operand_of(trf_tensor *x) {
    return (trf_onnx_operand){
        .tensor = x, .shape = trf_tensor_shape(x), .built = true, .kind = trf_tensor_kind(x)};
}

/* A condition or a trip count; 0 on failure. */
static double public_number(const trf_call *call, const trf_onnx_value *value, const char *what) {
    const trf_onnx_operand *x = operand(call, value);
    const double *number = trf_tensor_constant(x->tensor);
    if (trf_shape_count(x->shape) != 1)
        trf_call_fail(call, "its %s '%.200s' must be one number", what, value->name);
    else if (!number)
        trf_call_fail(call, "its %s '%.200s' " TRF_ONNX_NOT_PUBLIC ". %s, or export the model %s",
                      what, value->name, trf_call_how_to_publish(call, value),
                      trf_onnx_is(call->node, "If") ? "with both branches and a Where"
                                                    : "with a fixed number of steps");
    return number && !trf_call_failed(call) ? *number : 0;
}

static trf_tensor *build_if(trf_call *call) {
    bool otherwise = public_number(call, call->node->inputs[0], "condition") == 0;
    const trf_onnx_body *branch = &call->node->bodies[otherwise];
    trf_build_nodes(call, branch->first);
    for (size_t i = 0; i < call->node->output_count; i++)
        call->out[i] = *operand(call, branch->results[i]);
    return call->out[0].tensor;
}

/* ---- What Loop and Scan have in common ---- */

typedef struct unrolling {
    trf_call *call;
    const trf_onnx_body *body;
    trf_carried carried; /* their latest values are the call's first outputs */
    size_t stack_count;  /* its other outputs */
    int64_t steps;       /* so far */
    int64_t room;
    trf_tensor **stacked; /* for each step, its part of each stack */
} unrolling;

static unrolling begin(trf_call *call) {
    unrolling u = {call, &call->node->bodies[0], .carried = trf_control_carried(call->node)};
    u.stack_count = call->node->output_count - u.carried.count;
    for (size_t i = 0; i < u.carried.count; i++)
        call->out[i] = *operand(call, u.carried.initial[i]);
    return u;
}

/* Fails unless the build has room for so many more steps. */
static bool can_unroll(const unrolling *u, int64_t steps) {
    int64_t size = trf_build_size(u->call->node);
    for (const trf_onnx_node *node = u->body->first; node; node = node->next)
        size += trf_build_size(node);
    if (steps > u->call->build->nodes_left / size)
        trf_call_fail(u->call,
                      "%" PRId64 " steps would pass the limit of %d unrolled nodes. Run fewer at a "
                      "time, and feed the state back in",
                      u->steps + steps, TRF_ONNX_MAX_UNROLLED);
    return !trf_call_failed(u->call);
}

static bool make_room(unrolling *u) {
    if (u->steps < u->room)
        return true;
    u->room = 2 * u->room + 1;
    trf_tensor **larger =
        trf_arena_alloc(u->call->arena, (size_t)u->room * u->stack_count, sizeof(trf_tensor *));
    for (size_t i = 0; larger && i < (size_t)u->steps * u->stack_count; i++)
        larger[i] = u->stacked[i];
    u->stacked = larger;
    return larger != NULL;
}

/* Builds the body once. The parameters that are not carried have been set. */
static void step(unrolling *u) {
    trf_call *call = u->call;
    if (!can_unroll(u, 1) || !make_room(u))
        return;
    for (size_t i = 0; i < u->carried.count; i++)
        trf_build_bind(call, u->carried.parameters[i], call->out[i]);
    call->build->nodes_left -= trf_build_size(call->node);
    call->build->loops++;
    trf_build_nodes(call, u->body->first);
    call->build->loops--;
    for (size_t i = 0; i < call->node->output_count && !trf_call_failed(call); i++) {
        const trf_onnx_operand *result = operand(call, u->carried.results[i]);
        if (i >= u->carried.count) {
            if (u->steps && !trf_shape_equal(result->shape, call->out[i].shape))
                trf_call_fail(call, "'%.200s' is stacked, but its shape changes between steps",
                              u->carried.results[i]->name);
            u->stacked[(size_t)u->steps * u->stack_count + i - u->carried.count] = result->tensor;
        }
        call->out[i] = *result;
    }
    u->steps++;
}

/* Without a step, only the body's declaration says what one would have given. */
static trf_onnx_operand declared_part(const unrolling *u, size_t output) {
    size_t result = (size_t)(u->carried.results - u->body->results) + output;
    const trf_model_value *declared = &u->body->declared[result];
    trf_onnx_operand part = {.built = true, .kind = declared->kind};
    for (; part.shape.rank < declared->shape.rank; part.shape.rank++)
        part.shape.dims[part.shape.rank] = trf_most(declared->shape.dims[part.shape.rank], 0);
    return part;
}

/* Sets an output to the steps' parts, along a new axis. */
static void stack(const unrolling *u, size_t number, int64_t new_axis, bool backwards) {
    trf_call *call = u->call;
    size_t output = u->carried.count + number;
    trf_onnx_operand part = u->steps ? call->out[output] : declared_part(u, output);
    if (part.shape.rank == TRF_MAX_RANK)
        trf_call_fail(call, "an output's rank is past the limit of %d", TRF_MAX_RANK);
    int axis = trf_call_axis(call, new_axis, part.shape.rank + 1);
    trf_tensor **parts = trf_call_scratch(call, u->steps, sizeof(trf_tensor *));
    if (trf_call_failed(call))
        return;
    trf_shape shape = trf_onnx_with_axis(part.shape, axis, u->steps);
    call->out[output] =
        (trf_onnx_operand){.shape = shape, .built = true, .kind = part.kind, .type = part.type};
    if (!part.tensor)
        return;
    for (int64_t i = 0; i < u->steps; i++)
        parts[backwards ? u->steps - 1 - i : i] = u->stacked[(size_t)i * u->stack_count + number];
    trf_call_yield(call, output, trf_onnx_stack(parts, (size_t)u->steps, axis));
}

static bool refuses_misfit(const trf_onnx_node *node) {
    return !trf_control_fits(node);
}

/* ---- Loop ---- */

/* As in onnxruntime, the body's condition counts even if the node has none to start with. */
static trf_tensor *build_loop(trf_call *call) {
    const trf_onnx_value *trips = call->node->inputs[TRF_LOOP_TRIPS];
    const trf_onnx_value *start = call->node->inputs[TRF_LOOP_CONDITION];
    int64_t most = trips ? trf_onnx_whole(public_number(call, trips, "trip count")) : INT64_MAX;
    bool going = !start || public_number(call, start, "condition") != 0;
    trf_onnx_operand condition =
        start ? *operand(call, start) : operand_of(trf_call_bits(call, true, TRF_SCALAR));
    unrolling u = begin(call);
    while (going && u.steps < most && !trf_call_failed(call)) {
        trf_build_bind(call, u.body->parameters[TRF_LOOP_TRIPS],
                       operand_of(trf_integer(call->graph, u.steps)));
        trf_build_bind(call, u.body->parameters[TRF_LOOP_CONDITION], condition);
        step(&u);
        going = u.steps < most && public_number(call, u.body->results[0], "condition") != 0;
        /* A condition that is only passed on will never end the loop. */
        if (going && trips && operand(call, u.body->results[0])->tensor == condition.tensor)
            going = can_unroll(&u, most - u.steps);
        condition = *operand(call, u.body->results[0]);
    }
    for (size_t i = 0; i < u.stack_count && !trf_call_failed(call); i++)
        stack(&u, i, 0, false);
    return call->out[0].tensor;
}

/* ---- Scan ---- */

/* An attribute with a number for each of `count` inputs or outputs, which are 0 by default. */
static int64_t *read_list(const trf_call *call, const char *name, size_t count) {
    trf_ints list = trf_call_ints(call, TRF_NO_INPUT, name);
    if (list.count && list.count != (int64_t)count)
        trf_call_fail(call, "`%s` needs %zu numbers", name, count);
    return list.count ? list.items : trf_call_scratch(call, (int64_t)count, sizeof(int64_t));
}

/* Makes the axes positive, and gives the length that the inputs from `first` on have along them. */
static int64_t scanned_length(const trf_call *call, size_t first, size_t count, int64_t *axes) {
    int64_t length = 0;
    for (size_t i = 0; i < count && !trf_call_failed(call); i++) {
        trf_shape shape = call->shape[first + i];
        axes[i] = trf_call_axis(call, axes[i], shape.rank);
        if (axes[i] >= 0 && i && shape.dims[axes[i]] != length)
            trf_call_fail(call, "its inputs have different lengths");
        length = axes[i] < 0 ? 0 : shape.dims[axes[i]];
    }
    return length;
}

static trf_tensor *slice_at(trf_tensor *x, trf_shape whole, int axis, int64_t position,
                            trf_shape part) {
    x = trf_broadcast_to(x, whole);
    return trf_reshape(trf_slice(x, axis, position, position + 1, 1), part);
}

static trf_onnx_operand part_at(const trf_call *call, size_t input, int axis, int64_t position) {
    const trf_onnx_operand *whole = trf_call_operand(call, input);
    trf_onnx_operand part = {.built = true, .kind = whole->kind, .type = whole->type};
    for (int i = 0; i < whole->shape.rank; i++)
        if (i != axis)
            part.shape.dims[part.shape.rank++] = whole->shape.dims[i];
    part.tensor = slice_at(whole->tensor, whole->shape, axis, position, part.shape);
    part.mask = whole->mask;
    part.mask.keep = slice_at(whole->mask.keep, whole->shape, axis, position, part.shape);
    part.mask.base = slice_at(whole->mask.base, whole->shape, axis, position, part.shape);
    return part;
}

static trf_tensor *build_scan(trf_call *call) {
    unrolling u = begin(call);
    size_t first = u.carried.count, count = u.body->parameter_count - first;
    int64_t *axes = read_list(call, "scan_input_axes", count);
    const int64_t *backwards = read_list(call, "scan_input_directions", count);
    const int64_t *stack_axes = read_list(call, "scan_output_axes", u.stack_count);
    const int64_t *stack_backwards = read_list(call, "scan_output_directions", u.stack_count);
    int64_t length = scanned_length(call, first, count, axes);
    while (u.steps < length && can_unroll(&u, length - u.steps)) {
        for (size_t i = 0; i < count; i++)
            trf_build_bind(call, u.body->parameters[first + i],
                           part_at(call, first + i, (int)axes[i],
                                   backwards[i] ? length - 1 - u.steps : u.steps));
        step(&u);
    }
    for (size_t i = 0; i < u.stack_count && !trf_call_failed(call); i++)
        stack(&u, i, stack_axes[i], stack_backwards[i]);
    return call->out[0].tensor;
}

const trf_onnx_operator trf_onnx_control_flow[] = {
    {"If", build_if, .inputs = 1, .attributes = "then_branch else_branch",
     .public_inputs = TRF_IN(0), .empty_inputs = TRF_IN_ALL},
    {"Loop", build_loop, .attributes = "body",
     .public_inputs = TRF_IN(TRF_LOOP_TRIPS) | TRF_IN(TRF_LOOP_CONDITION),
     .empty_inputs = TRF_IN_ALL, .refuses = refuses_misfit,
     .refusal = "its inputs do not match its body's"},
    {"Scan", build_scan,
     .attributes = "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
                   "scan_output_directions",
     .empty_inputs = TRF_IN_ALL, .refuses = refuses_misfit,
     .refusal = "it is from before opset 9, or its inputs do not match its body's"},
    {0}};

/* Ports, and values on their way into the ring. Errors give positions, never values. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/order.h"
#include "mpc_ops/fixed/precise.h"
#include "runtime/plan.h"
#include "runtime/rounding_loss.h"

enum { BLOCK = 512 };

static size_t block_at(size_t first, size_t count) {
    return count - first < BLOCK ? count - first : BLOCK;
}

void trf_port_clear(trf_port *port) {
    trf_free_secret(port->data, port->data_bytes);
    port->data = NULL;
    port->ready = false;
}

size_t trf_port_words(const trf_port *port) {
    bool two = port->kind == TRF_PORT_FED_SHARES || port->kind == TRF_PORT_SHARES;
    return (size_t)(port->words ? port->words : port->tensor->count << two);
}

trf_status trf_port_reserve(trf_port *port, trf_error *error) {
    port->data_bytes = 8 * trf_port_words(port);
    if (!port->data)
        port->data = calloc(1, port->data_bytes);
    return port->data ? TRF_OK : trf_fail_memory(error);
}

trf_status trf_port_find(trf_plan *plan, const char *name, enum trf_port_kind kind, size_t count,
                         trf_port **found) {
    static const char *const nouns[] = {[TRF_PORT_FED] = "input",
                                        [TRF_PORT_FED_SHARES] = "shared input",
                                        [TRF_PORT_REVEALED] = "output",
                                        [TRF_PORT_SHARES] = "shared output"};
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    for (size_t i = 0; name && i < plan->ports_a_copy; i++) {
        trf_port *port = *found = &trf_current_ports(plan)[i];
        if (port->kind != kind || strcmp(port->name, name) != 0)
            continue;
        if (!trf_party_is(plan->party, port->parties))
            return trf_fail(error, TRF_ERROR_INPUT, "the %s '%s' is not party %d's", nouns[kind],
                            name, plan->party->number);
        if (count != (size_t)port->tensor->count)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "the %s '%s' has the shape %s, not %zu elements", nouns[kind], name,
                            trf_shape_text(port->tensor->shape).text, count);
        if (kind >= TRF_PORT_REVEALED && !port->ready)
            return trf_fail(error, TRF_ERROR_INPUT, "the %s '%s' needs a successful run first",
                            nouns[kind], name);
        return TRF_OK;
    }
    return trf_fail(error, TRF_ERROR_INPUT, "the plan has no %s named '%s'", nouns[kind],
                    name ? name : "");
}

static trf_plan_value describe(const trf_port *port) {
    bool shared = port->kind == TRF_PORT_FED_SHARES || port->kind == TRF_PORT_SHARES;
    return (trf_plan_value){.size = sizeof(trf_plan_value),
                            .name = port->name,
                            .shape = port->tensor->shape,
                            .kind = port->tensor->kind,
                            .parties = port->parties,
                            .shared = shared,
                            .once = port->kind == TRF_PORT_FED_SHARES && port->tensor->source->once,
                            .fraction_bits = shared ? port->format.frac : 0};
}

trf_status trf_ports_list(trf_plan *plan, const trf_sink *sinks, size_t count) {
    trf_error *error = &plan->party->error;
    const trf_port *ports = plan->ports.items;
    for (size_t i = 0; i < plan->ports.count; i++)
        if (ports[i].kind == TRF_PORT_FED || ports[i].kind == TRF_PORT_FED_SHARES)
            (void)TRF_PUSH(error, plan->inputs, describe(&ports[i]));
    /* An output's port has the very string that its sink has. */
    for (const trf_sink *sink = sinks; sink < sinks + count; sink++)
        for (size_t i = 0; sink->name && i < plan->ports.count; i++)
            if (ports[i].name == sink->name)
                (void)TRF_PUSH(error, plan->outputs, describe(&ports[i]));
    return error->status;
}

const trf_plan_value *trf_plan_input(const trf_plan *plan, size_t index) {
    return plan && index < plan->inputs.count ? &plan->inputs.items[index] : NULL;
}

const trf_plan_value *trf_plan_output(const trf_plan *plan, size_t index) {
    return plan && index < plan->outputs.count ? &plan->outputs.items[index] : NULL;
}

/* ---- In ---- */

/* The weight or input from which an owner computes x. */
static const trf_tensor *root_of(const trf_tensor *x) {
    while (!x->source && x->input_count)
        x = x->inputs[x->inputs[0]->values && x->input_count > 1];
    return x;
}

static trf_status refuse_value(const trf_port *port, size_t position, double value,
                               trf_error *error) {
    const trf_tensor *x = port->tensor, *root = root_of(x);
    const char *name = trf_tensor_name(root);
    if (x->op->flags & TRF_OWNER_SIDE && x->op->evaluate && x->count == x->inputs[0]->count &&
        x->inputs[0]->kind != TRF_INTEGER && isnan(value))
        return trf_fail(error, TRF_ERROR_RANGE, "'%s': row %zu fails %s", name,
                        position / (size_t)x->shape.dims[x->shape.rank - 1], x->op->name);
    if (x->op->flags & TRF_OWNER_SIDE && x->kind != TRF_REAL)
        return trf_fail(error, TRF_ERROR_RANGE,
                        "'%s': index number %zu is outside the rows that it chooses from", name,
                        position / (size_t)(x->count / x->inputs[0]->count));
    trf_shape index = x->shape;
    for (int64_t i = index.rank - 1, rest = (int64_t)position; i >= 0; rest /= x->shape.dims[i--])
        index.dims[i] = rest % x->shape.dims[i];
    char problem[96] = "is not a whole number";
    if (!isfinite(value))
        (void)snprintf(problem, sizeof problem, "is %s", isnan(value) ? "NaN" : "infinite");
    else if (x->kind == TRF_BIT)
        (void)snprintf(problem, sizeof problem, "is neither 0 nor 1");
    else if (x->calibrated.given)
        (void)snprintf(problem, sizeof problem, "is too large for its format: calibrate again");
    else if (fabs(value) > ldexp(1, port->format.range))
        (void)snprintf(problem, sizeof problem, "is too large: the limit at this precision is 2^%d",
                       port->format.range);
    /* A constant may be larger than a secret, and may be infinite where it masks. */
    bool may_be_constant = root->secret && root->source && !x->calibrated.given &&
                           root->source->kind == TRF_SOURCE_WEIGHT &&
                           fabs(value) > ldexp(1, port->format.range);
    return trf_fail(error, TRF_ERROR_RANGE, "'%s'%s%s: the value at %s %s%s", name,
                    root == x ? "" : " after ", root == x ? "" : x->op->name,
                    trf_shape_text(index).text, problem,
                    may_be_constant ? "; if it is no secret, make it public (--public)" : "");
}

static trf_status check_values(const trf_port *port, const double *values, size_t first,
                               size_t count, trf_error *error) {
    trf_kind kind = port->tensor->kind;
    double high = kind == TRF_BIT ? 1 : ldexp(1, port->format.range),
           low = kind == TRF_BIT ? 0 : -high;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= low && values[i] <= high) ||
            (kind != TRF_REAL && values[i] != (double)(int64_t)values[i]))
            return refuse_value(port, first + i, values[i], error);
    return TRF_OK;
}

bool trf_port_enters_at_setup(const trf_port *port) {
    return port->tensor->source ? port->tensor->source->once : !port->tensor->per_run;
}

static trf_status check_weight(const trf_port *port, trf_extent sizes, trf_error *error) {
    const trf_tensor *x = port->tensor, *root = root_of(x);
    const char *loss = trf_loss_of_weight(port, sizes);
    if (!loss)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_RANGE, "'%s'%s%s: %s", trf_tensor_name(root),
                    root == x ? "" : " after ", root == x ? "" : x->op->name, loss);
}

static int64_t nearest(double x) {
    return (int64_t)(x + copysign(0.5, x));
}

/* The values in the port's format or, for the `rest`, what that leaves over of them. */
static void encode(const trf_port *port, bool rest, const double *values, size_t count,
                   uint64_t *words) {
    int frac = port->format.frac;
    double scale = ldexp(1, frac);
    double finer = ldexp(1, trf_rest_frac(frac, trf_port_enters_at_setup(port)) - frac);
    for (size_t i = 0; !rest && i < count; i++)
        words[i] = (uint64_t)nearest(values[i] * scale);
    for (size_t i = 0; rest && i < count; i++)
        words[i] =
            (uint64_t)nearest((values[i] * scale - (double)nearest(values[i] * scale)) * finer);
}

trf_status trf_feed(trf_plan *plan, const char *name, trf_dtype dtype, const void *data,
                    size_t count) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_FED, count, &port));
    trf_error *error = &plan->party->error;
    port->ready = false;
    if (!trf_dtype_size(dtype) || !data)
        return trf_fail(error, TRF_ERROR_INPUT, "the input '%s' needs values and their type", name);
    TRF_TRY(trf_port_reserve(port, error));
    trf_load_doubles(dtype, data, 0, count, port->data);
    TRF_TRY(check_values(port, port->data, 0, count, error));
    trf_extent sizes = {0};
    trf_extent_add(&sizes, port, port->data, count);
    port->warning = trf_loss_of_input(port, sizes);
    port->ready = true;
    return TRF_OK;
}

const char *trf_input_warning(const trf_plan *plan, const char *name) {
    for (size_t i = 0; plan && name && i < plan->ports_a_copy; i++) {
        const trf_port *port = &trf_current_ports(plan)[i];
        if (port->kind == TRF_PORT_FED && port->ready && !strcmp(port->name, name))
            return port->warning;
    }
    return NULL;
}

trf_status trf_feed_shares(trf_plan *plan, const char *name, const uint64_t *first,
                           const uint64_t *second, size_t count) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_FED_SHARES, count, &port));
    trf_error *error = &plan->party->error;
    if (!first || !second)
        return trf_fail(error, TRF_ERROR_INPUT, "the shared input '%s' needs both shares", name);
    if (plan->set_up && port->tensor->source->once)
        return trf_fail(error, TRF_ERROR_INPUT, "the shared input '%s' is fixed by the setup",
                        name);
    TRF_TRY(trf_port_reserve(port, error));
    memcpy(port->data, first, count * 8);
    memcpy((uint64_t *)port->data + count, second, count * 8);
    port->ready = true;
    return TRF_OK;
}

static trf_status not_fed(const trf_port *port, trf_error *error) {
    return trf_fail(error, TRF_ERROR_INPUT, "the input '%s' has not been fed", port->name);
}

typedef struct owner_work {
    trf_plan *plan;
    trf_port *port;
} owner_work;

trf_status trf_port_supply(const trf_plan *plan, const trf_tensor *source, double *values,
                           trf_error *error) {
    const trf_port *port = trf_current_ports(plan);
    while (port->tensor != source)
        port++;
    if (!port->ready)
        return not_fed(port, error);
    memcpy(values, port->data, port->data_bytes);
    return TRF_OK;
}

static trf_status supply(void *user, const trf_tensor *source, double *values, trf_error *error) {
    return trf_port_supply(((owner_work *)user)->plan, source, values, error);
}

static trf_status take_result(void *user, const trf_tensor *tensor, const double *values,
                              trf_error *error) {
    trf_port *port = ((owner_work *)user)->port;
    if (tensor != trf_stand_in(port->tensor, TRF_TO_EVALUATE))
        return TRF_OK;
    TRF_TRY(check_values(port, values, 0, (size_t)tensor->count, error));
    if (trf_port_enters_at_setup(port)) {
        trf_extent sizes = {0};
        trf_extent_add(&sizes, port, values, (size_t)tensor->count);
        TRF_TRY(check_weight(port, sizes, error));
    }
    TRF_TRY(trf_port_reserve(port, error));
    memcpy(port->data, values, port->data_bytes);
    return TRF_OK;
}

static trf_status compute(trf_plan *plan, trf_port *port) {
    trf_evaluator evaluator = {supply, take_result, &(owner_work){plan, port}};
    trf_tensor *root = plan->graph->tensors.items[port->tensor->id];
    return trf_evaluate(&root, 1, &evaluator, &plan->party->error);
}

trf_status trf_ports_prepare(trf_plan *plan, bool setup, uint64_t *tag) {
    trf_error *error = &plan->party->error;
    for (size_t i = 0; i < plan->ports_a_copy; i++) {
        trf_port *port = &trf_current_ports(plan)[i];
        const trf_source *source = port->tensor->source;
        if (!port->used || trf_port_enters_at_setup(port) != setup ||
            !trf_party_is(plan->party, port->parties))
            continue;
        if (port->kind != TRF_PORT_KNOWN && !port->ready)
            return not_fed(port, error);
        if (port->kind == TRF_PORT_KNOWN && source && !source->data)
            return trf_fail(error, TRF_ERROR_INPUT, "the weight '%s' has no values at its owner",
                            source->name);
        /* Secret weights are computed one at a time, as they are loaded. */
        if (!source && (!setup || !port->tensor->secret))
            TRF_TRY(compute(plan, port));
        if (!port->tensor->secret && port->data)
            *tag = trf_fingerprint(*tag, port->data, port->data_bytes);
        else if (!port->tensor->secret && source)
            *tag = trf_fingerprint(*tag, source->data,
                                   (size_t)port->tensor->count * trf_dtype_size(source->dtype));
    }
    return TRF_OK;
}

static trf_status load_weight(const trf_port *port, bool rest, uint64_t *words, trf_error *error) {
    const trf_source *source = port->tensor->source;
    size_t count = (size_t)port->tensor->count;
    double values[BLOCK];
    trf_extent sizes = {0};
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t block = block_at(first, count);
        trf_load_doubles(source->dtype, source->data, first, block, values);
        TRF_TRY(check_values(port, values, first, block, error));
        trf_extent_add(&sizes, port, values, block);
        encode(port, rest, values, block, words + first);
    }
    return check_weight(port, sizes, error);
}

trf_status trf_port_load(trf_plan *plan, uint64_t slot, uint64_t *words) {
    trf_port *port = &plan->ports.items[slot / 3];
    size_t count = (size_t)port->tensor->count;
    if (port->kind == TRF_PORT_FED_SHARES) {
        size_t share = (size_t)trf_share_of_slot(plan->party, true, (int)(slot % 3));
        memcpy(words, (uint64_t *)port->data + share * count, count * 8);
        return TRF_OK;
    }
    bool rest = slot % 3 == 1;
    if (port->kind == TRF_PORT_KNOWN && port->tensor->source)
        return load_weight(port, rest, words, &plan->party->error);
    if (!port->data)
        TRF_TRY(compute(plan, port));
    encode(port, rest, port->data, count, words);
    if (trf_port_enters_at_setup(port))
        trf_port_clear(port);
    return TRF_OK;
}

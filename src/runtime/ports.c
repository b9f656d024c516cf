/* A plan's ports: their memory, finding one by name, and listing them. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/plan.h"

bool trf_port_is_fed(const trf_port *port) {
    return port->kind == TRF_PORT_FED || port->kind == TRF_PORT_FED_SHARES ||
           port->kind == TRF_PORT_FED_HALF;
}

bool trf_port_is_result(const trf_port *port) {
    return !trf_port_is_fed(port) && port->kind != TRF_PORT_KNOWN;
}

bool trf_port_enters_at_setup(const trf_port *port) {
    return port->tensor->source ? port->tensor->source->once : !port->tensor->per_run;
}

void trf_port_clear(trf_port *port) {
    trf_free_secret(port->data, port->data_bytes);
    port->data = NULL;
    port->ready = false;
}

size_t trf_port_words(const trf_port *port) {
    bool two = port->kind == TRF_PORT_FED_SHARES || port->kind == TRF_PORT_SHARES ||
               (port->kind == TRF_PORT_FED_HALF && port->tensor->source->with_rest);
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
                                        [TRF_PORT_FED_HALF] = "client's input",
                                        [TRF_PORT_HALF] = "client's output",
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
        if (trf_port_is_result(port) && !port->ready)
            return trf_fail(error, TRF_ERROR_INPUT, "the %s '%s' needs a successful run first",
                            nouns[kind], name);
        return TRF_OK;
    }
    return trf_fail(error, TRF_ERROR_INPUT, "the plan has no %s named '%s'", nouns[kind],
                    name ? name : "");
}

static trf_plan_value describe(const trf_port *port) {
    bool shared = port->kind == TRF_PORT_FED_SHARES || port->kind == TRF_PORT_SHARES;
    bool halves = port->kind == TRF_PORT_FED_HALF || port->kind == TRF_PORT_HALF;
    return (trf_plan_value){.size = sizeof(trf_plan_value),
                            .name = port->name,
                            .shape = port->tensor->shape,
                            .kind = port->tensor->kind,
                            .parties = port->parties,
                            .shared = shared,
                            .once = port->kind == TRF_PORT_FED_SHARES && port->tensor->source->once,
                            .fraction_bits = shared || halves ? port->format.frac : 0};
}

trf_status trf_ports_list(trf_plan *plan, const trf_sink *sinks, size_t count) {
    trf_error *error = &plan->party->error;
    const trf_port *ports = plan->ports.items;
    for (size_t i = 0; i < plan->ports.count; i++)
        if (trf_port_is_fed(&ports[i]))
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

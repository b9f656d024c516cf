#include "runtime/halves.h"

#include <string.h>

#include "base/error.h"
#include "runtime/plan.h"

trf_status trf_feed_half(trf_plan *plan, const char *name, const uint64_t *words,
                         const uint64_t *rest, size_t count) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_FED_HALF, count, &port));
    trf_error *error = &plan->party->error;
    bool with_rest = port->tensor->source->with_rest;
    port->ready = false;
    if (!words || with_rest != (rest != NULL))
        return trf_fail(error, TRF_ERROR_INPUT, "the client's input '%s' needs words and %s rest",
                        name, with_rest ? "their" : "no");
    TRF_TRY(trf_port_reserve(port, error));
    memcpy(port->data, words, count * 8);
    if (rest)
        memcpy((uint64_t *)port->data + count, rest, count * 8);
    port->ready = true;
    return TRF_OK;
}

trf_status trf_read_half(trf_plan *plan, const char *name, uint64_t *words, size_t count,
                         int *fraction_bits) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_HALF, count, &port));
    if (!words)
        return trf_fail(&plan->party->error, TRF_ERROR_INPUT,
                        "the client's output '%s' needs a place", name);
    memcpy(words, port->results[0], count * 8);
    if (fraction_bits)
        *fraction_bits = port->format.frac;
    return TRF_OK;
}

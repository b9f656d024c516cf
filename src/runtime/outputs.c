/* Values on their way out of the ring. Errors never give values. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "runtime/plan.h"

enum { BLOCK = 512 };

trf_status trf_port_target(trf_plan *plan, uint64_t slot, const uint64_t *address,
                           uint64_t **words) {
    trf_port *port = &plan->ports.items[slot / 3];
    int share = trf_share_of_slot(plan->party, port->kind == TRF_PORT_SHARES, (int)(slot % 3));
    *words = NULL;
    if (port->words || !plan->party->device->host_visible) {
        TRF_TRY(trf_port_reserve(port, &plan->party->error));
        address = *words = (uint64_t *)port->data + share * port->tensor->count;
    }
    port->results[share] = address;
    return TRF_OK;
}

trf_status trf_ports_check(trf_plan *plan) {
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        if (port->kind != TRF_PORT_CHECK || !port->data || !*(uint64_t *)port->data)
            continue;
        const trf_tensor *x = plan->party->culprit = port->tensor;
        char problem[64];
        (void)snprintf(problem, sizeof problem, "overflows its range of 2^%d", port->format.range);
        return trf_fail(&plan->party->error, TRF_ERROR_RANGE, "%s%s%s (node %d, shape %s) %s",
                        trf_tensor_layer(x), x->layer ? ": " : "", x->op->name, (int)x->id,
                        trf_shape_text(x->shape).text, port->name ? port->name : problem);
    }
    return TRF_OK;
}

static bool is_alarmed(const trf_plan *plan) {
    const trf_port *ports = trf_current_ports(plan);
    for (size_t i = plan->ports_a_copy; i-- > 0;)
        if (ports[i].kind == TRF_PORT_ALARM)
            return *ports[i].results[0];
    return false;
}

trf_status trf_read(trf_plan *plan, const char *name, trf_dtype dtype, void *data, size_t count) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_REVEALED, count, &port));
    trf_error *error = &plan->party->error;
    if (!trf_dtype_size(dtype) || !data)
        return trf_fail(error, TRF_ERROR_INPUT, "the output '%s' needs a place and a type", name);
    const uint64_t *words = port->results[0];
    int unknown = port->bits == 1 ? 0 : 64 - port->bits;
    double unit = ldexp(1, -port->format.frac), most = ldexp(1.01, port->format.range) + 8 * unit;
    /* The peers can time this party, so a failure takes the same steps, and stores zeros. */
    bool inside = !(port->guarded && is_alarmed(plan));
    for (size_t i = 0; i < count; i++)
        inside &= fabs((double)((int64_t)(words[i] << unknown) >> unknown) * unit) <= most;
    uint64_t kept = inside ? UINT64_MAX : 0;
    double values[BLOCK];
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t block = count - first < BLOCK ? count - first : BLOCK;
        for (size_t i = 0; i < block; i++)
            values[i] = (double)((int64_t)((words[first + i] & kept) << unknown) >> unknown) * unit;
        trf_store_doubles(dtype, data, first, block, values);
    }
    if (inside)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_RANGE,
                    "the output '%s' is not a result: some node left its range, and "
                    "plaintext mode will say which",
                    name);
}

trf_status trf_read_shares(trf_plan *plan, const char *name, uint64_t *first, uint64_t *second,
                           size_t count, int *fraction_bits) {
    trf_port *port;
    TRF_TRY(trf_port_find(plan, name, TRF_PORT_SHARES, count, &port));
    if (!first || !second)
        return trf_fail(&plan->party->error, TRF_ERROR_INPUT,
                        "the shared output '%s' needs two places", name);
    memcpy(first, port->results[0], count * 8);
    if (plan->party->plain)
        memset(second, 0, count * 8);
    else
        memcpy(second, port->results[1], count * 8);
    if (fraction_bits)
        *fraction_bits = port->format.frac;
    return TRF_OK;
}

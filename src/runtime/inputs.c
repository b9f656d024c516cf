/* Feeding a plan's inputs. */
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "runtime/encode.h"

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
    TRF_TRY(trf_check_values(port, port->data, 0, count, error));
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

trf_status trf_port_require_fed(const trf_port *port, trf_error *error) {
    if (port->ready)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT, "the input '%s' has not been fed", port->name);
}

trf_status trf_port_supply(const trf_plan *plan, const trf_tensor *source, double *values,
                           trf_error *error) {
    const trf_port *port = trf_current_ports(plan);
    while (port->tensor != source)
        port++;
    TRF_TRY(trf_port_require_fed(port, error));
    memcpy(values, port->data, port->data_bytes);
    return TRF_OK;
}

/* What an owner computes from its own weights and inputs, in floating point, before it shares. */
#include <string.h>

#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/order.h"
#include "runtime/encode.h"

typedef struct owner_work {
    trf_plan *plan;
    trf_port *port;
} owner_work;

static trf_status supply(void *user, const trf_tensor *source, double *values, trf_error *error) {
    return trf_port_supply(((owner_work *)user)->plan, source, values, error);
}

static trf_status take_result(void *user, const trf_tensor *tensor, const double *values,
                              trf_error *error) {
    trf_port *port = ((owner_work *)user)->port;
    if (tensor != trf_stand_in(port->tensor, TRF_TO_EVALUATE))
        return TRF_OK;
    TRF_TRY(trf_check_values(port, values, 0, (size_t)tensor->count, error));
    if (trf_port_enters_at_setup(port)) {
        trf_extent sizes = {0};
        trf_extent_add(&sizes, port, values, (size_t)tensor->count);
        TRF_TRY(trf_check_weight(port, sizes, error));
    }
    TRF_TRY(trf_port_reserve(port, error));
    memcpy(port->data, values, port->data_bytes);
    return TRF_OK;
}

trf_status trf_port_compute(trf_plan *plan, trf_port *port) {
    trf_evaluator evaluator = {supply, take_result, &(owner_work){plan, port}};
    trf_tensor *root = plan->graph->tensors.items[port->tensor->id];
    return trf_evaluate(&root, 1, &evaluator, &plan->party->error);
}

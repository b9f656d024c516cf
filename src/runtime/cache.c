#include "runtime/cache.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "mpc_ops/ops.h"

trf_status trf_cache_find(trf_plan *plan, const trf_tensor *x, trf_stored_parameter **cache) {
    const trf_stored_parameter wanted = {
        .name = (char *)x->source->name, .shape = x->shape, .secret = true};
    *cache = trf_store_find(&plan->caches, wanted.name);
    return *cache ? TRF_OK : trf_store_add(plan->party, &plan->caches, &wanted, cache);
}

/* Zeros at all three parties are shares of zeros. */
trf_status trf_caches_clear(trf_plan *plan) {
    for (size_t i = 0; i < plan->caches.count; i++) {
        trf_stored_parameter *cache = plan->caches.items[i];
        uint64_t *zeros = calloc((size_t)trf_shape_count(cache->shape), 2 * sizeof *zeros);
        if (!zeros)
            return trf_fail_memory(&plan->party->error);
        trf_status status = trf_store_write(plan->party, cache, zeros);
        free(zeros);
        TRF_TRY(status);
    }
    return TRF_OK;
}

static const trf_port *shared_output(const trf_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        if (port->kind == TRF_PORT_SHARES && strcmp(port->name, name) == 0)
            return port;
    }
    return NULL;
}

trf_status trf_cache_write(trf_plan *plan, const char *name, int axis, int64_t first,
                           trf_plan *from) {
    trf_party *party = plan->party;
    const trf_stored_parameter *cache = trf_store_find(&plan->caches, name);
    const trf_port *port = shared_output(from, name);
    if (!cache) /* no result of the plan follows from it */
        return TRF_OK;
    assert(port && port->ready && port->format.frac == party->options.precision);
    const trf_lines all = trf_lines_of(cache->shape, axis);
    const int64_t length = port->tensor->count / all.outer;
    assert(first * all.inner + length <= all.size * all.inner);
    for (int64_t share = 0; share < (party->plain ? 1 : 2); share++)
        for (int64_t line = 0; line < all.outer; line++) {
            int64_t place = ((share * all.outer + line) * all.size + first) * all.inner;
            TRF_TRY(party->device->ops->upload(party->device, cache->words + place,
                                               port->results[share] + line * length,
                                               (size_t)length * sizeof(uint64_t), &party->error));
        }
    return party->device->ops->wait(party->device, &party->error);
}

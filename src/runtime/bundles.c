#include "runtime/bundles.h"

#include <string.h>

#include "plan/wire_order.h"

static int64_t end_of_slice(const trf_layout *layout, const trf_step *bundle, int64_t first,
                            int64_t slice) {
    int64_t elements = trf_step_elements(layout, bundle);
    return slice && first + slice < elements ? first + slice : elements;
}

/* The strips of a bundle of one message lie together, and count as one. */
static size_t strips_of(const trf_step *bundle, int64_t elements) {
    return bundle->count == 1 ? 1
                              : bundle->count * (size_t)((elements + TRF_STRIP - 1) / TRF_STRIP);
}

trf_status trf_bundles_open(trf_bundles *bundles, const trf_layout *layout, const trf_step *steps,
                            size_t count, int64_t slice, trf_arena *arena) {
    *bundles = (trf_bundles){.steps = steps, .count = count};
    if (!count)
        return TRF_OK;
    trf_exchange *exchange = &bundles->exchange;
    size_t strips = 0;
    for (const trf_step *bundle = steps; bundle < steps + count; bundle++) {
        exchange->count += bundle->count;
        strips += strips_of(bundle, end_of_slice(layout, bundle, 0, slice));
    }
    exchange->sends = trf_step_sends(layout, steps);
    memcpy(exchange->expected, steps->expected, sizeof steps->expected);
    exchange->passages = trf_arena_alloc(arena, exchange->count, sizeof(trf_passage));
    exchange->strips = trf_arena_alloc(arena, strips, sizeof(trf_piece));
    return exchange->passages && exchange->strips ? TRF_OK : TRF_ERROR_MEMORY;
}

void trf_bundles_aim(trf_bundles *bundles, const trf_binding *binding, int64_t first,
                     int64_t slice) {
    const trf_layout *layout = binding->layout;
    trf_passage *passage = bundles->exchange.passages;
    for (const trf_step *bundle = bundles->steps; bundle < bundles->steps + bundles->count;
         bundle++)
        for (size_t i = 0; i < bundle->count; i++) {
            trf_vec v = trf_step_nodes(layout, bundle)[i];
            const trf_node *node = trf_node_of(layout->circuit, v);
            int peer = node->sender == layout->party ? __builtin_ctz(node->holders) : node->sender;
            trf_span span =
                trf_bind_message(binding, v, first, end_of_slice(layout, bundle, first, slice));
            size_t strip = TRF_STRIP / 8 * (size_t)trf_message_bits(layout->circuit, node);
            *passage++ = (trf_passage){{peer, span.data, span.bytes},
                                       bundle->count == 1 ? span.bytes : strip,
                                       i + 1 == bundle->count};
        }
}

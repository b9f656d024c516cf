#include "runtime/bundles.h"

#include <string.h>

#include "plan/wire_order.h"

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t end_of_slice(const trf_layout *layout, const trf_step *bundle, int64_t first,
                            int64_t slice) {
    int64_t elements = trf_step_elements(layout, bundle);
    return slice ? least(first + slice, elements) : elements;
}

/* The strips of a bundle of one message lie together. */
static int64_t elements_a_piece(const trf_layout *layout, const trf_step *bundle) {
    return bundle->count == 1 ? trf_step_elements(layout, bundle) : TRF_STRIP;
}

trf_status trf_bundles_open(trf_bundles *bundles, const trf_layout *layout, const trf_step *steps,
                            size_t count, int64_t slice, trf_arena *arena) {
    *bundles = (trf_bundles){.steps = steps, .count = count};
    if (!count)
        return TRF_OK;
    size_t pieces = 0;
    for (const trf_step *bundle = steps; bundle < steps + count; bundle++) {
        int64_t each = elements_a_piece(layout, bundle);
        pieces +=
            bundle->count * (size_t)((end_of_slice(layout, bundle, 0, slice) + each - 1) / each);
    }
    memcpy(bundles->exchange.expected, steps->expected, sizeof steps->expected);
    bundles->exchange.pieces = trf_arena_alloc(arena, 2 * pieces, sizeof(trf_piece));
    return bundles->exchange.pieces ? TRF_OK : TRF_ERROR_MEMORY;
}

/* Returns the end of the pieces that it has written. */
static trf_piece *list_pieces(const trf_binding *binding, const trf_step *bundle, int64_t first,
                              int64_t end, trf_piece *piece) {
    const trf_layout *layout = binding->layout;
    const trf_vec *messages = trf_step_nodes(layout, bundle);
    const trf_node *node = trf_node_of(layout->circuit, messages[0]);
    int peer = node->sender == layout->party ? __builtin_ctz(node->holders) : node->sender;
    int64_t each = elements_a_piece(layout, bundle);
    for (int64_t start = first; start < end; start += each)
        for (size_t i = 0; i < bundle->count; i++) {
            trf_span span = trf_bind_message(binding, messages[i], start, least(start + each, end));
            *piece++ = (trf_piece){peer, span.data, span.bytes};
        }
    return piece;
}

void trf_bundles_aim(trf_bundles *bundles, const trf_binding *binding, int64_t first,
                     int64_t slice) {
    trf_exchange *exchange = &bundles->exchange;
    trf_piece *end = exchange->pieces;
    for (const trf_step *bundle = bundles->steps; bundle < bundles->steps + bundles->count;
         bundle++)
        end = list_pieces(binding, bundle, first,
                          end_of_slice(binding->layout, bundle, first, slice), end);
    size_t pieces = (size_t)(end - exchange->pieces);
    bool sends = trf_step_sends(binding->layout, bundles->steps);
    exchange->sends = sends ? pieces : 0;
    exchange->receives = sends ? 0 : pieces;
}

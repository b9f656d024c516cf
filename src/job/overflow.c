#include "job/overflow.h"

#include "base/error.h"
#include "graph/node.h"
#include "job/text.h"
#include "runtime/party.h"
#include "trefoil/ops.h"

/* Stored checkpoints have this parameter, and in the oldest and in those of workers it is a count.
 */
#define PARAMETER "train:overflows"
#define OUTPUT "#overflowed"
#define EARLIER "#overflowed earlier"
#define COUNT "#overflows"

trf_tensor *trf_overflow_recall(trf_graph *graph) {
    trf_graph_layer(graph, "guard");
    trf_tensor *so_far = trf_parameter(graph, PARAMETER, TRF_SHAPE(1),
                                       TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .frozen = true));
    trf_overflow_if(trf_cast(so_far, TRF_BIT));
    return so_far;
}

trf_tensor *trf_overflow_keep(trf_graph *graph) {
    trf_tensor *so_far = trf_overflow_recall(graph), *bit = trf_overflowed(graph);
    trf_assign(so_far, trf_cast(bit, TRF_REAL));
    return bit;
}

trf_status trf_overflow_store(trf_party *party, const uint64_t count[2]) {
    trf_stored_parameter *so_far = trf_store_find(&party->store, PARAMETER);
    const uint64_t words[2] = {count[0] << so_far->frac, count[1] << so_far->frac};
    return trf_store_write(party, so_far, words);
}

bool trf_overflow_carried(const trf_share_reader *reader) {
    return reader && trf_share_reader_overflow(reader, NULL, NULL);
}

/* A bit is named after its sharing's id too, since a party keeps what is fed once by its name. */
static const char *input_name(const char *name, const trf_share_reader *reader, trf_arena *arena) {
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    return trf_text(arena, "%s" OUTPUT "#%s", name,
                    trf_hex(arena, sharing->id, sizeof sharing->id));
}

void trf_overflow_inherit(trf_graph *graph, const char *name, const trf_share_reader *reader) {
    if (trf_overflow_carried(reader))
        trf_overflow_if(trf_input_shared(graph, input_name(name, reader, &graph->arena),
                                         TRF_SHAPE(1), TRF_BIT, 0, true));
}

trf_status trf_overflow_feed(trf_plan *plan, const char *name, const trf_share_reader *reader,
                             trf_arena *arena) {
    uint64_t first, second;
    if (!reader || !trf_share_reader_overflow(reader, &first, &second))
        return TRF_OK;
    return trf_feed_shares(plan, input_name(name, reader, arena), &first, &second, 1);
}

static trf_tensor *any_counted(trf_graph *graph) {
    trf_graph_layer(graph, "guard");
    trf_tensor *count = trf_input_shared(graph, COUNT, TRF_SHAPE(1), TRF_INTEGER, 0, false);
    return trf_greater(count, trf_integer(graph, 0));
}

void trf_overflow_tally_build(trf_graph *graph) {
    trf_overflow_hand_out(any_counted(graph));
}

void trf_overflow_if_any(trf_graph *graph) {
    trf_overflow_if(any_counted(graph));
}

trf_status trf_overflow_tally_add(uint64_t count[2], trf_plan *batch) {
    uint64_t bit[2];
    TRF_TRY(trf_overflow_read(batch, bit));
    count[0] += bit[0];
    count[1] += bit[1];
    return TRF_OK;
}

trf_status trf_overflow_tally_feed(const uint64_t count[2], trf_plan *tally) {
    return trf_feed_shares(tally, COUNT, &count[0], &count[1], 1);
}

void trf_overflow_relay(trf_graph *graph) {
    trf_graph_layer(graph, "guard");
    trf_overflow_if(trf_input_shared(graph, EARLIER, TRF_SHAPE(1), TRF_BIT, 0, false));
    trf_overflow_hand_out(trf_overflowed(graph));
}

trf_status trf_overflow_relay_feed(trf_plan *plan, const uint64_t bit[2]) {
    return trf_feed_shares(plan, EARLIER, &bit[0], &bit[1], 1);
}

void trf_overflow_hand_out(trf_tensor *bit) {
    trf_output_shared(bit, OUTPUT);
}

trf_status trf_overflow_read(trf_plan *plan, uint64_t bit[2]) {
    return trf_read_shares(plan, OUTPUT, &bit[0], &bit[1], 1, NULL);
}

trf_status trf_overflow_write(trf_plan *plan, trf_share_writer *writer, trf_error *error) {
    uint64_t bit[2];
    TRF_TRY(trf_overflow_read(plan, bit));
    return trf_share_writer_write(writer, &bit[0], &bit[1], 1, error);
}

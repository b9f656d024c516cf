#include "cli/overflow.h"

#include "trefoil/ops.h"

/* Stored checkpoints have this parameter, and in the oldest it is a count. */
#define PARAMETER "train:overflows"
#define OUTPUT "#overflowed"
#define COUNT "#overflows"

trf_tensor *cli_overflow_keep(trf_graph *graph) {
    trf_graph_layer(graph, "guard");
    trf_tensor *so_far = trf_parameter(graph, PARAMETER, TRF_SHAPE(1),
                                       TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .frozen = true));
    trf_overflow_if(trf_cast(so_far, TRF_BIT));
    trf_tensor *bit = trf_overflowed(graph);
    trf_assign(so_far, trf_cast(bit, TRF_REAL));
    return bit;
}

bool cli_overflow_carried(const trf_share_reader *reader) {
    return reader && trf_share_reader_overflow(reader, NULL, NULL);
}

static const char *input_name(const char *name) {
    return cli_format("%s" OUTPUT, name);
}

void cli_overflow_inherit(trf_graph *graph, const char *name, const trf_share_reader *reader) {
    if (cli_overflow_carried(reader))
        trf_overflow_if(trf_input_shared(graph, input_name(name), TRF_SHAPE(1), TRF_BIT, 0, true));
}

trf_status cli_overflow_feed(trf_plan *plan, const char *name, const trf_share_reader *reader) {
    uint64_t *words = cli_alloc(2, sizeof *words);
    if (!reader || !trf_share_reader_overflow(reader, &words[0], &words[1]))
        return TRF_OK;
    return trf_feed_shares(plan, input_name(name), &words[0], &words[1], 1);
}

trf_status cli_overflow_tally_open(cli_party *self, cli_overflow_tally *tally) {
    trf_graph *graph;
    CLI_TRY(CLI_KEEP(graph = trf_graph_new(), trf_graph_free, self->error));
    trf_graph_layer(graph, "guard");
    trf_tensor *count = trf_input_shared(graph, COUNT, TRF_SHAPE(1), TRF_INTEGER, 0, false);
    cli_overflow_hand_out(trf_greater(count, trf_integer(graph, 0)));
    tally->count = cli_alloc(4, sizeof *tally->count); /* with room for a batch's bit */
    return cli_compile(self, graph, &tally->plan);
}

trf_status cli_overflow_tally_add(cli_overflow_tally *tally, trf_plan *batch) {
    uint64_t *bit = tally->count + 2;
    CLI_TRY(trf_read_shares(batch, OUTPUT, &bit[0], &bit[1], 1, NULL));
    tally->count[0] += bit[0];
    tally->count[1] += bit[1];
    return TRF_OK;
}

trf_status cli_overflow_tally_run(cli_overflow_tally *tally, cli_meter *meter) {
    CLI_TRY(trf_feed_shares(tally->plan, COUNT, &tally->count[0], &tally->count[1], 1));
    return cli_run(meter, tally->plan);
}

void cli_overflow_hand_out(trf_tensor *bit) {
    trf_output_shared(bit, OUTPUT);
}

trf_status cli_overflow_write(trf_plan *plan, trf_share_writer *writer, trf_error *error) {
    uint64_t *words = cli_alloc(2, sizeof *words);
    CLI_TRY(trf_read_shares(plan, OUTPUT, &words[0], &words[1], 1, NULL));
    return trf_share_writer_write(writer, &words[0], &words[1], 1, error);
}

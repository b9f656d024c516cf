/* The guard's bit beyond one run: through a job's batches or steps, and into and out of sharings.
 * Errors stick to the graph. */
#ifndef TRF_CLI_OVERFLOW_H
#define TRF_CLI_OVERFLOW_H

#include "cli/report.h"
#include "cli/sharing.h"
#include "trefoil/plan.h"

/* Ties the graph to the party's one bit for the job: once a run of any such graph has overflowed,
 * all later ones count as that too. It gives the bit as it stands after this run. */
trf_tensor *cli_overflow_keep(trf_graph *graph);

/* Whether a sharing, which may be NULL, carries the bit of the job that wrote it. */
bool cli_overflow_carried(const trf_share_reader *reader);

/* If it does, these pass the bit on to each run: one adds it to the graph, and the other feeds it
 * before the setup. `name` tells the sharing from others in the graph. */
void cli_overflow_inherit(trf_graph *graph, const char *name, const trf_share_reader *reader);
trf_status cli_overflow_feed(trf_plan *plan, const char *name, const trf_share_reader *reader);

/* Batches in flight cannot wait for each other's bit. So each hands out its own, the parties add up
 * their shares of those, and a last plan gives the job's bit: whether that count is above 0. */
typedef struct cli_overflow_tally {
    trf_plan *plan;
    uint64_t *count; /* this party's two shares */
} cli_overflow_tally;

trf_status cli_overflow_tally_open(cli_party *self, cli_overflow_tally *tally);
trf_status cli_overflow_tally_add(cli_overflow_tally *tally, trf_plan *batch);
trf_status cli_overflow_tally_run(cli_overflow_tally *tally, cli_meter *meter);

/* The first makes the bit an output. After the last run, the second ends a guarded file with it. */
void cli_overflow_hand_out(trf_tensor *bit);
trf_status cli_overflow_write(trf_plan *plan, trf_share_writer *writer, trf_error *error);

#endif

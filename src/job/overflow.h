/* The guard's bit beyond one run: through a job's batches or steps, and into and out of sharings.
 * Errors stick to the graph. */
#ifndef TRF_JOB_OVERFLOW_H
#define TRF_JOB_OVERFLOW_H

#include "base/arena.h"
#include "trefoil/plan.h"
#include "trefoil/shares.h"

/* Ties the graph to the party's one bit for the job: once a run of any such graph has overflowed,
 * all later ones count as that too. It gives the bit as it stands after this run. */
trf_tensor *trf_overflow_keep(trf_graph *graph);

/* For workers, which set that bit outside of any graph: the first only reads it, and the second
 * replaces it by shares of a count of overflows. */
trf_tensor *trf_overflow_recall(trf_graph *graph);
trf_status trf_overflow_store(trf_party *party, const uint64_t count[2]);

/* Whether a sharing, which may be NULL, carries the bit of the job that wrote it. */
bool trf_overflow_carried(const trf_share_reader *reader);

/* If it does, these pass the bit on to each run: one adds it to the graph, and the other feeds it
 * before the setup. `name` tells the sharing from others in the graph. */
void trf_overflow_inherit(trf_graph *graph, const char *name, const trf_share_reader *reader);
trf_status trf_overflow_feed(trf_plan *plan, const char *name, const trf_share_reader *reader,
                             trf_arena *arena);

/* Batches in flight cannot wait for each other's bit. So each hands out its own, the parties add up
 * their shares of those in `count`, and a last plan gives the job's bit: whether that is above 0.
 */
void trf_overflow_tally_build(trf_graph *graph);
trf_status trf_overflow_tally_add(uint64_t count[2], trf_plan *batch);
trf_status trf_overflow_tally_feed(const uint64_t count[2], trf_plan *tally);

/* Has any graph take such a count, which is fed in the same way, as an overflow of its own. */
void trf_overflow_if_any(trf_graph *graph);

/* Runs that follow one another pass the bit on as shares, which start as zeros. The first call has
 * the graph take the bit of the earlier runs and hand out its own, and the second feeds that. */
void trf_overflow_relay(trf_graph *graph);
trf_status trf_overflow_relay_feed(trf_plan *plan, const uint64_t bit[2]);

/* The first makes the bit an output, and the second reads this party's shares of that. After the
 * last run, the third ends a guarded file with it. */
void trf_overflow_hand_out(trf_tensor *bit);
trf_status trf_overflow_read(trf_plan *plan, uint64_t bit[2]);
trf_status trf_overflow_write(trf_plan *plan, trf_share_writer *writer, trf_error *error);

#endif

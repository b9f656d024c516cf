/* The stages of a job on tables. A stage is a graph that is compiled once and run any number of
 * times. Secrets pass from run to run in stashes, and so does the guard's bit.
 *
 *     trf_table_stage *stage = trf_stage_new(job, "sums");
 *     trf_stage_keep(stage, trf_sum(trf_stage_take(stage, &x), TRF_AXIS(0), false), &sums);
 *     TRF_TRY(trf_stage_finish(stage));
 *
 * Mistakes stick to the graph, and a NULL stage fails when it is run. The stashes and arrays that a
 * stage is given must last until it ends. */
#ifndef TRF_TABLES_STAGE_H
#define TRF_TABLES_STAGE_H

#include "tables/table_job.h"
#include "trefoil/ops.h"

/* A secret tensor, as this party's shares of it on the host. Reals have the default precision. */
typedef struct trf_stash {
    trf_shape shape;
    trf_kind kind;
    uint64_t *words[2]; /* `first` and `second` of trf_feed_shares; they last as the job */
} trf_stash;

/* ---- stash.c: alone, since a linear map of the shares is that of the secret ---- */

/* Makes a stash of zeros. */
trf_status trf_stash_new(trf_job *job, trf_shape shape, trf_kind kind, trf_stash *stash);

/* Sets `count` elements to zero, or copies them. */
void trf_stash_clear(trf_stash *stash, int64_t first, int64_t count);
void trf_stash_copy(trf_stash *to, int64_t at, const trf_stash *from, int64_t first, int64_t count);

/* Makes a stash of the rows of `from` for which `chosen` holds. */
trf_status trf_stash_choose(trf_job *job, const trf_stash *from, const bool *chosen, trf_stash *to);

/* ---- stage.c ---- */

typedef struct trf_table_stage trf_table_stage;

/* `name` is its layer's, in costs and errors. It ends with the job, if not before. */
trf_table_stage *trf_stage_new(trf_job *job, const char *name);

/* Until its first run. All its tensors have the ordinary format, unless the second is called. */
trf_graph *trf_stage_graph(trf_table_stage *stage);
void trf_stage_allow_wider_formats(trf_table_stage *stage);

/* Whatever the party's rounding. */
void trf_stage_round_exactly(trf_table_stage *stage);

/* What the stash holds when a run starts: all of it, or `rows` rows from the run's first on. Rows
 * past the end are zeros. */
trf_tensor *trf_stage_take(trf_table_stage *stage, const trf_stash *stash);
trf_tensor *trf_stage_take_rows(trf_table_stage *stage, const trf_stash *stash, int64_t rows);

/* What it holds before the first run. Work on such tensors alone is done once, by the setup. */
trf_tensor *trf_stage_take_once(trf_table_stage *stage, const trf_stash *stash);

/* What `values` hold when a run starts. They are read only at their owner, who may be TRF_PUBLIC.
 * A value out of range would show the peers its run, so check them before the job starts. */
trf_tensor *trf_stage_input(trf_table_stage *stage, trf_shape shape, trf_parties owner,
                            trf_kind kind, const double *values);

/* After each run, x replaces the stash, or is added to it, or replaces its rows from the run's
 * first on. The first two make the stash at once if it is {0}. */
void trf_stage_keep(trf_table_stage *stage, trf_tensor *x, trf_stash *stash);
void trf_stage_add(trf_table_stage *stage, trf_tensor *x, trf_stash *stash);
void trf_stage_keep_rows(trf_table_stage *stage, trf_tensor *x, trf_stash *stash);

/* Reveals x, unless `to` is nobody. At a recipient it gives the array, which lasts as the job, that
 * each run fills; elsewhere NULL. If any run so far has overflowed, that is zeros and the job's
 * `overflowed` is set. Until the commit, nothing may depend on either. */
const double *trf_stage_reveal(trf_table_stage *stage, trf_tensor *x, trf_parties to);

/* Together: one run, in a stretch of its own. The first compiles the stage and sets it up. */
trf_status trf_stage_run(trf_table_stage *stage, int64_t first_row);

/* Frees its plan. */
void trf_stage_end(trf_table_stage *stage);

/* Runs it once, and ends it. */
trf_status trf_stage_finish(trf_table_stage *stage);

/* The rows of a batch: as few batches as keep one to about `most_cells`, all of one size. */
int64_t trf_batch_rows(int64_t rows, int64_t row_cells, int64_t most_cells);

#endif

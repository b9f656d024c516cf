/* A job's rows: each source is one tensor, made of the parts of one or more owners.
 *
 * A party opens its own parts and the public ones, and learns only the shapes of the others. */
#ifndef TRF_JOB_SOURCE_H
#define TRF_JOB_SOURCE_H

#include "formats/array_reader.h"
#include "job/job.h"

/* One file, sharing or array. */
typedef struct trf_row_part {
    trf_data data;
    const char *label;               /* for messages */
    const char *input;               /* its name in the graph */
    trf_shape shape;                 /* as stored */
    bool held;                       /* this party has its values */
    trf_reader *reader;              /* if those are in a file */
    trf_share_reader *shares;        /* if it is a sharing, */
    const trf_shared_tensor *tensor; /* and the tensor in it */
    uint8_t digest[32];              /* of its values, if it is public */
    bool has_names, has_ids;         /* for its columns and its rows; its owner tells the others */
    bool keeps_order;                /* its owner has listed its columns */
    int64_t *column_order;           /* NULL, or the stored column for each of the source's, */
    double *row;                     /* and room for a row */
    int64_t first_row;               /* where it starts in the source */
    bool warned;                     /* of the size of its values */

    struct trf_column_use *uses; /* if it is open and raw for a model: see cells.h */
    const char **cells;          /* and room for a row of its text */

    struct trf_named_table *table; /* if it is a column of one, */
    int64_t table_column;          /* and which, where that is open */
    bool absent;                   /* the table has no such column */
    bool repeats_rows;             /* an earlier source has a column of the table too */
} trf_row_part;

typedef struct trf_row_source {
    trf_model_value wanted; /* its name, its kind, and the shape that it must fit */
    trf_shape shape;        /* of all its rows, once it is settled */
    bool by_columns;
    bool undecided; /* just one of its parts is not absent: see trf_named_tables_resolve */
    /* Its values, if it is public and the model needs them to be built. It is then a constant of
     * the graph, and is neither cut nor fed. */
    double *constant;
    trf_row_part *parts;
    size_t part_count;
    void *buffer; /* for a batch */
    size_t buffer_bytes;
} trf_row_source;

/* ---- source.c ---- */

/* Makes the job's sources: one for each of the model's inputs and, in training, one for the labels.
 * It opens this party's parts, and checks their shapes and every value. An imagined job gets the
 * shapes of all parts instead. Raw parts are left to trf_cells_check. */
trf_status trf_sources_open(trf_job *job, trf_join join, bool with_labels);
void trf_sources_close(trf_job *job);

/* Opens one more of the job's sources, for which it must have room, from those of `given` that are
 * for it. */
trf_status trf_source_open(trf_job *job, const trf_model_value *wanted, const trf_data_list *given,
                           bool by_columns);

/* ---- part.c ---- */

/* Opens `part->data`, a file or an array, with these options if it is this party's. */
trf_status trf_part_open_values(trf_job *job, trf_row_part *part, const trf_reader_options *csv,
                                trf_column_type type);

/* The same as a raw table, with the data's own options: it may have gaps and text, and its values
 * are not checked. Only a part that turns out `held` has a shape. */
trf_status trf_part_open_raw(trf_job *job, trf_row_part *part);
const char *trf_table_label(trf_job *job, const trf_data *data);

/* Checks a part that is held, so that a bad value in its last row stops the job before it starts,
 * and makes its digest. */
trf_status trf_part_check(trf_job *job, trf_row_part *part, trf_kind kind);

/* Reads rows of a part that is held, with its columns in the source's order. Gaps are NaN, and so
 * is text unless the part has `uses`. */
trf_status trf_part_read(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                         double *values);

/* Reads all of such a part, which is not empty, and visits its values some rows at a time. `first`
 * counts elements. */
typedef trf_status trf_values_visitor(void *user, const double *values, int64_t first,
                                      int64_t count);
trf_status trf_part_scan(trf_job *job, const trf_row_part *part, trf_values_visitor *visit,
                         void *user);

/* The name of a stored column, or NULL; for a message, that in quotes or else its number; and the
 * id of a row. */
const char *trf_part_column(const trf_row_part *part, size_t column);
const char *trf_part_column_label(trf_job *job, const trf_row_part *part, size_t column);
trf_status trf_part_id(trf_job *job, const trf_row_part *part, int64_t row, const char **id);

/* What a table job calls a stored column: its name, or else its place in the file from "1" on. */
const char *trf_part_column_name(trf_job *job, const trf_row_part *part, size_t column);

/* Tells a part's owner something about it. On one host, a public part has one such owner. */
void trf_part_warn(trf_job *job, const trf_row_part *part, const char *text);

/* Whether a stored column of a part that is held is text. */
bool trf_part_is_text(const trf_row_part *part, size_t column);

/* Gives a row's cell in each stored column of text, or NULL or "" for a gap. The part must have
 * such a column. The texts last until it is next read. */
trf_status trf_part_texts(trf_job *job, const trf_row_part *part, int64_t row, const char **cells);

/* ---- join.c ---- */

/* Sets each `first_row` from the parts' shapes, and `shape` as trf_data_fit does. */
trf_status trf_source_join(trf_job *job, trf_row_source *source);

/* Puts the parts of sources that have the same owners in the same order of owners. */
trf_status trf_sources_pair(trf_job *job);

/* ---- settle.c ---- */

/* Together: compares who owns what, and all else that has been proposed, announces the shapes, and
 * joins the parts. */
trf_status trf_sources_settle(trf_job *job);

/* ---- columns.c ---- */

/* Together: puts the named columns of parts that are joined by rows in one order. A conflict is
 * recorded in the job's error at the part's owner alone, so that all go on to the same place. */
trf_status trf_source_match_columns(trf_job *job, trf_row_source *source);

/* ---- ids.c ---- */

/* Together: fails unless the parts that have ids name the same rows. It reveals only that, and
 * then sets `differ` at all three parties. */
trf_status trf_sources_compare_ids(trf_job *job, bool *differ);

/* ---- feed.c ---- */

/* Adds a tensor of `rows` rows of the source to a graph. Errors stick to the graph. A source
 * without elements gives NULL, and feeding it does nothing. */
trf_tensor *trf_source_input(const trf_row_source *source, trf_graph *graph, int64_t rows);

/* The same for trf_choose_batch: `rows` secret rows or, for 0, all of the source as public. */
trf_tensor *trf_source_stand_in(const trf_row_source *source, trf_graph *graph, int64_t rows);

/* Sets up a plan of the model and the sources, with its weights and its sharings' overflow bits. */
trf_status trf_job_set_up(trf_job *job, trf_plan *plan);

/* Whether any sharing that a job reads carries an overflow bit. The sharings that it writes then do
 * too, even without the guard. */
bool trf_job_reads_overflow(const trf_job *job);

/* Feeds a source's tensor with the rows of these numbers, which may come in any order and repeat.
 */
trf_status trf_source_feed(trf_job *job, trf_row_source *source, trf_plan *plan,
                           const int64_t *rows, int64_t count);

/* The same with the rows from `first` on. Past the end, the last row is repeated. */
trf_status trf_source_feed_from(trf_job *job, trf_row_source *source, trf_plan *plan, int64_t first,
                                int64_t count);

/* Real numbers are checked when their part is opened. Others may be indices, whose bounds only a
 * plan has, as it has the ranges of calibrated formats. It looks at the first `count` sources. */
bool trf_may_be_indices(const trf_job *job, size_t count);

/* Has `feed` give the plan each of `count` batches, and refuses what a run would. It goes on to the
 * last, so that the peers cannot tell from the time where a bad row is. */
typedef trf_status trf_job_feeder(trf_job *job, int64_t batch);
trf_status trf_check_batches(trf_job *job, trf_plan *plan, int64_t count, trf_job_feeder *feed);

#endif

/* A job's data: each source is one tensor, made of the files of one or more owners.
 *
 * A party opens its own files and the public ones, and learns only the shapes of the others. */
#ifndef TRF_CLI_SOURCE_H
#define TRF_CLI_SOURCE_H

#include "cli/model.h"

/* One file of a source. */
typedef struct cli_part {
    cli_file file;
    const char *input;               /* its name in the graph */
    trf_shape shape;                 /* as stored */
    trf_reader *reader;              /* if it is this party's or public */
    trf_share_reader *shares;        /* if it is a sharing, */
    const trf_shared_tensor *tensor; /* and the tensor in it */
    uint8_t digest[32];              /* of its values, if it is public */
    int64_t first_row;               /* where it starts in the source */
    bool warned;                     /* of the size of its values */
} cli_part;

typedef struct cli_source {
    trf_model_value wanted; /* its name, its kind, and the shape that it must fit */
    trf_shape shape;        /* of all its rows, once it is settled */
    bool by_columns;
    cli_part *parts;
    size_t part_count;
    void *buffer; /* for a batch */
    size_t buffer_bytes;
} cli_source;

/* As the command line gives a model's inputs. */
typedef struct cli_inputs_spec {
    cli_files files;
    cli_file *latest; /* for cli_csv_options; other lists of files can point to it too */
    cli_choice join;  /* index 1 is by columns */
} cli_inputs_spec;

/* Adds --input and --join. */
void cli_input_options(cli_syntax *syntax, cli_inputs_spec *spec);

/* Opens this party's files of a source, and checks their shapes and every value. It sends nothing.
 * In `wanted`, a dimension of -1 fits any size and a rank of -1 any shape. The number of rows is
 * not checked. Rows of a table, such as a CSV file, are reshaped to fit. */
trf_status cli_source_open(cli_party *self, const trf_model_value *wanted, cli_files files,
                           bool by_columns, cli_source *source);

/* The same for each of the model's inputs, in order. */
trf_status cli_inputs_open(cli_party *self, const trf_model *model, const cli_inputs_spec *spec,
                           cli_source **sources, size_t *count);

/* Together: compares who owns what, and all else that has been proposed, announces the shapes, and
 * sets each `shape`. */
trf_status cli_sources_settle(cli_party *self, cli_source *sources, size_t count);

/* Sets `shape` from the parts' shapes, for a source that needs no announcement. */
trf_status cli_source_join(cli_source *source, trf_error *error);

/* A scalar has one row. */
int64_t cli_rows(trf_shape shape);
int64_t cli_row_size(trf_shape shape);
trf_shape cli_with_rows(trf_shape shape, int64_t rows);

/* Adds a tensor of `rows` rows of the source to a graph. Errors stick to the graph. */
trf_tensor *cli_source_input(const cli_source *source, trf_graph *graph, int64_t rows);

/* Before the setup of a plan that has the sources: feeds the overflow bits of their sharings. */
trf_status cli_sources_feed_overflow(const cli_source *sources, size_t count, trf_plan *plan);

/* Whether any sharing that a job reads carries an overflow bit. The sharings that it writes then do
 * too, even with --no-guard. */
bool cli_reads_overflow(const cli_model *model, const cli_source *sources, size_t count);

/* Feeds a source's tensor with the rows of these numbers, which may come in any order and may
 * repeat. It keeps its buffer for the next call: do not cli_unwind between calls. */
trf_status cli_source_feed(cli_party *self, cli_source *source, trf_plan *plan, const int64_t *rows,
                           int64_t count);

/* The same with the rows from `first` on. Past the end, the last row is repeated. */
trf_status cli_source_feed_from(cli_party *self, cli_source *source, trf_plan *plan, int64_t first,
                                int64_t count);

/* Real numbers are checked when their file is opened. Others may be indices, whose bounds only a
 * plan has, as it has the ranges of --formats. */
bool cli_may_be_indices(const cli_source *sources, size_t count);

/* Has `feeder` give the plan each of `count` batches, and refuses what a run would. It goes on to
 * the last, so that the peers cannot tell from the time where a bad row is. */
typedef trf_status cli_feeder(cli_party *self, void *job, int64_t batch);
trf_status cli_check_batches(cli_party *self, trf_plan *plan, int64_t count, cli_feeder *feeder,
                             void *job);

#endif

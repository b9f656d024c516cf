/* Where one of a model's outputs goes: to its recipients' files, and to share files. */
#ifndef TRF_CLI_SINK_H
#define TRF_CLI_SINK_H

#include "cli/model.h"

typedef struct cli_sink {
    const char *name;
    size_t index; /* among the model's outputs */
    trf_dtype dtype;
    cli_files files;
    trf_parties recipients;
    const char *remedy;  /* for an overflow: what the user can do */
    const char *sharing; /* or NULL */
    bool guarded;        /* the sharing carries the job's overflow bit */

    trf_shape batch, shape; /* of one run, and of all of them */
    trf_kind kind;
    trf_writer **writers; /* for each file; NULL for another party's */
    trf_public_key sealed_to;
    trf_share_writer *share_writer;
    void *buffer;
    trf_error failure; /* the first in reading or storing what was revealed */
    bool overflowed;   /* some run gave no result, which is such a failure */
} cli_sink;

/* A sink for each of the model's outputs that `files` names. The others are not revealed.
 * Without any file, party 1 gets them all: that is for commands that write none. */
trf_status cli_sinks_match(const trf_model *model, cli_files files, cli_sink **sinks, size_t *count,
                           trf_error *error);

/* Whether this party writes the file. Where three share a folder, one writes what is public. */
bool cli_writes(const cli_party *self, const cli_file *file);

/* Checks that this party can write its files. It sends nothing. */
trf_status cli_sinks_check(cli_party *self, cli_sink *sinks, size_t count, const char *seal_to);

/* Proposes the outputs and their recipients. */
trf_status cli_sinks_propose(cli_party *self, const cli_sink *sinks, size_t count);

/* Makes `x` this output of its graph. With `rows` above 0, the runs give that many rows in all. */
void cli_sink_attach(cli_sink *sink, trf_tensor *x, int64_t rows);

/* Together, after each run: appends its first `rows` rows or, for 0, all of it. To stop at a result
 * that cannot be read or stored would tell the peers about it, so that only sets `failure`. */
trf_status cli_sink_write(cli_party *self, cli_sink *sink, trf_plan *plan, int64_t rows);

/* After the last run, and before the job finishes: ends the guarded sharings with their bit. */
trf_status cli_sinks_end(cli_party *self, cli_sink *sinks, size_t count, trf_plan *plan);

/* After the job has finished: reports the sink's `failure`, if it has one. */
trf_status cli_sink_status(cli_party *self, const cli_sink *sink);

/* After the job has finished: gives this party's files their names. If a sink has a `failure`, only
 * the share files get theirs, since the peers would miss them. */
trf_status cli_sinks_commit(cli_party *self, cli_sink *sinks, size_t count);

#endif

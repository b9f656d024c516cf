/* A source in a graph, and its rows in a run.
 *
 * Parts joined by rows each give a whole batch, with zeros for the rows of the others, and these
 * are added up. So one plan serves every choice of rows, such as a shuffled one. */
#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/source.h"
#include "mpc_ops/cells.h"
#include "runtime/plan.h"
#include "trefoil/ops.h"

static trf_tensor *part_input(const trf_row_source *source, const trf_row_part *part,
                              trf_graph *graph, trf_shape shape) {
    trf_kind kind = source->wanted.kind;
    if (!part->tensor)
        return trf_input_kind(graph, part->input, shape, part->data.who, kind);
    trf_overflow_inherit(graph, part->input, part->shares);
    trf_tensor *x = trf_input_shared(graph, part->input, shape, part->tensor->kind,
                                     part->tensor->fraction_bits, false);
    return part->tensor->kind == kind ? x : trf_cast(x, kind);
}

trf_tensor *trf_source_input(const trf_row_source *source, trf_graph *graph, int64_t rows) {
    trf_shape shape = trf_with_rows(source->shape, rows);
    if (trf_shape_is_empty(shape))
        return NULL;
    trf_graph_layer(graph, source->wanted.name);
    if (source->constant)
        return trf_cast(trf_constant(graph, source->shape, TRF_F64, source->constant),
                        source->wanted.kind);
    trf_tensor **tables = trf_arena_alloc(&graph->arena, source->part_count, sizeof(trf_tensor *));
    if (!tables)
        return NULL;
    if (source->by_columns && source->part_count > 1) {
        for (size_t i = 0; i < source->part_count; i++) {
            const trf_row_part *part = &source->parts[i];
            tables[i] = part_input(source, part, graph, TRF_SHAPE(rows, trf_row_size(part->shape)));
        }
        return trf_reshape(trf_concat(tables, source->part_count, 1), shape);
    }
    for (size_t i = 0; i < source->part_count; i++)
        tables[i] = part_input(source, &source->parts[i], graph, shape);
    return trf_join_rows(tables, source->part_count);
}

trf_tensor *trf_source_stand_in(const trf_row_source *source, trf_graph *graph, int64_t rows) {
    trf_shape shape = rows ? trf_with_rows(source->shape, rows) : source->shape;
    if (source->constant)
        return trf_source_input(source, graph, trf_rows(source->shape));
    if (trf_shape_is_empty(shape))
        return NULL;
    return trf_input_kind(graph, source->wanted.name, shape, rows ? TRF_PARTY(1) : TRF_PUBLIC,
                          source->wanted.kind);
}

static trf_status feed_setup(trf_job *job, trf_plan *plan) {
    TRF_TRY(trf_weights_feed(job->session, plan, &job->error));
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++)
            TRF_TRY(trf_overflow_feed(plan, s->parts[i].input, s->parts[i].shares, &job->arena));
    return TRF_OK;
}

trf_status trf_job_set_up(trf_job *job, trf_plan *plan) {
    return trf_meter_setup(job, plan, feed_setup);
}

bool trf_job_reads_overflow(const trf_job *job) {
    bool any = trf_weights_carry_overflow(job->session);
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++)
            any |= trf_overflow_carried(s->parts[i].shares);
    return any;
}

/* The rows of a batch: those in `list` or, without one, those from `first` on, with `last` again
 * for any past it. */
typedef struct choice {
    const int64_t *list;
    int64_t count, first, last;
} choice;

/* The row at a position of the batch, and how many in all follow one another from there. */
static int64_t find_run(const choice *rows, int64_t at, int64_t *row) {
    int64_t most = rows->count - at;
    if (!rows->list) {
        *row = trf_least(rows->first + at, rows->last);
        return trf_least(rows->last - *row + 1, most);
    }
    *row = rows->list[at];
    int64_t run = 1;
    while (run < most && rows->list[at + run] == *row + run)
        run++;
    return run;
}

/* Fills the buffer with a part's rows: doubles, or two planes of shares. */
static trf_status read_rows(trf_job *job, const trf_row_part *part, const choice *rows,
                            void *buffer) {
    int64_t size = trf_row_size(part->shape), stored = trf_rows(part->shape);
    for (int64_t at = 0, row, run; at < rows->count; at += run) {
        run = find_run(rows, at, &row);
        row -= part->first_row;
        int64_t start = trf_most(row, 0), end = trf_least(row + run, stored);
        if (start >= end)
            continue;
        int64_t place = (at + start - row) * size;
        uint64_t *first = (uint64_t *)buffer + place;
        if (part->shares)
            TRF_TRY(trf_share_reader_read(part->shares, part->tensor->name, start * size,
                                          (size_t)((end - start) * size), first,
                                          first + rows->count * size, &job->error));
        else
            TRF_TRY(trf_part_read(job, part, start, end - start, (double *)buffer + place));
    }
    return TRF_OK;
}

static void warn_of_sizes(trf_job *job, trf_row_part *part, const trf_plan *plan) {
    const char *warning = trf_input_warning(plan, part->input);
    if (!warning || part->warned)
        return;
    part->warned = true;
    const char *text = trf_job_text(job, "%s: %s", part->label, warning);
    if (job->party->worker)
        trf_job_tell_of_worker(job, TRF_MESSAGE_WARNING, text);
    else
        trf_part_warn(job, part, text);
}

static trf_status feed_rows(trf_job *job, trf_row_source *source, trf_plan *plan,
                            const choice *rows) {
    for (size_t i = 0; i < source->part_count && !source->constant; i++) {
        trf_row_part *part = &source->parts[i];
        if ((!part->held && !part->shares) || trf_shape_is_empty(part->shape))
            continue;
        size_t elements = (size_t)(rows->count * trf_row_size(part->shape));
        size_t bytes = elements * sizeof(uint64_t) * (part->shares ? 2 : 1);
        if (source->buffer_bytes < bytes) {
            source->buffer = trf_arena_alloc(&job->arena, bytes, 1);
            if (!source->buffer)
                return TRF_ERROR_MEMORY;
            source->buffer_bytes = bytes;
        }
        if (source->part_count > 1)
            memset(source->buffer, 0, bytes);
        TRF_TRY(read_rows(job, part, rows, source->buffer));
        const uint64_t *words = source->buffer;
        TRF_TRY(part->shares ? trf_feed_shares(plan, part->input, words, words + elements, elements)
                             : trf_feed(plan, part->input, TRF_F64, source->buffer, elements));
        warn_of_sizes(job, part, plan);
    }
    return TRF_OK;
}

trf_status trf_source_feed(trf_job *job, trf_row_source *source, trf_plan *plan,
                           const int64_t *rows, int64_t count) {
    return feed_rows(job, source, plan, &(choice){.list = rows, .count = count});
}

trf_status trf_source_feed_from(trf_job *job, trf_row_source *source, trf_plan *plan, int64_t first,
                                int64_t count) {
    return feed_rows(
        job, source, plan,
        &(choice){.count = count, .first = first, .last = trf_rows(source->shape) - 1});
}

bool trf_may_be_indices(const trf_job *job, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (job->sources[i].wanted.kind != TRF_REAL && !job->sources[i].wanted.text &&
            job->sources[i].part_count)
            return true;
    return false;
}

trf_status trf_check_batches(trf_job *job, trf_plan *plan, int64_t count, trf_job_feeder *feed) {
    trf_error first = {0};
    for (int64_t batch = 0; batch < count; batch++) {
        if (job->party->cancelled)
            return trf_fail_cancelled(&job->error);
        trf_status status = feed(job, batch);
        if (job->error.status)
            return job->error.status; /* a file failed, and not the plan */
        if (status == TRF_OK)
            status = trf_check_inputs(plan);
        if (status != TRF_OK && !first.status)
            trf_record(&first, status, "%s%s",
                       count > 1 ? trf_job_text(job, "batch %" PRId64 ": ", batch) : "",
                       trf_party_error(job->party)->message);
    }
    return trf_pass_on(&first, &job->error);
}

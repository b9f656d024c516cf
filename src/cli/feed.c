/* A source in a graph, and its rows in a run.
 *
 * Files joined by rows each give a whole batch, with zeros for the rows of the others, and these
 * are added up. So one plan serves every choice of rows, such as a shuffled one. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/overflow.h"
#include "cli/source.h"
#include "trefoil/ops.h"

static trf_tensor *part_input(const cli_source *source, const cli_part *part, trf_graph *graph,
                              trf_shape shape) {
    trf_kind kind = source->wanted.kind;
    if (!part->tensor)
        return trf_input_kind(graph, part->input, shape, part->file.who, kind);
    cli_overflow_inherit(graph, part->input, part->shares);
    trf_tensor *x = trf_input_shared(graph, part->input, shape, part->tensor->kind,
                                     part->tensor->fraction_bits, false);
    return part->tensor->kind == kind ? x : trf_cast(x, kind);
}

trf_tensor *cli_source_input(const cli_source *source, trf_graph *graph, int64_t rows) {
    trf_shape shape = cli_with_rows(source->shape, rows);
    trf_graph_layer(graph, source->wanted.name);
    if (source->by_columns && source->part_count > 1) {
        trf_tensor **tables = cli_alloc(source->part_count, sizeof *tables);
        for (size_t i = 0; i < source->part_count; i++) {
            const cli_part *part = &source->parts[i];
            tables[i] = part_input(source, part, graph, TRF_SHAPE(rows, cli_row_size(part->shape)));
        }
        return trf_reshape(trf_concat(tables, source->part_count, 1), shape);
    }
    trf_tensor *sum = part_input(source, &source->parts[0], graph, shape);
    for (size_t i = 1; i < source->part_count; i++) {
        trf_tensor *next = part_input(source, &source->parts[i], graph, shape);
        sum = source->wanted.kind == TRF_BIT ? trf_xor(sum, next) : trf_add(sum, next);
    }
    return sum;
}

trf_status cli_sources_feed_overflow(const cli_source *sources, size_t count, trf_plan *plan) {
    for (const cli_source *source = sources; source < sources + count; source++)
        for (size_t i = 0; i < source->part_count; i++)
            CLI_TRY(cli_overflow_feed(plan, source->parts[i].input, source->parts[i].shares));
    return TRF_OK;
}

bool cli_reads_overflow(const cli_model *model, const cli_source *sources, size_t count) {
    bool any = cli_overflow_carried(model->shares);
    for (const cli_source *source = sources; source < sources + count; source++)
        for (size_t i = 0; i < source->part_count; i++)
            any |= cli_overflow_carried(source->parts[i].shares);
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
        *row = rows->first + at < rows->last ? rows->first + at : rows->last;
        return rows->last - *row < most ? rows->last - *row + 1 : most;
    }
    *row = rows->list[at];
    int64_t run = 1;
    while (run < most && rows->list[at + run] == *row + run)
        run++;
    return run;
}

static trf_status read_run(const cli_part *part, int64_t row, int64_t run, void *first,
                           uint64_t *second, trf_error *error) {
    int64_t size = cli_row_size(part->shape);
    if (!part->shares)
        return trf_reader_read(part->reader, row, run, first, error);
    return trf_share_reader_read(part->shares, part->tensor->name, row * size, (size_t)(run * size),
                                 first, second, error);
}

/* Fills the buffer with a part's rows: doubles, or two planes of shares. */
static trf_status read_rows(const cli_part *part, const choice *rows, uint64_t *buffer,
                            trf_error *error) {
    int64_t size = cli_row_size(part->shape), stored = cli_rows(part->shape);
    for (int64_t at = 0, row, run; at < rows->count; at += run) {
        run = find_run(rows, at, &row);
        row -= part->first_row;
        int64_t start = row < 0 ? 0 : row, end = row + run < stored ? row + run : stored;
        if (start >= end)
            continue;
        uint64_t *first = buffer + (at + start - row) * size;
        CLI_TRY(read_run(part, start, end - start, first,
                         part->shares ? first + rows->count * size : NULL, error));
    }
    return TRF_OK;
}

static void warn_of_sizes(cli_part *part, const trf_plan *plan) {
    const char *warning = trf_input_warning(plan, part->input);
    if (warning && !part->warned)
        (void)fprintf(stderr, "Warning: %s: %s\n", part->file.path, warning);
    part->warned |= warning != NULL;
}

static trf_status feed(cli_party *self, cli_source *source, trf_plan *plan, const choice *rows) {
    for (size_t i = 0; i < source->part_count; i++) {
        cli_part *part = &source->parts[i];
        if (!part->reader && !part->shares)
            continue;
        size_t elements = (size_t)(rows->count * cli_row_size(part->shape));
        size_t bytes = elements * sizeof(uint64_t) * (part->shares ? 2 : 1);
        if (source->buffer_bytes < bytes) {
            source->buffer = cli_alloc(bytes, 1);
            source->buffer_bytes = bytes;
        }
        if (source->part_count > 1)
            memset(source->buffer, 0, bytes);
        CLI_TRY(read_rows(part, rows, source->buffer, self->error));
        const uint64_t *words = source->buffer;
        CLI_TRY(part->shares ? trf_feed_shares(plan, part->input, words, words + elements, elements)
                             : trf_feed(plan, part->input, TRF_F64, source->buffer, elements));
        warn_of_sizes(part, plan);
    }
    return TRF_OK;
}

trf_status cli_source_feed(cli_party *self, cli_source *source, trf_plan *plan, const int64_t *rows,
                           int64_t count) {
    return feed(self, source, plan, &(choice){.list = rows, .count = count});
}

trf_status cli_source_feed_from(cli_party *self, cli_source *source, trf_plan *plan, int64_t first,
                                int64_t count) {
    return feed(self, source, plan,
                &(choice){.count = count, .first = first, .last = cli_rows(source->shape) - 1});
}

bool cli_may_be_indices(const cli_source *sources, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (sources[i].wanted.kind != TRF_REAL)
            return true;
    return false;
}

trf_status cli_check_batches(cli_party *self, trf_plan *plan, int64_t count, cli_feeder *feeder,
                             void *job) {
    trf_error first = {0};
    for (int64_t batch = 0; batch < count; batch++) {
        trf_status status = feeder(self, job, batch);
        if (self->error->status)
            return self->error->status; /* a file failed, and not the plan */
        if (status == TRF_OK)
            status = trf_check_inputs(plan);
        if (status != TRF_OK)
            cli_record(&first, status, "batch %" PRId64 ": %s", batch,
                       trf_party_error(self->party)->message);
    }
    return first.status ? cli_fail(self->error, first.status, "%s", first.message) : TRF_OK;
}

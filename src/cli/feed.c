/* A source in a graph, and its rows in a run.
 *
 * Files joined by rows each give a whole batch, with zeros for the rows of the others, and these
 * are added up. So one plan serves every choice of rows, such as a shuffled one. */
#include <string.h>

#include "cli/source.h"
#include "trefoil/ops.h"

static trf_tensor *part_input(const cli_source *source, const cli_part *part, trf_graph *graph,
                              trf_shape shape) {
    trf_kind kind = source->wanted.kind;
    if (!part->tensor)
        return trf_input_kind(graph, part->input, shape, part->file.who, kind);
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

/* Fills the buffer with a part's rows: doubles, or two planes of shares. */
static trf_status read_rows(const cli_part *part, const int64_t *rows, int64_t count, void *buffer,
                            trf_error *error) {
    int64_t size = cli_row_size(part->shape), stored = cli_rows(part->shape);
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t row = rows[done] - part->first_row;
        uint64_t *first = (uint64_t *)buffer + done * size;
        run = 1;
        if (row < 0 || row >= stored) {
            for (int plane = 0; plane < (part->shares ? 2 : 1); plane++)
                memset(first + plane * count * size, 0, (size_t)size * sizeof *first);
            continue;
        }
        while (done + run < count && row + run < stored && rows[done + run] == rows[done] + run)
            run++;
        if (part->shares)
            CLI_TRY(trf_share_reader_read(part->shares, part->tensor->name, row * size,
                                          (size_t)(run * size), first, first + count * size,
                                          error));
        else
            CLI_TRY(trf_reader_read(part->reader, row, run, (double *)buffer + done * size, error));
    }
    return TRF_OK;
}

trf_status cli_source_feed(cli_party *self, cli_source *source, trf_plan *plan, const int64_t *rows,
                           int64_t count) {
    for (size_t i = 0; i < source->part_count; i++) {
        const cli_part *part = &source->parts[i];
        if (!part->reader && !part->shares)
            continue;
        size_t elements = (size_t)(count * cli_row_size(part->shape));
        size_t bytes = elements * sizeof(uint64_t) * (part->shares ? 2 : 1);
        if (source->buffer_bytes < bytes) {
            source->buffer = cli_alloc(bytes, 1);
            source->buffer_bytes = bytes;
        }
        CLI_TRY(read_rows(part, rows, count, source->buffer, self->error));
        const uint64_t *words = source->buffer;
        CLI_TRY(part->shares ? trf_feed_shares(plan, part->input, words, words + elements, elements)
                             : trf_feed(plan, part->input, TRF_F64, source->buffer, elements));
    }
    return TRF_OK;
}

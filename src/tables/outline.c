/* What the owners tell each other of their tables. Nothing else about the cells becomes public.
 *
 * A part's outline is JSON: {"rows": N, "columns": [COLUMN...]}. A column has its "name", its
 * "texts" in sorted order, whether it has any "numbers" and any "gaps" and, if it is a target that
 * may be two classes, and has no more numbers than that, those "values". */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "tables/table.h"

enum { MOST_OUTLINE_BYTES = 4 << 20 }; /* of one party's */

/* Their order in the file would tell of its rows. */
static json_t *sorted_texts(const trf_part_cells *column) {
    const char *texts[TRF_MAX_CATEGORIES];
    for (size_t i = 0; i < column->seen.count; i++)
        texts[i] = column->seen.items[i];
    qsort((void *)texts, column->seen.count, sizeof *texts, trf_compare_texts);
    json_t *list = json_array();
    for (size_t i = 0; i < column->seen.count; i++)
        json_array_append_new(list, json_string(texts[i]));
    return list;
}

static void add_values(json_t *outline, const double *cells, int64_t rows) {
    double low = cells[0], high = cells[0];
    for (int64_t row = 0; row < rows; row++) {
        low = fmin(low, cells[row]);
        high = fmax(high, cells[row]);
    }
    for (int64_t row = 0; row < rows; row++)
        if (cells[row] != low && cells[row] != high)
            return;
    json_object_set_new(outline, "values", json_pack("[f, f]", low + 0.0, high + 0.0));
}

static json_t *outline_of_column(const trf_table_request *request, const trf_part_cells *column,
                                 int64_t rows) {
    int64_t gaps = 0;
    for (int64_t row = 0; row < rows; row++)
        gaps += isnan(column->cells[row]) != 0;
    bool has_numbers = !column->seen.count && gaps < rows;
    json_t *outline = json_pack("{s:s, s:o, s:b, s:b}", "name", column->name, "texts",
                                sorted_texts(column), "numbers", has_numbers, "gaps", gaps > 0);
    if (has_numbers && request->target && request->task != TRF_TASK_REGRESS &&
        strcmp(column->name, request->target) == 0)
        add_values(outline, column->cells, rows);
    return outline;
}

static json_t *outline_of(const trf_joint_table *table, const trf_table_part *part) {
    json_t *columns = json_array();
    for (size_t i = 0; i < part->own_count; i++)
        json_array_append_new(columns,
                              outline_of_column(&table->request, &part->own[i], part->rows));
    return json_pack("{s:I, s:o}", "rows", (json_int_t)part->rows, "columns", columns);
}

/* A list with an entry for each part. One that is too long is left out, for all to refuse. */
static size_t write_outlines(const trf_joint_table *table, char *text) {
    json_t *list = json_array();
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        json_array_append_new(list, p->file->held ? outline_of(table, p) : json_null());
    size_t bytes = json_dumpb(list, text, MOST_OUTLINE_BYTES, JSON_COMPACT);
    json_decref(list);
    return bytes <= MOST_OUTLINE_BYTES ? bytes : 0;
}

static trf_status read_outlines(trf_job *job, trf_joint_table *table, const char *texts,
                                const size_t bytes[3]) {
    json_t *lists[3];
    for (size_t party = 0; party < 3; party++)
        lists[party] = json_loadb(texts + party * MOST_OUTLINE_BYTES, bytes[party], 0, NULL);
    for (size_t i = 0; i < table->part_count; i++) {
        trf_table_part *part = &table->parts[i];
        /* The cells of a part that is held here must never be read by another's outline. */
        int teller = part->file->held ? job->party->number : __builtin_ctz(part->file->data.who);
        json_decref(part->outline);
        part->outline = json_incref(json_array_get(lists[teller], i));
        part->rows = json_integer_value(json_object_get(part->outline, "rows"));
        if (part->rows < 1 || part->rows > TRF_MAX_TABLE_ROWS ||
            json_array_size(json_object_get(part->outline, "columns")) > TRF_MAX_TABLE_COLUMNS)
            (void)trf_job_refuse(job,
                                 "the names of party %d's columns and categories pass %d bytes",
                                 teller, MOST_OUTLINE_BYTES);
    }
    for (int party = 0; party < 3; party++)
        json_decref(lists[party]);
    return job->error.status;
}

static trf_status exchange_outlines(trf_job *job, trf_joint_table *table) {
    char *texts = malloc((size_t)3 * MOST_OUTLINE_BYTES);
    if (!texts)
        return trf_fail_memory(&job->error);
    size_t bytes[3] = {0}, self = (size_t)job->party->number;
    bytes[self] = write_outlines(table, texts + self * MOST_OUTLINE_BYTES);
    trf_status status = trf_party_gather_uneven(job->party, texts, MOST_OUTLINE_BYTES, bytes);
    if (status == TRF_OK)
        status = read_outlines(job, table, texts, bytes);
    free(texts);
    return status;
}

static trf_status propose(trf_job *job, const trf_joint_table *table) {
    const trf_table_request *r = &table->request;
    const char *owners = "";
    for (size_t i = 0; i < table->part_count; i++)
        owners = trf_job_text(job, "%s%u", owners, table->parts[i].file->data.who);
    TRF_TRY(trf_job_propose(job, "the owners of the tables or their join",
                            trf_job_text(job, "%s %d", owners, (int)r->join)));
    TRF_TRY(trf_job_propose(job, "--target", trf_text_or_empty(r->target)));
    TRF_TRY(trf_job_propose(job, "--positive", trf_text_or_empty(r->positive)));
    return trf_job_propose(
        job, "--task, --holdout or --holdout-seed",
        trf_job_text(job, "%d %a %" PRId64, (int)r->task, r->holdout, r->holdout_seed));
}

trf_status trf_table_settle(trf_job *job, trf_joint_table *table) {
    TRF_TRY(propose(job, table));
    TRF_TRY(exchange_outlines(job, table));
    const trf_table_part *first = table->parts;
    for (size_t i = 1; table->request.join == TRF_JOIN_COLUMNS && i < table->part_count; i++)
        if (first[i].rows != first->rows)
            return trf_job_refuse(job,
                                  "%s has %" PRId64 " rows and %s has %" PRId64
                                  ", so they cannot be joined by columns; `trefoil align` lines "
                                  "them up",
                                  first->file->label, first->rows, first[i].file->label,
                                  first[i].rows);
    table->seed = table->request.holdout_seed;
    if (table->request.holdout > 0 && !table->seed) {
        uint32_t drawn = 0;
        TRF_TRY(trf_party_common_random(job->party, &drawn, sizeof drawn));
        table->seed = (int64_t)drawn + 1;
    }
    return TRF_OK;
}

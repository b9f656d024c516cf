/* Reading an owner's ids. */
#include <inttypes.h>
#include <string.h>

#include "formats/alignment.h"
#include "formats/array_format.h"
#include "formats/reader_options.h"
#include "formats/sealed.h"

static trf_id read_id(trf_csv_table *table) {
    const trf_csv_scanner *scanner = &table->scanner;
    trf_id id = {.offset = scanner->place.offset,
                 .bytes = (uint32_t)(scanner->coming.offset - scanner->place.offset),
                 .row = scanner->place.row};
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof id.hash);
    for (size_t i = 0; i < table->columns.chosen.count; i++) {
        const char *text = trf_csv_id(table, table->columns.chosen.items[i]);
        crypto_generichash_update(&state, (const uint8_t *)text, strlen(text) + 1);
    }
    crypto_generichash_final(&state, id.hash, sizeof id.hash);
    return id;
}

static trf_status read_ids(trf_alignment *alignment, trf_error *error) {
    trf_csv_table *table = &alignment->table;
    for (;;) {
        TRF_TRY(trf_csv_table_next(table, error));
        if (!table->scanner.count)
            return TRF_OK;
        if (alignment->ids.count == TRF_MAX_IDS)
            return trf_fail(error, TRF_ERROR_INPUT, "%s has more ids than the limit of %d",
                            alignment->source.path, TRF_MAX_IDS);
        if (!TRF_PUSH(error, alignment->ids, read_id(table)))
            return TRF_ERROR_MEMORY;
    }
}

static int compare_hashes_then_rows(const void *a, const void *b) {
    const trf_id *x = a, *y = b;
    int order = memcmp(x->hash, y->hash, sizeof x->hash);
    return order ? order : (x->row > y->row) - (x->row < y->row);
}

static trf_status refuse_repeats(trf_alignment *alignment, trf_error *error) {
    trf_id *ids = alignment->ids.items, *earliest = NULL;
    qsort(ids, alignment->ids.count, sizeof *ids, compare_hashes_then_rows);
    for (size_t i = 1; i < alignment->ids.count; i++)
        if (memcmp(ids[i - 1].hash, ids[i].hash, sizeof ids->hash) == 0 &&
            (!earliest || ids[i].row < earliest->row))
            earliest = &ids[i];
    if (!earliest)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT, "%s: row %" PRId64 " repeats the id of row %" PRId64,
                    alignment->source.path, earliest->row, earliest[-1].row);
}

trf_status trf_alignment_check_path(const char *path, trf_error *error) {
    trf_array_format format;
    if (trf_array_format_of(path, &format, NULL) == TRF_OK && format.csv)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT, "%s: aligning takes .csv or .tsv files", path);
}

static trf_status start(trf_alignment *alignment, const char *path, const trf_reader_options *given,
                        trf_error *error) {
    trf_reader_options options;
    TRF_TRY(trf_reader_options_copy(given, &options, error));
    const char *id = options.id;
    if (!id == !options.column_count)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: name the column that holds its ids, in either `id` or `columns`",
                        path);
    if (id) {
        options.columns = &id;
        options.column_count = 1;
        options.all_but = false;
        options.id = NULL;
    }
    TRF_TRY(trf_alignment_check_path(path, error));
    TRF_TRY(trf_sodium_start(error));
    TRF_TRY(trf_input_file_open(&alignment->source, path, error));
    TRF_TRY(trf_csv_table_open(&alignment->table, &alignment->source, &options, error));
    TRF_TRY(read_ids(alignment, error));
    return refuse_repeats(alignment, error);
}

trf_alignment *trf_alignment_open(const char *path, const trf_reader_options *options,
                                  trf_error *error) {
    trf_alignment *alignment = calloc(1, sizeof *alignment);
    if ((alignment ? start(alignment, path, options, error) : trf_fail_memory(error)) == TRF_OK)
        return alignment;
    trf_alignment_free(alignment);
    return NULL;
}

void trf_alignment_free(trf_alignment *alignment) {
    if (!alignment)
        return;
    trf_draft_abandon(&alignment->draft);
    trf_csv_table_close(&alignment->table);
    trf_input_file_close(&alignment->source);
    trf_free_secret(alignment->ids.items, alignment->ids.count * sizeof(trf_id));
    free(alignment);
}

const char *trf_alignment_note(const trf_alignment *alignment, size_t index) {
    return trf_csv_note(&alignment->table, index);
}

trf_id_counts trf_alignment_counts(const trf_alignment *alignment) {
    return (trf_id_counts){(int64_t)alignment->ids.count, (int64_t)alignment->other,
                           (int64_t)alignment->common};
}

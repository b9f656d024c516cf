#include "formats/csv_columns.h"

#include <string.h>

#include "formats/csv_cell.h"
#include "formats/csv_names.h"

/* What a column's name is looked up in. */
typedef struct lookup {
    const trf_csv_scanner *first;
    const trf_reader_options *options;
    bool header;
    trf_csv_names names;
} lookup;

static trf_status find_column(const lookup *in, const char *name, size_t *column,
                              trf_error *error) {
    const char *path = in->first->source->path;
    if (!in->header) {
        char *end;
        *column = strtoull(name, &end, 10) - 1;
        if (*end || *column >= in->first->count)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "%s has no column '%s': without a header they are 1 to %zu", path, name,
                            in->first->count);
        return TRF_OK;
    }
    trf_csv_match match = trf_csv_find_name(&in->names, name, column);
    if (match == TRF_CSV_NO_MATCH)
        return trf_csv_refuse_name(path, name, in->options, trf_csv_is_utf8(in->first), error);
    if (match == TRF_CSV_MATCHES)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has more than one column named '%s'", path,
                        name);
    return TRF_OK;
}

static trf_status choose_named(trf_csv_columns *columns, const lookup *in, trf_error *error) {
    const trf_reader_options *options = in->options;
    columns->has_id = options->id != NULL;
    if (columns->has_id)
        TRF_TRY(find_column(in, options->id, &columns->id, error));
    for (size_t i = 0; i < options->column_count; i++) {
        size_t column = 0;
        TRF_TRY(find_column(in, options->columns[i], &column, error));
        bool is_id = columns->has_id && column == columns->id;
        if (!is_id && !TRF_PUSH(error, columns->chosen, column))
            return TRF_ERROR_MEMORY;
    }
    for (size_t i = 0; i < options->text_column_count; i++) {
        size_t column = 0;
        TRF_TRY(find_column(in, options->text_columns[i], &column, error));
        if (!TRF_PUSH(error, columns->texts, column))
            return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}

/* Replaces the chosen columns by all the others. */
static trf_status choose_others(trf_csv_columns *columns, const lookup *in, trf_error *error) {
    const trf_csv_scanner *first = in->first;
    bool *left_out = calloc(first->count + 1, sizeof *left_out);
    if (!left_out)
        return trf_fail_memory(error);
    for (size_t i = 0; i < columns->chosen.count; i++)
        left_out[columns->chosen.items[i]] = true;
    if (columns->has_id)
        left_out[columns->id] = true;
    columns->chosen.count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < first->count; i++) {
        /* Without a header, an empty column inside the table is data that is missing. */
        bool inside = in->header ? *trf_csv_cell(first, i) != '\0'
                                 : in->options->raw || (i >= first->begin && i < first->end);
        if (!left_out[i])
            ok =
                inside ? TRF_PUSH(error, columns->chosen, i) : TRF_PUSH(error, columns->unnamed, i);
    }
    free(left_out);
    return ok ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status keep_header(trf_csv_columns *columns, const trf_csv_scanner *first,
                              trf_error *error) {
    size_t bytes = first->text.count, count = first->count;
    if (!trf_reserve(&columns->header.items, &columns->header.capacity, bytes, 1, error) ||
        !trf_reserve(&columns->starts.items, &columns->starts.capacity, count, sizeof(uint32_t),
                     error))
        return TRF_ERROR_MEMORY;
    memcpy(columns->header.items, first->text.items, bytes);
    memcpy(columns->starts.items, first->starts.items, count * sizeof(uint32_t));
    columns->header.count = bytes;
    columns->starts.count = count;
    return TRF_OK;
}

trf_status trf_csv_choose_columns(trf_csv_columns *columns, const trf_csv_scanner *first,
                                  bool header, const trf_reader_options *options,
                                  trf_error *error) {
    lookup in = {.first = first, .options = options, .header = header};
    if (header && (options->column_count || options->id || options->text_column_count))
        TRF_TRY(trf_csv_sort_names(first, &in.names, error));
    trf_status status = choose_named(columns, &in, error);
    free(in.names.items);
    TRF_TRY(status);
    if (options->all_but || !options->column_count)
        TRF_TRY(choose_others(columns, &in, error));
    if (columns->chosen.count == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no column left to read",
                        first->source->path);
    return header ? keep_header(columns, first, error) : TRF_OK;
}

void trf_csv_columns_free(trf_csv_columns *columns) {
    free(columns->chosen.items);
    free(columns->unnamed.items);
    free(columns->texts.items);
    free(columns->header.items);
    free(columns->starts.items);
}

const char *trf_csv_column_name(const trf_csv_columns *columns, size_t column) {
    if (column >= columns->starts.count)
        return NULL;
    return trf_cell_text(columns->header.items + columns->starts.items[column]);
}

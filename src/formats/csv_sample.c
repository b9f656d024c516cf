#include "formats/csv_sample.h"

#include <math.h>
#include <string.h>

#include "formats/csv_cell.h"
#include "formats/csv_names.h"

enum { SAMPLE_BYTES = 1 << 20, FEWEST_ROWS = 4 };

const char *trf_csv_wanted_name(const trf_reader_options *options, size_t index) {
    if (options->header == TRF_HEADER_ABSENT)
        return NULL;
    if (options->id && index == 0)
        return options->id;
    size_t column = options->id ? index - 1 : index;
    return column < options->column_count ? options->columns[column] : NULL;
}

static trf_status count_names(const trf_csv_scanner *scanner, const trf_reader_options *options,
                              size_t *count, trf_error *error) {
    const char *name = trf_csv_wanted_name(options, 0);
    if (!name || !trf_csv_has_name(scanner, name))
        return TRF_OK;
    trf_csv_names names;
    TRF_TRY(trf_csv_sort_names(scanner, &names, error));
    size_t column;
    while (name && trf_csv_find_name(&names, name, &column) != TRF_CSV_NO_MATCH)
        name = trf_csv_wanted_name(options, ++*count);
    free(names.items);
    return TRF_OK;
}

static trf_csv_row describe_row(const trf_csv_scanner *scanner) {
    trf_csv_row row = {scanner->place, scanner->coming,      scanner->filled,   scanner->begin,
                       scanner->count, .placeholders = true, .counts_up = true, .rises = true};
    double before = -INFINITY;
    for (size_t i = scanner->begin; i < scanner->end; i++) {
        const char *cell = trf_csv_cell(scanner, i);
        double value = -1;
        bool number = trf_cell_number(cell, '.', &value) || trf_cell_number(cell, ',', &value);
        bool fraction = number && strpbrk(cell, ".,");
        row.numbers += number || trf_cell_is_missing(cell);
        row.fractions += fraction;
        row.named = row.named || (!number && trf_cell_is_name(cell));
        row.placeholders = row.placeholders && trf_cell_is_placeholder(cell);
        row.counts_up &= number && !fraction && value == (double)(i - scanner->begin);
        if (number) {
            row.rises &= value > before;
            row.repeats |= value == before;
            row.sum += value * sqrt((double)i + 2);
            before = value;
        }
    }
    return row;
}

static bool is_enough(const trf_csv_sample *sample, const trf_csv_scanner *scanner) {
    return sample->count == TRF_CSV_SAMPLE_ROWS ||
           (sample->count >= FEWEST_ROWS &&
            scanner->coming.offset - sample->start.offset >= SAMPLE_BYTES);
}

trf_status trf_csv_take_sample(trf_csv_scanner *scanner, const trf_reader_options *options,
                               trf_csv_place start, char delimiter, trf_csv_sample *sample,
                               trf_error *error) {
    *sample = (trf_csv_sample){.delimiter = delimiter, .start = start, .utf8 = true};
    trf_csv_seek(scanner, start, scanner->source->size, delimiter);
    while (!is_enough(sample, scanner) && trf_csv_scan(scanner, &sample->error) == TRF_OK &&
           scanner->count) {
        trf_csv_row *row = &sample->rows[sample->count];
        *row = describe_row(scanner);
        TRF_TRY(count_names(scanner, options, &row->names, error));
        sample->numbers += row->numbers;
        sample->filled += row->filled;
        sample->utf8 = sample->utf8 && trf_csv_is_utf8(scanner);
        if (row->names > sample->rows[sample->named].names)
            sample->named = sample->count;
        sample->count++;
    }
    /* Another delimiter would only hide a row that is too large, by taking it for one cell. */
    trf_status status = sample->error.status;
    if (status == TRF_OK || (status == TRF_ERROR_INPUT && !scanner->too_large))
        return trf_input_file_unchanged(scanner->source, error);
    return trf_fail(error, status, "%s", sample->error.message);
}

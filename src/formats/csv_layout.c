/* The first rows are read once with each possible delimiter, and the reading that makes most sense
 * wins. A wrong guess must end in an error, never in other numbers: so a row is passed over only if
 * it cannot be data, and the rest of the file is then held to the layout strictly. */
#include "formats/csv_layout.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"

/* Ties go to the earlier: "1,5;2,5" has two numbers under either a semicolon or a comma. */
#define DELIMITERS "\t;|, "

enum { SAMPLE_ROWS = 100, SAMPLE_BYTES = 1 << 20, FEWEST_ROWS = 4 };

typedef struct row {
    trf_csv_place place;
    size_t filled, begin;
    size_t numbers, fractions; /* cells that are or stand in for a number; with a decimal mark */
    size_t names;              /* how many of the wanted names it has, up to the first it lacks */
    bool named;                /* it has a cell that can be a column's name */
    bool counts_up;            /* 0, 1, 2 and so on */
} row;

typedef struct sample {
    char delimiter;
    row rows[SAMPLE_ROWS];
    size_t count, numbers, filled;
    size_t named; /* the first row with most of the wanted names */
    trf_error error;
} sample;

size_t trf_csv_find_name(const trf_csv_scanner *scanner, const char *name, size_t *column) {
    size_t found = 0;
    for (int exact = 1; exact >= 0 && !found; exact--) {
        for (size_t i = 0; i < scanner->count; i++) {
            const char *cell = trf_cell_text(trf_csv_cell(scanner, i));
            if (exact ? strcmp(cell, name) == 0 : trf_cell_is_like(cell, name)) {
                *column = i;
                found++;
            }
        }
    }
    return found;
}

static size_t wanted_names(const trf_reader_options *options) {
    return options->header == TRF_HEADER_ABSENT ? 0 : options->column_count;
}

static row describe_row(const trf_csv_scanner *scanner, const trf_reader_options *options) {
    row r = {scanner->place, scanner->filled, scanner->begin, .counts_up = true};
    for (size_t i = scanner->begin; i < scanner->end; i++) {
        const char *cell = trf_csv_cell(scanner, i);
        double value = -1;
        bool number = trf_cell_number(cell, '.', &value) || trf_cell_number(cell, ',', &value);
        bool fraction = number && strpbrk(cell, ".,");
        r.numbers += number || trf_cell_is_missing(cell);
        r.fractions += fraction;
        r.named |= trf_cell_is_name(cell);
        r.counts_up &= number && !fraction && value == (double)(i - scanner->begin);
    }
    size_t column;
    while (r.names < wanted_names(options) &&
           trf_csv_find_name(scanner, options->columns[r.names], &column))
        r.names++;
    return r;
}

/* A malformed row only ends the sample, since the delimiter may be the wrong one. */
static trf_status take_sample(trf_csv_scanner *scanner, const trf_reader_options *options,
                              trf_csv_place start, char delimiter, sample *s, trf_error *error) {
    *s = (sample){.delimiter = delimiter};
    trf_csv_seek(scanner, start, scanner->source->size, delimiter);
    while (s->count < SAMPLE_ROWS &&
           (s->count < FEWEST_ROWS || scanner->coming.offset - start.offset < SAMPLE_BYTES) &&
           trf_csv_scan(scanner, &s->error) == TRF_OK && scanner->count) {
        if (!scanner->filled)
            continue;
        row r = s->rows[s->count] = describe_row(scanner, options);
        s->numbers += r.numbers;
        s->filled += r.filled;
        if (r.names > s->rows[s->named].names)
            s->named = s->count;
        s->count++;
    }
    trf_status status = s->error.status;
    if (status == TRF_OK || status == TRF_ERROR_INPUT)
        return TRF_OK;
    return trf_fail(error, status, "%s", s->error.message);
}

static bool makes_more_sense(const sample *a, const sample *b) {
    const row *in_a = &a->rows[a->named], *in_b = &b->rows[b->named];
    if (in_a->names != in_b->names)
        return in_a->names > in_b->names;
    if (in_a->names)
        return a->delimiter != ' ' && in_a->filled > in_b->filled;
    if (a->numbers || b->numbers)
        return a->numbers > b->numbers;
    return a->delimiter != ' ' && a->filled > b->filled;
}

/* How many cells most rows with numbers fill. Later rows win ties, as titles come first. */
static size_t usual_width(const sample *s) {
    size_t width = 0, most = 0;
    for (size_t i = 0; i < s->count; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < s->count; j++)
            alike += s->rows[j].filled == s->rows[i].filled && (s->rows[j].numbers || !s->numbers);
        if (alike >= most) {
            most = alike;
            width = s->rows[i].filled;
        }
    }
    return width;
}

/* A title may be as wide as the table. It shows when a blank row parts it from a header that stands
 * right on top of the numbers. */
static bool is_header_after_gap(const sample *s, size_t i, size_t width) {
    if (i == 0 || i + 1 >= s->count)
        return false;
    const row *r = &s->rows[i];
    return r->filled == width && r[1].numbers && r[1].place.row == r->place.row + 1 &&
           r[-1].place.row < r->place.row - 1;
}

/* The table starts at its first full row if that is all text. Failing that, only rows with a single
 * text are titles: any other may be a header or data with a gap in it. */
static size_t first_table_row(const sample *s) {
    size_t width = usual_width(s), full = 0, first = 0;
    for (size_t i = 0; i < s->count && !s->rows[i].numbers; i++)
        if (is_header_after_gap(s, i, width))
            return i;
    while (s->rows[full].filled != width)
        full++;
    if (!s->rows[full].numbers)
        return full;
    while (first < full && s->rows[first].filled == 1 && !s->rows[first].numbers &&
           s->rows[first].begin <= s->rows[full].begin)
        first++;
    /* A header with an unnamed column is not full, and may have titles of any kind above it. */
    return first < full && !s->rows[full - 1].numbers ? full - 1 : first;
}

/* pandas heads unnamed columns 0, 1, 2. Short rows like that are common as data too. */
static bool may_be_numbered_header(const sample *s, size_t first) {
    bool all_fractions = true;
    for (size_t i = first + 1; i < s->count; i++)
        all_fractions &= s->rows[i].fractions == s->rows[i].filled;
    return s->rows[first].counts_up && first + 1 < s->count &&
           (s->rows[first].filled > 2 || all_fractions);
}

static trf_status place_table(const sample *s, const trf_reader_options *options, bool one_column,
                              const char *path, trf_csv_layout *layout, trf_error *error) {
    size_t first = 0;
    bool header = options->header == TRF_HEADER_PRESENT;
    if (options->header == TRF_HEADER_DETECT && options->column_count) {
        size_t names = s->rows[s->named].names;
        if (names < options->column_count && s->error.status != TRF_OK)
            return trf_fail(error, TRF_ERROR_INPUT, "%s", s->error.message);
        if (names < options->column_count)
            return trf_fail(error, TRF_ERROR_INPUT, "%s has no column named '%s'", path,
                            options->columns[names]);
        first = s->named;
        header = true;
    } else if (options->header == TRF_HEADER_DETECT) {
        first = first_table_row(s);
        header = !s->rows[first].numbers && s->rows[first].named;
        if (may_be_numbered_header(s, first))
            return trf_fail(error, TRF_ERROR_INPUT,
                            "%s: row %" PRId64 " may be data, or column numbers as pandas writes "
                            "them; set the header option",
                            path, s->rows[first].place.row);
        if (one_column && first > 0 && !header)
            return trf_fail(
                error, TRF_ERROR_INPUT,
                "%s may be one column under a header, or several under a title; set the "
                "delimiter option (to ';' for one column)",
                path);
    }
    layout->delimiter = s->delimiter;
    layout->top = s->rows[first].place;
    layout->header = header;
    return TRF_OK;
}

/* Passes a byte-order mark, Excel's "sep=;" line, which it does not show, and the rows to skip. */
static trf_status find_start(trf_csv_scanner *scanner, int64_t skip_rows, trf_csv_place *start,
                             char *delimiter, bool *marked, trf_error *error) {
    const trf_input_file *source = scanner->source;
    char head[12] = {0};
    TRF_TRY(trf_input_file_read(source, 0, head, source->size < 11 ? source->size : 11, error));
    *marked = memcmp(head, TRF_BYTE_ORDER_MARK, 3) == 0;
    const char *next = head + (*marked ? 3 : 0);
    if (memcmp(next, "sep=", 4) == 0 && (next[5] == '\r' || next[5] == '\n')) {
        if (!*delimiter)
            *delimiter = next[4];
        next += next[5] == '\r' && next[6] == '\n' ? 7 : 6;
    }
    *start = (trf_csv_place){(uint64_t)(next - head), 1};
    /* Rows to skip may hold anything, so they are lines in which a quote is a letter. */
    trf_csv_seek(scanner, *start, source->size, '\0');
    csv_set_quote(&scanner->parser, '\0');
    for (bool more = true; more && skip_rows > 0; skip_rows--)
        TRF_TRY(trf_csv_scan_any(scanner, &more, error));
    *start = scanner->coming;
    return TRF_OK;
}

trf_status trf_csv_find_layout(trf_csv_scanner *scanner, const trf_reader_options *options,
                               trf_csv_layout *layout, trf_error *error) {
    char given[2] = {options->delimiter};
    trf_csv_place start;
    TRF_TRY(find_start(scanner, options->skip_rows, &start, given, &layout->marked, error));
    const char *delimiters = *given ? given : DELIMITERS, *path = scanner->source->path;
    sample best, other;
    TRF_TRY(take_sample(scanner, options, start, *delimiters, &best, error));
    /* Whether the file, uncut, is a number a row under one text: "price", "1,5", "2,5". */
    bool uncut = !*given && best.filled == best.count;
    bool one_column = uncut && best.numbers + 1 == best.count;
    bool settled =
        options->decimal == ',' && uncut && best.numbers && best.numbers + 1 >= best.count;
    while (!settled && *++delimiters) {
        TRF_TRY(take_sample(scanner, options, start, *delimiters, &other, error));
        if (makes_more_sense(&other, &best))
            best = other;
    }
    if (best.count == 0 && best.error.status != TRF_OK)
        return trf_fail(error, TRF_ERROR_INPUT, "%s", best.error.message);
    if (best.count == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no rows", path);
    return place_table(&best, options, one_column && !settled, path, layout, error);
}

/* The first rows are read once with each possible delimiter, and the reading that makes most sense
 * wins. A wrong guess must end in an error, never in other numbers: so a row is passed over only if
 * it cannot be data, and the rest of the file is then held to the layout strictly. */
#include "formats/csv_layout.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_sample.h"
#include "formats/encoding.h"

/* Ties go to the earlier: "1,5;2,5" has two numbers under either a semicolon or a comma. */
#define DELIMITERS "\t;|, "

/* How many rows are split into as many cells as the last. Spaces lie inside texts too, so they
 * count only if they split every row alike. */
static size_t even_rows(const trf_csv_sample *s) {
    size_t even = 0;
    for (size_t i = 0; i < s->count; i++)
        even += s->rows[i].cells > 1 && s->rows[i].cells == s->rows[s->count - 1].cells;
    return s->delimiter == ' ' && even < s->count ? 0 : even;
}

static bool makes_more_sense(const trf_csv_sample *a, const trf_csv_sample *b, bool raw) {
    const trf_csv_row *in_a = &a->rows[a->named], *in_b = &b->rows[b->named];
    if (in_a->names != in_b->names)
        return in_a->names > in_b->names;
    if (raw && even_rows(a) != even_rows(b))
        return even_rows(a) > even_rows(b);
    if (in_a->names)
        return a->delimiter != ' ' && in_a->filled > in_b->filled;
    if (a->numbers || b->numbers)
        return a->numbers > b->numbers;
    return a->delimiter != ' ' && a->filled > b->filled;
}

/* How many cells most rows with numbers fill. Later rows win ties, as titles come first. */
static size_t usual_width(const trf_csv_sample *s) {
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
static bool is_header_after_gap(const trf_csv_sample *s, size_t i, size_t width) {
    if (i == 0 || i + 1 >= s->count)
        return false;
    const trf_csv_row *r = &s->rows[i];
    return r->filled == width && r[1].numbers && r[1].place.row == r->place.row + 1 &&
           r[-1].place.row < r->place.row - 1;
}

/* The table starts at its first full row if that is all text. Failing that, only rows with a single
 * text are titles: any other may be a header or data with a gap in it. */
static size_t first_table_row(const trf_csv_sample *s) {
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

/* In a raw table any row may have gaps or be all text. So only a lone text is a title, or what a
 * blank row parts from a header on top of numbers. */
static size_t first_raw_row(const trf_csv_sample *s) {
    size_t width = 0, first = 0;
    for (size_t i = 0; i < s->count; i++)
        width = s->rows[i].filled > width ? s->rows[i].filled : width;
    for (size_t i = 0; i < s->count && !s->rows[i].numbers; i++)
        if (is_header_after_gap(s, i, width))
            return i;
    while (width > 1 && s->rows[first].filled == 1 && !s->rows[first].numbers)
        first++;
    /* Above data, the lone text is a header with an unnamed column, or data with gaps. */
    bool above_data = first > 0 && s->rows[first].numbers && s->rows[first - 1].cells > 1;
    return above_data ? first - 1 : first;
}

/* pandas heads unnamed columns 0, 1, 2. Short rows like that are common as data too. */
static bool may_be_numbered_header(const trf_csv_sample *s, size_t first) {
    bool all_fractions = true;
    for (size_t i = first + 1; i < s->count; i++)
        all_fractions &= s->rows[i].fractions == s->rows[i].filled;
    return s->rows[first].counts_up && first + 1 < s->count &&
           (s->rows[first].filled > 2 || all_fractions);
}

/* Years, codes and wavelengths head columns too. Such labels differ, and do not recur as a row. */
static bool may_be_labels(const trf_csv_sample *s, size_t first) {
    const trf_csv_row *r = &s->rows[first];
    for (size_t i = first + 1; i < s->count; i++)
        if (s->rows[i].sum == r->sum)
            return false;
    return first + 1 < s->count && (r->fractions ? r->rises && r->filled > 2 : !r->repeats);
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

trf_status trf_csv_refuse_name(const char *path, const char *name,
                               const trf_reader_options *options, bool utf8, trf_error *error) {
    if (!is_ascii(name) && options->encoding)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has no column named '%s' when it is read with --encoding %s", path,
                        name, options->encoding);
    return trf_fail(error, TRF_ERROR_INPUT, "%s has no column named '%s'%s", path, name,
                    utf8 || is_ascii(name) ? "" : ", and is not UTF-8 text; " TRF_ENCODING_ADVICE);
}

static void start_at(const trf_csv_sample *s, size_t first, bool header, trf_csv_layout *layout) {
    layout->delimiter = s->delimiter;
    layout->top = s->rows[first].place;
    layout->data = header ? s->rows[first].after : first ? s->rows[first - 1].after : s->start;
    layout->header = layout->names_are_sure = header;
    layout->doubted_row = layout->top.row;
}

/* The header is the row that has the wanted names. */
static trf_status place_by_names(const trf_csv_sample *s, const trf_reader_options *options,
                                 const char *path, trf_csv_layout *layout, trf_error *error) {
    const trf_csv_row *header = &s->rows[s->named];
    const char *lacking = trf_csv_wanted_name(options, header->names);
    if (lacking && s->error.status != TRF_OK)
        return trf_fail(error, TRF_ERROR_INPUT, "%s", s->error.message);
    if (lacking)
        return trf_csv_refuse_name(path, lacking, options, s->utf8, error);
    start_at(s, s->named, true, layout);
    bool below_numbers = s->named > 0 && header[-1].numbers && header[-1].filled >= header->filled;
    if (!header->named || below_numbers)
        layout->doubt = "has the names given and was read as the header, but it may be data; to "
                        "choose columns by their numbers, give --header no";
    return TRF_OK;
}

static trf_status place_by_looks(const trf_csv_sample *s, bool raw, bool one_column,
                                 const char *path, trf_csv_layout *layout, trf_error *error) {
    size_t first = raw ? first_raw_row(s) : first_table_row(s);
    const trf_csv_row *top = &s->rows[first];
    bool header = !top->numbers && top->named;
    if (may_be_numbered_header(s, first))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: row %" PRId64 " may be data, or column numbers as pandas writes them; "
                        "give --header yes or --header no",
                        path, top->place.row);
    if (one_column && first > 0 && !header)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s may be one column under a header, or several under a title; give "
                        "--delimiter (';' for one column)",
                        path);
    start_at(s, first, header, layout);
    layout->names_are_sure = header && s->numbers;
    if (header && top->placeholders) {
        layout->doubt = "was read as the header, but it may be data with missing values; give "
                        "--header yes or --header no";
    } else if (!header && first > 0 && top[-1].placeholders) {
        layout->doubt = "was skipped as a title, but it may be data with missing values; give "
                        "--skip-rows or --header no";
        layout->doubted_row = top[-1].place.row;
    } else if (!header && may_be_labels(s, first)) {
        layout->doubt = "was read as data, but its numbers may name the columns; give --header yes "
                        "or --header no";
    }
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
    trf_csv_sample best, other;
    TRF_TRY(trf_csv_take_sample(scanner, options, start, *delimiters, &best, error));
    /* Whether the file, uncut, is a number a row under one text: "price", "1,5", "2,5". */
    bool uncut = !*given && best.filled == best.count;
    bool one_column = uncut && best.numbers + 1 == best.count;
    bool settled =
        options->decimal == ',' && uncut && best.numbers && best.numbers + 1 >= best.count;
    while (!settled && *++delimiters) {
        TRF_TRY(trf_csv_take_sample(scanner, options, start, *delimiters, &other, error));
        if (makes_more_sense(&other, &best, options->raw))
            best = other;
    }
    if (best.count == 0 && best.error.status != TRF_OK)
        return trf_fail(error, TRF_ERROR_INPUT, "%s", best.error.message);
    if (best.count == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no rows", path);
    if (options->header != TRF_HEADER_DETECT) {
        start_at(&best, 0, options->header == TRF_HEADER_PRESENT, layout);
        return TRF_OK;
    }
    return trf_csv_wanted_name(options, 0)
               ? place_by_names(&best, options, path, layout, error)
               : place_by_looks(&best, options->raw, one_column && !settled, path, layout, error);
}

#include "formats/csv_scanner.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"

void trf_csv_scanner_open(trf_csv_scanner *scanner, const trf_input_file *source) {
    scanner->source = source;
}

void trf_csv_scanner_close(trf_csv_scanner *scanner) {
    csv_free(&scanner->parser);
    trf_free_secret(scanner->text.items, scanner->text.capacity);
    free(scanner->starts.items);
    explicit_bzero(scanner, sizeof *scanner);
}

void trf_csv_seek(trf_csv_scanner *scanner, trf_csv_place place, uint64_t limit, char delimiter) {
    /* Strict, because a stray quote would otherwise swallow the rows up to the next one. */
    csv_free(&scanner->parser);
    (void)csv_init(&scanner->parser,
                   CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
    csv_set_delim(&scanner->parser, (unsigned char)delimiter);
    csv_set_blk_size(&scanner->parser, 4096);
    scanner->coming = place;
    scanner->limit = limit;
    scanner->used = scanner->buffered = 0;
    scanner->status = TRF_OK;
}

static trf_status refuse_row(const trf_csv_scanner *scanner, const char *problem) {
    return trf_fail(scanner->error, TRF_ERROR_INPUT, "%s: row %" PRId64 " %s",
                    scanner->source->path, scanner->place.row, problem);
}

static trf_status add_cell(trf_csv_scanner *scanner, const char *cell, size_t bytes) {
    if (scanner->count == TRF_CSV_MAX_COLUMNS) {
        scanner->too_large = true;
        return refuse_row(scanner, "has more cells than the limit of 16777216");
    }
    size_t start = scanner->text.count;
    if (!TRF_PUSH(scanner->error, scanner->starts, (uint32_t)start) ||
        !trf_reserve(&scanner->text.items, &scanner->text.capacity, start + bytes + 1, 1,
                     scanner->error))
        return TRF_ERROR_MEMORY;
    if (bytes) {
        memcpy(scanner->text.items + start, cell, bytes);
        if (scanner->filled++ == 0)
            scanner->begin = scanner->count;
        scanner->end = scanner->count + 1;
    }
    scanner->text.items[start + bytes] = '\0';
    scanner->text.count += bytes + 1;
    scanner->quoted_empty = cell && !bytes;
    scanner->count++;
    return TRF_OK;
}

static void on_cell(void *cell, size_t bytes, void *user) {
    trf_csv_scanner *scanner = user;
    if (scanner->status == TRF_OK)
        scanner->status = add_cell(scanner, cell, bytes);
}

static void on_row(int terminator, void *user) {
    (void)terminator;
    ((trf_csv_scanner *)user)->row_ended = true;
}

/* Leaves unused bytes in the buffer, unless the file has ended. */
static trf_status fill(trf_csv_scanner *scanner) {
    if (scanner->used < scanner->buffered)
        return TRF_OK;
    uint64_t left = scanner->limit - scanner->coming.offset;
    scanner->used = 0;
    scanner->buffered = left < sizeof scanner->buffer ? left : sizeof scanner->buffer;
    return trf_input_file_read(scanner->source, scanner->coming.offset, scanner->buffer,
                               scanner->buffered, scanner->error);
}

static void consume(trf_csv_scanner *scanner, size_t bytes) {
    scanner->used += bytes;
    scanner->coming.offset += bytes;
}

/* libcsv does not say where a row ends, so it gets no more than one line at a time. */
static trf_status parse_line(trf_csv_scanner *scanner) {
    const char *line = scanner->buffer + scanner->used;
    size_t bytes = 0, most = scanner->buffered - scanner->used;
    while (bytes < most) {
        char c = line[bytes++];
        if (c == '\0')
            return refuse_row(scanner, "has a NUL byte, as UTF-16 text and workbooks do; give "
                                       "--encoding UTF-16, or save the file as CSV in UTF-8");
        if (c == '\n' || c == '\r')
            break;
    }
    if (csv_parse(&scanner->parser, line, bytes, on_cell, on_row, scanner) != bytes)
        return csv_error(&scanner->parser) == CSV_EPARSE
                   ? refuse_row(scanner, "has a stray quote; a cell with a quote in it must stand "
                                         "in quotes, with its own doubled")
                   : trf_fail_memory(scanner->error);
    consume(scanner, bytes);
    if (scanner->coming.offset - scanner->place.offset > TRF_CSV_MAX_ROW_BYTES) {
        scanner->too_large = !scanner->many_lines;
        return refuse_row(scanner, "is longer than the limit of 256 MiB");
    }
    scanner->many_lines |= line[bytes - 1] == '\n' || line[bytes - 1] == '\r';
    if (scanner->row_ended && line[bytes - 1] == '\r') {
        TRF_TRY(fill(scanner));
        consume(scanner, scanner->buffered && scanner->buffer[scanner->used] == '\n');
    }
    return scanner->status;
}

trf_status trf_csv_scan_any(trf_csv_scanner *scanner, bool *more, trf_error *error) {
    scanner->error = error;
    scanner->place = scanner->coming;
    scanner->coming.row++;
    scanner->count = scanner->filled = scanner->begin = scanner->end = 0;
    scanner->text.count = scanner->starts.count = 0;
    scanner->row_ended = scanner->many_lines = scanner->too_large = false;
    while (!scanner->row_ended && scanner->coming.offset < scanner->limit) {
        TRF_TRY(fill(scanner));
        TRF_TRY(parse_line(scanner));
    }
    if (!scanner->row_ended && csv_fini(&scanner->parser, on_cell, on_row, scanner))
        return refuse_row(scanner, "opens a quote that is never closed");
    *more = scanner->row_ended;
    return scanner->status;
}

trf_status trf_csv_scan(trf_csv_scanner *scanner, trf_error *error) {
    bool more;
    do
        TRF_TRY(trf_csv_scan_any(scanner, &more, error));
    while (more && !scanner->filled);
    return TRF_OK;
}

const char *trf_csv_cell(const trf_csv_scanner *scanner, size_t column) {
    return column < scanner->count ? scanner->text.items + scanner->starts.items[column] : "";
}

const char *trf_csv_trimmed_cell(trf_csv_scanner *scanner, size_t column) {
    if (column >= scanner->count)
        return "";
    return trf_cell_text(trf_cell_trim(scanner->text.items + scanner->starts.items[column]));
}

bool trf_csv_is_utf8(const trf_csv_scanner *scanner) {
    for (size_t i = scanner->begin; i < scanner->end; i++)
        if (!trf_cell_is_utf8(trf_csv_cell(scanner, i)))
            return false;
    return true;
}

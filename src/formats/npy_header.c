/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include <inttypes.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/shape.h"
#include "formats/npy.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 16384, ALIGNMENT = 64 };

typedef struct parser {
    const char *next, *path;
    trf_npy_header *header;
    trf_error *error;
} parser;

static trf_status damaged(const parser *p) {
    return trf_fail(p->error, TRF_ERROR_INPUT, "%s: the .npy header is damaged", p->path);
}

static bool accept(parser *p, const char *token) {
    p->next += strspn(p->next, " \t\r\n");
    size_t length = strlen(token);
    if (strncmp(p->next, token, length) != 0)
        return false;
    p->next += length;
    return true;
}

static bool parse_string(parser *p, char *text, size_t room) {
    if (!accept(p, "'") && !accept(p, "\""))
        return false;
    const char *end = strchr(p->next, p->next[-1]);
    if (!end || (size_t)(end - p->next) >= room)
        return false;
    memcpy(text, p->next, (size_t)(end - p->next));
    text[end - p->next] = '\0';
    p->next = end + 1;
    return true;
}

static trf_status refuse_type(const parser *p, const char *contents) {
    return trf_fail(p->error, TRF_ERROR_INPUT,
                    "%s holds %s; save plain numbers, as with array.astype('float64')", p->path,
                    contents);
}

static trf_status parse_type(parser *p) {
    static const struct {
        char name[4];
        size_t width;
    } types[] = {{"b1", 1}, {"i1", 1}, {"i2", 2}, {"i4", 4}, {"i8", 8}, {"u1", 1},  {"u2", 2},
                 {"u4", 4}, {"u8", 8}, {"f2", 2}, {"f4", 4}, {"f8", 8}, {"f16", 16}};
    if (accept(p, "["))
        return refuse_type(p, "a structured array");
    char text[32];
    if (!parse_string(p, text, sizeof text))
        return damaged(p);
    const char *name = text + strspn(text, "<>|=");
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(name, types[i].name) == 0) {
            p->header->kind = name[0];
            p->header->width = types[i].width;
            p->header->big_endian = text[0] == '>';
            return TRF_OK;
        }
    }
    switch (name[0]) {
    case 'O': return refuse_type(p, "Python objects");
    case 'c': return refuse_type(p, "complex numbers");
    case 'S':
    case 'U': return refuse_type(p, "strings");
    case 'M':
    case 'm': return refuse_type(p, "dates or times");
    default: return refuse_type(p, "elements of an unknown type");
    }
}

static trf_status parse_order(parser *p) {
    p->header->column_major = accept(p, "True");
    return p->header->column_major || accept(p, "False") ? TRF_OK : damaged(p);
}

static trf_status parse_shape(parser *p) {
    trf_shape *shape = &p->header->shape;
    if (!accept(p, "("))
        return damaged(p);
    for (bool more = true; !accept(p, ")"); more = accept(p, ",")) {
        size_t digits = strspn(p->next, "0123456789");
        if (!more || digits == 0 || digits > 18)
            return damaged(p);
        if (shape->rank == TRF_MAX_RANK)
            return trf_fail(p->error, TRF_ERROR_INPUT,
                            "%s has more dimensions than the limit of %d", p->path, TRF_MAX_RANK);
        shape->dims[shape->rank++] = strtoimax(p->next, NULL, 10);
        p->next += digits;
        (void)accept(p, "L"); /* as Python 2 wrote them */
    }
    if (trf_array_count(*shape) < 0)
        return trf_fail(p->error, TRF_ERROR_INPUT,
                        "%s has the shape %s; the limit is %" PRId64 " elements", p->path,
                        trf_shape_text(*shape).text, TRF_MAX_ELEMENTS);
    return TRF_OK;
}

static trf_status parse_dictionary(parser *p) {
    static const struct {
        const char *key;
        trf_status (*parse)(parser *);
    } entries[3] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    bool seen[3] = {false};
    if (!accept(p, "{"))
        return damaged(p);
    for (int count = 0; count < 3; count++) {
        char key[16];
        if (!parse_string(p, key, sizeof key) || !accept(p, ":"))
            return damaged(p);
        size_t i = 0;
        while (i < 3 && strcmp(key, entries[i].key) != 0)
            i++;
        if (i == 3 || seen[i])
            return damaged(p);
        seen[i] = true;
        TRF_TRY(entries[i].parse(p));
        (void)accept(p, ",");
    }
    return accept(p, "}") ? TRF_OK : damaged(p);
}

static trf_status check_length(const trf_input_file *source, const trf_npy_header *header,
                               trf_error *error) {
    uint64_t needed = (uint64_t)trf_array_count(header->shape) * header->width;
    uint64_t present = source->size - header->data_offset;
    if (present == needed)
        return TRF_OK;
    return trf_fail(
        error, TRF_ERROR_INPUT, "%s %s: its shape %s takes %" PRIu64 " bytes, but it has %" PRIu64,
        source->path, present < needed ? "is truncated" : "holds more than one array or is damaged",
        trf_shape_text(header->shape).text, needed, present);
}

trf_status trf_npy_read_header(const trf_input_file *source, trf_npy_header *header,
                               trf_error *error) {
    char start[MAX_HEADER_BYTES + 1] = {0};
    size_t bytes = source->size < MAX_HEADER_BYTES ? source->size : MAX_HEADER_BYTES;
    TRF_TRY(trf_input_file_read(source, 0, start, bytes, error));
    if (memcmp(start, "PK", 2) == 0)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s is a zip archive such as .npz; save one array with numpy.save",
                        source->path);
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s is not a .npy file", source->path);
    trf_cursor cursor = {(const uint8_t *)start + MAGIC_BYTES, bytes - MAGIC_BYTES, false};
    uint64_t major = trf_cursor_number(&cursor, 1), minor = trf_cursor_number(&cursor, 1);
    if (major > 3)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has .npy version %" PRIu64 ".%" PRIu64 "; the newest known is 3.0",
                        source->path, major, minor);
    size_t length = trf_cursor_number(&cursor, major == 1 ? 2 : 4);
    parser p = {(const char *)trf_cursor_take(&cursor, length), source->path, header, error};
    if (cursor.failed || major == 0)
        return damaged(&p);
    *header = (trf_npy_header){.data_offset = bytes - cursor.left};
    start[header->data_offset] = '\0';
    TRF_TRY(parse_dictionary(&p));
    return check_length(source, header, error);
}

void trf_npy_write_header(FILE *stream, trf_shape shape, trf_dtype dtype) {
    static const char *const types[] = {[TRF_F32] = "<f4", [TRF_F64] = "<f8", [TRF_I32] = "<i4",
                                        [TRF_I64] = "<i8", [TRF_U8] = "|u1",  [TRF_BOOL] = "|b1"};
    trf_shape_string dims = trf_shape_text(shape);
    char text[320];
    int length = snprintf(
        text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (%.*s%s), }",
        types[dtype], (int)strlen(dims.text) - 2, dims.text + 1, shape.rank == 1 ? "," : "");
    int prefix = MAGIC_BYTES + 4;
    int padded = (prefix + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - prefix;
    (void)fprintf(stream, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded & 0xff, padded >> 8, padded - 1,
                  text);
}

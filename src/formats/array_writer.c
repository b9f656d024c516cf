#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shape.h"
#include "formats/array_format.h"
#include "formats/csv_cell.h"
#include "formats/csv_scanner.h"
#include "formats/npy.h"
#include "trefoil/arrays.h"

enum { BLOCK = 1024, FLOAT_DIGITS = 9, DOUBLE_DIGITS = 17 };

/* The length of a number's text, and the time to make it, depend on the number. So the elements of
 * a CSV file wait in `spool`, a draft that never gets a name, and become text at the commit. */
struct trf_writer {
    trf_draft draft, spool;
    trf_array_format format;
    trf_dtype dtype;
    size_t columns, written, count;
};

/* One column is NAME and several are NAME_0, NAME_1 and so on. A name that would be read back as
 * data, as ONNX exporters' "17" would, always gets its number. */
static trf_status write_csv_header(trf_writer *writer, const char *name, trf_error *error) {
    size_t room = TRF_ESCAPE_GROWTH * strlen(name) + 24;
    char *cell = malloc(room);
    if (!cell)
        return trf_fail_memory(error);
    trf_escape(cell, room, name, TRF_ESCAPE_NAME);
    size_t length = strlen(cell);
    bool numbered = writer->columns > 1 || !trf_cell_is_name(cell);
    for (size_t i = 0; i < writer->columns; i++) {
        if (numbered)
            (void)snprintf(cell + length, room - length, "_%zu", i);
        trf_cell_write(writer->draft.stream, cell, writer->format.delimiter);
        (void)fputc(i + 1 < writer->columns ? writer->format.delimiter : '\n',
                    writer->draft.stream);
    }
    free(cell);
    return TRF_OK;
}

static trf_status start(trf_writer *writer, const char *path, const char *name, trf_shape shape,
                        trf_error *error) {
    int64_t count = trf_array_count(shape);
    if (count < 0 || trf_dtype_size(writer->dtype) == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "cannot write %s: its shape or type is invalid",
                        path);
    writer->count = (size_t)count;
    writer->columns = 1;
    for (int axis = 1; axis < shape.rank; axis++)
        writer->columns *= (size_t)shape.dims[axis];
    TRF_TRY(trf_array_format_of(path, &writer->format, error));
    if (writer->format.csv && !count && writer->columns > TRF_CSV_MAX_COLUMNS)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "cannot write %s: it would be only a header of %zu columns; use .npy", path,
                        writer->columns);
    TRF_TRY(trf_draft_open(&writer->draft, path, 0666, error));
    if (writer->format.csv) {
        TRF_TRY(trf_draft_open(&writer->spool, path, 0600, error));
        return write_csv_header(writer, name && *name ? name : "value", error);
    }
    trf_npy_write_header(writer->draft.stream, shape, writer->dtype);
    return TRF_OK;
}

trf_writer *trf_writer_open(const char *path, const char *name, trf_shape shape, trf_dtype dtype,
                            trf_error *error) {
    trf_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    writer->dtype = dtype;
    if (start(writer, path, name, shape, error) == TRF_OK)
        return writer;
    trf_writer_free(writer);
    return NULL;
}

/* Where the elements are appended, in binary. */
static trf_draft *binary_draft(trf_writer *writer) {
    return writer->format.csv ? &writer->spool : &writer->draft;
}

/* After a failed write, the draft's commit says why. Nothing is left on disk. */
static trf_status fail_with(trf_writer *writer, trf_draft *failed, trf_error *error) {
    trf_status status = trf_draft_commit(failed, error);
    trf_draft_abandon(&writer->draft);
    trf_draft_abandon(&writer->spool);
    return status;
}

static size_t block_at(size_t first, size_t count) {
    return count - first < BLOCK ? count - first : BLOCK;
}

static void write_cells(trf_writer *writer, const void *stored, size_t first, size_t count) {
    FILE *stream = writer->draft.stream;
    for (size_t i = 0; i < count; i++) {
        double value;
        trf_load_doubles(writer->dtype, stored, i, 1, &value);
        trf_cell_write_number(stream, value,
                              writer->dtype == TRF_F32 ? FLOAT_DIGITS : DOUBLE_DIGITS);
        bool last = (first + i + 1) % writer->columns == 0;
        (void)fputc(last ? '\n' : writer->format.delimiter, stream);
    }
}

static trf_status write_text(trf_writer *writer, trf_error *error) {
    FILE *spool = writer->spool.stream;
    if (fflush(spool))
        return fail_with(writer, &writer->spool, error);
    rewind(spool);
    for (size_t done = 0; done < writer->count; done += BLOCK) {
        uint64_t stored[BLOCK];
        size_t block = block_at(done, writer->count);
        if (fread(stored, trf_dtype_size(writer->dtype), block, spool) != block) {
            trf_status status =
                trf_fail(error, TRF_ERROR_SYSTEM,
                         "cannot write %s: its numbers cannot be read back", writer->draft.path);
            trf_draft_abandon(&writer->draft);
            return status;
        }
        write_cells(writer, stored, done, block);
        if (ferror(writer->draft.stream))
            return fail_with(writer, &writer->draft, error);
    }
    trf_draft_abandon(&writer->spool);
    return TRF_OK;
}

static trf_status check_open(const trf_writer *writer, trf_error *error) {
    return writer->draft.stream
               ? TRF_OK
               : trf_fail(error, TRF_ERROR_INPUT, "the array file has been closed");
}

trf_status trf_writer_write(trf_writer *writer, const double *values, size_t count,
                            trf_error *error) {
    TRF_TRY(check_open(writer, error));
    if (count > writer->count - writer->written)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has room for only %zu elements",
                        writer->draft.path, writer->count);
    trf_draft *binary = binary_draft(writer);
    for (size_t done = 0; done < count; done += BLOCK) {
        uint64_t stored[BLOCK];
        size_t block = block_at(done, count);
        trf_store_doubles(writer->dtype, stored, 0, block, values + done);
        (void)fwrite(stored, trf_dtype_size(writer->dtype), block, binary->stream);
    }
    writer->written += count;
    return ferror(binary->stream) ? fail_with(writer, binary, error) : TRF_OK;
}

trf_status trf_writer_commit(trf_writer *writer, trf_error *error) {
    TRF_TRY(check_open(writer, error));
    if (writer->written < writer->count)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has only %zu of its %zu elements",
                        writer->draft.path, writer->written, writer->count);
    if (writer->format.csv)
        TRF_TRY(write_text(writer, error));
    return trf_draft_commit(&writer->draft, error);
}

void trf_writer_free(trf_writer *writer) {
    if (!writer)
        return;
    trf_draft_abandon(&writer->draft);
    trf_draft_abandon(&writer->spool);
    free(writer);
}

/* Writing an owner's rows that have a common id. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "formats/alignment.h"
#include "formats/csv_cell.h"
#include "formats/encoding.h"

static trf_status copy_row(trf_csv_table *table, uint64_t offset, uint64_t limit, FILE *stream,
                           trf_error *error) {
    trf_csv_table_seek(table, offset, limit);
    TRF_TRY(trf_csv_table_again(table, error));
    for (size_t i = 0; i < table->room; i++) {
        trf_cell_write(stream, trf_csv_cell(&table->scanner, i), table->layout.delimiter);
        (void)fputc(i + 1 < table->room ? table->layout.delimiter : '\n', stream);
    }
    return TRF_OK;
}

static trf_status copy_header(trf_alignment *alignment, FILE *stream, trf_error *error) {
    const trf_csv_layout *layout = &alignment->table.layout;
    /* Without the mark, Excel would not read the copy as UTF-8. */
    if (layout->marked || alignment->source.converted)
        (void)fputs(TRF_BYTE_ORDER_MARK, stream);
    if (!layout->header)
        return TRF_OK;
    return copy_row(&alignment->table, layout->top.offset, layout->data.offset, stream, error);
}

/* Writes the rows of the ids `first` to `end`. Each passes through memory, where it is blanked if
 * its id is not common. A failed write shows when the draft is synced. */
static trf_status copy_rows(trf_alignment *alignment, size_t first, size_t end, FILE *stream,
                            trf_error *error) {
    char *text = NULL;
    size_t bytes = 0;
    FILE *row = open_memstream(&text, &bytes);
    if (!row)
        return trf_fail_memory(error);
    trf_status status = TRF_OK;
    for (size_t i = first; i < end && !ferror(stream); i++) {
        const trf_id *id = &alignment->ids.items[i];
        rewind(row);
        status = copy_row(&alignment->table, id->offset, id->offset + id->bytes, row, error);
        if (status == TRF_OK && (fflush(row) || ferror(row)))
            status = trf_fail_memory(error);
        if (status != TRF_OK)
            break;
        if (i >= alignment->common)
            memset(text, ' ', bytes);
        (void)fwrite(text, 1, bytes, stream);
        explicit_bzero(text, bytes);
    }
    int reason = errno;
    (void)fclose(row);
    free(text);
    errno = reason;
    return status;
}

static trf_status copy_result(trf_alignment *alignment, FILE *stream, trf_error *error) {
    TRF_TRY(copy_header(alignment, stream, error));
    return copy_rows(alignment, 0, alignment->common, stream, error);
}

trf_status trf_alignment_open_draft(const char *path, trf_draft *draft, trf_error *error) {
    TRF_TRY(trf_alignment_check_path(path, error));
    return trf_draft_open(draft, path, 0666, error);
}

trf_status trf_alignment_fill_draft(trf_alignment *alignment, trf_error *error) {
    FILE *stream = alignment->draft.stream;
    TRF_TRY(copy_result(alignment, stream, error));
    alignment->common_bytes = ftello(stream);
    TRF_TRY(copy_rows(alignment, alignment->common, alignment->ids.count, stream, error));
    return trf_draft_sync(&alignment->draft, error);
}

static trf_status check_result(const trf_alignment *alignment, trf_error *error) {
    if (!alignment->other)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has not been aligned", alignment->source.path);
    if (!alignment->common)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "none of the %zu ids in %s is among the other owner's %zu; ids are "
                        "compared as exact text, so 007 is not 7",
                        alignment->ids.count, alignment->source.path, alignment->other);
    return TRF_OK;
}

static trf_status name_draft(trf_alignment *alignment, trf_error *error) {
    trf_draft *draft = &alignment->draft;
    trf_error cause = {0};
    trf_status status = ftruncate(fileno(draft->stream), alignment->common_bytes)
                            ? trf_fail(&cause, TRF_ERROR_SYSTEM, "cannot write %s: %s", draft->path,
                                       strerror(errno))
                            : trf_draft_commit(draft, &cause);
    if (status == TRF_OK)
        return TRF_OK;
    return trf_fail(error, status, "%s; the other owner may have its new file, so align again",
                    cause.message);
}

trf_status trf_alignment_commit(trf_alignment *alignment, trf_error *error) {
    if (!alignment->draft.stream)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no draft to commit",
                        alignment->source.path);
    trf_status status = check_result(alignment, error);
    if (status == TRF_OK)
        status = name_draft(alignment, error);
    trf_draft_abandon(&alignment->draft);
    return status;
}

trf_status trf_alignment_save(trf_alignment *alignment, const char *path, trf_error *error) {
    TRF_TRY(check_result(alignment, error));
    trf_draft draft;
    TRF_TRY(trf_alignment_open_draft(path, &draft, error));
    trf_status status = copy_result(alignment, draft.stream, error);
    if (status == TRF_OK)
        status = trf_draft_commit(&draft, error);
    trf_draft_abandon(&draft);
    return status;
}

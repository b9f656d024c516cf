/* A part's cells as text, from a file or from memory. */
#include <math.h>

#include "formats/csv_cell.h"
#include "job/source.h"

/* Room for a row of numbers and for their digits. */
struct trf_spelled_row {
    double *values;
    trf_spelling *digits;
};

bool trf_part_is_text(const trf_row_part *part, size_t column) {
    if (part->reader)
        return trf_reader_is_text(part->reader, column);
    return part->held && part->data.texts && part->data.texts[column];
}

static trf_status spell_row(trf_job *job, trf_row_part *part, int64_t row, const char **cells) {
    size_t count = (size_t)trf_row_size(part->shape);
    if (!part->spelled) {
        TRF_JOB_ALLOCATE(job, part->spelled, 1);
        TRF_JOB_ALLOCATE(job, part->spelled->values, count);
        TRF_JOB_ALLOCATE(job, part->spelled->digits, count);
    }
    struct trf_spelled_row *room = part->spelled;
    trf_row_part stored = *part;
    stored.column_order = NULL;
    TRF_TRY(trf_part_read(job, &stored, row, 1, room->values));
    for (size_t i = 0; i < count; i++) {
        const char *text = trf_part_is_text(part, i) ? part->data.texts[i][row] : NULL;
        if (!isnan(room->values[i])) {
            room->digits[i] = trf_cell_spell(room->values[i]);
            text = room->digits[i].text;
        }
        cells[i] = text && *text ? text : NULL;
    }
    return TRF_OK;
}

trf_status trf_part_texts(trf_job *job, trf_row_part *part, int64_t row, const char **cells) {
    if (part->reader && trf_reader_is_csv(part->reader))
        return trf_reader_texts(part->reader, row, cells, &job->error);
    return spell_row(job, part, row, cells);
}

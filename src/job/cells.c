/* From a raw part's cells to the values of a model's inputs. */
#include "job/cells.h"

#include <math.h>

#include "formats/csv_cell.h"
#include "job/session.h"
#include "mpc_ops/cells/selection.h"
#include "onnx/text.h"

trf_status trf_cells_start(trf_job *job, trf_row_part *part, const trf_model_value *wanted) {
    int64_t count = trf_row_size(part->shape);
    TRF_JOB_ALLOCATE(job, part->uses, count + 1);
    TRF_JOB_ALLOCATE(job, part->cells, count + 1);
    for (int64_t i = 0; i < count; i++)
        part->uses[i].wanted = wanted;
    return TRF_OK;
}

trf_status trf_cells_check_types(trf_job *job, const trf_row_part *part) {
    for (size_t i = 0; i < (size_t)trf_row_size(part->shape); i++) {
        const trf_model_value *wanted = part->uses[i].wanted;
        if (wanted && !wanted->text && trf_part_is_text(part, i))
            return trf_job_refuse(job, "%s: its column %s holds text, but '%s' takes numbers",
                                  part->label, trf_part_column_label(job, part, i), wanted->name);
    }
    return TRF_OK;
}

bool trf_column_knows(const trf_column_use *use, double value) {
    for (const struct trf_column_encoder *e = use->encoders; e; e = e->next)
        if (trf_lists_category(e->node, value))
            return true;
    return false;
}

/* ---- Text ---- */

/* The code of a category of this column, or 0. A file's cells have lost the spaces around them,
 * which the model's categories may still have. */
static int64_t known_code(const trf_model *model, const trf_column_use *use, const char *text,
                          bool trimmed) {
    int64_t code = trf_model_text_code(model, text);
    if (code && trf_column_knows(use, (double)code))
        return code;
    for (int64_t left = trimmed ? trf_onnx_codes_like(model, text, &code) : 0; left--; code++)
        if (trf_column_knows(use, (double)code))
            return code;
    return 0;
}

/* A gap is the category "" or, as pandas makes it into text, "nan". In a file NA and its like are
 * gaps too, unless they are categories themselves. */
static int64_t code_of(const trf_model *model, const trf_column_use *use, const char *text,
                       bool in_file) {
    int64_t code = text ? known_code(model, use, text, in_file) : 0;
    if (code || (text && *text && !(in_file && trf_cell_is_gap_in_text(text))))
        return code;
    code = known_code(model, use, "", in_file);
    return code ? code : known_code(model, use, "nan", false);
}

static double convert_cell(const trf_model *model, const trf_row_part *part, size_t column,
                           double value) {
    const trf_column_use *use = &part->uses[column];
    if (!use->wanted->text)
        return use->wanted->raw && use->wanted->dtype == TRF_F32 ? (float)value : value;
    if (!trf_part_is_text(part, column))
        return (double)code_of(model, use, isnan(value) ? NULL : trf_cell_spell(value).text, false);
    return (double)code_of(model, use, part->cells[column], part->reader != NULL);
}

trf_status trf_cells_convert(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                             double *values) {
    size_t count = (size_t)trf_row_size(part->shape);
    bool reads_text = false;
    for (size_t i = 0; i < count; i++)
        reads_text |= trf_part_is_text(part, i);
    for (int64_t row = first; row < first + rows; row++, values += count) {
        if (reads_text)
            TRF_TRY(trf_part_texts(job, part, row, part->cells));
        for (size_t i = 0; i < count; i++)
            if (part->uses[i].wanted)
                values[i] = convert_cell(job->session->model, part, i, values[i]);
    }
    return TRF_OK;
}

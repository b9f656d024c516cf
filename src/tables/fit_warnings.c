/* Columns that a fit takes, but that their owner may regret. Only that owner is told. */
#include <math.h>

#include "tables/fit.h"

#define LARGEST_PREDICTED 0x1p24
#define LARGEST_SCORED 0x1p40
#define SMALLEST_TARGET 0x1p-8 /* a thousand of a prediction's steps */

enum { FEWEST_IDS = 30 };

static double largest_of(const double *cells, int64_t rows) {
    double largest = 0;
    for (int64_t row = 0; row < rows; row++)
        largest = fmax(largest, fabs(cells[row]));
    return largest;
}

static bool counts_rows(const double *cells, int64_t rows) {
    bool counts = rows >= FEWEST_IDS;
    for (int64_t row = 1; row < rows; row++)
        counts &= cells[row] == cells[row - 1] + 1;
    return counts;
}

static const char *doubt_of(const trf_fit *fit, size_t column, const double *cells, int64_t rows) {
    double largest = largest_of(cells, rows);
    if (column == fit->base.table.target) {
        if (largest > LARGEST_PREDICTED)
            return "passes 16777216, and `infer` and `evaluate` give no such prediction. For "
                   "those, fit it in larger units, such as thousands";
        return largest > 0 && largest < SMALLEST_TARGET
                   ? "is so small that `infer` and `evaluate` would give few digits of it. For "
                     "those, fit it in smaller units"
                   : NULL;
    }
    if (counts_rows(cells, rows))
        return "goes up by one in each row, and is a feature. If it holds ids, give --id or "
               "--except";
    return fit->options.method != TRF_FIT_BOOSTED && largest > LARGEST_SCORED
               ? "passes 2^40, which `infer` and `evaluate` refuse in a regression. For "
                 "those, fit it in larger units, such as thousands"
               : NULL;
}

static void warn_of(trf_job *job, size_t column) {
    const trf_joint_table *table = &job->table_job->table;
    if (table->columns[column].categories)
        return;
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        const double *cells = trf_part_cells_of(p, column);
        const char *doubt = cells ? doubt_of(trf_fit_of(job), column, cells, p->rows) : NULL;
        if (doubt)
            trf_part_warn(job, p->file,
                          trf_job_text(job, "%s: its column '%s' %s", p->file->label,
                                       table->columns[column].name, doubt));
    }
}

void trf_fit_warn_owners(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    for (size_t i = 0; i < fit->feature_count; i++)
        warn_of(job, fit->features[i]);
    warn_of(job, fit->base.table.target);
}

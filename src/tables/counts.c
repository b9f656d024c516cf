/* How often each category occurs: in all, and in each group. An owner counts what it can see. Where
 * the groups are another owner's, the counts are the product of the two's one-hot rows. */
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "tables/describe.h"

enum { BATCH_CELLS = 1 << 21 };

static int64_t categories_of(const trf_description *d, size_t column) {
    return d->base.table.columns[column].category_count;
}

/* ---- Counts that owners make alone ---- */

/* A part's counts of [groups, categories]. Without `by_group`, all rows are one group. */
static trf_tensor *own_counts(trf_job *job, trf_table_stage *stage, const trf_table_part *part,
                              size_t column, bool by_group) {
    const trf_description *d = trf_description_of(job);
    const trf_shape shape =
        TRF_SHAPE(by_group ? categories_of(d, d->group_column) : 1, categories_of(d, column));
    double *counts = trf_arena_alloc(&job->arena, (size_t)trf_shape_count(shape), sizeof *counts);
    const double *cells = trf_part_cells_of(part, column);
    const double *groups = by_group ? trf_part_cells_of(part, d->group_column) : NULL;
    for (int64_t row = 0; counts && cells && row < part->rows; row++) {
        const double place = (groups ? groups[row] * (double)shape.dims[1] : 0) + cells[row];
        if (!isnan(place))
            counts[(int64_t)place]++;
    }
    return trf_stage_input(stage, shape, part->file->data.who, TRF_INTEGER, counts);
}

/* Their sum over the parts, or NULL if no part can count. */
static trf_tensor *joint_counts(trf_job *job, trf_table_stage *stage, size_t column,
                                bool by_group) {
    const trf_description *d = trf_description_of(job);
    const trf_joint_table *table = &d->base.table;
    trf_tensor *sum = NULL;
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        if (trf_part_has(p, column) && (!by_group || trf_part_has(p, d->group_column))) {
            trf_tensor *own = own_counts(job, stage, p, column, by_group);
            sum = sum ? trf_add(sum, own) : own;
        }
    return sum;
}

/* ---- Counts across two owners ---- */

static const trf_table_part *first_part_with(const trf_joint_table *table, size_t column) {
    const trf_table_part *part = table->parts;
    while (!trf_part_has(part, column))
        part++;
    return part;
}

/* A column as its owner's input to a batch: a row of bits for each cell, with none set for a gap.
 */
typedef struct one_hot {
    const double *cells; /* NULL unless they are this party's */
    int64_t categories;
    double *bits;
    trf_tensor *tensor;
} one_hot;

static trf_status open_one_hot(trf_job *job, trf_table_stage *stage, size_t column, int64_t batch,
                               one_hot *x) {
    const trf_description *d = trf_description_of(job);
    const trf_table_part *part = first_part_with(&d->base.table, column);
    *x = (one_hot){trf_part_cells_of(part, column), .categories = categories_of(d, column)};
    if (x->cells)
        TRF_JOB_ALLOCATE(job, x->bits, batch * x->categories);
    x->tensor = trf_stage_input(stage, TRF_SHAPE(batch, x->categories), part->file->data.who,
                                TRF_INTEGER, x->bits);
    return TRF_OK;
}

static void fill_one_hot(const one_hot *x, int64_t first, int64_t batch, int64_t rows) {
    for (int64_t i = 0; x->cells && i < batch * x->categories; i++) {
        const int64_t row = first + i / x->categories;
        x->bits[i] = row < rows && x->cells[row] == (double)(i % x->categories);
    }
}

/* Adds up the counts by group of some columns, into `sums` by the table's column. */
static trf_status count_across(trf_job *job, const size_t *columns, size_t count, trf_stash *sums) {
    const trf_description *d = trf_description_of(job);
    const int64_t rows = d->base.table.rows;
    int64_t cells = categories_of(d, d->group_column);
    for (size_t i = 0; i < count; i++)
        cells += categories_of(d, columns[i]);
    const int64_t batch = trf_batch_rows(rows, cells, BATCH_CELLS);

    one_hot *inputs; /* the groups come last */
    TRF_JOB_ALLOCATE(job, inputs, count + 1);
    trf_table_stage *stage = trf_stage_new(job, "groups");
    TRF_TRY(open_one_hot(job, stage, d->group_column, batch, &inputs[count]));
    trf_tensor *groups = trf_transpose(inputs[count].tensor, NULL);
    for (size_t i = 0; i < count; i++) {
        TRF_TRY(open_one_hot(job, stage, columns[i], batch, &inputs[i]));
        trf_stage_add(stage, trf_matmul(groups, inputs[i].tensor), &sums[columns[i]]);
    }
    for (int64_t first = 0; first < rows; first += batch) {
        for (size_t i = 0; i <= count; i++)
            fill_one_hot(&inputs[i], first, batch, rows);
        TRF_TRY(trf_stage_run(stage, first));
    }
    trf_stage_end(stage);
    return TRF_OK;
}

/* ---- All counts ---- */

static bool is_grouped(const trf_description *d, size_t column) {
    return d->options.group_by && column != d->group_column && categories_of(d, column);
}

trf_status trf_counts_measure(trf_job *job) {
    trf_description *d = trf_description_of(job);
    const trf_joint_table *table = &d->base.table;
    size_t *across, across_count = 0;
    trf_stash *sums;
    TRF_JOB_ALLOCATE(job, d->counts, table->column_count);
    TRF_JOB_ALLOCATE(job, across, table->column_count);
    TRF_JOB_ALLOCATE(job, sums, table->column_count);
    for (size_t column = 0; column < table->column_count; column++)
        if (is_grouped(d, column) && !trf_part_has(first_part_with(table, column), d->group_column))
            across[across_count++] = column;
    if (across_count)
        TRF_TRY(count_across(job, across, across_count, sums));

    trf_table_stage *stage = trf_stage_new(job, "counts");
    for (size_t column = 0; column < table->column_count; column++) {
        if (categories_of(d, column))
            d->counts[column].alone = trf_stage_reveal(
                stage, joint_counts(job, stage, column, false), d->base.recipients);
        if (!is_grouped(d, column))
            continue;
        trf_tensor *counts = sums[column].words[0] ? trf_stage_take(stage, &sums[column])
                                                   : joint_counts(job, stage, column, true);
        d->counts[column].by_group = trf_stage_reveal(stage, counts, d->base.recipients);
    }
    return trf_stage_finish(stage);
}

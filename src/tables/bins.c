#include "tables/bins.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "tables/edges.h"

enum {
    PIECES_A_BIN = 4, /* into which each owner cuts its part of a joint column */
    BATCH_COMPARISONS = 1 << 20
};

typedef struct binner {
    trf_job *job;
    const trf_joint_table *table;
    const size_t *features;
    int64_t count, bins;
    bool joint;                     /* several owners have parts of each column */
    int64_t *numbers, number_count; /* the features that are no categories */
    double *own_edges;              /* [features, bins - 1], of the columns that are not joint */
    trf_binned_table *binned;
} binner;

/* ---- Edges ---- */

/* One part's pieces of a batch of columns, as [columns, pieces]. */
typedef struct pieces {
    double *least, *sizes;
} pieces;

/* A column that the part lacks gives zeros. `keys` has room for the part's rows. */
static void cut_part(const binner *b, const trf_table_part *part, int64_t feature, int64_t count,
                     pieces to, double *keys) {
    const double *cells = trf_part_cells_of(part, b->features[feature]);
    memset(to.least, 0, (size_t)count * sizeof *to.least);
    if (!cells)
        return;
    int64_t rows = 0;
    for (int64_t row = 0; row < part->rows; row++)
        if (!b->table->held_out[part->file->first_row + row])
            keys[rows++] = trf_bin_key(cells[row]);
    trf_cut_column(keys, rows, count, to.least, to.sizes);
    if (!b->joint)
        memcpy(b->own_edges + feature * (b->bins - 1), to.least + 1,
               (size_t)(b->bins - 1) * sizeof *to.least);
}

/* The edges of a batch, from each part's `given`, which it allocates. */
static trf_status edges_of(const binner *b, trf_table_stage *stage, trf_shape shape, pieces *given,
                           trf_tensor **edges) {
    trf_tensor *least = NULL, *sizes = NULL;
    for (size_t p = 0; p < b->table->part_count; p++) {
        const trf_parties owner = b->table->parts[p].file->data.who;
        TRF_JOB_ALLOCATE(b->job, given[p].least, trf_shape_count(shape));
        TRF_JOB_ALLOCATE(b->job, given[p].sizes, trf_shape_count(shape));
        trf_tensor *own = trf_stage_input(stage, shape, owner, TRF_REAL, given[p].least);
        if (!b->joint) {
            least = p ? trf_add(least, own) : own;
            continue;
        }
        least = p ? trf_concat((trf_tensor *[]){least, own}, 2, 1) : own;
        own = trf_stage_input(stage, shape, owner, TRF_INTEGER, given[p].sizes);
        sizes = p ? trf_concat((trf_tensor *[]){sizes, own}, 2, 1) : own;
    }
    *edges = b->joint ? trf_joint_edges(least, sizes, b->bins) : trf_slice(least, 1, 1, b->bins, 1);
    return TRF_OK;
}

static trf_status find_edges(const binner *b) {
    const int64_t parts = (int64_t)b->table->part_count;
    const int64_t count = b->joint ? PIECES_A_BIN * b->bins : b->bins;
    const int64_t batch =
        trf_batch_rows(b->number_count, parts * count * b->bins, BATCH_COMPARISONS);
    pieces *given;
    double *keys;
    trf_tensor *edges;
    TRF_JOB_ALLOCATE(b->job, given, parts);
    TRF_JOB_ALLOCATE(b->job, keys, b->table->rows);
    TRF_TRY(trf_stash_new(b->job, TRF_SHAPE(b->number_count, b->bins - 1), TRF_REAL,
                          &b->binned->edges));
    trf_table_stage *stage = trf_stage_new(b->job, "edges");
    TRF_TRY(edges_of(b, stage, TRF_SHAPE(batch, count), given, &edges));
    trf_stage_keep_rows(stage, edges, &b->binned->edges);
    for (int64_t first = 0; first < b->number_count; first += batch) {
        for (int64_t p = 0; p < parts; p++)
            for (int64_t i = 0; i < batch && first + i < b->number_count; i++)
                cut_part(b, &b->table->parts[p], b->numbers[first + i], count,
                         (pieces){given[p].least + i * count, given[p].sizes + i * count}, keys);
        TRF_TRY(trf_stage_run(stage, first));
    }
    trf_stage_end(stage);
    return TRF_OK;
}

/* ---- Bins ---- */

/* Some features of one part, and a batch of its rows of them. */
typedef struct batch {
    const trf_table_part *part;
    bool on_shares; /* they are joint numbers, whose owner gives keys; else it gives bins */
    int64_t *features, width, rows;
    double *given; /* [width, rows] */
    trf_stash bins;
} batch;

static double given_for(const binner *b, const batch *x, int64_t feature, double cell) {
    const trf_column *column = &b->table->columns[b->features[feature]];
    if (column->categories)
        return isnan(cell) ? column->category_count : cell;
    const double key = trf_bin_key(cell), *edges = b->own_edges + feature * (b->bins - 1);
    return x->on_shares ? key : (double)trf_bin_of(key, edges, b->bins - 1);
}

static trf_status bin_batch(const binner *b, trf_table_stage *stage, const batch *x,
                            int64_t first) {
    const int64_t rows = trf_least(x->rows, x->part->rows - first);
    for (int64_t i = 0; i < x->width; i++) {
        const double *cells = trf_part_cells_of(x->part, b->features[x->features[i]]);
        for (int64_t row = 0; cells && row < rows; row++)
            x->given[i * x->rows + row] = given_for(b, x, x->features[i], cells[first + row]);
    }
    TRF_TRY(trf_stage_run(stage, 0));
    const int64_t *places = b->binned->places + x->part->file->first_row + first;
    for (int64_t i = 0; i < x->width; i++)
        for (int64_t row = 0; row < rows; row++)
            trf_stash_copy(&b->binned->bins, x->features[i] * b->table->rows + places[row],
                           &x->bins, i * x->rows + row, 1);
    return TRF_OK;
}

static trf_status bin_part(const binner *b, const trf_table_part *part, bool on_shares) {
    batch x = {.part = part, .on_shares = on_shares};
    TRF_JOB_ALLOCATE(b->job, x.features, b->count);
    for (int64_t i = 0; i < b->count; i++)
        if (trf_part_has(part, b->features[i]) &&
            on_shares == (b->joint && !b->table->columns[b->features[i]].categories))
            x.features[x.width++] = i;
    if (!x.width)
        return TRF_OK;
    const int64_t comparisons = on_shares ? 2 * (int64_t)sqrt((double)b->bins) : 1;
    x.rows = trf_batch_rows(part->rows, x.width * comparisons, BATCH_COMPARISONS);
    TRF_JOB_ALLOCATE(b->job, x.given, x.width * x.rows);

    trf_table_stage *stage = trf_stage_new(b->job, "bins");
    trf_tensor *bins = trf_stage_input(stage, TRF_SHAPE(x.width, x.rows), part->file->data.who,
                                       on_shares ? TRF_REAL : TRF_INTEGER, x.given);
    if (on_shares)
        bins = trf_secret_bins(bins, trf_stage_take(stage, &b->binned->edges));
    trf_stage_keep(stage, bins, &x.bins);
    for (int64_t first = 0; first < part->rows; first += x.rows)
        TRF_TRY(bin_batch(b, stage, &x, first));
    trf_stage_end(stage);
    return TRF_OK;
}

trf_status trf_bin_table(trf_job *job, const size_t *features, int64_t count, int64_t bins,
                         trf_binned_table *binned) {
    const trf_joint_table *table = &job->table_job->table;
    binner b = {job, table, features, count, bins, .binned = binned};
    b.joint = table->request.join == TRF_JOIN_ROWS && table->part_count > 1;
    TRF_JOB_ALLOCATE(job, b.numbers, count);
    TRF_JOB_ALLOCATE(job, b.own_edges, count * (bins - 1));
    for (int64_t i = 0; i < count; i++)
        if (!table->columns[features[i]].categories)
            b.numbers[b.number_count++] = i;

    int64_t next[] = {0, table->rows - table->held_out_count};
    TRF_JOB_ALLOCATE(job, binned->places, table->rows);
    for (int64_t row = 0; row < table->rows; row++)
        binned->places[row] = next[table->held_out[row]]++;

    if (b.number_count)
        TRF_TRY(find_edges(&b));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(count, table->rows), TRF_INTEGER, &binned->bins));
    for (size_t p = 0; p < table->part_count; p++) {
        TRF_TRY(bin_part(&b, &table->parts[p], false));
        TRF_TRY(bin_part(&b, &table->parts[p], true));
    }
    return TRF_OK;
}

/* The joint table: its owners' raw files or arrays, joined by rows or by columns.
 *
 * Its cells are secret, and each stays with its owner. All else here is public. */
#ifndef TRF_TABLES_TABLE_H
#define TRF_TABLES_TABLE_H

#include "job/source.h"
#include "trefoil/tables.h"

/* Cells beyond this size are refused. */
#define TRF_LARGEST_CELL 1e16

typedef struct trf_column {
    const char *name;
    const char **categories; /* in sorted order; NULL in a column of numbers */
    int category_count;
    bool has_gaps;
} trf_column;

/* One column of one part. */
typedef struct trf_part_cells {
    const char *name;
    double *cells; /* NULL unless the part is held: a number or a category's index, or NaN */
    TRF_LIST(const char *) seen; /* its texts, which `cells` count until the parts are joined */
} trf_part_cells;

/* One owner's file or array. */
typedef struct trf_table_part {
    trf_row_part *file; /* with its owner `data.who`, its `label`, its `first_row` and `held` */
    int64_t rows;
    trf_part_cells *own; /* in the file's order, if it is held */
    size_t own_count;
    json_t *outline;         /* what its owner has told the others */
    trf_part_cells **joined; /* by the table's column; NULL for one that is another part's */
} trf_table_part;

/* What to make of the owners' files. */
typedef struct trf_table_request {
    trf_join join;
    const char *target; /* may be NULL; it can have no gap */
    bool only_target;   /* the other columns are neither read nor told of */
    trf_fit_task task;  /* whether the target is two classes */
    const char *positive;
    double holdout;
    int64_t holdout_seed;
} trf_table_request;

typedef struct trf_joint_table {
    trf_table_request request;
    trf_table_part *parts;
    size_t part_count;

    /* Once the parts are joined. */
    int64_t rows;
    trf_column *columns;
    size_t column_count;
    /* If the target is two classes, it has those as its categories, with the positive one last. */
    size_t target;
    bool *held_out; /* by row */
    int64_t held_out_count, seed;
} trf_joint_table;

/* Whether a part has that column. Joined by rows, each has all. Joined by columns, one has each. */
static inline bool trf_part_has(const trf_table_part *part, size_t column) {
    return part->joined[column] != NULL;
}

/* Its `rows` cells, or NULL if it lacks the column or is not held at this party. */
static inline double *trf_part_cells_of(const trf_table_part *part, size_t column) {
    return part->joined[column] ? part->joined[column]->cells : NULL;
}

/* ---- table.c: alone ---- */

/* Reads this party's parts of the job's inputs. They become one more of the job's sources, so that
 * their ids are compared. */
trf_status trf_table_open(trf_job *job, trf_joint_table *table, trf_table_request request);
void trf_table_close(trf_joint_table *table);

/* Refuses the first cell of a column, in a part that is held here, for which `is_bad` holds. A gap
 * always counts as bad. `need` ends the sentence "FILE: row 7, column 'x' must be". */
trf_status trf_table_require(trf_job *job, const trf_joint_table *table, size_t column,
                             bool (*is_bad)(double cell), const char *need);

/* ---- outline.c: together ---- */

/* Each owner tells the others of its columns, and the seed of the hold-out is settled. */
trf_status trf_table_settle(trf_job *job, trf_joint_table *table);

/* ---- schema.c: alone, with the same outcome at all three parties ---- */

/* Joins the parts, once the job's sources are settled. */
trf_status trf_table_join(trf_job *job, trf_joint_table *table);

/* Finds a column by its name. `option` says, in the refusal, what asked for it. */
trf_status trf_table_find(trf_job *job, const trf_joint_table *table, const char *name,
                          const char *option, size_t *column);

#endif

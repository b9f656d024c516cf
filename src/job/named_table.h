/* A table whose columns are a model's inputs, found by their names.
 *
 * Each input is still a source, with one part for each table. Such a part is a column of the table,
 * which is read once for all of them. */
#ifndef TRF_JOB_NAMED_TABLE_H
#define TRF_JOB_NAMED_TABLE_H

#include "formats/array_reader.h"
#include "job/source.h"

typedef struct trf_named_table {
    trf_row_part whole;
    const trf_data *given;
    /* Where it is open: for each of the model's inputs, its column or -1. It is NULL for data that
     * is just the column of a model's only input. */
    int64_t *columns;
    bool by_name;  /* see trf_tables_go_by_name */
    bool has_part; /* see trf_row_part's `repeats_rows` */
    /* Joined by columns, it may have none of the inputs. This part then stands for its ids. */
    const trf_row_part *spare;

    /* The rows that were read last. */
    double *values;
    int64_t first, rows, room;
} trf_named_table;

/* ---- named_table.c ---- */

/* Opens the job's inputs that have no name as tables, if each of the model's inputs is a column. */
trf_status trf_named_tables_open(trf_job *job, bool by_columns);

/* Whether those are tables whose columns count by their names alone. Otherwise a model's only input
 * also takes a file of one column, whatever that is called. */
bool trf_tables_go_by_name(const trf_job *job, bool by_columns);

/* Whether an input is left to the tables, and whether they must have it. */
bool trf_is_left_to_tables(const trf_job *job, size_t input);
bool trf_is_wanted_from_tables(const trf_job *job, size_t input);

/* Makes `part` the table's column for one of the model's inputs. */
void trf_named_table_lend(trf_named_table *table, size_t input, trf_row_part *part);

trf_status trf_named_table_read(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                                double *values);

/* Once all parts' shapes are known. In a join by columns, it leaves each input with the one part
 * that has it. */
trf_status trf_named_tables_resolve(trf_job *job);

/* ---- column_names.c ---- */

/* Sets each wanted input's column among `names`, and the others' to -1. It fails if an input could
 * have either of two. */
trf_status trf_match_column_names(trf_job *job, const char *label, trf_column_names names,
                                  int64_t *columns);

#endif

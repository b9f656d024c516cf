/* The bins of a table's features, as shares. edges.h has the rule, and boost_splits.h the numbers.
 *
 * An owner that has a whole column bins it alone. Joined by rows, the edges are found on shares,
 * and so are the bins. Rows that are held out get bins, but have no say in the edges. */
#ifndef TRF_TABLES_BINS_H
#define TRF_TABLES_BINS_H

#include "tables/stage.h"

typedef struct trf_binned_table {
    int64_t *places; /* by row: its place below, where the training rows come first */
    trf_stash bins;  /* [features, places], integers */
    trf_stash edges; /* [features that are numbers, bins - 1], as keys; {0} if there are none */
} trf_binned_table;

/* Together. `features` are columns of the job's table, and a number gets one of `bins`. */
trf_status trf_bin_table(trf_job *job, const size_t *features, int64_t count, int64_t bins,
                         trf_binned_table *binned);

#endif

/* The splits that a boosted tree chooses from. All of this is public.
 *
 * Each cell has a bin. A number's is how many of its column's edges it reaches, a category's is its
 * index, and a gap's comes after all those. A split sends an interval of one column's bins to the
 * right. A tail is a column's bins from some one on, so an interval is one tail less another. */
#ifndef TRF_TABLES_BOOST_SPLITS_H
#define TRF_TABLES_BOOST_SPLITS_H

#include "base/arena.h"

typedef struct trf_binned_column {
    bool is_category;
    int64_t bins;
    bool has_gaps;   /* they have one more bin; among categories, they count as one instead */
    int64_t feature; /* its first column in the model's matrix, where a category is one-hot */
} trf_binned_column;

typedef struct trf_tail {
    int64_t column, first;
} trf_tail;

/* The first two tails have all rows, and none. */
enum { TRF_TAIL_OF_ALL, TRF_TAIL_OF_NONE };

/* A split's threshold is one of these, or one of the edges, column after column. */
enum { TRF_THRESHOLD_INFINITE, TRF_THRESHOLD_ONE, TRF_THRESHOLD_EDGES };

typedef struct trf_tree_split {
    int64_t column, first, end;             /* the bins from `first` to below `end` go right */
    int64_t tail, end_tail;                 /* the tails that start at those two */
    int64_t feature, threshold, gaps_right; /* the same split, as the model has it */
} trf_tree_split;

typedef struct trf_tree_splits {
    trf_tail *tails;
    trf_tree_split *splits; /* the first sends no row to the right, and so is none */
    int64_t tail_count, split_count;
    int bits;      /* no bin reaches 2^bits, which ends the intervals that are open */
    bool all_open; /* every interval is */
} trf_tree_splits;

trf_status trf_tree_splits_make(trf_tree_splits *s, const trf_binned_column *columns, int64_t count,
                                trf_arena *arena);

#endif

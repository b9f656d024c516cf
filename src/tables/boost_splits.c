#include "tables/boost_splits.h"

#include "base/integers.h"

/* A column whose splits are being added. */
typedef struct adding {
    trf_tree_splits *to;
    int64_t column, bins; /* with that of the gaps */
    int64_t second_tail;  /* the one that starts at bin 1 */
} adding;

static int64_t tail_at(const adding *a, int64_t bin) {
    if (bin >= a->bins)
        return TRF_TAIL_OF_NONE;
    return bin ? a->second_tail + bin - 1 : TRF_TAIL_OF_ALL;
}

static void add_split(const adding *a, int64_t first, int64_t end, trf_tree_split split) {
    split.column = a->column;
    split.first = first;
    split.end = end < a->bins ? end : (int64_t)1 << a->to->bits;
    split.tail = tail_at(a, first);
    split.end_tail = tail_at(a, end);
    a->to->all_open &= end >= a->bins;
    a->to->splits[a->to->split_count++] = split;
}

/* Two categories have only one split, and one has none. */
static void add_categories(const adding *a, const trf_binned_column *column) {
    for (int64_t bin = a->bins <= 2; bin < a->bins; bin++)
        add_split(
            a, bin, bin + 1,
            (trf_tree_split){.feature = column->feature + bin, .threshold = TRF_THRESHOLD_ONE});
}

/* As in XGBoost, gaps go right in a column that had none in training. */
static void add_numbers(const adding *a, const trf_binned_column *column, int64_t first_edge) {
    for (int64_t bin = 1; bin < a->bins; bin++) {
        bool has_edge = bin < column->bins;
        trf_tree_split split = {.feature = column->feature,
                                .threshold =
                                    has_edge ? first_edge + bin - 1 : TRF_THRESHOLD_INFINITE,
                                .gaps_right = true};
        add_split(a, bin, a->bins, split);
        split.gaps_right = false;
        if (column->has_gaps && has_edge)
            add_split(a, bin, column->bins, split);
    }
}

trf_status trf_tree_splits_make(trf_tree_splits *s, const trf_binned_column *columns, int64_t count,
                                trf_arena *arena) {
    *s = (trf_tree_splits){.all_open = true};
    size_t bins = 0;
    for (int64_t i = 0; i < count; i++) {
        s->bits = (int)trf_most(s->bits, trf_ceil_log2(columns[i].bins + columns[i].has_gaps));
        bins += (size_t)columns[i].bins;
    }
    s->tails = trf_arena_alloc(arena, 2 + bins, sizeof *s->tails);
    s->splits = trf_arena_alloc(arena, 1 + 2 * bins, sizeof *s->splits);
    if (!s->tails || !s->splits)
        return TRF_ERROR_MEMORY;

    const int64_t beyond = (int64_t)1 << s->bits;
    s->tails[s->tail_count++] = (trf_tail){0, 0};
    s->tails[s->tail_count++] = (trf_tail){0, beyond};
    add_split(&(adding){.to = s}, beyond, beyond,
              (trf_tree_split){.threshold = TRF_THRESHOLD_INFINITE});
    for (int64_t i = 0, edges = TRF_THRESHOLD_EDGES; i < count; i++) {
        const adding a = {s, i, columns[i].bins + columns[i].has_gaps, s->tail_count};
        for (int64_t bin = 1; bin < a.bins; bin++)
            s->tails[s->tail_count++] = (trf_tail){i, bin};
        if (columns[i].is_category) {
            add_categories(&a, &columns[i]);
        } else {
            add_numbers(&a, &columns[i], edges);
            edges += columns[i].bins - 1;
        }
    }
    return TRF_OK;
}

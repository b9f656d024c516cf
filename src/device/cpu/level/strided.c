/* GATHER and SCATTER: the two directions between a dense array and a view of another. */
#include "device/cpu/level/kernels.h"

/* Steps of a walk that lie in one sheet: `rows` rows of `columns`, or a stretch of its table. */
typedef struct patch {
    int64_t position, rows, columns;
    const int64_t *table;
} patch;

typedef void patch_action(uint64_t *restrict out, const uint64_t *restrict in, const trf_walk *walk,
                          patch p);

/* `strided_in` says which of the arrays the view is of. */
INLINE void visit(patch_action *act, bool strided_in, uint64_t *out, const uint64_t *in,
                  const trf_walk *walk, int64_t first, int64_t count) {
    const trf_view *view = walk->view;
    int64_t index[TRF_MAX_AXES], sheet = view->offset;
    int64_t column = first % walk->columns, rest = first / walk->columns, row = rest % walk->rows;
    rest /= walk->rows;
    for (int64_t i = walk->outer - 1; i >= 0; rest /= view->axes[i--].size) {
        index[i] = rest % view->axes[i].size;
        sheet += index[i] * view->axes[i].stride;
    }
    for (int64_t done = 0; done < count;) {
        patch p = {.position = sheet + row * walk->row_stride, .rows = 1};
        int64_t steps = trf_least(count - done, (walk->rows - row) * walk->columns - column);
        if (walk->table) {
            p.table = walk->table + column;
            p.columns = trf_least(steps, walk->table_size - column);
        } else {
            p.position += column * walk->stride;
            p.columns = trf_least(steps, walk->columns - column);
            p.rows = column ? 1 : steps / p.columns;
        }
        act(out + (strided_in ? done : p.position), in + (strided_in ? p.position : done), walk, p);
        done += p.rows * p.columns;
        /* Every patch but the last ends with a row. */
        row += walk->table ? (column + p.columns) / walk->columns : p.rows;
        column = 0;
        if (row < walk->rows)
            continue;
        row = 0;
        for (int64_t i = walk->outer - 1; i >= 0; i--) {
            sheet += view->axes[i].stride;
            if (++index[i] < view->axes[i].size)
                break;
            sheet -= index[i] * view->axes[i].stride;
            index[i] = 0;
        }
    }
}

INLINE void gather_rows(uint64_t *out, const uint64_t *in, int64_t row_stride, int64_t stride,
                        patch p) {
    const int64_t rest = p.columns % LANES, whole = p.columns - rest;
    for (int64_t row = 0; row < p.rows; row++, out += p.columns) {
        const uint64_t *from = in + row * row_stride;
        for (int64_t i = 0; i < whole; i += LANES)
            vec_store(out + i, vec_load_spaced(from + i * stride, stride, LANES));
        if (rest)
            vec_store_some(out + whole, vec_first(rest),
                           vec_load_spaced(from + whole * stride, stride, rest));
    }
}

/* For a patch whose rows are neighbours in the strided array: moves them LANES at a time,
 * in either direction, and returns the number of rows done. */
INLINE int64_t transpose_rows(bool strided_in, uint64_t *out, const uint64_t *in, int64_t stride,
                              patch p) {
    enum { AHEAD = 2 * LANES };
    const int64_t rows = p.rows / LANES * LANES;
    for (int64_t column = 0; column < p.columns; column += LANES) {
        const int64_t width = trf_least(LANES, p.columns - column);
        const vec_mask mask = vec_first(width);
        for (int64_t row = 0; row < rows; row += LANES) {
            const int64_t dense = row * p.columns + column, strided = row + column * stride;
            vec square[LANES];
            UNROLLED_FOR (int64_t i = 0; i < LANES; i++) {
                if (strided_in && column + AHEAD + i < p.columns)
                    __builtin_prefetch(in + strided + (AHEAD + i) * stride);
                square[i] = strided_in ? vec_load(in + strided + (i < width ? i : 0) * stride)
                                       : vec_load_some(in + dense + i * p.columns, mask);
            }
            vec_transpose(square);
            UNROLLED_FOR (int64_t i = 0; i < LANES; i++) {
                if (strided_in)
                    vec_store_some(out + dense + i * p.columns, mask, square[i]);
                else if (i < width)
                    vec_store(out + strided + i * stride,
                              vec_load(out + strided + i * stride) + square[i]);
            }
        }
    }
    return rows;
}

INLINE void gather_patch(uint64_t *restrict out, const uint64_t *restrict in, const trf_walk *walk,
                         patch p) {
    const int64_t stride = walk->stride, row_stride = walk->row_stride;
    if (p.table)
        for (int64_t i = 0; i < p.columns; i++)
            out[i] = in[p.table[i]];
    else if (stride == 0)
        gather_rows(out, in, row_stride, 0, p);
    else if (stride == 1)
        gather_rows(out, in, row_stride, 1, p);
    else if (stride == 2)
        gather_rows(out, in, row_stride, 2, p);
    else
        for (int64_t row = row_stride == 1 ? transpose_rows(true, out, in, stride, p) : 0;
             row < p.rows; row++)
            for (int64_t i = 0; i < p.columns; i++)
                out[row * p.columns + i] = in[row * row_stride + i * stride];
}

void LEVEL(gather)(uint64_t *out, const uint64_t *memory, const trf_walk *walk, int64_t first,
                   int64_t count) {
    visit(gather_patch, true, out, memory, walk, first, count);
}

INLINE uint64_t sum_row(const uint64_t *in, int64_t count) {
    vec sum = vec_splat(0);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        sum += vec_load(in + i);
    return vec_total(sum + vec_load_some(in + i, vec_first(count - i)));
}

/* Adds `rows` rows of `count` words to one. */
INLINE void add_rows(uint64_t *out, const uint64_t *in, int64_t rows, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec sum = vec_load(out + i);
        UNROLLED_FOR (int64_t row = 0; row < rows; row++)
            sum += vec_load(in + row * count + i);
        vec_store(out + i, sum);
    }
    if (i < count) {
        vec_mask mask = vec_first(count - i);
        vec sum = vec_load_some(out + i, mask);
        UNROLLED_FOR (int64_t row = 0; row < rows; row++)
            sum += vec_load_some(in + row * count + i, mask);
        vec_store_some(out + i, mask, sum);
    }
}

INLINE void scatter_patch(uint64_t *restrict out, const uint64_t *restrict in, const trf_walk *walk,
                          patch p) {
    const int64_t stride = walk->stride, row_stride = walk->row_stride;
    if (p.table) {
        for (int64_t i = 0; i < p.columns; i++)
            out[p.table[i]] += in[i];
        return;
    }
    int64_t row = trf_walk_transposes(walk) ? transpose_rows(false, out, in, stride, p) : 0;
    for (; stride == 1 && !row_stride && row + 8 <= p.rows; row += 8)
        add_rows(out, in + row * p.columns, 8, p.columns);
    for (; row < p.rows; row++) {
        uint64_t *to = out + row * row_stride;
        const uint64_t *from = in + row * p.columns;
        if (stride == 0)
            *to += sum_row(from, p.columns);
        else if (stride == 1)
            add_rows(to, from, 1, p.columns);
        else
            for (int64_t i = 0; i < p.columns; i++)
                to[i * stride] += from[i];
    }
}

/* Slabs are zeroed a few at a time, so that they are still in cache when the parts are added. */
void LEVEL(scatter)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    enum { CACHED_WORDS = 2048 };
    (void)worker;
    const trf_scatter *k = &job->kernel->scatter;
    const int64_t size = k->count / job->items, most = trf_divide_up(CACHED_WORDS, size);
    for (int64_t slab = first; slab < first + count; slab += most) {
        int64_t slabs = trf_least(most, first + count - slab);
        memset(k->out + slab * size, 0, (size_t)(slabs * size) * sizeof *k->out);
        for (uint32_t i = 0; i < k->part_count; i++) {
            int64_t steps = job->walks[i].count / job->items;
            if (steps)
                visit(scatter_patch, false, k->out, k->parts[i].in + slab * steps, &job->walks[i],
                      slab * steps, slabs * steps);
        }
    }
}

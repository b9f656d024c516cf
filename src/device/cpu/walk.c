#include "device/cpu/walk.h"

enum { LONG_ROW = 32, SHORT_ROW = 4, TABLE_STEPS = 256 };

static bool rows_are_quick(const trf_view *view) {
    int64_t size = view->axes[view->rank - 1].size, stride = view->axes[view->rank - 1].stride;
    if (view->rank == 1 || size >= LONG_ROW)
        return true;
    return size >= SHORT_ROW && stride >= 0 && stride <= 2 &&
           size * view->axes[view->rank - 2].size >= LONG_ROW;
}

static bool tabulate(trf_arena *arena, trf_walk *walk) {
    const trf_view *view = walk->view;
    int64_t rows = trf_least(walk->rows, trf_divide_up(TABLE_STEPS, walk->columns));
    walk->table_size = rows * walk->columns;
    int64_t *table = trf_arena_alloc(arena, (size_t)walk->table_size, sizeof *table);
    if (!table)
        return false;
    int64_t filled = 1;
    for (int64_t axis = view->rank - 1; axis >= walk->outer; axis--) {
        int64_t end = filled * (axis == walk->outer ? rows : view->axes[axis].size);
        for (int64_t i = filled; i < end; i++)
            table[i] = table[i - filled] + view->axes[axis].stride;
        filled = end;
    }
    walk->table = table;
    return true;
}

bool trf_walk_prepare(trf_arena *arena, const trf_view *view, trf_walk *walk) {
    int64_t axis = view->rank - 1;
    *walk = (trf_walk){.view = view,
                       .count = trf_view_count(view),
                       .rows = 1,
                       .columns = view->axes[axis].size,
                       .stride = view->axes[axis].stride};
    if (!axis || !walk->count)
        return true;
    bool quick = rows_are_quick(view);
    for (axis--; !quick && axis && walk->columns * view->axes[axis].size <= TABLE_STEPS; axis--)
        walk->columns *= view->axes[axis].size;
    walk->outer = axis;
    walk->rows = view->axes[axis].size;
    walk->row_stride = view->axes[axis].stride;
    return quick || tabulate(arena, walk);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whether each step of the first axis keeps to its own equal piece of `count` words. */
static bool first_axis_tiles(const trf_view *view, int64_t count) {
    int64_t last = view->offset;
    for (int64_t i = 1; i < view->rank; i++)
        last += trf_most(0, (view->axes[i].size - 1) * view->axes[i].stride);
    return view->axes[0].size * view->axes[0].stride == count && last < view->axes[0].stride;
}

int64_t trf_scatter_slabs(const trf_scatter *scatter) {
    int64_t slabs = scatter->count;
    for (uint32_t i = 0; i < scatter->part_count && slabs; i++) {
        const trf_view *view = scatter->parts[i].view;
        slabs =
            first_axis_tiles(view, scatter->count) ? common_divisor(slabs, view->axes[0].size) : 1;
    }
    return slabs;
}

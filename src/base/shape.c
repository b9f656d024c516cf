#include "base/shape.h"

#include <inttypes.h>
#include <stdio.h>

int64_t trf_shape_count(trf_shape shape) {
    if (shape.rank < 0 || shape.rank > TRF_MAX_RANK)
        return -1;
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i] < 1 || shape.dims[i] > TRF_MAX_ELEMENTS / count)
            return -1;
        count *= shape.dims[i];
    }
    return count;
}

bool trf_shape_is_empty(trf_shape shape) {
    bool any = false;
    for (int i = 0; i < shape.rank && i < TRF_MAX_RANK; i++) {
        any |= !shape.dims[i];
        shape.dims[i] += !shape.dims[i];
    }
    return any && trf_shape_count(shape) > 0;
}

int64_t trf_array_count(trf_shape shape) {
    return trf_shape_is_empty(shape) ? 0 : trf_shape_count(shape);
}

bool trf_shape_equal(trf_shape a, trf_shape b) {
    bool equal = a.rank == b.rank;
    for (int i = 0; equal && i < a.rank && i < TRF_MAX_RANK; i++)
        equal = a.dims[i] == b.dims[i];
    return equal;
}

trf_shape_string trf_shape_text(trf_shape shape) {
    trf_shape_string s = {"["};
    size_t used = 1;
    for (int i = 0; i < shape.rank && i < TRF_MAX_RANK; i++)
        used += (size_t)snprintf(s.text + used, sizeof s.text - used, "%s%" PRId64, i ? "," : "",
                                 shape.dims[i]);
    s.text[used] = ']';
    return s;
}

bool trf_shape_broadcast(trf_shape a, trf_shape b, trf_shape *result) {
    trf_shape longer = a.rank >= b.rank ? a : b, shorter = a.rank >= b.rank ? b : a;
    for (int i = 0; i < shorter.rank; i++) {
        int64_t *dim = &longer.dims[longer.rank - shorter.rank + i];
        if (*dim == 1)
            *dim = shorter.dims[i];
        else if (shorter.dims[i] != 1 && shorter.dims[i] != *dim)
            return false;
    }
    *result = longer;
    return true;
}

trf_view trf_view_dense(trf_shape shape) {
    trf_view view = {.rank = shape.rank};
    int64_t stride = 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        view.axes[i].size = shape.dims[i];
        view.axes[i].stride = stride;
        stride *= shape.dims[i];
    }
    return view;
}

trf_view trf_view_broadcast(trf_shape from, trf_shape to) {
    trf_view source = trf_view_dense(from), view = {0};
    for (int i = 0; i < to.rank; i++) {
        int j = i - (to.rank - from.rank);
        trf_view_add(&view, to.dims[i], j < 0 || from.dims[j] == 1 ? 0 : source.axes[j].stride);
    }
    return view;
}

trf_view trf_view_range(int64_t outer, int64_t size, int64_t inner, int64_t first, int64_t count) {
    return (trf_view){3, first * inner, {{outer, size * inner}, {count, inner}, {inner, 1}}};
}

void trf_view_add(trf_view *view, int64_t size, int64_t stride) {
    view->axes[view->rank].size = size;
    view->axes[view->rank++].stride = stride;
}

/* An axis whose steps pass all that the shorter ones span adds none. */
int64_t trf_view_overlap(const trf_view *view) {
    int64_t overlap = 1;
    for (int i = 0; i < view->rank; i++) {
        int64_t stride = imaxabs(view->axes[i].stride), span = 0;
        for (int j = 0; j < view->rank; j++) {
            int64_t other = imaxabs(view->axes[j].stride);
            if (other < stride || (other == stride && j < i))
                span += other * (view->axes[j].size - 1);
        }
        if (span >= stride)
            overlap *= view->axes[i].size;
    }
    return overlap;
}

int64_t trf_view_count(const trf_view *view) {
    int64_t count = 1;
    for (int i = 0; i < view->rank; i++)
        count *= view->axes[i].size;
    return count;
}

trf_view trf_view_simplify(const trf_view *view) {
    trf_view simple = {.offset = view->offset};
    for (int i = 0; i < view->rank; i++) {
        int64_t size = view->axes[i].size, stride = view->axes[i].stride;
        if (size == 1)
            continue;
        if (simple.rank && simple.axes[simple.rank - 1].stride == size * stride)
            size *= simple.axes[--simple.rank].size;
        trf_view_add(&simple, size, stride);
    }
    if (!simple.rank)
        trf_view_add(&simple, 1, 1);
    return simple;
}

bool trf_view_slice(const trf_view *view, const trf_view *slice, trf_view *both) {
    int64_t step = trf_view_count(view) / view->axes[0].size, count = slice->axes[0].size;
    if (slice->rank != 1 || slice->axes[0].stride != 1 || slice->offset % step || count % step)
        return false;
    *both = *view;
    both->offset += slice->offset / step * view->axes[0].stride;
    both->axes[0].size = count / step;
    return true;
}

bool trf_view_is_identity(const trf_view *view, int64_t count) {
    trf_view simple = trf_view_simplify(view);
    return simple.rank == 1 && !simple.offset && simple.axes[0].size == count &&
           simple.axes[0].stride == 1;
}

int64_t trf_view_position(const trf_view *view, int64_t index) {
    int64_t position = view->offset;
    for (int64_t i = view->rank - 1; i >= 0; i--) {
        position += index % view->axes[i].size * view->axes[i].stride;
        index /= view->axes[i].size;
    }
    return position;
}

trf_contraction trf_contraction_swap(const trf_contraction *contraction) {
    trf_contraction swapped = *contraction;
    swapped.a_offset = contraction->b_offset;
    swapped.b_offset = contraction->a_offset;
    for (int i = 0; i < contraction->rank; i++) {
        swapped.axes[i].a = contraction->axes[i].b;
        swapped.axes[i].b = contraction->axes[i].a;
    }
    return swapped;
}

static int64_t product_of_axes(const trf_contraction *contraction, bool summed) {
    int64_t product = 1;
    for (int i = 0; i < contraction->rank; i++)
        if ((contraction->axes[i].c == 0) == summed)
            product *= contraction->axes[i].size;
    return product;
}

int64_t trf_contraction_count(const trf_contraction *contraction) {
    return product_of_axes(contraction, false);
}

int64_t trf_contraction_depth(const trf_contraction *contraction) {
    return product_of_axes(contraction, true);
}

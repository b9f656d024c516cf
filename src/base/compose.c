#include "base/compose.h"

typedef struct trf_contraction_axis axis;

/* A place in the copy, by the view's axes. */
typedef struct digits {
    int64_t unit[TRF_MAX_AXES];    /* what a step of each is worth in the copy */
    int64_t largest[TRF_MAX_AXES]; /* that the walk reaches */
} digits;

/* The digit that a stride counts in, or -1 if it steps through several, or backwards. */
static int digit_of(const trf_view *view, const digits *d, int64_t stride) {
    for (int digit = 0; digit < view->rank; digit++) {
        const int64_t unit = d->unit[digit];
        if (stride >= unit)
            return stride % unit || stride / unit >= view->axes[digit].size ? -1 : digit;
    }
    return -1;
}

/* Appends the pieces of an axis, the innermost first, with strides in the original for a. */
static bool split(const trf_view *view, digits *d, axis x, trf_contraction *pieces) {
    while (x.size > 1) {
        axis piece = x;
        if (x.a) {
            const int digit = digit_of(view, d, x.a);
            if (digit < 0)
                return false;
            const int64_t step = x.a / d->unit[digit], radix = view->axes[digit].size;
            if ((x.size - 1) * step >= radix)
                piece.size = radix / step;
            if (piece.size < x.size && (radix % step || x.size % piece.size))
                return false;
            d->largest[digit] += (piece.size - 1) * step;
            piece.a = step * view->axes[digit].stride;
        }
        if (pieces->rank == TRF_MAX_AXES)
            return false;
        pieces->axes[pieces->rank++] = piece;
        x = (axis){x.size / piece.size, x.a * piece.size, x.b * piece.size, x.c * piece.size};
    }
    return true;
}

static bool first_through(const trf_view *view, const trf_contraction *axes,
                          trf_contraction *through) {
    digits d;
    for (int64_t i = view->rank - 1, unit = 1; i >= 0; unit *= view->axes[i--].size) {
        d.unit[i] = unit;
        d.largest[i] = axes->a_offset / unit % view->axes[i].size;
    }
    trf_contraction pieces = {0};
    for (int64_t i = axes->rank - 1; i >= 0; i--)
        if (!split(view, &d, axes->axes[i], &pieces))
            return false;
    for (int i = 0; i < view->rank; i++)
        if (d.largest[i] >= view->axes[i].size)
            return false;
    *through = (trf_contraction){.rank = pieces.rank,
                                 .a_offset = trf_view_position(view, axes->a_offset),
                                 .b_offset = axes->b_offset};
    for (int i = 0; i < pieces.rank; i++)
        through->axes[i] = pieces.axes[pieces.rank - 1 - i];
    return true;
}

bool trf_contraction_through(const trf_view *view, const trf_contraction *axes, bool second,
                             trf_contraction *through) {
    const trf_contraction first = second ? trf_contraction_swap(axes) : *axes;
    if (!first_through(view, &first, through))
        return false;
    if (second)
        *through = trf_contraction_swap(through);
    return true;
}

bool trf_view_through(const trf_view *view, const trf_view *outer, trf_view *through) {
    trf_contraction walk = {.rank = outer->rank, .a_offset = outer->offset}, direct;
    for (int i = 0; i < outer->rank; i++)
        walk.axes[i] = (axis){.size = outer->axes[i].size, .a = outer->axes[i].stride};
    if (!first_through(view, &walk, &direct))
        return false;
    *through = (trf_view){.offset = direct.a_offset};
    for (int i = 0; i < direct.rank; i++)
        trf_view_add(through, direct.axes[i].size, direct.axes[i].a);
    return true;
}

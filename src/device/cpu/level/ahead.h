/* Lists of cache lines for the register tile to prefetch, one for each step of k, so that the next
 * operands arrive from memory while it multiplies. */
#ifndef TRF_DEVICE_CPU_LEVEL_AHEAD_H
#define TRF_DEVICE_CPU_LEVEL_AHEAD_H

#include <stdlib.h>

#include "device/cpu/level/vector.h"
#include "device/cpu/product.h"

/* Offsets along one side of a block, thinned to about one a cache line. */
typedef struct lines {
    int64_t count, at[TRF_MAX_BLOCK];
} lines;

/* The lines of a block, base + outer + inner, and how far they have been listed. */
typedef struct sweep {
    const uint64_t *base;
    const lines *outer, *inner;
    int64_t i, j;
} sweep;

INLINE void thin(lines *out, const int64_t *at, int64_t count) {

    int64_t kept = 0;
    for (int64_t i = 0, last = 0; i < count; i++)
        if (!i || i + 1 == count || (uint64_t)(at[i + 1] - last) > LINE_WORDS)
            out->at[kept++] = last = at[i];
    out->count = kept;
}

INLINE int64_t first_gap(const lines *side) {
    return side->count > 1 ? llabs(side->at[1] - side->at[0]) : INT64_MAX;
}

/* Goes along the denser side first. */
INLINE sweep sweep_of(const uint64_t *base, const lines *x, const lines *y) {
    bool x_inner = first_gap(x) < first_gap(y);
    return (sweep){.base = base, .outer = x_inner ? y : x, .inner = x_inner ? x : y};
}

/* Lists up to `most` more lines and returns how many. */
INLINE int64_t list_lines(const uint64_t **restrict list, sweep *s, int64_t most) {
    int64_t listed = 0;
    while (listed < most && s->i < s->outer->count && s->inner->count) {
        int64_t run = trf_least(most - listed, s->inner->count - s->j);
        const uint64_t *row = s->base + s->outer->at[s->i];
        const int64_t *at = s->inner->at + s->j;
        for (int64_t j = 0; j < run; j++)
            list[listed + j] = row + at[j];
        listed += run;
        s->j += run;
        if (s->j == s->inner->count) {
            s->j = 0;
            s->i++;
        }
    }
    return listed;
}

#endif

#include "mpc_ops/fixed/prefix.h"

trf_value trf_fx_columns(trf_lowering *l, trf_value x, int64_t size, int64_t first, int64_t count) {
    const trf_view view = trf_view_range(x.share.count / size, size, 1, first, count);
    return trf_fx_gather(l, x, &view);
}

/* Each pass doubles the run of elements that a sum covers. */
trf_value trf_fx_prefix_sums(trf_lowering *l, trf_value x, int64_t size) {
    const int64_t lines = x.share.count / size;
    x = trf_fx_confirm(l, x);
    for (int64_t run = 1; run < size; run *= 2) {
        const trf_share parts[] = {x.share, trf_fx_columns(l, x, size, 0, size - run).share};
        const trf_view places[] = {trf_view_range(lines, size, 1, 0, size),
                                   trf_view_range(lines, size, 1, run, size - run)};
        x.share = trf_share_scatter(l, parts, places, 2, x.share.count);
        x.bound++;
    }
    return x;
}

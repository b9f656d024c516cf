#include "mpc_ops/fixed/tournament.h"

#include <math.h>

/* Where a level's players stand, and where those who go on stand in the next. A last player
 * without a neighbour goes on without playing. */
typedef struct level {
    trf_view first, second, last, winners, spared;
    int64_t before, after;
    bool odd;
} level;

static level level_of(trf_lines lines, int number) {
    int64_t size = ((lines.size - 1) >> number) + 1, pairs = size / 2, next = size - pairs;
    int64_t outer = lines.outer, inner = lines.inner;
    level v = {.first = trf_view_range(outer, size, inner, 0, pairs),
               .last = trf_view_range(outer, size, inner, size - 1, 1),
               .winners = trf_view_range(outer, next, inner, 0, pairs),
               .spared = trf_view_range(outer, next, inner, pairs, 1),
               .before = outer * size * inner,
               .after = outer * next * inner,
               .odd = size % 2};
    v.first.axes[1].stride *= 2;
    v.second = v.first;
    v.second.offset = inner;
    return v;
}

static trf_value lead_of_second(trf_lowering *l, const level *v, trf_value x) {
    return trf_fx_sub(l, trf_fx_gather(l, x, &v->second), trf_fx_gather(l, x, &v->first));
}

/* Winners stay unfinished: only their differences need to be opened. */
static trf_value advance(trf_lowering *l, const level *v, trf_value second_wins, trf_value x) {
    trf_value gain = trf_fx_select(l, second_wins, lead_of_second(l, v, x));
    trf_share parts[] = {trf_fx_add(l, trf_fx_gather(l, x, &v->first), gain).share,
                         trf_fx_gather(l, x, &v->last).share};
    const trf_view places[] = {v->winners, v->spared};
    x.share = trf_share_scatter(l, parts, places, 1 + v->odd, v->after);
    x.finished = false;
    return x;
}

void trf_fx_tournament(trf_lowering *l, trf_value x, trf_lines lines, int frac, trf_tournament *t) {
    frac = frac < x.frac ? frac : x.frac;
    x = trf_fx_confirm(l, x);
    t->lines = lines;
    t->levels = trf_ceil_log2(lines.size);
    for (int i = 0; i < t->levels; i++) {
        level v = level_of(lines, i);
        t->second_wins[i] = trf_fx_at_least(l, lead_of_second(l, &v, x), ldexp(1, -frac), frac);
        x = advance(l, &v, t->second_wins[i], x);
    }
    t->winner = x;
}

trf_value trf_fx_follow(trf_lowering *l, const trf_tournament *t, trf_value x) {
    for (int i = 0; i < t->levels; i++) {
        level v = level_of(t->lines, i);
        x = advance(l, &v, t->second_wins[i], x);
    }
    return x;
}

trf_value trf_fx_trace_back(trf_lowering *l, const trf_tournament *t, trf_value y) {
    for (int i = t->levels - 1; i >= 0; i--) {
        level v = level_of(t->lines, i);
        y = trf_fx_round(l, y, y.frac);
        trf_value pair = trf_fx_gather(l, y, &v.winners);
        trf_value second = trf_fx_round(l, trf_fx_select(l, t->second_wins[i], pair), y.frac);
        trf_share parts[] = {trf_fx_sub(l, pair, second).share, second.share,
                             trf_fx_gather(l, y, &v.spared).share};
        const trf_view places[] = {v.first, v.second, v.last};
        y.share = trf_share_scatter(l, parts, places, 2 + v.odd, v.before);
    }
    return y;
}

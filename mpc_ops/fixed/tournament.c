#include "mpc_ops/fixed/tournament.h"

#include <math.h>

#include "base/integers.h"

enum { MAX_GROUP = TRF_MAX_ANDED + 1, MAX_GAMES = MAX_GROUP * (MAX_GROUP - 1) / 2, LOOK_AHEAD = 5 };

/* ---- The size of a level's groups ---- */

/* In bytes. A group puts out all of its players but one, as so many games of pairs would, so only
 * what it sends beyond those counts. Few games take two rounds, however they are grouped. */
static double level_cost(const trf_circuit *c, trf_lines lines, int bits, int group) {
    enum { SENT_A_BIT = 6, KEY_BYTES_A_BIT = 64 };
    const int64_t groups = lines.outer * trf_divide_up(lines.size, group) * lines.inner;
    const int games = group * (group - 1) / 2, anded = (group - 1) << (group - 1);
    const double round = (double)c->round_bytes;
    double by_keys = 2 * round + (double)groups * games * bits * KEY_BYTES_A_BIT;
    if (group == 2)
        return fmin(by_keys, 3 * round);
    int more_bits = ((games - group + 1) * SENT_A_BIT + 2 * group) * bits + anded;
    return fmin(by_keys, 4 * round + (double)groups * more_bits / 8);
}

typedef struct choice {
    int group;
    double cost; /* of this level and all that follow */
} choice;

/* It tries every size for the next `ahead` levels, and takes pairs for the rest. */
static choice cheapest(const trf_circuit *c, trf_lines lines, int bits, int ahead) {
    if (lines.size == 1 || !ahead)
        return (choice){2, trf_ceil_log2(lines.size) * level_cost(c, lines, bits, 2)};
    choice best = {2, INFINITY};
    for (int group = 2; group <= MAX_GROUP && group <= lines.size; group++) {
        trf_lines next = {lines.outer, trf_divide_up(lines.size, group), lines.inner};
        double cost = level_cost(c, lines, bits, group) + cheapest(c, next, bits, ahead - 1).cost;
        best = cost < best.cost ? (choice){group, cost} : best;
    }
    return best;
}

/* ---- Where the players stand ---- */

/* Players `first` and on of each group: [count, outer, groups, inner], `step` places apart. */
static trf_view players(const trf_tournament_level *v, int first, int count, int step) {
    const trf_lines *s = &v->lines;
    return (trf_view){4,
                      first * s->inner,
                      {{count, step * s->inner},
                       {s->outer, s->size * s->inner},
                       {s->size / v->group, v->group * s->inner},
                       {s->inner, 1}}};
}

/* One who is left alone goes on without playing. */
static trf_view spared(const trf_tournament_level *v) {
    const trf_lines *s = &v->lines;
    int64_t left = s->size % v->group;
    return trf_view_range(s->outer, s->size, s->inner, s->size - left, left);
}

/* The next level, as if its groups were of one. */
static trf_tournament_level after(const trf_tournament_level *v) {
    trf_tournament_level next = {v->lines, .group = 1};
    next.lines.size = trf_divide_up(v->lines.size, v->group);
    return next;
}

static int64_t count_of(const trf_tournament_level *v) {
    return v->lines.outer * v->lines.size * v->lines.inner;
}

/* The place of each group's winner in the next level, `copies` times over. */
static trf_view winners(const trf_tournament_level *v, int copies) {
    const trf_tournament_level next = after(v);
    trf_view view = players(&next, 0, copies, 0);
    view.axes[2].size = v->lines.size / v->group;
    return view;
}

static trf_view spared_after(const trf_tournament_level *v) {
    const trf_lines s = after(v).lines;
    int64_t left = v->lines.size % v->group;
    return trf_view_range(s.outer, s.size, s.inner, s.size - left, left);
}

/* ---- Playing ---- */

static trf_value gather(trf_lowering *l, trf_value x, trf_view view) {
    return trf_fx_gather(l, x, &view);
}

/* How far each group's first player is ahead of each other one. */
static trf_value lead_of_first(trf_lowering *l, const trf_tournament_level *v, trf_value x) {
    trf_value first = gather(l, x, players(v, 0, v->group - 1, 0));
    return trf_fx_sub(l, first, gather(l, x, players(v, 1, v->group - 1, 1)));
}

/* `count` public words, each repeated `length` times. */
static trf_vec repeated(trf_circuit *c, const uint64_t *words, int count, int64_t length) {
    return trf_vec_gather(c, trf_vec_table(c, words, count),
                          &(trf_view){2, 0, {{count, 1}, {length, 0}}});
}

/* The given rows of x, whose rows have `length` elements. */
static trf_value rows_of(trf_lowering *l, trf_value x, const uint64_t *rows, int count,
                         int64_t length) {
    trf_vec starts =
        trf_vec_with(l->c, TRF_OP_MUL, repeated(l->c, rows, count, length), (uint64_t)length);
    trf_vec places = trf_vec_add(l->c, starts, trf_vec_counter(l->c, count, length, 1));
    x.share = trf_share_take(l, x.share, (trf_share){0}, places, count * length);
    return x;
}

/* The number of the game between players a < b. */
static uint64_t game_of(int a, int b) {
    return (uint64_t)(b * (b - 1) / 2) + (uint64_t)a;
}

/* All play all, and the earlier one holds a tie. No game is blurred, or nobody might win them all.
 */
static trf_value round_robin(trf_lowering *l, const trf_tournament_level *v, trf_value x) {
    const int others = v->group - 1, games = v->group * others / 2;
    x = gather(l, x, players(v, 0, v->group, 1));
    const int64_t groups = x.share.count / v->group;
    uint64_t earlier[MAX_GAMES], later[MAX_GAMES];
    for (int b = 1; b < v->group; b++)
        for (int a = 0; a < b; a++) {
            earlier[game_of(a, b)] = (uint64_t)a;
            later[game_of(a, b)] = (uint64_t)b;
        }
    trf_value lead = rows_of(l, x, earlier, games, groups);
    lead = trf_fx_sub(l, lead, rows_of(l, x, later, games, groups));
    trf_value earlier_wins = trf_fx_at_least(l, lead, 0, x.frac);

    trf_share won[TRF_MAX_ANDED]; /* each player's game with its opponent number k */
    for (int k = 0; k < others; k++) {
        uint64_t game[MAX_GROUP], is_later[MAX_GROUP];
        for (int player = 1; player < v->group; player++) {
            is_later[player - 1] = k < player;
            game[player - 1] = k < player ? game_of(k, player) : game_of(player, k + 1);
        }
        trf_share flips =
            trf_share_public(repeated(l->c, is_later, others, groups), others * groups);
        won[k] = trf_share_add(l, rows_of(l, earlier_wins, game, others, groups).share, flips);
    }
    return (trf_value){trf_share_all(l, won, others), .boolean = true, .nonnegative = true};
}

/* Winners stay unfinished: in a level of pairs, only their differences need to be opened. */
static trf_value advance(trf_lowering *l, const trf_tournament_level *v, trf_value x) {
    const trf_tournament_level next = after(v);
    const bool any_spared = v->lines.size % v->group;
    trf_value lost = trf_fx_select(l, v->wins, lead_of_first(l, v, x));
    trf_share parts[] = {gather(l, x, players(v, 0, 1, 0)).share,
                         trf_share_times(l, lost.share, UINT64_MAX),
                         any_spared ? gather(l, x, spared(v)).share : x.share};
    const trf_view places[] = {winners(v, 1), winners(v, v->group - 1), spared_after(v)};
    x.share = trf_share_scatter(l, parts, places, 2 + any_spared, count_of(&next));
    x.finished = false;
    return x;
}

/* A last group of several is filled up with copies of its last player, which never win. */
static trf_value filled_up(trf_lowering *l, const trf_tournament_level *v, trf_value x) {
    const trf_lines s = v->lines;
    if (v->entered == s.size)
        return x;
    const int64_t missing = s.size - v->entered;
    trf_view last = trf_view_range(s.outer, v->entered, s.inner, v->entered - 1, missing);
    last.axes[1].stride = 0;
    const trf_share parts[] = {x.share, gather(l, x, last).share};
    const trf_view places[] = {trf_view_range(s.outer, s.size, s.inner, 0, v->entered),
                               trf_view_range(s.outer, s.size, s.inner, v->entered, missing)};
    x.share = trf_share_scatter(l, parts, places, 2, count_of(v));
    return x;
}

static trf_tournament_level level_for(const trf_lowering *l, trf_lines lines, int bits) {
    trf_tournament_level v = {lines, lines.size,
                              .group = cheapest(l->c, lines, bits, LOOK_AHEAD).group};
    if (lines.size % v.group > 1)
        v.lines.size = v.group * trf_divide_up(lines.size, v.group);
    return v;
}

void trf_fx_tournament(trf_lowering *l, trf_value x, trf_lines lines, int frac, trf_tournament *t) {
    frac = trf_least(frac, x.frac);
    x = trf_fx_confirm(l, x);
    for (t->level_count = 0; lines.size > 1; t->level_count++) {
        trf_tournament_level *v = &t->levels[t->level_count];
        *v = level_for(l, lines, x.frac + x.bound + 3);
        x = filled_up(l, v, v->group == 2 ? x : trf_fx_round(l, x, x.frac));
        v->wins = v->group == 2 ? trf_fx_not(l, trf_fx_at_least(l, lead_of_first(l, v, x), 0, frac))
                                : round_robin(l, v, x);
        x = advance(l, v, x);
        lines = after(v).lines;
    }
    t->winner = x;
}

trf_value trf_fx_follow(trf_lowering *l, const trf_tournament *t, trf_value x) {
    for (int i = 0; i < t->level_count; i++)
        x = advance(l, &t->levels[i], filled_up(l, &t->levels[i], x));
    return x;
}

trf_value trf_fx_trace_back(trf_lowering *l, const trf_tournament *t, trf_value y) {
    for (int i = t->level_count - 1; i >= 0; i--) {
        const trf_tournament_level *v = &t->levels[i];
        const int others = v->group - 1;
        const bool any_spared = v->lines.size % v->group;
        y = trf_fx_round(l, y, y.frac);
        trf_value moved = trf_fx_select(l, v->wins, gather(l, y, winners(v, others)));
        moved = trf_fx_round(l, moved, y.frac);
        trf_share parts[] = {gather(l, y, winners(v, 1)).share, moved.share,
                             trf_share_times(l, moved.share, UINT64_MAX),
                             any_spared ? gather(l, y, spared_after(v)).share : y.share};
        const trf_view places[] = {players(v, 0, 1, 0), players(v, 1, others, 1),
                                   players(v, 0, others, 0), spared(v)};
        y.share = trf_share_scatter(l, parts, places, 3 + any_spared, count_of(v));
        const trf_lines s = v->lines;
        y = gather(l, y, trf_view_range(s.outer, s.size, s.inner, 0, v->entered));
    }
    return y;
}

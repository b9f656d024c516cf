#include "mpc_ops/fixed/selection.h"

#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/prefix.h"
#include "mpc_ops/fixed/tournament.h"

/* Groups are chosen in the order in which they stood, so that a later tie still goes to the lower
 * index. */
typedef enum order { BY_RANK, AS_THEY_STOOD } order;

/* ---- The length of the groups ---- */

typedef struct plan {
    int64_t group;
    double cost; /* in bytes, with the rounds' */
} plan;

static double ranking_cost(const trf_circuit *c, trf_selection s, int bits) {
    enum { ROUNDS = 12, PLACE_BYTES = 30 };
    const double bytes_each = (double)s.size / 2 * bits + (double)s.k * PLACE_BYTES;
    return ROUNDS * (double)c->round_bytes + (double)(s.lines * s.size) * bytes_each;
}

/* Of the groups' maxima, and of fetching the chosen groups. */
static double grouping_cost(const trf_circuit *c, trf_selection s, int bits) {
    enum { ROUNDS = 2, ROUNDS_A_HALVING = 2, SELECT_BYTES = 32, FETCH_BYTES = 64 };
    const double rounds = ROUNDS + ROUNDS_A_HALVING * log2((double)s.group);
    const int64_t games = s.size - trf_divide_up(s.size, s.group);
    const int64_t bytes = games * (bits + SELECT_BYTES) + s.k * s.group * FETCH_BYTES;
    return rounds * (double)c->round_bytes + (double)s.lines * (double)bytes;
}

static trf_selection among(trf_selection s, int64_t size) {
    return (trf_selection){s.lines, size, s.k, .group = 1};
}

/* Groups of sqrt(size / k) make the two choices equally long. It tries half and twice that too. */
static plan cheapest(const trf_circuit *c, trf_selection s, int bits) {
    plan best = {1, ranking_cost(c, s, bits)};
    const int64_t even = trf_most(llround(sqrt((double)s.size / (double)s.k)), 2);
    for (s.group = trf_most(even / 2, 2); s.group <= 2 * even && s.k * s.group < s.size;
         s.group *= 2) {
        double cost = grouping_cost(c, s, bits);
        if (cost < best.cost)
            cost += cheapest(c, among(s, trf_divide_up(s.size, s.group)), bits).cost +
                    cheapest(c, among(s, s.k * s.group), bits).cost;
        best = cost < best.cost ? (plan){s.group, cost} : best;
    }
    return best;
}

/* ---- Ranking a whole line ---- */

static trf_value gather(trf_lowering *l, trf_value x, trf_view view) {
    return trf_fx_gather(l, x, &view);
}

/* Public integers: the middle index of each element of [outer, size, inner]. */
static trf_value counter(trf_lowering *l, int64_t outer, int64_t size, int64_t inner) {
    trf_vec words = trf_vec_counter(l->c, outer, size, inner);
    return (trf_value){trf_share_public(words, outer * size * inner), 0, trf_ceil_log2(size),
                       .nonnegative = true, .finished = true};
}

/* The numbers [x >= bound]. */
static trf_value count_if_at_least(trf_lowering *l, trf_value x, double bound) {
    return trf_fx_number(l, trf_fx_at_least(l, x, bound, x.frac));
}

/* Lines of x, each followed by the same line of y. */
static trf_value joined(trf_lowering *l, trf_value x, trf_share y, int64_t lines) {
    const int64_t first = x.share.count / lines, second = y.count / lines;
    const trf_view places[] = {trf_view_range(lines, first + second, 1, 0, first),
                               trf_view_range(lines, first + second, 1, first, second)};
    x.share = trf_share_scatter(l, (trf_share[]){x.share, y}, places, 2, x.share.count + y.count);
    return x;
}

/* How many elements of its line each one is ahead of. The line is a circle, on which each plays the
 * next size / 2. One who is met past the end stood earlier, and gets a step more to hold a tie. */
static trf_value wins_of(trf_lowering *l, const trf_selection *s, trf_value x) {
    const int64_t lines = s->lines, size = s->size, reach = size / 2, count = lines * size;
    const trf_value step = trf_fx_constant(l, ldexp(1, -x.frac), x.frac, count);
    const trf_value circle = joined(l, x, trf_share_add(l, x.share, step.share), lines);
    const trf_view hosts = {3, 0, {{reach, 0}, {lines, size}, {size, 1}}};
    trf_view guests = {3, 1, {{reach, 1}, {lines, 2 * size}, {size, 1}}};
    const trf_value lead = trf_fx_sub(l, gather(l, x, hosts), gather(l, circle, guests));
    const trf_value host_wins = count_if_at_least(l, lead, 0);
    trf_value wins = trf_fx_scatter(l, host_wins, &hosts, count);

    /* Two who stand opposite each other have both been the host. */
    const int64_t visits = guests.axes[0].size = (size - 1) / 2;
    if (visits) {
        trf_value lost = gather(l, host_wins, trf_view_range(1, reach, count, 0, visits));
        lost = trf_fx_scatter(l, lost, &guests, 2 * count);
        lost =
            trf_fx_scatter(l, lost, &(trf_view){3, 0, {{lines, size}, {2, 0}, {size, 1}}}, count);
        wins = trf_fx_add(l, wins, trf_fx_constant(l, (double)visits, 0, count));
        wins = trf_fx_sub(l, wins, lost);
    }
    return trf_fx_round(l, trf_fx_assume(wins, trf_ceil_log2(size)), 0);
}

/* An integer for each element, as [lines, k, size]. */
static trf_value for_each_place(trf_lowering *l, const trf_selection *s, trf_value x) {
    return gather(l, x, (trf_view){3, 0, {{s->lines, s->size}, {s->k, 0}, {s->size, 1}}});
}

/* x less the element before it in its line, for x of [outer, size, inner]. */
static trf_share differences(trf_lowering *l, trf_value x, trf_lines lines) {
    if (lines.size == 1)
        return x.share;
    const trf_view earlier =
                       trf_view_range(lines.outer, lines.size, lines.inner, 0, lines.size - 1),
                   later = trf_view_range(lines.outer, lines.size, lines.inner, 1, lines.size - 1);
    const trf_value moved = trf_fx_scatter(l, gather(l, x, earlier), &later, x.share.count);
    return trf_share_sub(l, x.share, moved.share);
}

/* Each row of places is the step in a matrix of comparisons. By rank, entry (t, i) says that
 * element i is among the t + 1 largest. Else it says that more than t of those up to i are chosen.
 */
static trf_share places_of(trf_lowering *l, const trf_selection *s, trf_value x, order how) {
    const trf_value wins = wins_of(l, s, x), place = counter(l, s->lines, s->k, s->size);
    trf_share places;
    if (how == BY_RANK) {
        trf_value sum = trf_fx_add(l, for_each_place(l, s, wins), place);
        places = differences(l, count_if_at_least(l, sum, (double)(s->size - 1)),
                             (trf_lines){s->lines, s->k, s->size});
    } else {
        trf_value chosen = count_if_at_least(l, wins, (double)(s->size - s->k));
        chosen = trf_fx_assume(trf_fx_prefix_sums(l, chosen, s->size), trf_ceil_log2(s->k));
        trf_value excess = trf_fx_sub(l, for_each_place(l, s, trf_fx_round(l, chosen, 0)), place);
        places = differences(l, count_if_at_least(l, excess, 1),
                             (trf_lines){s->lines * s->k, s->size, 1});
    }
    return trf_share_rescale(l, places, 1, 0);
}

/* ---- Fetching what was chosen. Each element stands for `width` of y. ---- */

static int64_t group_count(const trf_selection *s) {
    return trf_divide_up(s->size, s->group);
}

/* The last group is filled up with the lowest value, which loses even a tie. */
static trf_value filled_up(trf_lowering *l, const trf_selection *s, trf_value y, int64_t width) {
    const int64_t missing = s->lines * (group_count(s) * s->group - s->size) * width;
    if (!missing)
        return y;
    y.nonnegative = false;
    return joined(l, y, trf_fx_constant(l, -ldexp(1, y.bound), y.frac, missing).share, s->lines);
}

/* The places times y, or going `back` their transpose. */
static trf_value times_places(trf_lowering *l, const trf_selection *s, trf_value y, int64_t width,
                              bool back) {
    const int64_t from = back ? s->k : s->size, to = back ? s->size : s->k;
    const trf_contraction axes = {4, .axes = {{s->lines, s->k * s->size, from * width, to * width},
                                              {to, back ? 1 : s->size, 0, width},
                                              {width, 0, 1, 1},
                                              {from, back ? s->size : 1, width, 0}}};
    y.share = trf_share_multiply(l, s->places, y.share, &axes);
    return trf_fx_round(l, y, y.frac);
}

static trf_value fetch(trf_lowering *l, const trf_selection *s, trf_value y, int64_t width) {
    if (s->group == 1)
        return times_places(l, s, y, width, false);
    y = fetch(l, s->groups, filled_up(l, s, y, width), width * s->group);
    return fetch(l, s->candidates, y, width);
}

static trf_value put_back(trf_lowering *l, const trf_selection *s, trf_value y, int64_t width) {
    if (s->group == 1)
        return times_places(l, s, y, width, true);
    y = put_back(l, s->groups, put_back(l, s->candidates, y, width), width * s->group);
    return trf_fx_columns(l, y, group_count(s) * s->group * width, 0, s->size * width);
}

trf_value trf_fx_put_back(trf_lowering *l, const trf_selection *s, trf_value y) {
    return put_back(l, s, trf_fx_confirm(l, y), 1);
}

/* ---- Choosing ---- */

/* Fills in s, of which the sizes are given. */
static void choose(trf_lowering *l, trf_selection *s, trf_value x, order how) {
    s->group = cheapest(l->c, *s, x.frac + x.bound + 3).group;
    trf_selection *parts = s->group > 1 ? trf_arena_alloc(&l->c->arena, 2, sizeof *s) : NULL;
    if (!parts) {
        s->group = 1;
        s->places = places_of(l, s, x, how);
        return;
    }
    x = filled_up(l, s, x, 1);
    trf_tournament maxima;
    trf_fx_tournament(l, x, (trf_lines){s->lines * group_count(s), s->group, 1}, x.frac, &maxima);
    parts[0] = among(*s, group_count(s));
    choose(l, &parts[0], trf_fx_round(l, maxima.winner, x.frac), AS_THEY_STOOD);
    parts[1] = among(*s, s->k * s->group);
    choose(l, &parts[1], fetch(l, &parts[0], x, s->group), how);
    s->groups = &parts[0];
    s->candidates = &parts[1];
}

trf_top trf_fx_top(trf_lowering *l, trf_value x, int64_t size, int64_t k) {
    trf_top top = {.selection = {x.share.count / size, size, .k = k}};
    x = trf_fx_confirm(l, x);
    x.bound++; /* so that the filling is below all that the guard passes */
    choose(l, &top.selection, x, BY_RANK);
    top.values = trf_fx_assume(fetch(l, &top.selection, x, 1), x.bound - 1);
    top.indices = fetch(l, &top.selection, counter(l, top.selection.lines, size, 1), 1);
    top.indices.nonnegative = true;
    return top;
}

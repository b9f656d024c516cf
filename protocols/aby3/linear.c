/* Linear maps act on each component of a secret alone. */
#include "protocols/aby3/aby3.h"

trf_secret trf_aby3_word(trf_circuit *c, uint64_t word, int64_t count) {
    return (trf_secret){.form = TRF_CLEAR, .count = count, .c = {trf_vec_word(c, word)}};
}

trf_secret trf_aby3_as(trf_circuit *c, trf_secret x, trf_form form) {
    if (x.early && form == TRF_PARTS)
        return trf_early_parts(c, x.early, x.count);
    if (x.form == TRF_MASKED && form == TRF_PARTS) {
        trf_vec a = trf_vec_sub(c, x.c[0], x.c[1]), b = trf_vec_neg(c, x.c[2]);
        return (trf_secret){.form = form, .count = x.count, .c = {a, b}};
    }
    x.form = form;
    return x;
}

/* An empty sum, in the form that can hold both it and x. */
static trf_secret widened(trf_secret sum, trf_secret x) {
    if (sum.form == TRF_CLEAR || x.form == TRF_PARTS)
        sum.form = x.form;
    sum.doubled |= x.doubled;
    return sum;
}

/* x as a term of that sum. */
static trf_secret term_of(trf_circuit *c, trf_secret sum, trf_secret x) {
    if (sum.doubled && !x.doubled)
        x = trf_aby3_times(c, x, trf_vec_word(c, 2));
    return trf_aby3_as(c, x, sum.form);
}

trf_secret trf_aby3_combine(trf_circuit *c, trf_opcode op, trf_secret x, trf_secret y) {
    trf_secret z = widened(widened((trf_secret){.count = x.count}, x), y);
    z.fresh = y.form == TRF_CLEAR && x.fresh;
    if (z.form == TRF_MASKED)
        z.early = trf_early_combine(c, op, x, y);
    if (y.form == TRF_CLEAR && y.c[0] == trf_vec_word(c, 1)) {
        z.match = x.match;
        z.match.negated ^= true;
    }
    x = trf_in_time(c, x, trf_ready(c, y));
    y = trf_in_time(c, y, trf_ready(c, x));
    x = term_of(c, z, x);
    y = term_of(c, z, y);
    for (int k = 0; k < 3; k++)
        z.c[k] = trf_vec_op(c, op, x.c[k], y.c[k]);
    return z;
}

/* An even factor takes the doubling over. */
trf_secret trf_aby3_times(trf_circuit *c, trf_secret x, trf_vec factors) {
    uint64_t word = trf_node_of(c, factors)->immediate;
    if (x.doubled && trf_vec_is_word(c, factors) && word % 2 == 0) {
        factors = trf_vec_word(c, word / 2);
        x.doubled = false;
    }
    x.fresh &= trf_vec_is_word(c, factors) && word % 2;
    for (int k = 0; k < 3; k++)
        x.c[k] = trf_vec_mul(c, x.c[k], factors);
    x.early = trf_early_times(c, x.early, factors);
    x.match = (trf_match){0};
    return x;
}

trf_vec trf_moved(trf_circuit *c, trf_vec v, const trf_move_of *move) {
    return move->view ? trf_vec_gather(c, v, move->view)
                      : trf_vec_take(c, v, move->positions, move->count);
}

static trf_secret moved(trf_circuit *c, trf_secret x, const trf_move_of *move) {
    trf_secret y = {.form = x.form, .count = move->count, .doubled = x.doubled};
    for (int k = 0; k < 3; k++)
        y.c[k] = trf_moved(c, x.c[k], move);
    y.early = trf_early_move(c, x.early, move);
    return y;
}

trf_secret trf_aby3_gather(trf_circuit *c, trf_secret x, const trf_view *view) {
    return moved(c, x, &(trf_move_of){view, TRF_ZERO, trf_view_count(view)});
}

trf_secret trf_aby3_take(trf_circuit *c, trf_secret x, trf_vec positions, int64_t count) {
    return moved(c, x, &(trf_move_of){NULL, positions, count});
}

trf_secret trf_aby3_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count) {
    trf_secret y = {.count = count};
    for (size_t i = 0; i < part_count; i++)
        y = widened(y, trf_aby3_unwrap(parts[i]));
    const int64_t ready = trf_all_ready(c, parts, part_count);
    trf_vec *components = trf_arena_alloc(&c->arena, part_count, sizeof *components);
    for (int k = 0; components && k < 3; k++) {
        for (size_t i = 0; i < part_count; i++)
            components[i] = term_of(c, y, trf_in_time(c, trf_aby3_unwrap(parts[i]), ready)).c[k];
        y.c[k] = trf_vec_scatter(c, components, views, part_count, count);
    }
    if (y.form == TRF_MASKED)
        y.early = trf_early_scatter(c, parts, views, part_count, count);
    return y;
}

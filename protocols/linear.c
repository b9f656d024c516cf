/* Linear maps act on each component of a share alone. */
#include <stdlib.h>

#include "base/error.h"
#include "protocols/protocol.h"

static bool is_even_word(const trf_circuit *c, trf_vec v) {
    return trf_vec_is_word(c, v) && trf_node_of(c, v)->immediate % 2 == 0;
}

static bool is_even(const trf_circuit *c, trf_share x) {
    return x.even || (x.form == TRF_CLEAR && is_even_word(c, x.c[0]));
}

trf_share trf_share_clear(trf_vec words, int64_t count) {
    return (trf_share){.form = TRF_CLEAR, .count = count, .c = {words}};
}

trf_share trf_share_as(trf_circuit *c, trf_share x, trf_form form) {
    if (x.form == TRF_MASKED && form == TRF_PARTS) {
        trf_vec a = trf_vec_sub(c, x.c[0], x.c[1]), b = trf_vec_neg(c, x.c[2]);
        return (trf_share){.form = form, .count = x.count, .c = {a, b}, .even = x.even};
    }
    x.form = form;
    return x;
}

static trf_share combine(trf_circuit *c, trf_opcode op, trf_share x, trf_share y) {
    trf_share z = {.form = x.form > y.form ? x.form : y.form, .count = x.count};
    z.even = is_even(c, x) && is_even(c, y);
    if (y.form == TRF_CLEAR && x.early.bits) {
        z.early = x.early;
        z.early.m = trf_vec_op(c, op, x.early.m, y.c[0]);
    }
    x = trf_share_as(c, x, z.form);
    y = trf_share_as(c, y, z.form);
    for (int k = 0; k < 3; k++)
        z.c[k] = trf_vec_op(c, op, x.c[k], y.c[k]);
    return z;
}

trf_share trf_share_add(trf_circuit *c, trf_share x, trf_share y) {
    return combine(c, TRF_OP_ADD, x, y);
}

trf_share trf_share_sub(trf_circuit *c, trf_share x, trf_share y) {
    return combine(c, TRF_OP_SUB, x, y);
}

trf_share trf_share_add_word(trf_circuit *c, trf_share x, uint64_t word) {
    return trf_share_add(c, x, trf_share_clear(trf_vec_word(c, word), x.count));
}

trf_share trf_share_times(trf_circuit *c, trf_share x, trf_vec factors) {
    for (int k = 0; k < 3; k++)
        x.c[k] = trf_vec_mul(c, x.c[k], factors);
    x.even |= is_even_word(c, factors);
    x.early.m = trf_vec_mul(c, x.early.m, factors);
    x.early.l = trf_vec_mul(c, x.early.l, factors);
    return x;
}

trf_share trf_share_gather(trf_circuit *c, trf_share x, const trf_view *view) {
    if (trf_view_is_identity(view, x.count))
        return x;
    trf_share y = {.form = x.form, .count = trf_view_count(view), .even = x.even};
    for (int k = 0; k < 3; k++)
        y.c[k] = trf_vec_gather(c, x.c[k], view);
    return y;
}

trf_share trf_share_take(trf_circuit *c, trf_share x, trf_vec positions, int64_t count) {
    trf_share y = {.form = x.form, .count = count, .even = x.even};
    for (int k = 0; k < 3; k++)
        y.c[k] = trf_vec_take(c, x.c[k], positions, count);
    return y;
}

trf_share trf_share_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                            size_t part_count, int64_t count) {
    trf_share y = {.count = count, .even = true};
    for (size_t i = 0; i < part_count; i++) {
        y.form = parts[i].form > y.form ? parts[i].form : y.form;
        y.even &= is_even(c, parts[i]);
    }
    trf_vec *components = trf_arena_alloc(&c->arena, part_count, sizeof *components);
    for (int k = 0; components && k < 3; k++) {
        for (size_t i = 0; i < part_count; i++)
            components[i] = trf_share_as(c, parts[i], y.form).c[k];
        y.c[k] = trf_vec_scatter(c, components, views, part_count, count);
    }
    return y;
}

trf_vec trf_vec_fraction(trf_circuit *c, trf_vec word, int step, int bits) {
    trf_opcode shift = step >= bits ? TRF_OP_SHR : TRF_OP_SHL;
    return trf_vec_low(c, trf_vec_with(c, shift, word, (uint64_t)abs(step - bits)), bits);
}

/* The early form of a truncation's result, in which the wrap is not opened yet.
 *
 * Work that goes element by element can do without that opening, and so starts a round sooner. */
#include "protocols/aby3/aby3.h"

const trf_early *trf_early_keep(trf_circuit *c, trf_early x) {
    return trf_arena_copy(&c->arena, &x, 1, sizeof x);
}

trf_early trf_early_of(trf_circuit *c, trf_secret x) {
    if (x.early)
        return *x.early;
    return (trf_early){.base = {x.c[0], trf_vec_add(c, x.c[1], x.c[2])},
                       .mask = {{x.c[1], x.c[2]}}};
}

int trf_early_bits(const trf_early *x) {
    uint64_t weights = 0;
    for (int i = 0; i < x->wrap_count; i++)
        weights |= x->wraps[i].weight;
    return weights ? __builtin_ctzll(weights) : 64;
}

/* ---- When a value is there ---- */

static int64_t round_of(const trf_circuit *c, trf_vec v) {
    const trf_node *node = trf_node_of(c, v);
    return node->round + (node->setup ? 0 : (int64_t)INT32_MAX);
}

int64_t trf_ready(const trf_circuit *c, trf_secret x) {
    int64_t a = round_of(c, x.c[0]), b = round_of(c, x.c[1]);
    return x.early ? round_of(c, x.early->base.m) : a > b ? a : b;
}

int64_t trf_all_ready(const trf_circuit *c, const trf_share *x, size_t count) {
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t own = trf_ready(c, trf_aby3_unwrap(x[i]));
        last = own > last ? own : last;
    }
    return last;
}

trf_secret trf_in_time(const trf_circuit *c, trf_secret x, int64_t round) {
    if (round_of(c, x.c[0]) <= round)
        x.early = NULL;
    return x;
}

/* ---- Other forms ---- */

trf_secret trf_early_base(const trf_early *x, int64_t count) {
    return (trf_secret){TRF_MASKED, count, .c = {x->base.m, x->mask.of[TRF_A], x->mask.of[TRF_B]}};
}

trf_secret trf_plus_term(trf_circuit *c, trf_secret sum, trf_halves x, trf_vec known,
                         uint64_t weight, const trf_contraction *axes) {
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec term = trf_local_product(c, known, x.of[p], axes);
        sum.c[p] = trf_vec_add(c, sum.c[p], trf_vec_with(c, TRF_OP_MUL, term, weight));
    }
    return sum;
}

trf_secret trf_early_parts(trf_circuit *c, const trf_early *x, int64_t count) {
    trf_secret y = {TRF_PARTS, count, .c = {x->base.m, TRF_ZERO, trf_vec_neg(c, x->base.l)}};
    for (const trf_wrap *w = x->wraps; w < x->wraps + x->wrap_count; w++)
        y = trf_plus_term(c, y, w->halves, w->known, w->weight, NULL);
    return y;
}

/* ---- Linear maps ---- */

const trf_early *trf_early_combine(trf_circuit *c, trf_opcode op, trf_secret x, trf_secret y) {
    int64_t first = trf_ready(c, x), second = trf_ready(c, y);
    x = trf_in_time(c, x, second);
    y = trf_in_time(c, y, first);
    if (!x.early && !y.early)
        return NULL;
    trf_early a = trf_early_of(c, x), b = trf_early_of(c, y);
    if (a.wrap_count + b.wrap_count > TRF_MAX_WRAPS)
        return NULL;
    a.base.m = trf_vec_op(c, op, a.base.m, b.base.m);
    a.base.l = trf_vec_op(c, op, a.base.l, b.base.l);
    for (int p = TRF_A; p <= TRF_B; p++)
        a.mask.of[p] = trf_vec_op(c, op, a.mask.of[p], b.mask.of[p]);
    for (int i = 0; i < b.wrap_count; i++) {
        b.wraps[i].weight *= op == TRF_OP_SUB ? UINT64_MAX : 1;
        a.wraps[a.wrap_count++] = b.wraps[i];
    }
    return trf_early_keep(c, a);
}

const trf_early *trf_early_times(trf_circuit *c, const trf_early *x, trf_vec factors) {
    if (!x)
        return NULL;
    trf_early y = *x;
    trf_vec *base[] = {&y.base.m, &y.base.l, &y.mask.of[TRF_A], &y.mask.of[TRF_B]};
    for (size_t k = 0; k < sizeof base / sizeof *base; k++)
        *base[k] = trf_vec_mul(c, *base[k], factors);
    for (trf_wrap *w = y.wraps; w < y.wraps + y.wrap_count; w++)
        if (trf_vec_is_word(c, factors))
            w->weight *= trf_node_of(c, factors)->immediate;
        else
            w->known = trf_vec_mul(c, w->known, factors);
    return trf_early_keep(c, y);
}

const trf_early *trf_early_move(trf_circuit *c, const trf_early *x, const trf_move_of *move) {
    if (!x)
        return NULL;
    trf_early y = *x;
    trf_vec *arrays[4 + 4 * TRF_MAX_WRAPS] = {&y.base.m, &y.base.l, y.mask.of, y.mask.of + 1};
    int count = 4;
    for (trf_wrap *w = y.wraps; w < y.wraps + y.wrap_count; w++) {
        arrays[count++] = &w->known;
        arrays[count++] = &w->dealt;
        arrays[count++] = &w->halves.of[TRF_A];
        arrays[count++] = &w->halves.of[TRF_B];
    }
    for (int k = 0; k < count; k++)
        *arrays[k] = trf_moved(c, *arrays[k], move);
    return trf_early_keep(c, y);
}

/* A wrap is a product, so its factors can be moved only where no two of them are added. */
const trf_early *trf_early_scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                                   size_t part_count, int64_t count) {
    if (part_count > TRF_MAX_WRAPS)
        return NULL;
    const int64_t ready = trf_all_ready(c, parts, part_count);
    trf_early y = {0};
    trf_vec m[TRF_MAX_WRAPS], masks[2][TRF_MAX_WRAPS], l[TRF_MAX_WRAPS];
    for (size_t i = 0; i < part_count; i++) {
        trf_early x = trf_early_of(c, trf_in_time(c, trf_aby3_unwrap(parts[i]), ready));
        if (y.wrap_count + x.wrap_count > TRF_MAX_WRAPS ||
            (x.wrap_count && trf_view_overlap(&views[i]) > 1))
            return NULL;
        m[i] = x.base.m;
        l[i] = x.base.l;
        for (int p = TRF_A; p <= TRF_B; p++)
            masks[p][i] = x.mask.of[p];
        for (trf_wrap *w = x.wraps; w < x.wraps + x.wrap_count; w++) {
            trf_vec *arrays[] = {&w->known, &w->dealt, w->halves.of, w->halves.of + 1};
            for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
                *arrays[k] = trf_vec_scatter(c, arrays[k], &views[i], 1, count);
            y.wraps[y.wrap_count++] = *w;
        }
    }
    if (!y.wrap_count)
        return NULL;
    y.base.m = trf_vec_scatter(c, m, views, part_count, count);
    y.base.l = trf_vec_scatter(c, l, views, part_count, count);
    for (int p = TRF_A; p <= TRF_B; p++)
        y.mask.of[p] = trf_vec_scatter(c, masks[p], views, part_count, count);
    return trf_early_keep(c, y);
}

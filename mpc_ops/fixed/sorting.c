#include "mpc_ops/fixed/sorting.h"

#include "base/integers.h"

/* ---- The passes: Algorithm M of Knuth's section 5.2.2 ---- */

static trf_pass first_of_block(const trf_sorting *s, int64_t block) {
    const int64_t longest = ((int64_t)1 << trf_ceil_log2(s->lines.size)) / 2;
    block = trf_least(block, longest);
    return (trf_pass){block, 0, block, s->network == TRF_SORT_VALLEY ? block : longest};
}

trf_pass trf_first_pass(const trf_sorting *s) {
    return first_of_block(s, s->lines.size);
}

trf_pass trf_next_pass(const trf_sorting *s, trf_pass pass) {
    if (pass.reach == pass.block)
        return first_of_block(s, pass.block / 2);
    return (trf_pass){pass.block, pass.block, pass.reach - pass.block, pass.reach / 2};
}

/* ---- Where a pass's pairs are ---- */

/* The pairs fill whole blocks, and then perhaps a part of one. Each of the two is a piece. */
typedef struct pairs {
    int64_t count; /* in all lines, times the elements that a key has */
    size_t pieces;
    trf_view earlier[2], later[2]; /* in the lines */
    trf_view packed[2];            /* in an array of the pairs */
} pairs;

static pairs pairs_of(trf_lines lines, trf_pass pass) {
    const int64_t span = lines.size - pass.distance - pass.first, period = 2 * pass.block;
    const int64_t whole = (span + pass.block) / period, rest = trf_most(span - whole * period, 0);
    const int64_t each_line = whole * pass.block + rest;
    const struct {
        int64_t first_block, blocks, length;
    } pieces[] = {{0, whole, pass.block}, {whole, 1, rest}};

    pairs p = {.count = lines.outer * each_line * lines.inner};
    for (int i = 0; i < 2; i++) {
        const int64_t count = pieces[i].blocks * pieces[i].length;
        if (!count)
            continue;
        trf_view view = {.offset = (pass.first + pieces[i].first_block * period) * lines.inner};
        trf_view_add(&view, lines.outer, lines.size * lines.inner);
        trf_view_add(&view, pieces[i].blocks, period * lines.inner);
        trf_view_add(&view, pieces[i].length * lines.inner, 1);
        p.earlier[p.pieces] = p.later[p.pieces] = view;
        p.later[p.pieces].offset += pass.distance * lines.inner;
        p.packed[p.pieces++] = trf_view_range(lines.outer, each_line, lines.inner,
                                              pieces[i].first_block * pass.block, count);
    }
    return p;
}

/* ---- A pass on shares ---- */

/* Each pair's later element less its earlier one. */
static trf_share rises(trf_lowering *l, trf_share x, const pairs *p) {
    trf_share pieces[2];
    for (size_t i = 0; i < p->pieces; i++) {
        const trf_share later = trf_share_gather(l, x, &p->later[i]);
        pieces[i] = trf_share_sub(l, later, trf_share_gather(l, x, &p->earlier[i]));
    }
    return p->pieces == 1 ? pieces[0]
                          : trf_share_scatter(l, pieces, p->packed, p->pieces, p->count);
}

/* The bits that say which pairs change places. Equal keys stay. */
static trf_share swaps_of(trf_lowering *l, trf_value keys, const pairs *p, bool descending) {
    keys.share = trf_share_times(l, rises(l, keys.share, p), descending ? UINT64_MAX : 1);
    keys.bound += !keys.nonnegative;
    keys.nonnegative = false;
    return trf_fx_not(l, trf_fx_at_least(l, keys, 0, keys.frac)).share;
}

/* Where a pair is swapped, its earlier element gains the rise and its later one loses it. */
static trf_share swapped(trf_lowering *l, trf_share x, const pairs *p, trf_share swaps) {
    swaps = trf_share_gather(l, swaps,
                             &(trf_view){2, 0, {{swaps.count, 1}, {p->count / swaps.count, 0}}});
    const trf_share gain = trf_share_rescale(l, trf_share_select(l, swaps, rises(l, x, p)), 1, 0);
    trf_share terms[5] = {x};
    trf_view places[5] = {{1, 0, {{x.count, 1}}}};
    size_t count = 1;
    for (size_t i = 0; i < p->pieces; i++, count += 2) {
        terms[count] = trf_share_gather(l, gain, &p->packed[i]);
        places[count] = p->earlier[i];
        terms[count + 1] = trf_share_times(l, terms[count], UINT64_MAX);
        places[count + 1] = p->later[i];
    }
    return trf_share_scatter(l, terms, places, count, x.count);
}

trf_value trf_fx_sort_by(trf_lowering *l, trf_value x, trf_value keys, const trf_sorting *s) {
    x = trf_fx_confirm(l, x);
    keys = trf_fx_confirm(l, keys);
    trf_lines of_x = s->lines;
    of_x.inner *= x.share.count / keys.share.count;
    for (trf_pass pass = trf_first_pass(s); pass.block; pass = trf_next_pass(s, pass)) {
        const pairs key_pairs = pairs_of(s->lines, pass), x_pairs = pairs_of(of_x, pass);
        const trf_share swaps = swaps_of(l, keys, &key_pairs, s->descending);
        keys.share = swapped(l, keys.share, &key_pairs, swaps);
        x.share = swapped(l, x.share, &x_pairs, swaps);
    }
    return (trf_value){x.share, x.frac, x.bound, .nonnegative = x.nonnegative, .finished = true};
}

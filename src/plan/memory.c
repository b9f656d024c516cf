/* Gives every stored value an offset, by replaying the steps against a list of free ranges. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/layout.h"

typedef struct range {
    int64_t start, words;
} range;

typedef struct heap {
    TRF_LIST(range) gaps; /* in order, none adjacent */
    int64_t end;
} heap;

/* Whole cache lines, so that vector loads are aligned. */
static int64_t words_of(const trf_layout *layout, trf_vec v) {
    const trf_circuit *c = layout->circuit;
    const trf_node *node = trf_node_of(c, v);
    int64_t words = trf_node_words(node);
    if (layout->places[v].sliced) {
        const trf_node *payload =
            node->kind == TRF_NODE_SEND ? trf_node_of(c, node->inputs[0]) : node;
        words = layout->slice / 64 * trf_node_bits(payload);
    }
    return (words + 7) / 8 * 8;
}

static void drop_gap(heap *h, size_t i) {
    memmove(&h->gaps.items[i], &h->gaps.items[i + 1], (--h->gaps.count - i) * sizeof(range));
}

/* The smallest gap that fits; else the end, starting in the last gap if it reaches that far. */
static int64_t claim(heap *h, int64_t words) {
    range *gaps = h->gaps.items;
    size_t count = h->gaps.count, best = count;
    for (size_t i = 0; i < count; i++)
        if (gaps[i].words >= words && (best == count || gaps[i].words < gaps[best].words))
            best = i;
    if (best == count) {
        if (count && gaps[count - 1].start + gaps[count - 1].words == h->end)
            h->end = gaps[--h->gaps.count].start;
        h->end += words;
        return h->end - words;
    }
    int64_t start = gaps[best].start;
    gaps[best] = (range){start + words, gaps[best].words - words};
    if (!gaps[best].words)
        drop_gap(h, best);
    return start;
}

static bool give_back(heap *h, range freed, trf_error *error) {
    if (!TRF_PUSH(error, h->gaps, freed))
        return false;
    range *gaps = h->gaps.items;
    size_t i = h->gaps.count - 1;
    for (; i > 0 && gaps[i - 1].start > freed.start; i--)
        gaps[i] = gaps[i - 1];
    gaps[i] = freed;
    for (size_t j = i + 1; j >= i && j > 0; j--)
        if (j < h->gaps.count && gaps[j - 1].start + gaps[j - 1].words == gaps[j].start) {
            gaps[j - 1].words += gaps[j].words;
            drop_gap(h, j);
        }
    return true;
}

/* Whether a chain reads v only element by element, and for the last time by its instruction `at`.
 */
static bool is_spent_by(const trf_layout *layout, const trf_step *chain, trf_vec v, size_t at) {
    const trf_vec *nodes = trf_step_nodes(layout, chain);
    for (size_t reader = 0; reader < chain->count; reader++) {
        const trf_node *node = trf_node_of(layout->circuit, nodes[reader]);
        for (uint32_t i = 0; i < node->input_count; i++)
            if (trf_layout_input(layout, nodes[reader], i) == v &&
                (reader > at || !trf_node_streams(node, i)))
                return false;
    }
    return true;
}

/* An operand whose memory result `at` of a chain can overwrite, or TRF_ZERO. That memory is in the
 * cache, where new memory would have to be fetched only to be written. */
static trf_vec find_spent_operand(const trf_layout *layout, size_t number, size_t at) {
    const trf_step *chain = &layout->steps.items[number];
    const trf_vec *nodes = trf_step_nodes(layout, chain);
    if (chain->kind != TRF_NODE_ELEMENT || layout->places[nodes[at]].sliced ||
        trf_node_of(layout->circuit, nodes[at])->op == TRF_OP_PACK)
        return TRF_ZERO;
    for (size_t reader = 0; reader <= at; reader++)
        for (uint32_t i = 0; i < trf_inputs_read(layout, nodes[reader]); i++) {
            trf_vec input = trf_layout_input(layout, nodes[reader], i);
            const trf_place *place = &layout->places[input];
            if (place->region == TRF_REGION_SCRATCH && !place->sliced && !place->released &&
                place->last_step == (int32_t)number && is_spent_by(layout, chain, input, at))
                return input;
        }
    return TRF_ZERO;
}

static void claim_results(trf_layout *layout, size_t number, bool reuse, heap *h) {
    const trf_step *step = &layout->steps.items[number];
    for (size_t at = 0; at < step->count; at++) {
        trf_vec v = trf_step_nodes(layout, step)[at];
        trf_place *place = &layout->places[v];
        if (place->region == TRF_REGION_SCRATCH) {
            trf_vec spent = reuse ? find_spent_operand(layout, number, at) : TRF_ZERO;
            place->released = false;
            place->offset = spent ? layout->places[spent].offset : claim(h, words_of(layout, v));
            if (spent)
                layout->places[spent].released = true;
        } else if (place->region == TRF_REGION_KEPT) {
            place->offset = layout->kept_words;
            layout->kept_words += words_of(layout, v);
        }
    }
}

static bool release(trf_layout *layout, trf_vec v, size_t number, heap *h, trf_error *error) {
    trf_place *place = &layout->places[v];
    if (place->region != TRF_REGION_SCRATCH || place->released ||
        place->last_step != (int32_t)number)
        return true;
    place->released = true;
    return give_back(h, (range){place->offset, words_of(layout, v)}, error);
}

static bool release_operands(trf_layout *layout, size_t number, heap *h, trf_error *error) {
    const trf_step *step = &layout->steps.items[number];
    for (size_t at = 0; at < step->count; at++) {
        trf_vec v = trf_step_nodes(layout, step)[at];
        for (uint32_t i = 0; i < trf_inputs_read(layout, v); i++)
            if (!release(layout, trf_layout_input(layout, v, i), number, h, error))
                return false;
    }
    return true;
}

int64_t trf_layout_allocate(trf_layout *layout, bool setup, bool reuse, trf_error *error) {
    heap h = {0};
    size_t end = setup ? layout->setup_steps : layout->steps.count;
    for (size_t number = setup ? 0 : layout->setup_steps; number < end && h.end >= 0; number++) {
        claim_results(layout, number, reuse, &h);
        if (reuse && !release_operands(layout, number, &h, error))
            h.end = -1;
    }
    free(h.gaps.items);
    return h.end;
}

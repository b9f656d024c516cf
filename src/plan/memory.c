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
        words = layout->sliced_length / 64 * trf_node_bits(payload);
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

/* The operands in scratch memory that no step after a chain reads, in the order of their first use.
 */
typedef struct last_uses {
    struct last_use {
        trf_vec operand;
        size_t spent_by; /* its last reader; SIZE_MAX unless all read it element by element */
    } items[2 * TRF_MAX_CHAIN];
    size_t count;
} last_uses;

static void note_use(last_uses *uses, trf_vec operand, size_t reader) {
    size_t i = 0;
    while (i < uses->count && uses->items[i].operand != operand)
        i++;
    if (i == uses->count)
        uses->items[uses->count++] = (struct last_use){operand, reader};
    else if (reader > uses->items[i].spent_by)
        uses->items[i].spent_by = reader;
}

static void find_last_uses(const trf_layout *layout, size_t number, last_uses *uses) {
    const trf_step *chain = &layout->steps.items[number];
    for (size_t reader = 0; reader < chain->count; reader++) {
        trf_vec v = trf_step_nodes(layout, chain)[reader];
        const trf_node *node = trf_node_of(layout->circuit, v);
        for (uint32_t i = 0; i < node->input_count; i++) {
            trf_vec input = trf_layout_input(layout, v, i);
            const trf_place *place = &layout->places[input];
            if (place->region == TRF_REGION_SCRATCH && !place->sliced &&
                place->last_step == (int32_t)number)
                note_use(uses, input, trf_node_streams(node, i) ? reader : SIZE_MAX);
        }
    }
}

/* An operand whose memory v, result `at` of a chain, can overwrite, or TRF_ZERO. That memory is in
 * the cache, where new memory would have to be fetched only to be written. */
static trf_vec find_spent_operand(const trf_layout *layout, const last_uses *uses, trf_vec v,
                                  size_t at) {
    if (layout->places[v].sliced || trf_node_of(layout->circuit, v)->op == TRF_OP_PACK)
        return TRF_ZERO;
    for (const struct last_use *use = uses->items; use < uses->items + uses->count; use++)
        if (use->spent_by <= at && !layout->places[use->operand].released)
            return use->operand;
    return TRF_ZERO;
}

static void claim_results(trf_layout *layout, size_t number, bool reuse, heap *h) {
    const trf_step *step = &layout->steps.items[number];
    last_uses uses;
    uses.count = 0;
    if (reuse && step->kind == TRF_NODE_ELEMENT)
        find_last_uses(layout, number, &uses);
    for (size_t at = 0; at < step->count; at++) {
        trf_vec v = trf_step_nodes(layout, step)[at];
        trf_place *place = &layout->places[v];
        if (place->region == TRF_REGION_SCRATCH) {
            trf_vec spent = find_spent_operand(layout, &uses, v, at);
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

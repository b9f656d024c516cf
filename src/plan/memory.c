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
    return (trf_node_words(trf_node_of(layout->circuit, v)) + 7) / 8 * 8;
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

static void claim_results(trf_layout *layout, const trf_step *step, heap *h) {
    for (size_t at = step->first; at < step->first + step->count; at++) {
        trf_vec v = layout->sequence.items[at];
        trf_place *place = &layout->places[v];
        if (place->region == TRF_REGION_SCRATCH) {
            place->offset = claim(h, words_of(layout, v));
        } else if (place->region == TRF_REGION_KEPT) {
            place->offset = layout->kept_words;
            layout->kept_words += words_of(layout, v);
        }
    }
}

static bool free_operands(trf_layout *layout, size_t number, heap *h, trf_error *error) {
    const trf_step *step = &layout->steps.items[number];
    for (size_t at = step->first; at < step->first + step->count; at++) {
        trf_vec v = layout->sequence.items[at];
        for (uint32_t i = 0; i < trf_node_of(layout->circuit, v)->input_count; i++) {
            trf_vec input = trf_layout_input(layout, v, i);
            trf_place *place = &layout->places[input];
            if (place->region != TRF_REGION_SCRATCH || place->last_step != (int32_t)number)
                continue;
            place->last_step = -1;
            if (!give_back(h, (range){place->offset, words_of(layout, input)}, error))
                return false;
        }
    }
    return true;
}

/* The scratch words that steps [first, end) need, or -1. */
static int64_t allocate_phase(trf_layout *layout, size_t first, size_t end, bool reuse,
                              trf_error *error) {
    heap h = {0};
    for (size_t number = first; number < end && h.end >= 0; number++) {
        claim_results(layout, &layout->steps.items[number], &h);
        if (reuse && !free_operands(layout, number, &h, error))
            h.end = -1;
    }
    free(h.gaps.items);
    return h.end;
}

trf_status trf_layout_allocate(trf_layout *layout, bool reuse, trf_error *error) {
    layout->setup_words = allocate_phase(layout, 0, layout->setup_steps, reuse, error);
    layout->run_words =
        allocate_phase(layout, layout->setup_steps, layout->steps.count, reuse, error);
    return layout->setup_words < 0 || layout->run_words < 0 ? TRF_ERROR_MEMORY : TRF_OK;
}

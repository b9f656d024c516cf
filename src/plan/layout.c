#include "plan/layout.h"

#include <stdlib.h>

#include "base/error.h"
#include "plan/wire_order.h"

bool trf_step_sends(const trf_layout *layout, const trf_step *step) {
    return step->kind == TRF_NODE_SEND && trf_inputs_read(layout, *trf_step_nodes(layout, step));
}

int64_t trf_step_elements(const trf_layout *layout, const trf_step *step) {
    const trf_node *node = trf_node_of(layout->circuit, *trf_step_nodes(layout, step));
    return step->kind == TRF_NODE_SEND ? trf_message_elements(layout->circuit, node) : node->count;
}

/* The end of the streamed steps that start at step `first` and share one chain. */
static size_t streamed_end(const trf_layout *layout, size_t first) {
    const trf_step *steps = layout->steps.items;
    size_t end = first;
    while (steps[end].kind == TRF_NODE_SEND)
        end++;
    end++; /* the chain */
    while (end < layout->steps.count && steps[end].streamed && trf_step_sends(layout, &steps[end]))
        end++;
    return end;
}

trf_action_kind trf_action_kind_of(const trf_layout *layout, const trf_step *step) {
    if (step->streamed && trf_step_elements(layout, step) > layout->slice)
        return TRF_ACTION_STREAM;
    if (step->kind == TRF_NODE_ELEMENT || step->kind == TRF_NODE_KERNEL)
        return TRF_ACTION_KERNELS;
    return step->kind == TRF_NODE_SEND ? TRF_ACTION_EXCHANGE : TRF_ACTION_SINGLE;
}

static bool share_an_action(const trf_layout *layout, const trf_step *a, const trf_step *b) {
    trf_action_kind kind = trf_action_kind_of(layout, a);
    if (kind == TRF_ACTION_SINGLE || kind != trf_action_kind_of(layout, b))
        return false;
    return kind == TRF_ACTION_KERNELS ||
           (a->time == b->time && trf_step_sends(layout, a) == trf_step_sends(layout, b));
}

size_t trf_action_end(const trf_layout *layout, size_t first, size_t phase_end) {
    const trf_step *steps = layout->steps.items;
    if (trf_action_kind_of(layout, &steps[first]) == TRF_ACTION_STREAM)
        return streamed_end(layout, first);
    size_t end = first + 1;
    while (end < phase_end && share_an_action(layout, &steps[first], &steps[end]))
        end++;
    return end;
}

/* A run's results stay where they are, until they are committed or read. */
static void find_last_steps(trf_layout *layout) {
    for (size_t number = 0; number < layout->steps.count; number++) {
        const trf_step *step = &layout->steps.items[number];
        for (size_t at = 0; at < step->count; at++) {
            trf_vec v = trf_step_nodes(layout, step)[at];
            const trf_node *node = trf_node_of(layout->circuit, v);
            int32_t last = trf_node_is_result(node) && !node->setup ? INT32_MAX : (int32_t)number;
            for (uint32_t i = 0; i < trf_inputs_read(layout, v); i++) {
                trf_place *place = &layout->places[trf_layout_input(layout, v, i)];
                if (last > place->last_step)
                    place->last_step = last;
            }
        }
    }
}

static void commit_in_place(trf_layout *layout) {
    for (size_t at = 0; at < layout->sequence.count; at++) {
        trf_vec v = layout->sequence.items[at];
        const trf_node *node = trf_node_of(layout->circuit, v);
        if (node->kind != TRF_NODE_COMMIT)
            continue;
        trf_place *place = &layout->places[trf_layout_input(layout, v, 0)];
        place->region = TRF_REGION_STATE;
        place->offset = (int64_t)node->immediate;
    }
}

/* Slices the values that the streamed steps [first, end) make, and that no later step reads. */
static void slice_values(trf_layout *layout, size_t first, size_t end) {
    for (const trf_step *step = &layout->steps.items[first]; step < layout->steps.items + end;
         step++)
        for (size_t at = 0; at < step->count; at++) {
            trf_place *place = &layout->places[trf_step_nodes(layout, step)[at]];
            place->sliced = place->region == TRF_REGION_SCRATCH && place->last_step < (int32_t)end;
        }
}

static void find_sliced_values(trf_layout *layout) {
    for (size_t first = 0, end; first < layout->steps.count; first = end) {
        const trf_step *step = &layout->steps.items[first];
        end = step->streamed ? streamed_end(layout, first) : first + 1;
        if (step->streamed && trf_step_elements(layout, step) > layout->sliced_length)
            slice_values(layout, first, end);
    }
}

trf_status trf_layout_make(const trf_schedule *schedule, trf_layout_options options,
                           trf_layout *layout, trf_error *error) {
    *layout =
        (trf_layout){.circuit = schedule->circuit,
                     .party = options.party,
                     .slice = options.slice,
                     .sliced_length = options.slice * options.lanes,
                     .places = calloc(schedule->circuit->nodes.count, sizeof *layout->places)};
    if (!layout->places)
        return trf_fail_memory(error);
    uint64_t early_bytes;
    TRF_TRY(trf_layout_form_steps(layout, &schedule->of[options.party], error));
    TRF_TRY(trf_layout_place_transfers(layout, schedule, &early_bytes, error));
    find_last_steps(layout);
    if (options.initializes)
        commit_in_place(layout);

    int64_t unsliced_words = trf_layout_allocate(layout, false, true, error);
    layout->most_run_words = unsliced_words + (int64_t)(early_bytes + 7) / 8;
    find_sliced_values(layout);
    layout->setup_words = trf_layout_allocate(layout, true, options.reuse, error);
    layout->run_words = trf_layout_allocate(layout, false, options.reuse, error);
    bool failed = unsliced_words < 0 || layout->setup_words < 0 || layout->run_words < 0;
    return failed ? TRF_ERROR_MEMORY : TRF_OK;
}

void trf_layout_free(trf_layout *layout) {
    free(layout->sequence.items);
    free(layout->steps.items);
    free(layout->places);
    *layout = (trf_layout){0};
}

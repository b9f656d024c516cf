/* The executor: a phase's steps, bound to memory once and then done as often as wanted. */
#include <stdlib.h>

#include "base/error.h"
#include "plan/bind.h"
#include "plan/cost.h"
#include "runtime/plan.h"

/* A sender that runs ahead holds small messages back for about this many word operations, because
 * each frame costs as much as a good part of them. */
enum { HOLD_WORK = 400000, NODE_WORK = 100 };

/* Kernels in a row are one action, of the kind TRF_NODE_KERNEL. */
typedef struct trf_action {
    trf_node_kind kind;
    const trf_node *node;
    uint64_t *address, *target;
    trf_batch *batch;
    trf_exchange exchange;
    uint64_t work;
} trf_action;

static bool is_kernel(const trf_step *step) {
    return step->kind == TRF_NODE_ELEMENT || step->kind == TRF_NODE_KERNEL;
}

static trf_status bind_batch(trf_plan *plan, const trf_binding *binding, const trf_step *steps,
                             size_t count, trf_routine *routine, trf_action *action) {
    trf_kernel *kernels = trf_arena_alloc(&routine->arena, count, sizeof *kernels);
    if (!kernels)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        TRF_TRY(trf_bind_kernel(binding, &steps[i], &routine->arena, &kernels[i]));
    for (size_t at = steps->first; at < steps[count - 1].first + steps[count - 1].count; at++) {
        const trf_node *node = trf_node_of(&plan->circuit, plan->layout.sequence.items[at]);
        action->work += NODE_WORK + trf_node_word_operations(&plan->circuit, node) +
                        trf_node_multiply_adds(node) / 4;
    }
    trf_device *device = plan->party->device;
    return device->ops->prepare(device, kernels, count, &action->batch, &plan->party->error);
}

static trf_status bind_exchange(const trf_binding *binding, const trf_step *step,
                                trf_routine *routine, trf_exchange *exchange) {
    const trf_layout *layout = binding->layout;
    const trf_vec *nodes = layout->sequence.items + step->first;
    exchange->pieces = trf_arena_alloc(&routine->arena, 2 * step->count, sizeof(trf_piece));
    if (!exchange->pieces)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < step->count; i++) {
        const trf_node *node = trf_node_of(layout->circuit, nodes[i]);
        if (node->sender == layout->party)
            exchange->pieces[exchange->sends++] = (trf_piece){
                __builtin_ctz(node->holders),
                trf_bind_address(binding, trf_layout_input(layout, nodes[i], 0)), node->immediate};
    }
    for (size_t i = 0; i < step->count; i++) {
        const trf_node *node = trf_node_of(layout->circuit, nodes[i]);
        if (node->sender != layout->party)
            exchange->pieces[exchange->sends + exchange->receives++] =
                (trf_piece){node->sender, trf_bind_address(binding, nodes[i]), node->immediate};
    }
    return TRF_OK;
}

static trf_status bind_single(trf_plan *plan, const trf_binding *binding, trf_vec v,
                              trf_action *action) {
    bool result = action->kind == TRF_NODE_SAVE || action->kind == TRF_NODE_COMMIT;
    action->address = trf_bind_address(binding, result ? trf_layout_input(&plan->layout, v, 0) : v);
    if (action->kind == TRF_NODE_COMMIT)
        action->target = plan->states[action->node->immediate];
    if (action->kind == TRF_NODE_SAVE)
        return trf_port_target(plan, action->node->immediate, action->address, &action->target);
    return TRF_OK;
}

static void hold_small_messages(trf_routine *routine) {
    trf_action *previous = NULL;
    uint64_t waited = 0;
    for (size_t i = 0; i < routine->actions.count; i++) {
        trf_action *action = &routine->actions.items[i];
        waited += action->kind == TRF_NODE_LOAD ? HOLD_WORK : action->work;
        if (action->kind != TRF_NODE_SEND)
            continue;
        if (previous && !previous->exchange.receives && !previous->node->in_round &&
            waited < HOLD_WORK)
            previous->exchange.more = true;
        else
            waited = 0;
        previous = action;
    }
}

trf_status trf_routine_make(trf_plan *plan, bool setup, trf_routine *routine) {
    const trf_layout *layout = &plan->layout;
    trf_device *device = plan->party->device;
    trf_error *error = &plan->party->error;
    *routine = (trf_routine){.arena.error = error};
    routine->scratch_bytes = 8 * (size_t)(setup ? layout->setup_words : layout->run_words);
    if (routine->scratch_bytes)
        TRF_TRY(device->ops->allocate(device, routine->scratch_bytes, &routine->scratch, error));
    trf_binding binding = {layout, plan->kept, routine->scratch, plan->states};
    size_t end = setup ? layout->setup_steps : layout->steps.count;
    for (size_t first = setup ? 0 : layout->setup_steps, count; first < end; first += count) {
        const trf_step *step = &layout->steps.items[first];
        trf_vec v = layout->sequence.items[step->first];
        for (count = 1; is_kernel(step) && first + count < end && is_kernel(step + count);)
            count++;
        trf_action blank = {.kind = is_kernel(step) ? TRF_NODE_KERNEL : step->kind,
                            .node = trf_node_of(&plan->circuit, v)};
        if (!TRF_PUSH(error, routine->actions, blank))
            return TRF_ERROR_MEMORY;
        trf_action *action = &routine->actions.items[routine->actions.count - 1];
        if (is_kernel(step))
            TRF_TRY(bind_batch(plan, &binding, step, count, routine, action));
        else if (step->kind == TRF_NODE_SEND)
            TRF_TRY(bind_exchange(&binding, step, routine, &action->exchange));
        else
            TRF_TRY(bind_single(plan, &binding, v, action));
    }
    hold_small_messages(routine);
    return TRF_OK;
}

static trf_status act(trf_plan *plan, const trf_action *action) {
    trf_party *party = plan->party;
    trf_device *device = party->device;
    size_t count = (size_t)action->node->count;
    uint64_t *words;
    switch (action->kind) {
    case TRF_NODE_KERNEL:
        return device->ops->launch(device, action->batch, party->runs, &party->error);
    case TRF_NODE_SEND: return trf_transfer_exchange(party, &plan->transfer, &action->exchange);
    case TRF_NODE_TABLE:
        return trf_transfer_upload(party, action->address, action->node->data, count);
    case TRF_NODE_SAVE:
        return action->target ? trf_transfer_download(party, &plan->transfer, action->target,
                                                      action->address, count)
                              : TRF_OK;
    case TRF_NODE_LOAD:
        TRF_TRY(trf_transfer_stage(party, &plan->transfer, action->address, count, &words));
        TRF_TRY(trf_port_load(plan, action->node->immediate, words));
        return trf_transfer_upload(party, action->address, words, count);
    default: return TRF_OK;
    }
}

trf_status trf_routine_do(trf_plan *plan, const trf_routine *routine) {
    trf_status status = TRF_OK;
    for (size_t i = 0; !status && i < routine->actions.count; i++)
        status = act(plan, &routine->actions.items[i]);
    return trf_transfer_finish(plan->party, &plan->transfer, status);
}

trf_status trf_routine_commit(trf_plan *plan, const trf_routine *routine) {
    trf_device *device = plan->party->device;
    for (size_t i = 0; i < routine->actions.count; i++) {
        const trf_action *action = &routine->actions.items[i];
        if (action->kind == TRF_NODE_COMMIT)
            TRF_TRY(device->ops->copy(device, action->target, action->address,
                                      (size_t)action->node->count * 8, &plan->party->error));
    }
    return device->ops->wait(device, &plan->party->error);
}

void trf_routine_free(trf_plan *plan, trf_routine *routine) {
    trf_device *device = plan->party->device;
    for (size_t i = 0; i < routine->actions.count; i++)
        device->ops->discard(device, routine->actions.items[i].batch);
    device->ops->release(device, routine->scratch, routine->scratch_bytes);
    free(routine->actions.items);
    trf_arena_free(&routine->arena);
    *routine = (trf_routine){0};
}

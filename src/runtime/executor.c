/* The executor: a phase's steps, bound to memory once and then done as often as wanted. */
#include <stdlib.h>

#include "base/error.h"
#include "plan/cost.h"
#include "runtime/bundles.h"
#include "runtime/plan.h"

/* A sender that runs ahead holds small messages back for about this many word operations, because
 * each frame costs as much as a good part of them. */
enum { HOLD_WORK = 400000, NODE_WORK = 100 };

/* So much work keeps a GPU busy for about as long as the host takes to send a parcel. */
enum { LONG_WORK = 100000000 };

/* One or more adjacent steps. */
typedef struct trf_action {
    trf_action_kind kind;
    const trf_node *node; /* the first */
    uint64_t work;
    trf_kernel_list *batch;
    union {
        trf_bundles bundles;
        struct stream *stream;
        struct {
            uint64_t *address;
            uint64_t *target;  /* a commit's */
            uint64_t **places; /* a save's, by copy: see trf_port_target */
        };
    };
} trf_action;

typedef struct stream {
    trf_bundles in, out;
    int64_t elements;
} stream;

/* ---- Binding ---- */

static uint64_t work_of(const trf_layout *layout, const trf_step *step) {
    uint64_t work = 0;
    for (size_t at = 0; at < step->count; at++) {
        const trf_node *node = trf_node_of(layout->circuit, trf_step_nodes(layout, step)[at]);
        work += NODE_WORK + trf_node_word_operations(layout->circuit, node) +
                trf_node_multiply_adds(node) / 4;
    }
    return work;
}

static trf_status bind_kernels(trf_plan *plan, trf_executor *executor, const trf_step *steps,
                               size_t count, trf_action *action) {
    trf_kernel *kernels = trf_arena_alloc(&executor->arena, count, sizeof *kernels);
    if (!kernels)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        TRF_TRY(trf_bind_kernel(&executor->binding, &steps[i], &executor->arena, &kernels[i]));
        action->work += work_of(&plan->layout, &steps[i]);
    }
    trf_device *device = plan->party->device;
    return device->ops->prepare(device, kernels, count, &action->batch, &plan->party->error);
}

static trf_status bind_exchange(trf_executor *executor, const trf_step *steps, size_t count,
                                trf_action *action) {
    TRF_TRY(trf_bundles_open(&action->bundles, executor->binding.layout, steps, count, 0,
                             &executor->arena));
    trf_bundles_aim(&action->bundles, &executor->binding, 0, 0);
    return TRF_OK;
}

static trf_status bind_stream(trf_plan *plan, trf_executor *executor, const trf_step *steps,
                              size_t count, trf_action *action) {
    const trf_layout *layout = &plan->layout;
    stream *s = action->stream = trf_arena_alloc(&executor->arena, 1, sizeof *s);
    if (!s)
        return TRF_ERROR_MEMORY;
    size_t chain = 0;
    while (steps[chain].kind == TRF_NODE_SEND)
        chain++;
    s->elements = trf_step_elements(layout, &steps[chain]);
    TRF_TRY(trf_bundles_open(&s->in, layout, steps, chain, layout->slice, &executor->arena));
    TRF_TRY(trf_bundles_open(&s->out, layout, steps + chain + 1, count - chain - 1, layout->slice,
                             &executor->arena));
    return bind_kernels(plan, executor, &steps[chain], 1, action);
}

/* A load or a save names the first copy's slot. */
static uint64_t slot_of_copy(const trf_plan *plan, const trf_node *node, size_t copy) {
    return node->immediate + 3 * copy * plan->ports_a_copy;
}

static trf_status bind_save(trf_plan *plan, trf_executor *executor, trf_action *action) {
    size_t copies = (size_t)plan->copies, each = (size_t)action->node->count / copies;
    action->places = trf_arena_alloc(&executor->arena, copies, sizeof *action->places);
    if (!action->places)
        return TRF_ERROR_MEMORY;
    for (size_t copy = 0; copy < copies; copy++)
        TRF_TRY(trf_port_target(plan, slot_of_copy(plan, action->node, copy),
                                action->address + copy * each, &action->places[copy]));
    return TRF_OK;
}

static trf_status bind_single(trf_plan *plan, trf_executor *executor, const trf_step *step,
                              trf_action *action) {
    trf_vec v = *trf_step_nodes(&plan->layout, step);
    bool result = trf_node_is_result(action->node);
    action->address =
        trf_bind_address(&executor->binding, result ? trf_layout_input(&plan->layout, v, 0) : v);
    action->target =
        step->kind == TRF_NODE_COMMIT ? plan->states.items[action->node->immediate] : NULL;
    return step->kind == TRF_NODE_SAVE ? bind_save(plan, executor, action) : TRF_OK;
}

static trf_status bind_action(trf_plan *plan, trf_executor *executor, const trf_step *steps,
                              size_t count) {
    trf_action blank = {.kind = trf_action_kind_of(&plan->layout, steps),
                        .node = trf_node_of(&plan->circuit, *trf_step_nodes(&plan->layout, steps))};
    if (!TRF_PUSH(&plan->party->error, executor->actions, blank))
        return TRF_ERROR_MEMORY;
    trf_action *action = &executor->actions.items[executor->actions.count - 1];
    switch (action->kind) {
    case TRF_ACTION_KERNELS: return bind_kernels(plan, executor, steps, count, action);
    case TRF_ACTION_EXCHANGE: return bind_exchange(executor, steps, count, action);
    case TRF_ACTION_STREAM: return bind_stream(plan, executor, steps, count, action);
    default: return bind_single(plan, executor, steps, action);
    }
}

/* A send leaves its last frame open if the next follows soon, and nobody is waiting for a round. */
static void hold_small_messages(trf_executor *executor) {
    trf_action *previous = NULL;
    uint64_t waited = 0;
    for (size_t i = 0; i < executor->actions.count; i++) {
        trf_action *action = &executor->actions.items[i];
        waited += action->node->kind == TRF_NODE_LOAD ? HOLD_WORK : action->work;
        if (action->kind != TRF_ACTION_EXCHANGE && action->kind != TRF_ACTION_STREAM)
            continue;
        bool sends = action->kind == TRF_ACTION_EXCHANGE ? action->bundles.exchange.sends
                                                         : action->stream->out.count;
        if (previous && sends && waited < HOLD_WORK)
            previous->bundles.exchange.more = true;
        else
            waited = 0;
        previous =
            action->kind == TRF_ACTION_EXCHANGE && sends && !action->node->in_round ? action : NULL;
    }
}

trf_status trf_executor_make(trf_plan *plan, bool setup, trf_executor *executor) {
    const trf_layout *layout = &plan->layout;
    trf_device *device = plan->party->device;
    trf_error *error = &plan->party->error;
    *executor = (trf_executor){.arena.error = error,
                               .binding = {layout, plan->kept.own, NULL, plan->states.items}};
    executor->scratch_bytes = 8 * (size_t)(setup ? layout->setup_words : layout->run_words);
    if (executor->scratch_bytes)
        TRF_TRY(device->ops->allocate(device, executor->scratch_bytes, &executor->binding.scratch,
                                      error));
    size_t phase_end = setup ? layout->setup_steps : layout->steps.count;
    for (size_t first = setup ? 0 : layout->setup_steps, end; first < phase_end; first = end) {
        end = trf_action_end(layout, first, phase_end);
        TRF_TRY(bind_action(plan, executor, &layout->steps.items[first], end - first));
    }
    hold_small_messages(executor);
    return TRF_OK;
}

void trf_executor_free(trf_plan *plan, trf_executor *executor) {
    trf_device *device = plan->party->device;
    for (size_t i = 0; i < executor->actions.count; i++)
        device->ops->discard(device, executor->actions.items[i].batch);
    device->ops->release(device, executor->binding.scratch, executor->scratch_bytes);
    free(executor->actions.items);
    trf_arena_free(&executor->arena);
    *executor = (trf_executor){0};
}

/* ---- Running ---- */

static trf_status exchange_slice(trf_plan *plan, const trf_executor *executor, trf_bundles *bundles,
                                 int64_t first, bool more) {
    if (!bundles->count)
        return TRF_OK;
    trf_bundles_aim(bundles, &executor->binding, first, plan->layout.slice);
    bundles->exchange.more = more;
    bundles->exchange.continues = first > 0;
    return trf_transfer_exchange(plan->party, &plan->transfer, &bundles->exchange);
}

static trf_status use_lane(trf_party *party, int lane) {
    trf_device *device = party->device;
    return device->lanes > 1 ? device->ops->use_lane(device, lane, &party->error) : TRF_OK;
}

/* The slices fill whole frames, and the last of them sends what is left. */
static trf_status do_slices(trf_plan *plan, const trf_executor *executor,
                            const trf_action *action) {
    trf_party *party = plan->party;
    stream *s = action->stream;
    int64_t slice = plan->layout.slice;
    for (int64_t first = 0; first < s->elements; first += slice) {
        TRF_TRY(use_lane(party, (int)(first / slice % party->device->lanes)));
        TRF_TRY(exchange_slice(plan, executor, &s->in, first, true));
        TRF_TRY(party->device->ops->launch_slice(party->device, action->batch, plan->run_number,
                                                 first, &party->error));
        TRF_TRY(exchange_slice(plan, executor, &s->out, first, first + slice < s->elements));
    }
    return TRF_OK;
}

static trf_status do_stream(trf_plan *plan, const trf_executor *executor,
                            const trf_action *action) {
    trf_status status = do_slices(plan, executor, action);
    trf_status joined = use_lane(plan->party, TRF_NO_LANE);
    return status ? status : joined;
}

static trf_status do_kernels(trf_plan *plan, const trf_action *action) {
    trf_party *party = plan->party;
    TRF_TRY(
        party->device->ops->launch(party->device, action->batch, plan->run_number, &party->error));
    return action->work > LONG_WORK ? trf_transfer_flush(party, &plan->transfer) : TRF_OK;
}

static trf_status do_load(trf_plan *plan, const trf_action *action) {
    size_t count = (size_t)action->node->count;
    size_t copies = action->node->setup ? 1 : (size_t)plan->copies;
    uint64_t *words;
    TRF_TRY(trf_transfer_stage(plan->party, &plan->transfer, action->address, count, &words));
    for (size_t copy = 0; copy < copies; copy++)
        TRF_TRY(trf_port_load(plan, slot_of_copy(plan, action->node, copy),
                              words + copy * (count / copies)));
    return trf_transfer_upload(plan->party, action->address, words, count);
}

static trf_status do_save(trf_plan *plan, const trf_action *action) {
    size_t copies = (size_t)plan->copies, each = (size_t)action->node->count / copies;
    for (size_t copy = 0; copy < copies && action->places[copy]; copy++)
        TRF_TRY(trf_transfer_download(plan->party, &plan->transfer, action->places[copy],
                                      action->address + copy * each, each));
    return TRF_OK;
}

static trf_status do_single(trf_plan *plan, const trf_action *action) {
    const trf_node *node = action->node;
    switch (node->kind) {
    case TRF_NODE_TABLE:
        return trf_transfer_upload(plan->party, action->address, node->data, (size_t)node->count);
    case TRF_NODE_SAVE: return do_save(plan, action);
    case TRF_NODE_LOAD: return do_load(plan, action);
    default: return TRF_OK;
    }
}

static trf_status act(trf_plan *plan, const trf_executor *executor, const trf_action *action) {
    trf_party *party = plan->party;
    if (party->cancelled)
        return trf_fail_cancelled(&party->error);
    switch (action->kind) {
    case TRF_ACTION_KERNELS: return do_kernels(plan, action);
    case TRF_ACTION_EXCHANGE:
        return trf_transfer_exchange(party, &plan->transfer, &action->bundles.exchange);
    case TRF_ACTION_STREAM: return do_stream(plan, executor, action);
    default: return do_single(plan, action);
    }
}

trf_status trf_executor_run(trf_plan *plan, const trf_executor *executor) {
    trf_status status = TRF_OK;
    for (size_t i = 0; !status && i < executor->actions.count; i++)
        status = act(plan, executor, &executor->actions.items[i]);
    return trf_transfer_finish(plan->party, &plan->transfer, status);
}

trf_status trf_executor_commit(trf_plan *plan, const trf_executor *executor) {
    trf_device *device = plan->party->device;
    bool copied = false;
    for (size_t i = 0; i < executor->actions.count; i++) {
        const trf_action *action = &executor->actions.items[i];
        if (action->node->kind != TRF_NODE_COMMIT || action->target == action->address)
            continue;
        TRF_TRY(device->ops->copy(device, action->target, action->address,
                                  (size_t)action->node->count * 8, &plan->party->error));
        copied = true;
    }
    return copied ? device->ops->wait(device, &plan->party->error) : TRF_OK;
}

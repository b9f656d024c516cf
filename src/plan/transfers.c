/* Gives each bundle of messages its place among a party's steps. A bundle is sent when it
 * leaves, and received only when a step needs it or one behind it on its link. So a party does all
 * that it can before it waits.
 *
 * No party waits for ever, though all may send before they receive and a sender may run only so far
 * ahead. A step of time t sends only what leaves by t + 1, and receives only what has left by t.
 * While it waits, it takes in all that leaves its peers by t + 1. So of the parties that wait, the
 * one at the earliest time can always go on: what it needs has been sent, and what it sends is
 * taken.
 *
 * That also holds if a party keeps messages back until it next receives, or keeps a streamed
 * chain's slices back while it receives later slices for that chain: what it makes leaves at t + 1.
 */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/layout.h"
#include "plan/wire_order.h"

/* One direction of a link. */
typedef struct queue {
    trf_wire_order order;
    size_t done;     /* the messages that have a step */
    size_t needed;   /* coming in: those that must have been received for the current step */
    size_t whole;    /* coming in: those that it cannot read slice by slice */
    size_t expected; /* coming in: those that are counted in the placer's expected_bytes */
} queue;

typedef struct placer {
    trf_layout *layout;
    trf_error *error;
    trf_step_list steps; /* those that replace the layout's */
    queue in[3], out[3];
    uint32_t *position; /* by node: one more than a message's index among those that come in */
    bool *made;         /* by node: a step that has been placed makes it */
    bool setup;
    uint64_t expected_bytes[3], received_bytes, most_early_bytes; /* of the phase */
} placer;

static const trf_node *node_at(const placer *p, const queue *q, size_t index) {
    return trf_node_of(p->layout->circuit, q->order.items[index].node);
}

/* Whether the queue has a message of this phase at `index` that has left by `time`. */
static bool has_left(const placer *p, const queue *q, size_t index, int32_t time) {
    return index < q->order.count && q->order.items[index].departure <= time &&
           node_at(p, q, index)->setup == p->setup;
}

static void mark_made(placer *p, const trf_step *step, bool made) {
    for (size_t at = 0; at < step->count; at++)
        p->made[trf_step_nodes(p->layout, step)[at]] = made;
}

static void expect(placer *p, trf_step *step) {
    uint64_t all = 0;
    for (int peer = 0; peer < 3; peer++) {
        queue *q = &p->in[peer];
        for (; has_left(p, q, q->expected, step->time + 1); q->expected++)
            p->expected_bytes[peer] += node_at(p, q, q->expected)->immediate;
        step->expected[peer] = p->expected_bytes[peer];
        all += step->expected[peer];
    }
    if (all - p->received_bytes > p->most_early_bytes)
        p->most_early_bytes = all - p->received_bytes;
}

/* Adds a step for the queue's next bundle. */
static trf_status add_bundle(placer *p, queue *q, int32_t time, bool streamed) {
    trf_layout *layout = p->layout;
    size_t end = trf_bundle_end(&q->order, q->done);
    trf_step step = {TRF_NODE_SEND, time, layout->sequence.count, end - q->done,
                     .streamed = streamed};
    expect(p, &step);
    for (; q->done < end; q->done++) {
        if (!TRF_PUSH(p->error, layout->sequence, q->order.items[q->done].node))
            return TRF_ERROR_MEMORY;
        if (node_at(p, q, q->done)->sender != layout->party)
            p->received_bytes += node_at(p, q, q->done)->immediate;
    }
    mark_made(p, &step, true);
    return TRF_PUSH(p->error, p->steps, step) ? TRF_OK : TRF_ERROR_MEMORY;
}

/* ---- Receiving ---- */

/* Notes that v is needed, if it is a message. */
static void need(placer *p, trf_vec v, bool by_slices) {
    if (!p->position[v])
        return;
    queue *q = &p->in[trf_node_of(p->layout->circuit, v)->sender];
    if (p->position[v] > q->needed)
        q->needed = p->position[v];
    if (!by_slices && p->position[v] > q->whole)
        q->whole = p->position[v];
}

/* Whether element k of `reader` reads element k of its input `i`, if that is a message. */
static bool reads_in_step(const trf_circuit *c, const trf_node *reader, uint32_t i, trf_vec input) {
    const trf_node *message = trf_node_of(c, input);
    if (reader->kind != TRF_NODE_ELEMENT || message->kind != TRF_NODE_SEND ||
        reader->count != trf_message_elements(c, message))
        return false;
    if (reader->op == TRF_OP_UNPACK)
        return (int)reader->immediate == trf_message_bits(c, message);
    return trf_node_streams(reader, i);
}

static void need_inputs(placer *p, const trf_step *step) {
    const trf_layout *layout = p->layout;
    for (size_t at = 0; at < step->count; at++) {
        trf_vec v = trf_step_nodes(layout, step)[at];
        for (uint32_t i = 0; i < trf_inputs_read(layout, v); i++) {
            trf_vec input = trf_layout_input(layout, v, i);
            need(p, input,
                 reads_in_step(layout->circuit, trf_node_of(layout->circuit, v), i, input));
        }
    }
}

/* Receives the bundles that are needed, except a last one on each link that is long enough to be
 * streamed and is read by slices. */
static trf_status receive_whole_bundles(placer *p, int32_t time) {
    for (queue *q = p->in; q < p->in + 3; q++)
        while (q->done < q->needed) {
            bool streams = q->done >= q->whole && q->order.items[q->done].elements > TRF_STRIP &&
                           trf_bundle_end(&q->order, q->done) >= q->needed;
            if (streams)
                break;
            TRF_TRY(add_bundle(p, q, time, false));
        }
    return TRF_OK;
}

/* ---- Sending ---- */

static bool are_made(const placer *p, const queue *q, size_t first, size_t end) {
    for (size_t index = first; index < end; index++)
        if (!p->made[trf_layout_input(p->layout, q->order.items[index].node, 0)])
            return false;
    return true;
}

/* The start of the bundle that can leave while `chain` runs, or SIZE_MAX. The chain must complete
 * it, and all that is before it on the link must be ready to go. */
static size_t find_streamed_bundle(placer *p, const queue *q, const trf_step *chain) {
    size_t first = q->done, end;
    for (;; first = end) {
        if (!has_left(p, q, first, chain->time + 1))
            return SIZE_MAX;
        end = trf_bundle_end(&q->order, first);
        if (!are_made(p, q, first, end))
            break;
    }
    mark_made(p, chain, true);
    bool completes = are_made(p, q, first, end);
    mark_made(p, chain, false);
    bool fits = q->order.items[first].elements == trf_step_elements(p->layout, chain);
    return completes && fits ? first : SIZE_MAX;
}

/* ---- The steps ---- */

/* At a time when messages leave or are due. What the setup keeps has no step that would ask for it.
 */
static trf_status place_mark(placer *p, const trf_step *mark) {
    need_inputs(p, mark);
    TRF_TRY(receive_whole_bundles(p, mark->time));
    for (queue *q = p->out; q < p->out + 3; q++)
        while (has_left(p, q, q->done, mark->time))
            TRF_TRY(add_bundle(p, q, mark->time, false));
    for (size_t at = 0; at < mark->count; at++) {
        trf_vec v = trf_step_nodes(p->layout, mark)[at];
        if (p->layout->places[v].region == TRF_REGION_KEPT)
            need(p, v, false);
    }
    return receive_whole_bundles(p, mark->time);
}

static trf_status place_work(placer *p, trf_step step) {
    bool is_long_chain =
        step.kind == TRF_NODE_ELEMENT && trf_step_elements(p->layout, &step) > TRF_STRIP;
    bool streams_to[3] = {false};
    for (int peer = 0; is_long_chain && peer < 3; peer++) {
        queue *q = &p->out[peer];
        size_t bundle = find_streamed_bundle(p, q, &step);
        streams_to[peer] = bundle != SIZE_MAX;
        step.streamed |= streams_to[peer];
        while (streams_to[peer] && q->done < bundle)
            TRF_TRY(add_bundle(p, q, step.time, false));
    }
    need_inputs(p, &step);
    TRF_TRY(receive_whole_bundles(p, step.time));
    for (queue *q = p->in; q < p->in + 3; q++)
        if (q->done < q->needed) {
            TRF_TRY(add_bundle(p, q, step.time, true));
            step.streamed = true;
        }
    if (!TRF_PUSH(p->error, p->steps, step))
        return TRF_ERROR_MEMORY;
    mark_made(p, &step, true);
    for (int peer = 0; peer < 3; peer++)
        if (streams_to[peer])
            TRF_TRY(add_bundle(p, &p->out[peer], step.time, true));
    return TRF_OK;
}

static trf_status place_phase(placer *p, bool setup) {
    const trf_layout *layout = p->layout;
    p->setup = setup;
    p->received_bytes = p->most_early_bytes = 0;
    memset(p->expected_bytes, 0, sizeof p->expected_bytes);
    size_t end = setup ? layout->setup_steps : layout->steps.count;
    for (size_t number = setup ? 0 : layout->setup_steps; number < end; number++) {
        const trf_step *step = &layout->steps.items[number];
        TRF_TRY(step->kind == TRF_NODE_SEND ? place_mark(p, step) : place_work(p, *step));
    }
    return TRF_OK;
}

static trf_status list_messages(placer *p, const trf_schedule *schedule) {
    int self = p->layout->party;
    for (int peer = 0; peer < 3; peer++) {
        if (peer == self)
            continue;
        TRF_TRY(trf_wire_order_make(schedule, self, peer, &p->out[peer].order, p->error));
        TRF_TRY(trf_wire_order_make(schedule, peer, self, &p->in[peer].order, p->error));
        for (uint32_t i = 0; i < p->in[peer].order.count; i++)
            p->position[p->in[peer].order.items[i].node] = i + 1;
    }
    return TRF_OK;
}

static trf_status place_all(placer *p, const trf_schedule *schedule) {
    if (!p->position || !p->made)
        return trf_fail_memory(p->error);
    TRF_TRY(list_messages(p, schedule));
    TRF_TRY(place_phase(p, true));
    size_t setup_steps = p->steps.count;
    TRF_TRY(place_phase(p, false));
    p->layout->setup_steps = setup_steps;
    return TRF_OK;
}

trf_status trf_layout_place_transfers(trf_layout *layout, const trf_schedule *schedule,
                                      uint64_t *early_bytes, trf_error *error) {
    size_t nodes = layout->circuit->nodes.count;
    placer p = {.layout = layout,
                .error = error,
                .position = calloc(nodes, sizeof *p.position),
                .made = calloc(nodes, sizeof *p.made)};
    trf_status status = place_all(&p, schedule);
    *early_bytes = p.most_early_bytes;
    free(layout->steps.items);
    layout->steps = p.steps;
    for (int peer = 0; peer < 3; peer++) {
        free(p.in[peer].order.items);
        free(p.out[peer].order.items);
    }
    free(p.position);
    free(p.made);
    return status;
}

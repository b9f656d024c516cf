#include "serve/plans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "job/text.h"
#include "runtime/ahead.h"
#include "runtime/plan.h"

/* Without --batch, a run has at most so many slots, and about a second of a core's products. */
enum { DEFAULT_SLOTS = 64 };
#define DEFAULT_MULTIPLY_ADDS ((uint64_t)1 << 34)

bool trf_same_shapes(const trf_shape *a, const trf_shape *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!trf_shape_equal(a[i], b[i]))
            return false;
    return true;
}

static trf_party *party_of(const trf_served_plans *plans) {
    return plans->model->session->party;
}

static bool is_for(const trf_served_plans *plans, const trf_served_plan *entry,
                   const trf_shape *shapes) {
    return trf_same_shapes(entry->shapes, shapes, plans->model->offer.input_count);
}

/* The one with so many slots or, for 0, with any number. */
static trf_served_plan *find(trf_served_plans *plans, const trf_shape *shapes, int64_t slots) {
    for (trf_served_plan *entry = plans->items; entry < plans->items + plans->count; entry++)
        if ((!slots || entry->slots == slots) && is_for(plans, entry, shapes))
            return entry;
    return NULL;
}

/* ---- Dropping ---- */

static void release(trf_served_plan *entry) {
    trf_plan_free(entry->plan);
    free(entry->shapes);
}

static void drop(trf_served_plans *plans, size_t at) {
    release(&plans->items[at]);
    plans->count--;
    memmove(&plans->items[at], &plans->items[at + 1], (plans->count - at) * sizeof *plans->items);
    plans->metrics->figures[TRF_FIGURE_PLANS] = (long long)plans->count;
}

void trf_plans_free(trf_served_plans *plans) {
    while (plans->count)
        drop(plans, plans->count - 1);
}

/* The latest always stays, and holds the weights for the next. */
static void make_room(trf_served_plans *plans, uint64_t bytes) {
    while (plans->count > 1) {
        uint64_t total = bytes;
        size_t oldest = 0;
        for (size_t i = 0; i < plans->count; i++) {
            total += plans->items[i].bytes;
            oldest = plans->items[i].used_at < plans->items[oldest].used_at ? i : oldest;
        }
        if (total <= plans->options->memory && plans->count < TRF_MOST_PLANS)
            return;
        drop(plans, oldest);
    }
}

/* A setup's number is the same at all parties, and is never another's. */
typedef struct plan_mark {
    uint64_t setup_number, used_at;
    int64_t most_slots;
} plan_mark;

static bool merge_mark(trf_served_plan *entry, const plan_mark marks[TRF_MOST_PLANS]) {
    for (const plan_mark *mark = marks; mark < marks + TRF_MOST_PLANS; mark++)
        if (mark->setup_number == entry->plan->setup_number) {
            entry->used_at = trf_most_unsigned(entry->used_at, mark->used_at);
            entry->most_slots = trf_least(entry->most_slots, mark->most_slots);
            return true;
        }
    return false;
}

trf_status trf_plans_reconcile(trf_served_plans *plans) {
    trf_party *party = party_of(plans);
    plan_mark marks[3][TRF_MOST_PLANS] = {0};
    for (size_t i = 0; i < plans->count; i++) {
        const trf_served_plan *entry = &plans->items[i];
        marks[party->number][i] =
            (plan_mark){entry->plan->setup_number, entry->used_at, entry->most_slots};
    }
    TRF_TRY(trf_party_gather(party, marks, sizeof *marks));
    for (size_t i = plans->count; i-- > 0;) {
        bool everywhere = true;
        for (int p = 0; p < 3; p++)
            everywhere &= merge_mark(&plans->items[i], marks[p]);
        if (!everywhere)
            drop(plans, i);
    }
    return TRF_OK;
}

/* ---- Making ---- */

/* What a party finds when it compiles a plan. The parties go by the largest of each. */
typedef struct plan_size {
    uint64_t refused, bytes, slot_bytes, multiply_adds;
} plan_size;

static plan_size size_of(const trf_plan *plan) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    plan_size size = {.slot_bytes = 8 * (uint64_t)plan->most_run_words};
    if (trf_plan_can_deal_ahead(plan))
        size.slot_bytes += trf_most_unsigned(cost.link_bytes[2][0], cost.link_bytes[2][1]);
    size.bytes = size.slot_bytes + cost.host_memory;
    for (int p = 0; p < 3; p++)
        size.multiply_adds = trf_most_unsigned(size.multiply_adds, cost.multiply_adds[p]);
    return size;
}

static trf_status compile(trf_served_plans *plans, const trf_shape *shapes, trf_served_plan *entry,
                          trf_error *refusal) {
    const trf_offer *offer = &plans->model->offer;
    trf_graph *graph = trf_served_graph(plans->model, shapes, refusal);
    if (!graph)
        return refusal->status;
    entry->plan = trf_compile_copies(party_of(plans), graph, entry->slots);
    trf_graph_free(graph);
    if (!entry->plan)
        return trf_pass_on(trf_party_error(party_of(plans)), refusal);
    entry->shapes = malloc((offer->input_count + offer->output_count) * sizeof *shapes);
    if (!entry->shapes)
        return trf_fail_memory(refusal);
    memcpy(entry->shapes, shapes, offer->input_count * sizeof *shapes);
    for (size_t i = 0; i < offer->output_count; i++)
        entry->shapes[offer->input_count + i] = trf_plan_output(entry->plan, i)->shape;
    return TRF_OK;
}

static trf_status agree_on_size(trf_served_plans *plans, const trf_served_plan *entry,
                                plan_size *size, trf_error *refusal) {
    trf_party *party = party_of(plans);
    plan_size all[3] = {0};
    all[party->number] = entry->shapes ? size_of(entry->plan) : (plan_size){.refused = 1};
    TRF_TRY(trf_party_gather(party, all, sizeof *all));
    *size = (plan_size){0};
    for (int p = 0; p < 3; p++) {
        if (all[p].refused)
            trf_record(refusal, TRF_ERROR_PEER, "party %d cannot compile the plan", p);
        size->bytes = trf_most_unsigned(size->bytes, all[p].bytes);
        size->slot_bytes = trf_most_unsigned(size->slot_bytes, all[p].slot_bytes);
        size->multiply_adds = trf_most_unsigned(size->multiply_adds, all[p].multiply_adds);
    }
    if (size->bytes > plans->options->memory)
        trf_record(refusal, TRF_ERROR_INPUT, "the plan needs %" PRIu64 " MB: see --memory",
                   size->bytes / 1000000 + 1);
    return TRF_OK;
}

/* From the plan for one slot. All sizes of plan together have twice the slots of the largest, and
 * those of all lengths must be kept. */
static int64_t most_slots_for(const trf_served_plans *plans, plan_size one) {
    const trf_server_options *options = plans->options;
    const trf_offer *offer = &plans->model->offer;
    size_t shapes = trf_most_unsigned(offer->length_count, 1), sizes = TRF_MOST_PLANS / shapes;
    uint64_t share = options->memory / 2 / shapes;
    int64_t fitting = (int64_t)(share / trf_most_unsigned(one.slot_bytes, 1)), most = 1;
    fitting = trf_least(fitting, sizes > 10 ? TRF_MOST_SLOTS : 1 << (sizes - 1));
    if (options->batch)
        return trf_most(
            trf_least(trf_divide_up(options->batch, trf_most(offer->slot_rows, 1)), fitting), 1);
    while (2 * most <= trf_least(fitting, DEFAULT_SLOTS) &&
           2 * (uint64_t)most * one.multiply_adds <= DEFAULT_MULTIPLY_ADDS)
        most *= 2;
    return most;
}

static trf_status set_up(trf_served_plans *plans, trf_served_plan *entry) {
    trf_party *party = party_of(plans);
    trf_error error = {0};
    make_room(plans, entry->bytes);
    if (trf_weights_feed(plans->model->session, entry->plan, &error)) {
        trf_pass_on(&error, &party->error);
        return trf_party_end(party, party->error.status);
    }
    TRF_TRY(trf_party_end(party, trf_setup(entry->plan)));
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(entry->plan, &cost);
    plans->metrics->figures[TRF_FIGURE_SETUP_BYTES] += (long long)cost.setup_bytes;
    entry->used_at = party->runs;
    plans->items[plans->count++] = *entry;
    plans->metrics->figures[TRF_FIGURE_PLANS] = (long long)plans->count;
    return TRF_OK;
}

/* `most_slots` is 0 for the first plan of its shapes, which has one slot. */
static trf_status add(trf_served_plans *plans, const trf_shape *shapes, int64_t slots,
                      int64_t most_slots, trf_error *refusal) {
    trf_served_plan entry = {.slots = slots};
    plan_size size;
    (void)compile(plans, shapes, &entry, refusal);
    trf_status status = agree_on_size(plans, &entry, &size, refusal);
    if (!status && !refusal->status) {
        entry.bytes = size.bytes;
        entry.most_slots = most_slots ? most_slots : most_slots_for(plans, size);
        status = set_up(plans, &entry);
    }
    if (status || refusal->status)
        release(&entry);
    return status;
}

static int64_t padded_slots(int64_t slots, int64_t most) {
    int64_t padded = 1;
    while (padded < slots)
        padded *= 2;
    return trf_least(padded, most);
}

static void lower_most_slots(trf_served_plans *plans, const trf_shape *shapes, int64_t most) {
    for (size_t i = 0; i < plans->count; i++)
        if (is_for(plans, &plans->items[i], shapes))
            plans->items[i].most_slots = most;
}

trf_status trf_plans_get(trf_served_plans *plans, const trf_shape *shapes, int64_t slots,
                         trf_served_plan **found, trf_error *refusal) {
    *found = NULL;
    while (!*found) {
        const trf_served_plan *any = find(plans, shapes, 0);
        int64_t most = any ? any->most_slots : 0, size = any ? padded_slots(slots, most) : 1;
        if ((*found = find(plans, shapes, size)))
            break;
        TRF_TRY(add(plans, shapes, size, most, refusal));
        if (refusal->status && size == 1)
            return TRF_OK;
        if (refusal->status) {
            trf_log_line(plans->log, "batches of %" PRId64 " are given up: %s", size,
                         refusal->message);
            lower_most_slots(plans, shapes, size / 2);
            *refusal = (trf_error){0};
        }
    }
    (*found)->used_at = party_of(plans)->runs;
    return TRF_OK;
}

/* After a pause, the next request is likely to be like the last ones, or to come alone. */
trf_status trf_plans_deal_ahead(trf_served_plans *plans) {
    trf_served_plan *latest = NULL;
    for (trf_served_plan *entry = plans->items; entry < plans->items + plans->count; entry++)
        if (!latest || entry->used_at > latest->used_at)
            latest = entry;
    const trf_served_plan *likely[2] = {latest ? find(plans, latest->shapes, 1) : NULL, latest};
    for (int i = 0; i < 2; i++)
        if (likely[i] && trf_plan_can_deal_ahead(likely[i]->plan) &&
            !trf_plan_is_dealt(likely[i]->plan))
            return trf_party_end(party_of(plans), trf_deal_ahead(likely[i]->plan));
    return TRF_OK;
}

#include "plan/schedule.h"

#include <stdlib.h>

#include "base/error.h"

/* Within a round, work is cut into segments whose results are about this many words, so that a
 * model's weights, say, pass through scratch memory one after another. */
enum { SEGMENT_WORDS = 1 << 18 };

/* A time is its segment's number times this, less the node's distance from the segment's end. */
#define SEGMENT ((int64_t)1 << 32)

trf_vec trf_resolve(const trf_circuit *circuit, trf_vec v, int party) {
    for (const trf_node *node; (node = trf_node_of(circuit, v))->kind == TRF_NODE_EITHER;)
        v = node->inputs[trf_node_of(circuit, node->inputs[0])->holders & TRF_PARTY(party) ? 0 : 1];
    return v;
}

static bool is_result(const trf_node *node) {
    return node->kind == TRF_NODE_SAVE || node->kind == TRF_NODE_COMMIT;
}

static trf_parties needed_of_input(const trf_circuit *c, const trf_node *node, trf_parties needed,
                                   uint32_t i) {
    if (node->kind == TRF_NODE_SEND)
        return TRF_PARTY(node->sender);
    if (node->kind != TRF_NODE_EITHER)
        return needed;
    trf_parties own = trf_node_of(c, node->inputs[0])->holders;
    return needed & (i ? ~own : own);
}

/* A goal is what a segment works towards: a result, a message of a round, an urgent value, or one
 * that the setup keeps for the runs. Its key holds its phase, the rounds before it, and its node.
 */
static int64_t goal_key(const trf_circuit *c, trf_vec v) {
    const trf_node *node = trf_node_of(c, v), *end = c->nodes.items + c->nodes.count;
    int64_t round = node->round - node->in_round;
    /* A result's dealt share could be taken first of all, but its receiver would wait for it. */
    for (int step = -1; is_result(node) && step <= 1; step += 2)
        for (const trf_node *near = node;
             near < end && near > c->nodes.items && near->origin == node->origin; near += step)
            if (is_result(near) && near->setup == node->setup && near->round > round)
                round = near->round;
    return (int64_t)!node->setup << 62 | round << 32 | v;
}

static int compare_keys(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Sets `needed`, and lists the goals' keys. Returns their number. The common times, which are not
 * yet in use, mark what the runs need of the setup. */
static size_t find_goals(trf_schedule *s, int64_t *goals) {
    const trf_circuit *c = s->circuit;
    size_t count = 0;
    for (trf_vec v = (trf_vec)c->nodes.count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(c, v);
        bool kept = s->common.time[v] != 0;
        for (int party = 0; party < 3; party++)
            s->of[party].time[v] = INT64_MAX;
        if (is_result(node))
            s->needed[v] = node->holders;
        if (!s->needed[v])
            continue;
        if (is_result(node) || node->in_round || node->urgent || kept)
            goals[count++] = goal_key(c, v);
        for (uint32_t i = 0; i < node->input_count; i++) {
            trf_vec input = node->inputs[i];
            s->needed[input] |= (uint8_t)needed_of_input(c, node, s->needed[v], i);
            s->common.time[input] |= !node->setup && trf_node_of(c, input)->setup;
        }
    }
    return count;
}

static void no_later(trf_schedule *s, trf_vec v, trf_parties parties, int64_t time) {
    for (int party = 0; party < 3; party++) {
        int64_t *own = &s->of[party].time[trf_resolve(s->circuit, v, party)];
        if (parties & TRF_PARTY(party) && time < *own)
            *own = time;
    }
}

/* Times the goals of one round, whose messages all go after its last segment. */
static int64_t place_round(trf_schedule *s, const int64_t *goals, size_t count, int64_t time) {
    int64_t words = 0;
    int32_t origin = -1;
    time += SEGMENT;
    for (size_t i = 0; i < count; i++) {
        trf_vec v = (trf_vec)(goals[i] & INT32_MAX);
        const trf_node *node = trf_node_of(s->circuit, v);
        if (words > SEGMENT_WORDS && node->origin != origin) {
            time += SEGMENT;
            words = 0;
        }
        words += node->count;
        origin = node->origin;
        if (node->in_round)
            no_later(s, node->inputs[0], TRF_PARTY(node->sender), time);
        else
            no_later(s, v, s->needed[v], time);
    }
    time += SEGMENT;
    for (size_t i = 0; i < count; i++) {
        trf_vec v = (trf_vec)(goals[i] & INT32_MAX);
        if (trf_node_of(s->circuit, v)->in_round)
            no_later(s, v, s->needed[v], time);
    }
    return time;
}

/* Has `party` make the node's inputs in time for it. */
static void place_inputs(trf_schedule *s, trf_vec v, int party) {
    const trf_node *node = trf_node_of(s->circuit, v);
    for (uint32_t i = 0; i < node->input_count; i++) {
        trf_vec input = trf_resolve(s->circuit, node->inputs[i], party);
        bool fuses =
            trf_node_streams(node, i) && trf_node_of(s->circuit, input)->kind == TRF_NODE_ELEMENT;
        no_later(s, input, TRF_PARTY(party), s->of[party].time[v] - !fuses);
    }
}

static void enlist(trf_timeline *line, trf_vec v) {
    line->order[line->count++] = v;
}

static void place_work(trf_schedule *s) {
    for (trf_vec v = (trf_vec)s->circuit->nodes.count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(s->circuit, v);
        if (!s->needed[v] || node->kind < TRF_NODE_TABLE)
            continue;
        trf_parties readers = s->needed[v];
        if (node->kind >= TRF_NODE_SEND) {
            s->common.time[v] = s->of[__builtin_ctz(readers)].time[v];
            enlist(&s->common, v);
        }
        if (node->kind == TRF_NODE_SEND) {
            readers = TRF_PARTY(node->sender);
            s->of[node->sender].time[v] = s->common.time[v];
        }
        for (int party = 0; party < 3; party++) {
            if ((readers | s->needed[v]) & TRF_PARTY(party))
                enlist(&s->of[party], v);
            if (readers & TRF_PARTY(party))
                place_inputs(s, v, party);
        }
    }
}

/* By time, and within a time so that each chain's and each exchange's nodes are adjacent. */
static int compare_nodes(const void *a, const void *b, void *timeline) {
    const trf_timeline *line = timeline;
    trf_vec u = *(const trf_vec *)a, v = *(const trf_vec *)b;
    if (line->time[u] != line->time[v])
        return line->time[u] < line->time[v] ? -1 : 1;
    const trf_node *x = trf_node_of(line->circuit, u), *y = trf_node_of(line->circuit, v);
    if (x->kind != y->kind)
        return x->kind - y->kind;
    if (x->kind == TRF_NODE_ELEMENT && x->count != y->count)
        return x->count < y->count ? -1 : 1;
    return u - v;
}

static trf_timeline *timeline_of(trf_schedule *s, int i) {
    return i < 3 ? &s->of[i] : &s->common;
}

trf_status trf_schedule_make(const trf_circuit *circuit, trf_schedule *s, trf_error *error) {
    size_t size = circuit->nodes.count;
    *s = (trf_schedule){.circuit = circuit, .needed = calloc(size, sizeof *s->needed)};
    int64_t *goals = calloc(size, sizeof *goals), time = 0;
    bool allocated = s->needed && goals;
    for (int i = 0; i < 4; i++) {
        trf_timeline *line = timeline_of(s, i);
        *line = (trf_timeline){circuit, calloc(size, sizeof(int64_t)),
                               calloc(size, sizeof(trf_vec)), 0};
        allocated = allocated && line->time && line->order;
    }
    if (!allocated) {
        free(goals);
        return trf_fail_memory(error);
    }
    size_t count = find_goals(s, goals);
    qsort(goals, count, sizeof *goals, compare_keys);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && goals[end] >> 32 == goals[first] >> 32)
            end++;
        time = place_round(s, goals + first, end - first, time);
    }
    free(goals);
    place_work(s);
    for (int i = 0; i < 4; i++) {
        trf_timeline *line = timeline_of(s, i);
        qsort_r(line->order, line->count, sizeof *line->order, compare_nodes, line);
    }
    return TRF_OK;
}

void trf_schedule_free(trf_schedule *schedule) {
    free(schedule->needed);
    for (int i = 0; i < 4; i++) {
        free(timeline_of(schedule, i)->time);
        free(timeline_of(schedule, i)->order);
    }
    *schedule = (trf_schedule){0};
}

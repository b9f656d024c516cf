/* The schedule is made in four passes:
 *
 *  1. trf_goals_find says what is needed, and which goals each round has.
 *  2. place_goals cuts each round into segments, and gives each goal the end of one as a deadline.
 *  3. place_work goes from the last node to the first, and gives every input the latest deadline
 *     that is early enough for all of its readers.
 *  4. fill_timelines turns the deadlines into times, and sorts each party's nodes by them. */
#include "plan/schedule.h"

#include <stdlib.h>

#include "base/error.h"
#include "plan/goals.h"

/* A segment's goals have about this many words, so that a model's weights, say, pass through
 * scratch memory one after another. */
enum { SEGMENT_WORDS = 1 << 18 };

/* The last time of a segment is for the messages of a round, and the one before for its goals. */
enum { MESSAGE_LEAD = 0, GOAL_LEAD = 1 };

/* `lead` times before the last of a segment. */
typedef struct deadline {
    int32_t segment, lead;
} deadline;

typedef struct scheduler {
    const trf_circuit *circuit;
    const uint8_t *needed;
    deadline (*deadlines)[3]; /* by node and party */
    int32_t segment_count;
    int32_t *longest_lead, *last_time; /* by segment */
} scheduler;

static bool is_before(deadline a, deadline b) {
    return a.segment != b.segment ? a.segment < b.segment : a.lead > b.lead;
}

static int receiver_of(const trf_node *message) {
    return __builtin_ctz(message->holders);
}

/* Has each of the parties make v by `due`, unless it must be even earlier. */
static void require(scheduler *s, trf_vec v, trf_parties parties, deadline due) {
    for (int party = 0; party < 3; party++) {
        if (!(parties & TRF_PARTY(party)))
            continue;
        deadline *own = &s->deadlines[trf_resolve(s->circuit, v, party)][party];
        if (is_before(due, *own))
            *own = due;
    }
    if (due.lead > s->longest_lead[due.segment])
        s->longest_lead[due.segment] = due.lead;
}

/* ---- Placing the goals ---- */

/* Goals that one graph node asked for stay in one segment, because they share most of their work.
 * A message leaves at the end of its own segment, and is due at the end of the round's last. */
static void place_round(scheduler *s, const trf_goal *goals, size_t count) {
    int32_t segment = s->segment_count++, origin = -1;
    int64_t words = 0;
    for (size_t i = 0; i < count; i++) {
        trf_vec v = goals[i].node;
        const trf_node *node = trf_node_of(s->circuit, v);
        if (words > SEGMENT_WORDS && node->origin != origin) {
            segment = s->segment_count++;
            words = 0;
        }
        words += node->count;
        origin = node->origin;
        if (node->in_round)
            require(s, v, TRF_PARTY(node->sender), (deadline){segment, MESSAGE_LEAD});
        else
            require(s, v, s->needed[v], (deadline){segment, GOAL_LEAD});
    }
    for (size_t i = 0; i < count; i++) {
        trf_vec v = goals[i].node;
        if (trf_node_of(s->circuit, v)->in_round)
            require(s, v, s->needed[v], (deadline){segment, MESSAGE_LEAD});
    }
}

static bool share_a_round(trf_goal a, trf_goal b) {
    return a.setup == b.setup && a.round == b.round;
}

static void place_goals(scheduler *s, const trf_goals *goals) {
    for (size_t v = 0; v < s->circuit->nodes.count; v++)
        for (int party = 0; party < 3; party++)
            s->deadlines[v][party] = (deadline){.segment = INT32_MAX};
    for (size_t first = 0, end = 0; first < goals->count; first = end) {
        while (end < goals->count && share_a_round(goals->items[first], goals->items[end]))
            end++;
        place_round(s, goals->items + first, end - first);
    }
}

/* ---- Placing the work ---- */

/* An input that can stay in a register of the node's chain is made at the same time. */
static void place_inputs(scheduler *s, trf_vec v, int party) {
    const trf_node *node = trf_node_of(s->circuit, v);
    for (uint32_t i = 0; i < node->input_count; i++) {
        trf_vec input = trf_resolve(s->circuit, node->inputs[i], party);
        deadline due = s->deadlines[v][party];
        if (!trf_node_streams(node, i) || trf_node_of(s->circuit, input)->kind != TRF_NODE_ELEMENT)
            due.lead++;
        require(s, input, TRF_PARTY(party), due);
    }
}

/* Nodes come after their inputs, so a node's deadline is final when the walk reaches it. */
static void place_work(scheduler *s) {
    for (trf_vec v = (trf_vec)s->circuit->nodes.count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(s->circuit, v);
        if (!s->needed[v] || !trf_node_is_work(node))
            continue;
        if (node->kind == TRF_NODE_SEND) {
            require(s, v, TRF_PARTY(node->sender), s->deadlines[v][receiver_of(node)]);
            place_inputs(s, v, node->sender);
            continue;
        }
        for (int party = 0; party < 3; party++)
            if (s->needed[v] & TRF_PARTY(party))
                place_inputs(s, v, party);
    }
}

/* ---- Filling the timelines ---- */

static int32_t time_of(const scheduler *s, trf_vec v, int party) {
    deadline due = s->deadlines[v][party];
    return s->last_time[due.segment] - due.lead;
}

static void fill_timelines(scheduler *s, trf_schedule *schedule) {
    for (int32_t segment = 0, time = 0; segment < s->segment_count; segment++) {
        time += s->longest_lead[segment] + 1;
        s->last_time[segment] = time;
    }
    for (trf_vec v = TRF_ZERO + 1; v < (trf_vec)s->circuit->nodes.count; v++) {
        const trf_node *node = trf_node_of(s->circuit, v);
        if (!s->needed[v] || !trf_node_is_work(node))
            continue;
        bool is_message = node->kind == TRF_NODE_SEND;
        trf_parties parties = s->needed[v] | (is_message ? TRF_PARTY(node->sender) : 0);
        for (int party = 0; party < 3; party++)
            if (parties & TRF_PARTY(party))
                trf_timeline_add(&schedule->of[party], v, time_of(s, v, party));
        if (is_message || trf_node_is_result(node))
            trf_timeline_add(&schedule->common, v, time_of(s, v, __builtin_ctz(s->needed[v])));
    }
    for (int party = 0; party < 3; party++)
        trf_timeline_sort(&schedule->of[party]);
    trf_timeline_sort(&schedule->common);
}

static trf_status schedule_goals(trf_schedule *schedule, const trf_goals *goals, trf_error *error) {
    size_t most_segments = goals->count + 1;
    scheduler s = {.circuit = schedule->circuit,
                   .needed = schedule->needed,
                   .deadlines = calloc(schedule->circuit->nodes.count, sizeof *s.deadlines),
                   .longest_lead = calloc(most_segments, sizeof *s.longest_lead),
                   .last_time = calloc(most_segments, sizeof *s.last_time)};
    bool allocated = s.deadlines && s.longest_lead && s.last_time;
    if (allocated) {
        place_goals(&s, goals);
        place_work(&s);
        fill_timelines(&s, schedule);
    }
    free(s.deadlines);
    free(s.longest_lead);
    free(s.last_time);
    return allocated ? TRF_OK : trf_fail_memory(error);
}

trf_status trf_schedule_make(const trf_circuit *circuit, trf_schedule *schedule, trf_error *error) {
    *schedule = (trf_schedule){.circuit = circuit,
                               .needed = calloc(circuit->nodes.count, sizeof *schedule->needed)};
    if (!schedule->needed)
        return trf_fail_memory(error);
    for (int party = 0; party < 3; party++)
        TRF_TRY(trf_timeline_open(&schedule->of[party], circuit, error));
    TRF_TRY(trf_timeline_open(&schedule->common, circuit, error));

    trf_goals goals = {0};
    trf_status status = trf_goals_find(circuit, schedule->needed, &goals, error);
    if (!status)
        status = schedule_goals(schedule, &goals, error);
    free(goals.items);
    return status;
}

void trf_schedule_free(trf_schedule *schedule) {
    free(schedule->needed);
    for (int party = 0; party < 3; party++)
        trf_timeline_free(&schedule->of[party]);
    trf_timeline_free(&schedule->common);
    *schedule = (trf_schedule){0};
}

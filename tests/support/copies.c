#include "support/copies.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "graph/ports.h"
#include "plan/stack.h"
#include "runtime/plan.h"
#include "support/interpreter.h"
#include "support/testing.h"

enum { MOST_COPIES = 8, MOST_ARRAYS = 40 };

/* ---- Circuits ---- */

/* Which copies a circuit computes. */
typedef struct span {
    int first, count;
} span;

static void random_words(void *user, const trf_node *node, uint64_t *words) {
    span copies = node->setup || node->kind == TRF_NODE_STATE ? (span){0, 1} : *(span *)user;
    uint64_t name = trf_node_is_pad(node) ? node->stream : node->immediate;
    for (int copy = copies.first; copy < copies.first + copies.count; copy++) {
        uint64_t state = name << 32 | (uint64_t)node->kind << 16 | (uint64_t)copy;
        state = test_word(&state);
        for (int64_t i = 0; i < node->count / copies.count; i++)
            *words++ = test_word(&state);
    }
}

/* A message's payload or a result, as each copy has it. */
typedef struct observed {
    int64_t count;
    uint64_t *words[MOST_COPIES];
} observed;

/* The node with the words of a message or a result; else TRF_ZERO. */
static trf_vec shown_by(const trf_circuit *c, trf_vec v) {
    const trf_node *node = trf_node_of(c, v);
    if (node->kind != TRF_NODE_SEND)
        return node->kind == TRF_NODE_SAVE ? v : TRF_ZERO;
    const trf_node *sent = trf_node_of(c, node->inputs[0]);
    return trf_node_bits(sent) < 64 ? sent->inputs[0] : node->inputs[0];
}

static interpreter computed(const trf_circuit *c, span copies) {
    interpreter in = interpreter_of(c);
    in.keeps_unsent_bits = true;
    interpret(&in, true, random_words, &copies);
    interpret(&in, false, random_words, &copies);
    return in;
}

static void observe_alone(const trf_circuit *c, int copy, observed *next, trf_arena *arena) {
    interpreter in = computed(c, (span){copy, 1});
    for (trf_vec v = 0; v < (trf_vec)c->nodes.count; v++) {
        trf_vec shown = shown_by(c, v);
        if (!shown)
            continue;
        next->count = trf_node_of(c, shown)->count;
        next->words[copy] = trf_arena_copy(arena, in.values[shown], (size_t)next->count, 8);
        next++;
    }
    interpreter_free(&in);
}

void test_stacking(trf_circuit *c, int copies) {
    assert_in_range(copies, 2, MOST_COPIES);
    trf_arena arena = {.error = c->error};
    observed *alone = trf_arena_alloc(&arena, c->nodes.count + 1, sizeof *alone), *next = alone;
    for (int copy = 0; copy < copies; copy++)
        observe_alone(c, copy, alone, &arena);
    c->copies = copies;
    assert_int_equal(trf_circuit_stack(c), TRF_OK);
    interpreter in = computed(c, (span){0, copies});
    for (trf_vec v = 0; v < (trf_vec)c->nodes.count; v++) {
        trf_vec shown = shown_by(c, v);
        if (!shown)
            continue;
        bool shared = shown != v && trf_node_of(c, shown)->count == next->count;
        assert_int_equal(trf_node_of(c, shown)->count, next->count * (shared ? 1 : copies));
        for (int copy = 0; copy < copies; copy++)
            assert_memory_equal(in.values[shown] + (shared ? 0 : copy * next->count),
                                next->words[copy], 8 * (size_t)next->count);
        next++;
    }
    assert_true(next > alone && !next->count);
    interpreter_free(&in);
    trf_arena_free(&arena);
}

void test_stacking_of(trf_graph *graph, const trf_options *options, int copies) {
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(options, parties, NULL), TRF_OK);
    trf_plan *plan = trf_compile(parties[0], graph);
    trf_plan *checked = trf_compile_copies(parties[1], graph, copies);
    if (plan && checked)
        test_stacking(&plan->circuit, copies);
    else
        fail_msg("%s", trf_party_error(parties[plan != NULL])->message);
    trf_plan_free(plan);
    trf_plan_free(checked);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
}

/* ---- Runs ---- */

typedef struct copy_data {
    test_array inputs[MOST_ARRAYS], right[MOST_ARRAYS], got[MOST_ARRAYS];
} copy_data;

typedef struct copied_job {
    trf_graph *graph;
    int count;
    copy_data copies[MOST_COPIES];
} copied_job;

static trf_status feed_copy(void *user, trf_plan *plan, int64_t copy) {
    copied_job *all = user;
    test_job job = {all->graph, .inputs = all->copies[copy].inputs};
    return test_feed_inputs(plan->party, plan, &job);
}

static trf_status read_copy(void *user, trf_plan *plan, int64_t copy) {
    copied_job *all = user;
    test_job job = {all->graph, .outputs = all->copies[copy].got};
    return test_read_outputs(plan->party, plan, &job);
}

static trf_status run_copies(trf_party *party, void *user) {
    copied_job *all = user;
    trf_plan *plan = trf_compile_copies(party, all->graph, all->count);
    trf_status status = plan ? trf_run_batches(plan, all->count, feed_copy, read_copy, all)
                             : trf_party_error(party)->status;
    trf_plan_free(plan);
    return status;
}

static void prepare_copy(const test_job *job, size_t places, copy_data *copy, trf_arena *arena) {
    for (int i = 0; job->inputs && job->inputs[i].name; i++) {
        const test_array *given = &job->inputs[i];
        size_t count = (size_t)trf_find_named(job->graph, given->name, false)->count;
        copy->inputs[i] = (test_array){given->name, trf_arena_alloc(arena, count, sizeof(double))};
        for (size_t at = 0; at < count; at++)
            copy->inputs[i].values[at] = given->values[(at + places) % count];
    }
    for (int i = 0; job->outputs[i].name; i++) {
        const char *name = job->outputs[i].name;
        size_t count = test_output_count(job->graph, name);
        copy->right[i] = (test_array){name, trf_arena_alloc(arena, count, sizeof(double))};
        copy->got[i] = (test_array){name, trf_arena_alloc(arena, count, sizeof(double))};
    }
}

static void compare_and_clear(const trf_graph *graph, const copy_data *copy) {
    for (int i = 0; copy->got[i].name; i++) {
        size_t count = test_output_count(graph, copy->got[i].name);
        test_within("a copy", copy->got[i].values, copy->right[i].values, count, 0, 0);
        memset(copy->got[i].values, 0xff, count * sizeof(double));
    }
}

void test_run_copies(const test_job *job, int copies) {
    assert_in_range(copies, 2, MOST_COPIES);
    trf_options options = *job->options;
    options.rounding = TRF_ROUNDING_EXACT;
    trf_error error = {0};
    trf_arena arena = {.error = &error};
    copied_job all = {job->graph, .count = copies};
    for (copy_data *copy = all.copies; copy < all.copies + copies; copy++) {
        prepare_copy(job, (size_t)(copy - all.copies), copy, &arena);
        test_job alone = {job->graph, copy->inputs, copy->right, .options = &options};
        if (test_try(TEST_PLAIN, &alone)) {
            prepare_copy(job, 0, copy, &arena);
            test_run(TEST_PLAIN, &alone);
        }
    }
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        if (test_parties(mode, &options, run_copies, &all, &error))
            fail_msg("%d copies in mode %d: %s", copies, mode, error.message);
        for (int copy = 0; copy < copies; copy++)
            compare_and_clear(job->graph, &all.copies[copy]);
    }
    trf_arena_free(&arena);
}

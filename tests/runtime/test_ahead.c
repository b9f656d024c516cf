/* Runs whose dealer has worked ahead: runtime/ahead.h. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/ahead.h"
#include "runtime/halves.h"
#include "runtime/plan.h"
#include "support/devices.h"
#include "support/expect.h"
#include "support/testing.h"

/* Chains of LONG elements are streamed. */
enum { SHORT = 50, LONG = 70000, RUNS = 8, HEARD = 1 << 20 };

/* What the parties of one test leave behind. */
typedef struct trial {
    int64_t count, copies;
    const char *devices;
    trf_parties doubters; /* they lose their dealt run, or take another plan */
    bool deals;
    pthread_barrier_t set_up, answered;
    int runs[3];
    uint64_t y[RUNS][2][LONG];
    trf_status verdicts[3];
    uint64_t heard[3][HEARD / 8]; /* by party 1, from each peer */
    size_t heard_bytes[3];
} trial;

static trial *new_trial(int64_t count) {
    trial *t = calloc(1, sizeof *t);
    assert_non_null(t);
    t->count = count;
    t->copies = 1;
    return t;
}

static double x_at(int64_t i) {
    return (double)(i % 11 - 5);
}

static double w_at(int64_t i) {
    return (double)(i % 7 - 3) / 4;
}

/* y = relu(w x), for a client's x. It is set up. */
static trf_plan *model(trf_party *party, const trial *t) {
    double *w = malloc((size_t)t->count * sizeof *w);
    for (int64_t i = 0; w && i < t->count; i++)
        w[i] = w_at(i);
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input_halves(g, "x", TRF_SHAPE(t->count), TRF_REAL, false);
    trf_tensor *weight = trf_weight(g, "w", TRF_SHAPE(t->count), TRF_PARTY(0), TRF_F64, w);
    trf_output_halves(trf_relu(trf_mul(weight, x)), "y");
    trf_plan *plan = trf_compile_copies(party, g, t->copies);
    trf_graph_free(g);
    free(w);
    return trf_setup(plan) ? NULL : plan;
}

/* Every request has the same halves, so that only pads can make two runs differ. */
static trf_status feed(void *user, trf_plan *plan, int64_t batch) {
    (void)batch;
    const trial *t = user;
    int self = plan->party->number;
    if (self == 2)
        return TRF_OK;
    uint64_t *words = calloc((size_t)t->count, sizeof *words);
    for (int64_t i = 0; words && self == 0 && i < t->count; i++)
        words[i] = (uint64_t)(int64_t)ldexp(x_at(i), TRF_DEFAULT_PRECISION);
    trf_status status = trf_feed_half(plan, "x", words, NULL, (size_t)t->count);
    free(words);
    return status;
}

static trf_status take(void *user, trf_plan *plan, int64_t batch) {
    (void)batch;
    trial *t = user;
    int self = plan->party->number, run = t->runs[self]++;
    return self == 2 ? TRF_OK : trf_read_half(plan, "y", t->y[run][self], (size_t)t->count, NULL);
}

static trf_status answer(trial *t, trf_plan *plan) {
    return trf_run_batches(plan, 1, feed, take, t);
}

static void play(trial *t, trf_program *program, int runs) {
    trf_error error = {0};
    if (test_parties(TEST_SECURE, TRF_OPTIONS(.seed = 14), program, t, &error))
        fail_msg("%s", error.message);
    assert_int_equal(t->runs[0], runs);
    for (int run = 0; run < runs; run++)
        for (int64_t i = 0; i < t->count; i++)
            assert_int_equal(t->y[run][0][i] + t->y[run][1][i],
                             (int64_t)ldexp(fmax(w_at(i) * x_at(i), 0), TRF_DEFAULT_PRECISION));
}

/* ---- Results and pads ---- */

static trf_status run_at_once(trf_party *party, void *user) {
    trf_plan *plan = model(party, user);
    EXPECT(party, !answer(user, plan));
    trf_plan_free(plan);
    return trf_party_finish(party);
}

static trf_status deal_and_run_later(trf_party *party, void *user) {
    trial *t = user;
    trf_party_use_device(party, test_device_named(t->devices, party->number));
    trf_plan *plan = model(party, t);
    EXPECT(party, trf_plan_can_deal_ahead(plan) && !trf_plan_is_dealt(plan));
    EXPECT(party, !trf_deal_ahead(plan) && trf_plan_is_dealt(plan));
    const uint64_t *sent = plan->cost.link_bytes[party->number];
    EXPECT(party, plan->traffic.sent == (party->number == 2 ? sent[0] + sent[1] : 0));
    EXPECT(party, !trf_deal_ahead(plan) && !trf_party_gather(party, (char[3]){0}, 1));
    EXPECT(party, !answer(t, plan) && !trf_plan_is_dealt(plan) && !plan->dealt.bytes);
    EXPECT(party, plan->traffic.sent == (party->number == 2 ? 0 : sent[!party->number]));
    trf_plan_free(plan);
    return trf_party_finish(party);
}

static void a_dealt_run_is_the_ordinary_run_of_its_number(void **state) {
    (void)state;
    const char *const devices[] = {"cpu", "opaque", "emulated"};
    for (int i = 0; i < 5; i++) {
        trial *ordinary = new_trial(i < 3 ? SHORT : LONG), *dealt = new_trial(ordinary->count);
        dealt->devices = devices[i % 3];
        play(ordinary, run_at_once, 1);
        play(dealt, deal_and_run_later, 1);
        assert_memory_equal(dealt->y[0], ordinary->y[0], sizeof dealt->y[0]);
        free(ordinary);
        free(dealt);
    }
}

static void overhear(void *user, int peer, const void *data, size_t bytes) {
    trial *t = user;
    if (t->heard_bytes[peer] + bytes <= HEARD)
        memcpy((char *)t->heard[peer] + t->heard_bytes[peer], data, bytes);
    t->heard_bytes[peer] += bytes;
}

/* The plans are alike, so their pads have the same streams. */
static trf_status mix_runs(trf_party *party, void *user) {
    trial *t = user;
    trf_plan *first = model(party, t), *second = model(party, t), *third = model(party, t);
    if (party->number == 1)
        trf_channel_watch(party->channel, overhear, t);
    EXPECT(party, !trf_deal_ahead(first) && !trf_deal_ahead(second) && !answer(t, third));
    EXPECT(party, !answer(t, second) && !answer(t, second) && !trf_deal_ahead(second));
    EXPECT(party, !trf_deal_ahead(third) && trf_plan_is_dealt(first));
    EXPECT(party, !trf_run_batches(first, 3, feed, take, t) && !answer(t, third));
    EXPECT(party, !answer(t, second));
    trf_plan_free(first);
    trf_plan_free(second);
    trf_plan_free(third);
    return trf_party_finish(party);
}

static void no_pad_is_used_twice_among_dealt_and_other_runs(void **state) {
    (void)state;
    trial *t = new_trial(SHORT);
    play(t, mix_runs, RUNS);
    for (int peer = 0; peer < 3; peer += 2) {
        size_t each = t->heard_bytes[peer] / RUNS;
        assert_true(each > 1000 && each * RUNS == t->heard_bytes[peer] && each * RUNS <= HEARD);
        const char *heard = (const char *)t->heard[peer];
        for (size_t run = 0; run < RUNS; run++)
            for (size_t earlier = 0; earlier < run; earlier++)
                for (size_t at = 0; at + 16 <= each; at += 16)
                    assert_memory_not_equal(heard + run * each + at, heard + earlier * each + at,
                                            16);
    }
    for (int run = 0; run < RUNS; run++)
        for (int earlier = 0; earlier < run; earlier++)
            assert_int_not_equal(t->y[run][0][0], t->y[earlier][0][0]);
    free(t);
}

static trf_status deal_copies(trf_party *party, void *user) {
    trf_plan *plan = model(party, user);
    EXPECT(party, !trf_deal_ahead(plan) && !trf_run_batches(plan, 2, feed, take, user));
    EXPECT(party, !trf_deal_ahead(plan) && !trf_run_batches(plan, 5, feed, take, user));
    EXPECT(party, !trf_deal_ahead(plan)); /* and never used */
    trf_plan_free(plan);
    return trf_party_finish(party);
}

static void all_copies_are_dealt_at_once(void **state) {
    (void)state;
    trial *t = new_trial(SHORT);
    t->copies = 3;
    play(t, deal_copies, 7);
    free(t);
}

/* ---- How long it lasts ---- */

static trf_status outlast(trf_party *party, void *user) {
    trf_plan *plan = model(party, user);
    EXPECT(party, !trf_deal_ahead(plan));
    if (party->number < 2)
        EXPECT(party, test_failed(party, trf_run(plan), TRF_ERROR_INPUT, "has not been fed"));
    EXPECT(party, trf_plan_is_dealt(plan) && !answer(user, plan) && !trf_deal_ahead(plan));
    trf_plan_forget_setup(plan);
    EXPECT(party, !trf_plan_is_dealt(plan) && !trf_setup(plan) && !trf_plan_is_dealt(plan));
    EXPECT(party, !plan->dealt.bytes && !answer(user, plan) && !trf_deal_ahead(plan));
    EXPECT(party, !trf_party_finish(party) && !trf_plan_is_dealt(plan));
    trf_plan_free(plan);
    return TRF_OK;
}

static void it_outlasts_a_refused_input_but_not_a_setup_or_a_goodbye(void **state) {
    (void)state;
    trial *t = new_trial(SHORT);
    play(t, outlast, 2);
    free(t);
}

static trf_status disagree(trf_party *party, void *user) {
    trial *t = user;
    trf_plan *plan = model(party, t);
    EXPECT(party, !trf_deal_ahead(plan) && !trf_party_gather(party, (char[3]){0}, 1));
    if (trf_party_is(party, t->doubters))
        trf_dealt_run_wipe(&plan->dealt);
    t->verdicts[party->number] = answer(t, plan);
    if (party->number < 2) /* or one's later failure could end the other's run */
        pthread_barrier_wait(&t->answered);
    EXPECT(party, !plan->dealt.number && !plan->dealt.bytes);
    trf_status next = trf_party_gather(party, (char[3]){0}, 1);
    EXPECT(party, (next ? next : trf_party_finish(party)) == TRF_ERROR_PEER);
    trf_plan_free(plan);
    return TRF_OK;
}

static void parties_that_disagree_get_an_error_and_no_wrong_result(void **state) {
    (void)state;
    for (trf_parties doubters = 1; doubters < TRF_PUBLIC; doubters++) {
        trial *t = new_trial(SHORT);
        t->doubters = doubters;
        bool both_were_dealt = doubters == TRF_PARTY(2);
        assert_int_equal(pthread_barrier_init(&t->answered, NULL, 2), 0);
        play(t, disagree, both_were_dealt);
        pthread_barrier_destroy(&t->answered);
        for (int p = 0; p < 2; p++)
            assert_int_equal(t->verdicts[p], both_were_dealt ? TRF_OK : TRF_ERROR_PEER);
        free(t);
    }
}

/* Two plans whose only difference is that neither has the other's masks. */
static trf_status mix_up_setups(trf_party *party, void *user) {
    trial *t = user;
    trf_plan *plans[2];
    for (int i = 0; i < 2; i++)
        plans[i] = model(party, t);
    pthread_barrier_wait(&t->set_up); /* or one's failure could end another's setup */
    EXPECT(party, plans[0] && plans[1] && plans[0]->hash == plans[1]->hash);
    trf_plan *plan = plans[trf_party_is(party, t->doubters)];
    trf_status status = t->deals ? trf_deal_ahead(plan) : TRF_OK;
    t->verdicts[party->number] = status ? status : answer(t, plan);
    (void)!trf_party_finish(party);
    trf_plan_free(plans[0]);
    trf_plan_free(plans[1]);
    return TRF_OK;
}

static void equal_plans_of_different_setups_give_no_result(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) {
        trial *t = new_trial(SHORT);
        t->doubters = TRF_PARTY(i % 3);
        t->deals = i >= 3;
        assert_int_equal(pthread_barrier_init(&t->set_up, NULL, 3), 0);
        play(t, mix_up_setups, 0);
        pthread_barrier_destroy(&t->set_up);
        for (int p = 0; p < 2; p++)
            assert_int_equal(t->verdicts[p], TRF_ERROR_PEER);
        free(t);
    }
}

/* ---- Which plans ---- */

typedef enum obstacle {
    NO_OBSTACLE,
    DEALERS_INPUT,
    PUBLIC_INPUT,
    SHARED_INPUT,
    DEALERS_OUTPUT,
    SHARED_OUTPUT,
    PARAMETER,
    LOOKUP,
    NO_EXCHANGE,
    TOO_LARGE,
    OBSTACLES
} obstacle;

static trf_graph *graph_with(obstacle what) {
    trf_graph *g = trf_graph_new();
    const trf_shape shape = TRF_SHAPE(what == TOO_LARGE ? 1 << 24 : 2), one = TRF_SHAPE(1);
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(2), TRF_PARTY(2), TRF_F64, (double[]){1, 2});
    trf_tensor *x = trf_input_halves(g, "x", shape, TRF_INTEGER, false);
    trf_tensor *y = trf_relu(trf_add(x, trf_input(g, "own", one, TRF_PARTY(1))));
    switch (what) {
    case DEALERS_INPUT: y = trf_add(y, trf_input(g, "z", one, TRF_PARTY(2))); break;
    case PUBLIC_INPUT: y = trf_add(y, trf_input(g, "z", one, TRF_PUBLIC)); break;
    case SHARED_INPUT: y = trf_add(y, trf_input_shared(g, "z", one, TRF_REAL, 18, false)); break;
    case DEALERS_OUTPUT: trf_output(y, "z", TRF_PARTY(2)); break;
    case SHARED_OUTPUT: trf_output_shared(y, "z"); break;
    case PARAMETER:
        y = trf_add(y, trf_parameter(g, "z", one, TRF_PARAMETER_OPTIONS(.dtype = TRF_F64)));
        break;
    case LOOKUP: y = trf_gather(w, x, 0); break;
    case NO_EXCHANGE: y = w; break;
    case TOO_LARGE: break;
    default: trf_output(trf_mul(y, w), "z", TRF_PARTY(0));
    }
    trf_output_halves(y, "y");
    return g;
}

static trf_status try_obstacles(trf_party *party, void *user) {
    (void)user;
    for (obstacle what = 0; what < OBSTACLES; what++) {
        trf_graph *g = graph_with(what);
        trf_plan *plan = trf_compile(party, g);
        EXPECT(party, plan && trf_plan_can_deal_ahead(plan) == (what == NO_OBSTACLE));
        EXPECT(party, test_failed(party, trf_deal_ahead(plan), TRF_ERROR_INPUT,
                                  what ? "cannot work ahead" : "only after the setup"));
        trf_plan_free(plan);
        trf_graph_free(g);
    }
    return TRF_OK;
}

static void only_a_dealer_that_needs_nothing_works_ahead(void **state) {
    (void)state;
    trial *t = new_trial(SHORT);
    play(t, try_obstacles, 0);
    free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dealt_run_is_the_ordinary_run_of_its_number),
        cmocka_unit_test(no_pad_is_used_twice_among_dealt_and_other_runs),
        cmocka_unit_test(all_copies_are_dealt_at_once),
        cmocka_unit_test(it_outlasts_a_refused_input_but_not_a_setup_or_a_goodbye),
        cmocka_unit_test(parties_that_disagree_get_an_error_and_no_wrong_result),
        cmocka_unit_test(equal_plans_of_different_setups_give_no_result),
        cmocka_unit_test(only_a_dealer_that_needs_nothing_works_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

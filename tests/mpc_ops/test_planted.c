/* The guard, on seeded random graphs with one planted overflow, calibrated or not. Of the runs that
 * are wrong without it, it must report 99%. It must report none that plaintext mode accepts.
 * Arguments: how many graphs, and the first seed. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/node.h"
#include "mpc_ops/story.h"
#include "support/testing.h"

enum { COUNT = SIDE * SIDE, PLANTS_IN_A_CALIBRATION = 10 };

static uint64_t graphs = 400, first_seed = 1;

typedef struct tally {
    int accepted, wrong, missed;
} tally;

/* ---- Graphs ---- */

static item *last_of(story *s) {
    return &s->items[s->count - 1];
}

/* A step that leaves the sizes from `least` to `most` is drawn again. */
static void add_steps(story *s, int steps, double least, double most) {
    for (int tries = 0; steps && tries < 100; tries++) {
        size_t length = strlen(s->text);
        story_add_step(s);
        double size = size_of(last_of(s)->right);
        if (size >= least && size <= most && !last_of(s)->tensor->fine) {
            steps--;
        } else {
            s->count--;
            s->text[length] = 0;
        }
    }
}

static story tame_story(uint64_t seed) {
    story s = {.state = seed, .precision = TRF_DEFAULT_PRECISION, .tame = true};
    story_start(&s);
    add_steps(&s, 1 + pick(&s, 4), 0.1, 100);
    return s;
}

/* x times an input that is 1, except that it takes the largest element, or all, up to `size`. */
static item amplified(story *s, const char *name, item x, double size, bool all) {
    ref gain = ref_with(ref_zeros(SQUARE), '+', 1);
    double largest = size_of(x.right), factor = fmin(round(size / largest), ldexp(1, s->range));
    for (int i = 0; i < COUNT; i++)
        if (all || fabs(x.right.v[i]) == largest)
            gain.v[i] = fmax(factor, 1);
    return story_product(x, story_input(s, name, TRF_REAL, gain), false);
}

static item turned(item x) {
    return (item){trf_transpose(x.tensor, NULL), ref_permute(x.right, (int[]){1, 0}), x.error};
}

/* An op whose operands are in range, and whose result is up to 2^23 times beyond. */
static item overflowing(story *s, item x) {
    const double limit = ldexp(1, s->range), excess = exp2(test_uniform(&s->state, 0, 23));
    bool all = pick(s, 2);
    int op = pick(s, 9);
    item large = amplified(s, "gain", x, op < 2 ? sqrt(limit * excess) : 0.95 * limit, all);
    switch (op) {
    case 0: return story_product(large, amplified(s, "more", x, sqrt(limit * excess), all), false);
    case 1:
        return story_product(large, turned(amplified(s, "more", x, sqrt(limit * excess), all)),
                             true);
    case 2: return amplified(s, "more", large, limit * excess, pick(s, 2));
    case 3: return story_product(large, amplified(s, "more", s->items[1], excess, all), true);
    case 4: {
        double factor = pick(s, 2) ? excess : ceil(excess);
        return (item){trf_scale(large.tensor, factor), ref_with(large.right, '*', factor),
                      large.error * factor};
    }
    case 5: return story_reduced(large, '+', pick(s, 2));
    case 6: {
        ref divisor = ref_with(ref_zeros(SQUARE), '+', exp2(-ceil(log2(excess) * 0.7)));
        return (item){trf_div(large.tensor, story_input(s, "divisor", TRF_REAL, divisor).tensor),
                      ref_zip(large.right, '/', divisor), (large.error + 1) * excess};
    }
    case 7: { /* a square has a longer range, which it leaves only if it is multiplied again */
        item square = story_product(large, all ? turned(large) : large, all);
        return amplified(s, "more", story_reduced(square, '+', 1), 0x1p52 * excess, true);
    }
    default: {
        double factor = log(limit * excess) / size_of(x.right);
        ref right = ref_map(ref_map(ref_with(x.right, '*', factor), fabs), exp);
        return (item){trf_exp(trf_abs(trf_scale(x.tensor, factor))), right, 0.01 * limit};
    }
    }
}

/* ---- Judging ---- */

/* Whether the run gave a result, and if so whether that is wrong. */
static bool runs(story *s, test_mode mode, bool guard, double allowed, bool *wrong) {
    ref got = ref_zeros(SQUARE);
    test_job job = {s->graph, s->inputs, (test_array[]){{"y", got.v}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .seed = s->state | 1, .no_guard = !guard)};
    trf_status status = test_try(mode, &job);
    if (status && status != TRF_ERROR_RANGE)
        fail_msg("%s\n%s", job.error.message, s->text);
    *wrong = !status && !(size_of(ref_zip(got, '-', last_of(s)->right)) <= allowed);
    return !status;
}

static void judge(story *s, uint64_t seed, double allowed, tally *t) {
    bool wrong, wrong_unguarded;
    bool accepted = runs(s, TEST_PLAIN, true, allowed, &wrong);
    bool passed = runs(s, TEST_SECURE, true, allowed, &wrong);
    if (accepted && (!passed || wrong))
        fail_msg("seed %llu: plaintext mode accepts a run that is %s\n%s", (unsigned long long)seed,
                 passed ? "wrong on shares" : "reported", s->text);
    t->accepted += accepted;
    if (accepted)
        return;
    runs(s, TEST_SECURE, false, allowed, &wrong_unguarded);
    t->wrong += wrong || wrong_unguarded;
    t->missed += wrong;
    if (wrong)
        print_message("seed %llu is missed:%s\n", (unsigned long long)seed, s->text);
}

static void assert_enough(const tally *t) {
    print_message("%d runs accepted; %d would be wrong, and %d of those are missed\n", t->accepted,
                  t->wrong, t->missed);
    assert_true(t->accepted >= (int)graphs / 10 && t->wrong >= (int)graphs / 8);
    assert_true(100 * t->missed <= t->wrong);
}

static void finish(story *s) {
    trf_graph_free(s->graph);
    ref_release();
}

/* ---- The default formats ---- */

static void overflows_of_the_default_formats_are_reported(void **state) {
    (void)state;
    tally t = {0};
    for (uint64_t seed = first_seed; seed < first_seed + graphs; seed++) {
        story s = tame_story(seed);
        item planted = overflowing(&s, *last_of(&s));
        planted.error += 1e-4 * size_of(planted.right);
        story_add(&s, planted, s.count - 1, s.count - 1);
        add_steps(&s, pick(&s, 4), 0, INFINITY);
        trf_output(last_of(&s)->tensor, "y", TRF_PARTY(1));
        judge(&s, seed, fmin(last_of(&s)->error, 0.1 + 0.1 * size_of(last_of(&s)->right)), &t);
        finish(&s);
    }
    assert_enough(&t);
}

/* ---- Calibrated formats ---- */

static trf_status feed(trf_plan *plan, int64_t batch, void *user) {
    (void)batch;
    trf_status status = TRF_OK;
    for (const test_array *input = ((story *)user)->inputs; !status && input->name; input++)
        status = trf_feed(plan, input->name, TRF_F64, input->values, COUNT);
    return status;
}

/* False if no tensor gets a format. */
static bool calibrate(story *s) {
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
    trf_plan *plan = trf_compile(party, s->graph);
    trf_formats *formats = trf_calibrate(plan, 1, feed, s, NULL, NULL);
    bool found = formats && trf_graph_use_formats(s->graph, formats);
    trf_formats_free(formats);
    trf_plan_free(plan);
    trf_party_free(party);
    return found;
}

/* One tensor at a time gets the range of a sample in which it was up to 2^14 times smaller. */
static void plant_in_formats(story *s, uint64_t seed, tally *t) {
    double allowed = 0.02 * size_of(last_of(s)->right);
    judge(s, seed, allowed, t);
    for (int plants = 0, tries = 0; plants < PLANTS_IN_A_CALIBRATION && tries < 100; tries++) {
        trf_tensor *x = s->graph->tensors.items[pick(s, (int)s->graph->tensors.count)];
        int cut = 1 + pick(s, 14);
        if (!x->calibrated.given || x->calibrated.frac + x->calibrated.range - cut < 2)
            continue;
        x->calibrated.range -= cut;
        judge(s, seed, allowed, t);
        x->calibrated.range += cut;
        plants++;
    }
}

static void overflows_of_calibrated_formats_are_reported(void **state) {
    (void)state;
    tally t = {0};
    for (uint64_t seed = first_seed; seed < first_seed + graphs / 8; seed++) {
        story s = tame_story(seed);
        add_steps(&s, 1 + pick(&s, 3), 0.1, 100);
        trf_output(last_of(&s)->tensor, "y", TRF_PARTY(1));
        if (calibrate(&s))
            plant_in_formats(&s, seed, &t);
        finish(&s);
    }
    assert_enough(&t);
}

int main(int argc, char **argv) {
    graphs = argc > 1 ? strtoull(argv[1], NULL, 10) : graphs;
    first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : first_seed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overflows_of_the_default_formats_are_reported),
        cmocka_unit_test(overflows_of_calibrated_formats_are_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

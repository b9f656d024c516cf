/* Tree ensembles in the command's jobs: stripped, shared, revealed, checked and served. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/samples.h"
#include "onnx/forests.h"
#include "onnx/sketch.h"
#include "onnx/trees/perfect.h"
#include "support/parties.h"
#include "trefoil/files.h"

#define CLUSTER " --cluster keys/cluster.ini"
#define TWO_KEYS " --key keys/party0.key --key keys/party2.key"
#define FILES " --input x.npy --output scores=y.npy"

enum { ROWS = 12, CELLS = ROWS * FOREST_FEATURES };

static forest drawn;
static float features[CELLS];

/* `raw` rows have gaps and any sizes. The others hold the thresholds of a moderate forest. */
static void put_rows(bool raw) {
    static const float VALUES[] = {0, 1, -1, 2, 0.1F, -0.7F, 3.3F, 1000.25F, 0.09998F, -0.70002F};
    uint64_t seed = 5;
    double cells[CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i] = features[i] = !raw    ? VALUES[(int)test_uniform(&seed, 0, 10)]
                                 : i % 7 ? forest_value(&seed, false)
                                         : NAN;
    put_npy("x.npy", "12,5", cells);
}

static void check_scores(void) {
    const size_t width = (size_t)forest_width(&drawn);
    double right[ROWS * FOREST_MOST_OUTPUTS];
    for (size_t row = 0; row < ROWS; row++)
        forest_score(&drawn, features + row * FOREST_FEATURES, right + row * width);
    test_within("scores", get_npy("y.npy", text_of("12,%zu", width)), right, ROWS * width, 3e-5, 0);
    succeeds("rm y.npy");
}

static void put_forest(bool moderate) {
    drawn = (forest){8, 4, 1, 2, .moderate = moderate, .transform = "LOGISTIC"};
    forest_draw(&drawn, 1);
    sketch(keep(forest_text(&drawn, "", "x")));
    succeeds("trefoil keygen --local keys");
}

static void check_served(const char *model) {
    put_rows(false);
    succeeds("trefoil keygen alice");
    succeeds("install -D alice.pub clients/alice.pub");
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, "trefoil serve %s --clients clients --batch 4", model);
    succeeds("trefoil ask" CLUSTER " --key alice.key" FILES);
    check_scores();
    for (int i = 0; i < 3; i++)
        assert_int_equal(kill(parties[i]->pid, SIGTERM), 0);
    for (int i = 0; i < 3; i++)
        ends(parties[i], 0, NULL);
}

static void an_ensemble_is_stripped_shared_and_revealed(void **state) {
    (void)state;
    put_forest(false);
    put_rows(true);
    succeeds("trefoil strip model.onnx stripped.onnx");
    run_three("infer" FILES " --batch 5 --rounding exact", "model.onnx", "stripped.onnx");
    check_scores();
    assert_contains(succeeds("trefoil cost stripped.onnx")->out, "label.paths");
    succeeds("trefoil share model.onnx m.shares" CLUSTER);
    succeeds("trefoil infer m.shares --keys keys" FILES);
    check_scores();
    succeeds("trefoil reveal m.shares back.onnx" TWO_KEYS);
    succeeds("trefoil infer back.onnx@public --mode sim" FILES);
    check_scores();

    /* No party can see that a sharing reads a column which the rows lack, but the guard can. */
    drawn.nodes[0].feature = FOREST_FEATURES;
    sketch(keep(forest_text(&drawn, "", "x")));
    succeeds("trefoil share model.onnx m.shares" CLUSTER);
    fails(2, "is not a result", "trefoil infer m.shares --keys keys" FILES);
}

static void an_ensemble_is_checked_and_served_but_not_tuned(void **state) {
    (void)state;
    put_forest(true);
    put_rows(true);
    const char *findings = succeeds("trefoil check model.onnx --input x.npy")->out;
    assert_contains(findings, "agree with floating point");
    assert_null(strstr(findings, "headroom: -"));
    fails(2, "takes no calibrated formats",
          "trefoil calibrate model.onnx --input x.npy --save f.json");
    fails(2, "takes no calibrated formats", "trefoil infer model.onnx --formats f.json" FILES);
    check_served("model.onnx");
}

/* ---- Perfect trees ---- */

enum { TREES = 6, DEPTH = 3, LEAVES = 1 << DEPTH, SPLITS = LEAVES - 1, ALL = TREES * SPLITS };

static double key_of(float x) {
    int32_t bits;
    memcpy(&bits, &(float){fabsf(x)}, sizeof bits);
    return x < 0 ? -bits : bits;
}

/* Draws them both as `drawn` and as tensors, which last as the test. */
static trf_perfect_trees draw_perfect(void) {
    double *chosen = keep(calloc(4 * ALL + TREES * LEAVES, sizeof *chosen));
    double *keys = chosen + ALL, *missing_right = keys + ALL + ALL, *leaves = missing_right + ALL;
    uint64_t seed = 2;
    drawn = (forest){.trees = TREES, .outputs = 1, .count = TREES * (SPLITS + LEAVES)};
    for (int i = 0; i < drawn.count; i++) {
        const int tree = i / (SPLITS + LEAVES), node = i % (SPLITS + LEAVES);
        const int split = tree * SPLITS + node;
        forest_node *n = &drawn.nodes[i];
        if (node >= SPLITS) {
            *n = (forest_node){tree, FOREST_LEAF, .weights = {(float)test_uniform(&seed, -1, 1)}};
            leaves[tree * LEAVES + node - SPLITS] = n->weights[0];
            continue;
        }
        *n = (forest_node){tree,
                           FOREST_LT,
                           split % FOREST_FEATURES,
                           split % 13 == 5 ? INFINITY : forest_threshold(&seed, true),
                           split % 3 == 0,
                           i + node + 1,
                           .if_false = i + node + 2};
        chosen[split] = n->feature;
        keys[split] = floor(key_of(n->threshold) / 65536);
        keys[ALL + split] = key_of(n->threshold) - 65536 * keys[split];
        missing_right[split] = !n->missing_true;
    }
    return (trf_perfect_trees){TREES, DEPTH, chosen, keys, missing_right, leaves};
}

static void put_stripped_perfect(void) {
    trf_error error = {0};
    trf_arena arena = {.error = &error};
    Trf__Pb__Model *file =
        trf_wire_read(&trf__pb__model__descriptor,
                      sketch("input x f32 n,5; scores = Identity x; output scores"), &error);
    Trf__Pb__Node *identity = file->graph->node[0], node = *identity;
    assert_int_equal(
        trf_perfect_trees_node(&(trf_perfect_trees){TREES, .depth = DEPTH}, &node, &arena), TRF_OK);
    file->graph->node[0] = &node;
    assert_int_equal(trf_wire_write(file, "stripped.onnx", 0600, &error), TRF_OK);
    file->graph->node[0] = identity;
    trf_wire_release(file);
    trf_arena_free(&arena);
}

static void share_perfect(const trf_perfect_trees *trees) {
    static const char *const NAMES[] = {"features", "keys", "missing_right", "leaves"};
    static const size_t COUNTS[] = {ALL, ALL + ALL, ALL, ALL + TREES};
    const double *values[] = {trees->features, trees->keys, trees->missing_right, trees->leaves};
    trf_error error = {0};
    trf_model *model = trf_model_load("stripped.onnx", false, &error);
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", &error);
    for (int i = 0; i < 4; i++)
        if (trf_model_set(model, text_of("scores.%s", NAMES[i]), values[i], COUNTS[i], &error))
            fail_msg("%s", error.message);
    assert_int_equal(trf_share_model(model, "m.shares", cluster, NULL, &error), TRF_OK);
    trf_cluster_free(cluster);
    trf_model_free(model);
}

static void a_sharing_of_perfect_trees_is_scored_served_and_revealed(void **state) {
    (void)state;
    const trf_perfect_trees trees = draw_perfect();
    succeeds("trefoil keygen --local keys");
    put_stripped_perfect();
    succeeds("cmp stripped.onnx " SOURCE_DIR "/tests/onnx/stripped_perfect1.onnx");
    share_perfect(&trees);
    put_rows(true);
    succeeds("trefoil infer m.shares --keys keys" FILES);
    check_scores();
    succeeds("trefoil reveal m.shares back.onnx" TWO_KEYS);
    succeeds("grep -q BRANCH_LT back.onnx");
    succeeds("trefoil infer back.onnx --mode plain" FILES);
    check_scores();
    check_served("m.shares");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(an_ensemble_is_stripped_shared_and_revealed),
        command_test(an_ensemble_is_checked_and_served_but_not_tuned),
        command_test(a_sharing_of_perfect_trees_is_scored_served_and_revealed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

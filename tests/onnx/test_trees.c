/* Tree ensembles give what a walk of their trees does. test_tree_files.c has their files. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forests.h"
#include "sketch.h"
#include "support/parties.h"
#include "trial.h"

enum { ROWS = 24, CELLS = ROWS * FOREST_FEATURES, MOST_SCORES = ROWS * FOREST_MOST_OUTPUTS };

static forest drawn;

/* Scores a file's model for some rows, and compares that with the right scores and labels. */
static void check_file(const char *path, array rows, const double *scores, const double *labels,
                       trf_parties owner) {
    trf_model *model = load(path);
    trial t = {model, TRF_IMPORT_OPTIONS(.owner = owner), .inputs = {rows}};
    trf_tensor *outputs[MOST_PORTS];
    double got[2][MOST_SCORES];
    test_job job = {trial_graph(&t, outputs), (test_array[]){{"x", rows.values}, {0}},
                    (test_array[]){{"0", got[0]}, {labels ? "1" : NULL, got[1]}, {0}},
                    .options = TRF_OPTIONS(.threads = 1)};
    const size_t count = (size_t)trf_shape_count(trf_tensor_shape(outputs[labels != NULL]));
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        test_within("scores", got[labels != NULL], scores, count, 2e-5, 1e-7);
        if (labels)
            test_within("labels", got[0], labels, (size_t)rows.shape.dims[0], 0, 0);
    }
    trf_graph_free(job.graph);
    trf_model_free(model);
}

static void check_text(const char *text, array rows, const double *scores, const double *labels) {
    check_file(sketch(text), rows, scores, labels, TRF_PARTY(0));
}

/* `features` are what the lines `before` make of the cells, as y. */
static void check_drawn(const char *before, double *cells, const float *features,
                        trf_parties owner) {
    double scores[MOST_SCORES], labels[ROWS];
    for (ptrdiff_t row = 0; row < ROWS; row++)
        labels[row] = 5 + 10 * forest_score(&drawn, features + row * FOREST_FEATURES,
                                            scores + row * forest_width(&drawn));
    char *text = forest_text(&drawn, before, "y");
    check_file(sketch(text), (array){TRF_SHAPE(ROWS, FOREST_FEATURES), cells}, scores,
               drawn.classes ? labels : NULL, owner);
    free(text);
}

/* Rows of gaps, thresholds and the thresholds' neighbours. */
static void check_forest(const forest *settings, uint64_t seed, trf_parties owner) {
    drawn = *settings;
    forest_draw(&drawn, seed);
    double cells[CELLS];
    float features[CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i] = features[i] =
            test_uniform(&seed, 0, 1) < 0.15 ? NAN : forest_value(&seed, false);
    check_drawn("y = Identity x", cells, features, owner);
}

#define CHECK_FOREST(seed, ...) check_forest(&(forest){__VA_ARGS__}, seed, TRF_PARTY(0))

static void regressors_take_every_mode_and_aggregate(void **state) {
    (void)state;
    CHECK_FOREST(1, .trees = 12, .depth = 5, .outputs = 1);
    CHECK_FOREST(2, .trees = 2, .depth = 10, .outputs = 1, .transform = "LOGISTIC");
    CHECK_FOREST(3, .trees = 6, .depth = 4, .outputs = 2, .aggregate = "AVERAGE");
    CHECK_FOREST(4, .trees = 4, .depth = 3, .outputs = 2, .aggregate = "MIN");
    CHECK_FOREST(5, .trees = 4, .depth = 3, .outputs = 1, .aggregate = "MAX");
    CHECK_FOREST(6, .trees = 5, .depth = 4, .outputs = 3, .transform = "SOFTMAX_ZERO");
    CHECK_FOREST(7, .trees = 20, .depth = 4, .outputs = 1, .has_sets = true);
}

static void classifiers_follow_onnxruntime(void **state) {
    (void)state;
#define SMALL .trees = 6, .depth = 4
    CHECK_FOREST(1, SMALL, .classes = 2, .outputs = 1, .positive = true);
    CHECK_FOREST(2, SMALL, .classes = 2, .outputs = 1, .transform = "LOGISTIC");
    CHECK_FOREST(3, SMALL, .classes = 2, .outputs = 1, .transform = "LOGISTIC", .positive = true);
    CHECK_FOREST(4, SMALL, .classes = 2, .outputs = 1, .transform = "SOFTMAX");
    CHECK_FOREST(5, SMALL, .classes = 2, .outputs = 2, .transform = "SOFTMAX");
    CHECK_FOREST(6, SMALL, .classes = 3, .outputs = 3, .positive = true);
    CHECK_FOREST(7, SMALL, .classes = 4, .outputs = 4, .transform = "SOFTMAX");
}

static void the_trees_may_be_anybodys(void **state) {
    (void)state;
    const forest settings = {SMALL, .classes = 2, .outputs = 1, .has_sets = true};
    check_forest(&settings, 8, TRF_PARTY(1));
    check_forest(&settings, 9, TRF_PARTY(2));
    check_forest(&settings, 10, TRF_PUBLIC);
}

/* 300 stumps each give 1/300 to one class or another, which no fixed-point number holds. */
static void many_small_votes_add_up_and_ties_go_to_the_first_class(void **state) {
    (void)state;
    double cells[CELLS];
    float features[CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i] = features[i] = (float)(i / FOREST_FEATURES >> i % FOREST_FEATURES & 1);
    for (int outputs = 1; outputs <= 3; outputs += 2) {
        drawn = (forest){
            .trees = 300, .classes = outputs == 1 ? 2 : 3, .outputs = outputs, .positive = true};
        for (int tree = 0; tree < drawn.trees; tree++, drawn.count += 3) {
            forest_node *n = &drawn.nodes[drawn.count];
            n[0] = (forest_node){tree, .feature = tree % 4, .threshold = 0.5F,
                                 .if_true = drawn.count + 1, .if_false = drawn.count + 2};
            n[1] = n[2] = (forest_node){tree, .mode = FOREST_LEAF};
            n[1].weights[outputs - 1] = n[2].weights[1] = nextafterf(1.0F / 300, 0);
        }
        check_drawn("y = Identity x", cells, features, TRF_PARTY(0));
    }
}

/* The inputs are those that the scalers take to a threshold, and their neighbours. */
static void scalers_are_undone_exactly(void **state) {
    (void)state;
    static const float OFFSETS[] = {3e9F, -0.3F, 1e-7F, 0, 0},
                       FACTORS[] = {1e-8F, 3, 7e6F, 0.3F, 1};
    uint64_t seed = 11;
    drawn = (forest){.trees = 12, .depth = 5, .outputs = 1, .moderate = true};
    forest_draw(&drawn, seed);
    double cells[CELLS];
    float features[CELLS];
    for (int i = 0; i < CELLS; i++) {
        const int f = i % FOREST_FEATURES;
        const float term = f == 3 ? -0.7F : 0;
        const float cell = (forest_value(&seed, true) - term) / FACTORS[f] + OFFSETS[f];
        cells[i] = i % 7 || f == 3 ? cell : NAN;
        const volatile float stretched = ((float)cells[i] - OFFSETS[f]) * FACTORS[f];
        features[i] = stretched + term;
    }
    check_drawn("init first i64 3 = 0 1 2; init fourth i64 1 = 3; init fifth i64 1 = 4;"
                "a = Gather x first axis=1; b = Gather x fourth axis=1; c = Gather x fifth axis=1;"
                "d = ml:Scaler a offset=3.e9,-0.3,1.e-7 scale=1.e-8,3.,7.e6;"
                "init factor f32 1 = 0.3; init term f32 1 = -0.7; e = Mul b factor; f = Add e term;"
                "y = Concat d f c axis=1",
                cells, features, TRF_PARTY(0));
}

/* A quotient is computed on shares, and may come out a step above or below a threshold. */
static void a_computed_feature_next_to_a_threshold_counts_as_equal(void **state) {
    (void)state;
    static const float VALUES[] = {0, 1, -1, 2, 0.1F, -0.7F, 3.3F, 1000.25F, 0.10002F, 0.99998F};
    uint64_t seed = 12;
    drawn = (forest){.trees = 12, .depth = 5, .outputs = 1, .moderate = true, .has_sets = true};
    forest_draw(&drawn, seed);
    double cells[CELLS];
    float features[CELLS];
    for (int i = 0; i < CELLS; i++) {
        features[i] = VALUES[(int)test_uniform(&seed, 0, 10)];
        cells[i] = 4.0 * features[i];
    }
    check_drawn("init four f32 - = 4; y = Div x four", cells, features, TRF_PARTY(0));
}

/* One chain of 200 thresholds, with a leaf on each. */
static void a_long_path_gets_wider_blocks(void **state) {
    (void)state;
    enum { LINKS = 200 };
    drawn = (forest){.trees = 1, .outputs = 1, .count = 2 * LINKS + 1};
    for (int i = 0; i < drawn.count; i++)
        drawn.nodes[i] =
            i % 2 || i == 2 * LINKS
                ? (forest_node){.mode = FOREST_LEAF, .weights = {(float)i}}
                : (forest_node){.threshold = (float)i, .if_true = i + 1, .if_false = i + 2};
    double cells[CELLS];
    float features[CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i] = features[i] = (float)i * 3.6F;
    check_drawn("y = Identity x", cells, features, TRF_PARTY(0));
}

#define STUMP(type, threshold)                                                                     \
    "input x " type " n,1; y = ml:TreeEnsembleRegressor x n_targets=1 nodes_treeids=0,0,0 "        \
    "nodes_nodeids=7,3,5 nodes_modes=BRANCH_LEQ,LEAF,LEAF nodes_featureids=0,0,0 "                 \
    "nodes_values=" threshold ",0.,0. nodes_truenodeids=5,0,0 nodes_falsenodeids=3,0,0 "           \
    "target_treeids=0,0,0 target_nodeids=5,3,3 target_ids=0,0,0 "                                  \
    "target_weights=-1.e7,2.e6,0.125; output y"

static void inputs_may_be_doubles_or_integers(void **state) {
    (void)state;
    const double right[] = {-1e7, -1e7, 2e6 + 0.125};
    check_text(STUMP("f64", "0.5"), ARRAY(TRF_SHAPE(3, 1), 0.5 - 1e-12, 0.5, 0.5 + 1e-12), right,
               NULL);
    check_text(STUMP("i64", "3.e9"), ARRAY(TRF_SHAPE(3, 1), -4, 3e9, 4e9), right, NULL);
}

/* Version 5 lists its leaves apart, and has sets: here {1, 2.5} of the second feature. */
static void the_newest_operator_has_sets(void **state) {
    (void)state;
    check_text("input x f32 n,2; y = ml:TreeEnsemble x n_targets=2 aggregate_function=1 "
               "tree_roots=0,2 nodes_modes=0,6,3 nodes_featureids=0,1,1 nodes_splits=3.,+nan,2. "
               "nodes_truenodeids=1,0,3 nodes_trueleafs=0,1,1 nodes_falsenodeids=2,1,4 "
               "nodes_falseleafs=1,1,1 nodes_missing_value_tracks_true=1,0,0 "
               "membership_values=2.5,1.,+nan leaf_targetids=0,1,0,1,1 "
               "leaf_weights=1.,2.,4.,8.,16.; output y",
               ARRAY(TRF_SHAPE(4, 2), 3, 2.5, NAN, 1, 0, 2, 3.5, NAN),
               (double[]){1, 8, 1, 16, 0, 18, 4, 16}, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regressors_take_every_mode_and_aggregate),
        cmocka_unit_test(classifiers_follow_onnxruntime),
        cmocka_unit_test(the_trees_may_be_anybodys),
        cmocka_unit_test(many_small_votes_add_up_and_ties_go_to_the_first_class),
        cmocka_unit_test(scalers_are_undone_exactly),
        cmocka_unit_test(a_computed_feature_next_to_a_threshold_counts_as_equal),
        cmocka_unit_test(a_long_path_gets_wider_blocks),
        cmocka_unit_test(the_newest_operator_has_sets),
        cmocka_unit_test(inputs_may_be_doubles_or_integers)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

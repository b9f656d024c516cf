/* What the files of tree ensembles show and keep, and those that are refused. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forests.h"
#include "onnx/wire.h"
#include "sketch.h"
#include "trial.h"

static forest drawn;

static trf_model *load_forest(const forest *settings, uint64_t seed) {
    drawn = *settings;
    forest_draw(&drawn, seed);
    char *text = forest_text(&drawn, "", "x");
    trf_model *model = load(sketch(text));
    free(text);
    return model;
}

static void save(const trf_model *model, const char *path, bool strip) {
    trf_error error = {0};
    if (trf_model_save(model, path, strip, &error) != TRF_OK)
        fail_msg("%s", error.message);
}

static bool same_files(const char *one, const char *other) {
    size_t sizes[2];
    uint8_t *a = read_bytes(one, &sizes[0]), *b = read_bytes(other, &sizes[1]);
    const bool same = sizes[0] == sizes[1] && memcmp(a, b, sizes[0]) == 0;
    free(a);
    free(b);
    return same;
}

static void assert_same_digest(const trf_model *one, const trf_model *other) {
    uint8_t digests[2][32];
    trf_model_digest(one, digests[0]);
    trf_model_digest(other, digests[1]);
    assert_memory_equal(digests[0], digests[1], 32);
}

/* They differ even in their number of trees, and in whether their leaves are probabilities. */
static void ensembles_of_one_size_look_alike(void **state) {
    (void)state;
    trf_model *one = load_forest(&(forest){1, 1, 1, 2, .positive = true}, 1);
    trf_model *other = load_forest(&(forest){7, 4, 1, 2, .has_sets = true}, 2);
    trf_model *larger = load_forest(&(forest){30, 4, 1, .classes = 2}, 2);
    save(one, "one.onnx", true);
    save(other, "other.onnx", true);
    save(larger, "larger.onnx", true);
    assert_true(same_files("one.onnx", "other.onnx"));
    assert_false(same_files("one.onnx", "larger.onnx"));
    trf_model *stripped = load("one.onnx");
    assert_same_digest(one, stripped);
    assert_same_digest(other, stripped);

    /* Most of the stump's tensors are all zeros, a pattern that makes other integers public. */
    assert_int_equal(trf_model_use_format_1(one, NULL), TRF_OK);
    for (size_t i = 0; trf_model_stored(one, i); i++)
        assert_true(trf_model_stored(one, i)->secret);
    trf_model_free(one);
    trf_model_free(other);
    trf_model_free(larger);
    trf_model_free(stripped);
}

static void an_ordinary_save_gives_the_trees_back(void **state) {
    (void)state;
    trf_model *model = load_forest(&(forest){9, 5, 3, 3, .has_sets = true}, 3);
    void *parsed = trf_wire_read(&trf__pb__model__descriptor, "model.onnx", NULL);
    assert_int_equal(trf_wire_write(parsed, "in_order.onnx", 0600, NULL), TRF_OK);
    for (int i = 0; i < 2; i++) {
        save(model, "saved.onnx", false);
        assert_true(same_files("saved.onnx", "in_order.onnx"));
    }
    trf_wire_release(parsed);
    trf_model_free(model);
}

/* An owner must find the blocks that its peers' copies have, and sharings hold their values. So a
 * change to either needs a new layout. With all of them public, the digest covers the values. */
static void the_first_layout_of_blocks_stays_as_it_is(void **state) {
    (void)state;
    trf_model *model = load_forest(&(forest){70, 5, 1, 2, .has_sets = true}, 4);
    save(model, "stripped.onnx", true);
    assert_true(same_files("stripped.onnx", SOURCE_DIR "/tests/onnx/stripped_blocks1.onnx"));
    for (size_t i = 0; trf_model_stored(model, i); i++)
        assert_int_equal(trf_model_set_secret(model, trf_model_stored(model, i)->name, false, NULL),
                         TRF_OK);
    uint8_t digest[32];
    char hex[17];
    trf_model_digest(model, digest);
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, digest, 8), "8f70b1f9d7d181be");
    trf_model_free(model);
}

static void assert_refused(const char *path, const char *words) {
    trf_error error = {0};
    assert_null(trf_model_load(path, true, &error));
    assert_refusal(&error, TRF_ERROR_INPUT, words);
    assert_null(strstr(error.message, "77")); /* as in every id and threshold here */
}

static void other_layouts_and_shapes_are_refused(void **state) {
    (void)state;
    size_t bytes;
    uint8_t *file = read_bytes(SOURCE_DIR "/tests/onnx/stripped_blocks1.onnx", &bytes);
    char *layout = memmem(file, bytes, "blocks.1", 8);
    layout[7] = '2';
    write_bytes("newer.onnx", file, bytes);
    assert_refused("newer.onnx", "stripped by a newer version");
    layout[7] = '1';
    memcpy(memmem(file, bytes, "paths", 5), "p4ths", sizeof "paths" - 1);
    write_bytes("damaged.onnx", file, bytes);
    assert_refused("damaged.onnx", "its tensors do not fit together");
    free(file);
}

/* Of two attributes of one name the first counts, so `changes` take the place of the stump's. */
static const char *stump_with(const char *op, const char *changes) {
    const char *prefix = strcmp(op, "Classifier") ? "target" : "class";
    char text[1024];
    snprintf(text, sizeof text,
             "input x f32 n,2; y = ml:TreeEnsemble%s x %s %s nodes_treeids=77,77,77 "
             "nodes_nodeids=770,771,772 nodes_modes=BRANCH_LT,LEAF,LEAF nodes_featureids=1,0,0 "
             "nodes_values=77.,0.,0. nodes_truenodeids=771,0,0 nodes_falsenodeids=772,0,0 "
             "%s_treeids=77,77 %s_nodeids=771,772 %s_ids=0,0 %s_weights=1.,2.; output y",
             op, changes, *prefix == 't' ? "n_targets=1" : "classlabels_int64s=0,1", prefix, prefix,
             prefix, prefix);
    return sketch(text);
}

static void malformed_ensembles_are_refused(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"nodes_truenodeids=770,0,0", "a path runs in a cycle; export the model again"},
        {"nodes_modes=BRANCH_EQ,LEAF,LEAF nodes_falsenodeids=770,0,0", "runs in a cycle"},
        {"nodes_falsenodeids=779,0,0", "a node that does not exist"},
        {"target_nodeids=771,779", "a node that does not exist"},
        {"nodes_nodeids=770,771,771", "two nodes have one id"},
        {"nodes_treeids=77,777,77", "not listed together"},
        {"nodes_values=77.,0.", "its lists differ in length"},
        {"nodes_modes=BRANCH_ODD,LEAF,LEAF", "an unknown mode"},
        {"nodes_modes=BRANCH_MEMBER,LEAF,LEAF", "an unknown mode"},
        {"nodes_featureids=-77,0,0", "a feature's number"},
        {"nodes_values=+nan,0.,0.", "a threshold is NaN"},
        {"target_weights=1.,+nan", "a leaf's weight is NaN or infinite"},
        {"target_weights=1.,2.e9", "add up to more than 2^30"},
        {"base_values=1.e99,", "a base value is NaN or infinite"},
        {"base_values=1.,2.", "one base value for each"},
        {"target_ids=0,1", "a class or target that does not exist"},
        {"n_targets=0", "it needs a target"},
        {"n_targets=1025", "more than 1024 classes or targets"},
        {"n_targets=2 aggregate_function=MAX", "one weight for each target"},
        {"aggregate_function=MEDIAN", "`aggregate_function` is unknown"},
        {"post_transform=PROBIT", "the transform is not"},
        {"nodes_colours=1,2,3", "unknown attribute nodes_colours"}};
    trf_model_free(load(stump_with("Regressor", "")));
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        assert_refused(stump_with("Regressor", CASES[i][0]), CASES[i][1]);
    assert_refused(stump_with("Classifier", "base_values=1.,2."), "two classes and two base");
    assert_refused(stump_with("Classifier", "class_weights=1.,1.e5"), "more than 2^16");
}

/* In a ladder both branches of a node lead to the next, so each rung doubles the paths. */
static void assert_ladder_refused(int rungs, const char *words) {
    drawn = (forest){.trees = 1, .outputs = 1, .count = rungs + 1};
    for (int i = 0; i <= rungs; i++)
        drawn.nodes[i] = (forest_node){
            .mode = i < rungs ? FOREST_LEQ : FOREST_LEAF, .if_true = i + 1, .if_false = i + 1};
    char *text = forest_text(&drawn, "", "x");
    assert_refused(sketch(text), words);
    free(text);
}

static void ensembles_past_the_limits_are_refused(void **state) {
    (void)state;
    assert_ladder_refused(22, "as 2 million leaves do; fit fewer or shallower trees");
    assert_ladder_refused(700, "as 2 million leaves do");
    assert_ladder_refused(3000, "a path has over 750 conditions");
}

static void a_missing_feature_and_training_are_refused(void **state) {
    (void)state;
    trf_model *model = load(stump_with("Regressor", "nodes_featureids=2,0,0"));
    trial t = {model, .inputs = {ARRAY(TRF_SHAPE(1, 2), 0, 0)}, .plain = true};
    assert_int_not_equal(trial_run(&t), TRF_OK);
    assert_refusal(&t.error, TRF_ERROR_RANGE, "'y.features': index number");
    t.options = TRF_IMPORT_OPTIONS(.trainable = true);
    assert_int_not_equal(trial_run(&t), TRF_OK);
    assert_refusal(&t.error, TRF_ERROR_INPUT, "cannot be trained");
    trf_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ensembles_of_one_size_look_alike),
        cmocka_unit_test(an_ordinary_save_gives_the_trees_back),
        cmocka_unit_test(the_first_layout_of_blocks_stays_as_it_is),
        cmocka_unit_test(other_layouts_and_shapes_are_refused),
        cmocka_unit_test(malformed_ensembles_are_refused),
        cmocka_unit_test(ensembles_past_the_limits_are_refused),
        cmocka_unit_test(a_missing_feature_and_training_are_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

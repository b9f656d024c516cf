/* Models as PyTorch's two exporters, Keras and skl2onnx write them, against onnxruntime's outputs.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/wire.h"
#include "sketch.h"
#include "trial.h"

#define FIXTURES SOURCE_DIR "/tests/onnx/fixtures/"

/* The fused ops that every export of a model must use, and the error that its depth allows. */
static const struct family {
    const char *prefix;
    size_t masked_softmax, standardize, rms_normalize, gelu, gelu_tanh;
    double tolerance;
} FAMILIES[] = {
    {"bert", 1, 3, 0, 1, 0, 1e-3},     {"distilbert", 1, 3, 0, 1, 0, 1e-3},
    {"gpt2", 1, 3, 0, 0, 1, 1e-3},     {"llama", 1, 0, 3, 0, 0, 1e-3},
    {"encoder", 1, 2, 0, 0, 0, 1e-3},  {"masks", 6, 0, 0, 0, 0, 0},
    {"norms", 0, 3, 0, 0, 0, 0},       {"rms_norm", 0, 0, 1, 0, 0, 0},
    {"activations", 0, 0, 0, 1, 1, 0}, {"half", .tolerance = 1e-3},
    {"resnet", .tolerance = 1e-3},     {"", .tolerance = 0},
};

static void read_data(const char *model_path, trial *t) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s.pb", (int)strlen(model_path) - 5, model_path);
    Trf__Pb__Graph *data = trf_wire_read(&trf__pb__graph__descriptor, path, NULL);
    assert_non_null(data);
    size_t inputs = 0;
    for (; trf_model_input(t->model, inputs); inputs++)
        t->inputs[inputs] = array_from_tensor(data->initializer[inputs]);
    for (size_t i = inputs; i < data->n_initializer; i++)
        t->expected[i - inputs] = array_from_tensor(data->initializer[i]);
    trf_wire_release(data);
}

static void assert_same_digest(const trf_model *model, const char *path) {
    uint8_t digests[2][32];
    trf_model *other = trf_model_load(path, false, NULL);
    assert_non_null(other);
    trf_model_digest(model, digests[0]);
    trf_model_digest(other, digests[1]);
    assert_memory_equal(digests[0], digests[1], 32);
    trf_model_free(other);
}

static void export_gives_onnxruntimes_outputs(void **state) {
    const char *path = *state;
    const struct family *family = FAMILIES;
    while (strncmp(path + strlen(FIXTURES), family->prefix, strlen(family->prefix)) != 0)
        family++;
    trf_model *model = load(path);
    trial t = {model, .tolerance = family->tolerance};
    read_data(path, &t);
    trial_check(&t);
    assert_int_equal(trial_count(&t, "masked_softmax"), family->masked_softmax);
    assert_int_equal(trial_count(&t, "standardize"), family->standardize);
    assert_int_equal(trial_count(&t, "rms_normalize"), family->rms_normalize);
    assert_int_equal(trial_count(&t, "gelu"), family->gelu);
    assert_int_equal(trial_count(&t, "gelu_tanh"), family->gelu_tanh);

    assert_int_equal(trf_model_save(model, "stripped.onnx", true, NULL), TRF_OK);
    assert_same_digest(model, "stripped.onnx");
    assert_same_digest(model, path);
    assert_int_equal(trf_model_save(model, "saved.onnx", false, NULL), TRF_OK);
    trf_model_free(model);
    t.model = model = load("saved.onnx");
    t.plain = true;
    assert_int_equal(trial_run(&t), TRF_OK);
    trf_model_free(model);
    trial_free(&t);
}

/* The second sentence of the data is three tokens and padding, so it must give the same alone. */
static void batch_and_sequence_sizes_are_dynamic(void **state) {
    (void)state;
    const char *paths[] = {FIXTURES "bert_script14.onnx", FIXTURES "bert_dynamo20.onnx",
                           FIXTURES "gpt2_script14.onnx", FIXTURES "gpt2_dynamo20.onnx"};
    for (size_t i = 0; i < 4; i++) {
        trf_model *model = load(paths[i]);
        assert_int_equal(trf_model_input(model, 0)->shape.dims[1], -1);
        assert_string_equal(trf_model_input(model, 0)->dim_names[1], "sequence");
        trial whole = {.model = model}, part = {model, .tolerance = 1e-3};
        read_data(paths[i], &whole);
        int64_t width = whole.expected[0].shape.dims[2];
        for (size_t j = 0; j < 2; j++)
            part.inputs[j] = (array){TRF_SHAPE(1, 3), whole.inputs[j].values + 5};
        part.expected[0] = (array){TRF_SHAPE(1, 3, width), whole.expected[0].values + 5 * width};
        trial_check(&part);
        trial_free(&whole);
        trf_model_free(model);
    }
}

int main(void) {
    glob_t found;
    if (glob(FIXTURES "*.onnx", 0, NULL, &found))
        return 1;
    struct CMUnitTest *tests = calloc(found.gl_pathc + 1, sizeof *tests);
    for (size_t i = 0; i < found.gl_pathc; i++)
        tests[i] = (struct CMUnitTest){found.gl_pathv[i] + strlen(FIXTURES),
                                       export_gives_onnxruntimes_outputs,
                                       .initial_state = found.gl_pathv[i]};
    tests[found.gl_pathc] =
        (struct CMUnitTest)cmocka_unit_test(batch_and_sequence_sizes_are_dynamic);
    int failed =
        _cmocka_run_group_tests("exports", tests, found.gl_pathc + 1, enter_scratch, leave_scratch);
    free(tests);
    globfree(&found);
    return failed;
}

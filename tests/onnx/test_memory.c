/* Each allocation of loading, building and saving fails in turn. The sanitizers find the leaks. */
#include <unistd.h>

#include "sketch.h"
#include "support/scarcity.h"
#include "trial.h"

static void work(const char *path, trf_shape shape, trf_error *error) {
    trf_model *model = trf_model_load(path, false, error);
    if (!model)
        return;
    trf_tensor *outputs[MOST_PORTS];
    trf_graph *graph = trial_graph(&(trial){model, .inputs = {{.shape = shape}}}, outputs);
    *error = *trf_graph_error(graph);
    if (!error->status &&
        !trf_model_set_secret(model, trf_model_stored(model, 0)->name, false, error))
        (void)!trf_model_save(model, "stripped.onnx", true, error);
    trf_graph_free(graph);
    trf_model_free(model);
}

static void fail_each_allocation(const char *path, trf_shape shape) {
    for (long spared = 0;; spared++) {
        trf_error error = {0};
        test_fail_allocation(spared);
        work(path, shape, &error);
        bool failed = test_allocation_failed();
        assert_refusal(&error, failed ? TRF_ERROR_MEMORY : TRF_OK, "");
        assert_int_equal(unlink("stripped.onnx"), failed ? -1 : 0);
        if (!failed) {
            assert_true(spared > 100);
            return;
        }
    }
}

static void every_kind_of_stored_tensor(void **state) {
    (void)state;
    write_bytes("mask.bin", (float[]){0, -1e9F}, 8);
    fail_each_allocation(
        sketch("input x f32 1,2; init h f16 2 = 0x3c00; external m f32 2 = location=mask.bin;"
               "constant c bool - = 1; a = Mul x h; b = Add a m; s = Softmax b;"
               "t = If c then_branch={u = Einsum s equation=ij->ij; output u}"
               " else_branch={output x}; y = ml:LinearRegressor t coefficients=1.0,2.0; output y"),
        TRF_SHAPE(1, 2));
}

static void loops_and_empty_tensors(void **state) {
    (void)state;
    fail_each_allocation(
        sketch("input x f32 2; init w f32 2 = 3 4; init e f32 0 =; init n i64 - = 2; r = Relu e;"
               "y,s = Loop n _ r body={input i; input c; input p; q = Concat p x axis=0;"
               "t = Scan w num_scan_inputs=1 body={input a; b = Mul a x; output b};"
               "output c; output q; output t}; output y; output s"),
        TRF_SHAPE(2));
}

static void operators_that_need_scratch_memory(void **state) {
    (void)state;
    fail_each_allocation(SOURCE_DIR "/tests/onnx/fixtures/upsampling_dynamo20.onnx",
                         TRF_SHAPE(1, 4, 2, 2));
    fail_each_allocation(SOURCE_DIR "/tests/onnx/fixtures/recurrent_script11.onnx",
                         TRF_SHAPE(3, 2, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kind_of_stored_tensor),
                                       cmocka_unit_test(loops_and_empty_tensors),
                                       cmocka_unit_test(operators_that_need_scratch_memory)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

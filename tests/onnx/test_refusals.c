/* Unsupported, damaged and hostile files. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sketch.h"
#include "trial.h"

static trf_error refusal_of(const char *path) {
    trf_error error = {0};
    assert_null(trf_model_load(path, true, &error));
    return error;
}

static void assert_refused(const char *path, const char *words) {
    trf_error error = refusal_of(path);
    assert_refusal(&error, TRF_ERROR_INPUT, words);
}

/* `first`, then `count` lines made from `line` and their number, then `last`. */
static const char *sketch_repeated(const char *first, const char *line, int count,
                                   const char *last) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs(first, stream);
    for (int i = 0; i < count; i++)
        fprintf(stream, line, i, i % 40);
    fputs(last, stream);
    fclose(stream);
    const char *path = sketch(text);
    free(text);
    return path;
}

#define CUT                                                                                        \
    "cut the model before this node (onnx.utils.extract_model), and do the rest in the clear."

static void one_message_names_every_unsupported_node(void **state) {
    (void)state;
    trf_error error = refusal_of(sketch("input x f32 1,1,4; a = NonZero x; b = Relu x; c = Det b;"
                                        "d = ml:SVMRegressor c; e = Det d;"
                                        "f,at = MaxPool x kernel_shape=2,; g = Relu x slope=2;"
                                        "output at"));
    assert_string_equal(
        error.message,
        "the model has 6 unsupported nodes:\n"
        "  Det 'node_c', 'node_e': no such operator is supported\n"
        "    To mend that, write it with the operators in docs/onnx.md, or " CUT "\n"
        "  MaxPool 'node_f': refused if its `Indices` output is read\n"
        "    To mend that, export the pooling without its indices.\n"
        "  NonZero 'node_a': no such operator is supported\n"
        "    To mend that, use a mask, since a result's size cannot be secret, or " CUT "\n"
        "  Relu 'node_g': unknown attribute slope\n"
        "    To mend that, export with an older opset.\n"
        "  ai.onnx.ml.SVMRegressor 'node_d': no such operator is supported\n"
        "    To mend that, write it with the operators in docs/onnx.md, or " CUT);
    error = refusal_of(sketch_repeated("input x f32 1;", "y%d = Odd%02d x;", 4000, "output x"));
    assert_refusal(&error, TRF_ERROR_INPUT, "4000 unsupported nodes");
    assert_refusal(&error, TRF_ERROR_INPUT, "Odd39 (100)");
}

static void malformed_models_are_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"input x f32 1; y = Add x z; output y", "uses 'z' before"},
        {"input x f32 1; y = Relu y; output y", "uses 'y' before"},
        {"input x f32 1; x = Relu x; output x", "defines 'x' twice"},
        {"input x f32 1; y = Add x; output y", "Add 'node_y' lacks its input 1"},
        {"input x f32 1; y = Add x x x; output y", "too many inputs"},
        {"input x f32 1", "not a whole ONNX model"},
        {"input x string 1; output x", "output 'x' is text"},
        {"input x string 1; y = Neg x; output y", "Text can only be selected"},
        {"input x i64 1; y = ml:OneHotEncoder x cats_strings=a,b; output y", "text is needed"},
        {"init w c64 1 = 0; output w", "element type 14"},
        {"init w string 1 = a; y = Identity w; output y", "strings are not"},
        {"init w f32 3 = 1 2; output w", "has 8 bytes, but its shape needs 12"},
        {"init w f32 1000000000 =; output w", "has 0 values"},
        {"init w f32 65536,65536,2 =; output w", "the limit is 2^32"},
        {"init w f32 2,-2 =; output w", "shape [2,-2]"},
        {"init w f32 1,1,1,1,1,1,1,1,1 = 0; output w", "rank 9; the limit is 8"},
        {"input x f32 1,1,1,1,1,1,1,1,1; output x", "rank 9; the limit is 8"},
        {"opset 99; input x f32 1; output x", "opset 99"},
        {"external w f32 1 = trefoil.stripped=3; output w", "newer version"},
        {"init s i64 1 = 2; y = ConstantOfShape s value=1.5,2.5; output y", "cannot hold weights"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(sketch(cases[i][0]), cases[i][1]);
}

static void other_files_are_refused(void **state) {
    (void)state;
    assert_refused("absent.onnx", "No such file");
    assert_refused(".", "not a regular file");
    assert_int_equal(mkfifo("pipe.onnx", 0600), 0);
    assert_refused("pipe.onnx", "not a regular file");
    write_bytes("other.onnx", "", 0);
    assert_refused("other.onnx", "is empty");
    write_bytes("other.onnx", "PK\3\4 weights", 12);
    assert_refused("other.onnx", "zip archive");
    write_bytes("other.onnx", "version https://git-lfs.github.com/spec/v1\n", 43);
    assert_refused("other.onnx", "Git LFS");
    write_bytes("other.onnx", "\x3a\x03\x80\x00\x01", 5); /* a graph with a field numbered 0 */
    assert_refused("other.onnx", "is damaged, cut short");
    assert_int_equal(truncate("other.onnx", 1LL << 31), 0);
    assert_refused("other.onnx", "the limit is 2 GiB");
}

static void node_count_and_nesting_are_limited(void **state) {
    (void)state;
    assert_refused(sketch_repeated("input x f32 1;", "y%d = Relu x;", 200001, "output x"),
                   "more than 200000 nodes");
    char *text = strdup("output c");
    for (int depth = 1; depth <= 9; depth++) {
        char *outer, *whole;
        assert_true(asprintf(&outer, "y = If c then_branch={%s} else_branch={output c}; output y",
                             text) > 0);
        assert_true(asprintf(&whole, "input c bool -; %s", outer) > 0);
        if (depth <= 8)
            trf_model_free(load(sketch(whole)));
        else
            assert_refused(sketch(whole), "nested more than 8 deep");
        free(whole);
        free(text);
        text = outer;
    }
    free(text);
}

/* Every path here names a readable file that the test has made. */
static void external_data_stays_in_the_folder(void **state) {
    (void)state;
    char absolute[4096], text[4400];
    assert_int_equal(mkdir("inner", 0700), 0);
    write_bytes("outside.bin", (float[]){1, 2}, 8);
    write_bytes("inner/inside.bin", (float[]){1, 2}, 8);
    assert_int_equal(symlink("../outside.bin", "inner/link.bin") | symlink("..", "inner/up"), 0);
    assert_int_equal(mkfifo("inner/pipe", 0600), 0);
    assert_non_null(realpath("outside.bin", absolute));
    const char *cases[][2] = {{"../outside.bin", "not a path inside"},
                              {"./..//outside.bin", "not a path inside"},
                              {absolute, "not a path inside"},
                              {"link.bin", "symbolic link"},
                              {"up/outside.bin", "symbolic link"},
                              {"pipe", "not a regular file"},
                              {".", "not a regular file"},
                              {"inside.bin offset=4", "too short"},
                              {"inside.bin offset=9223372036854775807", "too short"},
                              {"inside.bin offset=-4", "does not fit"},
                              {"inside.bin offset=x", "does not fit"},
                              {"inside.bin length=4", "does not fit"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        snprintf(text, sizeof text, "external w f32 2 = location=%s; output w", cases[i][0]);
        assert_int_equal(rename(sketch(text), "inner/model.onnx"), 0);
        assert_refused("inner/model.onnx", cases[i][1]);
    }
}

static void mistakes_in_building_name_their_place(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"input x f32 n,4; output x", "'x' has shape [2,3], but the model takes [-1,4]"},
        {"input x f32 2,3; y = Softmax x axis=2; output y", "'node_y': there is no axis 2"},
        {"input x f32 2,3; y = MatMul x x; output y", "node_y"},
        {"input x i64 2,3; y = Reshape x x; output y", "'x' must follow from shapes"},
        {"input x f32 2,3; e = Slice x starts=1, ends=1,; y = ArgMax e; output y", "no elements"},
        {"input x f32 2,3; y,z = Split x split=1,5; output y", "do not add up"},
        {"input x f32 2,3; init s i64 2 = 60000; y = ConstantOfShape s; output y", "2^26"},
        {"input x f32 2,3; init a i64 - = 0; init b i64 - = 4000000000; init c i64 - = 1;"
         "y = Range a b c; output y",
         "2^22"},
        {"input x f32 2,3; init i i64 1,1 = 2; y = GatherND x i; output y", "index 0 is outside"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_model *model = load(sketch(cases[i][0]));
        trial t = {model, .inputs = {ARRAY(TRF_SHAPE(2, 3), 1, 1, 1, 1, 1, 1)}};
        trial_run(&t);
        assert_refusal(&t.error, TRF_ERROR_INPUT, cases[i][1]);
        trf_model_free(model);
    }
}

static void damaged_files_never_crash(void **state) {
    (void)state;
    size_t size, refused = 0, built = 0;
    uint8_t *bytes = read_bytes(SOURCE_DIR "/tests/onnx/fixtures/gpt2_dynamo20.onnx", &size);
    uint64_t seed = 1;
    for (int i = 0; i < 1500; i++) {
        size_t at = test_word(&seed) % size;
        uint8_t flip = (uint8_t)(1 << test_word(&seed) % 8);
        bytes[at] ^= flip;
        write_bytes("damaged.onnx", bytes, i % 10 ? size : at);
        bytes[at] ^= flip;
        trf_error error = {0};
        trf_model *model = trf_model_load("damaged.onnx", true, &error);
        assert_int_equal(error.status, model ? TRF_OK : TRF_ERROR_INPUT);
        refused += !model;
        if (model) {
            trf_tensor *outputs[MOST_PORTS];
            trial t = {model, .inputs = {{.shape = TRF_SHAPE(2, 5)}, {.shape = TRF_SHAPE(2, 5)}}};
            trf_graph *graph = trial_graph(&t, outputs);
            built += trf_graph_error(graph)->status == TRF_OK;
            trf_graph_free(graph);
        }
        trf_model_free(model);
    }
    assert_true(refused > 300 && built > 300);
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_message_names_every_unsupported_node),
                                       cmocka_unit_test(malformed_models_are_refused),
                                       cmocka_unit_test(other_files_are_refused),
                                       cmocka_unit_test(node_count_and_nesting_are_limited),
                                       cmocka_unit_test(external_data_stays_in_the_folder),
                                       cmocka_unit_test(mistakes_in_building_name_their_place),
                                       cmocka_unit_test(damaged_files_never_crash)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

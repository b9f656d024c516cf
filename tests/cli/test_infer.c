/* Jobs that succeed, against a reference; and what cost and the report say of them. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/samples.h"

#define INFER "trefoil infer m.onnx --input x.npy --output out/y.npy"

static void every_mode_gives_the_result(void **state) {
    (void)state;
    put_job(9);
    static const char *const modes[] = {"", "--mode sim", "--mode=plain", "--precision 20"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        const char *path = text_of("out/%zu.npy", i);
        process *job =
            succeeds("trefoil infer m.onnx --input x.npy --output %s %s", path, modes[i]);
        assert_string_equal(job->out, "");
        check_result(path, 9);
        assert_int_equal(count_files("out"), i + 1);
    }
}

static void a_seed_repeats_a_simulation(void **state) {
    (void)state;
    put_job(200);
    const double *results[3];
    for (int i = 0; i < 3; i++) {
        succeeds(INFER " --mode sim --seed %d", 1 + i / 2);
        results[i] = get_npy("out/y.npy", "200,3");
    }
    assert_memory_equal(results[0], results[1], sizeof(double[600]));
    assert_memory_not_equal(results[0], results[2], sizeof(double[600]));
}

/* Each party has a folder with only its own files, and only the owner has the weights. */
static void three_parties_need_only_their_own_files(void **state) {
    (void)state;
    put_job(9);
    succeeds("trefoil keygen --local keys");
    succeeds("mkdir 0 1 2");
    succeeds("trefoil strip m.onnx 0/m.onnx");
    succeeds("sh -c 'cp 0/m.onnx 1; mv m.onnx 2; mv x.npy 0'");
    process *parties[3];
    for (int i = 2; i >= 0; i--)
        parties[i] = start("env -C %d trefoil infer m.onnx@2 --input x=x.npy@0 --output y=y.npy@1 "
                           "--report r.json --cluster ../keys/cluster.ini --party %d "
                           "--key ../keys/party%d.key",
                           i, i, i);
    for (int i = 0; i < 3; i++)
        ends(parties[i], 0, "Done");
    check_result("1/y.npy", 9);
    assert_int_equal(count_files("0"), 3);
    assert_int_equal(count_files("2"), 2);
    assert_string_equal(get_file("0/r.json", NULL), get_file("2/r.json", NULL));
}

static void anything_can_be_public_or_go_to_several(void **state) {
    (void)state;
    put_job(5);
    succeeds("trefoil infer m.onnx@public --input x.npy --output out/a.npy@public");
    succeeds("trefoil infer m.onnx --input x.npy@public --output out/b.npy@0 --output out/c.npy@2");
    for (const char *name = "abc"; *name; name++)
        check_result(text_of("out/%c.npy", *name), 5);
}

static void only_the_outputs_asked_for_are_revealed(void **state) {
    (void)state;
    onnx_input("a", ONNX_FLOAT, "2");
    onnx_input("b", ONNX_FLOAT, "");
    onnx_input("c", ONNX_FLOAT, "2");
    onnx_node("Mul", "a b", "product");
    onnx_node("Add", "a c", "sum");
    onnx_output("product", ONNX_FLOAT, "2");
    onnx_output("sum", ONNX_FLOAT, "2");
    onnx_save("m.onnx");
    put_npy("a.npy", "2", (double[]){1.5, -2});
    put_text("b.csv", "3\n");
    const char *job = "m.onnx --input a=a.npy@0 --input b=b.csv@2 --input c=a.npy@0";
    succeeds("trefoil infer %s --output product=out/p.npy", job);
    assert_close(get_npy("out/p.npy", "2"), (double[]){4.5, -6}, 2);
    assert_null(
        strstr(succeeds("trefoil cost %s --output product=p.npy", job)->out, "output  sum"));
    fails(2, "product, sum", "trefoil infer %s --output out/p.npy", job);
}

static void argmax_reveals_only_the_class(void **state) {
    (void)state;
    put_job(40);
    succeeds(INFER " --argmax --batch 16");
    double right[40 * CLASSES];
    run_network(job_rows(40), 40, 0, right);
    const double *classes = get_npy("out/y.npy", "40");
    for (size_t row = 0; row < 40; row++) {
        const double *logits = &right[row * CLASSES];
        assert_in_range(classes[row], 0, CLASSES - 1);
        assert_true(logits[(int)classes[row]] > fmax(logits[0], fmax(logits[1], logits[2])) - 1e-4);
    }
}

static void integer_inputs_index_a_table(void **state) {
    (void)state;
    double table[] = {0.5, 1, 1.5, 2, 2.5, 3};
    onnx_input("ids", ONNX_INT64, "N");
    onnx_weight("table", "3,2", table);
    onnx_node("Gather", "table ids", "y");
    onnx_output("y", ONNX_FLOAT, "N,2");
    onnx_save("m.onnx");
    put_text("a.csv", "id\n2\n0\n");
    put_text("b.csv", "id\n1\n");
    succeeds("trefoil infer m.onnx --input a.csv --input b.csv@2 --output out/y.npy");
    assert_close(get_npy("out/y.npy", "3,2"), (double[]){2.5, 3, 0.5, 1, 1.5, 2}, 6);
    put_text("a.csv", "id\n2\n0.5\n");
    fails(2, "[1,0] is not a whole number", "trefoil infer m.onnx --input a.csv --output y.npy");
    put_text("a.csv", "id\n2\n3\n");
    fails(2, "ids", "trefoil infer m.onnx --input a.csv --output y.npy");
}

static void owners_join_their_rows(void **state) {
    (void)state;
    put_job(11);
    const double *x = job_rows(11);
    put_npy("a.npy", "3,4", x);
    put_npy("b.npy", "1,4", x + 12);
    put_npy("c.npy", "7,4", x + 16);
    succeeds("trefoil infer m.onnx --input a.npy@2 --input b.npy@public --input c.npy@0 "
             "--output out/y.npy --batch 5");
    check_result("out/y.npy", 11);
}

static void owners_join_named_columns(void **state) {
    (void)state;
    put_network("m.onnx", "N", 0);
    put_text("left.csv", "name;\"b, c\";a\r\nAda;0,5;1\r\nBo;-1;0,25\r\n");
    put_text("right.csv", "id,d,e\nx1,2,-0.5\nx2,0,1\n");
    const char *job = "trefoil infer m.onnx --input left.csv@0 --columns 'a,b\\, c' "
                      "--input right.csv@2 --except id --output out/y.csv";
    succeeds("%s --join columns", job);
    double right[6], values[6];
    run_network((double[]){1, 0.5, 2, -0.5, 0.25, -1, 0, 1}, 2, 0, right);
    char *at = get_file("out/y.csv", NULL);
    at += strcspn(at, "\n");
    for (int i = 0; i < 6; i++)
        values[i] = strtod(at + 1, &at);
    assert_close(values, right, 6);
    fails(2, "the join by rows of its 2 files has the shape [4,2]", "%s", job);
}

static void rows_of_a_table_take_the_inputs_shape(void **state) {
    (void)state;
    onnx_input("x", ONNX_FLOAT, "N,2,L");
    onnx_node("Relu", "x", "y");
    onnx_output("y", ONNX_FLOAT, "N,2,L");
    onnx_save("m.onnx");
    put_text("x.csv", "1,-2,3,-4,5,6\n");
    succeeds("trefoil infer m.onnx --input x.csv --output out/y.npy");
    assert_close(get_npy("out/y.npy", "1,2,3"), (double[]){1, 0, 3, 0, 5, 6}, 6);
    put_text("x.csv", "1,-2,3\n");
    fails(2, "[1,3]", "trefoil infer m.onnx --input x.csv --output out/y.npy");
}

static void data_streams_in_batches(void **state) {
    (void)state;
    put_job(23);
    succeeds(INFER " --batch 5 --report r.json");
    check_result("out/y.npy", 23);
    assert_int_equal(reported("r.json", "batches"), 5);

    put_network("m.onnx", "8", 0);
    succeeds("trefoil infer m.onnx --input x.npy --output out/fixed.npy --report r.json");
    check_result("out/fixed.npy", 23);
    assert_int_equal(reported("r.json", "batches"), 3);
    fails(2, "only batches of 8", INFER " --batch 5");
}

static void batches_in_flight_change_the_rounds_and_no_bit(void **state) {
    (void)state;
    put_job(58);
    const char *job = "m.onnx --input x.npy --rounding exact --batch 3 --report r.json";
    succeeds("trefoil infer %s --output plain.csv --mode plain --in-flight 4", job);
    succeeds("trefoil cost %s --in-flight 1", job);
    double rounds = reported("r.json", "rounds") / 20;
    static const int cases[][2] = {{1, 20}, {2, 10}, {3, 7}, {20, 1}}; /* in flight, and runs */
    for (int i = 0; i < 4; i++) {
        succeeds("trefoil cost %s --in-flight %d", job, cases[i][0]);
        double bytes = reported("r.json", "bytes");
        succeeds("trefoil infer %s --output y.csv --in-flight %d", job, cases[i][0]);
        assert_string_equal(get_file("y.csv", NULL), get_file("plain.csv", NULL));
        assert_int_equal(reported("r.json", "batches"), 20);
        assert_int_equal(reported("r.json", "in_flight"), cases[i][0]);
        assert_int_equal(reported("r.json", "rounds"), rounds * cases[i][1]);
        assert_int_equal(reported("r.json", "bytes"), bytes);
    }
    succeeds("trefoil cost %s --latency 20", job);
    assert_int_equal(reported("r.json", "in_flight"), 20);
    succeeds("trefoil cost %s --latency 20 --flight-memory 1", job);
    assert_in_range(reported("r.json", "in_flight"), 2, 10);
}

static void the_default_batch_bounds_memory(void **state) {
    (void)state;
    put_network("m.onnx", "N", 0);
    const char *small = succeeds("trefoil cost m.onnx --shape 4194300x4")->out;
    const char *large = succeeds("trefoil cost m.onnx --shape 419430000x4")->out;
    const char *memory = strstr(small, "  memory");
    assert_non_null(memory);
    assert_contains(large, text_of("%.*s", (int)strcspn(memory, "\n"), memory));
}

static void put_softmax_down_the_rows(const char *shape) {
    onnx_input("x", ONNX_FLOAT, shape);
    onnx_node_with("Softmax", "x", "y", "axis", 0);
    onnx_output("y", ONNX_FLOAT, shape);
    onnx_save("m.onnx");
}

static void a_model_that_combines_rows_is_never_cut(void **state) {
    (void)state;
    put_job(6);
    put_softmax_down_the_rows("N,4");
    fails(2, "combines the rows", INFER " --batch 3");
    succeeds("trefoil cost m.onnx --shape 600000x4 --report r.json");
    assert_int_equal(reported("r.json", "batches"), 1);
    put_softmax_down_the_rows("4,4");
    fails(2, "not a whole number of batches", INFER);

    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_node_with("Gemm", "x x", "pairs", "transB", 1);
    onnx_node("MatMul", "pairs x", "y");
    onnx_output("y", ONNX_FLOAT, "N,4");
    onnx_save("m.onnx");
    fails(2, "combines the rows", INFER " --batch 3");

    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_node_with("Constant", "", "axis", "value_int", 0);
    onnx_node("CumSum", "x axis", "y");
    onnx_output("y", ONNX_FLOAT, "N,4");
    onnx_save("m.onnx");
    fails(2, "combines the rows", INFER " --batch 3");
}

/* Each tensor has a part for each row, and the data is larger than a batch would be. */
static void rows_that_look_each_other_up_are_not_cut(void **state) {
    (void)state;
    enum { ROWS = 2100, WIDTH = 1024 };
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_input("parent", ONNX_INT64, "N");
    double *x = keep(calloc(3 * (size_t)ROWS, sizeof *x)), *parents = x + ROWS,
           *right = parents + ROWS;
    double ones[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        ones[i] = 1;
    onnx_weight("zero", "1,1024", (double[WIDTH]){0});
    onnx_weight("ones", "1024,1", ones);
    onnx_node("Gather", "x parent", "g");
    onnx_node("Add", "x g", "sum");
    onnx_node("Add", "sum zero", "wide");
    onnx_node("MatMul", "wide ones", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    for (size_t i = 0; i < ROWS; i++) {
        x[i] = (double)i / 64;
        parents[i] = (double)(i % 100);
        right[i] = WIDTH * (x[i] + x[i % 100]);
    }
    put_npy("x.npy", "2100,1", x);
    put_npy("p.npy", "2100", parents);
    const char *job = "m.onnx --input x=x.npy --input parent=p.npy";
    for (int plain = 0; plain < 2; plain++) {
        succeeds("trefoil infer %s --mode %s --output out/y.npy", job, plain ? "plain" : "sim");
        assert_close(get_npy("out/y.npy", "2100,1"), right, ROWS);
    }
    fails(2, "in the gather of 'g'", "trefoil check %s --batch 100", job);
    fails(2, "in the gather of 'g'", "trefoil cost %s --batch 100", job);
}

static double layer_bytes(const char *path) {
    json_t *report = json_load_file(path, 0, NULL), *layers = json_object_get(report, "layers");
    double sum = 0;
    for (size_t i = 0; i < json_array_size(layers); i++)
        sum += json_number_value(json_object_get(json_array_get(layers, i), "bytes"));
    json_decref(report);
    return sum;
}

static void cost_equals_what_the_channels_count(void **state) {
    (void)state;
    put_job(50);
    succeeds(INFER " --batch 20 --in-flight 1 --report run.json");
    succeeds("trefoil strip m.onnx stripped.onnx");
    succeeds(
        "trefoil cost stripped.onnx --shape x=50x4 --batch 20 --in-flight 1 --report cost.json");
    static const char *const keys[] = {"bytes", "rounds", "setup_bytes"};
    for (int i = 0; i < 3; i++) {
        assert_true(reported("run.json", keys[i]) > 0);
        assert_int_equal(reported("run.json", keys[i]), reported("cost.json", keys[i]));
    }
    assert_int_equal(layer_bytes("run.json"), reported("run.json", "bytes"));
    assert_true(reported("run.json", "seconds") > 0 && reported("run.json", "setup_seconds") > 0);

    /* Over a very long link the rounds are all that counts, and those of two runs hardly overlap.
     */
    succeeds("trefoil cost m.onnx --input x.npy --batch 20 --latency 1000 --in-flight 1 --report "
             "far.json");
    double seconds_a_round =
        reported("far.json", "estimated_seconds") / reported("run.json", "rounds");
    assert_true(seconds_a_round > 0.85 && seconds_a_round < 1.01);
}

static void a_tensor_can_be_made_public(void **state) {
    (void)state;
    put_job(4);
    assert_contains(succeeds("trefoil cost m.onnx@2")->out, "40 values in 3 tensors");
    const char *told = succeeds("trefoil cost m.onnx --public v --output y.npy@2")->out;
    assert_contains(told, "25 values in 2 tensors");
    assert_contains(told, "public  v ");
    assert_contains(told, "revealed to party 2");
    succeeds(INFER " --public v");
    check_result("out/y.npy", 4);
    fails(2, "nothing", INFER " --public nothing");
}

static void strip_leaves_no_weight(void **state) {
    (void)state;
    put_network("a.onnx", "N", 1);
    put_network("b.onnx", "N", 2);
    succeeds("trefoil strip a.onnx out/a.onnx");
    succeeds("trefoil strip b.onnx out/b.onnx");
    succeeds("cmp out/a.onnx out/b.onnx");
    fails(2, "destroy its weights", "trefoil strip a.onnx ./a.onnx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(every_mode_gives_the_result),
        command_test(a_seed_repeats_a_simulation),
        command_test(three_parties_need_only_their_own_files),
        command_test(anything_can_be_public_or_go_to_several),
        command_test(only_the_outputs_asked_for_are_revealed),
        command_test(argmax_reveals_only_the_class),
        command_test(integer_inputs_index_a_table),
        command_test(owners_join_their_rows),
        command_test(owners_join_named_columns),
        command_test(rows_of_a_table_take_the_inputs_shape),
        command_test(data_streams_in_batches),
        command_test(batches_in_flight_change_the_rounds_and_no_bit),
        command_test(the_default_batch_bounds_memory),
        command_test(a_model_that_combines_rows_is_never_cut),
        command_test(rows_that_look_each_other_up_are_not_cut),
        command_test(cost_equals_what_the_channels_count),
        command_test(a_tensor_can_be_made_public),
        command_test(strip_leaves_no_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

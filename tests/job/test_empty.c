/* Jobs whose inputs or outputs have no elements. */
#include "cli/samples.h"
#include "onnx/sketch.h"

#define INFER "trefoil infer model.onnx --input past=past.npy@2 --input x=x.npy "

static const double X[] = {1, 2, 3, 4, 5, 6};

static void a_first_step_runs_in_every_mode(void **state) {
    (void)state;
    sketch("input past f32 p,2; input x f32 n,2; y = Concat past x axis=0; init w f32 2 = 1; r = "
           "Mul past w;"
           "output y; output r");
    put_npy("past.npy", "0,2", X);
    put_npy("x.npy", "3,2", X);
    const char *modes[] = {"plain", "sim", "local"};
    for (int i = 0; i < 3; i++) {
        succeeds(INFER "--output y=y%d.npy --output r=r%d.npy --mode %s", i, i, modes[i]);
        assert_close(get_npy(text_of("y%d.npy", i), "3,2"), X, 6);
        assert_non_null(get_npy(text_of("r%d.npy", i), "0,2"));
    }
    succeeds(INFER "--output r=r.csv --mode sim");
    assert_string_equal(get_file("r.csv", NULL), "\"r_0\",\"r_1\"\n");
    succeeds("trefoil cost model.onnx --shape past=0x2 --shape x=3x2");
    succeeds("trefoil check model.onnx --input past=past.npy --input x=x.npy");
    fails(2, "--argmax", INFER "--output r=r.npy --argmax --mode plain");
    fails(2, "cannot be joined", INFER "--input past=x.npy --output y=y.npy --mode plain");
    fails(2, "in training",
          "trefoil train model.onnx --input past=past.npy --input x=x.npy --labels x.npy "
          "--prediction y --loss mse --lr 1 --save new.onnx --mode plain");
}

static void rows_are_cut_unless_an_output_is_empty(void **state) {
    (void)state;
    sketch("input past f32 n,p; input x f32 n,2; y = Concat past x axis=1; r = Relu past;"
           "output y; output r");
    put_npy("past.npy", "3,0", X);
    put_npy("x.npy", "3,2", X);
    succeeds(INFER "--output y=y.npy --batch 2 --mode sim --report report.json");
    assert_int_equal(reported("report.json", "batches"), 2);
    assert_close(get_npy("y.npy", "3,2"), X, 6);
    fails(2, "in its output 'r'", INFER "--output r=r.npy --batch 2 --mode plain");
}

static void a_csv_file_is_never_a_huge_header_alone(void **state) {
    (void)state;
    sketch("input x f32 n,m; y = Relu x; output y");
    put_npy("x.npy", "0,500000000", X);
    fails(2, "use .npy", "trefoil infer model.onnx --input x.npy --output y.csv --mode plain");
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(a_first_step_runs_in_every_mode),
                                       command_test(rows_are_cut_unless_an_output_is_empty),
                                       command_test(a_csv_file_is_never_a_huge_header_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Raw tables into a model: columns by name, gaps and text. */
#include <math.h>
#include <string.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

#define TABLES SOURCE_DIR "/tests/job/tables/"
#define INFER "trefoil infer model.onnx --output y.npy --quiet --mode sim "
#define PLAIN INFER "--mode plain "

static void assert_as_onnxruntime(const char *name, const char *model, const char *mode) {
    succeeds("trefoil infer %s --input " TABLES "table.csv --output probabilities=p.npy --mode %s",
             model, mode);
    const double *right = get_npy(text_of(TABLES "%s.npy", name), "16,2");
    assert_close(get_npy("p.npy", "16,2"), right, 32);
}

static void pipelines_give_what_onnxruntime_gives(void **state) {
    (void)state;
    for (const char *const *name = (const char *[]){"one_hot", "filled_text", "labels", NULL};
         *name; name++)
        assert_as_onnxruntime(*name, text_of(TABLES "%s.onnx", *name), "sim");
    succeeds("sed '1s/.*/\\U&/' " TABLES "table.csv >capitals.csv");
    succeeds("trefoil check " TABLES "filled_text.onnx --input capitals.csv");
}

static void fills_and_means_stay_secret(void **state) {
    (void)state;
    const char *listed = succeeds("trefoil cost " TABLES "labels.onnx --report -")->out;
    assert_contains(strstr(listed, "\"weights\""), ".imputed_value_floats");
    assert_contains(strstr(listed, "\"weights\""), ".values_floats");
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil strip " TABLES "labels.onnx stripped.onnx");
    run_three("infer --input " TABLES "table.csv --output probabilities=q.npy",
              TABLES "labels.onnx", "stripped.onnx");
    assert_close(get_npy("q.npy", "16,2"), get_npy(TABLES "labels.npy", "16,2"), 32);
    succeeds("trefoil share " TABLES "labels.onnx m.shares --cluster keys/cluster.ini");
    assert_as_onnxruntime("labels", "m.shares --keys keys", "local");
}

/* y = [a, or 5 for a gap; whether a is a gap; b; whether c is "u"; whether it is "NA"] */
static void put_model(int zeros) {
    sketch(text_of("input a f32 n,1; input b i64 n,1; input c string n,1; input unused f32 n,1;"
                   "f = ml:Imputer a imputed_value_floats=5., replaced_value_float=+nan.;"
                   "g = IsNaN a; h = Cast g to=1; r = Cast b to=1;"
                   "e = ml:OneHotEncoder c cats_strings=u,NA zeros=%d; o = Flatten e;"
                   "y = Concat f h r o axis=1; output y",
                   zeros));
}

static void assert_y(void) {
    const double right[] = {1.5, 0, 2, 1, 0, 5, 1, 3, 0, 1, 5, 1, 0, 1, 0};
    assert_close(get_npy("y.npy", "3,5"), right, 15);
}

static void tables_are_joined_by_rows_or_columns(void **state) {
    (void)state;
    put_model(0);
    put_text("top.csv", "C,remark,a,b\nu,12kg,1.5,2\n");
    put_text("rest.csv", ";b;a;c\n0;3;;NA\n1;0;NA;u\n");
    assert_string_equal(succeeds(INFER "--input top.csv@0 --input rest.csv@2 --batch 2")->err, "");
    assert_y();
    put_text("left.csv", "id,c,a\nx,u,1.5\ny,NA,\nz,u,?\n");
    put_text("right.csv", "b,id\n2,x\n3,y\n0,z\n");
#define SIDES INFER "--join columns --input left.csv@0 --id id --input right.csv@2 --id id "
    succeeds(SIDES);
    assert_y();
    put_npy("b.npy", "3", (double[]){2, 3, 0});
    succeeds(INFER "--input left.csv --input b=b.npy@2");
    assert_y();

    fails(2, "left.csv has no column named 'b'", PLAIN "--input left.csv");
    fails(2, "give --join columns", PLAIN "--input left.csv --input right.csv");
    fails(2, "none of the tables has a column named 'a'",
          PLAIN "--join columns --input left.csv --except a --input right.csv");
    put_text("right.csv", "b,id\n2,x\n3,z\n0,y\n");
    fails(2, "do not have the same ids", SIDES);
    put_text("right.csv", "b,id,a\n2,x,1\n3,y,1\n0,z,1\n");
    fails(2, "both have the column 'a'", SIDES);
    put_text("right.csv", "b,id\n2,x\n3,y\n");
    fails(2, "left.csv has 3 rows and right.csv has 2", SIDES);
}

static void cells_that_the_model_cannot_take_are_named(void **state) {
    (void)state;
    put_model(0);
    const char *const cases[][2] = {
        {"1,,u", "t.csv: row 4, column 'b' (B) is a gap"},
        {"1,2.5,u", "row 4, column 'b' (B) is not a whole number"},
        {"1e9,2,u", "row 4, column 'a' (A) is out of range"},
        {"$5,2,u", "row 4, column 'a' (A) is neither a finite number nor a gap"},
        {"1,2,secret", "row 4, column 'c' (C) is a category that the model has not seen"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_text("t.csv", text_of("a,b,c\n,1,u\n\n%s\n", cases[i][0]));
        ends(start(INFER "--input t.csv"), 2, cases[i][1]);
    }
    put_model(1);
    const process *job = ends(start(INFER "--input t.csv"), 0, "column 'c' has categories that");
    assert_null(strstr(job->err, "secret"));
    assert_close(get_npy("y.npy", "2,5"), (double[]){5, 1, 1, 1, 0, 1, 0, 2, 0, 0}, 10);
    put_text("t.csv", "a,b,c,a\n1,2,u,3\n");
    fails(2, "two columns that could be the model's 'a'", PLAIN "--input t.csv");
}

/* NA is a category in one column and a gap in the other. */
static void a_gap_in_text_is_the_empty_category(void **state) {
    (void)state;
    sketch("input c string n; input d string n; e = ml:OneHotEncoder c cats_strings=NA,';"
           "f = ml:OneHotEncoder d cats_strings=u,'; y = Concat e f axis=1; output y");
    put_text("t.csv", "c,d\nNA,NA\n,u\n");
    assert_string_equal(succeeds(INFER "--input t.csv")->err, "");
    assert_close(get_npy("y.npy", "2,4"), (double[]){1, 0, 0, 1, 0, 1, 1, 0}, 8);
}

/* Its first column may have gaps, and its second may not. */
static void a_wide_input_has_gaps_where_they_are_filled(void **state) {
    (void)state;
    sketch("input x f32 n,2; init i i64 1 = 0; init j i64 1 = 1; init w f32 1 = 7;"
           "a = Gather x i axis=1; b = Gather x j axis=1; g = IsNaN a; f = Where g w a;"
           "y = Add f b; output y");
    put_text("a.csv", "p,q\n,1\n2,3\n");
    put_text("b.csv", "q,p\n4,NA\n");
    succeeds(INFER "--input a.csv@0 --input b.csv@2");
    assert_close(get_npy("y.npy", "3,1"), (double[]){8, 5, 11}, 3);
    put_text("b.csv", "q,p\n,4\n");
    fails(2, "b.csv: row 2, column 'q' (A) is a gap", PLAIN "--input a.csv@0 --input b.csv@2");
    put_npy("x.npy", "1,2", (double[]){1, NAN});
    fails(2, "x.npy: row 0, column 1 is a gap", PLAIN "--input x.npy");
}

static void a_models_only_column_is_found_too(void **state) {
    (void)state;
    sketch("input a i64 n,1; y = ml:Imputer a imputed_value_int64s=7, replaced_value_int64=-1;"
           "output y");
    for (const char *const *text = (const char *[]){"b,a\nx,-1\ny,2\n", "b\n-1\n2\n", NULL}; *text;
         text++) {
        put_text("t.csv", *text);
        succeeds(INFER "--input t.csv");
        assert_close(get_npy("y.npy", "2,1"), (double[]){7, 2}, 2);
    }
    assert_contains(strstr(succeeds("trefoil cost model.onnx --report -")->out, "\"weights\""),
                    "y.imputed_value_int64s");
}

static void text_is_refused_where_no_party_has_it(void **state) {
    (void)state;
    put_model(1);
    put_text("t.csv", "a,b,c\n1,2,u\n");
    succeeds("trefoil keygen --local keys");
    put_npy("c.npy", "1,1", (double[]){1});
    succeeds("trefoil share c.npy c.shares --kind integer --cluster keys/cluster.ini");
    fails(2, "'c' takes text",
          "trefoil infer model.onnx --output y.npy --keys keys --input t.csv --input c=c.shares");
    fails(2, "the input 'c' is text",
          "trefoil serve model.onnx --keys keys --clients out --metrics off");
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(pipelines_give_what_onnxruntime_gives),
                                       command_test(fills_and_means_stay_secret),
                                       command_test(tables_are_joined_by_rows_or_columns),
                                       command_test(cells_that_the_model_cannot_take_are_named),
                                       command_test(a_gap_in_text_is_the_empty_category),
                                       command_test(a_wide_input_has_gaps_where_they_are_filled),
                                       command_test(a_models_only_column_is_found_too),
                                       command_test(text_is_refused_where_no_party_has_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

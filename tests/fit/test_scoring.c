/* The files and options that went into `fit` also go into `infer` and `evaluate`, and messy columns
 * get a word. */
#include <math.h>
#include <string.h>

#include "cli/samples.h"
#include "fit/people.h"
#include "support/parties.h"

#define PLAIN " --mode plain"
#define FIT "trefoil fit linear --save m.onnx" PLAIN

/* In each table here, the target is 1 + 2x + 3z or, if there is no z, 1 + 2x. */
static void check_scores(const char *inputs, const char *target, const double right[5]) {
    succeeds(FIT " %s --target %s", inputs, target);
    succeeds("trefoil infer m.onnx %s --output p.npy --mode sim", inputs);
    test_within("means", get_npy("p.npy", "5,1"), right, 5, 1e-3, 0);
    succeeds("trefoil evaluate m.onnx %s --target %s --output e.json" PLAIN, inputs, target);
    assert_true(reported("e.json", "rmse") < 1e-3);
}

static const double OF_X[] = {3, 5, 7, 9, 13}, OF_X_AND_Z[] = {6, 5, 13, 12, 13};

#define SIDE_BY_SIDE "--join columns --input a.csv@0 --id id --input b.csv@1 --id id"

static void a_file_may_have_the_target_alone(void **state) {
    (void)state;
    static const char *const features[] = {"id,x\na,1\nb,2\nc,3\nd,4\ne,6\n",
                                           "id,x,z\na,1,1\nb,2,0\nc,3,2\nd,4,1\ne,6,0\n"};
    for (int i = 0; i < 2; i++) {
        const double *y = i ? OF_X_AND_Z : OF_X;
        put_text("a.csv", features[i]);
        put_text("b.csv",
                 text_of("id,y\na,%g\nb,%g\nc,%g\nd,%g\ne,%g\n", y[0], y[1], y[2], y[3], y[4]));
        check_scores(SIDE_BY_SIDE, "y", y);
    }
    put_text("b.csv", "id,y\nb,1\na,2\nc,3\nd,4\ne,5\n");
    fails(2, "do not have the same ids",
          "trefoil infer m.onnx " SIDE_BY_SIDE " --output p.npy --mode sim");
    put_text("b.csv", "id,y\na,1\n");
    fails(2, "a.csv has 5 rows and b.csv has 1",
          "trefoil infer m.onnx " SIDE_BY_SIDE " --output p.npy" PLAIN);
}

static void columns_without_names_go_by_their_place_in_the_file(void **state) {
    (void)state;
    put_npy("a.npy", "5,3", (double[]){1, 6, 1, 2, 5, 0, 3, 13, 2, 4, 12, 1, 6, 13, 0});
    check_scores("--input a.npy", "2", OF_X_AND_Z);
    put_npy("a.npy", "5,2", (double[]){3, 1, 5, 2, 7, 3, 9, 4, 13, 6});
    check_scores("--input a.npy", "1", OF_X);
    put_text("a.csv", "1,6,1\n2,5,0\n3,13,2\n4,12,1\n6,13,0\n");
    check_scores("--input a.csv", "2", OF_X_AND_Z);
    put_text("a.csv", "a,1,6,1\nb,2,5,0\nc,3,13,2\nd,4,12,1\ne,6,13,0\n");
    check_scores("--input a.csv --header no --id 1", "3", OF_X_AND_Z);
}

static void row_numbers_are_left_out_and_codes_are_text(void **state) {
    (void)state;
    put_text("a.csv", ",x,z,y\n0,1,01,6\n1,2,00,5\n2,3,02,13\n3,4,01,12\n4,6,00,13\n");
    check_scores("--input a.csv --text z", "y", OF_X_AND_Z);
    const process *job = succeeds(FIT " --input a.csv --target y");
    assert_contains(job->err, "has no name for its first column, which is left out");
}

static void a_lone_column_of_another_name_gets_a_warning(void **state) {
    (void)state;
    put_text("a.csv", "x,y\n1,3\n2,5\n3,8\n");
    succeeds(FIT " --input a.csv --target y");
    put_text("a.csv", "z,y\n1,3\n2,5\n3,8\n");
    assert_contains(succeeds("trefoil evaluate m.onnx --input a.csv --target y" PLAIN)->err,
                    "its only column, 'z', is taken for the model's 'x'");
}

static void owners_are_warned_of_ids_and_of_sizes(void **state) {
    (void)state;
    succeeds("seq 30 | awk 'BEGIN { print \"n,turnover,fine,y\" } "
             "{ print $1 \",\" $1 %% 7 \"e12,\" $1 %% 4 \"e6,\" $1 %% 5 \"e8\" }' >a.csv");
    const process *job = succeeds(FIT " --input a.csv --target y");
    assert_contains(job->err, "'n' goes up by one");
    assert_contains(job->err, "'turnover' passes 2^40");
    assert_contains(job->err, "'y' passes 16777216");
    assert_null(strstr(job->err, "'fine'"));
    succeeds(FIT " --input a.csv --except y --target fine");
    fails(2, "column 'turnover' (B) is out of range",
          "trefoil infer m.onnx --input a.csv --output p.npy" PLAIN);
    put_text("a.csv", "x,y\n1,3e-6\n2,5e-6\n3,8e-6\n");
    assert_contains(succeeds(FIT " --input a.csv --target y")->err, "'y' is so small");
}

static void two_spellings_of_a_category_get_a_note(void **state) {
    (void)state;
    const char *describe = "trefoil describe --input a.csv@0 --input b.csv@1" PLAIN;
    put_text("a.csv", "x,owns,site\n1,yes,north\n2,no,north\n");
    put_text("b.csv", "x,owns,site\n1,Yes,south\n2,no,south\n");
    assert_contains(succeeds("%s", describe)->err, "'owns' has both 'Yes' and 'yes'");
    put_text("b.csv", "x,owns,site\n1,yes,far east\n2,no,far\u00a0east\n");
    assert_contains(succeeds("%s", describe)->err, "'site' has both");
    put_text("b.csv", "x,owns,site\n1,Y,south\n2,N,south\n");
    const process *job = succeeds("%s", describe);
    assert_contains(job->err, "b.csv has none of the categories of 'owns'");
    assert_null(strstr(job->err, "'site'"));
}

static void a_column_cannot_be_named_as_a_part_of_the_model(void **state) {
    (void)state;
    static const char *const taken[] = {"#terms", "#centres", "#scaled.scale"};
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        put_text("a.csv", text_of("%s,y\n1,3\n2,5\n3,8\n", taken[i]));
        fails(2, text_of("rename the column '%s'", taken[i]), FIT " --input a.csv --target y");
    }
    put_text("a.csv", "#trees,y\n1,3\n2,5\n3,8\n");
    fails(2, "rename the column '#trees'",
          "trefoil fit boosted --save m.onnx --input a.csv --target y" PLAIN);
    put_text("a.csv", "#trees,mean.size,y\n1,1,6\n2,0,5\n3,2,13\n4,1,12\n6,0,13\n");
    check_scores("--input a.csv", "y", OF_X_AND_Z);
}

/* One stump at full rate and with no penalty gives each side its mean. */
static void shared_trees_keep_the_scale_of_their_target(void **state) {
    (void)state;
    put_text("a.csv", "x,y\n1,1000\n1,1000\n2,9000\n2,9000\n2,9000\n");
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil fit boosted --input a.csv --target y --trees 1 --depth 1 --learning-rate 1 "
             "--task regress --lambda 1e-6 --save m.shares --keys keys");
    succeeds("trefoil infer m.shares --input a.csv --output p.npy --keys keys");
    test_within("means", get_npy("p.npy", "5,1"), (double[]){1000, 1000, 9000, 9000, 9000}, 5, 5,
                0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_file_may_have_the_target_alone),
        command_test(columns_without_names_go_by_their_place_in_the_file),
        command_test(row_numbers_are_left_out_and_codes_are_text),
        command_test(a_lone_column_of_another_name_gets_a_warning),
        command_test(owners_are_warned_of_ids_and_of_sizes),
        command_test(two_spellings_of_a_category_get_a_note),
        command_test(a_column_cannot_be_named_as_a_part_of_the_model),
        command_test(shared_trees_keep_the_scale_of_their_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

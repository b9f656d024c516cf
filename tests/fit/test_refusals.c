/* Tables and options that `fit` refuses, each with a message that names the cause. */
#include <string.h>

#include "fit/people.h"

#define FIT "trefoil fit %s --target y --save out/m.onnx --mode sim "
#define TWO FIT "--input a.csv@0 --input b.csv@1 "

static void a_column_of_ids_is_refused_before_it_is_told(void **state) {
    (void)state;
    put_people("a.csv", draw_people(LOGISTIC, 1), "iYy", 0, PEOPLE);
    const process *job = fails(2, "a.csv: column 'id' has too many different texts",
                               FIT "--input a.csv", "logistic");
    assert_null(strstr(job->err, "person"));
    succeeds("seq 900 | awk 'BEGIN { print \"town,y\" } { print \"t\" $1 %% 257 \",\" $1 %% 2 }' "
             ">a.csv");
    fails(2, "column 'town' has more than 256", FIT "--input a.csv", "logistic");
}

static void a_target_must_suit_its_method(void **state) {
    (void)state;
    put_text("a.csv", "x,y\n1,yes\n2,yes\n");
    put_text("b.csv", "x,y\n3,yes\n4,yes\n");
    fails(2, "the target 'y' has one class only", TWO, "logistic");
    fails(2, "the target 'y' is text", TWO, "linear");
    put_text("b.csv", "x,y\n3,no\n4,maybe\n");
    fails(2, "the target 'y' has more than two classes", TWO, "logistic");
    put_text("b.csv", "x,y\n3,no\n4,yes\n");
    fails(2, "the classes of 'y' are 'no' and 'yes'", TWO "--positive Yes", "logistic");
    put_text("a.csv", "x,y\n1,0\n2,1\n");
    put_text("b.csv", "x,y\n3,1\n4,2\n");
    fails(2, "the target 'y' has more than two classes", TWO, "logistic");
    fails(2, "a.csv: row 1 of the data, column 'y' must be above 0", TWO, "gamma");
    put_text("b.csv", "x,y\n3,1\n4,-2\n");
    fails(2, "b.csv: row 2 of the data, column 'y' must be 0 or more", TWO, "poisson");
    put_text("b.csv", "x,y\n3,1\n4,\n");
    fails(2, "b.csv: row 2 of the data, column 'y' must be filled in", TWO, "linear");
    put_text("a.csv", "x,Y\n1,0\n2,1\n");
    fails(2, "no table has a column 'y', but there is 'Y'", FIT "--input a.csv", "linear");
}

static void tables_must_fit_together(void **state) {
    (void)state;
    put_text("a.csv", "x,y\n1,5\n2,7\n");
    put_text("b.csv", "x,z,y\n1,2,3\n");
    fails(2, "b.csv has a column 'z' and a.csv has none", TWO, "linear");
    fails(2, "a.csv has 2 rows and b.csv has 1", TWO "--join columns", "linear");
    put_text("b.csv", "y\n1\n2\n");
    fails(2, "a.csv has a column 'x' and b.csv has none", TWO, "linear");
    fails(2, "b.csv has a column 'y' that is there already", TWO "--join columns", "linear");
    put_text("b.csv", "x,y\nlow,1\nhigh,2\n");
    fails(2, "column 'x' is text in b.csv and numbers in a.csv", TWO, "linear");
    put_text("b.csv", "x,y\n1e17,1\n");
    fails(2, "b.csv: row 1 of the data, column 'x' is above 1e+16", TWO, "linear");
    fails(2, "2 rows cannot determine 2 terms", FIT "--input a.csv", "linear");

    put_text("a.csv", "id,x\np,1\nq,2\nr,4\n");
    put_text("b.csv", "id,y\np,1\nr,2\nq,3\n");
    fails(2, "do not have the same ids",
          FIT "--join columns --input a.csv@0 --id id --input b.csv --id id", "linear");
}

static void options_must_suit_the_method_and_the_table(void **state) {
    (void)state;
    put_text("a.csv", "x,w,kind,y\n1,1,a,5\n2,-1,b,7\n3,200,a,2\n");
    static const char *const cases[][3] = {
        {"linear", "--trees 5", "are for `fit boosted`"},
        {"boosted", "--ridge 1", "are for regressions"},
        {"gamma", "--power 1.5", "--power is for `fit tweedie`"},
        {"tweedie", "--power 2", "lies between 1 and 2"},
        {"logistic", "--exposure w", "--exposure is for poisson"},
        {"linear", "--holdout 1", "--holdout is a fraction"},
        {"linear", "--holdout 0.01", "leaves none of the 3 rows"},
        {"linear", "--precision 20", "takes no --precision"},
        {"boosted", "--no-guard", "--no-guard does not go with fit"},
        {"linear", "--ridge 1 --steps 101", "--steps is from 2 to 100"},
        {"linear", "--output fit.csv", "is a .json file"},
        {"linear", "--save a.csv", "would overwrite an input"},
        {"linear", "--sample-weight w --ridge 1", "row 2 of the data, column 'w' must be a weight"},
        {"linear", "--sample-weight kind", "'kind' must be numbers"},
        {"poisson", "--offset w --except kind", "row 3 of the data, column 'w' must be an offset"},
        {"poisson", "--exposure w --except kind", "must be an exposure above 0"},
        {"forest", "", "the method"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        fails(2, cases[i][2], FIT "--input a.csv %s", cases[i][0], cases[i][1]);
    put_text("b.csv", "x,w,y\n1,0,5\n2,0,7\n3,0,2\n");
    fails(2, "b.csv: all weights in 'w' are 0", FIT "--input b.csv --sample-weight w", "linear");
    put_text("b.csv", "#rooms,#score,y\n1,0,5\n2,3,7\n3,0,2\n4,1,1\n");
    fails(2, "rename the column '#score'", FIT "--input b.csv", "linear");
    fails(2, "the model would be lost", "trefoil fit linear --target y --input a.csv");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_column_of_ids_is_refused_before_it_is_told),
        command_test(a_target_must_suit_its_method),
        command_test(tables_must_fit_together),
        command_test(options_must_suit_the_method_and_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

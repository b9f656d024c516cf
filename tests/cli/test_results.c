/* What a recipient makes of its results, and an owner of its input, must not show in the job. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/samples.h"
#include "trefoil/trefoil.h"

enum { ROWS = 8 };

#define INFER "trefoil infer m.onnx --input x.npy --batch 1 "
#define TRAIN                                                                                      \
    "trefoil train m.onnx --input x.npy --labels t.npy --loss mse --lr 1e-7 --batch 1 "            \
    "--no-shuffle --prediction y --losses out/losses.csv@1 "
#define NO_RESULT "is not a result"

/* y = x w, and z = relu(x). Every row of x is 120, except that row 3 is `odd_one`. */
static void put_product(double w, double odd_one) {
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_weight("w", "1,1", &w);
    onnx_node("Relu", "x", "z");
    onnx_node("MatMul", "x w", "y");
    onnx_output("z", ONNX_FLOAT, "N,1");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    put_npy("x.npy", "8,1", (double[ROWS]){120, 120, 120, odd_one, 120, 120, 120, 120});
    if (access("keys", F_OK))
        succeeds("trefoil keygen --local keys");
}

/* With this weight, y leaves its range if x is above 150. Without the guard, whose alarm would go
 * to all recipients, only the reader of y notices. */
#define PROBE (0x1p24 / 150)

/* Party 1 ends as stated, and the others succeed. Party 0 reports to r.json. */
static void run_parties(const char *job, int status, const char *words) {
    process *zero = start_party(0, "%s --report r.json", job), *two = start_party(2, "%s", job);
    ends(start_party(1, "%s", job), status, words);
    ends(zero, 0, NULL);
    ends(two, 0, NULL);
}

static void the_others_see_the_same_job_whatever_the_result(void **state) {
    (void)state;
    const char *job = INFER "--in-flight 2 --no-guard --output y=out/y.csv --output z=out/z.npy "
                            "--output z=z.npy@2";
    put_product(PROBE, 120);
    run_parties(job, 0, NULL);
    double bytes = reported("r.json", "bytes"), rounds = reported("r.json", "rounds");
    succeeds("rm out/y.csv out/z.npy z.npy r.json");

    put_product(PROBE, 190);
    run_parties(job, 2, "'y' " NO_RESULT);
    assert_int_equal(count_files("out"), 0);
    assert_true(reported("r.json", "bytes") == bytes && reported("r.json", "rounds") == rounds);
    assert_close(get_npy("z.npy", "8,1") + 2, (double[]){120, 190, 120}, 3);
}

static void a_sharing_is_whole_though_a_recipient_fails(void **state) {
    (void)state;
    put_product(PROBE, 190);
    run_parties(INFER "--no-guard --output y=out/y.npy --output z=z.shares", 2, NO_RESULT);
    assert_int_equal(count_files("out"), 0);
    succeeds("trefoil reveal z.shares z.npy --key keys/party1.key --key keys/party2.key");
    assert_close(get_npy("z.npy", "8,1") + 2, (double[]){120, 190, 120}, 3);
}

/* Party 2 still has much text to write when party 1 fails. */
static void on_one_host_the_command_fails_and_the_others_write(void **state) {
    (void)state;
    enum { MANY = 300000 };
    put_product(PROBE, 190);
    double *x = keep(calloc(MANY, sizeof *x));
    fill_random(x, MANY, 1);
    x[3] = 190;
    put_npy("x.npy", text_of("%d,1", MANY), x);
    static const char *const modes[] = {"local", "sim"};
    for (int i = 0; i < 2; i++) {
        fails(2, NO_RESULT,
              "trefoil infer m.onnx --input x.npy --output y=out/y.npy --output z=%s.csv@2 "
              "--no-guard --report out/r.json --mode %s",
              modes[i], modes[i]);
        assert_int_equal(count_files("out"), 0);
        assert_int_equal(strtol(succeeds("wc -l %s.csv", modes[i])->out, NULL, 10), MANY + 1);
    }
}

/* Party 2 stands for one that needs longer for its files than a failed job is given to end. */
static void run_local_lets_a_finished_job_write(void **state) {
    (void)state;
    ends(start("run-local sh -c 'case $TREFOIL_PARTY in 1) exit 2;; 2) sleep 4; touch out/z;; "
               "esac'"),
         2, NULL);
    assert_int_equal(count_files("out"), 1);
}

/* The first limit holds the numbers, but not their text. The second holds neither. */
static void a_file_that_does_not_fit_is_the_recipients_trouble_alone(void **state) {
    (void)state;
    put_job(3000);
    succeeds("trefoil keygen --local keys");
    const char *job = "trefoil infer m.onnx --input x.npy --batch 100 --output out/y.csv";
    for (int limit = 50000; limit >= 5000; limit /= 10) {
        process *zero = start_party(0, "%s", job), *two = start_party(2, "%s", job);
        ends(start_party(1, "prlimit --fsize=%d %s", limit, job), 1, "cannot write out/y.csv");
        ends(zero, 0, NULL);
        ends(two, 0, NULL);
        assert_int_equal(count_files("out"), 0);
    }
}

static void put_regression(double target_of_row_3) {
    put_product(1, 0);
    put_npy("x.npy", "8,1", (double[ROWS]){1, 1, 1, 1, 1, 1, 1, 1});
    put_npy("t.npy", "8,1", (double[ROWS]){[3] = target_of_row_3});
}

static void a_squared_loss_may_pass_the_ordinary_range(void **state) {
    (void)state;
    put_regression(5000);
    run_parties(TRAIN "--save out/trained.onnx@1", 0, NULL);
    assert_contains(get_file("out/losses.csv", NULL), "24990001");
}

/* The loss of row 3 is 1e14. */
static void a_loss_out_of_range_stops_no_training(void **state) {
    (void)state;
    put_regression(1e7);
    run_parties(TRAIN "--save out/trained.onnx@1", 2, "'loss' " NO_RESULT);
    assert_int_equal(reported("r.json", "steps"), ROWS);

    /* Without the guard, only the recipient of the losses can notice. */
    fails(2, NO_RESULT, TRAIN "--quiet --save local.onnx@2 --no-guard");
    assert_int_equal(access("local.onnx", F_OK), 0);

    assert_int_equal(count_files("out"), 0);

    process *shown = ends(start(TRAIN "--save sim.onnx --mode sim"), 2, "step 8 of 8");
    assert_null(strstr(shown->err, ", loss"));
}

static void only_its_owner_is_warned_of_data_that_is_too_small(void **state) {
    (void)state;
    put_product(1000, 0);
    put_npy("x.npy", "8,1", (double[ROWS]){1, 1, 1, 3e-11, 4e-11, 1, 1, 1});
    const char *job = INFER "--output y=out/y.csv@2";
    process *zero = start_party(0, "%s", job), *two = start_party(2, "%s", job);
    process *one = ends(start_party(1, "%s", job), 0, "Warning: x.npy: its values are so small");
    assert_null(strstr(strstr(one->err, "Warning") + 1, "Warning"));
    assert_null(strstr(ends(zero, 0, NULL)->err, "Warning"));
    assert_null(strstr(ends(two, 0, NULL)->err, "Warning"));
}

static void sharings_keep_small_weights_and_small_data(void **state) {
    (void)state;
    put_product(1.5e-6, 2e6);
    succeeds("trefoil share m.onnx w.shares --cluster keys/cluster.ini");
    succeeds("trefoil infer w.shares --input x.npy --output y=y.npy --keys keys");
    assert_close(get_npy("y.npy", "8,1") + 3, (double[]){3}, 1);

    put_product(1e6, 0);
    put_npy("x.npy", "2,1", (double[]){1.5e-6, 3e-5});
    succeeds("trefoil share x.npy x.shares --cluster keys/cluster.ini");
    succeeds("trefoil infer m.onnx --input x.shares --output y=y.npy --keys keys");
    assert_close(get_npy("y.npy", "2,1"), (double[]){1.5, 30}, 2);
}

/* The owner alone, with no peer there, shows that no batch has run. */
static void a_late_integer_out_of_range_is_refused_before_the_job(void **state) {
    (void)state;
    put_product(1, 0x1p24 + 1);
    onnx_input("x", ONNX_INT64, "N,1");
    onnx_node_with("Cast", "x", "y", "to", ONNX_FLOAT);
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    ends(start_party(1, INFER "--output out/y.npy --timeout 5"), 2,
         "x.npy: the value at [3,0] is out of range");
}

/* Row 3 is outside the table. Party 0 would have stored a checkpoint after each earlier step. */
static void a_late_index_out_of_bounds_is_refused_before_any_run(void **state) {
    (void)state;
    put_product(1, 190);
    double table[150] = {0};
    onnx_input("x", ONNX_INT64, "N,1");
    onnx_weight("table", "150", table);
    onnx_node("Gather", "table x", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    put_npy("t.npy", "8,1", table);
    const char *jobs[] = {INFER "--output out/y.npy@2",
                          TRAIN "--save out/t.onnx --checkpoint state --checkpoint-every 1"};
    for (int i = 0; i < 2; i++) {
        process *zero = start_party(0, "%s", jobs[i]), *two = start_party(2, "%s", jobs[i]);
        assert_contains(ends(start_party(1, "%s", jobs[i]), 2, "batch 3: ")->err, "index number 0");
        ends(zero, 3, "party 1");
        ends(two, 3, "party 1");
    }
    assert_int_equal(count_files("out") + count_files("state"), 0);
}

enum { WIDTH = 2000 };

typedef struct reading {
    trf_status status;
    double values[WIDTH];
} reading;

/* Party 1 reads x times the probe twice, with 190 and then with 0.5 in the middle of x. */
static trf_status read_twice(trf_party *party, void *user) {
    reading *readings = user;
    bool owner = trf_party_is(party, TRF_PARTY(1));
    double w = PROBE, x[WIDTH];
    trf_graph *g = trf_graph_new();
    trf_output(trf_mul(trf_input(g, "x", TRF_SHAPE(WIDTH), TRF_PARTY(1)),
                       trf_weight(g, "w", TRF_SHAPE(1), TRF_PARTY(0), TRF_F64, &w)),
               "y", TRF_PARTY(1));
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    trf_status status = TRF_OK;
    for (int run = 0; run < 2 && !status; run++) {
        for (int i = 0; i < WIDTH; i++)
            x[i] = i == WIDTH / 2 && run == 0 ? 190 : 0.5;
        status = owner ? trf_feed(plan, "x", TRF_F64, x, WIDTH) : TRF_OK;
        if (!status)
            status = trf_run(plan);
        if (!status && owner)
            readings[run].status = trf_read(plan, "y", TRF_F64, readings[run].values, WIDTH);
    }
    trf_plan_free(plan);
    return status;
}

static void a_failed_read_gives_zeros_and_the_party_goes_on(void **state) {
    (void)state;
    reading *readings = keep(calloc(2, sizeof *readings));
    fill_random(readings[0].values, WIDTH, 1);
    assert_int_equal(trf_simulate(NULL, read_twice, readings, NULL), TRF_OK);
    assert_int_equal(readings[0].status, TRF_ERROR_RANGE);
    assert_int_equal(readings[1].status, TRF_OK);
    for (int i = 0; i < WIDTH; i++) {
        assert_true(readings[0].values[i] == 0);
        assert_close(&readings[1].values[i], &(double){PROBE / 2}, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_others_see_the_same_job_whatever_the_result),
        command_test(a_sharing_is_whole_though_a_recipient_fails),
        command_test(on_one_host_the_command_fails_and_the_others_write),
        command_test(run_local_lets_a_finished_job_write),
        command_test(a_file_that_does_not_fit_is_the_recipients_trouble_alone),
        command_test(a_squared_loss_may_pass_the_ordinary_range),
        command_test(a_loss_out_of_range_stops_no_training),
        command_test(sharings_keep_small_weights_and_small_data),
        command_test(only_its_owner_is_warned_of_data_that_is_too_small),
        command_test(a_late_integer_out_of_range_is_refused_before_the_job),
        command_test(a_late_index_out_of_bounds_is_refused_before_any_run),
        command_test(a_failed_read_gives_zeros_and_the_party_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

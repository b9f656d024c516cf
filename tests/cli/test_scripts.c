/* The scripts, and the example that they start. Given an argument, this program is one party. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/samples.h"
#include "trefoil/trefoil.h"

#define SELF BUILD_DIR "/tests/cli_test_scripts"
#define FASHION SOURCE_DIR "/examples/fashion/"

/* Party 0 keeps the others waiting for twice their timeout, as a long computation would. */
static int be_a_slow_party(void) {
    trf_error error = {0};
    trf_party *party = trf_party_from_environment(TRF_OPTIONS(.timeout = 1.5), &error);
    if (!party)
        return 1;
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_input(graph, "x", TRF_SCALAR, TRF_PARTY(0));
    trf_output(trf_mul(x, x), "square", TRF_PARTY(1));
    trf_plan *plan = trf_compile(party, graph);
    double value = 3;
    bool failed = trf_setup(plan);
    if (!failed && trf_party_number(party) == 0)
        failed = sleep(3) || trf_feed(plan, "x", TRF_F64, &value, 1);
    failed = failed || trf_run(plan) || trf_party_finish(party);
    if (!failed && trf_party_number(party) == 1)
        failed = trf_read(plan, "square", TRF_F64, &value, 1) || printf("%.2f\n", value) < 0;
    (void)fputs(trf_party_error(party)->message, stderr);
    trf_plan_free(plan);
    trf_graph_free(graph);
    trf_party_free(party);
    return failed;
}

static void a_party_may_work_for_longer_than_the_timeout(void **state) {
    (void)state;
    assert_string_equal(succeeds("run-local '" SELF "' party")->out, "9.00\n");
}

static void run_local_starts_the_command(void **state) {
    (void)state;
    put_job(4);
    succeeds("env TMPDIR=out run-local trefoil infer m.onnx --input x.npy --output y.npy");
    check_result("y.npy", 4);
    assert_int_equal(count_files("out"), 0);
    ends(start("run-local trefoil infer m.onnx --input gone.npy --output y.npy"), 2, "gone.npy");
    fails(2, "usage", "run-party --cluster c --party 3 --key k true");
}

static void a_signal_to_run_local_leaves_nothing(void **state) {
    (void)state;
    static const int signals[] = {SIGINT, SIGTERM};
    for (int i = 0; i < 2; i++) {
        process *job = start("env TMPDIR=out run-local sh -c "
                             "'sleep 600 & touch $TREFOIL_PARTY.%d; wait'",
                             i);
        succeeds("sh -c 'until [ -e 0.$0 -a -e 1.$0 -a -e 2.$0 ]; do sleep 0.02; done' %d", i);
        assert_int_equal(kill(-job->pid, signals[i]), 0);
        ends(job, 128 + signals[i], NULL);
        assert_no_process_left();
        assert_int_equal(count_files("out"), 0);
    }
}

static void the_example_classifies_images(void **state) {
    (void)state;
    const char *example = "'" BUILD_DIR "/examples/private_inference' '" FASHION
                          "model.onnx' '" FASHION "images.npy'";
    const char *told = succeeds("run-local %s", example)->out;
    const char *label = get_file(FASHION "labels.csv", NULL) + strlen("label\n");
    int right = 0;
    for (int i = 0; i < 10; i++, label += 2)
        right += strstr(told, text_of("image %d is of class %c\n", i, *label)) != NULL;
    assert_true(right >= 9);
    assert_string_equal(succeeds("%s", example)->out, told);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        return be_a_slow_party();
    const struct CMUnitTest tests[] = {
        command_test(a_party_may_work_for_longer_than_the_timeout),
        command_test(run_local_starts_the_command),
        command_test(a_signal_to_run_local_leaves_nothing),
        command_test(the_example_classifies_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Workers that do not fit together, or are lost. With a timeout of an hour, a party that waited for
 * it would outlast the tests' patience. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/samples.h"
#include "workers/mpirun.h"

#define JOB "infer m.onnx --input x.npy --output out/y.npy --timeout 3600"

static void start_with(const int workers[3]) {
    for (int p = 0; p < 3; p++)
        start_workers(p, workers[p], "", "trefoil " JOB " --mpi");
}

static void unequal_counts_are_refused_at_once(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    start_with((int[]){2, 3, 2});
    all_end(3, "unequal numbers of workers: party 0 has 2, party 1 has 3 and party 2 has 2");
    assert_int_equal(count_of(parties[1]->err, "trefoil: "), 1);

    start_workers(0, 2, "", "trefoil " JOB " --mpi");
    start_workers(1, 2, "", "trefoil " JOB " --mpi");
    parties[2] = start("trefoil " JOB " --cluster workers.ini --party 2 --key keys/party2.key");
    all_end(3, "party 1 has 2 and party 2 has 1");
    assert_int_equal(count_files("out"), 0);
}

static void more_workers_than_are_listed_are_refused(void **state) {
    (void)state;
    start_workers(0, LISTED_WORKERS + 1, "", "trefoil " JOB " --mpi");
    ends(parties[0], 2, "trefoil: party 0 has 4 workers, but the cluster file lists 3");
}

static void a_host_with_other_files_is_named(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    assert_int_equal(mkdir("host1.1", 0700), 0);
    succeeds("cp m.onnx host1.1");
    double *x = job_rows(INFER_ROWS);
    x[0] += 1;
    put_npy("host1.1/x.npy", text_of("%d,%d", INFER_ROWS, FEATURES), x);
    start_job(2, JOB);
    ends(parties[0], 3, "party 1 gave up");
    ends(parties[1], 2, "workers 0 and 1 differ in their data for 'x'");
    ends(parties[2], 3, "party 1 gave up");

    succeeds("mv host1.1 host0.1");
    put_network("host0.1/m.onnx", "N", 7);
    start_job(2, JOB);
    ends(parties[0], 2, "workers 0 and 1 differ in the model's weights");
    ends(parties[1], 3, "party 0 gave up");
    ends(parties[2], 3, "party 0 gave up");
    assert_int_equal(count_files("out"), 0);
}

static void a_failure_of_one_worker_ends_those_that_wait_for_peers(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    assert_int_equal(mkdir("host1.1", 0700), 0);
    succeeds("cp m.onnx host1.1");
    start_workers(1, 2, "", "trefoil " JOB " --mpi");
    ends(parties[1], 2, "trefoil: worker 1: ");
    assert_contains(parties[1]->err, "x.npy");
}

/* Unlike mpirun, srun leaves the other workers running. So does mpirun with this option. */
static void a_lost_worker_is_named_where_the_launcher_goes_on(void **state) {
    (void)state;
    put_job(400000);
    for (int p = 0; p < 3; p++)
        start_workers(p, 2, p == 1 ? "--enable-recovery" : "",
                      "trefoil " JOB " --mpi --batch 2 --in-flight 1");
    await_line(parties[1], "worker 0 has started");
    await_output(worker_pid(1, 0));
    assert_int_equal(kill(worker_pid(1, 1), SIGKILL), 0);
    ends(parties[0], 3, "worker 1 of party 1 was killed");
    ends(parties[2], 3, "worker 1 of party 1 was killed");
    await_line(parties[1], "worker 1 of this party does not answer");
    ends(parties[1], 0, NULL); /* the option also makes mpirun ignore its workers' statuses */
    assert_int_equal(count_files("out"), 0);
}

static void a_ping_tries_the_trio_that_it_is_told(void **state) {
    (void)state;
    put_proxied_workers();
    for (int p = 0; p < 3; p++)
        parties[p] =
            start("trefoil ping --worker 1 --cluster workers.ini --party %d --key keys/party%d.key",
                  p, p);
    all_end(0, NULL);
    assert_true(other_links[0]->accepted > 0 && links[0]->accepted == 0);
    fails(2, "lists no worker 2",
          "trefoil ping --worker 2 --cluster workers.ini --party 0 --key keys/party0.key");
}

static void mpi_is_needed_only_for_workers(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    put_text("libmpi.so.40", "");
    succeeds("env LD_LIBRARY_PATH=. trefoil " JOB);
    check_result("out/y.npy", INFER_ROWS);
    fails(1, "workers need Open MPI",
          "env LD_LIBRARY_PATH=. trefoil " JOB
          " --mpi --cluster workers.ini --party 0 --key keys/party0.key");
    fails(2, "--mpi is for the workers of one party", "trefoil " JOB " --mpi");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workers_test(unequal_counts_are_refused_at_once),
        workers_test(more_workers_than_are_listed_are_refused),
        workers_test(a_host_with_other_files_is_named),
        workers_test(a_failure_of_one_worker_ends_those_that_wait_for_peers),
        workers_test(a_lost_worker_is_named_where_the_launcher_goes_on),
        workers_test(a_ping_tries_the_trio_that_it_is_told),
        workers_test(mpi_is_needed_only_for_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

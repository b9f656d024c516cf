#include "workers/mpirun.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Messages go through shared memory, and mpirun's own stay on loopback. */
#define MPIRUN                                                                                     \
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "                     \
    "--mca btl self,vader --mca oob_tcp_if_include lo"

void look_for_leaks(void) {
    assert_int_equal(setenv("WORKER_SANITIZER", "fast_unwind_on_malloc=0", 1), 0);
}

static void put_cluster(int workers, proxy **proxies[]) {
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", NULL);
    assert_non_null(cluster);
    const char *text = "";
    for (int p = 0; p < 3; p++) {
        text = text_of("%s[party%d]\npublic_key = %s\n", text, p,
                       trf_public_key_text(cluster->parties[p].public_key).text);
        for (int worker = 0; worker < workers; worker++) {
            trf_address address;
            assert_int_equal(trf_address_local(&address, NULL), TRF_OK);
            if (proxies) {
                text = text_of("%sbind = %s\n", text, trf_address_text(&address).text);
                proxies[worker][p] = proxy_before(&address);
            }
            text = text_of("%s%s = %s\n", text, worker ? "worker" : "address",
                           trf_address_text(&address).text);
        }
    }
    put_text("workers.ini", text);
    trf_cluster_free(cluster);
}

void put_proxied_workers(void) {
    put_cluster(2, (proxy * *[]){links, other_links});
}

int workers_setup(void **state) {
    if (command_setup(state))
        return -1;
    succeeds("trefoil keygen --local keys");
    put_cluster(LISTED_WORKERS, NULL);
    put_text("worker", "name=$TREFOIL_PARTY.$OMPI_COMM_WORLD_RANK\n"
                       "echo $$ >pid$name\n"
                       "echo worker $OMPI_COMM_WORLD_RANK has started\n"
                       "if [ -d host$name ]; then cd host$name; fi\n"
                       "export ASAN_OPTIONS=$ASAN_OPTIONS:$WORKER_SANITIZER\n"
                       "exec \"$@\"\n");
    for (int p = 0; p < 3; p++) /* launchers that start at once compete for one such folder */
        if (mkdir(text_of("tmp%d", p), 0700))
            return -1;
    return setenv("WORKER_SANITIZER", "detect_leaks=0", 1) ||
           setenv("LSAN_OPTIONS",
                  "print_suppressions=0:suppressions=" SOURCE_DIR "/tests/workers/leaks.supp", 1);
}

int workers_teardown(void **state) {
    int status = end_proxies(state);
    for (int p = 0; p < 3; p++)
        links[p] = NULL;
    return status;
}

void start_workers(int party, int workers, const char *launcher_options, const char *command) {
    parties[party] =
        start("env TMPDIR=$PWD/tmp%d TREFOIL_CLUSTER=$PWD/workers.ini TREFOIL_PARTY=%d "
              "TREFOIL_KEY=$PWD/keys/party%d.key " MPIRUN " %s -n %d sh worker %s",
              party, party, party, launcher_options, workers, command);
}

void start_job(int workers, const char *command) {
    for (int p = 0; p < 3; p++)
        start_workers(p, workers, "",
                      text_of("trefoil %s --mpi --threads 1 --report report%d.json", command, p));
}

void run_job(int workers, const char *command) {
    start_job(workers, command);
    all_end(0, NULL);
}

pid_t worker_pid(int party, int worker) {
    return (pid_t)strtol(get_file(text_of("pid%d.%d", party, worker), NULL), NULL, 10);
}

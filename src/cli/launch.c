/* Starting a job's parties in each mode, and finding the failure that caused the others. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"
#include "cli/where.h"

/* How long a party that its peers blame may take to say what went wrong. */
#define GRACE_SECONDS 2.0

/* In memory that the three parties share. */
typedef struct cli_outcomes {
    atomic_int failures, successes;
    atomic_bool parted; /* all have said goodbye, so none waits for a peer any more */
    struct {
        atomic_int place; /* 1 for the first party to fail, and 0 for one that has not */
        trf_error error;
        atomic_bool ending; /* set by whoever ends it: the party as it exits, or its parent */
    } of[3];
} outcomes;

typedef struct launch {
    const cli_where *where;
    cli_program *program;
    const void *job;
    cli_party common; /* what the three parties have alike */
    outcomes *outcomes;
    trf_workers *workers; /* or NULL */
} launch;

static cli_party party_of(const launch *job, int number) {
    cli_party self = job->common;
    self.number = number;
    self.owns = self.mode == CLI_PLAIN ? TRF_PUBLIC : TRF_PARTY(number);
    self.speaks = self.mode == CLI_CLUSTER ? self.worker == 0 : number == 0;
    self.error = &job->outcomes->of[number].error;
    self.outcomes = job->outcomes;
    return self;
}

static void note_failure(outcomes *all, int number) {
    all->of[number].place = ++all->failures;
}

/* Runs the program and frees the party, which is NULL if it could not be made. */
static void run_party(const launch *job, cli_party *self) {
    cli_kept *mark = cli_mark();
    trf_status status = CLI_KEEP(self->party, trf_party_free, self->error);
    if (status == TRF_OK) {
        status = job->program(self, job->job);
        if (status != TRF_OK)
            cli_record(self->error, status, "%s", trf_party_error(self->party)->message);
    }
    if (status != TRF_OK)
        note_failure(job->outcomes, self->number);
    else
        job->outcomes->successes++;
    cli_unwind(mark);
}

/* The first failure that is a party's own or, if all blame a peer, the first of those. */
static trf_status root_cause(const outcomes *all, trf_error *error) {
    for (int blames_peer = 0; blames_peer < 2; blames_peer++)
        for (int place = 1; place <= all->failures; place++)
            for (int i = 0; i < 3; i++)
                if (all->of[i].place == place &&
                    (all->of[i].error.status == TRF_ERROR_PEER) == blames_peer) {
                    *error = all->of[i].error;
                    return error->status;
                }
    return TRF_OK;
}

static void run_member(const launch *job, cli_member member) {
    trf_cluster *cluster = NULL;
    trf_key *key = NULL;
    int number = 0;
    trf_error error = {0};
    trf_status status = cli_member_load(member, &cluster, &number, &key, &error);
    cli_party self = party_of(job, number);
    self.cluster = cluster;
    self.key = key;
    if (status != TRF_OK)
        *self.error = error;
    else if (job->workers)
        self.party =
            trf_workers_join(job->workers, cluster, number, key, &self.options, self.error);
    else
        self.party = trf_party_join(cluster, number, key, &self.options, self.error);
    run_party(job, &self);
}

typedef struct simulated {
    const launch *job;
    cli_party self;
    pthread_t thread;
} simulated;

static void *run_thread(void *argument) {
    simulated *party = argument;
    run_party(party->job, &party->self);
    return NULL;
}

static trf_status run_simulated(const launch *job, trf_error *error) {
    trf_party *parties[3];
    CLI_TRY(trf_party_simulated(&job->common.options, parties, error));
    simulated threads[3];
    int started = 0;
    for (; started < 3; started++) {
        simulated *next = &threads[started];
        *next = (simulated){.job = job, .self = party_of(job, started)};
        next->self.party = parties[started];
        if (pthread_create(&next->thread, NULL, run_thread, next))
            break;
    }
    for (int i = started; i < 3; i++)
        trf_party_free(parties[i]);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i].thread, NULL);
    return started == 3 ? TRF_OK : cli_fail(error, TRF_ERROR_SYSTEM, "cannot start a thread");
}

/* ---- Local mode ---- */

typedef struct family {
    trf_cluster *cluster; /* with the keys, NULL if they come from --keys */
    trf_key *keys[3];
    pid_t children[3]; /* 0 once reaped */
    sigset_t awaited, old_mask;
    char *folder; /* of the throwaway cluster file, if there is one */
} family;

/* A service's clients need the cluster file. The keys stay in memory. */
static trf_status save_throwaway(launch *job, family *local, trf_error *error) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    local->folder = mkdtemp(cli_format("%s/trefoil-XXXXXX", parent));
    if (!local->folder)
        return cli_fail(error, TRF_ERROR_SYSTEM, "cannot make a folder in %s: %s", parent,
                        strerror(errno));
    job->common.throwaway = cli_format("%s/cluster.ini", local->folder);
    return trf_cluster_save(local->cluster, job->common.throwaway, error);
}

static void remove_throwaway(const launch *job, const family *local) {
    if (local->folder) {
        unlink(job->common.throwaway);
        rmdir(local->folder);
    }
}

static void forget_keys(family *local, int except) {
    for (int i = 0; i < 3; i++)
        if (i != except)
            trf_key_free(local->keys[i]);
}

static _Noreturn void run_child(const launch *job, family *local, int number, pid_t parent) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(1);
    sigprocmask(SIG_SETMASK, &local->old_mask, NULL);
    prctl(PR_SET_NAME, cli_format("trefoil-party%d", number));
    const char *folder = job->where->keys;
    if (folder) {
        run_member(job, (cli_member){cli_format("%s/cluster.ini", folder), cli_format("%d", number),
                                     cli_format("%s/party%d.key", folder, number)});
    } else {
        forget_keys(local, number);
        cli_party self = party_of(job, number);
        self.party =
            trf_party_join(local->cluster, number, local->keys[number], &self.options, self.error);
        trf_key_free(local->keys[number]);
        run_party(job, &self);
    }
    cli_unwind(NULL);
    bool unwritten = fflush(stdout) != 0;
    while (atomic_exchange(&job->outcomes->of[number].ending, true))
        pause();
    exit(unwritten);
}

/* Reaps the children that have ended, and returns how many are left. */
static int reap(family *local, outcomes *all) {
    int left = 0;
    for (int i = 0; i < 3; i++) {
        int status = 0;
        if (local->children[i] && waitpid(local->children[i], &status, WNOHANG) > 0)
            local->children[i] = 0;
        left += local->children[i] != 0;
        if (status == 0)
            continue;
        trf_error *error = &all->of[i].error;
        if (WIFSIGNALED(status))
            cli_record(error, TRF_ERROR_PEER, "party %d ended by a signal: %s", i,
                       strsignal(WTERMSIG(status)));
        else
            cli_record(error, TRF_ERROR_SYSTEM, "party %d ended with status %d", i,
                       WEXITSTATUS(status));
        note_failure(all, i);
    }
    return left;
}

/* Whether a party has ended with a failure of its own. */
static bool cause_is_known(const family *local, const outcomes *all) {
    for (int i = 0; i < 3; i++)
        if (!local->children[i] && all->of[i].place && all->of[i].error.status != TRF_ERROR_PEER)
            return true;
    return false;
}

static void signal_children(const family *local, int number) {
    for (int i = 0; i < 3; i++)
        if (local->children[i])
            kill(local->children[i], number);
}

/* Waits until the job's outcome is known and, after the goodbye, until each party has written its
 * files. It returns the signal that cut it short, if any. A service's parties are all asked to stop
 * at the first signal, or once one of them has stopped. */
static int supervise(family *local, outcomes *all, bool service) {
    double deadline = 0;
    bool signalled = false, asked_to_stop = false;
    while (reap(local, all) > 0) {
        if (service && !asked_to_stop && (signalled || all->successes)) {
            signal_children(local, SIGTERM);
            asked_to_stop = true;
        }
        if (!deadline && all->failures)
            deadline = cli_now() + GRACE_SECONDS;
        if (deadline && !all->parted && (cli_now() > deadline || cause_is_known(local, all)))
            break;
        int caught = sigtimedwait(&local->awaited, NULL, &(struct timespec){.tv_nsec = 250000000});
        if (caught <= 0 || caught == SIGCHLD)
            continue;
        if (!service || signalled)
            return caught;
        signalled = true;
    }
    return 0;
}

static void block_signals(family *local) {
    static const int ending[] = {SIGHUP, SIGINT, SIGTERM};
    (void)signal(SIGCHLD, SIG_DFL);
    sigemptyset(&local->awaited);
    sigaddset(&local->awaited, SIGCHLD);
    for (size_t i = 0; i < CLI_LENGTH(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&local->awaited, ending[i]);
    }
    sigprocmask(SIG_BLOCK, &local->awaited, &local->old_mask);
}

static trf_status run_local(launch *job, trf_error *error) {
    family local = {0};
    if (!job->where->keys)
        CLI_TRY(CLI_KEEP(local.cluster = trf_cluster_local(local.keys, error), trf_cluster_free,
                         error));
    cpu_set_t cores;
    if (!job->common.options.threads && sched_getaffinity(0, sizeof cores, &cores) == 0)
        job->common.options.threads = (CPU_COUNT(&cores) + 2) / 3;

    block_signals(&local);
    trf_status status = TRF_OK;
    if (job->where->service && local.cluster)
        status = save_throwaway(job, &local, error);
    (void)fflush(NULL);
    pid_t parent = getpid();
    for (int i = 0; i < 3 && status == TRF_OK; i++) {
        pid_t child = fork();
        if (child == 0)
            run_child(job, &local, i, parent);
        if (child > 0)
            local.children[i] = child;
        else
            status =
                cli_fail(error, TRF_ERROR_SYSTEM, "cannot start party %d: %s", i, strerror(errno));
    }
    forget_keys(&local, -1);
    int caught = status == TRF_OK ? supervise(&local, job->outcomes, job->where->service) : 0;
    for (int i = 0; i < 3; i++)
        if (local.children[i] && (atomic_exchange(&job->outcomes->of[i].ending, true) ||
                                  kill(local.children[i], SIGKILL) == 0))
            waitpid(local.children[i], NULL, 0);
    remove_throwaway(job, &local);
    if (caught) {
        (void)signal(caught, SIG_DFL);
        (void)raise(caught);
    }
    sigprocmask(SIG_SETMASK, &local.old_mask, NULL);
    return status;
}

/* ---- Choosing among them ---- */

static trf_status choose_mode(const cli_where *where, cli_mode *mode, trf_error *error) {
    bool member = where->member.cluster || where->member.party || where->member.key;
    if (member && where->mode.given)
        return cli_refuse(error, "--mode does not go with --cluster, --party and --key");
    if (!where->mode.given && !where->keys && getenv("TREFOIL_CLUSTER"))
        member = true;
    *mode = member ? CLI_CLUSTER : (cli_mode)where->mode.index;
    if (where->mpi && *mode != CLI_CLUSTER)
        return cli_refuse(error, "--mpi is for the workers of one party of a real job: give "
                                 "--cluster FILE --party N --key FILE");
    if (where->keys && *mode != CLI_LOCAL)
        return cli_refuse(error, "--keys is for --mode local");
    if (where->options.seed && *mode != CLI_SIM && *mode != CLI_PLAIN)
        return cli_refuse(error, "a seed would give the secrets away: --seed is for --mode sim and "
                                 "--mode plain");
    return TRF_OK;
}

static trf_status run_parties(launch *job, trf_error *error) {
    if (job->common.mode == CLI_LOCAL)
        return run_local(job, error);
    if (job->common.mode == CLI_SIM)
        return run_simulated(job, error);
    if (job->common.mode == CLI_CLUSTER) {
        run_member(job, job->where->member);
    } else {
        cli_party self = party_of(job, 0);
        self.party = trf_party_plain(&self.options, self.error);
        run_party(job, &self);
    }
    return TRF_OK;
}

static trf_status run_and_judge(launch *job, trf_error *error) {
    CLI_TRY(run_parties(job, error));
    return root_cause(job->outcomes, error);
}

static void cancel_workers(void *workers) {
    trf_workers_cancel(workers);
}

/* When one worker is lost, mpirun sends the others SIGTERM. They use the time to say which. */
static trf_status run_worker(launch *job, trf_error *error) {
    CLI_TRY(CLI_KEEP(job->workers = trf_workers_start(error), trf_workers_free, error));
    job->common.worker = trf_workers_number(job->workers);
    cli_signals_catch();
    cli_signals_stop(cancel_workers, job->workers);
    (void)run_and_judge(job, error);
    bool reports;
    trf_status status = trf_workers_end(job->workers, error, &reports);
    cli_signals_stop(NULL, NULL);
    if (!reports)
        error->message[0] = '\0';
    return status;
}

trf_status cli_launch(const cli_where *where, cli_program *program, const void *job,
                      trf_error *error) {
    launch all = {where, program, job, {.options = where->options}, NULL, NULL};
    CLI_TRY(choose_mode(where, &all.common.mode, error));
    all.outcomes =
        mmap(NULL, sizeof(outcomes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all.outcomes == MAP_FAILED)
        return cli_fail(error, TRF_ERROR_MEMORY, "out of memory");
    trf_status status = where->mpi ? run_worker(&all, error) : run_and_judge(&all, error);
    munmap(all.outcomes, sizeof(outcomes));
    return status;
}

trf_status cli_goodbye(cli_party *self) {
    CLI_TRY(trf_party_finish(self->party));
    self->outcomes->parted = true;
    return TRF_OK;
}

bool cli_reports_success(const cli_party *self) {
    const outcomes *all = self->outcomes;
    int others = self->mode == CLI_LOCAL || self->mode == CLI_SIM ? 2 : 0;
    while (self->speaks && !all->failures && all->successes < others)
        usleep(1000);
    return self->speaks && !all->failures;
}

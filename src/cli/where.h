/* Where a job runs: the options that say so, and starting its parties. */
#ifndef TRF_CLI_WHERE_H
#define TRF_CLI_WHERE_H

#include "cli/options.h"
#include "trefoil/workers.h"

#define CLI_USUAL_TIMEOUT 60 /* seconds */

typedef enum cli_mode { CLI_LOCAL, CLI_SIM, CLI_PLAIN, CLI_CLUSTER } cli_mode;

/* One party of a real job. */
typedef struct cli_member {
    const char *cluster, *party, *key;
} cli_member;

typedef struct cli_where {
    cli_choice mode;
    cli_member member;
    const char *keys;    /* a folder from `keygen --local` */
    trf_options options; /* precision and timeout are never 0 */
    bool mpi;            /* this process is one of a party's workers */
    bool service;        /* the parties run until they are stopped */
} cli_where;

/* Sets the defaults and adds --mode, --cluster, --party, --key, --keys, --timeout, --seed, and the
 * options below. */
void cli_where_options(cli_syntax *syntax, cli_where *where);

/* Adds --mpi. */
void cli_workers_option(cli_syntax *syntax, cli_where *where);

/* cli_where_options for a service, whose parties are processes. It has no --seed. */
void cli_service_options(cli_syntax *syntax, cli_where *where);

/* Parts of that, for commands that take less. The first adds --device, --cublas, --threads and the
 * second's --precision, --rounding and --no-guard. */
void cli_compute_options(cli_syntax *syntax, trf_options *options);
void cli_number_options(cli_syntax *syntax, trf_options *options);
void cli_precision_option(cli_syntax *syntax, trf_options *options);
void cli_threads_option(cli_syntax *syntax, int *threads);
void cli_member_options(cli_syntax *syntax, cli_member *member);
void cli_timeout_option(cli_syntax *syntax, double usual, double *timeout);

/* Loads what the options name, or else TREFOIL_CLUSTER, TREFOIL_PARTY and TREFOIL_KEY. */
trf_status cli_member_load(cli_member member, trf_cluster **cluster, int *number, trf_key **key,
                           trf_error *error);

/* A party at work, as its program sees it. */
typedef struct cli_party {
    trf_party *party;
    int number, worker;
    cli_mode mode;
    trf_options options;
    trf_parties owns;           /* whose files it may open: its own, or all in plaintext mode */
    bool speaks;                /* it prints and writes what is public: one party of each command */
    const trf_cluster *cluster; /* these two are NULL where the job has no lasting keys */
    const trf_key *key;
    const char *throwaway; /* a service with new keys: the cluster file for its clients, or NULL */
    trf_error *error;
    struct cli_outcomes *outcomes; /* of the parties that this command stands for */
} cli_party;

/* Together: trf_party_finish. From then on, one party's failure does not end the others. */
trf_status cli_goodbye(cli_party *self);

/* Asked last, after cli_goodbye: whether this party is to report that the command has succeeded.
 * The one that speaks for three waits for the two others, which may yet fail. */
bool cli_reports_success(const cli_party *self);

/* What each party does. Unless it is a service, it must end with cli_goodbye. When it fails, the
 * reason is in self->error or else in trf_party_error. What it keeps (cli.h) is freed before its
 * party. */
typedef trf_status cli_program(cli_party *self, const void *job);

/* Runs the program for each party that this command stands for, in a process or a thread of its
 * own, and gives the failure that caused the others. No party or CUDA device may be open in this
 * process. A signal that ends the command ends its parties too. A local service passes the first
 * such signal on to them, and waits. */
trf_status cli_launch(const cli_where *where, cli_program *program, const void *job,
                      trf_error *error);

#endif

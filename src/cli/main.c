#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/commands.h"

static cli_command help, version;

static const struct {
    const char *name;
    cli_command *run;
    const char *summary;
} commands[] = {
    {"infer", cli_infer, "run a model on secret shares"},
    {"train", cli_train, "train a model on secret shares"},
    {"fit", cli_fit, "fit a regression or boosted trees to raw tables, on secret shares"},
    {"evaluate", cli_evaluate, "reveal how well a model predicts a column, and nothing else"},
    {"describe", cli_describe, "reveal joint statistics of several owners' tables"},
    {"generate", cli_generate, "continue a prompt with a language model, on secret shares"},
    {"serve", cli_serve, "keep a model running for outside clients"},
    {"ask", cli_ask, "run a served model on data that no party learns"},
    {"check", cli_check, "compare a secure run with plaintext and floating point, node by node"},
    {"calibrate", cli_calibrate, "find each tensor's number format from sample data"},
    {"cost", cli_cost, "say who would learn what, and the bytes, rounds, memory and time"},
    {"strip", cli_strip, "write a model's copy without weights, for the other parties"},
    {"keygen", cli_keygen, "make a party's or a client's key"},
    {"ping", cli_ping, "try the links to the other two parties"},
    {"share", cli_share, "split an array or a model into a sealed file for each party"},
    {"reveal", cli_reveal, "put such files together again, or seal one to a recipient"},
    {"align", cli_align, "line up two owners' rows by their common ids"},
    {"bench", cli_bench, "time standard cases beside the least that this machine allows"},
    {"help", help, "list the commands, or describe one"},
    {"version", version, "print the version"},
};

static trf_status dispatch(int argc, char **argv, trf_error *error) {
    const char *name = argv[0];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        name = "help";
    if (strcmp(name, "--version") == 0)
        name = "version";
    for (size_t i = 0; i < CLI_LENGTH(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return commands[i].run(argc, argv, error);
    return cli_refuse(error, "there is no command '%s'; see trefoil --help", name);
}

static void print_commands(FILE *stream) {
    (void)fputs("Usage: trefoil COMMAND [ARGUMENT]...\n\n"
                "Machine learning between three parties, on data that none of the others may "
                "see.\n\n",
                stream);
    for (size_t i = 0; i < CLI_LENGTH(commands); i++)
        (void)fprintf(stream, "  %-11s%s\n", commands[i].name, commands[i].summary);
    (void)fputs("\ntrefoil COMMAND --help lists a command's options.\n", stream);
}

static trf_status help(int argc, char **argv, trf_error *error) {
    if (argc > 1 && argv[1][0] != '-')
        return dispatch(2, (char *[]){argv[1], "--help", NULL}, error);
    print_commands(stdout);
    return TRF_OK;
}

static trf_status version(int argc, char **argv, trf_error *error) {
    (void)argc, (void)argv, (void)error;
    printf("trefoil %s\n", trf_version());
    return TRF_OK;
}

static int exit_status(trf_status status) {
    switch (status) {
    case TRF_OK: return 0;
    case TRF_ERROR_INPUT:
    case TRF_ERROR_RANGE: return 2;
    case TRF_ERROR_PEER:
    case TRF_ERROR_BUSY: return 3;
    default: return 1;
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_commands(stderr);
        return exit_status(TRF_ERROR_INPUT);
    }
    /* Past a limit on file size, a write should fail as it does on a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN);
    /* A core file would hold keys, shares and inputs. */
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    trf_error error = {0};
    trf_status status = sodium_init() < 0
                            ? cli_fail(&error, TRF_ERROR_SYSTEM, "cannot start libsodium")
                            : dispatch(argc - 1, argv + 1, &error);
    if (status == TRF_OK && (fflush(stdout) || ferror(stdout)))
        status = cli_fail(&error, TRF_ERROR_SYSTEM, "cannot write to standard output: %s",
                          strerror(errno));
    if (status != TRF_OK && *error.message) /* of a party's workers, one has the message */
        (void)fprintf(stderr, "trefoil: %s\n", error.message);
    cli_unwind(NULL);
    return exit_status(status);
}

#include "cli/where.h"

#include <stdlib.h>

#define MODES "local|sim|plain" /* in the order of cli_mode */
#define SERVICE_TIMEOUT 10      /* seconds; clients wait while a silent peer is waited for */

static trf_status parse_device(const char *text, void *target, trf_error *error) {
    cli_choice device = {.words = "cpu|cuda"};
    CLI_TRY(cli_parse_choice(text, &device, error));
    *(trf_device_kind *)target = device.index ? TRF_DEVICE_CUDA : TRF_DEVICE_CPU;
    return TRF_OK;
}

static trf_status parse_small(const char *text, int least, int most, int *target,
                              trf_error *error) {
    int64_t value;
    CLI_TRY(cli_integer(text, least, most, &value, error));
    *target = (int)value;
    return TRF_OK;
}

static trf_status parse_threads(const char *text, void *target, trf_error *error) {
    return parse_small(text, 1, 1024, target, error);
}

static trf_status parse_precision(const char *text, void *target, trf_error *error) {
    return parse_small(text, TRF_MIN_PRECISION, TRF_MAX_PRECISION, target, error);
}

static trf_status parse_rounding(const char *text, void *target, trf_error *error) {
    cli_choice rounding = {.words = "random|exact"};
    CLI_TRY(cli_parse_choice(text, &rounding, error));
    *(trf_rounding *)target = rounding.index ? TRF_ROUNDING_EXACT : TRF_ROUNDING_RANDOM;
    return TRF_OK;
}

static trf_status parse_seed(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 1, INT64_MAX, target, error);
}

void cli_precision_option(cli_syntax *syntax, trf_options *options) {
    *options = *TRF_OPTIONS(.precision = TRF_DEFAULT_PRECISION);
    cli_option(syntax, "precision", "BITS", "fraction bits, 10 to 24 (default 18)", parse_precision,
               &options->precision);
}

void cli_number_options(cli_syntax *syntax, trf_options *options) {
    cli_precision_option(syntax, options);
    cli_option(syntax, "rounding", "random|exact",
               "exact: no result depends on a mask (default random)", parse_rounding,
               &options->rounding);
    cli_option(syntax, "no-guard", NULL, "let an overflow on shares pass unnoticed, to send less",
               cli_parse_flag, &options->no_guard);
}

void cli_threads_option(cli_syntax *syntax, int *threads) {
    cli_option(syntax, "threads", "N", "for each party (default: its share of the processor)",
               parse_threads, threads);
}

void cli_compute_options(cli_syntax *syntax, trf_options *options) {
    cli_number_options(syntax, options);
    options->warn = cli_print_warning;
    cli_option(syntax, "device", "cpu|cuda", "where a party computes (default cpu)", parse_device,
               &options->device);
    cli_option(syntax, "cublas", "PATH", "the cuBLAS library for --device cuda", cli_parse_text,
               &options->cublas);
    cli_threads_option(syntax, &options->threads);
}

void cli_member_options(cli_syntax *syntax, cli_member *member) {
    cli_option(syntax, "cluster", "FILE", "be one party of the real job that FILE describes",
               cli_parse_text, &member->cluster);
    cli_option(syntax, "party", "N", "that party's number: 0, 1 or 2", cli_parse_text,
               &member->party);
    cli_option(syntax, "key", "FILE", "that party's secret key", cli_parse_text, &member->key);
}

void cli_timeout_option(cli_syntax *syntax, double usual, double *timeout) {
    *timeout = usual;
    cli_option(syntax, "timeout", "SECONDS",
               cli_format("how long a peer may be absent or silent (default %g)", usual),
               cli_parse_positive, timeout);
}

static void process_options(cli_syntax *syntax, cli_where *where, double timeout) {
    cli_member_options(syntax, &where->member);
    cli_option(syntax, "keys", "FOLDER", "local mode: use the keys from `keygen --local FOLDER`",
               cli_parse_text, &where->keys);
    cli_compute_options(syntax, &where->options);
    cli_timeout_option(syntax, timeout, &where->options.timeout);
}

void cli_where_options(cli_syntax *syntax, cli_where *where) {
    *where = (cli_where){.mode = {.words = MODES}};
    cli_heading(syntax, "Where it runs");
    cli_option(syntax, "mode", MODES, "three processes (default), three threads, or no secrecy",
               cli_parse_choice, &where->mode);
    process_options(syntax, where, CLI_USUAL_TIMEOUT);
    cli_option(syntax, "seed", "N", "sim and plain modes: repeatable, and so not secret",
               parse_seed, &where->options.seed);
}

void cli_workers_option(cli_syntax *syntax, cli_where *where) {
    cli_option(syntax, "mpi", NULL, "be one of a party's workers, under mpirun or srun",
               cli_parse_flag, &where->mpi);
}

static trf_status parse_service_mode(const char *text, void *target, trf_error *error) {
    const cli_choice *mode = target;
    CLI_TRY(cli_parse_choice(text, target, error));
    if (mode->index != CLI_LOCAL)
        return cli_refuse(error,
                          "clients cannot reach parties in %s mode; to try a service on "
                          "one host, use --mode local",
                          text);
    return TRF_OK;
}

void cli_service_options(cli_syntax *syntax, cli_where *where) {
    *where = (cli_where){.mode = {.words = MODES}, .service = true};
    cli_heading(syntax, "Where it runs");
    cli_option(syntax, "mode", "local", "three processes on this host (default)",
               parse_service_mode, &where->mode);
    process_options(syntax, where, SERVICE_TIMEOUT);
}

trf_status cli_member_load(cli_member member, trf_cluster **cluster, int *number, trf_key **key,
                           trf_error *error) {
    const char *cluster_path = member.cluster ? member.cluster : getenv("TREFOIL_CLUSTER");
    const char *party = member.party ? member.party : getenv("TREFOIL_PARTY");
    const char *key_path = member.key ? member.key : getenv("TREFOIL_KEY");
    if (!cluster_path || !party || !key_path)
        return cli_refuse(error, "a party of a real job needs --cluster FILE --party N --key FILE");
    if (parse_small(party, 0, 2, number, error) != TRF_OK)
        return cli_explain(error, "--party");
    CLI_TRY(CLI_KEEP(*cluster = trf_cluster_load(cluster_path, error), trf_cluster_free, error));
    return CLI_KEEP(*key = trf_key_load(key_path, error), trf_key_free, error);
}

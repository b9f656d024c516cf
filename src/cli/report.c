#include "cli/report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/files.h"

struct cli_metered {
    const trf_plan *plan;
    json_int_t runs;
};

trf_status cli_keep_plan(cli_party *self, trf_plan *plan) {
    if (!plan)
        *self->error = *trf_party_error(self->party);
    return CLI_KEEP(plan, trf_plan_free, self->error);
}

trf_status cli_compile(cli_party *self, trf_graph *graph, trf_plan **plan) {
    *plan = trf_compile(self->party, graph);
    return cli_keep_plan(self, *plan);
}

trf_status cli_setup(cli_meter *meter, trf_plan *plan) {
    double start = meter->plan_count ? cli_now() : meter->self->started;
    CLI_TRY(trf_setup(plan));
    /* A party that only sends would otherwise start its clock while the others still set up. */
    CLI_TRY(trf_party_agree(meter->self->party, "the end of the setup", "", 0));
    meter->setup_seconds += cli_now() - start;

    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    meter->setup_bytes += cost.setup_bytes;
    meter->setup_rounds += cost.setup_rounds;
    meter->plans = cli_grow(meter->plans, meter->plan_count, sizeof *meter->plans);
    meter->plans[meter->plan_count++] = (struct cli_metered){.plan = plan};
    return TRF_OK;
}

int64_t cli_runs(const trf_plan *plan, int64_t batches) {
    return (batches - 1) / trf_plan_in_flight(plan) + 1;
}

static void count_traffic(cli_meter *meter, const trf_plan *plan, int64_t runs) {
    uint64_t bytes, rounds;
    trf_plan_traffic(plan, &bytes, &rounds);
    meter->bytes += bytes;
    meter->rounds += rounds;
    for (size_t i = 0; i < meter->plan_count; i++)
        if (meter->plans[i].plan == plan)
            meter->plans[i].runs += runs;
}

trf_status cli_run(cli_meter *meter, trf_plan *plan) {
    CLI_TRY(trf_run(plan));
    count_traffic(meter, plan, 1);
    return TRF_OK;
}

trf_status cli_run_batches(cli_meter *meter, trf_plan *plan, int64_t batches, trf_batch_call *feed,
                           trf_batch_call *read, void *user) {
    CLI_TRY(trf_run_batches(plan, batches, feed, read, user));
    count_traffic(meter, plan, cli_runs(plan, batches));
    return TRF_OK;
}

trf_status cli_finish(cli_meter *meter) {
    cli_party *self = meter->self;
    struct figures {
        double setup_seconds, seconds;
        uint64_t bytes, rounds;
    } all[3] = {0};
    all[self->number] =
        (struct figures){meter->setup_seconds, cli_now() - self->started - meter->setup_seconds,
                         meter->bytes, meter->rounds};
    CLI_TRY(trf_party_gather(self->party, all, sizeof *all));
    meter->bytes = 0;
    for (const struct figures *told = all; told < all + 3; told++) {
        meter->setup_seconds = fmax(meter->setup_seconds, told->setup_seconds);
        meter->seconds = fmax(meter->seconds, told->seconds);
        meter->bytes += told->bytes;
        meter->rounds = told->rounds > meter->rounds ? told->rounds : meter->rounds;
    }
    return cli_goodbye(self);
}

void cli_report_option(cli_syntax *syntax, const char **path) {
    cli_option(syntax, "report", "FILE.json", "write the figures there; - is standard output",
               cli_parse_text, path);
}

trf_status cli_report_check(const char *path, trf_error *error) {
    return path && strcmp(path, "-") != 0 ? cli_check_writable(path, error) : TRF_OK;
}

void cli_report_layers(json_t *layers, const trf_plan *plan, json_int_t runs) {
    const trf_layer_cost *layer;
    for (size_t i = 0; (layer = trf_plan_layer(plan, i)); i++)
        json_array_append_new(layers,
                              json_pack("{s:s, s:I, s:I, s:I}", "name", cli_printable(layer->name),
                                        "bytes", runs * (json_int_t)layer->bytes, "rounds",
                                        runs * (json_int_t)layer->rounds, "multiply_adds",
                                        runs * (json_int_t)layer->multiply_adds));
}

json_t *cli_report(const cli_meter *meter, const char *command) {
    static const char *const modes[] = {"local", "sim", "plain", "cluster"};
    const cli_party *self = meter->self;
    json_t *layers = json_array();
    for (size_t i = 0; i < meter->plan_count; i++)
        cli_report_layers(layers, meter->plans[i].plan, meter->plans[i].runs);
    json_t *report =
        json_pack("{s:s, s:s, s:s, s:s, s:i, s:f, s:I, s:I, s:f, s:I, s:I, s:o}", "version",
                  trf_version(), "command", command, "mode", modes[self->mode], "device",
                  self->options.device == TRF_DEVICE_CUDA ? "cuda" : "cpu", "precision",
                  self->options.precision, "setup_seconds", meter->setup_seconds, "setup_bytes",
                  (json_int_t)meter->setup_bytes, "setup_rounds", (json_int_t)meter->setup_rounds,
                  "seconds", meter->seconds, "bytes", (json_int_t)meter->bytes, "rounds",
                  (json_int_t)meter->rounds, "layers", layers);
    json_object_set_new(report, "rounding", json_string(cli_rounding_text(&self->options)));
    json_object_set_new(report, "guard", json_boolean(!self->options.no_guard));
    cli_defer(report, (void (*)(void *))json_delete);
    return report;
}

static bool print_json(const json_t *report, FILE *stream) {
    return json_dumpf(report, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0 &&
           fputc('\n', stream) != EOF && fflush(stream) == 0;
}

static bool save_json(const json_t *report, const char *path) {
    const char *temporary = cli_format("%s.%d.tmp", path, getpid());
    FILE *stream = fopen(temporary, "wxe");
    if (!stream)
        return false;
    bool saved = print_json(report, stream) && rename(temporary, path) == 0;
    int reason = errno;
    (void)fclose(stream);
    if (!saved)
        unlink(temporary);
    errno = reason;
    return saved;
}

trf_status cli_report_write(const json_t *report, const char *path, trf_error *error) {
    if (!path || (strcmp(path, "-") == 0 ? print_json(report, stdout) : save_json(report, path)))
        return TRF_OK;
    return cli_fail(error, TRF_ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

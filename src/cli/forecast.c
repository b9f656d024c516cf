#include "cli/forecast.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- Options ---- */

void cli_shape_options(cli_syntax *syntax, cli_forecast_spec *spec) {
    cli_option(syntax, "shape", "[NAME=]2x3[@WHO]", "an input's shape, in place of its file",
               cli_parse_files, &spec->shapes);
    cli_number_options(syntax, &spec->options);
    spec->options.threads = 1;
}

static trf_status parse_cores(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 1, 1024, target, error);
}

void cli_setting_options(cli_syntax *syntax, cli_forecast_spec *spec) {
    spec->bandwidth = spec->latency = -1;
    cli_heading(syntax, "For the estimate of time");
    cli_option(syntax, "bandwidth", "MBIT/S", "of each link, each way (default 1000)",
               cli_parse_positive, &spec->bandwidth);
    cli_option(syntax, "latency", "MS", "one way: half a round trip (default 0.1)", cli_parse_real,
               &spec->latency);
    cli_option(syntax, "one-host", "CORES", "the parties share so many, and by default loopback",
               parse_cores, &spec->cores);
    cli_option(syntax, "gemm-rate", "G/S", "a party's multiply-adds a second, in billions",
               cli_parse_positive, &spec->gemm_rate);
    cli_option(syntax, "word-rate", "G/S", "its other word operations a second, in billions",
               cli_parse_positive, &spec->word_rate);
}

trf_estimate_options cli_forecast_setting(const cli_forecast_spec *spec) {
    double bandwidth = spec->bandwidth >= 0 ? spec->bandwidth : spec->cores ? 0 : 1000;
    double latency = spec->latency >= 0 ? spec->latency : spec->cores ? 0 : 0.1;
    return *TRF_ESTIMATE_OPTIONS(.bandwidth = bandwidth * 1e6 / 8, .latency = latency / 1e3,
                                 .shared_cores = (int)spec->cores,
                                 .gemm_rate = spec->gemm_rate * 1e9,
                                 .word_rate = spec->word_rate * 1e9);
}

/* ---- Standing in ---- */

trf_status cli_imagine_party(const cli_forecast_spec *spec, const cli_model_spec *model,
                             cli_party *self, trf_error *error) {
    trf_party *parties[3];
    CLI_TRY(trf_party_simulated(&spec->options, parties, error));
    for (int i = 0; i < 3; i++)
        CLI_TRY(CLI_KEEP(parties[i], trf_party_free, error));
    *self = (cli_party){.party = parties[model->file.who == TRF_PARTY(0)],
                        .options = spec->options,
                        .error = error};
    return TRF_OK;
}

trf_status cli_imagine_model(const cli_model_spec *spec, cli_model *model, trf_error *error) {
    if (spec->file.who == CLI_SHARED)
        return cli_refuse(error, "cost takes no share files: give %s.onnx", spec->file.path);
    *model = (cli_model){.spec = spec};
    return cli_model_load(spec, spec->file.who == TRF_PUBLIC, &model->model, error);
}

/* The shape of an input that nothing was said about: one row, if the model leaves that open. */
static trf_status assume_shape(const trf_model_value *input, trf_shape *shape, trf_error *error) {
    *shape = input->shape;
    if (shape->rank > 0 && shape->dims[0] < 0)
        shape->dims[0] = 1;
    if (trf_shape_count(*shape) < 0)
        return cli_refuse(error, "the model leaves the shape of '%s' open: give --shape %s=2x3",
                          input->name, input->name);
    return TRF_OK;
}

trf_status cli_imagine_source(const trf_model_value *input, cli_files shapes, cli_files files,
                              bool by_columns, cli_source *source, trf_error *error) {
    bool from_files = shapes.count == 0;
    if (!from_files)
        files = shapes;
    *source = (cli_source){
        .wanted = *input, .by_columns = by_columns, .part_count = files.count ? files.count : 1};
    source->parts = cli_alloc(source->part_count, sizeof *source->parts);
    for (size_t i = 0; i < source->part_count; i++) {
        cli_part *part = &source->parts[i];
        part->input = cli_format("%s#%zu", input->name, i + 1);
        part->file = files.count ? files.items[i] : (cli_file){.path = "", .who = TRF_PARTY(1)};
        if (part->file.who == CLI_SHARED)
            return cli_refuse(error, "cost takes no share files: give --shape, with an owner");
        if (!files.count) {
            CLI_TRY(assume_shape(input, &part->shape, error));
        } else if (from_files) {
            CLI_TRY(cli_file_open(&part->file, &part->reader, error));
            part->shape = trf_reader_shape(part->reader);
        } else if (cli_parse_shape(part->file.path, &part->shape, error) != TRF_OK) {
            return cli_explain(error, "--shape");
        }
    }
    return cli_source_join(source, error);
}

trf_status cli_imagine_inputs(const cli_forecast_spec *spec, const trf_model *model,
                              const cli_inputs_spec *inputs, cli_source **sources, size_t *count,
                              trf_error *error) {
    CLI_TRY(cli_model_check_names(model, trf_model_input, "input", spec->shapes, error));
    CLI_TRY(cli_model_check_names(model, trf_model_input, "input", inputs->files, error));
    *count = cli_model_count(model, trf_model_input);
    *sources = cli_alloc(*count + 1, sizeof **sources);
    for (size_t i = 0; i < *count; i++) {
        const trf_model_value *input = trf_model_input(model, i);
        CLI_TRY(cli_imagine_source(input, cli_files_named(spec->shapes, input->name),
                                   cli_files_named(inputs->files, input->name),
                                   inputs->join.index == 1, &(*sources)[i], error));
    }
    return TRF_OK;
}

/* ---- Adding up ---- */

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

trf_status cli_totals_add(cli_totals *totals, cli_party *self, trf_plan *plan, int64_t runs) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    totals->bytes += (uint64_t)runs * cost.bytes;
    for (int p = 0; p < 3; p++) {
        totals->party_rounds[p] += (uint64_t)runs * cost.party_rounds[p];
        totals->rounds = larger(totals->rounds, totals->party_rounds[p]);
        totals->memory[p] = larger(totals->memory[p], cost.memory[p]);
    }
    if (!totals->layers)
        CLI_TRY(CLI_KEEP(totals->layers = json_array(), json_delete, self->error));
    cli_report_layers(totals->layers, plan, runs);

    trf_estimate_options setting = cli_forecast_setting(totals->spec);
    trf_estimate time = {.size = sizeof time};
    if (trf_plan_estimate(plan, &setting, runs, &time) != TRF_OK) {
        *self->error = *trf_party_error(self->party);
        return self->error->status;
    }
    totals->time.seconds += time.seconds;
    totals->time.computing += time.computing;
    totals->time.sending += time.sending;
    totals->time.waiting += time.waiting;
    return TRF_OK;
}

/* ---- Telling ---- */

void cli_print_row(const char *role, const char *name, trf_shape shape, const char *who) {
    printf("  %-7s %-24s %-16s %s\n", role, cli_printable(name), trf_shape_text(shape).text, who);
}

void cli_print_sources(const cli_source *sources, size_t count) {
    printf("Who learns what\n");
    for (const cli_source *source = sources; source < sources + count; source++)
        for (size_t i = 0; i < source->part_count; i++)
            cli_print_row("input", source->wanted.name, source->parts[i].shape,
                          cli_format("known to %s", cli_parties_text(source->parts[i].file.who)));
}

void cli_print_weights(const cli_model *model) {
    int64_t weights = 0, tensors = 0;
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model->model, i)); i++) {
        tensors += stored->secret;
        weights += stored->secret ? trf_shape_count(stored->shape) : 0;
    }
    printf("  weights %-41s known to %s\n",
           cli_format("%" PRId64 " values in %" PRId64 " tensors", weights, tensors),
           cli_parties_text(model->spec->file.who));
    printf("  All parties know the architecture, every shape, and any public tensors below.\n");
    for (size_t i = 0; (stored = trf_model_stored(model->model, i)); i++)
        if (stored->reason != TRF_STORED_WEIGHT)
            cli_print_row(stored->secret ? "exposed" : "public", stored->name, stored->shape,
                          cli_format("%s, %s", stored->kind == TRF_REAL ? "real" : "integer",
                                     cli_reason_text(stored)));
}

void cli_print_layers(const trf_plan *plan, int64_t runs) {
    uint64_t times = (uint64_t)runs;
    printf("\n  %-48s %10s %7s %14s\n", "Layer", "bytes", "rounds", "multiply-adds");
    const trf_layer_cost *layer;
    for (size_t i = 0; (layer = trf_plan_layer(plan, i)); i++)
        if (layer->bytes || layer->multiply_adds)
            printf("  %-48s %10s %7" PRIu64 " %14" PRIu64 "\n", cli_printable(layer->name),
                   cli_bytes_text((double)(times * layer->bytes)), times * layer->rounds,
                   times * layer->multiply_adds);
}

void cli_print_totals(const cli_totals *totals) {
    printf("\nCost, with bytes summed over the three parties\n");
    printf("  bytes   %" PRIu64 " (%s)\n", totals->bytes, cli_bytes_text((double)totals->bytes));
    printf("  rounds  %" PRIu64 "\n", totals->rounds);
    printf("  memory  %s, %s and %s at parties 0, 1 and 2\n",
           cli_bytes_text((double)totals->memory[0]), cli_bytes_text((double)totals->memory[1]),
           cli_bytes_text((double)totals->memory[2]));
    trf_estimate_options setting = cli_forecast_setting(totals->spec);
    const trf_estimate *time = &totals->time;
    printf("  time    about %.3g s %s and %g ms: %.2g waiting, %.2g sending, %.2g computing\n",
           time->seconds,
           setting.bandwidth > 0 ? cli_format("at %g Mbit/s", setting.bandwidth * 8 / 1e6)
                                 : "with loopback",
           setting.latency * 1e3, time->waiting, time->sending, time->computing);
}

bool cli_prints_cost(const char *report) {
    return !report || strcmp(report, "-") != 0;
}

json_t *cli_totals_report(const cli_totals *totals) {
    const trf_options *options = &totals->spec->options;
    json_t *report = json_pack("{s:s, s:s, s:i, s:s, s:b, s:I, s:I, s:[I,I,I], s:f, s:O}",
                               "version", trf_version(), "command", "cost", "precision",
                               options->precision, "rounding", cli_rounding_text(options), "guard",
                               !options->no_guard, "bytes", (json_int_t)totals->bytes, "rounds",
                               (json_int_t)totals->rounds, "memory", (json_int_t)totals->memory[0],
                               (json_int_t)totals->memory[1], (json_int_t)totals->memory[2],
                               "estimated_seconds", totals->time.seconds, "layers", totals->layers);
    cli_defer(report, (void (*)(void *))json_delete);
    return report;
}

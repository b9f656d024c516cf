/* trefoil calibrate: finds each tensor's number format from sample data. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/inference.h"

typedef struct calibrate_spec {
    cli_inference_spec inference;
    trf_calibration_options options;
    const char *save;
} calibrate_spec;

typedef struct sample {
    cli_party *self;
    cli_inference job;
} sample;

static trf_status feed_batch(trf_plan *plan, int64_t batch, void *user) {
    (void)plan; /* it is the job's */
    sample *s = user;
    return cli_inference_feed(s->self, &s->job, batch);
}

static void print_figures(const calibrate_spec *spec, const trf_calibration *found) {
    printf("Gave %zu of %zu tensors a format, in steps of about 2^-%d of their root mean square,\n"
           "or 2^-%d for weights.\n",
           found->entries, found->tensors, found->bits, found->weight_bits);
    printf("On shares the sample is off by %.2g of an output's largest value; the tolerance is "
           "%g.\n",
           found->error, spec->options.tolerance);
    if (found->near_ties)
        printf("Integer results that differ at a near-tie: %" PRId64 ".\n", found->near_ties);
    printf("A batch sends %s", cli_bytes_text((double)found->bytes));
    if (found->default_bytes)
        printf(", and %s without formats", cli_bytes_text((double)found->default_bytes));
    printf(".\nEvery party needs %s. It tells them the sizes of the weights and of the sample.\n",
           cli_printable(spec->save));
}

static trf_status calibrate(cli_party *self, const void *argument) {
    const calibrate_spec *spec = argument;
    sample s = {self, {.spec = &spec->inference}};
    CLI_TRY(cli_inference_alone(self, &s.job));
    trf_calibration found = {.size = sizeof found};
    trf_formats *formats =
        trf_calibrate(s.job.plan, s.job.batches.count, feed_batch, &s, &spec->options, &found);
    if (!formats)
        return trf_party_error(self->party)->status;
    CLI_TRY(CLI_KEEP(formats, trf_formats_free, self->error));
    CLI_TRY(trf_formats_set_label(formats, cli_model_label(s.job.model.model), self->error));
    CLI_TRY(trf_formats_save(formats, spec->save, self->error));
    print_figures(spec, &found);
    return TRF_OK;
}

static trf_status check_save(const calibrate_spec *spec, trf_error *error) {
    if (!spec->save)
        return cli_refuse(error, "the formats would be lost: give --save FORMATS.json");
    if (strcmp(spec->save, "-") == 0)
        return cli_refuse(error, "--save needs a file: the formats do not go to standard output");
    const cli_files *inputs = &spec->inference.inputs.files;
    bool needed = cli_same_file(spec->save, spec->inference.model.file.path);
    for (size_t i = 0; i < inputs->count; i++)
        needed |= cli_same_file(spec->save, inputs->items[i].path);
    if (needed)
        return cli_refuse(error, "--save would overwrite %s, which is the model or an input",
                          spec->save);
    CLI_TRY(cli_check_writable(spec->save, error));
    /* A model may keep its weights in other files, of any name. */
    struct stat old;
    if (!cli_has_ending(spec->save, ".json") && stat(spec->save, &old) == 0 && old.st_size > 0)
        return cli_refuse(error, "--save would overwrite %s, whose name does not end in .json",
                          spec->save);
    return TRF_OK;
}

trf_status cli_calibrate(int argc, char **argv, trf_error *error) {
    calibrate_spec spec = {
        .options = *TRF_CALIBRATION_OPTIONS(.tolerance = TRF_DEFAULT_CALIBRATION_TOLERANCE)};
    cli_where where = {.mode = {.index = CLI_PLAIN, .given = true}};
    cli_syntax syntax = {
        .usage = "calibrate MODEL.onnx --input [NAME=]FILE... --save FORMATS.json",
        .about = "Finds the range and the step that each tensor needs on sample data, for\n"
                 "--formats. It has no secrecy: it runs on one machine, which needs the weights\n"
                 "and the sample. The file is public, and tells the sizes of both. --output only\n"
                 "chooses among the outputs.",
        .operands = {.least = 1, .most = 1}};
    cli_option(&syntax, "save", "FORMATS.json", "where the formats go", cli_parse_text, &spec.save);
    cli_option(&syntax, "tolerance", "X",
               "allowed error, as a part of an output's largest value (default 0.001)",
               cli_parse_positive, &spec.options.tolerance);
    cli_option(&syntax, "headroom", "X",
               "how many times larger than in the sample a value may be (default 4)",
               cli_parse_positive, &spec.options.headroom);
    cli_inference_options(&syntax, &spec.inference);
    cli_compute_options(&syntax, &where.options);
    cli_csv_options(&syntax, &spec.inference.inputs.latest);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.inference.model.file,
                           error));
    CLI_TRY(cli_inference_refuse_shares(&spec.inference, "calibrate", error));
    CLI_TRY(check_save(&spec, error));
    return cli_launch(&where, calibrate, &spec, error);
}

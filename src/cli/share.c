/* trefoil share: an owner splits an array or a model into one sealed file for each party. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/model.h"

typedef struct request {
    cli_model_spec source; /* its file may be an array too */
    const char *name, *cluster_path, *tensor;
    trf_cluster *cluster;
    trf_options options;
    cli_choice kind, party;
    trf_paddle_options paddle; /* the record's rank is -1 without --paddle */
} request;

static trf_kind kind_of(trf_dtype dtype) {
    return dtype == TRF_F32 || dtype == TRF_F64 ? TRF_REAL
           : dtype == TRF_BOOL                  ? TRF_BIT
                                                : TRF_INTEGER;
}

/* A value that does not fit is named by its position alone. */
static trf_status name_file(const request *r, trf_status status, trf_error *error) {
    return status == TRF_ERROR_RANGE ? cli_explain(error, "%s", r->source.file.path) : status;
}

static trf_status share_array(const request *r, trf_error *error) {
    const trf_data *file = cli_file_data(&r->source.file);
    trf_reader *reader = trf_reader_open(file->path, file->csv, error);
    CLI_TRY(CLI_KEEP(reader, trf_reader_free, error));
    for (size_t i = 0; trf_reader_note(reader, i); i++)
        (void)fprintf(stderr, "Warning: %s\n", trf_reader_note(reader, i));
    trf_kind kind = r->kind.given ? (trf_kind)r->kind.index : kind_of(trf_reader_dtype(reader));
    trf_status status = trf_share_array(
        reader, r->name, r->cluster,
        TRF_SHARE_OPTIONS(.precision = r->options.precision, .kind = kind, .tensor = r->tensor),
        error);
    CLI_TRY(name_file(r, status, error));
    (void)fprintf(stderr, "Shared '%s', of shape %s.\n", cli_printable(r->tensor),
                  trf_shape_text(trf_reader_shape(reader)).text);
    return TRF_OK;
}

static trf_status share_model(const request *r, trf_error *error) {
    trf_model *model;
    CLI_TRY(cli_model_load(&r->source, true, &model, error));
    if (trf_file_same(r->source.file.path, cli_format("%s.onnx", r->name)))
        return cli_refuse(error, "writing %s.onnx over the model would destroy its weights",
                          r->name);
    trf_status status = trf_share_model(
        model, r->name, r->cluster, TRF_SHARE_OPTIONS(.precision = r->options.precision), error);
    CLI_TRY(name_file(r, status, error));
    size_t count = 0;
    for (size_t i = 0; trf_model_stored(model, i); i++)
        count += trf_model_stored(model, i)->secret;
    cli_warn_of_irregular(model);
    (void)fprintf(stderr, "Shared %zu weights. Every party needs the architecture, %s.onnx.\n",
                  count, cli_printable(r->name));
    return TRF_OK;
}

static void add_options(cli_syntax *syntax, request *r, cli_file **latest) {
    cli_option(syntax, "cluster", "FILE", "the parties, to whose keys the files are sealed",
               cli_parse_text, &r->cluster_path);
    cli_precision_option(syntax, &r->options);
    cli_heading(syntax, "For an array");
    cli_option(syntax, "kind", r->kind.words,
               "what its values are (default: by a .npy file's type; real for CSV)",
               cli_parse_choice, &r->kind);
    cli_option(syntax, "tensor", "NAME", "its name in the sharing (default data)", cli_parse_text,
               &r->tensor);
    cli_csv_options(syntax, latest);
    cli_heading(syntax, "For a model");
    cli_secrecy_options(syntax, &r->source);
    cli_heading(syntax, "For PaddleFL's FILE.part0, FILE.part1 and FILE.part2");
    cli_option(syntax, "paddle", "SHAPE",
               "convert them; one record has this shape, such as 1x28x28", cli_parse_shape,
               &r->paddle.record);
    cli_option(syntax, "single", NULL, "they hold one record, which is the tensor", cli_parse_flag,
               &r->paddle.single);
    cli_option(syntax, "party", "N", "convert this party's part alone", cli_parse_choice,
               &r->party);
    cli_option(syntax, "label", "TEXT", "with --party: the same at all three, new for each sharing",
               cli_parse_text, &r->paddle.label);
}

/* An option that does nothing must not look as if it had: --party would seem to keep two files
 * back. */
static trf_status check_options(const request *r, bool paddle, bool model, trf_error *error) {
    if (!cli_has_ending(r->name, ".shares"))
        return cli_refuse(error, "the name of a sharing ends in .shares, and %s does not", r->name);
    if (!r->cluster_path)
        return cli_refuse(error, "give --cluster FILE: the shares are sealed to the parties' keys");
    if (!paddle && (r->paddle.single || r->party.given || r->paddle.label))
        return cli_refuse(error, "--single, --party and --label go with --paddle");
    if (!model && (r->source.to_public.count || r->source.to_secret.count))
        return cli_refuse(error, "--public and --secret are for a model");
    if ((paddle || model) && (r->kind.given || r->source.file.csv.column_count))
        return cli_refuse(error, "--kind, --columns and --except are for an array file");
    return TRF_OK;
}

trf_status cli_share(int argc, char **argv, trf_error *error) {
    request r = {.source.file.who = TRF_PARTY(0),
                 .tensor = "data",
                 .kind.words = "real|integer|bit",
                 .party.words = "0|1|2",
                 .paddle = *TRF_PADDLE_OPTIONS(.record.rank = -1)};
    cli_file *latest = &r.source.file;
    cli_syntax syntax = {
        .usage = "share FILE NAME.shares --cluster FILE",
        .about =
            "Splits a .npy, .csv or .onnx file into NAME.shares.0, .1 and .2, each sealed to its\n"
            "party. No party alone learns anything from its file but names and shapes. A job\n"
            "takes NAME.shares in place of the file.",
        .operands = {.least = 2, .most = 2}};
    add_options(&syntax, &r, &latest);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    const char *path = r.source.file.path = syntax.operands.given.items[0];
    r.name = syntax.operands.given.items[1];
    bool paddle = r.paddle.record.rank >= 0, model = !paddle && cli_has_ending(path, ".onnx");
    CLI_TRY(check_options(&r, paddle, model, error));
    CLI_TRY(CLI_KEEP(r.cluster = trf_cluster_load(r.cluster_path, error), trf_cluster_free, error));
    r.paddle.tensor = r.tensor;
    r.paddle.parties = r.party.given ? TRF_PARTY(r.party.index) : TRF_PUBLIC;
    CLI_TRY(paddle  ? trf_paddle_import(path, r.name, r.cluster, &r.paddle, error)
            : model ? share_model(&r, error)
                    : share_array(&r, error));
    for (int party = 0; party < 3; party++)
        if (r.paddle.parties & TRF_PARTY(party))
            (void)fprintf(stderr, "%s.%d is for party %d.\n", cli_printable(r.name), party, party);
    return TRF_OK;
}

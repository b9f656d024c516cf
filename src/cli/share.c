/* trefoil share: an owner splits an array or a model into one sealed file for each party. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/model.h"
#include "cli/source.h"

typedef struct request {
    cli_model_spec source; /* its file may be an array too */
    const char *name, *cluster_path, *tensor;
    trf_cluster *cluster;
    trf_options options;
    cli_choice kind, party;
    trf_paddle_options paddle; /* the record's rank is -1 without --paddle */
} request;

/* A small weight or a narrow table may be in any unit, and gets twice the fraction bits. A job must
 * round those away where it has no use for them, which would be dear for a large one. */
enum { MOST_FINE_WEIGHTS = 1 << 16, MOST_FINE_COLUMNS = 256 };

static trf_shared_tensor describe(const request *r, const char *name, trf_shape shape,
                                  trf_kind kind, bool fine) {
    int bits = r->options.precision;
    if (fine && 2 * bits > TRF_MAX_PRECISION)
        bits *= 2;
    return (trf_shared_tensor){name, shape, kind, kind == TRF_REAL ? bits : 0};
}

static trf_kind kind_of(trf_dtype dtype) {
    return dtype == TRF_F32 || dtype == TRF_F64 ? TRF_REAL
           : dtype == TRF_BOOL                  ? TRF_BIT
                                                : TRF_INTEGER;
}

static trf_status split(const request *r, trf_splitter *splitter, const double *values,
                        size_t count, trf_error *error) {
    trf_status status = trf_splitter_write(splitter, values, count, error);
    return status == TRF_ERROR_RANGE ? cli_explain(error, "%s", r->source.file.path) : status;
}

static trf_status share_array(const request *r, trf_error *error) {
    enum { CHUNK = 1 << 16 };
    trf_reader *reader;
    CLI_TRY(cli_file_open(&r->source.file, &reader, error));
    trf_shape shape = trf_reader_shape(reader);
    trf_kind kind = r->kind.given ? (trf_kind)r->kind.index : kind_of(trf_reader_dtype(reader));
    trf_shared_tensor tensor =
        describe(r, r->tensor, shape, kind, cli_row_size(shape) <= MOST_FINE_COLUMNS);
    trf_splitter *splitter = trf_splitter_open(
        r->name, TRF_SHARING(.tensors = &tensor, .tensor_count = 1), r->cluster, error);
    CLI_TRY(CLI_KEEP(splitter, trf_splitter_free, error));
    int64_t rows = cli_rows(shape), columns = cli_row_size(shape);
    int64_t step = columns < CHUNK ? CHUNK / columns : 1;
    double *values = cli_alloc((size_t)(step * columns), sizeof *values);
    for (int64_t row = 0; row < rows; row += step) {
        int64_t taken = rows - row < step ? rows - row : step;
        CLI_TRY(trf_reader_read(reader, row, taken, values, error));
        CLI_TRY(split(r, splitter, values, (size_t)(taken * columns), error));
    }
    CLI_TRY(trf_splitter_commit(splitter, error));
    (void)fprintf(stderr, "Shared '%s', of shape %s.\n", cli_printable(tensor.name),
                  trf_shape_text(shape).text);
    return TRF_OK;
}

static trf_status share_model(const request *r, trf_error *error) {
    trf_model *model;
    CLI_TRY(cli_model_load(&r->source, true, &model, error));
    trf_shared_tensor *tensors =
        cli_alloc(cli_model_count(model, trf_model_stored), sizeof *tensors);
    size_t count = 0;
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++)
        if (stored->secret && trf_shape_count(stored->shape) > 0)
            tensors[count++] = describe(r, stored->name, stored->shape, stored->kind,
                                        trf_shape_count(stored->shape) <= MOST_FINE_WEIGHTS);
    if (count == 0)
        return cli_refuse(error, "%s has no secret weights to share", r->source.file.path);
    uint8_t digest[32];
    trf_model_digest(model, digest);
    trf_splitter *splitter =
        trf_splitter_open(r->name,
                          TRF_SHARING(.tensors = tensors, .tensor_count = count, .note = digest,
                                      .note_bytes = sizeof digest),
                          r->cluster, error);
    CLI_TRY(CLI_KEEP(splitter, trf_splitter_free, error));
    for (size_t i = 0; i < count; i++) {
        cli_kept *mark = cli_mark();
        size_t elements = (size_t)trf_shape_count(tensors[i].shape);
        double *values = cli_alloc(elements, sizeof *values);
        CLI_TRY(trf_model_get(model, tensors[i].name, values, elements, error));
        CLI_TRY(split(r, splitter, values, elements, error));
        cli_unwind(mark);
    }
    CLI_TRY(trf_model_save(model, cli_format("%s.onnx", r->name), true, error));
    CLI_TRY(trf_splitter_commit(splitter, error));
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

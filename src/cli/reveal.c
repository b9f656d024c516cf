/* trefoil reveal: a recipient puts a sharing together, or a party seals its part to a recipient. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/files.h"

typedef struct request {
    const char *name, *output, *tensor, *seal_to;
    bool paddle, single;
    cli_texts key_paths;
    trf_key **keys;
    trf_share_reader *readers[3];
    size_t reader_count;
} request;

/* Gives the key that a file is sealed to, or NULL if it is none of ours. */
static trf_status find_key(const request *r, const char *path, const trf_key **key,
                           trf_error *error) {
    int party;
    trf_public_key recipient;
    *key = NULL;
    CLI_TRY(trf_share_file_inspect(path, &party, &recipient, error));
    for (size_t i = 0; i < r->key_paths.count; i++)
        if (strcmp(trf_key_public(r->keys[i]).text, recipient.text) == 0)
            *key = r->keys[i];
    return TRF_OK;
}

/* Opens each of the three files that is there and is ours, and fails unless that makes `needed`. */
static trf_status open_files(request *r, size_t needed, trf_error *error) {
    r->keys = cli_alloc(r->key_paths.count, sizeof *r->keys);
    for (size_t i = 0; i < r->key_paths.count; i++)
        CLI_TRY(
            CLI_KEEP(r->keys[i] = trf_key_load(r->key_paths.items[i], error), trf_key_free, error));
    const char *lacking = "";
    for (int party = 0; party < 3; party++) {
        const char *path = cli_format("%s.%d", r->name, party);
        bool present = access(path, F_OK) == 0;
        const trf_key *key = NULL;
        if (present)
            CLI_TRY(find_key(r, path, &key, error));
        if (key)
            CLI_TRY(
                CLI_KEEP(r->readers[r->reader_count++] = trf_share_reader_open(path, key, error),
                         trf_share_reader_free, error));
        else
            lacking = cli_format("%s%s %s %s", lacking, *lacking ? "," : "", path,
                                 present ? "is sealed to another key" : "is missing");
    }
    if (r->reader_count >= needed)
        return TRF_OK;
    return cli_refuse(error, "this takes %s, but%s",
                      needed == 1 ? "a file that the key opens" : "the files of two parties",
                      lacking);
}

static trf_status reseal(const request *r, trf_error *error) {
    if (!cli_has_ending(r->output, ".shares"))
        return cli_refuse(error, "--seal-to writes a sharing, whose name must end in .shares");
    trf_public_key recipient;
    CLI_TRY(trf_public_key_load(r->seal_to, &recipient, error));
    for (size_t i = 0; i < r->reader_count; i++) {
        const char *path = cli_format("%s.%d", r->output, trf_share_reader_party(r->readers[i]));
        const trf_key *ours;
        if (find_key(r, path, &ours, &(trf_error){0}) == TRF_OK && ours)
            return cli_refuse(error, "writing %s would lock you out of the shares in it", path);
        CLI_TRY(trf_share_reseal(r->readers[i], path, recipient, error));
        (void)fprintf(stderr, "Only the key of %s opens %s.\n", cli_printable(r->seal_to),
                      cli_printable(path));
    }
    if (access(cli_format("%s.onnx", r->name), F_OK) != 0)
        return TRF_OK;
    trf_model *model = trf_sharing_architecture(r->name, r->readers[0], error);
    CLI_TRY(CLI_KEEP(model, trf_model_free, error));
    return trf_model_save(model, cli_format("%s.onnx", r->output), true, error);
}

static trf_status export_parts(const request *r, trf_error *error) {
    CLI_TRY(trf_paddle_export(r->readers, r->reader_count, r->tensor, r->single, r->output, error));
    if (r->reader_count == 1 && trf_share_reader_overflow(r->readers[0], NULL, NULL))
        (void)fprintf(stderr,
                      "Warning: one file does not show whether the job that wrote %s overflowed, "
                      "and PaddleFL's parts never will.\n",
                      cli_printable(r->name));
    return TRF_OK;
}

trf_status cli_reveal(int argc, char **argv, trf_error *error) {
    request r = {0};
    cli_syntax syntax = {
        .usage = "reveal NAME.shares OUTPUT --key FILE...",
        .about =
            "Puts any two or all three of NAME.shares.0, .1 and .2 together as a .npy, .csv or\n"
            ".onnx file. So that no party gives its key away, each first seals its file to the\n"
            "recipient: trefoil reveal NAME.shares FOR.shares --key OWN.key --seal-to THEIR.pub",
        .operands = {.least = 2, .most = 2}};
    cli_option(&syntax, "key", "FILE", "a secret key that opens some of the files; may be repeated",
               cli_parse_texts, &r.key_paths);
    cli_option(&syntax, "tensor", "NAME", "which tensor to write, if there are several",
               cli_parse_text, &r.tensor);
    cli_option(&syntax, "seal-to", "FILE.pub", "write the same shares, sealed to this key instead",
               cli_parse_text, &r.seal_to);
    cli_option(&syntax, "paddle", NULL,
               "write PaddleFL's OUTPUT.part0, 1 and 2, which are not sealed", cli_parse_flag,
               &r.paddle);
    cli_option(&syntax, "single", NULL, "with --paddle: one record in all, not one a row",
               cli_parse_flag, &r.single);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    r.name = syntax.operands.given.items[0];
    r.output = syntax.operands.given.items[1];
    bool model = !r.paddle && cli_has_ending(r.output, ".onnx");
    if (!cli_has_ending(r.name, ".shares"))
        return cli_refuse(error, "name the sharing as NAME.shares, not as %s", r.name);
    if (!r.key_paths.count)
        return cli_refuse(error, "give --key FILE: share files are sealed");
    if (r.seal_to && r.paddle)
        return cli_refuse(error, "PaddleFL's files cannot be sealed: give --paddle or --seal-to");
    if (r.tensor && (r.seal_to || model))
        return cli_refuse(error,
                          "--tensor cannot narrow a model or --seal-to, which hand over all");
    if (r.single && !r.paddle)
        return cli_refuse(error, "--single goes with --paddle");
    CLI_TRY(open_files(&r, r.seal_to || r.paddle ? 1 : 2, error));
    if (r.paddle)
        return export_parts(&r, error);
    if (r.seal_to)
        return reseal(&r, error);
    return model ? trf_reveal_model(r.readers, r.reader_count, r.name, r.output, error)
                 : trf_reveal_array(r.readers, r.reader_count, r.tensor, r.output, error);
}

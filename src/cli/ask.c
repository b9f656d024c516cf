/* trefoil ask: a client of three parties that serve a model. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/where.h"
#include "trefoil/client.h"

typedef struct ask_spec {
    const char *cluster, *key;
    double timeout;
    cli_files inputs, outputs;
    cli_file *latest; /* for cli_csv_options */
} ask_spec;

static const char *type_text(trf_dtype dtype) {
    switch (dtype) {
    case TRF_F32: return "float32";
    case TRF_F64: return "float64";
    case TRF_I32: return "int32";
    case TRF_I64: return "int64";
    case TRF_U8: return "uint8";
    case TRF_BOOL: return "bool";
    }
    return "?";
}

static const char *dimension_text(const trf_model_value *value, int axis) {
    if (value->shape.dims[axis] >= 0)
        return cli_format("%" PRId64, value->shape.dims[axis]);
    return value->dim_names[axis] ? cli_printable(value->dim_names[axis]) : "?";
}

static void print_value(const char *role, const trf_model_value *value) {
    const char *dims = value->shape.rank < 0 ? "..." : "";
    for (int axis = 0; axis < value->shape.rank; axis++)
        dims = cli_format("%s%s%s", dims, axis ? "," : "", dimension_text(value, axis));
    printf("%-7s %-24s %-8s [%s]\n", role, cli_printable(value->name), type_text(value->dtype),
           dims);
}

static void print_model(const trf_client *client) {
    const trf_model_value *value;
    for (size_t i = 0; (value = trf_client_input(client, i)); i++)
        print_value("input", value);
    for (size_t i = 0; (value = trf_client_output(client, i)); i++)
        print_value("output", value);
}

static trf_status open_client(const ask_spec *spec, trf_client **client, trf_error *error) {
    trf_cluster *cluster;
    trf_key *key;
    CLI_TRY(CLI_KEEP(cluster = trf_cluster_load(spec->cluster, error), trf_cluster_free, error));
    CLI_TRY(CLI_KEEP(key = trf_key_load(spec->key, error), trf_key_free, error));
    *client = trf_client_open(
        cluster, key, TRF_CLIENT_OPTIONS(.timeout = spec->timeout, .warn = cli_print_warning),
        error);
    return CLI_KEEP(*client, trf_client_free, error);
}

static void add_files(trf_client *client, trf_role role, cli_files files) {
    for (size_t i = 0; i < files.count; i++)
        trf_client_add(client, role, cli_file_data(&files.items[i]));
}

trf_status cli_ask(int argc, char **argv, trf_error *error) {
    ask_spec spec = {.timeout = CLI_USUAL_TIMEOUT};
    spec.inputs.latest = &spec.latest;
    cli_syntax syntax = {
        .usage =
            "ask --cluster FILE --key CLIENT.key --input [NAME=]FILE... --output [NAME=]FILE...",
        .about = "Runs the model that three parties serve. None of them learns the data or the\n"
                 "result. FILE is .npy or .csv. With neither --input nor --output, it lists the\n"
                 "model's inputs and outputs."};
    cli_option(&syntax, "cluster", "FILE", "the parties' addresses and public keys", cli_parse_text,
               &spec.cluster);
    cli_option(&syntax, "key", "CLIENT.key", "a secret key whose CLIENT.pub all three parties list",
               cli_parse_text, &spec.key);
    cli_option(&syntax, "input", "[NAME=]FILE", "data for one of the model's inputs",
               cli_parse_own_files, &spec.inputs);
    cli_option(&syntax, "output", "[NAME=]FILE", "where one of the model's outputs goes",
               cli_parse_own_files, &spec.outputs);
    cli_option(&syntax, "timeout", "SECONDS", "for connecting, and for each request (default 60)",
               cli_parse_positive, &spec.timeout);
    cli_csv_options(&syntax, &spec.latest);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    if (!spec.cluster || !spec.key)
        return cli_refuse(error, "a client needs --cluster FILE and --key CLIENT.key");
    if (spec.inputs.count && !spec.outputs.count)
        return cli_refuse(error, "the answer would go nowhere: give --output FILE");

    trf_client *client;
    CLI_TRY(open_client(&spec, &client, error));
    if (!spec.outputs.count) {
        print_model(client);
        return TRF_OK;
    }
    add_files(client, TRF_ROLE_INPUT, spec.inputs);
    add_files(client, TRF_ROLE_OUTPUT, spec.outputs);
    return trf_client_ask(client, error);
}

#include "cli/cost_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const json_t *item(const json_t *object, const char *key, size_t index) {
    return json_array_get(json_object_get(object, key), index);
}

static bool has_role(const json_t *row, const char *role) {
    return strcmp(cli_text_of(row, "role"), role) == 0;
}

static void print_row(const char *role, const json_t *row, const char *remark) {
    if (json_is_null(json_object_get(row, "shape")))
        printf("  %-7s %-41s %s\n", role, cli_text_of(row, "name"), remark);
    else
        printf("  %-7s %-24s %-16s %s\n", role, cli_text_of(row, "name"),
               cli_shape_of(row, "shape"), remark);
}

static void print_knowledge(const json_t *report) {
    const json_t *row;
    printf("Who learns what\n");
    for (size_t i = 0; (row = item(report, "knowledge", i)); i++) {
        print_row(cli_text_of(row, "role"), row, cli_text_of(row, "remark"));
        if (has_role(row, "weights") && !has_role(item(report, "knowledge", i + 1), "weights"))
            printf("  All parties know the architecture, every shape, and any public tensors "
                   "below.\n");
    }
    for (size_t i = 0; (row = item(report, "disclosures", i)); i++)
        printf("  %s\n", json_string_value(row));
    for (size_t i = 0; (row = item(report, "weights", i)); i++) {
        printf("%s", i ? "" : "\nThe weights, for patterns\n");
        print_row("weight", row, cli_text_of(row, "remark"));
    }
}

static void print_messages(const json_t *privacy, const char *phase) {
    const json_t *counts = json_object_get(privacy, phase);
    printf("  %-7s %" PRId64 " under a fresh pad, %" PRId64 " with point-function keys, %" PRId64
           " that reveal an output\n",
           phase, cli_integer_of(counts, "padded"), cli_integer_of(counts, "point_keys"),
           cli_integer_of(counts, "reveals"));
}

static void print_privacy(const json_t *report, const json_t *privacy) {
    printf("\nThe privacy checker accounts for every message\n");
    print_messages(privacy, "setup");
    print_messages(privacy, "run");
    const json_t *row, *name;
    for (size_t i = 0; (row = item(report, "knowledge", i)); i++) {
        bool depends = false;
        for (size_t j = 0; (name = item(privacy, "depend_on_masks", j)); j++)
            depends |= json_equal(name, json_object_get(row, "name"));
        if (has_role(row, "output") || has_role(row, "argmax"))
            print_row("output", row, depends ? "depends on masks" : "depends on no mask");
    }
    if (item(privacy, "depend_on_masks", 0))
        printf("  A recipient can learn from how such an output was rounded, and more with each "
               "repeat.\n  --rounding exact prevents that.\n");
}

static void print_layers(const json_t *report) {
    printf("\n  %-48s %10s %7s %14s\n", "Layer", "bytes", "rounds", "multiply-adds");
    const json_t *layer;
    for (size_t i = 0; (layer = item(report, "layers", i)); i++)
        printf("  %-48s %10s %7" PRId64 " %14" PRId64 "\n", cli_text_of(layer, "name"),
               cli_bytes_text(cli_real_of(layer, "bytes")), cli_integer_of(layer, "rounds"),
               cli_integer_of(layer, "multiply_adds"));
}

static const char *memory_of(const json_t *report, size_t party) {
    return cli_bytes_text(json_number_value(item(report, "memory", party)));
}

static void print_totals(const json_t *report, const trf_estimate_options *setting) {
    printf("\nCost, with bytes summed over the three parties\n");
    printf("  bytes   %" PRId64 " (%s)\n", cli_integer_of(report, "bytes"),
           cli_bytes_text(cli_real_of(report, "bytes")));
    printf("  rounds  %" PRId64 "\n", cli_integer_of(report, "rounds"));
    printf("  memory  %s, %s and %s at parties 0, 1 and 2, and at each about %s for the plan\n",
           memory_of(report, 0), memory_of(report, 1), memory_of(report, 2),
           cli_bytes_text(cli_real_of(report, "host_memory")));
    const json_t *time = json_object_get(report, "estimate");
    printf("  time    about %.3g s %s and %g ms: %.2g waiting, %.2g sending, %.2g computing\n",
           cli_real_of(report, "estimated_seconds"),
           setting->bandwidth > 0 ? cli_format("at %g Mbit/s", setting->bandwidth * 8 / 1e6)
                                  : "with loopback",
           setting->latency * 1e3, cli_real_of(time, "waiting"), cli_real_of(time, "sending"),
           cli_real_of(time, "computing"));
}

static void print_token(const char *which, const json_t *pass) {
    if (pass)
        printf("  %-7s token: %s and %" PRId64 " rounds\n", which,
               cli_bytes_text(cli_real_of(pass, "bytes")), cli_integer_of(pass, "rounds"));
}

static void print_batches(const json_t *report) {
    print_token("first", json_object_get(report, "first_token"));
    print_token("next", json_object_get(report, "next_token"));
    if (cli_integer_of(report, "batches") > 1)
        printf("  batches %" PRId64 " of %" PRId64 " rows, %" PRId64 " in flight\n",
               cli_integer_of(report, "batches"), cli_integer_of(report, "batch_rows"),
               cli_integer_of(report, "in_flight"));
    printf("  setup   %" PRId64 " bytes (%s), once, to share the weights\n",
           cli_integer_of(report, "setup_bytes"),
           cli_bytes_text(cli_real_of(report, "setup_bytes")));
}

static void print_steps(const json_t *report) {
    printf("  steps   %" PRId64 " of %" PRId64 " rows, each of %s and %" PRId64 " rounds\n",
           cli_integer_of(report, "steps"), cli_integer_of(report, "step_rows"),
           cli_bytes_text(cli_real_of(report, "step_bytes")),
           cli_integer_of(report, "step_rounds"));
}

void cli_print_cost(const json_t *report, const trf_estimate_options *setting) {
    const json_t *privacy = json_object_get(report, "privacy");
    print_knowledge(report);
    if (privacy)
        print_privacy(report, privacy);
    print_layers(report);
    print_totals(report, setting);
    (json_object_get(report, "steps") ? print_steps : print_batches)(report);
}

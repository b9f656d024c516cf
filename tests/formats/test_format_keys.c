/* Which tensors an entry of the formats names, and that the parties compare their formats. */
#include <stdlib.h>

#include "formats/scratch.h"
#include "graph/formats.h"
#include "graph/order.h"
#include "support/parties.h"

static trf_formats *formats_of(const trf_format_entry *entries, size_t count) {
    trf_formats *formats = trf_formats_new(NULL);
    for (size_t i = 0; i < count; i++)
        if (trf_formats_add(formats, &entries[i], NULL) != TRF_OK)
            return NULL;
    return formats;
}

static void entries_find_their_tensors_and_no_others(void **state) {
    (void)state;
    trf_graph *graph = trf_graph_new();
    trf_tensor *part = trf_input(graph, "x#12", TRF_SHAPE(2), TRF_PARTY(1));
    trf_tensor *odd = trf_input(graph, "x#b\n\xff", TRF_SHAPE(2), TRF_PARTY(2));
    trf_tensor *ids = trf_input_kind(graph, "ids", TRF_SHAPE(2), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *shared = trf_input_shared(graph, "w", TRF_SHAPE(2), TRF_REAL, 18, true);
    trf_graph_layer(graph, "block");
    trf_tensor *first = trf_add(part, odd);
    trf_graph_layer(graph, "other");
    trf_tensor *other = trf_add(first, shared);
    trf_graph_layer(graph, "block");
    trf_tensor *second = trf_add(other, other), *moved = trf_reshape(second, TRF_SHAPE(2, 1));
    const trf_format_entry entries[] = {
        {.name = "x", .frac = 1},
        {.name = "x#b\\x0a\\xff", .frac = 2},
        {.name = "w", .frac = 3},
        {.layer = "block", .op = "add", .ordinal = 1, .frac = -4, .range = 9},
        {.name = "ids", .frac = 5},
        {.layer = "block", .op = trf_tensor_op(moved), .frac = 6},
        {.name = "absent", .frac = 7}};
    trf_formats *formats = formats_of(entries, LENGTH(entries));
    assert_int_equal(trf_graph_use_formats(graph, formats), 4);
    trf_formats_free(formats);
    assert_true(part->calibrated.frac == 1 && odd->calibrated.frac == 2);
    assert_true(shared->calibrated.frac == 3);
    assert_true(second->calibrated.given && second->calibrated.frac == -4);
    assert_int_equal(second->calibrated.range, 9);
    assert_false(first->calibrated.given || other->calibrated.given);
    assert_false(ids->calibrated.given || moved->calibrated.given);

    assert_int_equal(trf_graph_use_formats(graph, NULL), 0);
    assert_false(second->calibrated.given);
    trf_graph_free(graph);
}

/* ---- Exported models ---- */

typedef struct variant {
    int64_t batch, sequence;
    trf_parties owner; /* 0 for a sharing */
    bool argmax;
} variant;

static trf_tensor *shared_weight(void *user, trf_graph *graph, const trf_model_value *stored) {
    (void)user;
    return trf_input_shared(graph, stored->name, stored->shape, stored->kind,
                            stored->kind == TRF_REAL ? 18 : 0, true);
}

static trf_graph *import(const trf_model *model, variant v, trf_order *order) {
    trf_graph *graph = trf_graph_new();
    trf_tensor *inputs[4], *outputs[8];
    const trf_model_value *input;
    for (size_t i = 0; (input = trf_model_input(model, i)); i++) {
        trf_shape shape = input->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (shape.dims[axis] < 0)
                shape.dims[axis] = axis ? v.sequence : v.batch;
        inputs[i] = trf_input_kind(graph, input->name, shape, TRF_PARTY(1), input->kind);
    }
    const trf_import_options *options =
        TRF_IMPORT_OPTIONS(.owner = v.owner, .weight = v.owner ? NULL : shared_weight);
    assert_ok(trf_model_build(model, graph, inputs, outputs, options), trf_graph_error(graph));
    trf_tensor *result = v.argmax ? trf_argmax(outputs[0], -1, false) : outputs[0];
    assert_int_equal(trf_order_tensors(&result, 1, TRF_TO_LOWER, order, NULL), TRF_OK);
    return graph;
}

/* Each entry's format is a serial number, by which its tensor can be told in another graph. */
static trf_formats *number_tensors(const trf_model *model) {
    trf_order order = {0};
    trf_graph *graph = import(model, (variant){2, 5, TRF_PARTY(0), false}, &order);
    trf_arena arena = {.error = &graph->error};
    trf_format_entry **keys = trf_format_keys(graph, &arena);
    trf_formats *formats = trf_formats_new(NULL);
    int serial = 0;
    for (size_t at = 0; at < order.count; at++) {
        trf_format_entry *entry = keys[order.items[at]->id];
        if (!entry)
            continue;
        entry->range = serial / 20;
        entry->frac = 1 + serial++ % 20;
        assert_int_equal(trf_formats_add(formats, entry, NULL), TRF_OK);
    }
    assert_true(serial > 10);
    trf_arena_free(&arena);
    free(order.items);
    trf_graph_free(graph);
    return formats;
}

/* The lowering must meet the same serial numbers in the same order. */
static void assert_same_tensors(const trf_model *model, variant v, const trf_formats *formats) {
    trf_order order = {0};
    trf_graph *graph = import(model, v, &order);
    trf_graph_use_formats(graph, formats);
    size_t met = 0;
    for (size_t at = 0; at < order.count; at++) {
        const trf_tensor *x = order.items[at];
        if (x->calibrated.given)
            assert_int_equal(20 * x->calibrated.range + x->calibrated.frac, ++met);
    }
    assert_null(trf_formats_entry(formats, met));
    free(order.items);
    trf_graph_free(graph);
}

static void keys_hold_for_any_shape_owner_and_copy(void **state) {
    (void)state;
#define EXPORT(name) SOURCE_DIR "/tests/onnx/fixtures/" name ".onnx"
    static const char *const paths[] = {EXPORT("bert_script14"), EXPORT("bert_dynamo20"),
                                        EXPORT("gpt2_dynamo20"), EXPORT("llama_script17"),
                                        EXPORT("resnet_dynamo20")};
    static const variant variants[] = {
        {1, 3, TRF_PARTY(2), false}, {3, 2, TRF_PUBLIC, true}, {2, 5, 0, false}};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        trf_model *whole = trf_model_load(paths[i], true, NULL);
        assert_int_equal(trf_model_save(whole, "stripped.onnx", true, NULL), TRF_OK);
        trf_model *stripped = trf_model_load("stripped.onnx", false, NULL);
        trf_formats *formats = number_tensors(whole);
        for (size_t j = 0; j < LENGTH(variants); j++)
            assert_same_tensors(variants[j].owner == TRF_PUBLIC ? whole : stripped, variants[j],
                                formats);
        trf_formats_free(formats);
        trf_model_free(whole);
        trf_model_free(stripped);
    }
}

/* ---- The setup ---- */

static trf_status set_up_with_a_range(trf_party *party, void *user) {
    const int *ranges = user;
    trf_graph *graph = trf_graph_new();
    trf_output(trf_relu(trf_input(graph, "x", TRF_SHAPE(2), TRF_PARTY(1))), "y", TRF_PARTY(1));
    trf_format_entry entry = {.name = "x", .frac = 8, .range = ranges[trf_party_number(party)]};
    trf_formats *formats = entry.range ? formats_of(&entry, 1) : NULL;
    trf_graph_use_formats(graph, formats);
    trf_formats_free(formats);
    trf_plan *plan = trf_compile(party, graph);
    trf_status status = trf_setup(plan);
    trf_plan_free(plan);
    trf_graph_free(graph);
    return status;
}

static void the_setup_compares_the_formats(void **state) {
    (void)state;
    trf_error error = {0};
    assert_ok(trf_simulate(NULL, set_up_with_a_range, (int[]){3, 3, 3}, &error), &error);
    for (int other = 0; other <= 4; other += 4) {
        assert_int_not_equal(trf_simulate(NULL, set_up_with_a_range, (int[]){3, 3, other}, &error),
                             TRF_OK);
        assert_failure(&error, TRF_ERROR_PEER, "--formats");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_find_their_tensors_and_no_others),
        scratch_test(keys_hold_for_any_shape_owner_and_copy),
        cmocka_unit_test(the_setup_compares_the_formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "serve/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "job/inference.h"
#include "runtime/halves.h"

/* A table of up to so many columns comes with a second word, as it has in a sharing. */
enum { MOST_PRECISE_COLUMNS = 256 };

/* ---- Graphs ---- */

/* Gives the tensors of the outputs that are served. NULL if the graph has an error. */
static trf_tensor **add_model(const trf_served_model *model, trf_graph *graph, trf_tensor **inputs,
                              const trf_import_options *options) {
    const trf_model *onnx = model->session->model;
    const trf_offer *offer = &model->offer;
    trf_tensor **all = trf_arena_alloc(&graph->arena, onnx->outputs.count, sizeof(trf_tensor *));
    trf_tensor **served = trf_arena_alloc(&graph->arena, offer->output_count, sizeof(trf_tensor *));
    if (!inputs || !all || !served || trf_model_build(onnx, graph, inputs, all, options) != TRF_OK)
        return NULL;
    for (size_t i = 0; i < offer->output_count; i++) {
        served[i] = all[model->output_numbers[i]];
        if (model->argmax)
            served[i] = trf_take_argmax(offer->outputs[i].value.name, served[i]);
    }
    return graph->error.status ? NULL : served;
}

static trf_status build_served(const trf_served_model *model, const trf_shape *shapes,
                               trf_graph *graph, trf_error *error) {
    const trf_offer *offer = &model->offer;
    trf_tensor **inputs = trf_arena_alloc(&graph->arena, offer->input_count, sizeof(trf_tensor *));
    for (size_t i = 0; inputs && i < offer->input_count; i++) {
        const trf_offered_input *input = &offer->inputs[i];
        trf_graph_layer(graph, input->value.name);
        inputs[i] = trf_input_halves(graph, input->value.name, shapes[i], input->value.kind,
                                     input->rest_fraction_bits != 0);
    }
    trf_tensor **outputs =
        add_model(model, graph, inputs,
                  TRF_IMPORT_OPTIONS(.weight = trf_weights_supply, .user = model->session));
    for (size_t i = 0; outputs && i < offer->output_count; i++)
        trf_output_halves(outputs[i], offer->outputs[i].value.name);
    trf_weights_prepare(model->session, graph);
    trf_graph_layer(graph, "guard");
    trf_output_halves(trf_overflowed(graph), TRF_ALARM_OUTPUT);
    TRF_TRY(trf_session_use_formats(model->session, graph, error));
    return trf_pass_on(&graph->error, error);
}

trf_graph *trf_served_graph(const trf_served_model *model, const trf_shape *shapes,
                            trf_error *error) {
    trf_graph *graph = trf_graph_new();
    if (graph && build_served(model, shapes, graph, error) == TRF_OK)
        return graph;
    (void)trf_fail_memory(error);
    trf_graph_free(graph);
    return NULL;
}

void trf_served_shapes(const trf_served_model *model, int64_t length, trf_shape *shapes) {
    for (size_t i = 0; i < model->offer.input_count; i++) {
        shapes[i] = model->offer.inputs[i].value.shape;
        for (int axis = 0; axis < shapes[i].rank; axis++)
            if (shapes[i].dims[axis] < 0)
                shapes[i].dims[axis] = axis ? length : 1;
    }
}

/* ---- Trials: graphs that are only looked at ---- */

typedef struct trial {
    const trf_served_model *model;
    int64_t length;
    trf_shape *outputs; /* gets their shapes, unless it is NULL */
} trial;

/* A trf_rows_builder. With 0 rows, the first dimensions are as in trf_served_shapes. */
static trf_status build_trial(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    const trial *t = user;
    const trf_offer *offer = &t->model->offer;
    trf_tensor **inputs = trf_arena_alloc(&graph->arena, offer->input_count, sizeof(trf_tensor *));
    trf_shape *shapes = trf_arena_alloc(&graph->arena, offer->input_count, sizeof *shapes);
    if (!inputs || !shapes)
        return trf_fail_memory(error);
    trf_served_shapes(t->model, t->length, shapes);
    for (size_t i = 0; i < offer->input_count; i++)
        inputs[i] = trf_input_kind(graph, offer->inputs[i].value.name,
                                   rows ? trf_with_rows(shapes[i], rows) : shapes[i], TRF_PARTY(1),
                                   offer->inputs[i].value.kind);
    trf_tensor **outputs =
        add_model(t->model, graph, inputs, TRF_IMPORT_OPTIONS(.weight = trf_weights_as_public));
    for (size_t i = 0; outputs && i < offer->output_count; i++) {
        trf_output(outputs[i], offer->outputs[i].value.name, TRF_PARTY(1));
        if (t->outputs)
            t->outputs[i] = outputs[i]->shape;
    }
    return trf_pass_on(&graph->error, error);
}

static trf_status find_output_shapes(const trf_served_model *model, int64_t length,
                                     trf_shape *outputs, trf_error *error) {
    trf_graph *graph = trf_graph_new();
    trf_status status = graph ? build_trial(&(trial){model, length, outputs}, graph, 0, error)
                              : trf_fail_memory(error);
    trf_graph_free(graph);
    return status;
}

/* ---- The offer ---- */

static bool has_open_size(trf_shape shape, int from_axis) {
    bool open = shape.rank < 0;
    for (int axis = from_axis; axis < shape.rank; axis++)
        open |= shape.dims[axis] < 0;
    return open;
}

static bool any_input_is_open(const trf_offer *offer, int from_axis) {
    bool open = false;
    for (size_t i = 0; i < offer->input_count; i++)
        open |= has_open_size(offer->inputs[i].value.shape, from_axis);
    return open;
}

static bool needs_rest(const trf_session *session, const trf_model_value *input,
                       int fraction_bits) {
    if (input->kind != TRF_REAL)
        return false;
    const trf_format_entry *entry;
    for (size_t i = 0; (entry = trf_formats_entry(session->formats, i)); i++)
        if (entry->name && strcmp(entry->name, input->name) == 0)
            return entry->frac > fraction_bits;
    return has_open_size(input->shape, 1) || trf_row_size(input->shape) <= MOST_PRECISE_COLUMNS;
}

static trf_status list_inputs(trf_served_model *model, trf_arena *arena) {
    const trf_model *onnx = model->session->model;
    trf_offer *offer = &model->offer;
    offer->input_count = onnx->inputs.count;
    if (offer->input_count < 1 || offer->input_count > TRF_MOST_VALUES)
        return trf_refuse_input(arena->error, "a model that is served has 1 to %d inputs, not %zu",
                                TRF_MOST_VALUES, offer->input_count);
    offer->inputs = trf_arena_alloc(arena, offer->input_count, sizeof *offer->inputs);
    for (size_t i = 0; offer->inputs && i < offer->input_count; i++) {
        const trf_model_value *value = trf_model_input(onnx, i);
        if (value->text)
            return trf_refuse_input(arena->error,
                                    "the input '%s' is text, which only a party can encode: score "
                                    "it with trefoil infer",
                                    value->name);
        trf_halves_format format = trf_halves_format_of(value->kind, offer->precision);
        bool precise = needs_rest(model->session, value, format.fraction_bits);
        offer->inputs[i] = (trf_offered_input){*value, format.fraction_bits, format.range,
                                               precise ? format.rest_fraction_bits : 0};
    }
    return arena->error->status;
}

static bool is_wanted(const trf_served_model *model, const trf_server_options *options,
                      const char *name) {
    bool wanted = options->output_count == 0;
    for (size_t i = 0; i < options->output_count; i++)
        wanted |= strcmp(options->outputs[i], name) == 0;
    for (size_t i = 0; i < model->offer.output_count; i++) /* a model may list an output twice */
        wanted &= strcmp(model->offer.outputs[i].value.name, name) != 0;
    return wanted;
}

static trf_model_value as_classes(trf_model_value value) {
    value.dtype = TRF_I64;
    value.kind = TRF_INTEGER;
    if (value.shape.rank > 0)
        value.dim_names[--value.shape.rank] = NULL;
    return value;
}

static trf_status list_outputs(trf_served_model *model, const trf_server_options *options,
                               trf_arena *arena) {
    const trf_model *onnx = model->session->model;
    trf_offer *offer = &model->offer;
    for (size_t i = 0; i < options->output_count; i++) {
        const trf_data_list one = {.items = TRF_DATA(.name = options->outputs[i]), .count = 1};
        if (!options->outputs[i])
            return trf_refuse_input(arena->error, "--output needs a name");
        TRF_TRY(trf_data_check_names(&one, onnx, trf_list_outputs, "output", arena));
    }
    offer->outputs = trf_arena_alloc(arena, onnx->outputs.count, sizeof *offer->outputs);
    model->output_numbers = trf_arena_alloc(arena, onnx->outputs.count, sizeof(size_t));
    TRF_TRY(arena->error->status);
    for (size_t i = 0; i < onnx->outputs.count; i++) {
        const trf_model_value *value = trf_model_output(onnx, i);
        if (!is_wanted(model, options, value->name))
            continue;
        model->output_numbers[offer->output_count] = i;
        offer->outputs[offer->output_count++].value = model->argmax ? as_classes(*value) : *value;
    }
    if (offer->output_count < 1 || offer->output_count > TRF_MOST_VALUES)
        return trf_refuse_input(arena->error, "1 to %d outputs can be served: see --output",
                                TRF_MOST_VALUES);
    return TRF_OK;
}

static int compare_lengths(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static trf_status take_lengths(trf_offer *offer, const trf_server_options *options,
                               trf_error *error) {
    if (options->length_count > TRF_MOST_LENGTHS)
        return trf_refuse_input(error, "--lengths takes at most %d", TRF_MOST_LENGTHS);
    for (size_t i = 0; i < options->length_count; i++) {
        offer->lengths[offer->length_count++] = options->lengths[i];
        if (options->lengths[i] < 1 || options->lengths[i] > TRF_MAX_ELEMENTS)
            return trf_refuse_input(error, "--lengths: each must be from 1 to 2^32");
    }
    qsort(offer->lengths, offer->length_count, sizeof *offer->lengths, compare_lengths);
    if (offer->length_count && !any_input_is_open(offer, 1))
        return trf_refuse_input(error, "--lengths: the model's inputs have no open dimension but "
                                       "the first");
    return TRF_OK;
}

/* Where clients choose the sizes, a usual one for text or for images mostly fits. */
static trf_status find_trial_length(trf_served_model *model, trf_shape *outputs, trf_error *error) {
    static const int64_t usual[] = {16, 224};
    const trf_offer *offer = &model->offer;
    if (offer->length_count || !any_input_is_open(offer, 0)) {
        model->trial_length = offer->length_count ? offer->lengths[0] : 1;
        return find_output_shapes(model, model->trial_length, outputs, error);
    }
    for (size_t i = 0; i < sizeof usual / sizeof *usual && !model->trial_length; i++)
        if (find_output_shapes(model, usual[i], outputs, &(trf_error){0}) == TRF_OK)
            model->trial_length = usual[i];
    return TRF_OK;
}

/* Rows go into slots if all inputs and outputs start with them, and batches are proved to give what
 * one run would. */
static int64_t find_slot_rows(const trf_served_model *model, const trf_shape *outputs) {
    const trf_offer *offer = &model->offer;
    int64_t declared = offer->inputs[0].value.shape.dims[0], rows = declared < 0 ? 1 : declared;
    for (const trf_offered_input *in = offer->inputs; in < offer->inputs + offer->input_count; in++)
        if (in->value.shape.rank < 1 || in->value.shape.dims[0] != declared)
            return 0;
    for (size_t i = 0; i < offer->output_count; i++)
        if (outputs[i].rank < 1 || outputs[i].dims[0] != rows)
            return 0;
    trf_status status = trf_choose_batch(build_trial, &(trial){model, model->trial_length, NULL},
                                         rows + 2, declared > 0, &(int64_t){rows}, &(trf_error){0});
    return status == TRF_OK ? rows : 0;
}

/* An output's dimension either has the inputs' length, and clients cut it back, or is fixed. */
static trf_status find_padded_axes(trf_served_model *model, const trf_shape *outputs,
                                   trf_arena *arena) {
    trf_offer *offer = &model->offer;
    int64_t length = model->trial_length, other = length > 2 ? length - 1 : length + 1;
    trf_shape *others = trf_arena_alloc(arena, offer->output_count, sizeof *others);
    if (!others || find_output_shapes(model, other, others, arena->error))
        return trf_explain(arena->error, "--lengths: at a length of %" PRId64, other);
    for (size_t i = 0; i < offer->output_count; i++) {
        trf_shape expected = outputs[i];
        for (int axis = 0; axis < expected.rank; axis++)
            if (expected.dims[axis] == length && others[i].dims[axis] == other) {
                offer->outputs[i].padded_axes |= 1U << axis;
                expected.dims[axis] = other;
            }
        if (!trf_shape_equal(expected, others[i]))
            return trf_refuse_input(arena->error,
                                    "--lengths: padding cannot be cut off '%s', which is %s at a "
                                    "length of %" PRId64 " and %s at %" PRId64,
                                    offer->outputs[i].value.name, trf_shape_text(outputs[i]).text,
                                    length, trf_shape_text(others[i]).text, other);
    }
    return TRF_OK;
}

trf_status trf_served_model_open(trf_served_model *model, trf_session *session,
                                 const trf_server_options *options, trf_arena *arena) {
    *model = (trf_served_model){session, options->argmax,
                                .offer.precision = session->party->options.precision};
    trf_offer *offer = &model->offer;
    TRF_TRY(list_inputs(model, arena));
    TRF_TRY(list_outputs(model, options, arena));
    TRF_TRY(take_lengths(offer, options, arena->error));
    trf_shape *outputs = trf_arena_alloc(arena, offer->output_count, sizeof *outputs);
    if (!outputs)
        return TRF_ERROR_MEMORY;
    TRF_TRY(find_trial_length(model, outputs, arena->error));
    offer->slot_rows = model->trial_length ? find_slot_rows(model, outputs) : 0;
    model->has_open_sizes = (!offer->length_count && any_input_is_open(offer, 1)) ||
                            (!offer->slot_rows && any_input_is_open(offer, 0));
    return offer->length_count ? find_padded_axes(model, outputs, arena) : TRF_OK;
}

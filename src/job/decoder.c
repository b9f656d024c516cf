#include "job/decoder.h"

#include <string.h>

#include "graph/node.h"
#include "trefoil/ops.h"

#define PAST "past_key_values."
#define PRESENT "present."
#define EXPORT_AGAIN "export it with `optimum-cli export onnx --task text-generation-with-past`"

/* ---- Its inputs and outputs ---- */

static size_t position_of(const trf_model *model, trf_model_list *list, const char *name) {
    const trf_model_value *value;
    for (size_t i = 0; (value = list(model, i)); i++)
        if (strcmp(value->name, name) == 0)
            return i;
    return SIZE_MAX;
}

static trf_status require(trf_job *job, trf_model_list *list, const char *name, size_t *position) {
    *position = position_of(job->session->model, list, name);
    if (*position != SIZE_MAX)
        return TRF_OK;
    return trf_job_refuse(job,
                          "generate needs a decoder with a key-value cache, but the model has no "
                          "%s '%.200s': " EXPORT_AGAIN,
                          list == trf_list_inputs ? "input" : "output", name);
}

/* The first dimension counts texts, and the one other open dimension counts positions. */
static trf_status add_cache(trf_job *job, trf_decoder *decoder, size_t input) {
    const trf_model_value *past = trf_model_input(job->session->model, input);
    trf_decoder_cache *cache = &decoder->caches[decoder->cache_count++];
    *cache = (trf_decoder_cache){.name = past->name, .past = input, .shape = past->shape};
    int open = 0;
    for (int axis = 1; axis < past->shape.rank; axis++)
        if (past->shape.dims[axis] < 0) {
            cache->axis = axis;
            open++;
        }
    cache->shape.dims[0] = cache->shape.dims[cache->axis] = 1;
    if (open != 1 || past->kind != TRF_REAL || trf_shape_count(cache->shape) < 0)
        return trf_job_refuse(job,
                              "'%.200s' must hold reals, and leave just its batch and its length "
                              "open, but has the shape %s: " EXPORT_AGAIN,
                              past->name, trf_shape_text(past->shape).text);
    return require(job, trf_list_outputs,
                   trf_job_text(job, PRESENT "%s", past->name + strlen(PAST)), &cache->present);
}

trf_status trf_decoder_find(trf_job *job, trf_decoder *decoder) {
    const trf_model *model = job->session->model;
    *decoder = (trf_decoder){.use_cache = position_of(model, trf_list_inputs, "use_cache_branch")};
    TRF_TRY(require(job, trf_list_inputs, "input_ids", &decoder->ids));
    TRF_TRY(require(job, trf_list_outputs, "logits", &decoder->logits));
    /* Without these two, the model would take the padding for text. */
    TRF_TRY(require(job, trf_list_inputs, "attention_mask", &decoder->mask));
    TRF_TRY(require(job, trf_list_inputs, "position_ids", &decoder->positions));
    TRF_JOB_ALLOCATE(job, decoder->caches, model->inputs.count);
    for (size_t i = 0; i < model->inputs.count; i++) {
        const char *name = trf_model_input(model, i)->name;
        if (strncmp(name, PAST, strlen(PAST)) == 0)
            TRF_TRY(add_cache(job, decoder, i));
        else if (i != decoder->ids && i != decoder->mask && i != decoder->positions &&
                 i != decoder->use_cache)
            return trf_job_refuse(job,
                                  "generate has nothing to give the input '%.200s': it takes a "
                                  "decoder that needs no encoder. Use infer for this model",
                                  name);
    }
    return decoder->cache_count ? TRF_OK
                                : require(job, trf_list_inputs, PAST "0.key", &(size_t){0});
}

trf_shape trf_decoder_cache_shape(const trf_decoder_cache *cache, int64_t positions) {
    trf_shape shape = cache->shape;
    shape.dims[cache->axis] = positions;
    return shape;
}

/* ---- A pass ---- */

static trf_tensor *new_positions(const trf_decoder_cache *cache, trf_tensor *present,
                                 int64_t before, int64_t all) {
    trf_shape expected = trf_decoder_cache_shape(cache, all);
    if (!trf_shape_equal(present->shape, expected) || present->kind != TRF_REAL)
        return trf_refuse(present->graph,
                          "'" PRESENT "%.200s' must be its past with the new positions appended, "
                          "%s, but has the shape %s: " EXPORT_AGAIN,
                          cache->name + strlen(PAST), trf_shape_text(expected).text,
                          trf_shape_text(present->shape).text);
    return trf_slice(present, cache->axis, before, all, 1);
}

static trf_tensor *build(const trf_job *job, const trf_decoder *decoder, trf_graph *graph,
                         trf_decoder_pass pass) {
    const trf_model *model = job->session->model;
    trf_tensor **in = trf_arena_alloc(&graph->arena, model->inputs.count, sizeof(trf_tensor *));
    trf_tensor **out = trf_arena_alloc(&graph->arena, model->outputs.count, sizeof(trf_tensor *));
    if (graph->error.status)
        return NULL;
    in[decoder->ids] = pass.ids;
    in[decoder->mask] = pass.mask;
    in[decoder->positions] = pass.positions;
    if (decoder->use_cache != SIZE_MAX)
        in[decoder->use_cache] = trf_constant(graph, TRF_SHAPE(1), TRF_BOOL, &(bool){true});
    for (size_t i = 0; i < decoder->cache_count; i++)
        in[decoder->caches[i].past] = pass.caches[i];
    if (trf_model_build(model, graph, in, out,
                        TRF_IMPORT_OPTIONS(.weight = trf_weights_supply, .user = job->session)))
        return NULL;
    const int64_t tokens = pass.ids->count, all = pass.mask->count;
    for (size_t i = 0; i < decoder->cache_count; i++)
        pass.caches[i] =
            new_positions(&decoder->caches[i], out[decoder->caches[i].present], all - tokens, all);
    trf_shape shape = out[decoder->logits]->shape;
    if (shape.rank != 3 || shape.dims[0] != 1 || (shape.dims[1] != tokens && shape.dims[1] != 1))
        return trf_refuse(graph, "'logits' must have a row for each token, not the shape %s",
                          trf_shape_text(shape).text);
    return out[decoder->logits];
}

trf_tensor *trf_decoder_build(trf_job *job, const trf_decoder *decoder, trf_graph *graph,
                              trf_decoder_pass pass) {
    trf_tensor *logits = build(job, decoder, graph, pass);
    trf_weights_prepare(job->session, graph);
    (void)trf_session_use_formats(job->session, graph, &job->error);
    return trf_pass_on(&graph->error, &job->error) || job->error.status ? NULL : logits;
}

/* ---- The last position ---- */

/* How many ops may lie between the last matrix product and the logits: a bias, a scale, a cap. */
enum { MOST_OPS_AFTER_PRODUCT = 6, MOST_OPERANDS = 3 };

/* The last row of x, from the last rows of its operands where it can. Rows lie along axis -2. */
static trf_tensor *last_row(trf_tensor *x, int depth) {
    if (x->shape.rank < 2 || x->shape.dims[x->shape.rank - 2] == 1)
        return x;
    bool may_redo = depth > 0 && !x->values && !x->owner;
    trf_tensor *row, *operands[MOST_OPERANDS];
    if (may_redo && strcmp(x->op->name, "matmul") == 0 && x->inputs[0]->shape.rank > 1 &&
        x->inputs[1]->shape.rank == 2) {
        operands[0] = last_row(x->inputs[0], 0);
        trf_graph_layer(x->graph, trf_tensor_layer(x));
        row = trf_matmul(operands[0], x->inputs[1]);
    } else if (may_redo && x->op->each && !x->expansion && x->input_count <= MOST_OPERANDS) {
        for (int i = 0; i < x->input_count; i++)
            operands[i] = last_row(x->inputs[i], depth - 1);
        trf_graph_layer(x->graph, trf_tensor_layer(x));
        row = trf_elementwise(x->op, operands, (size_t)x->input_count, x->kind, x->attributes,
                              x->attribute_bytes);
    } else {
        return trf_slice(x, -2, -1, INT64_MAX, 1);
    }
    if (row)
        row->calibrated = x->calibrated;
    return row;
}

trf_tensor *trf_last_logits(trf_tensor *logits) {
    return logits ? trf_reshape(last_row(logits, MOST_OPS_AFTER_PRODUCT), TRF_SHAPE(-1)) : NULL;
}

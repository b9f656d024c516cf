/* From a parsed file to a list of nodes and values. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "onnx/operator.h"

typedef struct reader {
    trf_model *model;
    trf_error *error;
    void *scope; /* a search tree of the values that can be named */
    size_t nodes;
    const trf_onnx_node *parent; /* the If whose branch is being read */
    bool in_else;
    size_t branch; /* its number, or 0 */
    int depth;
} reader;

#define FAIL(...) trf_fail(r->error, TRF_ERROR_INPUT, __VA_ARGS__)
#define NEW(pointer, count)                                                                        \
    ((pointer) = trf_arena_alloc(&r->model->arena, count, sizeof *(pointer)))

static int compare_names(const void *a, const void *b) {
    return strcmp(((const trf_onnx_value *)a)->name, ((const trf_onnx_value *)b)->name);
}

static trf_onnx_value *look_up(reader *r, const char *name) {
    void *found = tfind(&(trf_onnx_value){.name = trf_wire_text(name)}, &r->scope, compare_names);
    return found ? *(trf_onnx_value **)found : NULL;
}

static trf_status define(reader *r, const char *name, trf_onnx_value **result) {
    trf_onnx_value *value;
    if (!name || !*name)
        return FAIL("the model has a tensor without a name");
    if (look_up(r, name))
        return FAIL("the model defines '%.200s' twice", name);
    if (!NEW(value, 1))
        return TRF_ERROR_MEMORY;
    *value = (trf_onnx_value){.name = name, .index = r->model->values.count};
    if (!TRF_PUSH(r->error, r->model->values, value) || !tsearch(value, &r->scope, compare_names))
        return trf_fail_memory(r->error);
    *result = value;
    return TRF_OK;
}

static trf_status use(reader *r, const char *name, trf_onnx_value **result) {
    *result = look_up(r, name);
    if (!*result)
        return FAIL("the model uses '%.200s' before anything defines it", trf_wire_text(name));
    (*result)->uses++;
    return TRF_OK;
}

/* The tensor is either `tensor` or `attribute`. */
static trf_status store(reader *r, const char *name, trf_onnx_location place,
                        Trf__Pb__Tensor *tensor, Trf__Pb__Attribute *attribute,
                        trf_onnx_value **result) {
    trf_onnx_stored *stored;
    TRF_TRY(define(r, name, result));
    if (!NEW(stored, 1))
        return TRF_ERROR_MEMORY;
    (*result)->stored = stored;
    /* Two branches may use one name. */
    stored->value.name =
        r->branch ? trf_arena_format(&r->model->arena, "branch%zu/%s", r->branch, name) : name;
    if (!stored->value.name)
        return TRF_ERROR_MEMORY;
    stored->place = place;
    TRF_TRY(tensor ? trf_stored_from_tensor(stored, tensor, r->error)
                   : trf_stored_from_attribute(stored, attribute, r->error));
    if (stored->place.kind != TRF_IN_PLACE)
        return TRF_PUSH(r->error, r->model->listed, stored) ? TRF_OK : TRF_ERROR_MEMORY;
    if (stored->stripped || stored->external)
        return FAIL("tensor '%.200s' cannot be external data", name);
    if (stored->value.kind == TRF_REAL && stored->count > 1)
        return FAIL("tensor '%.200s': a fill value cannot hold weights", name);
    return TRF_OK;
}

/* Makes a stored tensor of each attribute that the operator names as one. */
static trf_status read_tensors(reader *r, trf_onnx_node *node, size_t index) {
    size_t first = node->op->inputs;
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        Trf__Pb__Attribute *attribute = node->proto->attribute[i];
        int position = trf_onnx_name(attribute->name, node->op->tensors);
        if (position < 0)
            continue;
        size_t slot = first + (size_t)position;
        const char *name =
            trf_arena_format(&r->model->arena, "%s.%s", node->proto->output[0], attribute->name);
        trf_onnx_location place = {node->op->ml ? TRF_IN_ATTRIBUTE : TRF_IN_PLACE, index, i,
                                   r->branch};
        if (!name)
            return TRF_ERROR_MEMORY;
        TRF_TRY(store(r, name, place, NULL, attribute, &node->inputs[slot]));
        if (slot >= node->input_count)
            node->input_count = slot + 1;
    }
    return TRF_OK;
}

static trf_status read_contents(reader *r, Trf__Pb__Graph *graph);

static trf_status read_branch(reader *r, trf_onnx_node *node, size_t index, const char *name) {
    const Trf__Pb__Attribute *attribute = trf_onnx_attribute(node, name);
    trf_model *model = r->model;
    if (!attribute)
        return FAIL("If '%.200s' has no %s", node->name, name);
    if (r->depth == TRF_ONNX_MAX_NESTING)
        return FAIL("the model's If nodes are nested more than %d deep", TRF_ONNX_MAX_NESTING);
    trf_onnx_branch branch = {.place = {TRF_IN_ATTRIBUTE, index, 0, r->branch}};
    while (node->proto->attribute[branch.place.attribute] != attribute)
        branch.place.attribute++;
    if (!TRF_PUSH(r->error, model->branches, branch))
        return TRF_ERROR_MEMORY;
    Trf__Pb__Graph *graph = trf_wire_parse(&trf__pb__graph__descriptor, attribute->g.data,
                                           attribute->g.len, "a branch of an If", r->error);
    model->branches.items[model->branches.count - 1].graph = graph;
    if (!graph)
        return r->error->status;
    if (graph->n_output != node->output_count)
        return FAIL("If '%.200s' and its %s have different outputs", node->name, name);

    size_t first = model->values.count;
    r->parent = node;
    r->in_else = node->input_count > 1;
    r->branch = model->branches.count;
    r->depth++;
    TRF_TRY(read_contents(r, graph));
    for (size_t i = 0; i < graph->n_output; i++)
        TRF_TRY(use(r, graph->output[i]->name, &node->inputs[node->input_count++]));
    r->depth--;
    r->branch = branch.place.branch;
    r->parent = node->parent;
    r->in_else = node->in_else;
    for (size_t i = first; i < model->values.count; i++)
        (void)tdelete(model->values.items[i], &r->scope, compare_names);
    return TRF_OK;
}

static trf_status read_inputs(reader *r, trf_onnx_node *node, size_t index) {
    const Trf__Pb__Node *proto = node->proto;
    for (size_t i = 0; i < proto->n_input; i++)
        if (*proto->input[i])
            TRF_TRY(use(r, proto->input[i], &node->inputs[i]));
    if (!node->op)
        return TRF_OK;
    for (size_t i = 0; i < node->op->inputs; i++)
        if (!trf_onnx_has_input(node, i))
            return FAIL("%s '%.200s' lacks its input %zu", node->op->name, node->name, i);
    bool branches = trf_onnx_is(node, "If");
    bool exact = branches || node->op->tensors || !node->op->build;
    if (exact && node->input_count > node->op->inputs)
        return FAIL("%s '%.200s' has too many inputs", node->op->name, node->name);
    if (!branches)
        return read_tensors(r, node, index);
    TRF_TRY(read_branch(r, node, index, "then_branch"));
    return read_branch(r, node, index, "else_branch");
}

static trf_status read_outputs(reader *r, trf_onnx_node *node) {
    bool from_input = false, from_shape = trf_onnx_is(node, "Shape Size Range");
    for (size_t i = 0; node->op && i < node->input_count; i++) {
        if (!node->inputs[i] || node->op->shape_inputs & TRF_IN(i))
            continue;
        from_input |= node->inputs[i]->from_input;
        /* A weight that is only cut or reshaped to fit a shape stays a weight. */
        bool fitted = (node->op->public_inputs | node->op->position_inputs) & TRF_IN(i);
        from_shape |= node->inputs[i]->from_shape && !fitted;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (!*node->proto->output[i])
            continue;
        TRF_TRY(define(r, node->proto->output[i], &node->outputs[i]));
        node->outputs[i]->producer = node;
        node->outputs[i]->from_input = from_input;
        node->outputs[i]->from_shape = from_shape;
    }
    return TRF_OK;
}

static trf_status read_node(reader *r, const Trf__Pb__Node *proto, size_t index) {
    trf_onnx_node *node;
    if (!proto->n_output || proto->n_attribute > TRF_ONNX_MAX_ATTRIBUTES)
        return FAIL("node %zu has no output, or more than %d attributes", index,
                    TRF_ONNX_MAX_ATTRIBUTES);
    if (!NEW(node, 1))
        return TRF_ERROR_MEMORY;
    *node = (trf_onnx_node){
        .proto = proto,
        .name = *trf_wire_text(proto->name) ? proto->name : proto->output[0],
        .op = trf_onnx_operator_find(trf_wire_text(proto->domain), trf_wire_text(proto->op_type)),
        .input_count = proto->n_input,
        .output_count = proto->n_output,
        .parent = r->parent,
        .in_else = r->in_else};
    trf_onnx_value *constant;
    if (trf_onnx_is(node, "Constant") && !node->op->refuses(node))
        return store(r, proto->output[0],
                     (trf_onnx_location){TRF_IN_ATTRIBUTE, index, 0, r->branch}, NULL,
                     proto->attribute[0], &constant);
    /* The extra room is for two tensors in attributes, or for the results of two branches. */
    if (!NEW(node->inputs, proto->n_input + 2 * proto->n_output) ||
        !NEW(node->outputs, proto->n_output))
        return TRF_ERROR_MEMORY;
    TRF_TRY(read_inputs(r, node, index));
    TRF_TRY(read_outputs(r, node));
    return TRF_PUSH(r->error, r->model->nodes, node) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status declare(reader *r, const Trf__Pb__ValueInfo *info, trf_model_value *value) {
    const Trf__Pb__TensorType *tensor = info->type ? info->type->tensor_type : NULL;
    int code = tensor && tensor->elem_type ? tensor->elem_type : TRF_ONNX_FLOAT;
    const trf_element *type = trf_element_find(code == TRF_ONNX_STRING ? TRF_ONNX_INT64 : code);
    if (!type)
        return FAIL("'%.200s' is not a tensor of a supported type of number", info->name);
    *value = (trf_model_value){info->name, type->dtype, type->kind, .shape.rank = -1};
    if (!tensor || !tensor->shape)
        return TRF_OK;
    if (tensor->shape->n_dim > TRF_MAX_RANK)
        return FAIL("'%.200s' has rank %zu; the limit is %d", info->name, tensor->shape->n_dim,
                    TRF_MAX_RANK);
    value->shape.rank = (int)tensor->shape->n_dim;
    for (int i = 0; i < value->shape.rank; i++) {
        const Trf__Pb__Dimension *dim = tensor->shape->dim[i];
        value->shape.dims[i] = dim->dim_value > 0 ? dim->dim_value : -1;
        if (dim->dim_value <= 0 && *trf_wire_text(dim->dim_param))
            value->dim_names[i] = dim->dim_param;
    }
    return TRF_OK;
}

static trf_status read_model_input(reader *r, const Trf__Pb__ValueInfo *info) {
    trf_onnx_value *value = look_up(r, info->name);
    if (value && value->stored) /* older files list their initializers as inputs too */
        return TRF_OK;
    TRF_TRY(define(r, info->name, &value));
    if (!info->type || !info->type->tensor_type ||
        !trf_element_find(info->type->tensor_type->elem_type))
        return FAIL("input '%.200s' is not a tensor of a supported type of number", info->name);
    value->from_input = true;
    trf_onnx_port port = {.value = value,
                          .type = trf_element_find(info->type->tensor_type->elem_type)};
    TRF_TRY(declare(r, info, &port.declared));
    return TRF_PUSH(r->error, r->model->inputs, port) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status read_model_output(reader *r, const Trf__Pb__ValueInfo *info) {
    trf_onnx_value *value;
    TRF_TRY(use(r, info->name, &value));
    trf_onnx_port port = {.value = value};
    TRF_TRY(declare(r, info, &port.declared));
    return TRF_PUSH(r->error, r->model->outputs, port) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status read_contents(reader *r, Trf__Pb__Graph *graph) {
    r->nodes += graph->n_node + graph->n_initializer;
    if (r->nodes > TRF_ONNX_MAX_NODES)
        return FAIL("the model has more than %d nodes and initializers", TRF_ONNX_MAX_NODES);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        trf_onnx_value *value;
        TRF_TRY(store(r, graph->initializer[i]->name,
                      (trf_onnx_location){TRF_IN_INITIALIZER, i, 0, r->branch},
                      graph->initializer[i], NULL, &value));
    }
    for (size_t i = 0; !r->depth && i < graph->n_input; i++)
        TRF_TRY(read_model_input(r, graph->input[i]));
    for (size_t i = 0; i < graph->n_node; i++)
        TRF_TRY(read_node(r, graph->node[i], i));
    for (size_t i = 0; !r->depth && i < graph->n_output; i++)
        TRF_TRY(read_model_output(r, graph->output[i]));
    return TRF_OK;
}

static trf_status read_model(reader *r, const char *path) {
    trf_model *model = r->model;
    char *folder = trf_arena_format(&model->arena, "%s", path);
    model->path = trf_arena_format(&model->arena, "%s", path);
    if (!folder || !model->path)
        return TRF_ERROR_MEMORY;
    const Trf__Pb__Model *proto = model->proto =
        trf_wire_read(&trf__pb__model__descriptor, path, r->error);
    if (!proto)
        return r->error->status;
    if (!proto->graph || !proto->graph->n_output || !proto->n_opset_import)
        return FAIL("%s is not a whole ONNX model: it lacks a graph, outputs or an opset", path);
    model->folder = open(dirname(folder), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (model->folder < 0)
        return FAIL("cannot open the folder of %s: %s", path, strerror(errno));
    for (size_t i = 0; i < proto->n_opset_import; i++) {
        const char *domain = trf_wire_text(proto->opset_import[i]->domain);
        if (!*domain || !strcmp(domain, "ai.onnx"))
            model->opset = proto->opset_import[i]->version;
    }
    if (model->opset > TRF_ONNX_NEWEST_OPSET)
        return FAIL("%s uses opset %" PRId64 "; export it with opset %d or older", path,
                    model->opset, TRF_ONNX_NEWEST_OPSET);
    return read_contents(r, proto->graph);
}

static void leave_alone(void *value) {
    (void)value;
}

trf_model *trf_onnx_read(const char *path, trf_error *error) {
    trf_model *model = malloc(sizeof *model);
    if (!model) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    *model = (trf_model){.arena.error = error, .folder = -1};
    reader r = {.model = model, .error = error};
    trf_status status = read_model(&r, path);
    tdestroy(r.scope, leave_alone);
    model->arena.error = NULL;
    if (status == TRF_OK)
        return model;
    trf_model_free(model);
    return NULL;
}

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
#include "onnx/trees/packing.h"

/* The graph that is being read: the main one, or a body. */
typedef struct level {
    size_t branch; /* its number, or 0 */
    int depth;
    size_t first_value;
    const trf_onnx_node **next_node; /* where to link it */
} level;

typedef struct reader {
    trf_model *model;
    trf_error *error;
    void *scope; /* a search tree of the values that can be named */
    size_t nodes;
    level in;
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
    trf_onnx_value *outer = look_up(r, name);
    if (outer && outer->index >= r->in.first_value)
        return FAIL("the model defines '%.200s' twice", name);
    if (!NEW(value, 1))
        return TRF_ERROR_MEMORY;
    *value = (trf_onnx_value){.name = name, .index = r->model->values.count, .shadowed = outer};
    trf_onnx_value **slot = (trf_onnx_value **)tsearch(value, &r->scope, compare_names);
    if (!slot || !TRF_PUSH(r->error, r->model->values, value))
        return trf_fail_memory(r->error);
    *result = *slot = value;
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
        r->in.branch ? trf_arena_format(&r->model->arena, "branch%zu/%s", r->in.branch, name)
                     : name;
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
                                   r->in.branch};
        if (!name)
            return TRF_ERROR_MEMORY;
        TRF_TRY(store(r, name, place, NULL, attribute, &node->inputs[slot]));
        node->inputs[slot]->stored->of_trees = node->op->trees;
        if (slot >= node->input_count)
            node->input_count = slot + 1;
    }
    return node->op->trees ? trf_trees_check(node, r->error) : TRF_OK;
}

static trf_status read_initializers(reader *r, Trf__Pb__Graph *graph) {
    r->nodes += graph->n_node + graph->n_initializer;
    if (r->nodes > TRF_ONNX_MAX_NODES)
        return FAIL("the model has more than %d nodes and initializers", TRF_ONNX_MAX_NODES);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        trf_onnx_value *value;
        TRF_TRY(store(r, graph->initializer[i]->name,
                      (trf_onnx_location){TRF_IN_INITIALIZER, i, 0, r->in.branch},
                      graph->initializer[i], NULL, &value));
    }
    return TRF_OK;
}

static trf_status read_parameters(reader *r, const Trf__Pb__Graph *graph, trf_onnx_body *body) {
    if (!NEW(body->parameters, graph->n_input))
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < graph->n_input; i++) {
        const trf_onnx_value *stored = look_up(r, graph->input[i]->name);
        if (!stored || !stored->stored || stored->index < r->in.first_value)
            TRF_TRY(define(r, graph->input[i]->name, &body->parameters[body->parameter_count++]));
    }
    return TRF_OK;
}

static trf_status read_nodes(reader *r, const Trf__Pb__Graph *graph);
static trf_status declare(reader *r, const Trf__Pb__ValueInfo *info, trf_model_value *value);

/* Takes the names of the current body out of scope. */
static void leave_body(reader *r) {
    for (size_t i = r->in.first_value; i < r->model->values.count; i++) {
        trf_onnx_value *value = r->model->values.items[i];
        trf_onnx_value **slot = (trf_onnx_value **)tfind(value, &r->scope, compare_names);
        if (slot && *slot == value && value->shadowed)
            *slot = value->shadowed;
        else if (slot && *slot == value)
            (void)tdelete(value, &r->scope, compare_names);
    }
}

static trf_status read_results(reader *r, trf_onnx_node *node, const Trf__Pb__Graph *graph,
                               trf_onnx_body *body) {
    body->results = node->inputs + node->input_count;
    body->result_count = graph->n_output;
    node->input_count += graph->n_output;
    if (!trf_onnx_is(node, "If") && !NEW(body->declared, graph->n_output))
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < graph->n_output; i++) {
        TRF_TRY(use(r, graph->output[i]->name, &body->results[i]));
        if (body->declared)
            TRF_TRY(declare(r, graph->output[i], &body->declared[i]));
    }
    return TRF_OK;
}

static trf_status read_body(reader *r, trf_onnx_node *node, size_t index, const char *name,
                            trf_onnx_body *body) {
    const Trf__Pb__Attribute *attribute = trf_onnx_attribute(node, name);
    trf_model *model = r->model;
    const level outer = r->in;
    if (!attribute)
        return FAIL("%s '%.200s' has no %s", node->op->name, node->name, name);
    if (outer.depth == TRF_ONNX_MAX_NESTING)
        return FAIL("%s '%.200s': branches and loops are nested more than %d deep", node->op->name,
                    node->name, TRF_ONNX_MAX_NESTING);
    trf_onnx_branch branch = {.place = {TRF_IN_ATTRIBUTE, index, 0, outer.branch}};
    while (node->proto->attribute[branch.place.attribute] != attribute)
        branch.place.attribute++;
    if (!TRF_PUSH(r->error, model->branches, branch))
        return TRF_ERROR_MEMORY;
    Trf__Pb__Graph *graph = trf_wire_parse(&trf__pb__graph__descriptor, attribute->g.data,
                                           attribute->g.len, "a branch or a loop's body", r->error);
    model->branches.items[model->branches.count - 1].graph = graph;
    if (!graph)
        return r->error->status;
    if (graph->n_output != node->output_count + trf_onnx_is(node, "Loop"))
        return FAIL("%s '%.200s' and its %s have different outputs", node->op->name, node->name,
                    name);

    r->in = (level){model->branches.count, outer.depth + 1, model->values.count, &body->first};
    TRF_TRY(read_initializers(r, graph));
    if (!trf_onnx_is(node, "If"))
        TRF_TRY(read_parameters(r, graph, body));
    TRF_TRY(read_nodes(r, graph));
    TRF_TRY(read_results(r, node, graph, body));
    leave_body(r);
    r->in = outer;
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
    if (!trf_onnx_is(node, "If Loop Scan"))
        return read_tensors(r, node, index);
    if (!NEW(node->bodies, 1 + branches))
        return TRF_ERROR_MEMORY;
    if (!branches)
        return read_body(r, node, index, "body", &node->bodies[0]);
    TRF_TRY(read_body(r, node, index, "then_branch", &node->bodies[0]));
    return read_body(r, node, index, "else_branch", &node->bodies[1]);
}

static trf_status read_outputs(reader *r, trf_onnx_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (!*node->proto->output[i])
            continue;
        TRF_TRY(define(r, node->proto->output[i], &node->outputs[i]));
        node->outputs[i]->producer = node;
    }
    return TRF_OK;
}

static trf_status read_node(reader *r, Trf__Pb__Node *proto, size_t index) {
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
        .output_count = proto->n_output};
    trf_onnx_value *constant;
    if (trf_onnx_is(node, "Constant") && !node->op->refuses(node))
        return store(r, proto->output[0],
                     (trf_onnx_location){TRF_IN_ATTRIBUTE, index, 0, r->in.branch}, NULL,
                     proto->attribute[0], &constant);
    if (node->op && node->op->trees)
        TRF_TRY(trf_trees_pack(node, proto, r->error));
    /* The extra room is for tensors in attributes, or for the results of its bodies. */
    size_t tensors = node->op && node->op->tensors ? TRF_TREE_TENSOR_COUNT : 0;
    if (!NEW(node->inputs, proto->n_input + tensors + 2 * proto->n_output) ||
        !NEW(node->outputs, proto->n_output))
        return TRF_ERROR_MEMORY;
    TRF_TRY(read_inputs(r, node, index));
    TRF_TRY(read_outputs(r, node));
    *r->in.next_node = node;
    r->in.next_node = &node->next;
    return TRF_PUSH(r->error, r->model->nodes, node) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status read_nodes(reader *r, const Trf__Pb__Graph *graph) {
    for (size_t i = 0; i < graph->n_node; i++)
        TRF_TRY(read_node(r, graph->node[i], i));
    return TRF_OK;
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
    int code = info->type && info->type->tensor_type ? info->type->tensor_type->elem_type : 0;
    value->from_input = true;
    value->text = code == TRF_ONNX_STRING;
    trf_onnx_port port = {.value = value,
                          .type = trf_element_find(value->text ? TRF_ONNX_INT64 : code)};
    if (!port.type)
        return FAIL("input '%.200s' is not a tensor of a supported type of number", info->name);
    TRF_TRY(declare(r, info, &port.declared));
    port.declared.text = value->text;
    return TRF_PUSH(r->error, r->model->inputs, port) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status read_model_output(reader *r, const Trf__Pb__ValueInfo *info) {
    trf_onnx_value *value;
    TRF_TRY(use(r, info->name, &value));
    trf_onnx_port port = {.value = value};
    TRF_TRY(declare(r, info, &port.declared));
    return TRF_PUSH(r->error, r->model->outputs, port) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status read_main_graph(reader *r, Trf__Pb__Graph *graph) {
    TRF_TRY(read_initializers(r, graph));
    for (size_t i = 0; i < graph->n_input; i++)
        TRF_TRY(read_model_input(r, graph->input[i]));
    TRF_TRY(read_nodes(r, graph));
    for (size_t i = 0; i < graph->n_output; i++)
        TRF_TRY(read_model_output(r, graph->output[i]));
    return TRF_OK;
}

static trf_status read_model(reader *r, const char *path) {
    trf_model *model = r->model;
    char *folder = trf_arena_format(&model->arena, "%s", path);
    model->path = trf_arena_format(&model->arena, "%s", path);
    if (!folder || !model->path)
        return TRF_ERROR_MEMORY;
    if (!model->proto)
        model->proto = trf_wire_read(&trf__pb__model__descriptor, path, r->error);
    const Trf__Pb__Model *proto = model->proto;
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
    return read_main_graph(r, proto->graph);
}

static void leave_alone(void *value) {
    (void)value;
}

trf_model *trf_onnx_read(Trf__Pb__Model *proto, const char *path, trf_error *error) {
    trf_model *model = malloc(sizeof *model);
    if (!model) {
        trf_wire_release(proto);
        (void)trf_fail_memory(error);
        return NULL;
    }
    *model = (trf_model){.arena.error = error, .proto = proto, .folder = -1};
    reader r = {.model = model, .error = error, .in.next_node = &model->first};
    trf_status status = read_model(&r, path);
    tdestroy(r.scope, leave_alone);
    model->arena.error = NULL;
    if (status == TRF_OK)
        return model;
    trf_model_free(model);
    return NULL;
}

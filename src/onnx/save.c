/* Writing a model: a copy of the parsed file is lent the stored tensors' values, and packed. */
#include "onnx/save.h"

#include "base/error.h"
#include "onnx/attributes.h"
#include "onnx/external.h"
#include "onnx/operator.h"
#include "onnx/trees/packing.h"

/* What is put in a tensor's place while the copy is packed, and what was there before. */
typedef struct loan {
    trf_onnx_stored stored;
    Trf__Pb__Tensor **tensor_slot, *old_tensor, tensor;
    Trf__Pb__Attribute **attribute_slot, *old_attribute, attribute;
    Trf__Pb__Node **node_slot, *old_node; /* of an ensemble whose first tensor this is */
} loan;

typedef struct writer {
    trf_arena arena;
    Trf__Pb__Graph **graphs; /* copies of the main graph and of each branch */
    bool strip;
    void *const *values; /* or NULL */
    Trf__Pb__Entry mark, *marks[1];
} writer;

trf_status trf_onnx_fill_tensor(Trf__Pb__Tensor *tensor, const trf_onnx_stored *stored, void *data,
                                trf_arena *arena) {
    tensor->dims = (int64_t *)stored->value.shape.dims;
    tensor->n_dims = (size_t)stored->value.shape.rank;
    tensor->data_type = stored->type->code;
    tensor->has_data_type = true;
    tensor->n_string_data = 0;
    tensor->has_raw_data = data != NULL;
    if (!data)
        return TRF_OK;
    tensor->raw_data.len = stored->count * (size_t)stored->type->bytes;
    tensor->raw_data.data = data;
    if (stored->type->converted) {
        tensor->raw_data.data = trf_arena_alloc(arena, tensor->raw_data.len, 1);
        if (!tensor->raw_data.data)
            return TRF_ERROR_MEMORY;
        trf_element_encode(stored->type, data, stored->count, tensor->raw_data.data);
    }
    return TRF_OK;
}

static trf_status fill_tensor(writer *w, Trf__Pb__Tensor *tensor, const trf_onnx_stored *stored,
                              bool hidden) {
    tensor->external_data = w->marks;
    tensor->n_external_data = hidden;
    tensor->data_location = TRF_ONNX_EXTERNAL;
    tensor->has_data_location = hidden;
    return trf_onnx_fill_tensor(tensor, stored, hidden ? NULL : stored->data, &w->arena);
}

static trf_status lend(writer *w, loan *l, const trf_onnx_stored *stored) {
    bool hidden = w->strip && stored->value.secret;
    if (!hidden && !stored->data)
        return trf_fail(w->arena.error, TRF_ERROR_INPUT,
                        "this copy of the model lacks the values of '%.200s'", stored->value.name);
    Trf__Pb__Graph *graph = w->graphs[stored->place.branch];
    if (stored->place.kind == TRF_IN_INITIALIZER) {
        l->tensor_slot = &graph->initializer[stored->place.index];
        l->old_tensor = *l->tensor_slot;
        l->tensor = *l->old_tensor;
        *l->tensor_slot = &l->tensor;
        return fill_tensor(w, &l->tensor, stored, hidden);
    }
    l->attribute_slot = &graph->node[stored->place.index]->attribute[stored->place.attribute];
    l->old_attribute = *l->attribute_slot;
    *l->attribute_slot = &l->attribute;
    l->attribute = (Trf__Pb__Attribute)TRF__PB__ATTRIBUTE__INIT;
    l->attribute.name = l->old_attribute->name;
    l->attribute.has_type = true;
    /* A list has no room for the mark, so it is a tensor for as long as it is stripped. */
    if (!hidden && stored->type->code == TRF_ONNX_INT64 &&
        trf_onnx_name(l->attribute.name, TRF_ONNX_SECRET_INTS) >= 0) {
        l->attribute.type = TRF_ATTRIBUTE_INTS;
        l->attribute.ints = stored->data;
        l->attribute.n_ints = stored->count;
        return TRF_OK;
    }
    if (!hidden && stored->type->code == TRF_ONNX_FLOAT &&
        trf_onnx_name(l->attribute.name, "value") < 0) {
        l->attribute.type = TRF_ATTRIBUTE_FLOATS;
        l->attribute.floats = stored->data;
        l->attribute.n_floats = stored->count;
        return TRF_OK;
    }
    l->tensor = l->old_attribute->t ? *l->old_attribute->t : (Trf__Pb__Tensor)TRF__PB__TENSOR__INIT;
    l->attribute.type = TRF_ATTRIBUTE_TENSOR;
    l->attribute.t = &l->tensor;
    return fill_tensor(w, &l->tensor, stored, hidden);
}

/* Puts the ordinary node in the place of each packed ensemble. It follows all other loans. */
static trf_status lend_ensembles(writer *w, const trf_model *model, loan *loans) {
    for (size_t i = 0, at = 0; i < model->nodes.count; i++) {
        const trf_onnx_node *node = model->nodes.items[i];
        if (!node->op->trees)
            continue;
        const trf_onnx_stored *first = node->inputs[1]->stored;
        while (model->listed.items[at] != first) /* both lists are in the file's order */
            at++;
        Trf__Pb__Node *plain = trf_trees_unpack(node, w->arena.error);
        if (!plain)
            return TRF_ERROR_INPUT;
        loans[at].node_slot = &w->graphs[first->place.branch]->node[first->place.index];
        loans[at].old_node = *loans[at].node_slot;
        *loans[at].node_slot = plain;
    }
    return TRF_OK;
}

/* Packs each branch into the attribute that holds it, the inner ones first. */
static trf_status pack_branches(writer *w, const trf_model *model) {
    for (size_t i = model->branches.count; i > 0; i--) {
        trf_onnx_location place = model->branches.items[i - 1].place;
        ProtobufCBinaryData *bytes =
            &w->graphs[place.branch]->node[place.index]->attribute[place.attribute]->g;
        const ProtobufCMessage *branch = &w->graphs[i]->base;
        uint8_t *packed =
            trf_wire_alloc(protobuf_c_message_get_packed_size(branch), w->arena.error);
        if (!packed)
            return TRF_ERROR_MEMORY;
        trf_wire_free(bytes->data);
        *bytes = (ProtobufCBinaryData){protobuf_c_message_pack(branch, packed), packed};
    }
    return TRF_OK;
}

static trf_status write_with_loans(writer *w, const trf_model *model, const Trf__Pb__Model *copy,
                                   const char *path) {
    loan *loans = trf_arena_alloc(&w->arena, model->listed.count, sizeof *loans);
    trf_status status = loans ? TRF_OK : TRF_ERROR_MEMORY;
    size_t lent = 0;
    for (; status == TRF_OK && lent < model->listed.count; lent++) {
        trf_onnx_stored *stored = &loans[lent].stored;
        *stored = *model->listed.items[lent];
        if (w->values && w->values[lent])
            stored->data = w->values[lent];
        status = lend(w, &loans[lent], stored);
    }
    if (status == TRF_OK && !w->strip)
        status = lend_ensembles(w, model, loans);
    if (status == TRF_OK)
        status = pack_branches(w, model);
    if (status == TRF_OK)
        status = trf_wire_write(copy, path, w->strip ? 0666 : 0600, w->arena.error);
    for (size_t i = 0; i < lent; i++) {
        if (loans[i].tensor_slot)
            *loans[i].tensor_slot = loans[i].old_tensor;
        if (loans[i].attribute_slot)
            *loans[i].attribute_slot = loans[i].old_attribute;
        if (loans[i].node_slot) {
            trf_wire_release(*loans[i].node_slot);
            *loans[i].node_slot = loans[i].old_node;
        }
    }
    return status;
}

static void *copy_of(const writer *w, const void *message) {
    void *copy = trf_wire_copy(message, w->arena.error);
    /* Notes, metadata and training state may quote the weights. */
    if (copy && w->strip)
        trf_wire_drop_unknown(copy);
    return copy;
}

static trf_status save(const trf_model *model, void *const *values, const char *path, bool strip,
                       trf_error *error) {
    if (!model || !path)
        return trf_fail(error, TRF_ERROR_INPUT, "saving needs a model and a path");
    writer w = {{.error = error}, NULL, strip, values, TRF__PB__ENTRY__INIT, {&w.mark}};
    w.mark.key = TRF_STRIPPED_KEY;
    w.mark.value = TRF_STRIPPED_VERSION;
    size_t branches = model->branches.count;
    w.graphs = trf_arena_alloc(&w.arena, 1 + branches, sizeof(Trf__Pb__Graph *));
    Trf__Pb__Model *copy = w.graphs ? copy_of(&w, model->proto) : NULL;
    bool copied = copy != NULL;
    if (copied)
        w.graphs[0] = copy->graph;
    for (size_t i = 1; copied && i <= branches; i++) {
        w.graphs[i] = copy_of(&w, model->branches.items[i - 1].graph);
        copied = w.graphs[i] != NULL;
    }
    trf_status status = copied ? write_with_loans(&w, model, copy, path) : TRF_ERROR_MEMORY;
    for (size_t i = 1; w.graphs && i <= branches; i++)
        trf_wire_release(w.graphs[i]);
    trf_wire_release(copy);
    trf_arena_free(&w.arena);
    return status;
}

trf_status trf_model_save(const trf_model *model, const char *path, bool strip, trf_error *error) {
    return save(model, NULL, path, strip, error);
}

trf_status trf_onnx_save_changed(const trf_model *model, void *const *values, const char *path,
                                 trf_error *error) {
    return save(model, values, path, false, error);
}

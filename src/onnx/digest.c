/* The hash of a model's architecture. It does not depend on how the file lays its tensors out. */
#include <sodium.h>
#include <string.h>

#include "onnx/model.h"

typedef crypto_generichash_state hash;

static void add_number(hash *h, uint64_t number) {
    crypto_generichash_update(h, (const uint8_t *)&number, sizeof number);
}

static void add_bytes(hash *h, const void *data, size_t bytes) {
    add_number(h, bytes);
    if (bytes)
        crypto_generichash_update(h, data, bytes);
}

static void add_text(hash *h, const char *text) {
    add_bytes(h, text, strlen(trf_wire_text(text)));
}

static void add_declaration(hash *h, const trf_model_value *value) {
    add_text(h, value->name);
    add_number(h, value->dtype);
    add_number(h, value->secret);
    add_number(h, (uint64_t)value->shape.rank);
    for (int i = 0; i < value->shape.rank; i++) {
        add_number(h, (uint64_t)value->shape.dims[i]);
        add_text(h, value->dim_names[i]);
    }
}

/* Tensors and branches in attributes are hashed as the values and nodes that they became. */
static void add_attribute(hash *h, const Trf__Pb__Attribute *attribute) {
    add_text(h, attribute->name);
    add_number(h, (uint64_t)attribute->i);
    add_bytes(h, &attribute->f, sizeof attribute->f);
    add_bytes(h, attribute->s.data, attribute->s.len);
    add_bytes(h, attribute->ints, attribute->n_ints * sizeof *attribute->ints);
    add_bytes(h, attribute->floats, attribute->n_floats * sizeof *attribute->floats);
    add_number(h, attribute->n_strings);
    for (size_t i = 0; i < attribute->n_strings; i++)
        add_bytes(h, attribute->strings[i].data, attribute->strings[i].len);
}

static void add_values(hash *h, trf_onnx_value *const *values, size_t count) {
    add_number(h, count);
    for (size_t i = 0; i < count; i++)
        add_number(h, values[i] ? values[i]->index : UINT64_MAX);
}

static void add_loop_body(hash *h, const trf_onnx_body *body) {
    add_values(h, body->parameters, body->parameter_count);
    for (size_t i = 0; i < body->result_count; i++)
        add_declaration(h, &body->declared[i]);
}

static void add_ports(hash *h, const trf_onnx_port *ports, size_t count) {
    add_number(h, count);
    for (size_t i = 0; i < count; i++) {
        add_declaration(h, &ports[i].declared);
        add_number(h, ports[i].value->index);
        if (ports[i].declared.text)
            add_text(h, "text");
    }
}

void trf_model_digest(const trf_model *model, uint8_t digest[32]) {
    hash h;
    crypto_generichash_init(&h, NULL, 0, 32);
    add_number(&h, (uint64_t)model->opset);
    add_ports(&h, model->inputs.items, model->inputs.count);
    add_ports(&h, model->outputs.items, model->outputs.count);
    add_number(&h, model->nodes.count);
    for (size_t i = 0; i < model->nodes.count; i++) {
        const trf_onnx_node *node = model->nodes.items[i];
        add_text(&h, node->proto->op_type);
        add_values(&h, node->inputs, node->input_count);
        add_values(&h, node->outputs, node->output_count);
        if (node->bodies && node->bodies->declared)
            add_loop_body(&h, node->bodies);
        add_number(&h, node->proto->n_attribute);
        for (size_t j = 0; j < node->proto->n_attribute; j++)
            add_attribute(&h, node->proto->attribute[j]);
    }
    for (size_t i = 0; i < model->values.count; i++) {
        const trf_onnx_stored *stored = model->values.items[i]->stored;
        if (!stored)
            continue;
        trf_model_value declared = stored->value;
        declared.name = model->values.items[i]->name; /* as the file has it, in a branch too */
        add_declaration(&h, &declared);
        if (!stored->value.secret)
            add_bytes(&h, stored->data, stored->count * trf_dtype_size(stored->value.dtype));
    }
    crypto_generichash_final(&h, digest, 32);
}

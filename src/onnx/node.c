/* Looking at a node's attributes, inputs and outputs. */
#include <string.h>

#include "onnx/model.h"

const Trf__Pb__Attribute *trf_onnx_attribute(const trf_onnx_node *node, const char *name) {
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (!strcmp(trf_wire_text(node->proto->attribute[i]->name), name))
            return node->proto->attribute[i];
    return NULL;
}

int64_t trf_onnx_int(const trf_onnx_node *node, const char *name, int64_t otherwise) {
    const Trf__Pb__Attribute *attribute = trf_onnx_attribute(node, name);
    return attribute ? attribute->i : otherwise;
}

double trf_onnx_float(const trf_onnx_node *node, const char *name, double otherwise) {
    const Trf__Pb__Attribute *attribute = trf_onnx_attribute(node, name);
    return attribute ? attribute->f : otherwise;
}

int trf_onnx_word(ProtobufCBinaryData word, const char *choices) {
    for (int position = 0; choices && *choices; position++) {
        size_t length = strcspn(choices, " ");
        if (length == word.len && !memcmp(choices, word.data, length))
            return position;
        choices += length + (choices[length] == ' ');
    }
    return -1;
}

int trf_onnx_name(const char *name, const char *choices) {
    return trf_onnx_word(trf_wire_bytes(trf_wire_text(name)), choices);
}

int trf_onnx_choice(const trf_onnx_node *node, const char *name, const char *choices) {
    const Trf__Pb__Attribute *attribute = trf_onnx_attribute(node, name);
    return attribute ? trf_onnx_word(attribute->s, choices) : 0;
}

bool trf_onnx_has_input(const trf_onnx_node *node, size_t index) {
    return index < node->input_count && node->inputs[index];
}

bool trf_onnx_needs_output(const trf_onnx_node *node, size_t index) {
    return index < node->output_count && node->outputs[index] && node->outputs[index]->uses;
}

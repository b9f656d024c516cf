#include "onnx/text.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "onnx/operator.h"

#define ENCODERS "LabelEncoder OneHotEncoder"

/* ---- Codes ---- */

static int compare_bytes(ProtobufCBinaryData a, ProtobufCBinaryData b) {
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return a.len ? memcmp(a.data, b.data, a.len) : 0;
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

static ProtobufCBinaryData trimmed(ProtobufCBinaryData text) {
    while (text.len && is_space(text.data[text.len - 1]))
        text.len--;
    for (; text.len && is_space(*text.data); text.len--)
        text.data++;
    return text;
}

static int compare_trimmed(const void *a, const void *b) {
    return compare_bytes(trimmed(*(const ProtobufCBinaryData *)a),
                         trimmed(*(const ProtobufCBinaryData *)b));
}

static int compare_texts(const void *a, const void *b) {
    int order = compare_trimmed(a, b);
    return order ? order
                 : compare_bytes(*(const ProtobufCBinaryData *)a, *(const ProtobufCBinaryData *)b);
}

static int64_t search(const trf_model *model, ProtobufCBinaryData text,
                      int (*compare)(const void *, const void *)) {
    const ProtobufCBinaryData *all = model->texts.items;
    const ProtobufCBinaryData *found =
        all ? bsearch(&text, all, model->texts.count, sizeof text, compare) : NULL;
    return found ? found - all + 1 : 0;
}

int64_t trf_onnx_code(const trf_model *model, ProtobufCBinaryData text) {
    return search(model, text, compare_texts);
}

int64_t trf_model_text_code(const trf_model *model, const char *text) {
    return model && text ? trf_onnx_code(model, trf_wire_bytes(text)) : 0;
}

int64_t trf_onnx_codes_like(const trf_model *model, const char *text, int64_t *first) {
    const ProtobufCBinaryData *all = model->texts.items, wanted = trf_wire_bytes(text);
    int64_t last = *first = search(model, wanted, compare_trimmed);
    if (!last)
        return 0;
    while (*first > 1 && !compare_trimmed(&all[*first - 2], &wanted))
        --*first;
    while (last < (int64_t)model->texts.count && !compare_trimmed(&all[last], &wanted))
        last++;
    return last - *first + 1;
}

/* ---- Loading ---- */

static trf_status gather_strings(trf_model *model, const trf_onnx_node *node, trf_error *error) {
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const Trf__Pb__Attribute *attribute = node->proto->attribute[i];
        for (size_t j = 0; j < attribute->n_strings; j++)
            (void)TRF_PUSH(error, model->texts, attribute->strings[j]);
        if (!strcmp(attribute->name, "default_string"))
            (void)TRF_PUSH(error, model->texts, attribute->s);
    }
    return error->status;
}

static void sort_strings(trf_model *model) {
    ProtobufCBinaryData *all = model->texts.items;
    if (!all)
        return;
    qsort(all, model->texts.count, sizeof *all, compare_texts);
    size_t kept = 1;
    for (size_t i = 1; i < model->texts.count; i++)
        if (compare_bytes(all[i], all[kept - 1]))
            all[kept++] = all[i];
    model->texts.count = kept;
}

static bool gives_text(const trf_onnx_node *node) {
    if (trf_onnx_is(node, ENCODERS))
        return trf_onnx_attribute(node, "values_strings") != NULL;
    for (size_t i = 0; !trf_onnx_is(node, "Cast CastLike") && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->text && trf_onnx_selects(node, i))
            return true;
    return false;
}

static bool takes_text(const trf_onnx_node *node, size_t input, bool gives) {
    if (!trf_onnx_is(node, ENCODERS))
        return gives && trf_onnx_selects(node, input);
    return input == 0 &&
           (trf_onnx_attribute(node, "cats_strings") || trf_onnx_attribute(node, "keys_strings"));
}

static trf_status trace_node(const trf_onnx_node *node, trf_error *error) {
    bool gives = gives_text(node);
    for (size_t i = 0; i < node->input_count; i++) {
        const trf_onnx_value *value = node->inputs[i];
        if (value && !(node->op->shape_inputs & TRF_IN(i)) &&
            value->text != takes_text(node, i, gives))
            return trf_fail(error, TRF_ERROR_INPUT, "%s '%.200s': '%.200s' %s", node->op->name,
                            node->name, value->name,
                            value->text ? "is text, and not a supported type of number. Text can "
                                          "only be selected, and go into a OneHotEncoder or a "
                                          "LabelEncoder of strings"
                                        : "holds numbers where text is needed");
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->text = gives;
    return TRF_OK;
}

trf_status trf_onnx_read_text(trf_model *model, trf_error *error) {
    for (size_t i = 0; i < model->nodes.count; i++) {
        TRF_TRY(trace_node(model->nodes.items[i], error));
        if (trf_onnx_is(model->nodes.items[i], ENCODERS))
            TRF_TRY(gather_strings(model, model->nodes.items[i], error));
    }
    for (size_t i = 0; i < model->outputs.count; i++)
        if (model->outputs.items[i].value->text)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "output '%.200s' is text: have the model give numbers instead",
                            model->outputs.items[i].value->name);
    sort_strings(model);
    return TRF_OK;
}

#include "onnx/attributes.h"

#include "onnx/external.h"

#define COPY(value) trf_arena_copy(w->arena, &(value), 1, sizeof(value))

void trf_attribute_append(const trf_attribute_writer *w, const Trf__Pb__Attribute *attribute) {
    Trf__Pb__Node *node = w->node;
    if (!node->n_attribute)
        node->attribute =
            trf_arena_alloc(w->arena, TRF_ONNX_MAX_ATTRIBUTES, sizeof(Trf__Pb__Attribute *));
    Trf__Pb__Attribute *copy = COPY(*attribute);
    if (node->attribute && copy)
        node->attribute[node->n_attribute++] = copy;
}

static Trf__Pb__Attribute named(const char *name, int type) {
    Trf__Pb__Attribute a = TRF__PB__ATTRIBUTE__INIT;
    a.name = (char *)name;
    a.has_type = true;
    a.type = type;
    return a;
}

void trf_attribute_int(const trf_attribute_writer *w, const char *name, int64_t value) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_INT);
    a.has_i = true;
    a.i = value;
    trf_attribute_append(w, &a);
}

void trf_attribute_float(const trf_attribute_writer *w, const char *name, float value) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_FLOAT);
    a.has_f = true;
    a.f = value;
    trf_attribute_append(w, &a);
}

void trf_attribute_word(const trf_attribute_writer *w, const char *name, const char *word) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_STRING);
    a.has_s = true;
    a.s = trf_wire_bytes(word);
    trf_attribute_append(w, &a);
}

int64_t *trf_attribute_ints(const trf_attribute_writer *w, const char *name, size_t count) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_INTS);
    a.ints = trf_arena_alloc(w->arena, a.n_ints = count, sizeof *a.ints);
    trf_attribute_append(w, &a);
    return a.ints;
}

float *trf_attribute_floats(const trf_attribute_writer *w, const char *name, size_t count) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_FLOATS);
    a.floats = trf_arena_alloc(w->arena, a.n_floats = count, sizeof *a.floats);
    trf_attribute_append(w, &a);
    return a.floats;
}

ProtobufCBinaryData *trf_attribute_words(const trf_attribute_writer *w, const char *name,
                                         size_t count) {
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_STRINGS);
    a.strings = trf_arena_alloc(w->arena, a.n_strings = count, sizeof *a.strings);
    trf_attribute_append(w, &a);
    return a.strings;
}

void trf_attribute_tensor(const trf_attribute_writer *w, const char *name, int type,
                          trf_shape shape, bool stripped) {
    Trf__Pb__Tensor tensor = TRF__PB__TENSOR__INIT;
    tensor.n_dims = (size_t)shape.rank;
    tensor.dims = trf_arena_copy(w->arena, shape.dims, tensor.n_dims, sizeof *shape.dims);
    tensor.has_data_type = true;
    tensor.data_type = type;
    if (stripped) {
        Trf__Pb__Entry mark = TRF__PB__ENTRY__INIT;
        mark.key = TRF_STRIPPED_KEY;
        mark.value = TRF_STRIPPED_VERSION;
        void *marks[] = {COPY(mark)};
        tensor.external_data = COPY(marks);
        tensor.n_external_data = 1;
        tensor.has_data_location = true;
        tensor.data_location = TRF_ONNX_EXTERNAL;
    }
    Trf__Pb__Attribute a = named(name, TRF_ATTRIBUTE_TENSOR);
    a.t = COPY(tensor);
    trf_attribute_append(w, &a);
}

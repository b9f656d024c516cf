#include "onnx/operator.h"

#include <string.h>

static const trf_onnx_operator *const SECTIONS[] = {trf_onnx_arithmetic,
                                                    trf_onnx_activations,
                                                    trf_onnx_reductions,
                                                    trf_onnx_products,
                                                    trf_onnx_attention,
                                                    trf_onnx_normalizations,
                                                    trf_onnx_constants,
                                                    trf_onnx_layouts,
                                                    trf_onnx_indexing,
                                                    trf_onnx_windows,
                                                    trf_onnx_resizing,
                                                    trf_onnx_recurrent,
                                                    trf_onnx_classical,
                                                    trf_onnx_control_flow,
                                                    trf_onnx_quantizers,
                                                    trf_onnx_integer_products,
                                                    trf_onnx_encoders,
                                                    trf_onnx_trees,
                                                    NULL};

const trf_onnx_operator *trf_onnx_operator_at(size_t index) {
    for (size_t i = 0; SECTIONS[i]; i++)
        for (const trf_onnx_operator *op = SECTIONS[i]; op->name; op++)
            if (!index--)
                return op;
    return NULL;
}

const trf_onnx_operator *trf_onnx_operator_find(const char *domain, const char *name) {
    bool ml = !strcmp(domain, "ai.onnx.ml"), microsoft = !strcmp(domain, "com.microsoft");
    if (!ml && !microsoft && *domain && strcmp(domain, "ai.onnx") != 0)
        return NULL;
    for (size_t i = 0; SECTIONS[i]; i++)
        for (const trf_onnx_operator *op = SECTIONS[i]; op->name; op++)
            if (op->ml == ml && op->microsoft == microsoft && !strcmp(op->name, name))
                return op;
    return NULL;
}

bool trf_onnx_is(const trf_onnx_node *node, const char *names) {
    return node && node->op && trf_onnx_name(node->op->name, names) >= 0;
}

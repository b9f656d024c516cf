#include "onnx/remedy.h"

#include <stdio.h>
#include <string.h>

#include "onnx/call.h"
#include "onnx/trees/ensemble.h"

#define MALFORMED "export the model again, and see that onnx.checker accepts it"
#define SMALLER "give smaller inputs, or cut the model in two"
#define IN_STEPS "write that step out with simpler operators, and export again"
#define CUT                                                                                        \
    "cut the model before this node (onnx.utils.extract_model), and do the rest in the clear"

/* The first cause whose words are in a refusal is the one. */
static const struct cause {
    const char *words, *remedy;
} CAUSES[] = {
    /* The refusals in the table of operators. */
    {"`nonpad_kv_seqlen`", "export with opset 22 or older, where attention is written out"},
    {"its running statistics", "export the model without them as outputs"},
    {"the new type is", "cast to float32 or to a plain integer type instead"},
    {"is sparse", "store it as a dense tensor of numbers"},
    {"`training_mode`", "export the model without a seed, and do not read the mask"},
    {"`mode` is not", MALFORMED},
    {"`approximate`", MALFORMED},
    {"`norm` is not", MALFORMED},
    {"over two operands", "write it as several products of two operands"},
    {"it has `clip`", "write the cell out with matrix products and activations"},
    {"`p` is not", IN_STEPS},
    {"`Indices`", "export the pooling without its indices"},
    {"neither the exponent", "make the exponent public (--public), or write exp(y * log(x))"},
    {"`post_transform`", "export the raw scores, and fit the model with an intercept"},
    {"the transform is not", "export the raw scores, and transform them in the clear"},
    {"the elements are integers", "cast them to float32 first"},
    {"it crops", "crop with Slice, give the result's sizes, and export with opset 11 or newer"},
    {"`reduction`", "write it as a product with a matrix of 0 and 1"},
    {"do not match its body", "export the model again, with opset 11 or newer"},
    {"not exactly one list", MALFORMED},
    {"`channels_last`", "use the quantizer's own file, not one that a runtime has optimized"},

    /* What any node or tensor may be refused for. */
    {"unknown attribute", "export with an older opset"},
    {"strings are not", "turn the strings into numbers before the model"},
    {"supported type of number", "use float32, or integers of 8 bits or more"},
    {TRF_ONNX_NOT_PUBLIC, "make it a constant of the model or, if it is a weight, --public"},
    {TRF_ONNX_TRAINED_SCALE, "train the unquantized model, or --freeze the quantized layers"},
    {TRF_ONNX_NOT_SCALES, "quantize the model in the QDQ form, or use the unquantized file"},
    {TRF_TREES_TOO_LARGE, "fit fewer or shallower trees"},
    {TRF_TREES_MALFORMED, "export the model again, and see that onnxruntime runs it"},
    {"export it in training mode", ""},
    {"training needs more", "use a larger batch"},
    {"the limit is 2 GiB", ""},
    {"past the limit", SMALLER},
    {"2^28 elements", SMALLER},
    {"the graph has more than", SMALLER},
    {"the graph would have more than", SMALLER},
    {"the limit is", "reshape it, or cut the model in two"},
    {"nodes and initializers", "simplify the model, or cut it in two"},
    {"are nested", "export it with fixed shapes, so that fewer branches remain"},

    /* Weights that cannot go into a sharing. */
    {"is larger than the limit", "scale it down or, if it is no secret, make it public (--public)"},
    {"is not a finite", "repair it or, if it is a mask and no secret, make it public (--public)"},

    /* Files that break ONNX's own rules. */
    {"the model defines", MALFORMED},
    {"before anything defines it", MALFORMED},
    {"without a name", MALFORMED},
    {"lacks its input", MALFORMED},
    {"has too many inputs", MALFORMED},
    {"has no output", MALFORMED},
    {"its shape needs", MALFORMED},
    {"not a whole ONNX model", MALFORMED},
    {"have different outputs", MALFORMED},
    {"a fill value", MALFORMED},
    {"is damaged, cut short", "fetch or export it again"}};

const char *trf_remedy_for(const char *refusal) {
    for (size_t i = 0; i < sizeof CAUSES / sizeof *CAUSES; i++)
        if (strstr(refusal, CAUSES[i].words))
            return CAUSES[i].remedy;
    return NULL;
}

const char *trf_remedy_for_operator(const trf_onnx_node *node) {
    const char *domain = trf_wire_text(node->proto->domain), *type = node->proto->op_type;
    if (strncmp(domain, "com.microsoft", strlen("com.microsoft")) == 0) {
        if (trf_onnx_name(type, "QuantizeLinear DequantizeLinear") >= 0)
            return "quantize to 8 bits, or a model of opset 21 or newer";
        if (trf_onnx_name(type, "DynamicQuantizeLSTM MatMulBnb4 MatMulNBits") >= 0)
            return "use the unquantized file, which costs no more on shares";
        return "use the file as it was before onnxruntime optimized it";
    }
    if (trf_onnx_name(type, "SimplifiedLayerNormalization MemcpyFromHost MemcpyToHost") >= 0)
        return "use the file as it was before onnxruntime optimized it";
    if (*domain && trf_onnx_name(domain, "ai.onnx ai.onnx.ml") < 0)
        return "inline local functions (onnx.inliner), and export without custom operators";
    if (trf_onnx_name(type, "Compress NonMaxSuppression NonZero Unique") >= 0)
        return "use a mask, since a result's size cannot be secret, or " CUT;
    return "write it with the operators in docs/onnx.md, or " CUT;
}

static trf_status add(trf_error *error, const char *otherwise) {
    if (strstr(error->message, ". ")) /* a second sentence is a remedy of its own */
        return error->status;
    const char *remedy = trf_remedy_for(error->message);
    remedy = remedy ? remedy : otherwise;
    size_t length = strlen(error->message);
    if ((error->status == TRF_ERROR_INPUT || error->status == TRF_ERROR_RANGE) && *remedy)
        (void)snprintf(error->message + length, sizeof error->message - length, "; %s", remedy);
    return error->status;
}

trf_status trf_remedy_add_to_file(trf_error *error) {
    return add(error, "");
}

trf_status trf_remedy_add_to_node(trf_error *error) {
    return add(
        error,
        "give inputs of the shapes that the model was exported for or, if these are, " MALFORMED);
}

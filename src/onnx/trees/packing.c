#include "onnx/trees/packing.h"

#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "onnx/attributes.h"
#include "onnx/operator.h"
#include "onnx/trees/perfect.h"

/* Those that list the trees, in any of the three operators. */
#define TREE_LISTS                                                                                 \
    "base_values base_values_as_tensor class_ids class_nodeids class_treeids class_weights "       \
    "class_weights_as_tensor leaf_targetids leaf_weights membership_values nodes_falseleafs "      \
    "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "                 \
    "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_splits nodes_treeids "        \
    "nodes_trueleafs nodes_truenodeids nodes_values nodes_values_as_tensor target_ids "            \
    "target_nodeids target_treeids target_weights target_weights_as_tensor tree_roots"

/* The source starts with its length. */
typedef uint32_t source_length;

static trf_status fail_in(const trf_onnx_node *node, const trf_error *cause, trf_error *error) {
    return trf_fail(error, cause->status, "%s '%.200s': %s", node->op->name, node->name,
                    cause->message);
}

static int type_of(enum trf_tree_tensor tensor) {
    return tensor == TRF_TREES_SOURCE ? TRF_ONNX_UINT16 : TRF_ONNX_INT32;
}

/* ---- Packing ---- */

/* The next of some words that are separated by spaces. */
static const char *take_word(const char **words, trf_arena *arena) {
    const size_t length = strcspn(*words, " ");
    const char *word = trf_arena_format(arena, "%.*s", (int)length, *words);
    *words += length + ((*words)[length] == ' ');
    return word;
}

/* A node with the packed attributes, of which the last are the tensors, still without values. */
static Trf__Pb__Node *outline(const trf_onnx_node *node, const trf_tree_blocks *blocks,
                              trf_arena *arena) {
    Trf__Pb__Node packed = TRF__PB__NODE__INIT;
    const trf_attribute_writer w = {&packed, arena};
    for (const char *names = TRF_TREES_PUBLIC; *names;) {
        const Trf__Pb__Attribute *kept =
            trf_onnx_attribute(node, trf_wire_text(take_word(&names, arena)));
        if (kept)
            trf_attribute_append(&w, kept);
    }
    trf_attribute_word(&w, TRF_TREES_LAYOUT, TRF_TREES_BLOCKS);
    const char *names = TRF_TREE_TENSORS;
    for (enum trf_tree_tensor i = 0; i < TRF_TREE_TENSOR_COUNT; i++)
        trf_attribute_tensor(&w, take_word(&names, arena), type_of(i), trf_blocks_shape(blocks, i),
                             false);
    return arena->error->status ? NULL : trf_wire_copy(&packed, arena->error);
}

/* Moves the tensors into the outline's attributes, and swaps those with the node's. */
static void install(trf_tree_blocks *blocks, Trf__Pb__Node *packed, Trf__Pb__Node *proto) {
    Trf__Pb__Attribute **tensors = packed->attribute + packed->n_attribute - TRF_TREE_TENSOR_COUNT;
    for (enum trf_tree_tensor i = 0; i < TRF_TREE_TENSOR_COUNT; i++) {
        const int64_t count = trf_shape_count(trf_blocks_shape(blocks, i));
        tensors[i]->t->has_raw_data = true;
        tensors[i]->t->raw_data = (ProtobufCBinaryData){
            (size_t)(count * trf_element_find(type_of(i))->bytes), blocks->tensors[i]};
        blocks->tensors[i] = NULL;
    }
    const Trf__Pb__Node old = *proto;
    proto->attribute = packed->attribute;
    proto->n_attribute = packed->n_attribute;
    packed->attribute = old.attribute;
    packed->n_attribute = old.n_attribute;
}

static trf_status pack(const trf_onnx_node *node, Trf__Pb__Node *proto, trf_tree_blocks *blocks,
                       trf_arena *arena) {
    for (size_t i = 0; i < proto->n_attribute; i++)
        if (trf_onnx_name(proto->attribute[i]->name, TREE_LISTS " " TRF_TREES_PUBLIC) < 0)
            return trf_fail(arena->error, TRF_ERROR_INPUT, "unknown attribute %.200s",
                            trf_wire_text(proto->attribute[i]->name));
    const size_t bytes = protobuf_c_message_get_packed_size(&proto->base);
    trf_ensemble ensemble;
    TRF_TRY(trf_ensemble_read(node, arena, &ensemble));
    TRF_TRY(trf_blocks_make(&ensemble, sizeof(source_length) + bytes, arena, blocks));
    uint8_t *source = blocks->tensors[TRF_TREES_SOURCE];
    memcpy(source, &(source_length){(source_length)bytes}, sizeof(source_length));
    protobuf_c_message_pack(&proto->base, source + sizeof(source_length));
    Trf__Pb__Node *packed = outline(node, blocks, arena);
    if (packed)
        install(blocks, packed, proto);
    trf_wire_release(packed);
    return arena->error->status;
}

trf_status trf_trees_pack(const trf_onnx_node *node, Trf__Pb__Node *proto, trf_error *error) {
    if (trf_onnx_attribute(node, TRF_TREES_LAYOUT))
        return TRF_OK;
    trf_error cause = {0};
    trf_arena scratch = {.error = &cause};
    trf_tree_blocks blocks = {0};
    (void)pack(node, proto, &blocks, &scratch);
    for (int i = 0; i < TRF_TREE_TENSOR_COUNT; i++)
        trf_wire_free(blocks.tensors[i]);
    trf_arena_free(&scratch);
    return cause.status ? fail_in(node, &cause, error) : TRF_OK;
}

/* ---- Checking ---- */

/* NULL if the node lacks it. */
static const trf_onnx_stored *tensor_of(const trf_onnx_node *node, enum trf_tree_tensor tensor) {
    return trf_onnx_has_input(node, 1 + tensor) ? node->inputs[1 + tensor]->stored : NULL;
}

static trf_shape shape_of(const trf_onnx_node *node, enum trf_tree_tensor tensor) {
    return tensor_of(node, tensor) ? tensor_of(node, tensor)->value.shape : TRF_SCALAR;
}

static bool has(const trf_onnx_node *node, enum trf_tree_tensor tensor, int type, trf_shape shape) {
    const trf_onnx_stored *stored = tensor_of(node, tensor);
    return stored && stored->count && stored->type->code == type &&
           trf_shape_equal(stored->value.shape, shape);
}

static bool is_power_of_two(int64_t n, int64_t least, int64_t most) {
    return n >= least && n <= most && !(n & (n - 1));
}

static bool has_blocks(const trf_onnx_node *node) {
    const trf_shape leaves = shape_of(node, TRF_TREES_LEAVES);
    const trf_tree_blocks sizes = {leaves.dims[1], leaves.dims[2], .outputs = leaves.dims[3]};
    const int64_t outputs = trf_tree_outputs(node);
    const bool classifies = trf_onnx_is(node, "TreeEnsembleClassifier");
    bool right = is_power_of_two(sizes.width, TRF_TREES_LEAST_WIDTH, TRF_TREES_MOST_WIDTH) &&
                 outputs > classifies && trf_tree_aggregate(node) >= 0 &&
                 (sizes.outputs == outputs || (classifies && outputs == 2 && sizes.outputs == 1));
    for (enum trf_tree_tensor i = 0; right && i < TRF_TREE_TENSOR_COUNT; i++)
        right = has(node, i, type_of(i), trf_blocks_shape(&sizes, i));
    return right;
}

static bool has_perfect_trees(const trf_onnx_node *node) {
    const trf_shape shape = shape_of(node, TRF_TREES_LEAVES);
    const int64_t trees = shape.dims[0], leaves = shape.dims[1];
    return trf_onnx_is(node, "TreeEnsembleRegressor") && trf_tree_outputs(node) == 1 &&
           trf_tree_aggregate(node) == TRF_AGGREGATE_SUM &&
           is_power_of_two(leaves, 2, 1 << TRF_PERFECT_MAX_DEPTH) &&
           has(node, TRF_TREES_LEAVES, TRF_ONNX_FLOAT, TRF_SHAPE(trees, leaves)) &&
           has(node, TRF_TREES_FEATURES, TRF_ONNX_INT32, TRF_SHAPE(trees, leaves - 1)) &&
           has(node, TRF_TREES_MISSING_RIGHT, TRF_ONNX_INT32, TRF_SHAPE(trees, leaves - 1)) &&
           has(node, TRF_TREES_KEYS, TRF_ONNX_INT32,
               TRF_SHAPE(TRF_TREES_KEY_DIGITS, trees, leaves - 1));
}

bool trf_trees_are_perfect(const trf_onnx_node *node) {
    return trf_onnx_choice(node, TRF_TREES_LAYOUT, TRF_TREES_BLOCKS " " TRF_TREES_PERFECT) == 1;
}

trf_status trf_trees_check(const trf_onnx_node *node, trf_error *error) {
    trf_error cause = {0};
    if (trf_onnx_choice(node, TRF_TREES_LAYOUT, TRF_TREES_BLOCKS " " TRF_TREES_PERFECT) < 0)
        trf_record(&cause, TRF_ERROR_INPUT, "it was stripped by a newer version of Trefoil");
    else if (!(trf_trees_are_perfect(node) ? has_perfect_trees : has_blocks)(node))
        trf_record(&cause, TRF_ERROR_INPUT,
                   "its tensors do not fit together. Strip or share the model again");
    return cause.status ? fail_in(node, &cause, error) : TRF_OK;
}

trf_status trf_trees_refuse_formats(const trf_model *model, trf_error *error) {
    for (size_t i = 0; model && i < model->nodes.count; i++)
        if (model->nodes.items[i]->op->trees)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "a model with trees takes no calibrated formats: they would move its "
                            "thresholds, and save nothing. Run it as it is");
    return TRF_OK;
}

/* ---- Unpacking ---- */

static const double *values_of(const trf_onnx_node *node, enum trf_tree_tensor tensor,
                               trf_arena *arena) {
    const trf_onnx_stored *stored = tensor_of(node, tensor);
    double *values = trf_arena_alloc(arena, stored->count, sizeof *values);
    if (values)
        trf_load_doubles(stored->value.dtype, stored->data, 0, stored->count, values);
    return values;
}

static Trf__Pb__Node *unpack_perfect(const trf_onnx_node *node, trf_arena *arena) {
    const trf_shape leaves = shape_of(node, TRF_TREES_LEAVES);
    const trf_perfect_trees trees = {leaves.dims[0],
                                     __builtin_ctzll((uint64_t)leaves.dims[1]),
                                     values_of(node, TRF_TREES_FEATURES, arena),
                                     values_of(node, TRF_TREES_KEYS, arena),
                                     values_of(node, TRF_TREES_MISSING_RIGHT, arena),
                                     values_of(node, TRF_TREES_LEAVES, arena)};
    Trf__Pb__Node plain = *node->proto;
    if (arena->error->status || trf_perfect_trees_node(&trees, &plain, arena))
        return NULL;
    return trf_wire_copy(&plain, arena->error);
}

static Trf__Pb__Node *unpack_source(const trf_onnx_node *node, trf_arena *arena) {
    const trf_onnx_stored *stored = tensor_of(node, TRF_TREES_SOURCE);
    const size_t room = stored->count * (size_t)stored->type->bytes;
    uint8_t *source = trf_arena_alloc(arena, room, 1);
    source_length bytes;
    if (!source)
        return NULL;
    trf_element_encode(stored->type, stored->data, stored->count, source);
    memcpy(&bytes, source, sizeof bytes);
    if (bytes && bytes <= room - sizeof bytes)
        return trf_wire_parse(&trf__pb__node__descriptor, source + sizeof bytes, bytes,
                              "the source of its trees", arena->error);
    trf_record(arena->error, TRF_ERROR_INPUT, "the source of its trees is damaged");
    return NULL;
}

Trf__Pb__Node *trf_trees_unpack(const trf_onnx_node *node, trf_error *error) {
    trf_error cause = {0};
    trf_arena scratch = {.error = &cause};
    Trf__Pb__Node *plain =
        (trf_trees_are_perfect(node) ? unpack_perfect : unpack_source)(node, &scratch);
    trf_arena_free(&scratch);
    if (!plain)
        (void)fail_in(node, &cause, error);
    return plain;
}

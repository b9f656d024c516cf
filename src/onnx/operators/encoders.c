/* What prepares a raw table in the ai.onnx.ml domain: filling gaps and encoding categories. */
#include <math.h>

#include "onnx/build.h"
#include "onnx/cells.h"
#include "onnx/text.h"

/* ---- Imputer ---- */

static bool refuses_imputer(const trf_onnx_node *node) {
    return trf_onnx_has_input(node, 1) == trf_onnx_has_input(node, 2);
}

static trf_tensor *build_imputer(trf_call *call) {
    bool reals = trf_onnx_has_input(call->node, 1);
    trf_tensor *x = call->in[0], *fill = call->in[reals ? 1 : 2];
    if (!trf_call_rank(call, 1, TRF_MAX_RANK))
        return NULL;
    /* As onnxruntime, it takes the first value for all unless there is one for each column. */
    if (trf_shape_count(trf_tensor_shape(fill)) != call->shape[0].dims[call->shape[0].rank - 1])
        fill = trf_slice(fill, 0, 0, 1, 1);
    double mark = reals ? trf_onnx_float(call->node, "replaced_value_float", 0)
                        : (double)trf_onnx_int(call->node, "replaced_value_int64", 0);
    if (!isnan(mark)) {
        trf_tensor *marked = trf_look_up(x, &(trf_category){mark, 1}, 1, 0, TRF_UNSEEN_USUAL);
        return trf_where(marked, fill, x);
    }
    trf_tensor *missing = trf_cells_missing(call, 0);
    return missing ? trf_where(missing, fill, trf_cells_present(call, 0)) : x;
}

/* ---- Lists of categories ---- */

static size_t length_of(const Trf__Pb__Attribute *list) {
    if (!list)
        return 0;
    return list->n_strings ? list->n_strings : list->n_ints ? list->n_ints : list->n_floats;
}

/* The node's only attribute among `names`; NULL if it has none or several. */
static const Trf__Pb__Attribute *one_of(const trf_onnx_node *node, const char *names) {
    const Trf__Pb__Attribute *found = NULL;
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        if (trf_onnx_name(trf_wire_text(node->proto->attribute[i]->name), names) < 0)
            continue;
        if (found)
            return NULL;
        found = node->proto->attribute[i];
    }
    return found;
}

static double item_of(const trf_call *call, const Trf__Pb__Attribute *list, size_t i) {
    if (list->n_strings)
        return (double)trf_onnx_code(call->build->model, list->strings[i]);
    return list->n_ints ? (double)list->ints[i] : list->floats[i];
}

/* Without `results`, each category has its place in the list. */
static trf_category *categories_of(const trf_call *call, const Trf__Pb__Attribute *list,
                                   const Trf__Pb__Attribute *results) {
    trf_category *all = trf_call_scratch(call, (int64_t)length_of(list), sizeof *all);
    for (size_t i = 0; all && i < length_of(list); i++)
        all[i] = (trf_category){item_of(call, list, i),
                                results ? trf_onnx_whole(item_of(call, results, i)) : (int64_t)i};
    return all;
}

/* ---- OneHotEncoder ---- */

#define CATEGORIES "cats_int64s cats_strings"

static bool refuses_one_hot(const trf_onnx_node *node) {
    return !length_of(one_of(node, CATEGORIES));
}

static trf_tensor *build_one_hot(trf_call *call) {
    const Trf__Pb__Attribute *list = one_of(call->node, CATEGORIES);
    const trf_category *all = categories_of(call, list, NULL);
    trf_tensor *x = call->in[0];
    if (trf_tensor_kind(x) == TRF_REAL) {
        trf_tensor *whole = trf_truncate_cells(x);
        x = whole ? whole : trf_cast(x, TRF_INTEGER);
    }
    trf_unseen unseen = trf_call_int(call, "zeros", 1) ? TRF_UNSEEN_WARNED : TRF_UNSEEN_REFUSED;
    return all ? trf_cast(trf_category_bits(x, all, length_of(list), unseen), TRF_REAL) : NULL;
}

/* ---- LabelEncoder. Real results, such as a target's means, are secret weights. ---- */

#define KEYS "keys_floats keys_int64s keys_strings"
#define VALUES "values_floats values_int64s values_strings"

static bool refuses_labels(const trf_onnx_node *node) {
    const Trf__Pb__Attribute *values = one_of(node, VALUES);
    size_t count = trf_onnx_has_input(node, 1) ? node->inputs[1]->stored->count : length_of(values);
    return !values || !count || count != length_of(one_of(node, KEYS));
}

static trf_tensor *real_labels(trf_call *call, const Trf__Pb__Attribute *keys) {
    const trf_category *all = categories_of(call, keys, NULL);
    if (!all)
        return NULL;
    trf_tensor *bits = trf_category_bits(call->in[0], all, length_of(keys), TRF_UNSEEN_WARNED);
    trf_tensor *usual = trf_number(call->graph, trf_onnx_float(call->node, "default_float", 0));
    return trf_add(trf_matmul(bits, trf_sub(call->in[1], usual)), usual);
}

static trf_tensor *build_labels(trf_call *call) {
    const Trf__Pb__Attribute *keys = one_of(call->node, KEYS), *values = one_of(call->node, VALUES);
    if (call->in[1])
        return real_labels(call, keys);
    const Trf__Pb__Attribute *text = trf_onnx_attribute(call->node, "default_string");
    int64_t otherwise = trf_call_int(call, "default_int64", -1);
    if (values->n_strings)
        otherwise = text ? trf_onnx_code(call->build->model, text->s) : 0;
    const trf_category *all = categories_of(call, keys, values);
    /* With a single key it asks whether a cell has the mark for a gap. */
    trf_unseen unseen = length_of(keys) > 1 ? TRF_UNSEEN_WARNED : TRF_UNSEEN_USUAL;
    return all ? trf_look_up(call->in[0], all, length_of(keys), otherwise, unseen) : NULL;
}

#define ON_CELLS .ml = true, .inputs = 1, .cell_inputs = TRF_IN(0)

const trf_onnx_operator trf_onnx_encoders[] = {
    {"Imputer", build_imputer, ON_CELLS,
     .attributes = "imputed_value_floats imputed_value_int64s replaced_value_float "
                   "replaced_value_int64",
     .tensors = "imputed_value_floats imputed_value_int64s", .refuses = refuses_imputer,
     .refusal = "it has not exactly one list of values"},
    {"LabelEncoder", build_labels, ON_CELLS,
     .attributes = KEYS " " VALUES " default_float default_int64 default_string",
     .tensors = "values_floats", .refuses = refuses_labels,
     .refusal = "it has not exactly one list of keys, and one of as many values"},
    {"OneHotEncoder", build_one_hot, ON_CELLS, .attributes = CATEGORIES " zeros",
     .refuses = refuses_one_hot, .refusal = "it has not exactly one list of categories"},
    {0}};

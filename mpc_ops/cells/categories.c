/* Looking cells up in a public list of categories. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mpc_ops/cells/selection.h"
#include "mpc_ops/ops.h"

/* The attributes of trf_category_op. Its categories are sorted, and no two have one value. */
typedef struct category_list {
    int64_t unseen, otherwise, count;
    trf_category items[];
} category_list;

/* NaN comes last. */
static int by_value(const void *left, const void *right) {
    double a = ((const trf_category *)left)->value, b = ((const trf_category *)right)->value;
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

static int by_value_and_result(const void *left, const void *right) {
    int64_t a = ((const trf_category *)left)->result, b = ((const trf_category *)right)->result;
    int order = by_value(left, right);
    return order ? order : (a > b) - (a < b);
}

static const trf_category *find(const category_list *list, double value) {
    return bsearch(&(trf_category){.value = value}, list->items, (size_t)list->count,
                   sizeof *list->items, by_value);
}

static int64_t result_for(const category_list *list, double value) {
    const trf_category *found = find(list, value);
    return found ? found->result : list->otherwise;
}

static double category_each(const trf_tensor *node, const double *x) {
    return (double)result_for(node->attributes, x[0]);
}

const trf_op trf_category_op = {"category", TRF_OWNER_SIDE,  category_each,
                                NULL,       trf_no_gradient, NULL};

trf_unseen trf_unseen_of(const trf_tensor *node) {
    return (trf_unseen)((const category_list *)node->attributes)->unseen;
}

bool trf_lists_category(const trf_tensor *node, double value) {
    return find(node->attributes, value) != NULL;
}

static size_t size_of_list(size_t count) {
    return sizeof(category_list) + count * sizeof(trf_category);
}

static category_list *sorted(trf_graph *graph, const trf_category *categories, size_t count) {
    category_list *list = trf_arena_alloc(&graph->arena, 1, size_of_list(count));
    if (!list)
        return NULL;
    for (size_t i = 0; i < count; i++)
        list->items[i] = (trf_category){categories[i].value, (int64_t)i};
    qsort(list->items, count, sizeof *list->items, by_value_and_result);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || by_value(&list->items[i], &list->items[i + 1]))
            list->items[list->count++] = categories[list->items[i].result];
    return list;
}

/* A share is never a gap. */
static trf_tensor *look_up_on_shares(trf_tensor *x, const category_list *list) {
    trf_graph *graph = x->graph;
    int64_t count = list->count - (find(list, NAN) != NULL);
    double *values = trf_arena_alloc(&graph->arena, (size_t)count + 1, sizeof *values);
    int64_t *changes = trf_arena_alloc(&graph->arena, (size_t)count + 1, sizeof *changes);
    for (int64_t i = 0; values && changes && i < count; i++) {
        values[i] = list->items[i].value;
        changes[i] = (int64_t)((uint64_t)list->items[i].result - (uint64_t)list->otherwise);
    }
    trf_shape shape = TRF_SHAPE(count ? count : 1);
    trf_tensor *same =
        trf_equal(trf_reshape(x, TRF_SHAPE(-1, 1)), trf_constant(graph, shape, TRF_F64, values));
    trf_tensor *change = trf_matmul(same, trf_constant(graph, shape, TRF_I64, changes));
    return trf_add(trf_reshape(change, x->shape), trf_integer(graph, list->otherwise));
}

static trf_tensor *category_at_start(const trf_cell_function *f, trf_tensor *x) {
    const category_list *list = f->attributes;
    if (trf_is_in_clear(x))
        return trf_elementwise(&trf_category_op, &x, 1, TRF_INTEGER, list, f->attribute_bytes);
    if (list->unseen == TRF_UNSEEN_REFUSED)
        return trf_refuse(x->graph, "it must refuse an unseen category, which only the owner of an "
                                    "input can do: give the input as it is, or export the model "
                                    "with handle_unknown='ignore'");
    return look_up_on_shares(x, list);
}

trf_tensor *trf_look_up(trf_tensor *x, const trf_category *categories, size_t count,
                        int64_t otherwise, trf_unseen unseen) {
    category_list *list = TRF_USABLE(x) ? sorted(x->graph, categories, count) : NULL;
    if (!list)
        return NULL;
    list->unseen = unseen;
    list->otherwise = otherwise;
    return trf_map_cells(
        x,
        &(trf_cell_function){category_at_start, .of_zero = result_for(list, 0), .attributes = list,
                             .attribute_bytes = size_of_list((size_t)list->count)});
}

/* An unseen category gets one more bit, which is dropped. */
static trf_tensor *bits_or_none(trf_tensor *x, const trf_category *categories, size_t count,
                                trf_unseen unseen) {
    int64_t depth = (int64_t)count;
    trf_tensor *places = trf_look_up(x, categories, count, depth, unseen);
    if (places && !places->owner)
        return trf_one_hot(places, depth);
    return trf_slice(trf_one_hot(places, depth + 1), -1, 0, depth, 1);
}

trf_tensor *trf_category_bits(trf_tensor *x, const trf_category *categories, size_t count,
                              trf_unseen unseen) {
    if (!TRF_USABLE(x))
        return NULL;
    if (x->owner && unseen == TRF_UNSEEN_REFUSED)
        return trf_one_hot(trf_look_up(x, categories, count, -1, unseen), (int64_t)count);
    if (trf_selecting_of(x) != TRF_SELECTS_JOIN)
        return bits_or_none(x, categories, count, unseen);
    /* Each owner makes the bits of its part, so nothing is compared on shares. In the rows of the
     * others those are the bits of zero, which cancel in pairs. */
    trf_tensor *bits = NULL;
    if (x->input_count % 2 == 0) {
        trf_tensor *place = trf_look_up(trf_integer(x->graph, 0), categories, count, -1, unseen);
        bits = trf_equal(place, trf_counting(x->graph, (int64_t)count));
    }
    for (int i = 0; i < x->input_count; i++) {
        trf_tensor *own = bits_or_none(x->inputs[i], categories, count, unseen);
        bits = bits ? trf_xor(own, bits) : own;
    }
    return bits;
}

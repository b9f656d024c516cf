#include "mpc_ops/positions.h"

#include <string.h>

#include "graph/order.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

static const trf_tensor *operand_of(const trf_tensor *x) {
    return trf_stand_in(x->inputs[0], TRF_TO_LOWER);
}

/* What x only moves or casts the elements of, while they stay integers or bits. */
static const trf_tensor *origin_of(const trf_tensor *x) {
    while (x->kind == TRF_INTEGER && x->op->flags & TRF_LAYOUT && x->input_count == 1)
        x = operand_of(x);
    return x;
}

int trf_position_bits(const trf_tensor *x) {
    if (x->kind != TRF_INTEGER)
        return 0;
    x = origin_of(trf_stand_in(x, TRF_TO_LOWER));
    if (strcmp(x->op->name, "sum") == 0 && origin_of(operand_of(x))->kind == TRF_BIT)
        return trf_ceil_log2(x->inputs[0]->count / x->count);
    /* The attributes of these start with their lines. */
    static const char *const FINDERS[] = {"argmax", "argsort", "top_k_indices", "sample"};
    for (size_t i = 0; i < sizeof FINDERS / sizeof *FINDERS; i++)
        if (strcmp(x->op->name, FINDERS[i]) == 0)
            return trf_ceil_log2(((const trf_lines *)x->attributes)->size);
    return 0;
}

static bool reads_any_position(const trf_tensor *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->kind == TRF_REAL)
            return false;
    bool compares = node->kind == TRF_BIT && node->op->each;
    bool indexes = node->kind == TRF_INTEGER && node->op->flags & TRF_EXACT;
    return compares || indexes;
}

trf_value trf_first_word(trf_lowering *l, const trf_tensor *x) {
    trf_value value = l->values[trf_stand_in(x, TRF_TO_LOWER)->id];
    int range = TRF_ROOM - 2 * l->precision;
    if (trf_position_bits(x) <= range || trf_position_bits(l->node) || reads_any_position(l->node))
        return value;
    return trf_fx_limit(l, value, range);
}

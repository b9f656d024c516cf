/* The role of each op in the choice of widths. */
#include "mpc_ops/constant.h"
#include "mpc_ops/widths/analysis.h"

/* Multiply-adds a row. */
#define MOST_CHEAP_WORK 0x1p16

static trf_width_role role_of_mul(const trf_tensor *x, double *factor) {
    if (trf_is_uniform(trf_input_of(x, 0), factor) || trf_is_uniform(trf_input_of(x, 1), factor))
        return TRF_ROLE_SCALE;
    return trf_input_of(x, 0)->kind == TRF_BIT || trf_input_of(x, 1)->kind == TRF_BIT
               ? TRF_ROLE_CHOICE
               : TRF_ROLE_PRODUCT;
}

trf_width_role trf_role_of(const trf_tensor *x, double *factor) {
    static const struct {
        const char *name;
        trf_width_role role;
    } roles[] = {{"add", TRF_ROLE_ADD},
                 {"sub", TRF_ROLE_ADD},
                 {"sum", TRF_ROLE_SUM},
                 {"mean", TRF_ROLE_SUM},
                 {"where", TRF_ROLE_CHOICE},
                 {"relu", TRF_ROLE_CHOICE},
                 {"abs", TRF_ROLE_CHOICE},
                 {"maximum", TRF_ROLE_CHOICE},
                 {"minimum", TRF_ROLE_CHOICE},
                 {"max", TRF_ROLE_SHORT_CHOICE},
                 {"matmul", TRF_ROLE_PRODUCT},
                 {"contract", TRF_ROLE_PRODUCT},
                 {"div", TRF_ROLE_DIVISION},
                 {"sqrt", TRF_ROLE_POWER},
                 {"rsqrt", TRF_ROLE_POWER},
                 {"reciprocal", TRF_ROLE_POWER},
                 {"log", TRF_ROLE_LOGARITHM},
                 {"floor", TRF_ROLE_FLOOR},
                 {"less", TRF_ROLE_COMPARISON},
                 {"less_equal", TRF_ROLE_COMPARISON},
                 {"greater", TRF_ROLE_COMPARISON},
                 {"greater_equal", TRF_ROLE_COMPARISON},
                 {"equal", TRF_ROLE_COMPARISON},
                 {"not_equal", TRF_ROLE_COMPARISON},
                 {"positive", TRF_ROLE_COMPARISON}};
    if (!trf_input_count(x))
        return TRF_ROLE_SOURCE;
    if (x->op->flags & TRF_LAYOUT)
        return TRF_ROLE_MOVE;
    if (x->op->flags & TRF_MASKS)
        return TRF_ROLE_SHORT_CHOICE;
    if (trf_is_op(x, "mul"))
        return role_of_mul(x, factor);
    if (trf_is_op(x, "scale")) {
        *factor = *(const double *)x->attributes;
        return TRF_ROLE_SCALE;
    }
    if (trf_is_op(x, "gather"))
        return trf_input_of(x, 1)->values ? TRF_ROLE_SHORT_CHOICE : TRF_ROLE_OTHER;
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (trf_is_op(x, roles[i].name))
            return roles[i].role;
    return TRF_ROLE_OTHER;
}

/* By the row, so that the size of a batch changes no format. */
bool trf_is_cheap_product(const trf_tensor *x) {
    double depth = x->op->each ? 1 : (double)trf_contraction_depth(x->attributes);
    double rows = x->shape.rank ? (double)x->shape.dims[0] : 1;
    return (double)x->count * depth <= MOST_CHEAP_WORK * rows;
}

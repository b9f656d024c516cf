/* What owners make of cells that hold numbers: gaps, whole numbers, parts and keys. */
#include <math.h>

#include "base/float_order.h"
#include "mpc_ops/cells/selection.h"

/* ---- Gaps ---- */

static double missing_each(const trf_tensor *node, const double *x) {
    (void)node;
    return isnan(x[0]) != 0;
}

static double present_each(const trf_tensor *node, const double *x) {
    (void)node;
    return isnan(x[0]) ? 0 : x[0];
}

const trf_op trf_missing_op = {"missing", TRF_OWNER_SIDE,  missing_each,
                               NULL,      trf_no_gradient, NULL};
const trf_op trf_present_op = {"present", TRF_OWNER_SIDE,  present_each,
                               NULL,      trf_no_gradient, NULL};

static bool may_have_gaps(const trf_tensor *x) {
    return x->owner && x->per_run && x->kind != TRF_BIT && !x->folded;
}

static trf_tensor *missing_at_start(const trf_cell_function *f, trf_tensor *x) {
    (void)f;
    return may_have_gaps(x) ? trf_elementwise(&trf_missing_op, &x, 1, TRF_BIT, NULL, 0) : NULL;
}

static trf_tensor *missing_past_gaps(trf_tensor *x, trf_tensor *of_source) {
    return trf_broadcast_to(of_source, x->shape);
}

static trf_tensor *zeros_like(trf_tensor *x) {
    return trf_broadcast_to(trf_constant(x->graph, TRF_SCALAR, TRF_BOOL, &(uint8_t){0}), x->shape);
}

trf_tensor *trf_missing(trf_tensor *x) {
    return trf_map_cells(
        x, &(trf_cell_function){missing_at_start, missing_past_gaps, .blank = zeros_like});
}

static trf_tensor *present_at_start(const trf_cell_function *f, trf_tensor *x) {
    (void)f;
    return may_have_gaps(x) ? trf_elementwise(&trf_present_op, &x, 1, x->kind, NULL, 0) : NULL;
}

static trf_tensor *present_past_gaps(trf_tensor *x, trf_tensor *of_source) {
    (void)of_source;
    return trf_where(trf_missing(x->inputs[0]), trf_number(x->graph, 0), x->inputs[1]);
}

static trf_tensor *itself(trf_tensor *x) {
    return x;
}

trf_tensor *trf_present(trf_tensor *x) {
    trf_tensor *present = trf_map_cells(
        x, &(trf_cell_function){present_at_start, present_past_gaps, .blank = itself});
    return present ? trf_cast(present, x->kind) : x;
}

/* ---- Whole numbers ---- */

static double truncate_each(const trf_tensor *node, const double *x) {
    (void)node;
    return trunc(x[0]);
}

const trf_op trf_truncate_op = {"truncate", TRF_OWNER_SIDE,  truncate_each,
                                NULL,       trf_no_gradient, NULL};

static trf_tensor *truncate_at_start(const trf_cell_function *f, trf_tensor *x) {
    (void)f;
    if (x->kind != TRF_REAL)
        return trf_cast(x, TRF_INTEGER);
    return trf_is_in_clear(x) ? trf_elementwise(&trf_truncate_op, &x, 1, TRF_INTEGER, NULL, 0)
                              : NULL;
}

trf_tensor *trf_truncate_cells(trf_tensor *x) {
    return trf_map_cells(x, &(trf_cell_function){.at_start = truncate_at_start});
}

/* ---- Large numbers ---- */

static double part_each(const trf_tensor *node, const double *x) {
    bool high = *(const bool *)node->attributes;
    return high ? trunc(x[0] / TRF_HIGH_UNIT) : fmod(x[0], TRF_HIGH_UNIT);
}

const trf_op trf_part_op = {"part", TRF_OWNER_SIDE, part_each, NULL, trf_no_gradient, NULL};

static trf_tensor *part_at_start(const trf_cell_function *f, trf_tensor *x) {
    if (!may_have_gaps(x) && x->op != &trf_present_op)
        return NULL;
    trf_kind kind = *(const bool *)f->attributes ? TRF_INTEGER : x->kind;
    return trf_elementwise(&trf_part_op, &x, 1, kind, f->attributes, f->attribute_bytes);
}

trf_tensor *trf_high_part(trf_tensor *x) {
    return trf_map_cells(x, &(trf_cell_function){part_at_start, .blank = zeros_like,
                                                 .attributes = &(bool){true},
                                                 .attribute_bytes = sizeof(bool)});
}

trf_tensor *trf_low_part(trf_tensor *x) {
    trf_tensor *low = trf_map_cells(x, &(trf_cell_function){part_at_start, .blank = itself,
                                                            .attributes = &(bool){false},
                                                            .attribute_bytes = sizeof(bool)});
    return low ? low : x;
}

/* ---- Keys ---- */

double trf_float_key_of(double value) {
    return isnan(value) ? 0 : (double)trf_doubled_rank(value) * TRF_KEY_STEP / 2;
}

static double key_each(const trf_tensor *node, const double *x) {
    return trf_float_key_of(*(const bool *)node->attributes ? (float)x[0] : x[0]);
}

const trf_op trf_key_op = {"float_key", TRF_OWNER_SIDE, key_each, NULL, trf_no_gradient, NULL};

static trf_tensor *key_at_start(const trf_cell_function *f, trf_tensor *x) {
    if (trf_is_in_clear(x))
        return trf_elementwise(&trf_key_op, &x, 1, TRF_REAL, f->attributes, f->attribute_bytes);
    if (x->kind != TRF_BIT)
        return NULL;
    return trf_where(x, trf_number(x->graph, trf_float_key_of(1)), trf_number(x->graph, 0));
}

static trf_tensor *keys(trf_tensor *x, bool rounded) {
    return trf_map_cells(x, &(trf_cell_function){key_at_start, .attributes = &rounded,
                                                 .attribute_bytes = sizeof rounded});
}

trf_tensor *trf_float_key(trf_tensor *x) {
    return keys(x, false);
}

trf_tensor *trf_rounded_float_key(trf_tensor *x) {
    return keys(x, true);
}

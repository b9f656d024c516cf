#include "runtime/encode.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "mpc_ops/fixed/precise.h"

/* The weight or input from which an owner computes x. */
static const trf_tensor *root_of(const trf_tensor *x) {
    while (!x->source && x->input_count)
        x = x->inputs[x->inputs[0]->values && x->input_count > 1];
    return x;
}

static trf_status refuse_value(const trf_port *port, size_t position, double value,
                               trf_error *error) {
    const trf_tensor *x = port->tensor, *root = root_of(x);
    const char *name = trf_tensor_name(root);
    if (x->op->flags & TRF_OWNER_SIDE && x->op->evaluate && x->count == x->inputs[0]->count &&
        x->inputs[0]->kind != TRF_INTEGER && isnan(value))
        return trf_fail(error, TRF_ERROR_RANGE, "'%s': row %zu fails %s", name,
                        position / (size_t)x->shape.dims[x->shape.rank - 1], x->op->name);
    if (x->op->flags & TRF_OWNER_SIDE && x->kind != TRF_REAL)
        return trf_fail(error, TRF_ERROR_RANGE,
                        "'%s': index number %zu is outside the rows that it chooses from", name,
                        position / (size_t)(x->count / x->inputs[0]->count));
    trf_shape index = x->shape;
    for (int64_t i = index.rank - 1, rest = (int64_t)position; i >= 0; rest /= x->shape.dims[i--])
        index.dims[i] = rest % x->shape.dims[i];
    char problem[96] = "is not a whole number";
    if (!isfinite(value))
        (void)snprintf(problem, sizeof problem, "is %s", isnan(value) ? "NaN" : "infinite");
    else if (x->kind == TRF_BIT)
        (void)snprintf(problem, sizeof problem, "is neither 0 nor 1");
    else if (x->calibrated.given)
        (void)snprintf(problem, sizeof problem, "is too large for its format: calibrate again");
    else if (fabs(value) > ldexp(1, port->format.range))
        (void)snprintf(problem, sizeof problem, "is too large: the limit at this precision is 2^%d",
                       port->format.range);
    /* A constant may be larger than a secret, and may be infinite where it masks. */
    bool may_be_constant = root->secret && root->source && !x->calibrated.given &&
                           root->source->kind == TRF_SOURCE_WEIGHT &&
                           fabs(value) > ldexp(1, port->format.range);
    return trf_fail(error, TRF_ERROR_RANGE, "'%s'%s%s: the value at %s %s%s", name,
                    root == x ? "" : " after ", root == x ? "" : x->op->name,
                    trf_shape_text(index).text, problem,
                    may_be_constant ? "; if it is no secret, make it public (--public)" : "");
}

trf_status trf_check_values(const trf_port *port, const double *values, size_t first, size_t count,
                            trf_error *error) {
    trf_kind kind = port->tensor->kind;
    double high = kind == TRF_BIT ? 1 : ldexp(1, port->format.range),
           low = kind == TRF_BIT ? 0 : -high;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= low && values[i] <= high) ||
            (kind != TRF_REAL && values[i] != (double)(int64_t)values[i]))
            return refuse_value(port, first + i, values[i], error);
    return TRF_OK;
}

trf_status trf_check_weight(const trf_port *port, trf_extent sizes, trf_error *error) {
    const trf_tensor *x = port->tensor, *root = root_of(x);
    const char *loss = trf_loss_of_weight(port, sizes);
    if (!loss)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_RANGE, "'%s'%s%s: %s", trf_tensor_name(root),
                    root == x ? "" : " after ", root == x ? "" : x->op->name, loss);
}

static int64_t nearest(double x) {
    return (int64_t)(x + copysign(0.5, x));
}

void trf_encode_words(const double *values, size_t count, int frac, int rest_frac,
                      uint64_t *words) {
    bool rest = rest_frac != 0;
    double scale = ldexp(1, frac), finer = ldexp(1, rest_frac - frac);
    for (size_t i = 0; !rest && i < count; i++)
        words[i] = (uint64_t)nearest(values[i] * scale);
    for (size_t i = 0; rest && i < count; i++)
        words[i] =
            (uint64_t)nearest((values[i] * scale - (double)nearest(values[i] * scale)) * finer);
}

void trf_port_encode(const trf_port *port, bool rest, const double *values, size_t count,
                     uint64_t *words) {
    int frac = port->format.frac;
    trf_encode_words(values, count, frac,
                     rest ? trf_rest_frac(frac, trf_port_enters_at_setup(port)) : 0, words);
}

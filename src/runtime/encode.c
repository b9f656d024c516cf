#include "runtime/encode.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "mpc_ops/fixed/precise.h"

enum { BLOCK = 512 };

/* The weight or input from which an owner computes x. */
static const trf_tensor *root_of(const trf_tensor *x) {
    while (!x->source && x->input_count)
        x = x->inputs[x->inputs[0]->values && x->input_count > 1];
    return x;
}

static bool is_weight(const trf_tensor *x) {
    return x->source && x->source->kind == TRF_SOURCE_WEIGHT;
}

/* For a weight, the layer that computes x or else the first that reads it; "" if there is none. */
static const char *layer_of(const trf_tensor *x) {
    const trf_graph *graph = x->graph;
    if (!is_weight(root_of(x)))
        return "";
    for (size_t id = (size_t)x->id; x->source && id < graph->tensors.count; id++)
        for (int i = 0; i < graph->tensors.items[id]->input_count; i++)
            if (graph->tensors.items[id]->inputs[i] == x)
                return trf_tensor_layer(graph->tensors.items[id]);
    return trf_tensor_layer(x);
}

static trf_status refuse(const trf_tensor *x, const char *problem, trf_error *error) {
    const trf_tensor *root = root_of(x);
    const char *layer = layer_of(x);
    return trf_fail(error, TRF_ERROR_RANGE, "%s%s'%s'%s%s: %s", layer, *layer ? ": " : "",
                    trf_tensor_name(root), root == x ? "" : " after ", root == x ? "" : x->op->name,
                    problem);
}

/* A constant may be larger than a secret, and may be infinite where it masks. */
static const char *remedy_for_weight(const trf_port *port, double value) {
    if (isfinite(value) &&
        (port->tensor->calibrated.given || fabs(value) <= ldexp(1, port->format.range)))
        return "";
    if (isnan(value))
        return "; repair the weights that it comes from";
    if (!root_of(port->tensor)->secret)
        return "; scale it down or repair it";
    return isinf(value) ? "; repair it or, if it is a mask and no secret, make it public (--public)"
                        : "; scale it down, lower --precision or, if it is no secret, make it "
                          "public (--public)";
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
    char text[512];
    (void)snprintf(text, sizeof text, "the value at %s %s%s", trf_shape_text(index).text, problem,
                   is_weight(root) ? remedy_for_weight(port, value) : "");
    return refuse(x, text, error);
}

static bool is_excused(const trf_port *port, size_t position, double value) {
    unsigned needs = port->needs ? port->needs[position] : TRF_CELL_SHARED;
    if (isnan(value))
        return !(needs & TRF_CELL_NO_GAP);
    return !needs || (!(needs & TRF_CELL_IN_RANGE) && port->tensor->kind != TRF_BIT &&
                      (port->tensor->kind == TRF_REAL || value == floor(value)));
}

trf_status trf_check_values(const trf_port *port, const double *values, size_t first, size_t count,
                            trf_error *error) {
    trf_kind kind = port->tensor->kind;
    double high = kind == TRF_BIT ? 1 : ldexp(1, port->format.range),
           low = kind == TRF_BIT ? 0 : -high;
    for (size_t i = 0; i < count; i++)
        if ((!(values[i] >= low && values[i] <= high) ||
             (kind != TRF_REAL && values[i] != (double)(int64_t)values[i])) &&
            !is_excused(port, first + i, values[i]))
            return refuse_value(port, first + i, values[i], error);
    return TRF_OK;
}

trf_status trf_check_weight(const trf_port *port, trf_extent sizes, trf_error *error) {
    const char *loss = trf_loss_of_weight(port, sizes);
    return loss ? refuse(port->tensor, loss, error) : TRF_OK;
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
    int rest_frac = rest ? trf_rest_frac(frac, trf_port_enters_at_setup(port)) : 0;
    if (!port->needs) {
        trf_encode_words(values, count, frac, rest_frac, words);
        return;
    }
    /* A cell that nothing reads on shares may not fit, so a zero takes its place. */
    double block[BLOCK];
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t size = count - first < BLOCK ? count - first : BLOCK;
        for (size_t i = 0; i < size; i++)
            block[i] = port->needs[first + i] == TRF_CELL_SHARED ? values[first + i] : 0;
        trf_encode_words(block, size, frac, rest_frac, words + first);
    }
}

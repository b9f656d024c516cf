/* Drawing an index from a softmax. The operands are the logits, two random numbers for each line
 * and, after a top-k, its indices. */
#include <inttypes.h>
#include <math.h>

#include "mpc_ops/fixed/draw.h"
#include "mpc_ops/fixed/prefix.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

typedef struct sampling {
    trf_lines lines; /* before any top-k; first, as for the other ops along an axis */
    double temperature;
} sampling;

static bool follows_top_k(const trf_tensor *node) {
    return node->input_count == 3;
}

static void sample_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const double temperature = ((const sampling *)node->attributes)->temperature;
    const int64_t size = node->inputs[0]->count / node->count;
    for (int64_t line = 0; line < node->count; line++) {
        const double *x = inputs[0] + line * size, *random = inputs[1] + 2 * line;
        double largest = x[0], left = 0;
        for (int64_t i = 1; i < size; i++)
            largest = fmax(largest, x[i]);
        for (int64_t i = 0; i < size; i++)
            left += exp((x[i] - largest) / temperature);
        left *= random[0] + ldexp(random[1], -TRF_DRAW_BITS);
        int64_t drawn = 0;
        for (; drawn < size - 1; drawn++) {
            left -= exp((x[drawn] - largest) / temperature);
            if (left < 0)
                break;
        }
        out[line] = follows_top_k(node) ? inputs[2][line * size + drawn] : (double)drawn;
    }
}

/* The label at the first place that is not `passed`: the first one, and each step that is taken. */
static trf_value label_after(trf_lowering *l, trf_value passed, trf_value labels, trf_lines lines) {
    const int64_t size = lines.size;
    const trf_value steps = trf_fx_sub(l, trf_fx_columns(l, labels, size, 1, size - 1),
                                       trf_fx_columns(l, labels, size, 0, size - 1));
    const trf_view each = trf_view_along((trf_lines){lines.outer, size - 1, 1});
    const trf_value taken = trf_fx_scatter(l, trf_fx_select(l, passed, steps), &each, lines.outer);
    return trf_fx_add(l, trf_fx_columns(l, labels, size, 0, 1), taken);
}

static trf_value sample_lower(trf_lowering *l, const trf_tensor *node) {
    const sampling *s = node->attributes;
    const int64_t size = node->inputs[0]->count / node->count;
    const trf_lines lines = {node->count, size, 1};
    const trf_value weights =
        trf_fx_softmax_weights(l, trf_operand(l, 0), size, s->temperature, follows_top_k(node));
    const trf_value passed = trf_fx_draw(l, weights, size, trf_operand(l, 1));
    const trf_view each = trf_view_along((trf_lines){lines.outer, size - 1, 1});
    trf_value index = follows_top_k(node)
                          ? label_after(l, passed, trf_operand(l, 2), lines)
                          : trf_fx_scatter(l, trf_fx_number(l, passed), &each, lines.outer);
    index.nonnegative = true;
    return trf_fx_assume(index, trf_ceil_log2(s->lines.size));
}

trf_tensor *trf_sample(trf_tensor *logits, double temperature, int64_t top_k) {
    static const trf_op op = {"sample", 0, NULL, sample_evaluate, trf_no_gradient, sample_lower};
    int axis = -1;
    if (!TRF_USABLE(logits) || !trf_find_axis(logits, "sample", &axis))
        return NULL;
    if (!(temperature >= 0))
        return trf_refuse(logits->graph, "sample: the temperature must be 0 or more, not %g",
                          temperature);
    if (top_k < 0)
        return trf_refuse(logits->graph, "sample: top_k must be 0 or more, not %" PRId64, top_k);
    const sampling s = {trf_lines_of(logits->shape, axis), temperature};
    if (temperature == 0 || top_k == 1 || s.lines.size == 1)
        return trf_argmax(logits, axis, false);

    trf_tensor *inputs[3] = {trf_cast(logits, TRF_REAL),
                             trf_random(logits->graph, TRF_SHAPE(s.lines.outer, 2), TRF_DRAW_BITS)};
    const bool narrowed = top_k && top_k < s.lines.size;
    if (narrowed)
        inputs[0] = trf_top_k(inputs[0], top_k, axis, true, &inputs[2]);
    trf_shape shape = logits->shape;
    shape.dims[--shape.rank] = 0;
    return trf_apply(&op, inputs, narrowed ? 3 : 2, shape, TRF_INTEGER, &s, sizeof s);
}

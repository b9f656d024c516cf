/* Contractions, of which matrix products are the plainest. */
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

typedef struct trf_contraction_axis axis;

/* The walks of a, b and c over all axes, the longest of those that move in c innermost. */
static void contract_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const trf_contraction *axes = node->attributes;
    int inner = -1;
    for (int i = 0; i < axes->rank; i++)
        if (inner < 0 || axes->axes[i].b == 1 || (axes->axes[inner].b != 1 && axes->axes[i].c == 1))
            inner = i;
    axis last = inner < 0 ? (axis){1, 0, 0, 0} : axes->axes[inner];
    trf_view a = {0}, b = {0}, c = {0};
    for (int i = 0; i < axes->rank; i++) {
        int64_t size = i == inner ? 1 : axes->axes[i].size;
        trf_view_add(&a, size, axes->axes[i].a);
        trf_view_add(&b, size, axes->axes[i].b);
        trf_view_add(&c, size, axes->axes[i].c);
    }
    trf_odometer at_a = {.view = &a, .position = axes->a_offset};
    trf_odometer at_b = {.view = &b, .position = axes->b_offset}, at_c = {.view = &c};
    for (int64_t left = trf_view_count(&c); left > 0; left--) {
        const double *x = inputs[0] + trf_odometer_next(&at_a),
                     *y = inputs[1] + trf_odometer_next(&at_b);
        double *z = out + trf_odometer_next(&at_c);
        for (int64_t i = 0; i < last.size; i++)
            z[i * last.c] += x[i * last.a] * y[i * last.b];
    }
}

static trf_tensor *contract_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_contraction axes = *(const trf_contraction *)node->attributes;
    if (input)
        axes = trf_contraction_swap(&axes);
    return trf_contract_back(upstream, node->inputs[!input], &axes, node->inputs[input]->shape);
}

static trf_value contract_lower(trf_lowering *l, const trf_tensor *node) {
    return trf_lower_product(l, node->attributes);
}

#define CONTRACT_OP(name)                                                                          \
    { name, TRF_NARROW, NULL, contract_evaluate, contract_gradient, contract_lower }

static trf_tensor *contract(const trf_op *op, trf_tensor *a, trf_tensor *b,
                            const trf_contraction *axes, trf_shape shape) {
    trf_contraction kept = {.a_offset = axes->a_offset, .b_offset = axes->b_offset};
    for (int i = 0; i < axes->rank; i++)
        if (axes->axes[i].size > 1)
            kept.axes[kept.rank++] = axes->axes[i];
    return trf_apply(op, TRF_INPUTS(a, b), shape, trf_promote(a, b), &kept, sizeof kept);
}

trf_tensor *trf_contract_axes(trf_tensor *a, trf_tensor *b, const trf_contraction *axes,
                              trf_shape shape) {
    static const trf_op op = CONTRACT_OP("contract");
    return contract(&op, a, b, axes, shape);
}

/* Whether the axes reach each of the first operand's `count` elements from one index only. */
static bool covers_once(const trf_contraction *axes, int64_t count) {
    int64_t reached = 1, visits = 1;
    for (int i = 0; i < axes->rank; i++)
        visits *= axes->axes[i].a ? axes->axes[i].size : 1;
    for (int pass = 0; pass < axes->rank; pass++)
        for (int i = 0; i < axes->rank; i++)
            if (axes->axes[i].a == reached)
                reached *= axes->axes[i].size;
    return !axes->a_offset && reached == count && visits == count;
}

/* Where windows overlap or leave gaps, each gets a place of its own first; then they are added. */
trf_tensor *trf_contract_back(trf_tensor *c, trf_tensor *b, const trf_contraction *axes,
                              trf_shape shape) {
    trf_contraction back = {.rank = axes->rank, .b_offset = axes->b_offset};
    bool direct = covers_once(axes, trf_shape_count(shape));
    int64_t count = 1;
    for (int64_t i = axes->rank - 1; i >= 0; i--) {
        axis from = axes->axes[i];
        back.axes[i] = (axis){from.size, from.c, from.b, direct || !from.a ? from.a : count};
        if (from.a && count <= TRF_MAX_ELEMENTS)
            count *= from.size;
    }
    if (direct)
        return trf_contract_axes(c, b, &back, shape);
    trf_view windows = {.offset = axes->a_offset};
    for (int i = 0; i < axes->rank; i++)
        if (axes->axes[i].a)
            trf_view_add(&windows, axes->axes[i].size, axes->axes[i].a);
    return trf_scatter_view(trf_contract_axes(c, b, &back, TRF_SHAPE(count)), &windows, shape);
}

/* The leading dimensions of an operand, as they broadcast. */
static trf_shape batch_of(trf_shape shape) {
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

trf_tensor *trf_matmul(trf_tensor *a, trf_tensor *b) {
    static const trf_op op = CONTRACT_OP("matmul");
    if (!TRF_USABLE(a, b))
        return NULL;
    trf_shape sa = a->shape, sb = b->shape, shape;
    if (!sa.rank || !sb.rank || sa.dims[sa.rank - 1] != sb.dims[sb.rank > 1 ? sb.rank - 2 : 0] ||
        !trf_shape_broadcast(batch_of(sa), batch_of(sb), &shape) || trf_shape_count(shape) < 0)
        return trf_refuse(a->graph, "matmul: the shapes %s and %s do not fit together",
                          trf_shape_text(sa).text, trf_shape_text(sb).text);
    int64_t k = sa.dims[sa.rank - 1], m = sa.rank > 1 ? sa.dims[sa.rank - 2] : 1;
    int64_t n = sb.rank > 1 ? sb.dims[sb.rank - 1] : 1;
    trf_view in_a = trf_view_broadcast(batch_of(sa), shape);
    trf_view in_b = trf_view_broadcast(batch_of(sb), shape), in_c = trf_view_dense(shape);
    if (sa.rank > 1)
        shape.dims[shape.rank++] = m;
    if (sb.rank > 1)
        shape.dims[shape.rank++] = n;
    trf_contraction axes = {0};
    for (int i = 0; i < in_c.rank && trf_shape_count(shape) > 0; i++)
        axes.axes[axes.rank++] = (axis){in_c.axes[i].size, in_a.axes[i].stride * m * k,
                                        in_b.axes[i].stride * k * n, in_c.axes[i].stride * m * n};
    axes.axes[axes.rank++] = (axis){m, k, 0, n};
    axes.axes[axes.rank++] = (axis){k, 1, n, 0};
    axes.axes[axes.rank++] = (axis){n, 0, 1, 1};
    return contract(&op, a, b, &axes, shape);
}

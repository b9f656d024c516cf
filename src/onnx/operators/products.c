/* Matrix products. */
#include <ctype.h>
#include <string.h>

#include "onnx/call.h"

static trf_tensor *scaled(trf_tensor *x, double factor) {
    return factor == 1 ? x : trf_scale(x, factor);
}

static trf_tensor *swap_last(trf_tensor *x) {
    int undo[TRF_MAX_RANK], rank = trf_tensor_shape(x).rank;
    return rank < 2 ? x : trf_onnx_move_last(x, TRF_AXIS(rank - 2), undo);
}

static trf_tensor *build_gemm(trf_call *call) {
    trf_tensor *a = trf_call_int(call, "transA", 0) ? swap_last(call->in[0]) : call->in[0];
    trf_tensor *b = trf_call_int(call, "transB", 0) ? swap_last(call->in[1]) : call->in[1];
    double alpha = trf_onnx_float(call->node, "alpha", 1);
    trf_tensor *c = scaled(call->in[2], trf_onnx_float(call->node, "beta", 1));
    trf_tensor *y = trf_matmul(a, scaled(b, alpha));
    /* Formats name tensors by their order, so the form for an owner's weights is always built. */
    if (alpha != 1 && !trf_onnx_is_fixed(b))
        y = trf_scale(trf_matmul(a, b), alpha);
    return trf_onnx_plus(y, c);
}

/* A tensor with one letter a dimension. The dimensions of an ellipsis are digits, 0 the last. */
typedef struct term {
    trf_tensor *tensor;
    char labels[TRF_MAX_RANK + 1];
} term;

static bool add_label(term *t, char label) {
    size_t rank = strlen(t->labels);
    if (rank == TRF_MAX_RANK || strchr(t->labels, label))
        return false;
    t->labels[rank] = label;
    return true;
}

/* Reads labels up to a comma, an arrow or the end, with `dots` dimensions for an ellipsis. */
static bool parse_term(const char **text, int dots, term *t) {
    for (; **text && **text != ',' && **text != '-'; (*text)++) {
        if (!strncmp(*text, "...", 3)) {
            *text += 2;
            for (int i = dots - 1; i >= 0; i--)
                if (!add_label(t, (char)('0' + i)))
                    return false;
        } else if (**text != ' ' && (!isalpha((unsigned char)**text) || !add_label(t, **text))) {
            return false;
        }
    }
    return true;
}

static bool parse_operand(const char **text, int rank, term *t, int *most_dots) {
    term letters = {0};
    if (!parse_term(&(const char *){*text}, 0, &letters))
        return false;
    int dots = rank - (int)strlen(letters.labels);
    *most_dots = dots > *most_dots ? dots : *most_dots;
    return parse_term(text, dots, t) && (int)strlen(t->labels) == rank;
}

/* Without an arrow, the result has the ellipsis and then the letters that appear once, sorted. */
static bool parse_equation(const trf_call *call, const char *text, term *a, term *b, term *result) {
    int dots = 0;
    if (!parse_operand(&text, call->shape[0].rank, a, &dots))
        return false;
    if (b->tensor && (*text++ != ',' || !parse_operand(&text, call->shape[1].rank, b, &dots)))
        return false;
    if (!strncmp(text, "->", 2)) {
        text += 2;
        return parse_term(&text, dots, result) && !*text;
    }
    bool valid = !*text && parse_term(&(const char *){"..."}, dots, result);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (!strchr(a->labels, letter) != !strchr(b->labels, letter))
            valid &= add_label(result, (char)letter);
    return valid;
}

/* Those of t's labels that `other` and `result` have or lack, as asked. */
static term select_labels(const term *t, const term *other, bool in_other, const term *result,
                          bool in_result) {
    term chosen = {0};
    for (const char *label = t->labels; *label; label++)
        if (!strchr(other->labels, *label) != in_other &&
            !strchr(result->labels, *label) != in_result)
            add_label(&chosen, *label);
    return chosen;
}

static term joined(term first, const term *second, const term *third) {
    for (const char *label = second->labels; *label; label++)
        add_label(&first, *label);
    for (const char *label = third->labels; *label; label++)
        add_label(&first, *label);
    return first;
}

/* Sums over the dimensions that are not in `to`, and puts the others in its order. */
static trf_tensor *arrange(const term *t, const term *to) {
    term kept = {0};
    trf_axes summed = 0;
    for (int i = 0; t->labels[i]; i++)
        if (!strchr(to->labels, t->labels[i]) || !add_label(&kept, t->labels[i]))
            summed |= TRF_AXIS(i);
    int order[TRF_MAX_RANK] = {0};
    for (int i = 0; kept.labels[i]; i++)
        order[strchr(to->labels, kept.labels[i]) - to->labels] = i;
    return trf_transpose(summed ? trf_sum(t->tensor, summed, false) : t->tensor, order);
}

/* [batch..., rows..., columns...] as [batch..., rows, columns]. */
static trf_tensor *as_matrices(trf_tensor *x, int batch, int rows) {
    trf_shape from = trf_tensor_shape(x), to = from;
    to.dims[batch] = trf_onnx_span(from, batch, batch + rows);
    to.dims[batch + 1] = trf_onnx_span(from, batch + rows, from.rank);
    to.rank = batch + 2;
    return trf_reshape(x, to);
}

static trf_tensor *contract(trf_call *call, const term *a, const term *b, const term *result) {
    term batch = select_labels(a, b, true, result, true);
    term inner = select_labels(a, b, true, result, false);
    term rows = select_labels(a, b, false, result, true);
    term columns = select_labels(b, a, false, result, true);
    term left = joined(batch, &rows, &inner), right = joined(batch, &inner, &columns);
    int batch_rank = (int)strlen(batch.labels), row_rank = (int)strlen(rows.labels);
    int inner_rank = (int)strlen(inner.labels);
    if (batch_rank > TRF_MAX_RANK - 2)
        return trf_call_fail(call, "it has more than %d batch dimensions", TRF_MAX_RANK - 2);
    trf_tensor *x = arrange(a, &left), *y = arrange(b, &right);
    trf_shape of_x = trf_tensor_shape(x), of_y = trf_tensor_shape(y);
    for (int i = 0; i < inner_rank; i++) { /* a summed axis of 1 broadcasts, as any other does */
        int64_t *in_x = &of_x.dims[batch_rank + row_rank + i], *in_y = &of_y.dims[batch_rank + i];
        *in_x = *in_y = *in_x == 1 ? *in_y : *in_x;
    }
    x = trf_broadcast_to(x, of_x);
    y = trf_broadcast_to(y, of_y);
    trf_tensor *matrices = as_matrices(x, batch_rank, row_rank);
    matrices = trf_matmul(matrices, as_matrices(y, batch_rank, inner_rank));
    trf_shape shape = trf_tensor_shape(matrices);
    shape.rank = batch_rank;
    for (int i = 0; i < row_rank; i++)
        shape.dims[shape.rank++] = trf_tensor_shape(x).dims[batch_rank + i];
    for (int i = 0; columns.labels[i]; i++)
        shape.dims[shape.rank++] = trf_tensor_shape(y).dims[batch_rank + inner_rank + i];
    term product = joined(batch, &rows, &columns);
    product.tensor = trf_reshape(matrices, shape);
    return arrange(&product, result);
}

static bool refuses_einsum(const trf_onnx_node *node) {
    return node->input_count > 2 || !trf_onnx_attribute(node, "equation");
}

static trf_tensor *build_einsum(trf_call *call) {
    ProtobufCBinaryData equation = trf_onnx_attribute(call->node, "equation")->s;
    char *text = trf_call_scratch(call, (int64_t)equation.len + 1, 1);
    if (text && equation.len)
        memcpy(text, equation.data, equation.len);
    term a = {.tensor = call->in[0]}, b = {.tensor = call->in[1]}, result = {0};
    if (!text || !parse_equation(call, text, &a, &b, &result))
        return trf_call_refuse(call);
    if (*select_labels(&result, &a, false, &b, false).labels)
        return trf_call_fail(call, "the result has a letter that no operand has");
    return b.tensor ? contract(call, &a, &b, &result) : arrange(&a, &result);
}

const trf_onnx_operator trf_onnx_products[] = {
    {"Einsum", build_einsum, .inputs = 1, .attributes = "equation", .refuses = refuses_einsum,
     .refusal = "it has over two operands, or a letter is repeated in one or does not fit it"},
    {"Gemm", build_gemm, .inputs = 2, .attributes = "alpha beta transA transB broadcast"},
    {"MatMul", .binary = trf_matmul, .inputs = 2},
    {0}};

/* A builder that is misused gives NULL, and a message that names the mistake sticks to its graph.
 */
#include <math.h>
#include <string.h>

#include "support/testing.h"
#include "trefoil/trefoil.h"

#define S TRF_SHAPE

static trf_graph *g;

static trf_tensor *of_kind(trf_kind kind, trf_shape shape) {
    static char name[] = "a";
    name[0] = (char)('a' + (name[0] - 'a' + 1) % 26);
    return trf_input_kind(g, name, shape, TRF_PARTY(0), kind);
}
#define X(...) of_kind(TRF_REAL, S(__VA_ARGS__))
#define IDS(...) of_kind(TRF_INTEGER, S(__VA_ARGS__))

static void check_refused(const trf_tensor *result, const char *words) {
    const trf_error *error = trf_graph_error(g);
    if (result || error->status != TRF_ERROR_INPUT || !strstr(error->message, words))
        fail_msg("'%s' does not say '%s'", error->message, words);
    assert_null(trf_relu(X(1)));
    trf_graph_free(g);
}
#define REFUSED(call, words) (g = trf_graph_new(), check_refused(call, words))

static void ops(void **state) {
    (void)state;
    REFUSED(trf_add(X(2, 3), X(2)), "[2,3] and [2] do not broadcast");
    REFUSED(trf_div(X(3), X(2)), "do not broadcast");
    REFUSED(trf_mul(X(3), NULL), "NULL");
    REFUSED(trf_scale(X(3), NAN), "not finite");
    REFUSED(trf_cast(IDS(3), (trf_kind)7), "not a kind");
    REFUSED(trf_matmul(X(2, 3), X(2, 3)), "do not fit");
    REFUSED(trf_matmul(X(1 << 20, 1), X(1, 1 << 20)), "not allowed");
    REFUSED(trf_sum(X(2, 3), TRF_AXIS(2), false), "no axis 2");
    REFUSED(trf_argmax(X(2), -2, false), "no axis -2");
    REFUSED(trf_top_k(X(2, 3), 3, 0, true, NULL), "from 1 to the axis's 2, not 3");
    REFUSED(trf_top_k(X(2, 3), 0, 1, false, NULL), "not 0");
    REFUSED(trf_top_k(X(2, 3), 1, 2, true, NULL), "no axis 2");
    REFUSED(trf_top_k(X(5000), 4097, 0, true, NULL), "at most 4096");
    REFUSED(trf_top_k(X(5000, 1000), 1000, 1, true, NULL), "too many comparisons");
    REFUSED(trf_sample(X(3), -1e-9, 0), "temperature");
    REFUSED(trf_sample(X(3), NAN, 1), "temperature");
    REFUSED(trf_sort(X(2, 3), 2, false), "no axis 2");
    REFUSED(trf_sort_by(X(2, 3), X(3), 0, false), "does not start with the keys'");
    REFUSED(trf_sample(X(3), 1, -1), "top_k must be 0 or more");
    REFUSED(trf_sample(trf_sum(X(3), TRF_ALL_AXES, false), 1, 0), "no axis -1");
    REFUSED(trf_softmax(X(2), 1), "no axis 1");
    REFUSED(trf_masked_softmax(X(2, 3), X(2), 1), "do not broadcast");
    REFUSED(trf_standardize(X(2), 0, -1), "epsilon");
    REFUSED(trf_reshape(X(6), S(4, -1)), "cannot become");
    REFUSED(trf_reshape(X(6), S(-1, -1)), "cannot become");
    REFUSED(trf_transpose(X(2, 3), (int[]){1, -1}), "twice");
    REFUSED(trf_broadcast_to(X(2, 3), S(3)), "cannot become");
    REFUSED(trf_concat((trf_tensor *[]){X(2, 3), X(3, 2)}, 2, 0), "differ");
    REFUSED(trf_slice(X(5), 0, 3, 3, 1), "empty");
    REFUSED(trf_slice(X(5), 0, 0, 3, 0), "empty");
    REFUSED(trf_pad(X(5), (int64_t[]){-1}, (int64_t[]){0}), "negative");
    REFUSED(trf_one_hot(X(5), 3), "integers");
    REFUSED(trf_one_hot(IDS(5), 0), "rows");
    REFUSED(trf_lookup_table_v2(X(5, 2), X(3, 4), TRF_NO_PADDING), "[...,V]");
    REFUSED(trf_lookup_table_v2(X(5, 2), X(3, 5), 5), "padding_idx");
    REFUSED(trf_gather(X(5), trf_integer(g, 5), 0), "outside");
    REFUSED(trf_conv(X(1, 3, 4, 4), X(2, 2, 3, 3), NULL), "do not fit");
    REFUSED(trf_conv(X(1, 1, 2, 2), X(1, 1, 3, 3), NULL), "does not fit");
    REFUSED(trf_conv_transpose(X(1, 3, 4), X(2, 2, 3), NULL), "do not fit");
    REFUSED(trf_max_pool(X(1, 1, 4), NULL), "kernel");
    REFUSED(trf_average_pool(X(4, 4), TRF_WINDOW(.kernel = {2})), "[batch, channels]");
}

static void layers(void **state) {
    (void)state;
    REFUSED(trf_dense(X(2, 3), NULL, 4), "needs a name");
    REFUSED(trf_dense(X(2, 3), "fc", 0), "fc.weight");
    REFUSED(trf_dense(trf_dense(X(2, 3), "fc", 4), "fc", 4), "[3,4] and [4,4]");
    REFUSED(trf_dense_with(X(2, 3), "fc", 4, TRF_LAYER_OPTIONS(.leading_dims = 2)), "fc: dense");
    REFUSED(trf_embedding(IDS(2), "e", 5, 3, -6, NULL), "padding_idx");
    REFUSED(trf_embedding(X(2), "e", 5, 3, TRF_NO_PADDING, NULL), "[...,V]");
    REFUSED(trf_conv2d(X(1, 3, 4, 4), "c", 2, NULL, NULL), "kernel");
    REFUSED(trf_conv2d(X(3, 4, 4), "c", 2, TRF_WINDOW(.kernel = {1, 1}), NULL), "height");
    REFUSED(trf_conv2d(X(1, 3, 4, 4), "c", 2, TRF_WINDOW(.kernel = {1, 1}, .groups = 2), NULL),
            "groups");
    REFUSED(trf_global_max_pool(X(2, 3)), "[2,3]");
    REFUSED(trf_dropout(X(2), 1), "rate");
    REFUSED(trf_dropout(X(2), NAN), "rate");
    REFUSED(trf_batch_norm(X(3), "n", false, NULL), "[batch, channels");
    REFUSED(trf_batch_norm(X(1, 3), "n", true, NULL), "more than one value");
    REFUSED(trf_batch_norm(X(2, 3), "n", true, TRF_LAYER_OPTIONS(.momentum = 2)), "momentum");
    REFUSED(trf_batch_norm_given(X(2, 3), X(2), NULL, X(3), X(3), 0), "the scale");
    REFUSED(trf_batch_norm_training_given(X(2, 3), NULL, X(2), 0, NULL, NULL), "the bias");
    REFUSED(trf_layer_norm(X(2, 3), "n", 2, NULL), "no axis 2");
    REFUSED(trf_mean_normalize((trf_tensor *[]){X(3)}, 1, NULL, NULL), "[rows, columns]");
    REFUSED(trf_gru(X(2, 3), "r", 4, NULL, NULL).all, "[steps, batch, inputs]");
    REFUSED(trf_gru(X(2, 3, 1), "r", 0, NULL, NULL).last, "units");
    REFUSED(trf_gru(X(2, 3, 1), "r", 4, TRF_RECURRENCE(.lengths = X(3)), NULL).all, "integers");
    REFUSED(trf_gru(X(2, 3, 1), "r", 4, TRF_RECURRENCE(.initial_cell = X(3, 4)), NULL).all, "cell");
    REFUSED(trf_lstm(X(2, 3, 1), "r", 4, TRF_RECURRENCE(.lengths = IDS(2)), NULL).cell, "[3]");
    REFUSED(trf_lstm_given(X(2, 3, 1), X(6, 1), X(6, 2), NULL, NULL, NULL).all, "[8,2]");
}

static void losses_and_metrics(void **state) {
    (void)state;
    REFUSED(trf_cross_entropy(X(4, 3), X(4, 1)), "integers of shape [4] or [4,1]");
    REFUSED(trf_cross_entropy(X(4, 3), IDS(3)), "not integers of shape [3]");
    REFUSED(trf_softmax_with_cross_entropy(X(4, 3), IDS(4), 1, (trf_softmax_mode)2, NULL), "mode");
    REFUSED(trf_sigmoid_cross_entropy(X(4, 1), X(4)), "[4,1], not [4]");
    REFUSED(trf_squared_error(X(4, 1), X(4)), "[4,1], not [4]");
    REFUSED(trf_accuracy(X(4, 3), IDS(5)), "labels");
    REFUSED(trf_f1_score(IDS(4, 1), IDS(4)), "[4,1], not [4]");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ops), cmocka_unit_test(layers),
                                       cmocka_unit_test(losses_and_metrics)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

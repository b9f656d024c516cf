/* Layers, losses and metrics. docs/layers.md is the guide.
 *
 * A layer makes parameters called NAME.weight, NAME.bias and so on. Using its name again, in this
 * graph or in another of the same parties, uses the same parameters. A function whose name ends in
 * _given takes tensors in their place. Options may be NULL. */
#ifndef TREFOIL_NN_H
#define TREFOIL_NN_H

#include "trefoil/ops.h"

/* Start from TRF_LAYER_OPTIONS(...). Zero means the default. */
typedef struct trf_layer_options {
    size_t size;
    const trf_parameter_options *weight; /* default: Xavier; ones in a normalization */
    const trf_parameter_options *bias;   /* default: zeros */
    bool no_bias;
    int leading_dims; /* dense: how many dimensions of x stay; default 1, and -1 is all but one */
    double epsilon;   /* normalizations: joins the variance; default 1e-5 */
    double momentum;  /* batch norm: a batch's weight in the running statistics; default 0.1 */
} trf_layer_options;

#define TRF_LAYER_OPTIONS(...)                                                                     \
    (&(trf_layer_options){.size = sizeof(trf_layer_options), __VA_ARGS__})

/* ---- Linear layers ---- */

/* x * weight + bias. The dimensions of x after the leading ones are flattened to `inputs`, the
 * weight is [inputs, units], and the result is [leading dimensions..., units]. */
TRF_API trf_tensor *trf_dense(trf_tensor *x, const char *name, int64_t units);
TRF_API trf_tensor *trf_dense_with(trf_tensor *x, const char *name, int64_t units,
                                   const trf_layer_options *options);

/* Rows of a [rows, width] weight, chosen by integer ids or by one-hot reals or bits of shape
 * [..., rows]. Row `padding_idx`, unless that is TRF_NO_PADDING, reads as zeros and never learns.
 */
TRF_API trf_tensor *trf_embedding(trf_tensor *ids, const char *name, int64_t rows, int64_t width,
                                  int64_t padding_idx, const trf_layer_options *options);

/* trf_conv of [batch, channels, height, width] plus a bias. The window gives the kernel's size. */
TRF_API trf_tensor *trf_conv2d(trf_tensor *x, const char *name, int64_t filters,
                               const trf_window *window, const trf_layer_options *options);

/* From [batch, channels, ...] to [batch, channels]. */
TRF_API trf_tensor *trf_global_average_pool(trf_tensor *x);
TRF_API trf_tensor *trf_global_max_pool(trf_tensor *x);

/* Zeroes elements with probability `rate`, rounded to a multiple of 1/1024, and scales up the rest.
 * No party knows which. Leave it out of graphs for evaluation. */
TRF_API trf_tensor *trf_dropout(trf_tensor *x, double rate);

/* ---- Normalization ---- */

/* Normalizes each channel of [batch, channels, ...]. In training it uses the batch's statistics and
 * updates NAME.running_mean and NAME.running_var as PyTorch does; otherwise it uses those. */
TRF_API trf_tensor *trf_batch_norm(trf_tensor *x, const char *name, bool training,
                                   const trf_layer_options *options);

/* (x - mean) / sqrt(variance + epsilon) * scale + bias, each of those being [channels]. The scale
 * and the bias may be NULL. */
TRF_API trf_tensor *trf_batch_norm_given(trf_tensor *x, trf_tensor *scale, trf_tensor *bias,
                                         trf_tensor *mean, trf_tensor *variance, double epsilon);

/* The same with the batch's own mean and biased variance, which it gives where those are not NULL.
 */
TRF_API trf_tensor *trf_batch_norm_training_given(trf_tensor *x, trf_tensor *scale,
                                                  trf_tensor *bias, double epsilon,
                                                  trf_tensor **mean, trf_tensor **variance);

/* trf_standardize, times a weight and plus a bias that have the dimensions from `axis` on. */
TRF_API trf_tensor *trf_layer_norm(trf_tensor *x, const char *name, int axis,
                                   const trf_layer_options *options);

/* Joins several owners' [rows, columns] tables, one below another, and gives each column as
 * (x - mean) / (max - min); a constant column gives zeros. `mean` and `range`, where not NULL, get
 * those statistics as [columns], still secret. */
TRF_API trf_tensor *trf_mean_normalize(trf_tensor *const *parts, size_t count, trf_tensor **mean,
                                       trf_tensor **range);

/* ---- Recurrent layers, over x of shape [steps, batch, inputs] ---- */

typedef enum trf_gate_order {
    TRF_GATES_PYTORCH = 0, /* GRU: reset, update, new. LSTM: input, forget, cell, output. */
    TRF_GATES_ONNX = 1     /* GRU: update, reset, new. LSTM: input, output, forget, cell. */
} trf_gate_order;

/* Start from TRF_RECURRENCE(...). Any tensor may be NULL, for zeros or for full lengths. */
typedef struct trf_recurrence {
    size_t size;
    trf_tensor *lengths;                /* [batch] integers, secret or not */
    trf_tensor *initial, *initial_cell; /* [batch, units]; the cell is an LSTM's */
    trf_tensor *peepholes;              /* LSTM: [3 * units], for input, output and forget gates */
    trf_gate_order gates;
    bool reverse;     /* each sequence is read from its last element to its first */
    bool batch_first; /* x and the result `all` are [batch, steps, ...] */
    bool reset_first; /* GRU: reset the state before its product (ONNX's linear_before_reset = 0) */
} trf_recurrence;

#define TRF_RECURRENCE(...) (&(trf_recurrence){.size = sizeof(trf_recurrence), __VA_ARGS__})

/* All are NULL after a mistake. */
typedef struct trf_states {
    trf_tensor *all;         /* [steps, batch, units], with zeros past each length */
    trf_tensor *last, *cell; /* [batch, units], after the last element read; the cell an LSTM's */
} trf_states;

/* Their parameters are NAME.weight_ih, NAME.weight_hh, NAME.bias_ih and NAME.bias_hh. */
TRF_API trf_states trf_gru(trf_tensor *x, const char *name, int64_t units,
                           const trf_recurrence *recurrence, const trf_layer_options *options);
TRF_API trf_states trf_lstm(trf_tensor *x, const char *name, int64_t units,
                            const trf_recurrence *recurrence, const trf_layer_options *options);

/* With 3 gates in a GRU and 4 in an LSTM, weight_ih is [gates * units, inputs], weight_hh is
 * [gates * units, units], and each bias is [gates * units] or NULL. */
TRF_API trf_states trf_gru_given(trf_tensor *x, trf_tensor *weight_ih, trf_tensor *weight_hh,
                                 trf_tensor *bias_ih, trf_tensor *bias_hh,
                                 const trf_recurrence *recurrence);
TRF_API trf_states trf_lstm_given(trf_tensor *x, trf_tensor *weight_ih, trf_tensor *weight_hh,
                                  trf_tensor *bias_ih, trf_tensor *bias_hh,
                                  const trf_recurrence *recurrence);

/* ---- Losses. One that is only differentiated, and never output, costs nothing itself. ----
 *
 * Hard labels are TRF_INTEGER class indices, shaped as the logits but without the class axis or
 * with 1 there. Soft labels are reals or bits with the logits' shape. */

typedef enum trf_softmax_mode {
    TRF_SOFTMAX_STABLE = 0,
    /* Skips the search for each row's maximum, and so takes fewer rounds. It is right only if that
     * maximum lies between log(classes) - 5 and 16 - log(classes), at the default precision. */
    TRF_SOFTMAX_UNSHIFTED = 1
} trf_softmax_mode;

/* -sum(labels * log(softmax(logits))) along `axis`, which stays with size 1. `softmax`, if it is
 * not NULL, gets the probabilities. */
TRF_API trf_tensor *trf_softmax_with_cross_entropy(trf_tensor *logits, trf_tensor *labels, int axis,
                                                   trf_softmax_mode mode, trf_tensor **softmax);

/* The mean of that loss, with the classes on the last axis. The owner of soft labels checks that
 * each row sums to 1, which makes the gradient cheaper. */
TRF_API trf_tensor *trf_cross_entropy(trf_tensor *logits, trf_tensor *labels);

/* Element by element, for operands of one shape: the cross-entropy of sigmoid(logits) against
 * labels in [0, 1], and (predictions - targets)^2. Take trf_mean of them to train. */
TRF_API trf_tensor *trf_sigmoid_cross_entropy(trf_tensor *logits, trf_tensor *labels);
TRF_API trf_tensor *trf_squared_error(trf_tensor *predictions, trf_tensor *targets);

/* ---- Metrics. Each is a secret scalar, so that trf_output reveals it and nothing else. ---- */

/* The share of rows whose first largest score, along the last axis, is at the label's class. */
TRF_API trf_tensor *trf_accuracy(trf_tensor *scores, trf_tensor *labels);

/* For two tensors of one shape that are not zero where the class is predicted and where it is the
 * true one. A metric whose divisor is zero is 0. */
TRF_API trf_tensor *trf_precision(trf_tensor *predicted, trf_tensor *actual);
TRF_API trf_tensor *trf_recall(trf_tensor *predicted, trf_tensor *actual);
TRF_API trf_tensor *trf_f1_score(trf_tensor *predicted, trf_tensor *actual);

#endif

/* ROW(name, the op on tensors x[i], the same on reference arrays x[i], the operands...) */
/* clang-format off */

/* ---- Arithmetic ---- */
ROW(add, trf_add(x[0], x[1]), ref_zip(x[0], '+', x[1]), REAL(3, 1, 5), REAL(2, 1))
ROW(add_kinds, trf_add(trf_add(x[0], x[1]), x[2]), ref_zip(ref_zip(x[0], '+', x[1]), '+', x[2]),
    BITS(7), WHOLE(-9, 9, 2, 1), SCALAR)
ROW(sub, trf_sub(x[0], x[1]), ref_zip(x[0], '-', x[1]), REAL(5), REAL(3, 5))
ROW(mul, trf_mul(x[0], x[1]), ref_zip(x[0], '*', x[1]), REAL(3, 1, 5), REAL(2, 1))
ROW(mul_square, trf_mul(x[0], x[0]), ref_zip(x[0], '*', x[0]), WIDE(67))
ROW(mul_scalar, trf_mul(x[0], x[1]), ref_zip(x[0], '*', x[1]), SCALAR, REAL(7))
ROW(mul_integers, trf_mul(x[0], x[1]), ref_zip(x[0], '*', x[1]), WHOLE(-9, 9, 7), WHOLE(-9, 9, 7))
ROW(mul_bit, trf_mul(x[0], x[1]), ref_zip(x[0], '*', x[1]), BITS(3, 5), REAL(5))
ROW(div, trf_div(x[0], x[1]), ref_zip(x[0], '/', x[1]), REAL(3, 1, 5), NONZERO(4, 1))
ROW(div_integers, trf_div(x[0], x[1]), ref_zip(x[0], '/', x[1]), WHOLE(-99, 99, 9), WHOLE(1, 9, 9))
ROW(neg, trf_neg(x[0]), ref_with(x[0], '*', -1), REAL(7))
ROW(scale, trf_scale(x[0], -1.0 / 3), ref_with(x[0], '/', -3), WIDE(7))
ROW(scale_whole, trf_scale(trf_scale(x[0], 12), 0.125), ref_with(x[0], '*', 1.5), REAL(7))
ROW(offset, trf_offset(x[0], 0.3), ref_with(x[0], '+', 0.3), REAL(7))
ROW(floor, trf_floor(x[0]), ref_map(x[0], floor), OPERAND(-5, 5, .spacing = QUARTERS, 67))
ROW(cast_integer, trf_cast(x[0], TRF_INTEGER), ref_map(x[0], trunc), WIDE(33))
ROW(cast_bit, trf_cast(trf_cast(x[0], TRF_BIT), TRF_REAL), ref_with(x[0], '!', 0), TIED(33))
ROW(matmul, trf_matmul(x[0], x[1]), ref_matmul(x[0], x[1]), REAL(2, 1, 3, 7), REAL(3, 7, 2))
ROW(matmul_row, trf_matmul(x[0], x[1]), ref_as(ref_matmul(ref_as(x[0], S(1, 5)), x[1]), S(2, 3)),
    REAL(5), REAL(2, 5, 3))
ROW(matmul_dot, trf_matmul(x[0], x[1]), scalar(ref_reduce(ref_zip(x[0], '*', x[1]), '+', 1)),
    REAL(13), REAL(13))
ROW(stop_gradient, trf_add(trf_stop_gradient(x[0]), x[1]), ref_zip(x[0], '+', x[1]),
    FIXED(7), REAL(7))

/* ---- Comparisons and choices ---- */
ROW(less, trf_less(x[0], x[1]), ref_zip(x[0], '<', x[1]), TIED(9, 1), TIED(11))
ROW(less_equal, trf_less_equal(x[0], x[1]), ref_zip(x[0], 'l', x[1]), TIED(9, 1), TIED(11))
ROW(greater, trf_greater(x[0], x[1]), ref_zip(x[0], '>', x[1]), TIED(9, 1), WHOLE(-1, 1, 11))
ROW(greater_equal, trf_greater_equal(x[0], x[1]), ref_zip(x[0], 'g', x[1]), TIED(67), TIED(67))
ROW(equal, trf_equal(x[0], x[1]), ref_zip(x[0], '=', x[1]), TIED(9, 1), TIED(11))
ROW(not_equal, trf_not_equal(x[0], x[1]), ref_zip(x[0], '!', x[1]), WHOLE(-2, 2, 9, 1), BITS(11))
ROW(not, trf_not(x[0]), ref_with(x[0], '=', 0), TIED(33))
ROW(and, trf_and(x[0], x[1]), ref_zip(x[0], '&', x[1]), BITS(9, 1), BITS(11))
ROW(or, trf_or(x[0], x[1]), ref_zip(x[0], '|', x[1]), BITS(9, 1), WHOLE(-1, 1, 11))
ROW(xor, trf_xor(x[0], x[1]), ref_zip(x[0], '^', x[1]), BITS(9, 1), BITS(11))
ROW(where, trf_where(x[0], x[1], x[2]), ref_where(x[0], x[1], x[2]),
    BITS(5, 1), REAL(3), REAL(2, 5, 3))
ROW(where_bits, trf_where(x[0], x[1], x[2]), ref_where(x[0], x[1], x[2]),
    BITS(33), BITS(33), BITS(33))
ROW(relu, trf_relu(x[0]), ref_with(x[0], 'M', 0), REAL(5, 13))
ROW(abs, trf_abs(x[0]), ref_map(x[0], fabs), REAL(5, 13))
ROW(maximum, trf_maximum(x[0], x[1]), ref_zip(x[0], 'M', x[1]), REAL(7, 1), BETWEEN(-3, 3, 5))
ROW(minimum, trf_minimum(x[0], x[1]), ref_zip(x[0], 'm', x[1]), REAL(7, 1), WHOLE(-1, 1, 5))

/* ---- Functions of reals ---- */
ROW(exp, trf_exp(x[0]), ref_map(x[0], exp), BETWEEN(-22, 4, 33))
ROW(log, trf_log(x[0]), ref_map(x[0], log), POSITIVE(33))
ROW(reciprocal, trf_reciprocal(x[0]), ref_zip(ref_number(1), '/', x[0]), NONZERO(33))
ROW(sqrt, trf_sqrt(x[0]), ref_map(x[0], sqrt), POSITIVE(33))
ROW(rsqrt, trf_rsqrt(x[0]), ref_map(x[0], ref_rsqrt), POSITIVE(33))
ROW(sigmoid, trf_sigmoid(x[0]), ref_map(x[0], ref_sigmoid), BETWEEN(-18, 18, 67))
ROW(tanh, trf_tanh(x[0]), ref_map(x[0], tanh), WIDE(67))
ROW(erf, trf_erf(x[0]), ref_map(x[0], erf), BETWEEN(-5, 5, 67))
ROW(silu, trf_silu(x[0]), ref_map(x[0], ref_silu), BETWEEN(-18, 18, 67))
ROW(softplus, trf_softplus(x[0]), ref_map(x[0], ref_softplus), BETWEEN(-18, 18, 67))
ROW(gelu, trf_gelu(x[0]), ref_map(x[0], ref_gelu), WIDE(67))
ROW(gelu_tanh, trf_gelu_tanh(x[0]), ref_map(x[0], ref_gelu_tanh), WIDE(67))
ROW(sin, trf_sin(x[0]), ref_map(x[0], sin), WIDE(33))
ROW(cos, trf_cos(x[0]), ref_map(x[0], cos), WIDE(33))

/* ---- Reductions ---- */
ROW(sum, trf_sum(x[0], AXIS(0) | AXIS(-1), false), ref_as(ref_reduce(x[0], '+', 5), S(3)),
    REAL(2, 3, 5))
ROW(sum_bits, trf_sum(x[0], TRF_ALL_AXES, true), ref_reduce(x[0], '+', 3), BITS(7, 11))
ROW(mean, trf_mean(x[0], AXIS(1), true), ref_reduce(x[0], 'a', 2), REAL(2, 7, 3))
ROW(mean_bits, trf_mean(x[0], TRF_ALL_AXES, false), average(x[0]), BITS(7, 11))
ROW(max, trf_max(x[0], AXIS(0) | AXIS(2), true), ref_reduce(x[0], 'M', 5), REAL(3, 2, 7))
ROW(max_bits, trf_max(x[0], AXIS(1), true), ref_reduce(x[0], 'M', 2), BITS(17, 3))
ROW(min, trf_min(x[0], AXIS(-2), false), ref_as(ref_reduce(x[0], 'm', 2), S(2, 3)), REAL(2, 5, 3))
ROW(argmax, trf_argmax(x[0], 1, true), ref_argmax(x[0], 1), TIED(3, 13, 2))
ROW(argmax_of_one, trf_argmax(x[0], -1, true), ref_argmax(x[0], 1), REAL(3, 1))
ROW(top_k, trf_top_k(x[0], 3, 1, true, NULL), ref_top_k(x[0], 3, 1, true, false), REAL(2, 7, 2))
ROW(top_k_bits, trf_top_k(x[0], 4, 0, false, NULL), ref_top_k(x[0], 4, 0, false, false), BITS(6, 3))
ROW(top_k_indices, places_of_least(x[0], 6), ref_top_k(x[0], 6, 1, false, true), TIED(3, 6))
ROW(sample_cold, trf_sample(x[0], 1e-9, 0), ref_as(ref_argmax(x[0], 1), S(2)), WIDE(2, 5))

/* ---- Sorting ---- */
ROW(sort, trf_sort(x[0], 1, true), ref_top_k(x[0], 5, 1, true, false), REAL(2, 5, 2))
ROW(sort_bits, trf_sort(x[0], 0, false), ref_top_k(x[0], 3, 0, false, false), BITS(3, 4))
ROW(argsort, trf_argsort(x[0], -1, false), ref_top_k(x[0], 4, 1, false, true), REAL(3, 4))
ROW(sort_by, trf_sort_by(x[0], trf_neg(x[0]), 0, true), ref_top_k(x[0], 3, 0, false, false),
    REAL(3, 2))
ROW(shuffle, (trf_shuffle(x, 1, x + 1), trf_max(x[1], AXIS(0), true)),
    ref_reduce(x[0], 'M', 1), REAL(3, 2))

/* ---- Normalization ---- */
ROW(softmax, trf_softmax(x[0], 1), ref_softmax(x[0], 1), WIDE(2, 7, 3))
ROW(log_softmax, trf_log_softmax(x[0], -1), ref_log_softmax(x[0], 1), WIDE(3, 7))
ROW(masked_softmax, trf_masked_softmax(x[0], x[1], -1),
    ref_softmax(ref_where(x[1], x[0], ref_number(-1e300)), 2), REAL(2, 9, 3), BITS(9, 3))
ROW(standardize, trf_standardize(x[0], 1, 1e-5), ref_normalize(x[0], 6, true, 1e-5), WIDE(2, 3, 5))
ROW(rms_normalize, trf_rms_normalize(x[0], -1, 0.1), ref_normalize(x[0], 2, false, 0.1), REAL(3, 7))

/* ---- Layout ---- */
ROW(reshape, trf_reshape(x[0], S(-1, 2)), ref_as(x[0], S(15, 2)), REAL(2, 3, 5))
ROW(transpose, trf_transpose(x[0], INTS(2, 0, -2)), ref_permute(x[0], INTS(2, 0, 1)), REAL(2, 3, 5))
ROW(transpose_all, trf_transpose(x[0], NULL), ref_permute(x[0], INTS(2, 1, 0)), BITS(2, 3, 5))
ROW(broadcast_to, trf_broadcast_to(x[0], S(2, 3, 5)), ref_zip(x[0], '+', ref_zeros(S(2, 3, 5))),
    REAL(3, 1))
ROW(concat, trf_concat(x, 3, -2), ref_join(ref_join(x[0], x[1], 1), x[2], 1),
    REAL(2, 3, 2), WHOLE(-9, 9, 2, 1, 2), BITS(2, 2, 2))
ROW(concat_bits, trf_concat(x, 2, 0), ref_join(x[0], x[1], 0), BITS(9), BITS(5))
ROW(slice, trf_slice(x[0], 1, 1, 99, 3), ref_range(x[0], 1, 1, 3, 3), REAL(2, 9, 3))
ROW(slice_back, trf_slice(x[0], -1, -2, -99, -2), ref_range(x[0], 1, 5, 3, -2), REAL(3, 7))
ROW(pad, trf_pad(x[0], LONGS(1, 0), LONGS(2, 3)), ref_pad(x[0], LONGS(1, 0), LONGS(2, 3)),
    REAL(3, 5))

/* ---- Lookup ---- */
ROW(one_hot, trf_one_hot(x[0], 7), ref_one_hot(x[0], 7), WHOLE(0, 6, 3, 5))
ROW(lookup_table_v2, trf_lookup_table_v2(x[0], trf_one_hot(x[1], 5), -2),
    ref_as(ref_take(without_row(x[0], 3), x[1], 0), S(2, 7, 3)), REAL(5, 3), WHOLE(0, 4, 2, 7))
ROW(gather, trf_gather(x[0], x[1], 1), ref_as(ref_take(x[0], x[1], 1), S(2, 3, 5, 3)),
    REAL(2, 7, 3), WHOLE(-7, 6, 3, 5))
ROW(gather_bits, trf_gather(x[0], x[1], 0), ref_take(x[0], x[1], 0), BITS(9), WHOLE(0, 8, 13))

/* ---- Windows ---- */
ROW(conv, trf_conv(x[0], x[1], STRIDED(.groups = 2)),
    ref_conv(x[0], x[1], STRIDED(.groups = 2), S(2, 2, 2, 2), false),
    SMALL(2, 4, 5, 4), SMALL(2, 2, 3, 2))
ROW(conv_1d, trf_conv(x[0], x[1], NULL), ref_conv(x[0], x[1], DENSE(.groups = 1), S(2, 3, 5), false),
    REAL(2, 2, 7), SMALL(3, 2, 3))
ROW(conv_3d, trf_conv(x[0], x[1], STRIDED(.groups = 1)),
    ref_conv(x[0], x[1], STRIDED(.groups = 1), S(1, 2, 2, 1, 3), false),
    REAL(1, 1, 3, 3, 3), SMALL(2, 1, 2, 2, 2))
ROW(conv_depthwise, trf_conv(x[0], x[1], DENSE(.groups = 3)),
    ref_conv(x[0], x[1], DENSE(.groups = 3), S(1, 3, 2, 3), false),
    REAL(1, 3, 4, 5), SMALL(3, 1, 3, 3))
ROW(conv_transpose, trf_conv_transpose(x[0], x[1], STRIDED(.groups = 2, .output_pad = {1, 2})),
    ref_conv(x[0], x[1], STRIDED(.groups = 2), S(1, 4, 7, 6), true),
    REAL(1, 2, 3, 2), SMALL(2, 2, 3, 2))
ROW(max_pool, trf_max_pool(x[0], STRIDED(.kernel = {3, 2})),
    ref_pool(x[0], 'M', STRIDED(.kernel = {3, 2}), S(1, 2, 2, 2)), REAL(1, 2, 5, 4))
ROW(max_pool_relu, trf_max_pool(trf_relu(x[0]), HALVING(.kernel = {2}, .ceil_mode = true)),
    ref_pool(ref_with(x[0], 'M', 0), 'M', HALVING(.kernel = {2}), S(2, 3, 4)), REAL(2, 3, 7))
ROW(max_pool_integers, trf_max_pool(x[0], DENSE(.kernel = {3}, .pad_before = {1})),
    ref_pool(x[0], 'M', DENSE(.kernel = {3}, .pad_before = {1}), S(1, 2, 6)), WHOLE(-9, 2, 1, 2, 7))
ROW(average_pool, trf_average_pool(x[0], STRIDED(.kernel = {3, 2})),
    ref_pool(x[0], 'a', STRIDED(.kernel = {3, 2}), S(1, 2, 2, 2)), REAL(1, 2, 5, 4))
ROW(average_pool_padding,
    trf_average_pool(x[0], HALVING(.kernel = {3}, .pad_before = {1}, .count_padding = true,
                                   .ceil_mode = true)),
    ref_pool(x[0], 'a', HALVING(.kernel = {3}, .pad_before = {1}, .count_padding = true),
             S(2, 1, 4)), REAL(2, 1, 7))

/* ---- Layers ---- */
ROW(dense, trf_dense(x[0], "layer", 5), ref_zip(ref_matmul(ref_as(x[0], S(3, 6)), x[1]), '+', x[2]),
    REAL(3, 2, 3), PART("weight", 6, 5), PART("bias", 5))
ROW(dense_vector, trf_dense(x[0], "layer", 3),
    ref_zip(ref_as(ref_matmul(ref_as(x[0], S(1, 5)), x[1]), S(3)), '+', x[2]),
    REAL(5), PART("weight", 5, 3), PART("bias", 3))
ROW(dense_with,
    trf_dense_with(x[0], "layer", 5, TRF_LAYER_OPTIONS(.leading_dims = 2, .no_bias = true)),
    ref_matmul(ref_as(x[0], S(2, 3, 4)), x[1]), REAL(2, 3, 2, 2), PART("weight", 4, 5))
ROW(embedding, trf_embedding(x[0], "layer", 5, 3, 1, NULL),
    ref_as(ref_take(without_row(x[1], 1), x[0], 0), S(2, 7, 3)),
    WHOLE(0, 4, 2, 7), PART("weight", 5, 3))
ROW(embedding_one_hot, trf_embedding(trf_one_hot(x[0], 5), "layer", 5, 3, TRF_NO_PADDING, NULL),
    ref_take(x[1], x[0], 0), WHOLE(0, 4, 7), PART("weight", 5, 3))
ROW(conv2d, trf_conv2d(x[0], "layer", 4, STRIDED(.kernel = {3, 2}, .groups = 2), NULL),
    ref_zip(ref_conv(x[0], x[1], STRIDED(.groups = 2), S(1, 4, 2, 2), false), '+',
            channels(x[2], 4)), REAL(1, 2, 5, 4), PART("weight", 4, 1, 3, 2), PART("bias", 4))
ROW(global_average_pool, trf_global_average_pool(x[0]), ref_as(ref_reduce(x[0], 'a', 12), S(2, 3)),
    REAL(2, 3, 3, 2))
ROW(global_max_pool, trf_global_max_pool(x[0]), ref_as(ref_reduce(x[0], 'M', 4), S(2, 3)),
    REAL(2, 3, 7))
/* What a mask does at other rates is random, and is tested in tests/nn. */
ROW(dropout, trf_dropout(x[0], 0), x[0], REAL(7))
ROW(batch_norm, trf_batch_norm(x[0], "layer", false, NULL), by_statistics(x, 1e-5),
    REAL(2, 3, 2), PART("weight", 3), PART("bias", 3), PART("running_mean", 3),
    OPERAND(0.5, 4, .parameter = "layer.running_var", 3))
ROW(batch_norm_training, trf_batch_norm(x[0], "layer", true, TRF_LAYER_OPTIONS(.epsilon = 0.01)),
    batch_norm(x, ref_normalize(x[0], 13, true, 0.01)),
    REAL(3, 2, 2, 3), PART("weight", 2), PART("bias", 2))
ROW(batch_norm_given, trf_batch_norm_given(x[0], x[1], x[2], x[3], x[4], 0.1),
    by_statistics(x, 0.1), REAL(5, 3), REAL(3), REAL(3), REAL(3), POSITIVE(3))
ROW(batch_norm_training_given, trf_batch_norm_training_given(x[0], x[1], x[2], 1e-5, NULL, NULL),
    batch_norm(x, ref_normalize(x[0], 1, true, 1e-5)), WIDE(7, 3), REAL(3), REAL(3))
ROW(batch_statistics, batch_statistics(x[0]),
    ref_as(ref_join(ref_reduce(x[0], 'a', 5), ref_variance(x[0], 5), 1), S(6)), REAL(3, 3, 5))
ROW(layer_norm, trf_layer_norm(x[0], "layer", -2, NULL),
    affine(ref_normalize(x[0], 6, true, 1e-5), x[1], x[2]),
    REAL(2, 3, 5), PART("weight", 3, 5), PART("bias", 3, 5))
ROW(mean_normalize, trf_stop_gradient(trf_mean_normalize(x, 3, NULL, NULL)),
    mean_normalized(ref_join(ref_join(x[0], x[1], 0), x[2], 0)),
    FIXED(5, 3), FIXED(1, 3), FIXED(4, 3))

/* ---- Recurrent layers ---- */
ROW(gru, joined(trf_gru(x[0], "layer", 2, NULL, NULL), false),
    ref_recurrent(x[0], x[1], x[2], RECURRENCE("rzn", .input_bias = x[3], .hidden_bias = x[4])),
    REAL(3, 2, 3), PART("weight_ih", 6, 3), PART("weight_hh", 6, 2), PART("bias_ih", 6),
    PART("bias_hh", 6))
ROW(gru_given,
    joined(trf_gru_given(x[0], x[1], x[2], NULL, x[3],
                         TRF_RECURRENCE(.lengths = x[4], .initial = x[5], .gates = TRF_GATES_ONNX,
                                        .reverse = true, .reset_first = true)), false),
    ref_recurrent(x[0], x[1], x[2], RECURRENCE("zrn", .hidden_bias = x[3], .lengths = x[4],
                                               .initial = x[5], .reverse = true,
                                               .reset_first = true)),
    SMALL(3, 5, 2), SMALL(6, 2), SMALL(6, 2), SMALL(6), WHOLE(0, 3, 5), SMALL(5, 2))
ROW(lstm,
    joined(trf_lstm(x[0], "layer", 2, TRF_RECURRENCE(.batch_first = true),
                    TRF_LAYER_OPTIONS(.no_bias = true)), true),
    ref_recurrent(ref_permute(x[0], INTS(1, 0, 2)), x[1], x[2], RECURRENCE(.order = "ifgo")),
    REAL(3, 2, 3), PART("weight_ih", 8, 3), PART("weight_hh", 8, 2))
ROW(lstm_given,
    joined(trf_lstm_given(x[0], x[1], x[2], x[3], x[4],
                          TRF_RECURRENCE(.lengths = x[5], .initial = x[6], .initial_cell = x[7],
                                         .peepholes = x[8], .gates = TRF_GATES_ONNX)), false),
    ref_recurrent(x[0], x[1], x[2], RECURRENCE("iofg", .input_bias = x[3], .hidden_bias = x[4],
                                               .lengths = x[5], .initial = x[6], .cell = x[7],
                                               .peepholes = x[8])),
    SMALL(2, 4, 1), SMALL(8, 1), SMALL(8, 2), SMALL(8), SMALL(8), WHOLE(1, 2, 4), SMALL(4, 2),
    SMALL(4, 2), SMALL(6))

/* ---- Losses and metrics ---- */
ROW(entropy_hard, trf_softmax_with_cross_entropy(x[0], x[1], 1, TRF_SOFTMAX_STABLE, NULL),
    entropy(x[0], ref_permute(ref_one_hot(ref_as(x[1], S(2, 3)), 5), INTS(0, 2, 1)), 1),
    WIDE(2, 5, 3), WHOLE(0, 4, 2, 1, 3))
ROW(entropy_soft, trf_softmax_with_cross_entropy(x[0], x[1], 0, TRF_SOFTMAX_STABLE, NULL),
    entropy(x[0], x[1], 0), REAL(5, 3), BETWEEN(0, 1, 5, 3))
ROW(entropy_unshifted, trf_softmax_with_cross_entropy(x[0], x[1], -1, TRF_SOFTMAX_UNSHIFTED, NULL),
    entropy(x[0], ref_one_hot(x[1], 7), 1), REAL(3, 7), WHOLE(0, 6, 3))
ROW(entropy_softmax, softmax_of_loss(x, TRF_SOFTMAX_UNSHIFTED), ref_softmax(x[0], 1),
    REAL(3, 7), WHOLE(0, 6, 3))
ROW(cross_entropy, trf_cross_entropy(x[0], x[1]), average(entropy(x[0], ref_one_hot(x[1], 5), 2)),
    WIDE(2, 3, 5), WHOLE(0, 4, 2, 3))
ROW(cross_entropy_soft, trf_cross_entropy(x[0], x[1]), average(entropy(x[0], x[1], 1)),
    WIDE(4, 5), SOFT(4, 5))
ROW(sigmoid_cross_entropy, trf_sigmoid_cross_entropy(x[0], x[1]), binary_entropy(x[0], x[1]),
    BETWEEN(-5, 5, 3, 7), BETWEEN(0, 1, 3, 7))
ROW(squared_error, trf_squared_error(x[0], x[1]),
    ref_zip(ref_zip(x[0], '-', x[1]), '*', ref_zip(x[0], '-', x[1])), REAL(3, 7), REAL(3, 7))
ROW(accuracy, trf_accuracy(x[0], x[1]), average(ref_zip(ref_argmax(x[0], 1), '=', x[1])),
    TIED(33, 3), WHOLE(0, 2, 33, 1))
ROW(accuracy_soft, trf_accuracy(x[0], x[1]),
    average(ref_zip(ref_argmax(x[0], 1), '=', ref_argmax(x[1], 1))), TIED(33, 3), BITS(33, 3))
ROW(precision, trf_precision(x[0], x[1]), share_among(x[0], x[1]), BITS(33), WHOLE(0, 2, 33))
ROW(recall, trf_recall(x[0], x[1]), share_among(x[1], x[0]), BITS(33), WHOLE(0, 2, 33))
ROW(f1_score, trf_f1_score(x[0], x[1]), f1_score(x[0], x[1]), BITS(33), WHOLE(0, 2, 33))

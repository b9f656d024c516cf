/* Generations from C: their lengths, what each party sees of them, and several in one session. */
#include <string.h>

#include "onnx/sketch.h"
#include "sampling.h"

#define IDS(...) ((const int64_t[]){__VA_ARGS__})

static const test_mode modes[] = {TEST_PLAIN, TEST_SECURE};

/* ---- One job ---- */

/* One token needs no step, and two need one whose cache the prompt fills. */
static void any_padding_and_number_of_tokens_give_the_same_text(void **state) {
    (void)state;
    static const int64_t counts[] = {1, 2, 3}, paddings[] = {0, 1, 7};
    for (int64_t length = 1; length <= 5; length += 4) {
        const text reference = reference_text("llama", length);
        request requests[9];
        for (int i = 0; i < 9; i++) {
            requests[i] = request_for(&reference);
            requests[i].options.max_tokens = counts[i / 3];
            requests[i].options.prompt_length = length + paddings[i % 3];
        }
        run_requests(TEST_PLAIN, NULL, decoder_path("llama"), requests, 9);
        for (int i = 0; i < 9; i++)
            assert_tokens(TEST_PLAIN, &requests[i], reference.tokens, counts[i / 3]);
    }
}

/* The last token is not read, so it needs no position. Padding takes none either. */
static void a_text_may_use_the_models_last_position(void **state) {
    (void)state;
    const text reference = reference_text("gpt2", 33);
    request requests[2] = {request_for(&reference), request_for(&reference)};
    for (int i = 0; i < 2; i++)
        requests[i].options = (trf_generation_options){.max_tokens = GPT2_POSITIONS - 32 + i};
    run_requests(TEST_PLAIN, NULL, decoder_path("gpt2"), requests, 2);
    assert_int_equal(requests[0].seen->result.count, GPT2_POSITIONS - 32);
    assert_memory_equal(requests[0].seen->result.items, reference.tokens, sizeof reference.tokens);
    assert_non_null(strstr(requests[1].seen->error.message, "--max-tokens are too long"));
    assert_int_equal(requests[1].seen->told.count, 0);
}

static void a_merged_export_takes_its_branch_with_a_cache(void **state) {
    (void)state;
    const char *model = put_counter("logits = Gather successors input_ids",
                                    "input use_cache_branch bool 1\n"
                                    "right = Gather successors input_ids\n"
                                    "wrong = Neg right\n"
                                    "logits = Where use_cache_branch right wrong");
    request r = {IDS(3), 1, .options.max_tokens = 2};
    run_requests(TEST_PLAIN, NULL, model, &r, 1);
    assert_tokens(TEST_PLAIN, &r, IDS(4, 5), 2);
}

/* ---- A session ---- */

/* The prompts have one padded length. The first fills the places that are padding in the second. */
static void later_jobs_send_no_weights_and_show_nothing_of_their_texts(void **state) {
    (void)state;
    const text texts[] = {reference_text("gpt2", 11), reference_text("gpt2", 1),
                          reference_text("gpt2", 5)};
    request requests[3];
    for (int i = 0; i < 3; i++) {
        requests[i] = request_for(&texts[i]);
        requests[i].options.prompt_length = 11;
        requests[i].to = TRF_PARTY(2);
    }
    run_requests(TEST_SECURE, NULL, decoder_path("gpt2"), requests, 3);
    assert_true(requests[0].seen->setup_bytes > 0);
    for (int i = 0; i < 3; i++) {
        assert_tokens(TEST_SECURE, &requests[i], texts[i].tokens, NEW_TOKENS);
        for (int p = 0; p < 3; p++) {
            const outcome *seen = &requests[i].seen[p];
            assert_int_equal(seen->bytes, requests[0].seen->bytes);
            assert_int_equal(seen->rounds, requests[0].seen->rounds);
            assert_true(i == 0 || seen->setup_bytes == 0);
            assert_true(i == 0 || seen->report == requests[1].seen->report);
        }
    }
}

/* This decoder ignores its mask, and skips as many tokens as its whole cache sums to. */
static void a_job_starts_with_an_empty_cache(void **state) {
    (void)state;
    const char *model = put_counter("logits = Gather successors input_ids",
                                    "sum = ReduceSum past_key_values.0.key keepdims=0\n"
                                    "whole = Round sum\n"
                                    "skip = Cast whole to=7\n"
                                    "place = Add input_ids skip\n"
                                    "logits = Gather successors place");
    const request from_0 = {IDS(0), 1, .options = {.max_tokens = 4, .prompt_length = 1}};
    for (int m = 0; m < 2; m++) {
        request requests[] = {from_0, from_0};
        run_requests(modes[m], NULL, model, requests, 2);
        for (int i = 0; i < 2; i++)
            assert_tokens(modes[m], &requests[i], IDS(1, 2, 4, 10), 4);
    }
}

/* In the first job of a session too, where the parties make their plans. */
static void the_others_learn_only_the_padded_length(void **state) {
    (void)state;
    static const int64_t zeros[LONGEST_PROMPT], lengths[] = {1, 32, 33};
    request requests[3];
    for (int i = 0; i < 3; i++) {
        requests[i] = (request){zeros, lengths[i], .options.max_tokens = 2};
        run_requests(TEST_SECURE, NULL, put_counter(NULL, NULL), &requests[i], 1);
        assert_tokens(TEST_SECURE, &requests[i], IDS(1, 2), 2);
    }
    for (int p = 0; p < 3; p++) {
        assert_int_equal(requests[1].seen[p].report, requests[0].seen[p].report);
        assert_int_not_equal(requests[2].seen[p].report, requests[0].seen[p].report);
    }
}

static void any_party_may_have_the_prompt_and_any_may_get_the_tokens(void **state) {
    (void)state;
    static const trf_parties owners[] = {TRF_PARTY(0), TRF_PARTY(1), TRF_PARTY(2), TRF_PUBLIC};
    const int64_t prompt[] = {9, 3};
    request requests[7];
    for (unsigned i = 0; i < 7; i++)
        requests[i] = (request){
            prompt, 2, {.max_tokens = 3, .prompt_length = 3}, .owner = owners[i % 4], .to = i + 1};
    run_requests(TEST_SECURE, NULL, put_counter(NULL, NULL), requests, 7);
    for (int i = 0; i < 7; i++)
        assert_tokens(TEST_SECURE, &requests[i], IDS(4, 5, 6), 3);
}

/* The owner refuses the first when it opens it, and the second once the plans are made. */
static void a_refused_prompt_leaves_the_parties_in_step(void **state) {
    (void)state;
    const trf_generation_options options = {.max_tokens = 2, .prompt_length = 2};
    request requests[] = {{IDS(1, -7), 2, .options = options},
                          {IDS(1, 777), 2, .options = options},
                          {IDS(1), 1, .options = options}};
    run_requests(TEST_SECURE, NULL, put_counter(NULL, NULL), requests, 3);
    for (int p = 0; p < 3; p++) {
        static const char *const causes[] = {"token 1 is negative", "has an unknown token"};
        for (int i = 0; i < 2; i++) {
            const char *message = requests[i].seen[p].error.message;
            assert_non_null(strstr(message, p == 1 ? causes[i] : "party 1 gave up"));
            assert_null(strchr(message, '7'));
            assert_int_equal(requests[i].seen[p].passes, 0);
        }
    }
    assert_tokens(TEST_SECURE, &requests[2], IDS(2, 3), 2);
}

/* ---- The end of a text ---- */

/* A stop token in the prompt does not count. */
static void a_text_ends_with_its_first_stop_token(void **state) {
    (void)state;
    const trf_generation_options options = {
        .max_tokens = 4, .prompt_length = 1, .stop_tokens = IDS(7, 0, 6), .stop_count = 3};
    for (int m = 0; m < 2; m++) {
        request requests[] = {{IDS(5), 1, .options = options},
                              {IDS(4), 1, .options = options},
                              {IDS(2), 1, .options = options},
                              {IDS(0), 1, .options = options},
                              {IDS(13), 1, .options = options}};
        run_requests(modes[m], NULL, put_counter(NULL, NULL), requests, 5);
        assert_tokens(modes[m], &requests[0], IDS(6), 1);
        assert_tokens(modes[m], &requests[1], IDS(5, 6), 2);
        assert_tokens(modes[m], &requests[2], IDS(3, 4, 5, 6), 4);
        assert_tokens(modes[m], &requests[3], IDS(1, 2, 3, 4), 4);
        assert_tokens(modes[m], &requests[4], IDS(14, 15, 0), 3);
    }
}

/* Only the third pass overflows, and the fourth would give the stop token. The next job has the
 * same plans, and does not come to a stop token either. */
static void only_the_recipient_learns_of_an_overflow(void **state) {
    (void)state;
    for (size_t stops = 0; stops < 2; stops++) {
        const trf_generation_options options = {.max_tokens = 6,
                                                .prompt_length = 1,
                                                .stop_tokens = IDS(OVERFLOWING + 2),
                                                .stop_count = stops};
        request requests[] = {{IDS(OVERFLOWING - 2), 1, .options = options, .to = TRF_PARTY(2)},
                              {IDS(0), 1, .options = options, .to = TRF_PARTY(2)}};
        run_requests(TEST_SECURE, NULL, put_counter(NULL, NULL), requests, 2);
        for (int p = 0; p < 3; p++) {
            const outcome *seen = &requests[0].seen[p];
            assert_true(seen->ran);
            assert_int_equal(seen->error.status, p == 2 ? TRF_ERROR_RANGE : TRF_OK);
            assert_ids(seen->told, IDS(OVERFLOWING - 1, OVERFLOWING), p == 2 ? 2 : 0);
            assert_int_equal(seen->result.count, 0);
            assert_int_equal(seen->passes, 6);
            assert_int_equal(seen->bytes, requests[1].seen[p].bytes);
        }
        assert_tokens(TEST_SECURE, &requests[1], IDS(1, 2, 3, 4, 5, 6), 6);
    }
}

static void plaintext_mode_stops_at_an_overflow(void **state) {
    (void)state;
    request r = {IDS(OVERFLOWING - 2), 1, .options.max_tokens = 6};
    run_requests(TEST_PLAIN, NULL, put_counter(NULL, NULL), &r, 1);
    assert_int_equal(r.seen->error.status, TRF_ERROR_RANGE);
    assert_non_null(strstr(r.seen->error.message, "overflows its range"));
    assert_ids(r.seen->told, IDS(OVERFLOWING - 1, OVERFLOWING), 2);
    assert_int_equal(r.seen->result.count, 0);
}

/* A square may be handed out with a wider range than a step assumes of its cache. */
static void a_value_that_is_too_large_for_the_cache_is_an_overflow(void **state) {
    (void)state;
    const char *model = put_counter("square = Mul size size", "init k f32 1 = 2000\n"
                                                              "large = Mul size k\n"
                                                              "square = Mul large large");
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        request requests[] = {{IDS(5), 1, .options.max_tokens = 2},
                              {IDS(0), 1, .options.max_tokens = 2}};
        run_requests(mode, NULL, model, requests, 1);
        assert_int_equal(requests[0].seen[mode == TEST_SECURE].error.status, TRF_ERROR_RANGE);
        run_requests(mode, NULL, model, requests + 1, 1);
        assert_tokens(mode, &requests[1], IDS(1, 2), 2);
    }
}

/* ---- Sampling ---- */

/* With a top k alone, the temperature is 1. */
static void tokens_are_drawn_with_the_models_probabilities(void **state) {
    (void)state;
    check_sampling(TEST_PLAIN, 0.7, 0, 600);
    check_sampling(TEST_PLAIN, 0, 4, 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_padding_and_number_of_tokens_give_the_same_text),
        cmocka_unit_test(a_text_may_use_the_models_last_position),
        cmocka_unit_test(a_merged_export_takes_its_branch_with_a_cache),
        cmocka_unit_test(later_jobs_send_no_weights_and_show_nothing_of_their_texts),
        cmocka_unit_test(a_job_starts_with_an_empty_cache),
        cmocka_unit_test(the_others_learn_only_the_padded_length),
        cmocka_unit_test(any_party_may_have_the_prompt_and_any_may_get_the_tokens),
        cmocka_unit_test(a_refused_prompt_leaves_the_parties_in_step),
        cmocka_unit_test(a_text_ends_with_its_first_stop_token),
        cmocka_unit_test(only_the_recipient_learns_of_an_overflow),
        cmocka_unit_test(plaintext_mode_stops_at_an_overflow),
        cmocka_unit_test(a_value_that_is_too_large_for_the_cache_is_an_overflow),
        cmocka_unit_test(tokens_are_drawn_with_the_models_probabilities),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

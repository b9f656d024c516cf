/* Real exports give onnxruntime's tokens. These tests run again on other devices. */
#include "requests.h"

static void check_text(test_mode mode, const trf_options *options, const char *name) {
    const text reference = reference_text(name, 5);
    request r = request_for(&reference);
    run_requests(mode, options, decoder_path(name), &r, 1);
    assert_tokens(mode, &r, reference.tokens, NEW_TOKENS);
}

/* A prompt of 32 tokens has no padding, and one of 33 has nearly as much as text. */
static void every_text_comes_out_in_plaintext(void **state) {
    (void)state;
    static const char *const names[] = {"llama", "mistral", "gpt2"};
    static const int64_t lengths[] = {1, 5, 11, 32, 33};
    for (int model = 0; model < 3; model++)
        for (int i = 0; i < 5; i++) {
            const text reference = reference_text(names[model], lengths[i]);
            request r = request_for(&reference);
            r.options.prompt_length = 0;
            run_requests(TEST_PLAIN, NULL, decoder_path(names[model]), &r, 1);
            assert_tokens(TEST_PLAIN, &r, reference.tokens, NEW_TOKENS);
        }
}

static void grouped_query_attention_works_on_shares(void **state) {
    (void)state;
    check_text(TEST_SECURE, NULL, "llama");
}

static void learned_positions_work_with_exact_rounding(void **state) {
    (void)state;
    check_text(TEST_SECURE, TRF_OPTIONS(.rounding = TRF_ROUNDING_EXACT), "gpt2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_text_comes_out_in_plaintext),
        cmocka_unit_test(grouped_query_attention_works_on_shares),
        cmocka_unit_test(learned_positions_work_with_exact_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

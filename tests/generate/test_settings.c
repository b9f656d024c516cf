/* The longer generations on shares: other owners, sharings, formats, sampling and broken links. */
#include "files.h"
#include "job/links.h"
#include "sampling.h"

#define JOB "generate m.onnx --max-tokens 8 --prompt-length 6 "

static void every_export_gives_its_texts_with_the_usual_padding(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int64_t length, padded;
    } cases[] = {{"llama", 1, 32}, {"mistral", 32, 32}, {"gpt2", 33, 64}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const text reference = put_reference(cases[i].name, cases[i].length);
        succeeds("trefoil generate m.onnx --prompt p.npy --output t.npy --max-tokens 8 "
                 "--report r.json");
        check_tokens("t.npy", reference.tokens, NEW_TOKENS);
        assert_int_equal(reported("r.json", "prompt_length"), cases[i].padded);
    }
}

static void one_or_two_tokens_are_the_first_ones(void **state) {
    (void)state;
    const text reference = put_reference("gpt2", 5);
    for (int count = 1; count <= 2; count++) {
        succeeds("trefoil " JOB "--prompt p.npy --output t.npy --max-tokens %d", count);
        check_tokens("t.npy", reference.tokens, count);
    }
}

static void the_model_and_the_prompt_may_be_anyones(void **state) {
    (void)state;
    const text reference = put_reference("mistral", 5);
    static const char *const owners[][3] = {{"0", "0", "0"},      {"1", "0", "2"},
                                            {"2", "2", "public"}, {"0", "public", "2"},
                                            {"public", "2", "1"}, {"public", "public", "0"}};
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        succeeds("trefoil generate m.onnx@%s --prompt p.npy@%s --output %zu.npy@%s --max-tokens 8 "
                 "--prompt-length 6 --mode sim",
                 owners[i][0], owners[i][1], i, owners[i][2]);
        check_tokens(text_of("%zu.npy", i), reference.tokens, NEW_TOKENS);
    }
}

static void the_others_need_only_a_stripped_model(void **state) {
    (void)state;
    const text reference = put_reference("gpt2", 5);
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil strip m.onnx stripped.onnx");
    run_three("generate --prompt p.npy --output t.npy --max-tokens 8 --prompt-length 6", "m.onnx",
              "stripped.onnx");
    check_tokens("t.npy", reference.tokens, NEW_TOKENS);
}

static void weights_prompt_and_tokens_may_be_sharings(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    static const char *const names[] = {"gpt2", "llama"}, *const shapes[] = {"5", "1,5"};
    for (int i = 0; i < 2; i++) {
        const text reference = put_reference(names[i], 5);
        put_ids("p.npy", shapes[i], reference.prompt, 5);
        succeeds("trefoil share m.onnx m%d.shares --cluster keys/cluster.ini", i);
        succeeds("trefoil share p.npy p%d.shares --kind integer --cluster keys/cluster.ini", i);
        const process *run = succeeds("trefoil generate m%d.shares --prompt p%d.shares --output "
                                      "t.shares --max-tokens 8 --keys keys --stream",
                                      i, i);
        assert_string_equal(run->out, "");
        succeeds(REVEAL "t.shares t.npy");
        check_tokens("t.npy", reference.tokens, NEW_TOKENS);
    }
}

/* Nobody can look at a shared prompt, or at shared tokens before they are revealed. */
static void a_fault_stays_with_a_sharing(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    put_counter(NULL, NULL);
    const char *command = "trefoil generate model.onnx --keys keys --max-tokens 4";
    for (int unknown = 0; unknown < 2; unknown++) {
        put_text("p.csv", text_of("%d\n", unknown ? COUNTER_TOKENS : OVERFLOWING - 1));
        succeeds("trefoil share p.csv p.shares --kind integer --cluster keys/cluster.ini");
        succeeds("%s --prompt p.shares --output t.shares", command);
        fails(2, "range", REVEAL "t.shares out/t.npy");
        fails(2, "range", "%s --prompt t.shares --output out/t.npy", command);
    }
    assert_int_equal(count_files("out"), 0);
}

/* The sample is another text than the one that is continued. */
static void calibrated_formats_give_the_text_for_fewer_bytes(void **state) {
    (void)state;
    put_reference("llama", 33);
    assert_contains(succeeds("trefoil check m.onnx --prompt p.npy")->out,
                    "agree with floating point");
    succeeds("trefoil calibrate m.onnx --prompt p.npy --save formats.json");
    const text reference = put_reference("llama", 5);
    succeeds("trefoil " JOB "--prompt p.npy --output t.npy --formats formats.json --report r.json");
    check_tokens("t.npy", reference.tokens, NEW_TOKENS);
    succeeds("trefoil cost " JOB "--formats formats.json --report with.json");
    succeeds("trefoil cost " JOB "--report without.json");
    assert_int_equal(reported("with.json", "bytes"), reported("r.json", "bytes"));
    assert_true(reported("with.json", "bytes") < reported("without.json", "bytes"));
}

static void check_names_the_node_that_a_text_overflows(void **state) {
    (void)state;
    put_counter("Gather successors input_ids", "Mul square square");
    put_text("p.csv", text_of("1,%d\n", OVERFLOWING));
    ends(start("trefoil check model.onnx --prompt p.csv"), 2, "square");
}

static void tokens_are_drawn_on_shares_with_the_models_probabilities(void **state) {
    (void)state;
    check_sampling(TEST_SECURE, 0.7, 0, 500);
    check_sampling(TEST_SECURE, 0, 4, 500);
}

/* The places are in the setup, in the prompt's pass, in steps, and in the delivery. */
static void after_a_reset_each_token_is_still_told_once(void **state) {
    (void)state;
    const text reference = put_reference("gpt2", 5);
    const char *command =
        text_of(JOB "--prompt p.npy --output t.npy@2 --stream --stop %d", (int)reference.tokens[6]);
    size_t unbroken = 0, bytes = 0;
    static const double places[] = {0, 0.005, 0.15, 0.4, 0.55, 0.7, 0.9, 0.9999};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        links[0]->reset_at = (size_t)(places[i] * (double)unbroken);
        start_three(command);
        all_end(0, NULL);
        check_tokens("t.npy", reference.tokens, 7);
        assert_string_equal(parties[2]->out, lines_of(reference.tokens, 7));
        if (i == 0) {
            unbroken = links[0]->passed[BULK_PORT];
            bytes = (size_t)reported("report0.json", "bytes");
        }
        assert_int_equal(links[0]->reset_at, 0);
        assert_int_equal(reported("report1.json", "bytes"), bytes);
        if (places[i] < 0.99) /* at the very end, a party may be done */
            assert_int_equal(reported("report1.json", "reconnections"), i > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(every_export_gives_its_texts_with_the_usual_padding),
        command_test(one_or_two_tokens_are_the_first_ones),
        command_test(the_model_and_the_prompt_may_be_anyones),
        command_test(the_others_need_only_a_stripped_model),
        command_test(weights_prompt_and_tokens_may_be_sharings),
        command_test(a_fault_stays_with_a_sharing),
        command_test(calibrated_formats_give_the_text_for_fewer_bytes),
        command_test(check_names_the_node_that_a_text_overflows),
        cmocka_unit_test(tokens_are_drawn_on_shares_with_the_models_probabilities),
        proxied_test(after_a_reset_each_token_is_still_told_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

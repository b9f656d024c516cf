/* trefoil generate, and the other commands on a generation, as a user runs them. */
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "onnx/sketch.h"

#define COUNT "generate model.onnx --prompt p.csv --output out/t.csv "
#define PLAIN "trefoil " COUNT "--mode plain "

/* ---- Results ---- */

static void three_processes_give_the_text_for_the_bytes_that_cost_says(void **state) {
    (void)state;
    const text reference = put_reference("mistral", 11);
    const char *job = "generate m.onnx --prompt p.npy@2 --prompt-length 12 --max-tokens 8 "
                      "--output out/t.npy@1 --output out/u.npy@2";
    const process *run = succeeds("trefoil %s --stream --report run.json", job);
    check_tokens("out/t.npy", reference.tokens, NEW_TOKENS);
    check_tokens("out/u.npy", reference.tokens, NEW_TOKENS);
    assert_string_equal(run->out, lines_of(reference.tokens, NEW_TOKENS));
    assert_contains(run->err, "Made 8 tokens");
    succeeds("trefoil cost %s --report cost.json", job);
    assert_int_equal(reported("cost.json", "bytes"), reported("run.json", "bytes"));
    assert_int_equal(reported("cost.json", "rounds"), reported("run.json", "rounds"));
}

static void a_prompt_is_a_vector_a_row_or_a_column(void **state) {
    (void)state;
    const text reference = put_reference("gpt2", 5);
    const char *column = lines_of(reference.prompt, 5);
    char *row = text_of("%s", column);
    for (char *end = row; (end = strchr(end, '\n')) && end[1];)
        *end = ',';
    put_text("row.csv", row);
    put_text("column.csv", column);
    put_text("named.csv", text_of("\"tokens\"\n%s", column));
    put_ids("row.npy", "1,5", reference.prompt, 5);
    put_ids("column.npy", "5,1", reference.prompt, 5);
    static const char *const files[] = {"row.csv", "column.csv", "named.csv", "row.npy",
                                        "column.npy"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        succeeds("trefoil generate m.onnx --prompt %s --output %zu.npy --max-tokens 8 --mode plain",
                 files[i], i);
        check_tokens(text_of("%zu.npy", i), reference.tokens, NEW_TOKENS);
    }
}

static void a_temperature_of_zero_is_greedy_with_any_top_k(void **state) {
    (void)state;
    const text reference = put_reference("gpt2", 5);
    succeeds("trefoil generate m.onnx --prompt p.npy --output t.npy --max-tokens 8 --mode plain "
             "--temperature 0 --top-k 20 --seed 1");
    check_tokens("t.npy", reference.tokens, NEW_TOKENS);
}

/* ---- Three hosts ---- */

static process *hosts[3];

/* Party 1 has the prompt, and party 2 gets the tokens. */
static void start_hosts(const char *prompt, const char *options, const char *more_at_party_0) {
    put_counter(NULL, NULL);
    put_text("p.csv", prompt);
    for (int p = 0; p < 3; p++)
        hosts[p] =
            start_party(p,
                        "trefoil generate model.onnx --prompt %s --output out/%d.csv@2 "
                        "--stream --max-tokens 5 %s %s",
                        p == 1 ? "p.csv" : "unseen.csv", p, options, p ? "" : more_at_party_0);
}

static void only_the_recipient_has_tokens_and_all_know_where_they_stop(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    start_hosts("7,2\n", "--stop 9,5", "");
    for (int p = 0; p < 3; p++)
        assert_string_equal(ends(hosts[p], 0, "Made 3 tokens")->out, p == 2 ? "3\n4\n5\n" : "");
    assert_string_equal(get_file("out/2.csv", NULL), "\"tokens\"\n3\n4\n5\n");
    assert_int_equal(count_files("out"), 1);
}

/* The token 12 overflows, and 14 would be the end. */
static void an_overflow_fails_at_the_recipient_alone(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    start_hosts("10\n", "--stop 14", "");
    assert_string_equal(ends(hosts[2], 2, "a value left its range")->out, "11\n12\n");
    for (int p = 0; p < 2; p++)
        assert_string_equal(ends(hosts[p], 0, "Made 5 tokens")->out, "");
    assert_int_equal(count_files("out"), 0);
}

static void a_stream_that_cannot_be_written_fails_only_after_the_job(void **state) {
    (void)state;
    put_counter(NULL, NULL);
    put_text("p.csv", "1\n");
    fails(1, "cannot write to standard output",
          "trefoil " COUNT "--max-tokens 3 --stream >/dev/full");
    assert_string_equal(get_file("out/t.csv", NULL), "\"tokens\"\n2\n3\n4\n");
    /* The shell holds the pipe's only reader just until it has opened the writer. */
    succeeds("mkfifo pipe");
    fails(1, "cannot write to standard output",
          "trefoil " COUNT "--max-tokens 2 --stream 3<>pipe >pipe 3<&-");
    assert_string_equal(get_file("out/t.csv", NULL), "\"tokens\"\n2\n3\n");
}

static void parties_with_different_options_do_not_start(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    static const char *const others[][2] = {{"--prompt-length 32", "--prompt-length"},
                                            {"--temperature 2", "--temperature"},
                                            {"--top-k 1", "--top-k"},
                                            {"--stop 3", "--stop"},
                                            {"--max-tokens 4", "--max-tokens"},
                                            {"--output out/mine.csv@0", "recipients"}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        start_hosts("1\n", "", others[i][0]);
        for (int p = 0; p < 3; p++)
            assert_string_equal(ends(hosts[p], 3, others[i][1])->out, "");
    }
    assert_int_equal(count_files("out"), 0);
}

/* ---- Refusals ---- */

static void a_bad_prompt_is_refused_without_its_tokens(void **state) {
    (void)state;
    put_reference("gpt2", 5);
    static const char *const cases[][3] = {
        {"1,2,777\n", "", "token 2 is not among the model's 24"},
        {"1,24\n", "", "token 1 is not among the model's 24"},
        {"1,-777\n", "", "token 1 is negative"},
        {"1,0.777\n", "", "not a whole number"},
        {"1,1\n1,1\n", "", "one vector of token ids"},
        {"", "", "has no rows"},
        {"1,2,3\n", "--prompt-length 2", "more tokens than the --prompt-length of 2"},
        {"1,2\n", "--max-tokens 48", "the prompt and --max-tokens are too long for the model"},
        {"1\n", "--max-tokens 8193", "from 1 to 8192"},
        {"1\n", "--prompt-length 8193", "from 1 to 8192"},
        {"1\n", "--stop 24", "tokens are 0 to 23"},
        {"1\n", "--stop 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16", "up to 16 tokens"},
        {"1\n", "--temperature -1", "--temperature"},
        {"1\n", "--prompt p.csv", "one prompt"},
        {"1\n", "--output logits=out/l.npy", "no output 'logits'"},
        {"1\n", "--stream --report -", "both have standard output"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_text("p.csv", cases[i][0]);
        const process *run = fails(2, cases[i][2],
                                   "trefoil generate m.onnx --prompt p.csv --output out/t.npy "
                                   "--mode plain --max-tokens 2 %s",
                                   cases[i][1]);
        assert_null(strstr(run->err, "777"));
    }
    assert_int_equal(count_files("out"), 0);
}

static void a_prompt_has_one_token_or_more_and_fits_the_model(void **state) {
    (void)state;
    put_reference("gpt2", 5);
    static const double zeros[8193];
    static const char *const cases[][2] = {{"0", "must have 1 to 8192 tokens"},
                                           {"1,0", "must have 1 to 8192 tokens"},
                                           {"8193", "must have 1 to 8192 tokens"},
                                           {"49", "the prompt is too long for the model"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_npy("p.npy", cases[i][0], zeros);
        fails(2, cases[i][1],
              "trefoil generate m.onnx --prompt p.npy --output t.npy --max-tokens 1 --mode plain");
    }
    fails(2, "give --max-tokens", "trefoil generate m.onnx --prompt p.npy --output t.npy");
    fails(2, "give --prompt", "trefoil generate m.onnx --output t.npy --max-tokens 1");
    fails(2, "give --output", "trefoil generate m.onnx --prompt p.npy --max-tokens 1");
}

static void a_negative_token_in_a_sharing_gives_no_text(void **state) {
    (void)state;
    put_counter(NULL, NULL);
    succeeds("trefoil keygen --local keys");
    for (int64_t token = -1; token <= 0; token++) {
        put_ids("p.npy", "2", (int64_t[]){3, token}, 2);
        succeeds("trefoil share p.npy p.shares --kind integer --cluster keys/cluster.ini");
        ends(start("trefoil generate model.onnx --prompt p.shares --output out/t.npy "
                   "--max-tokens 1 --keys keys"),
             token < 0 ? 2 : 0, token < 0 ? "is not a result" : NULL);
        assert_int_equal(count_files("out"), token == 0);
    }
}

static void a_vocabulary_must_fit_the_range_of_integers(void **state) {
    (void)state;
    put_text("p.csv", "1\n");
    put_counter("logits = Gather successors input_ids", "init wide f32 16,4098 = 0.5\n"
                                                        "logits = Gather wide input_ids");
    fails(2, "use a lower --precision", PLAIN "--max-tokens 1 --precision 24");
    succeeds(PLAIN "--max-tokens 1 --precision 23");
}

static void a_model_that_is_no_decoder_is_refused_with_a_remedy(void **state) {
    (void)state;
    put_text("p.csv", "1\n");
    static const char *const cases[][3] = {
        {"input_ids", "ids", "no input 'input_ids'"},
        {"logits", "scores", "no output 'logits'"},
        {"attention_mask", "mask", "no input 'attention_mask'"},
        {"position_ids", "places", "no input 'position_ids'"},
        {"present.0", "next.0", "no output 'present.0.key'"},
        {"b,past,1", "b,7,1", "leave just its batch and its length open"},
        {"b,past,1", "b,past,width", "leave just its batch and its length open"},
        {"Concat past_key_values.0.key square axis=1", "Identity square", "positions appended"},
        {"Gather successors input_ids", "Identity input_ids", "a row for each token"},
        {"output logits", "output logits\ninput encoder f32 b,4", "Use infer"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_counter(cases[i][0], cases[i][1]);
        fails(2, cases[i][2], PLAIN "--max-tokens 2");
    }
    sketch("input input_ids i64 b,n\n input attention_mask i64 b,n\n input position_ids i64 b,n\n"
           "init table f32 4,4 = 0.5\n logits = Gather table input_ids\n output logits");
    fails(2, "--task text-generation-with-past", PLAIN "--max-tokens 2");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(three_processes_give_the_text_for_the_bytes_that_cost_says),
        command_test(a_prompt_is_a_vector_a_row_or_a_column),
        command_test(a_temperature_of_zero_is_greedy_with_any_top_k),
        command_test(only_the_recipient_has_tokens_and_all_know_where_they_stop),
        command_test(an_overflow_fails_at_the_recipient_alone),
        command_test(a_stream_that_cannot_be_written_fails_only_after_the_job),
        command_test(parties_with_different_options_do_not_start),
        command_test(a_bad_prompt_is_refused_without_its_tokens),
        command_test(a_prompt_has_one_token_or_more_and_fits_the_model),
        command_test(a_negative_token_in_a_sharing_gives_no_text),
        command_test(a_vocabulary_must_fit_the_range_of_integers),
        command_test(a_model_that_is_no_decoder_is_refused_with_a_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

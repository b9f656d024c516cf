/* A step sends something for each score of its attention, but nothing for each cached number. */
#include <string.h>

#include "files.h"
#include "onnx/sketch.h"

enum { SHORT = 64, LONG = 128, WORD_BYTES = 8 };

/* What the steps' layers with `name` in theirs send, with so many positions in the cache. */
static double step_bytes(const char *model, const char *name, int positions) {
    const process *cost = succeeds(
        "trefoil cost generate %s --prompt-length 1 --max-tokens %d --report -", model, positions);
    json_t *report = json_loads(cost->out, 0, NULL), *layer;
    double bytes = 0;
    for (size_t i = 0; (layer = json_array_get(json_object_get(report, "layers"), i)); i++)
        if (strstr(json_string_value(json_object_get(layer, "name")), name))
            bytes += json_number_value(json_object_get(layer, "bytes"));
    json_decref(report);
    assert_true(bytes > 0);
    return bytes / positions;
}

static double bytes_for_a_position(const char *model, const char *name) {
    return (step_bytes(model, name, LONG) - step_bytes(model, name, SHORT)) / (LONG - SHORT);
}

/* One head, scaled as PyTorch's exporter has it where a head's width comes from a shape. */
static const char *put_attention(int width) {
    return sketch(text_of("input input_ids i64 b,n\n"
                          "input attention_mask i64 b,all\n"
                          "input position_ids i64 b,n\n"
                          "input past_key_values.0.key f32 b,past,%1$d\n"
                          "input past_key_values.0.value f32 b,past,%1$d\n"
                          "init table f32 4,%1$d = 0.5\n"
                          "init head f32 %1$d,4 = 0.5\n"
                          "init scale f32 1 = 0.3\n"
                          "x = Gather table input_ids\n"
                          "present.0.key = Concat past_key_values.0.key x axis=1\n"
                          "present.0.value = Concat past_key_values.0.value x axis=1\n"
                          "keys = Transpose present.0.key perm=0,2,1\n"
                          "root = Sqrt scale\n"
                          "q = Mul x root\n"
                          "k = Mul keys root\n"
                          "scores = MatMul q k\n"
                          "shares = Softmax scores\n"
                          "mixed = MatMul shares present.0.value\n"
                          "logits = MatMul mixed head\n"
                          "output logits\n output present.0.key\n output present.0.value",
                          width));
}

static void a_wider_cache_costs_no_more_for_each_position(void **state) {
    (void)state;
    double narrow = bytes_for_a_position(put_attention(4), "");
    double wide = bytes_for_a_position(put_attention(1024), "");
    assert_true(narrow > WORD_BYTES);
    assert_true(wide - narrow < 1024); /* a byte for each key's number, and none for the values' */
}

/* A position has 16 numbers of keys. To reshare one takes three words, and to truncate it more. */
static void a_real_exports_keys_are_used_as_they_are(void **state) {
    (void)state;
    put_reference("gpt2", 1);
    assert_true(bytes_for_a_position("m.onnx", "attn/M") < 16 * 3 * WORD_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_wider_cache_costs_no_more_for_each_position),
        command_test(a_real_exports_keys_are_used_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

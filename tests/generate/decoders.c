#include "decoders.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "onnx/sketch.h"

static const char *path_of(const char *name, const char *ending) {
    static char path[PATH_MAX];
    const char *folder = access("decoders", F_OK) ? SOURCE_DIR "/tests/onnx/decoders" : "decoders";
    (void)snprintf(path, sizeof path, "%s/%s.%s", folder, name, ending);
    return path;
}

const char *decoder_path(const char *name) {
    return path_of(name, "onnx");
}

static json_t *load_reference(const char *name) {
    json_t *reference = json_load_file(path_of(name, "json"), 0, NULL);
    assert_non_null(reference);
    return reference;
}

static void copy_ids(const json_t *list, int64_t *ids, int64_t count) {
    assert_int_equal(json_array_size(list), count);
    for (int64_t i = 0; i < count; i++)
        ids[i] = json_integer_value(json_array_get(list, (size_t)i));
}

text reference_text(const char *name, int64_t length) {
    json_t *reference = load_reference(name);
    const json_t *texts = json_object_get(reference, "texts"), *found;
    for (size_t i = 0; (found = json_array_get(texts, i)); i++)
        if (json_array_size(json_object_get(found, "prompt")) == (size_t)length)
            break;
    text result = {.length = length};
    copy_ids(json_object_get(found, "prompt"), result.prompt, length);
    copy_ids(json_object_get(found, "tokens"), result.tokens, NEW_TOKENS);
    json_decref(reference);
    return result;
}

void reference_probabilities(const char *name, int first, double probabilities[VOCABULARY]) {
    json_t *reference = load_reference(name);
    const json_t *sampling = json_object_get(reference, "sampling");
    const json_t *row = first < 0
                            ? json_object_get(sampling, "first")
                            : json_array_get(json_object_get(sampling, "second"), (size_t)first);
    assert_int_equal(json_array_size(row), VOCABULARY);
    for (size_t i = 0; i < VOCABULARY; i++)
        probabilities[i] = json_number_value(json_array_get(row, i));
    json_decref(reference);
}

static const char counter_nodes[] = "input input_ids i64 b,n\n"
                                    "input attention_mask i64 b,all\n"
                                    "input position_ids i64 b,n\n"
                                    "input past_key_values.0.key f32 b,past,1\n"
                                    "logits = Gather successors input_ids\n"
                                    "size = Gather sizes input_ids\n"
                                    "square = Mul size size\n"
                                    "present.0.key = Concat past_key_values.0.key square axis=1\n"
                                    "output logits\n"
                                    "output present.0.key\n";

const char *put_counter(const char *from, const char *to) {
    char description[2048];
    FILE *stream = fmemopen(description, sizeof description, "w");
    assert_non_null(stream);
    (void)fprintf(stream, "init successors f32 %d,%d =", COUNTER_TOKENS, COUNTER_TOKENS);
    for (int token = 0; token < COUNTER_TOKENS; token++)
        for (int next = 0; next < COUNTER_TOKENS; next++)
            (void)fprintf(stream, " %d", next == (token + 1) % COUNTER_TOKENS);
    (void)fprintf(stream, "\ninit sizes f32 %d,1 =", COUNTER_TOKENS);
    for (int token = 0; token < COUNTER_TOKENS; token++)
        (void)fprintf(stream, " %d", token == OVERFLOWING ? 10000000 : token);
    (void)fputc('\n', stream);
    const char *rest = counter_nodes;
    for (const char *found; from && (found = strstr(rest, from)); rest = found + strlen(from))
        (void)fprintf(stream, "%.*s%s", (int)(found - rest), rest, to);
    (void)fputs(rest, stream);
    assert_int_equal(fclose(stream), 0);
    return sketch(description);
}

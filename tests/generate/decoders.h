/* Tiny language models, and the tokens that they should give. */
#ifndef TESTS_GENERATE_DECODERS_H
#define TESTS_GENERATE_DECODERS_H

#include <jansson.h>

#include "support/testing.h"

/* ---- The exports "llama", "mistral" and "gpt2", from tests/onnx/make_decoders.py ---- */

enum { VOCABULARY = 24, NEW_TOKENS = 8, LONGEST_PROMPT = 33, GPT2_POSITIONS = 48 };

/* It lasts until the next call. A folder ./decoders, as the GPU check has, comes first. */
const char *decoder_path(const char *name);

typedef struct text {
    int64_t length, prompt[LONGEST_PROMPT];
    int64_t tokens[NEW_TOKENS]; /* onnxruntime's most likely ones */
} text;

/* There is one with a prompt of 1, 5, 11, 32 and 33 tokens. */
text reference_text(const char *name, int64_t length);

/* onnxruntime's probabilities after the prompt of 5 tokens: of the first token if `first` is
 * negative, and otherwise of the one after that first. */
void reference_probabilities(const char *name, int first, double probabilities[VOCABULARY]);

/* ---- A decoder that counts, and takes no time to compile ---- */

/* Each token is the one before plus 1, modulo COUNTER_TOKENS. The pass that reads the token
 * OVERFLOWING overflows in what it caches, and no other pass does. */
enum { COUNTER_TOKENS = 16, OVERFLOWING = 12 };

/* Writes "model.onnx" and returns that name. Unless `from` is NULL, those words of the model's
 * sketch are replaced wherever they stand. */
const char *put_counter(const char *from, const char *to);

#endif

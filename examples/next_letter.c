/* A model with embeddings learns to predict the next letter of party 1's text. The letters are
 * secret indices, so no other party sees even which rows of the table are used. The text is
 * Creative Commons' CC0 dedication, as Debian ships it.
 *
 *     [scripts/run-local] build/examples/next_letter [STEPS] */
#include <ctype.h>

#include "example.h"

enum { SYMBOLS = 27, CONTEXT = 3, BATCH = 64, HELD_OUT = 512, MAX_LENGTH = 1 << 14, AUTHOR = 1 };

/* Letters are 1 to 26, and each run of anything else is one 0. */
static size_t read_text(uint8_t *text) {
    FILE *file = fopen("/usr/share/common-licenses/CC0-1.0", "r");
    size_t length = 0;
    for (int c; file && length < MAX_LENGTH && (c = fgetc(file)) != EOF;)
        if (isalpha(c) || (length && text[length - 1]))
            text[length++] = isalpha(c) ? (uint8_t)(tolower(c) - 'a' + 1) : 0;
    if (!file || fclose(file) != 0 || length < 2 * (size_t)HELD_OUT)
        stop("Cannot read /usr/share/common-licenses/CC0-1.0.");
    return length;
}

static trf_graph *model(int64_t batch, bool training) {
    trf_graph *g = trf_graph_new();
    trf_parties owner = TRF_PARTY(AUTHOR);
    trf_tensor *seen = trf_input_kind(g, "seen", TRF_SHAPE(batch, CONTEXT), owner, TRF_INTEGER);
    trf_tensor *next = trf_input_kind(g, "next", TRF_SHAPE(batch), owner, TRF_INTEGER);
    trf_tensor *x = trf_embedding(seen, "letters", SYMBOLS, 12, TRF_NO_PADDING, NULL);
    trf_tensor *logits = trf_dense(trf_relu(trf_dense(x, "hidden", 64)), "out", SYMBOLS);
    trf_tensor *loss = trf_cross_entropy(logits, next);
    if (training) {
        trf_optimize(g, loss, TRF_OPTIMIZER_OPTIONS(.rate = 0.2, .momentum = 0.8));
    } else {
        trf_output(loss, "held-out loss", owner);
        trf_output(trf_accuracy(logits, next), "held-out accuracy", owner);
    }
    return g;
}

/* Feeds `count` of the text's windows, a large prime number of letters apart. */
static void feed(trf_party *party, trf_plan *plan, const uint8_t *text, size_t length, size_t first,
                 size_t count) {
    uint8_t seen[HELD_OUT][CONTEXT], next[HELD_OUT];
    for (size_t i = 0; i < count; i++) {
        const uint8_t *window = text + (first + i) * 20011 % (length - CONTEXT);
        for (int k = 0; k < CONTEXT; k++)
            seen[i][k] = window[k];
        next[i] = window[CONTEXT];
    }
    check(party, trf_feed(plan, "seen", TRF_U8, seen, count * CONTEXT));
    check(party, trf_feed(plan, "next", TRF_U8, next, count));
}

static trf_status play(trf_party *party, void *steps) {
    uint8_t text[MAX_LENGTH];
    size_t length = trf_party_is(party, TRF_PARTY(AUTHOR)) ? read_text(text) : 0;
    size_t held_out = HELD_OUT + CONTEXT;
    trf_plan *step = compile(party, model(BATCH, true));
    trf_plan *test = compile(party, model(HELD_OUT, false));
    for (long i = 0; i < *(long *)steps; i++) {
        if (length)
            feed(party, step, text, length - held_out, (size_t)i * BATCH, BATCH);
        check(party, trf_run(step));
    }
    if (length)
        feed(party, test, text + length - held_out, held_out, 0, HELD_OUT);
    check(party, trf_run(test));
    check(party, trf_party_finish(party));
    show(party, test, AUTHOR, "held-out loss");
    show(party, test, AUTHOR, "held-out accuracy");
    trf_plan_free(step);
    trf_plan_free(test);
    return TRF_OK;
}

int main(int argc, char **argv) {
    return run_example(play, "steps", 400, argc, argv);
}

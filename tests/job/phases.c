#include "phases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "train/job.h"

#define TRAIN                                                                                      \
    "train m.onnx --input x.npy --labels ids.npy --freeze b --losses out/losses.npy "              \
    "--save out/new.onnx@2 --save out/new.shares "

enum { HANDSHAKE_BYTES = 250 };

/* `check` is called after each job. */
static void reset_in_each(unsigned wanted, uint64_t seed, const char *command,
                          void (*check)(bool first)) {
    start_three(command);
    all_end(0, NULL);
    check(true);
    static const char *const keys[] = {"bytes", "rounds", "setup_bytes", "setup_rounds"};
    double unbroken[4];
    for (int k = 0; k < 4; k++)
        unbroken[k] = reported("report0.json", keys[k]);
    assert_int_equal(reported("report0.json", "reconnections"), 0);
    size_t totals[3];
    for (int p = 0; p < 3; p++)
        totals[p] = links[p]->passed[BULK_PORT];

    for (int trial = 0; trial < 8; trial++) {
        size_t link = test_word(&seed) % 3, total = totals[link], draw = test_word(&seed);
        if (!(wanted >> trial & 1))
            continue;
        const size_t places[] = {HANDSHAKE_BYTES + draw % 1500,
                                 1500 + draw % 2000,
                                 total / 4 + draw % (total / 4),
                                 total / 2 + draw % (total / 4),
                                 total - draw % 3000,
                                 total - draw % 1000,
                                 total - draw % 400,
                                 total};
        links[link]->reset_at = places[trial];
        start_three(command);
        all_end(0, NULL);
        /* Timing decides how many frames the dealer makes, so its very last bytes may not come. */
        assert_true(!links[link]->reset_at || (link != 0 && trial > 4));
        links[link]->reset_at = 0;
        check(false);
        for (int k = 0; k < 4; k++)
            assert_int_equal(reported(text_of("report%d.json", trial % 3), keys[k]), unbroken[k]);
        if ((IN_SECOND_QUARTER | IN_THIRD_QUARTER) >> trial & 1) {
            assert_int_equal(reported("report1.json", "reconnections"), 1);
            assert_contains(parties[1]->err, "was reset. Reconnecting.");
        }
    }
}

/* The first call keeps the file, and later ones compare it with that. */
static void check_same(const char *path, bool first) {
    const char *kept = text_of("%s.unbroken", path);
    if (first) {
        assert_int_equal(rename(path, kept), 0);
        return;
    }
    size_t bytes, kept_bytes;
    const char *data = get_file(path, &bytes), *kept_data = get_file(kept, &kept_bytes);
    assert_int_equal(bytes, kept_bytes);
    assert_memory_equal(data, kept_data, bytes);
    assert_int_equal(unlink(path), 0);
}

static void check_exact_output(bool first) {
    check_result("out/y.npy", INFER_ROWS);
    check_same("out/y.npy", first);
}

void reset_exact_inference(unsigned places, uint64_t seed) {
    put_job(INFER_ROWS);
    reset_in_each(places, seed, INFER "--rounding exact --output out/y.npy", check_exact_output);
}

/* With random rounding, two runs of a batch differ in their last bits, and in all of their shares.
 */
static void check_outputs_of_one_run(bool first) {
    (void)first;
    succeeds(REVEAL "out/y.shares out/joined.npy");
    check_result("out/joined.npy", INFER_ROWS);
    check_result("out/zero.npy", INFER_ROWS);
    const char *shape = text_of("%d,%d", INFER_ROWS, CLASSES);
    assert_memory_equal(get_npy("out/zero.npy", shape), get_npy("out/two.npy", shape),
                        sizeof(double[INFER_ROWS][CLASSES]));
}

void reset_inference_for_several(unsigned places, uint64_t seed) {
    put_job(INFER_ROWS);
    reset_in_each(places, seed,
                  INFER "--output out/y.shares --output out/zero.npy@0 --output out/two.npy@2",
                  check_outputs_of_one_run);
}

static const recipe adam = {CROSS_ENTROPY, .adam = true, .rate = 0.01,
                            .epochs = 3,   .batch = 8,   .seed = 5};

/* Each epoch has one line of progress, which has its loss and then perhaps the time left. */
static const char *losses_shown(const char *text) {
    const char *shown = "";
    for (; (text = strstr(text, ", loss ")); text++)
        shown = text_of("%s %g", shown, strtod(text + strlen(", loss "), NULL));
    return shown;
}

static void check_exact_training(bool first) {
    static const char *shown;
    shown = first ? losses_shown(parties[1]->err) : shown;
    assert_int_equal(count_of(shown, " "), adam.epochs);
    assert_string_equal(losses_shown(parties[1]->err), shown);
    succeeds(REVEAL "out/new.shares out/joined.onnx");
    check_same("out/joined.onnx", first);
    check_same("out/new.onnx", first);
    check_same("out/losses.npy", first);
    for (int p = 0; p < 3; p++)
        assert_int_equal(newest_checkpoint("saved", p), 9);
    assert_int_equal(count_files("saved"), 6);
    succeeds("rm -r saved");
}

void reset_exact_training(unsigned places, uint64_t seed) {
    put_training_job();
    reset_in_each(places, seed,
                  text_of(TRAIN "%s --rounding exact --checkpoint saved --checkpoint-every 4",
                          options_of(adam)),
                  check_exact_training);
}

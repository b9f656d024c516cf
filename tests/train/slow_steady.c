/* Ten thousand steps between three processes: memory stays flat, and the loss never jumps. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/flow.h"
#include "train/job.h"

enum { STEPS = 10000, EARLY = 1000, STRETCH = 500, STRETCHES = 17 };

/* Memory for frames rises by a step whenever a queue is longer than ever before, above all party
 * 2's send buffers. It ends at this bound for two links, which docs/network.md derives. */
#define MOST_FRAME_KB ((long)(2 * (3 * TRF_FIRST_WINDOW + 5 * TRF_FRAME_BYTES) / 1024))

/* Such steps are rare, but a leak adds to every stretch. So the median stretch's growth, taken over
 * all of them, is held to this. */
enum { MOST_STEADY_KB = 256 };

/* Memory that no file backs, so that pages of code which are read late do not count. */
static long kilobytes(pid_t pid) {
    FILE *stream = fopen(text_of("/proc/%d/status", pid), "r");
    char line[256], number[32];
    long found = 0;
    while (stream && fgets(line, sizeof line, stream))
        if (sscanf(line, "RssAnon: %31s", number) == 1)
            found = strtol(number, NULL, 10);
    assert_true(stream && fclose(stream) == 0 && found > 0);
    return found;
}

static int ascending(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void check_growth(int party, const long sizes[STRETCHES + 1]) {
    long growth[STRETCHES];
    for (int i = 0; i < STRETCHES; i++)
        growth[i] = sizes[i + 1] - sizes[i];
    qsort(growth, STRETCHES, sizeof *growth, ascending);
    long steady = growth[STRETCHES / 2] * STRETCHES;
    print_message("party %d: %ld kB, then %ld kB; steady growth %ld kB\n", party, sizes[0],
                  sizes[STRETCHES], steady);
    assert_true(steady <= MOST_STEADY_KB);
    assert_true(sizes[STRETCHES] - sizes[0] <= MOST_FRAME_KB);
}

static void await_step(const process *job, int step) {
    while (newest_checkpoint("state", 0) < step) {
        assert_int_equal(waitpid(job->pid, NULL, WNOHANG), 0);
        usleep(20000);
    }
}

/* Each step sees all rows, so that the loss moves by the update alone. */
static void ten_thousand_steps(void **state) {
    (void)state;
    put_training_job();
    succeeds("trefoil keygen --local keys");
    recipe how = {.adam = true, .rate = 0.001, .epochs = STEPS, .batch = ROWS, .seed = 1};
    process *job = start("trefoil train m.onnx --input x.npy --labels ids.npy@2 --save new.onnx %s "
                         "--losses losses.npy --checkpoint state --keys keys --quiet",
                         options_of(how));
    long sizes[3][STRETCHES + 1];
    for (int i = 0; i <= STRETCHES; i++) {
        await_step(job, EARLY + i * STRETCH);
        for (int p = 0; p < 3; p++)
            sizes[p][i] = kilobytes(local_party(job, p));
    }
    for (int p = 0; p < 3; p++)
        check_growth(p, sizes[p]);
    await_step(job, STEPS - 100);
    ends(job, 0, NULL);

    const double *losses = get_npy("losses.npy", text_of("%d", STEPS));
    double jump = 0;
    for (int i = 1; i < STEPS; i++)
        jump = fmax(jump, fabs(losses[i] - losses[i - 1]));
    print_message("the loss goes from %g to %g, by at most %g a step\n", losses[0],
                  losses[STEPS - 1], jump);
    assert_true(jump < 0.01 && losses[STEPS - 1] < losses[0] / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(ten_thousand_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

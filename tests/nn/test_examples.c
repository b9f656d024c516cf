/* The examples learn and find, with simulated parties and as three processes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/testing.h"

#define EXAMPLE(name) "'" BUILD_DIR "/examples/" name "' "
#define LOCAL "scripts/run-local "

/* The number that a command prints after `label`. */
static double printed(const char *command, const char *label) {
    assert_int_equal(chdir(SOURCE_DIR), 0);
    FILE *pipe = popen(command, "r");
    assert_non_null(pipe);
    double value = NAN;
    for (char line[200]; fgets(line, sizeof line, pipe);)
        if (strstr(line, label))
            value = strtod(strstr(line, label) + strlen(label), NULL);
    assert_int_equal(pclose(pipe), 0);
    print_message("%s%.3f\n", label, value);
    return value;
}

/* The least-squares fit has an R squared of 0.518. */
static void regression_nears_least_squares(void **state) {
    (void)state;
    assert_true(fabs(printed(EXAMPLE("regression") "80", "R squared: ") - 0.51) < 0.01);
    assert_true(fabs(printed(LOCAL EXAMPLE("regression") "80", "R squared: ") - 0.51) < 0.01);
}

static void lenet_beats_guessing(void **state) {
    (void)state;
    if (access("/usr/share/datasets/fashion-mnist", R_OK) != 0)
        skip();
    assert_true(printed(EXAMPLE("lenet") "50", "test accuracy: ") > 0.25);
}

/* The letters' frequencies alone give a loss above 2.8. */
static void letters_are_predicted_from_their_context(void **state) {
    (void)state;
    assert_true(printed(EXAMPLE("next_letter") "80", "held-out loss: ") < 2.7);
}

/* The query's topic is 42.3, so 42, 43, 41, 44 and 40 are nearest. */
static void search_finds_the_nearest_topics(void **state) {
    (void)state;
    assert_true(printed(EXAMPLE("search") "500", "match 1: ") == 42);
    assert_true(printed(LOCAL EXAMPLE("search") "500", "match 5: ") == 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(regression_nears_least_squares),
                                       cmocka_unit_test(lenet_beats_guessing),
                                       cmocka_unit_test(letters_are_predicted_from_their_context),
                                       cmocka_unit_test(search_finds_the_nearest_topics)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

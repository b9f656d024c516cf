/* Each kind of job with a reset at each place. An argument gives another seed. */
#include <stdlib.h>

#include "phases.h"

static uint64_t seed = 1;

static void exact_inference_gives_the_same_file(void **state) {
    (void)state;
    reset_exact_inference(EVERYWHERE, seed);
}

static void recipients_and_a_sharing_get_each_batch_from_one_run(void **state) {
    (void)state;
    reset_inference_for_several(EVERYWHERE, seed + 1);
}

static void exact_training_gives_the_same_model_losses_and_progress(void **state) {
    (void)state;
    reset_exact_training(EVERYWHERE, seed + 2);
}

int main(int argc, char **argv) {
    if (argc > 1)
        seed = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        proxied_test(exact_inference_gives_the_same_file),
        proxied_test(recipients_and_a_sharing_get_each_batch_from_one_run),
        proxied_test(exact_training_gives_the_same_model_losses_and_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

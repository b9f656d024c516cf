/* One piece of more than 2 GiB between real processes. */
#include <stdlib.h>

#include "job.h"

#define WORDS (((size_t)1 << 28) + 12345)

static trf_status move_words(player *self, uint64_t *words) {
    uint64_t seed = 1;
    if (self->number == 0) {
        for (size_t i = 0; i < WORDS; i++)
            words[i] = test_word(&seed);
        return send_to(self, 1, words, WORDS * sizeof *words);
    }
    TRF_TRY(receive_from(self, 0, words, WORDS * sizeof *words));
    for (size_t i = 0; i < WORDS; i++)
        REQUIRE(self, words[i] == test_word(&seed));
    return TRF_OK;
}

static trf_status move_huge_piece(player *self) {
    if (self->number == 2)
        return TRF_OK;
    uint64_t *words = malloc(WORDS * sizeof *words);
    REQUIRE(self, words);
    trf_status status = move_words(self, words);
    free(words);
    return status;
}

static void a_huge_piece_arrives_whole(void **state) {
    job *j = *state;
    job_run(j, move_huge_piece);
    expect_success(j);
    assert_int_equal(j->players[1].counters.received, WORDS * sizeof(uint64_t));
}

int main(void) {
    const struct CMUnitTest tests[] = {JOB_TEST(a_huge_piece_arrives_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

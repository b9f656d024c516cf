/* Checks inside a party's program, where cmocka's assertions may not be used. */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include "support/parties.h"

/* Returns from the program with an error that names the line, unless the condition holds. */
#define EXPECT(party, condition)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return test_unexpected(party, __LINE__, #condition);                                   \
    } while (0)
trf_status test_unexpected(trf_party *party, int line, const char *condition);

/* Whether a call on the party gave this status, with `words` in its message. */
bool test_failed(const trf_party *party, trf_status got, trf_status status, const char *words);

bool test_same(const double *values, const double *others, size_t count);

/* Compiles the graph, runs it `runs` times, and frees both. */
trf_status test_do(trf_party *party, trf_graph *graph, int runs);

/* Runs the program in plaintext mode and on three parties, and fails the test if it fails. */
void test_in_both_modes(trf_program *program, void *user);

#endif

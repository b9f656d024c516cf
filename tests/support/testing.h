/* What every test includes: cmocka, and a seeded generator that shares nothing with the library. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The exit status by which a test program reports itself as skipped. */
#define TEST_SKIPPED 77

/* The next word of the sequence that `state` seeds. */
uint64_t test_word(uint64_t *state);

/* A number in [low, high). */
double test_uniform(uint64_t *state, double low, double high);

#endif

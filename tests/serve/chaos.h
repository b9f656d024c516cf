/* Parties and links fail at random, while clients keep asking. */
#ifndef TESTS_SERVE_CHAOS_H
#define TESTS_SERVE_CHAOS_H

#include "fleet.h"

/* Each run of so many events has every kind once. */
enum { KINDS_OF_EVENT = 9 };

void chaos(fleet *f, int events, uint64_t seed);

#endif

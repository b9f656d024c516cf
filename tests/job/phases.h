/* Jobs with one reset each, at chosen places. They need a proxied_test. */
#ifndef TESTS_JOB_PHASES_H
#define TESTS_JOB_PHASES_H

#include "links.h"

/* Where a reset falls, by the bytes that a link has carried. */
enum {
    IN_AGREEING = 1 << 0,
    IN_SETUP = 1 << 1,
    IN_SECOND_QUARTER = 1 << 2,
    IN_THIRD_QUARTER = 1 << 3,
    IN_LAST_3000_BYTES = 1 << 4,
    IN_LAST_1000_BYTES = 1 << 5,
    IN_LAST_400_BYTES = 1 << 6,
    WITH_LAST_BYTE = 1 << 7,
    EVERYWHERE = (1 << 8) - 1
};

/* Each does its job unbroken and then once for each of the places, and checks every result. */
void reset_exact_inference(unsigned places, uint64_t seed);
void reset_inference_for_several(unsigned places, uint64_t seed);
void reset_exact_training(unsigned places, uint64_t seed);

#endif

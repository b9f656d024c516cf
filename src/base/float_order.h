/* Integers that are in the order of the float32 values. A positive float's bits rise with it. */
#ifndef TRF_BASE_FLOAT_ORDER_H
#define TRF_BASE_FLOAT_ORDER_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Both zeros have the rank 0, and neighbouring floats have neighbouring ranks. */
static inline int64_t trf_float_rank(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return signbit(x) ? -(int64_t)(bits & INT32_MAX) : (int64_t)bits;
}

static inline float trf_float_of_rank(int64_t rank) {
    uint32_t bits = (uint32_t)llabs(rank);
    float size;
    memcpy(&size, &bits, sizeof size);
    return rank < 0 ? -size : size;
}

/* Twice the rank. A double that is no float32 gets the odd number between its neighbours'. */
static inline int64_t trf_doubled_rank(double x) {
    const float nearest = (float)x;
    return 2 * trf_float_rank(nearest) + (x > nearest) - (x < nearest);
}

#endif

/* Packed products of whole words, by the level's own multiplication. See packed.h. */
#include "device/cpu/level/block.h"

#define ARITHMETIC LEVEL(words)
#define CYCLES 0.8
#define VECTORS PACKED_VECTORS
enum { BITS = 64, STEPS = 2, WORDS = 2 };

typedef vec_sum running_sum;

INLINE running_sum add_group(running_sum sum, const vec *a, const vec *b) {
    return vec_sum_add(sum, a[0] + b[1], a[1] + b[0]);
}

INLINE vec value_of(running_sum sum) {
    return vec_sum_value(sum);
}

#include "device/cpu/level/packed.h"

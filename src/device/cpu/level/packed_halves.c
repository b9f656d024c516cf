/* Packed products of 32 bits. A word holds two steps of k, one in each half. See packed.h. */
#include "device/cpu/level/block.h"

#define ARITHMETIC LEVEL(halves)
#define CYCLES (LANES == 8 ? 0.45 : 0.25)
#define VECTORS 2
#define ENCODES
enum { BITS = 32, STEPS = 4, WORDS = 2 };

typedef uint32_t halves __attribute__((vector_size(sizeof(vec))));
typedef halves running_sum;

INLINE void encode(vec *group, bool of_b) {
    (void)of_b;
    group[0] = (group[0] & UINT32_MAX) | group[2] << 32;
    group[1] = (group[1] & UINT32_MAX) | group[3] << 32;
}

INLINE running_sum add_group(running_sum sum, const vec *a, const vec *b) {
    return sum + ((halves)a[0] + (halves)b[1]) * ((halves)a[1] + (halves)b[0]);
}

INLINE vec value_of(running_sum sum) {
    return (vec)sum + ((vec)sum >> 32);
}

#include "device/cpu/level/packed.h"

/* Packed products of 52 bits, by the instruction that multiplies and adds. See packed.h.
 *
 * Half of a processor's vector units can multiply. Two steps by Winograd's identity and one plain
 * step are two multiplications and two additions, which keeps all of them busy. */
#include "device/cpu/level/block.h"

#define ARITHMETIC trf_ifma_narrow
#define CYCLES 0.55
#define VECTORS 2
enum { BITS = 52, STEPS = 3, WORDS = 3 };

typedef __m512i running_sum;

INLINE running_sum add_group(running_sum sum, const vec *a, const vec *b) {
    sum = _mm512_madd52lo_epu64(sum, (__m512i)a[2], (__m512i)b[2]);
    return _mm512_madd52lo_epu64(sum, (__m512i)(a[0] + b[1]), (__m512i)(a[1] + b[0]));
}

INLINE vec value_of(running_sum sum) {
    return (vec)sum;
}

#include "device/cpu/level/packed.h"

/* The bodies of the pure opcodes, written once for every CPU level, for CUDA and for folding. */
#ifndef TRF_DEVICE_ELEMENTWISE_H
#define TRF_DEVICE_ELEMENTWISE_H

#include "base/integers.h"
#include "device/kernel.h"

/* From 32-bit halves, which compilers can vectorize. */
TRF_PORTABLE uint64_t trf_mulhi(uint64_t a, uint64_t b) {
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
}

TRF_PORTABLE uint64_t trf_sar(uint64_t a, uint64_t count) {
    return (uint64_t)((int64_t)a >> count);
}

/* X(NAME, an expression in the words a and b) */
#define TRF_PURE_OPS(X) TRF_PURE_OPS_USING(X, trf_mulhi, trf_sar)

/* The same for vectors of words, given their versions of the two functions above. */
#define TRF_PURE_OPS_USING(X, mulhi, sar)                                                          \
    X(COPY, ((void)b, a))                                                                          \
    X(ADD, a + b)                                                                                  \
    X(SUB, a - b)                                                                                  \
    X(MUL, (a) * (b))                                                                              \
    X(MULHI, mulhi(a, b))                                                                          \
    X(AND, (a) & (b))                                                                              \
    X(OR, a | b)                                                                                   \
    X(XOR, a ^ b)                                                                                  \
    X(SHL, a << (b & 63))                                                                          \
    X(SHR, a >> (b & 63))                                                                          \
    X(SAR, sar(a, b & 63))                                                                         \
    X(ROTL, a << (b & 63) | a >> ((0 - b) & 63))

TRF_PORTABLE uint64_t trf_pure_op(trf_opcode op, uint64_t a, uint64_t b) {
    switch (op) {
#define TRF_CASE(name, body)                                                                       \
    case TRF_OP_##name: return body;
        TRF_PURE_OPS(TRF_CASE)
#undef TRF_CASE
    default: return 0;
    }
}

#endif

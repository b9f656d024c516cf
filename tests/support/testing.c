#include "support/testing.h"

uint64_t test_word(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

double test_uniform(uint64_t *state, double low, double high) {
    return low + (high - low) * (double)(test_word(state) >> 11) * 0x1p-53;
}

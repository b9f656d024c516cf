#include "fuzz/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_array(fuzz_file(".npy", data, size), NULL);
    return 0;
}

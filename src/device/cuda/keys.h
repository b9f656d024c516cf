/* The host's part of AES: the table and the round keys. */
#ifndef TRF_DEVICE_CUDA_KEYS_H
#define TRF_DEVICE_CUDA_KEYS_H

#include "device/cuda/launch.h"

/* Fills in all of the state but the run. The time taken does not depend on the keys. */
void trf_gpu_expand_keys(trf_gpu_state *state, const uint8_t keys[TRF_RANDOM_KEYS][16]);

#endif

/* Turns a batch of kernels into launches and GEMMs. Nothing here touches a GPU. */
#ifndef TRF_DEVICE_CUDA_PROGRAM_H
#define TRF_DEVICE_CUDA_PROGRAM_H

#include "base/arena.h"
#include "device/cuda/driver.h"

/* A product on the tensor cores is the `by_limbs` steps that follow. The `by_tiles` steps after
 * those do it again from the start, and are left out unless cuBLAS refuses. */
typedef struct trf_gpu_choice {
    size_t by_limbs, by_tiles;
    bool refused;
} trf_gpu_choice;

/* A launch lacks its state, tables and scratch memory until it is queued. */
typedef struct trf_gpu_step {
    enum { TRF_GPU_LAUNCH, TRF_GPU_GEMM, TRF_GPU_CHOICE } kind;
    union {
        trf_gpu_launch launch;
        trf_gpu_gemm gemm;
        trf_gpu_choice choice;
    };
} trf_gpu_step;

/* Start one with its first three fields. The first failure sticks in `error`. */
typedef struct trf_gpu_program {
    trf_gpu_tuning tuning;
    int64_t processors;
    trf_error *error;
    TRF_LIST(trf_gpu_step) steps;
    TRF_LIST(char) tables;
    int64_t scratch_bytes;
} trf_gpu_program;

/* A chain's steps clear what it packs into, and end with its one launch. */
void trf_gpu_add_kernel(trf_gpu_program *program, const trf_kernel *kernel);

trf_gpu_launch trf_gpu_fill_launch(uint64_t *out, int64_t count, uint64_t value);
int64_t trf_gpu_chain_blocks(int64_t elements);

/* The parts that kernels are made of. */
void trf_gpu_add_launch(trf_gpu_program *program, trf_gpu_launch launch, int64_t blocks);
void trf_gpu_add_zeros(trf_gpu_program *program, uint64_t *out, int64_t count);
trf_gpu_walk trf_gpu_add_walk(trf_gpu_program *program, const trf_view *view);
void trf_gpu_add_scatter(trf_gpu_program *program, const trf_scatter *scatter);
void trf_gpu_add_contract(trf_gpu_program *program, const trf_contract *contract);
void trf_gpu_add_limb_product(trf_gpu_program *program, const trf_gpu_product *product);

#endif

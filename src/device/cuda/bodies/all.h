/* The bodies of TRF_GPU_KERNELS. See common.h for what to define first. */
#ifndef TRF_DEVICE_CUDA_BODIES_ALL_H
#define TRF_DEVICE_CUDA_BODIES_ALL_H

#include "device/cuda/bodies/chain.h"
#include "device/cuda/bodies/comparisons.h"
#include "device/cuda/bodies/limbs.h"
#include "device/cuda/bodies/points.h"
#include "device/cuda/bodies/products.h"
#include "device/cuda/bodies/sum_rows.h"
#include "device/cuda/bodies/sums.h"
#include "device/cuda/bodies/words.h"

#endif

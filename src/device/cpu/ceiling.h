/* The speed that no 64-bit product on one core can pass by better use of memory. */
#ifndef TRF_DEVICE_CPU_CEILING_H
#define TRF_DEVICE_CPU_CEILING_H

#include "device/device.h"

/* The multiply-adds a second of the register tile for whole words, with its operands in L1, on the
 * calling thread: the best of many short trials, which take a fraction of a second in all. */
trf_status trf_cpu_ceiling(trf_cpu_level level, double *rate, trf_error *error);

#endif

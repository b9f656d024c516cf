/* A device that behaves like a GPU and computes like another device, at that one's speed.
 *
 * Its pointers fault if the host follows them, fresh memory holds junk, and no copy or launch
 * happens until it is waited for. It ends the program if it is given a host pointer as one of its
 * own. */
#ifndef TESTS_SUPPORT_OPAQUE_DEVICE_H
#define TESTS_SUPPORT_OPAQUE_DEVICE_H

#include "device/device.h"

/* What has crossed the bus. Pageable bytes are those not in memory from `allocate_host`. */
typedef struct bus_traffic {
    size_t uploaded, downloaded, pageable;
    int waits;
} bus_traffic;

/* It owns `inner`, whose memory must be visible to the host. */
trf_device *opaque_device_new(trf_device *inner);

/* The traffic since the previous call. */
bus_traffic opaque_device_traffic(trf_device *device);

/* How many copies and launches have yet to happen. */
size_t opaque_device_queued(trf_device *device);

#endif

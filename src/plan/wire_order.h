/* The order of the bytes on a link, which both of its ends work out from the schedule.
 *
 * Messages go in the order in which they leave their sender. Those that leave at the same time with
 * the same number of elements are a bundle, because one chain can make or read them all. A bundle
 * travels strip by strip: the first TRF_STRIP elements of each of its messages, then the next
 * TRF_STRIP of each, and so on. */
#ifndef TRF_PLAN_WIRE_ORDER_H
#define TRF_PLAN_WIRE_ORDER_H

#include "plan/schedule.h"

/* This belongs to the protocol's version. A strip is whole words at any width. */
enum { TRF_STRIP = 4096 };

typedef struct trf_wire_message {
    trf_vec node;
    int32_t departure;
    int64_t elements;
    size_t place; /* in the common timeline */
} trf_wire_message;

typedef TRF_LIST(trf_wire_message) trf_wire_order;

/* The messages of both phases from one party to another. Free the list even after a failure. */
trf_status trf_wire_order_make(const trf_schedule *schedule, int from, int to,
                               trf_wire_order *order, trf_error *error);

/* The end of the bundle that starts at message `first`. */
size_t trf_bundle_end(const trf_wire_order *order, size_t first);

/* What a SEND node carries: so many elements, of so many bits each. */
int64_t trf_message_elements(const trf_circuit *c, const trf_node *send);
int trf_message_bits(const trf_circuit *c, const trf_node *send);

#endif

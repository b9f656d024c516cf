/* The transport between processes. */
#ifndef TRF_NET_NETWORK_H
#define TRF_NET_NETWORK_H

#include "net/endpoint.h"

/* Connects a channel to the options' peers, which may start in any order within the timeout, and
 * compares versions, party numbers and the cluster's keys with them. With TRF_ERROR_PEER, it also
 * gives the cause. The cancel flag ends the connecting too, and is otherwise as in
 * trf_channel_set_cancel_flag. */
trf_status trf_network_connect(const trf_endpoint_options *options, trf_channel **channel,
                               trf_cause *cause, trf_error *error);

#endif

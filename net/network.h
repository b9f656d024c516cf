/* The transport between processes. */
#ifndef TRF_NET_NETWORK_H
#define TRF_NET_NETWORK_H

#include "net/endpoint.h"

/* Connects a channel to the options' peers. With TRF_ERROR_PEER, it also gives the cause. */
trf_status trf_network_connect(const trf_endpoint_options *options, trf_channel **channel,
                               trf_cause *cause, trf_error *error);

#endif

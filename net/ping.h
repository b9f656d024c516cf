/* How trf_ping sizes its tests. */
#ifndef TRF_NET_PING_H
#define TRF_NET_PING_H

/* For how long a stream is sent on a link with this round trip, both in seconds. */
double trf_ping_stream_seconds(double round_trip);

#endif

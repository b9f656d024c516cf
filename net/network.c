/* The transport between processes. */
#include "base/error.h"
#include "net/channel.h"

trf_status trf_channel_connect(const trf_cluster *cluster, int self, const trf_key *key,
                               double timeout, trf_channel **channel, trf_error *error) {
    (void)cluster, (void)self, (void)key, (void)timeout;
    *channel = NULL;
    return trf_fail(error, TRF_ERROR_INTERNAL, "the network channel is not implemented yet");
}

trf_status trf_ping(const trf_cluster *cluster, int self, const trf_key *key, double timeout,
                    trf_ping_result results[3], trf_error *error) {
    (void)results;
    trf_channel *channel;
    return trf_channel_connect(cluster, self, key, timeout, &channel, error);
}

/* The ZAP handler (ZeroMQ RFC 27). Without it, CURVE admits anyone who knows our public key. */
#ifndef TRF_NET_ZAP_H
#define TRF_NET_ZAP_H

#include "net/cluster.h"
#include "net/socket.h"

/* A dialer is told which of these it got. */
enum { TRF_ZAP_ADMITTED = 200, TRF_ZAP_WRONG_KEY = 400, TRF_ZAP_TAKEN = 500 };

/* What a caller has shown in its handshake. */
typedef struct trf_zap_caller {
    char domain[16];
    const uint8_t *key; /* with CURVE; otherwise NULL */
    const void *password;
    size_t password_bytes;
} trf_zap_caller;

typedef int trf_zap_judge(void *user, const trf_zap_caller *caller);

/* A context has one handler, which must be there before it listens. The caller closes it. */
trf_status trf_zap_open(void *context, void **handler, trf_error *error);

/* Answers some of the callers that wait, and says whether there may be more. */
bool trf_zap_serve(void *handler, trf_zap_judge *judge, void *user);

/* The CURVE key that the sender of a message was admitted with. */
bool trf_zap_sender(const zmq_msg_t *message, uint8_t key[TRF_KEY_BYTES]);

#endif

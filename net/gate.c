/* The ZAP handler (ZeroMQ RFC 27). Without it, CURVE admits anyone who knows our public key. */
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "net/link.h"

/* The parts of a request. CURVE has one credential, the key; PLAIN has a name and a password. */
enum { VERSION, REQUEST_ID, DOMAIN, CALLER, IDENTITY, MECHANISM, CREDENTIAL, PASSWORD, PARTS };

/* So that a flood of callers cannot hold up heartbeats. */
enum { REQUESTS_A_TURN = 64 };

trf_status trf_gate_open(trf_endpoint *endpoint) {
    endpoint->gate = zmq_socket(endpoint->context, ZMQ_REP);
    if (!endpoint->gate || trf_socket_attach(zmq_bind, endpoint->gate, "inproc://zeromq.zap.01"))
        return trf_fail_zmq(&endpoint->error, "start authentication");
    return trf_socket_set_int(endpoint->gate, ZMQ_LINGER, 0, &endpoint->error);
}

static bool holds(zmq_msg_t *part, const void *expected, size_t bytes) {
    return zmq_msg_size(part) == bytes && sodium_memcmp(zmq_msg_data(part), expected, bytes) == 0;
}

static bool says(zmq_msg_t *part, const char *text) {
    return holds(part, text, strlen(text));
}

static int judge_key(trf_endpoint *endpoint, trf_link *link, zmq_msg_t *key) {
    bool calling = link->stage == TRF_LINK_CALLING;
    if (holds(key, endpoint->cluster.parties[link->peer].public_key, TRF_KEY_BYTES)) {
        /* A job that has all three parties goes on. */
        if (!calling && !endpoint->connected && !link->down)
            trf_link_blame(endpoint, link, TRF_CAUSE_TWINS);
        link->admitted += calling;
        return calling ? TRF_ZAP_ADMITTED : TRF_ZAP_TAKEN;
    }
    if (calling && !link->faulty && zmq_msg_size(key) == TRF_KEY_BYTES) {
        link->fault.cause = TRF_CAUSE_WRONG_KEY;
        trf_link_note(link,
                      "it never got through, and a caller was refused whose key is not the "
                      "one that this cluster file lists for party %d: %s",
                      link->peer, trf_public_key_text(zmq_msg_data(key)).text);
    }
    return TRF_ZAP_WRONG_KEY;
}

static int judge(trf_endpoint *endpoint, zmq_msg_t parts[PARTS]) {
    trf_link *link = &endpoint->next;
    if (says(&parts[DOMAIN], TRF_CONTROL_DOMAIN) && says(&parts[MECHANISM], "CURVE"))
        return judge_key(endpoint, link, &parts[CREDENTIAL]);
    if (!says(&parts[DOMAIN], TRF_BULK_DOMAIN) || link->stage != TRF_LINK_GREETED || link->faulty ||
        link->ticket_used || !holds(&parts[PASSWORD], link->ticket, sizeof link->ticket))
        return TRF_ZAP_WRONG_KEY;
    link->ticket_used = true;
    return TRF_ZAP_ADMITTED;
}

static void answer(void *gate, zmq_msg_t *request_id, int status) {
    char code[8];
    (void)snprintf(code, sizeof code, "%d", status);
    trf_socket_send(gate, "1.0", 3, ZMQ_SNDMORE);
    trf_socket_send(gate, zmq_msg_data(request_id), zmq_msg_size(request_id), ZMQ_SNDMORE);
    trf_socket_send(gate, code, 3, ZMQ_SNDMORE);
    trf_socket_send(gate, "", 0, ZMQ_SNDMORE); /* no text, user or metadata */
    trf_socket_send(gate, "", 0, ZMQ_SNDMORE);
    trf_socket_send(gate, "", 0, 0);
}

static bool serve_one(trf_endpoint *endpoint) {
    zmq_msg_t parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        zmq_msg_init(&parts[i]);
    bool found = trf_socket_receive(endpoint->gate, &parts[VERSION]);
    for (int i = 1; found && i < PARTS && zmq_msg_more(&parts[i - 1]); i++)
        trf_socket_receive(endpoint->gate, &parts[i]);
    if (found)
        answer(endpoint->gate, &parts[REQUEST_ID], judge(endpoint, parts));
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    return found;
}

void trf_gate_serve(trf_endpoint *endpoint) {
    for (int i = 0; endpoint->gate && i < REQUESTS_A_TURN && serve_one(endpoint); i++)
        continue;
}

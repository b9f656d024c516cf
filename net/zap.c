#include "net/zap.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

/* The parts of a request. CURVE has one credential, the key; PLAIN has a name and a password. */
enum { VERSION, REQUEST_ID, DOMAIN, CALLER, IDENTITY, MECHANISM, CREDENTIAL, PASSWORD, PARTS };

/* So that a flood of callers cannot hold up other work. */
enum { REQUESTS_A_TURN = 64 };

trf_status trf_zap_open(void *context, void **handler, trf_error *error) {
    *handler = zmq_socket(context, ZMQ_REP);
    if (!*handler || trf_socket_attach(zmq_bind, *handler, "inproc://zeromq.zap.01"))
        return trf_fail_zmq(error, "start authentication");
    return trf_socket_set_int(*handler, ZMQ_LINGER, 0, error);
}

static trf_zap_caller caller_of(zmq_msg_t parts[PARTS]) {
    trf_zap_caller caller = {.password = zmq_msg_data(&parts[PASSWORD]),
                             .password_bytes = zmq_msg_size(&parts[PASSWORD])};
    if (zmq_msg_size(&parts[DOMAIN]) < sizeof caller.domain)
        memcpy(caller.domain, zmq_msg_data(&parts[DOMAIN]), zmq_msg_size(&parts[DOMAIN]));
    if (zmq_msg_size(&parts[MECHANISM]) == 5 &&
        memcmp(zmq_msg_data(&parts[MECHANISM]), "CURVE", 5) == 0 &&
        zmq_msg_size(&parts[CREDENTIAL]) == TRF_KEY_BYTES)
        caller.key = zmq_msg_data(&parts[CREDENTIAL]);
    return caller;
}

/* The key becomes the connection's user, which a property of the caller's own cannot replace. */
static void answer(void *handler, zmq_msg_t *request_id, int status, const uint8_t *key) {
    char code[8], user[2 * TRF_KEY_BYTES + 1] = "";
    (void)snprintf(code, sizeof code, "%d", status);
    if (key)
        sodium_bin2hex(user, sizeof user, key, TRF_KEY_BYTES);
    trf_socket_send(handler, "1.0", 3, ZMQ_SNDMORE);
    trf_socket_send(handler, zmq_msg_data(request_id), zmq_msg_size(request_id), ZMQ_SNDMORE);
    trf_socket_send(handler, code, 3, ZMQ_SNDMORE);
    trf_socket_send(handler, "", 0, ZMQ_SNDMORE); /* no text */
    trf_socket_send(handler, user, strlen(user), ZMQ_SNDMORE);
    trf_socket_send(handler, "", 0, 0); /* no metadata */
}

static bool serve_one(void *handler, trf_zap_judge *judge, void *user) {
    zmq_msg_t parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        zmq_msg_init(&parts[i]);
    bool found = trf_socket_receive(handler, &parts[VERSION]);
    for (int i = 1; found && i < PARTS && zmq_msg_more(&parts[i - 1]); i++)
        trf_socket_receive(handler, &parts[i]);
    if (found) {
        trf_zap_caller caller = caller_of(parts);
        answer(handler, &parts[REQUEST_ID], judge(user, &caller), caller.key);
    }
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    return found;
}

bool trf_zap_serve(void *handler, trf_zap_judge *judge, void *user) {
    for (int i = 0; i < REQUESTS_A_TURN; i++)
        if (!serve_one(handler, judge, user))
            return false;
    return true;
}

bool trf_zap_sender(const zmq_msg_t *message, uint8_t key[TRF_KEY_BYTES]) {
    const char *user = zmq_msg_gets(message, "User-Id");
    return user && strlen(user) == 2 * (size_t)TRF_KEY_BYTES &&
           sodium_hex2bin(key, TRF_KEY_BYTES, user, strlen(user), NULL, NULL, NULL) == 0;
}

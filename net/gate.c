/* Who gets past the handshake of a party's links. */
#include <sodium.h>
#include <string.h>

#include "net/link.h"

static int judge_key(trf_endpoint *endpoint, trf_link *link, const uint8_t *key) {
    bool calling = link->stage == TRF_LINK_CALLING;
    if (!sodium_memcmp(key, endpoint->cluster.parties[link->peer].public_key, TRF_KEY_BYTES)) {
        /* A job that has all three parties goes on. */
        if (!calling && !endpoint->connected && !link->down)
            trf_link_blame(endpoint, link, TRF_CAUSE_TWINS);
        link->admitted += calling;
        return calling ? TRF_ZAP_ADMITTED : TRF_ZAP_TAKEN;
    }
    if (calling && !link->faulty) {
        link->fault.cause = TRF_CAUSE_WRONG_KEY;
        trf_link_note(link,
                      "it never got through, and a caller was refused whose key is not the "
                      "one that this cluster file lists for party %d: %s",
                      link->peer, trf_public_key_text(key).text);
    }
    return TRF_ZAP_WRONG_KEY;
}

static int judge_ticket(trf_bulk *bulk, const trf_zap_caller *caller) {
    for (trf_bulk_connection *c = bulk->connections; c < bulk->connections + bulk->count; c++)
        if (!c->ticket_used && caller->password_bytes == sizeof c->ticket &&
            !sodium_memcmp(caller->password, c->ticket, sizeof c->ticket)) {
            c->ticket_used = true;
            return TRF_ZAP_ADMITTED;
        }
    return TRF_ZAP_WRONG_KEY;
}

static int judge(void *user, const trf_zap_caller *caller) {
    trf_endpoint *endpoint = user;
    trf_link *link = &endpoint->next;
    if (strcmp(caller->domain, TRF_CONTROL_DOMAIN) == 0 && caller->key)
        return judge_key(endpoint, link, caller->key);
    if (strcmp(caller->domain, TRF_BULK_DOMAIN) != 0 || link->stage != TRF_LINK_GREETED ||
        link->faulty)
        return TRF_ZAP_WRONG_KEY;
    return judge_ticket(&link->bulk, caller);
}

void trf_gate_serve(trf_endpoint *endpoint) {
    if (endpoint->gate)
        (void)trf_zap_serve(endpoint->gate, judge, endpoint);
}

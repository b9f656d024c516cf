/* What two parties compare and agree on, once CURVE has proved who they are. */
#include <sodium.h>
#include <string.h>

#include "base/error.h"
#include "net/link.h"

/* What is derived from a link's two seeds. */
enum { PAIR_KEY, TICKET, LISTENER_FRAMES, DIALER_FRAMES };

void trf_link_send_hello(const trf_endpoint *endpoint, trf_link *link) {
    trf_hello hello = {
        .version = TRF_PROTOCOL_VERSION, .party = endpoint->self, .ping = endpoint->ping};
    for (int party = 0; party < 3; party++)
        memcpy(hello.public_keys[party], endpoint->cluster.parties[party].public_key,
               TRF_KEY_BYTES);
    memcpy(hello.pair_seed, link->pair_seed, TRF_SEED_BYTES);
    memcpy(hello.common_seed, endpoint->common_seeds[endpoint->self], TRF_SEED_BYTES);
    uint8_t message[TRF_MAX_MESSAGE];
    trf_socket_send(link->control.data, message, trf_hello_write(&hello, message), 0);
    sodium_memzero(message, sizeof message);
    sodium_memzero(&hello, sizeof hello);
}

static void compare(const trf_endpoint *endpoint, trf_link *link, const trf_hello *hello) {
    if (hello->version != TRF_PROTOCOL_VERSION) {
        trf_link_blame(endpoint, link, TRF_CAUSE_OTHER_VERSION);
        trf_link_note(link, "it has version %u, and this one has %u", hello->version,
                      TRF_PROTOCOL_VERSION);
    } else if (hello->party != link->peer) {
        trf_link_blame(endpoint, link, TRF_CAUSE_OTHER_CLUSTER);
        trf_link_note(link, "the holder of party %d's key runs as party %d", link->peer,
                      hello->party);
    } else if (hello->ping != endpoint->ping) {
        trf_link_blame(endpoint, link, TRF_CAUSE_OTHER_PURPOSE);
    }
    /* A ping judges this link alone, whose two keys CURVE has already checked. */
    for (int party = 0; party < 3 && !link->faulty && !endpoint->ping; party++)
        if (memcmp(hello->public_keys[party], endpoint->cluster.parties[party].public_key,
                   TRF_KEY_BYTES) != 0) {
            trf_link_blame(endpoint, link, TRF_CAUSE_OTHER_CLUSTER);
            trf_link_note(link, "for party %d, party %d's file has %s", party, link->peer,
                          trf_public_key_text(hello->public_keys[party]).text);
        }
}

static void derive(uint8_t *key, size_t bytes, unsigned purpose, const uint8_t *root) {
    crypto_kdf_derive_from_key(key, bytes, purpose, "trf-link", root);
}

static bool agree_keys(trf_endpoint *endpoint, trf_link *link, const trf_hello *hello) {
    struct {
        uint8_t seeds[2][TRF_SEED_BYTES], root[crypto_kdf_KEYBYTES];
        uint8_t out[TRF_SEAL_KEY_BYTES], in[TRF_SEAL_KEY_BYTES];
    } k;
    memcpy(endpoint->common_seeds[link->peer], hello->common_seed, TRF_SEED_BYTES);
    memcpy(k.seeds[!link->listens], link->pair_seed, TRF_SEED_BYTES);
    memcpy(k.seeds[link->listens], hello->pair_seed, TRF_SEED_BYTES);
    crypto_generichash(k.root, sizeof k.root, (uint8_t *)k.seeds, sizeof k.seeds, NULL, 0);
    derive(endpoint->keys.pair[link->peer], sizeof endpoint->keys.pair[0], PAIR_KEY, k.root);
    derive(link->ticket, sizeof link->ticket, TICKET, k.root);
    derive(k.out, sizeof k.out, link->listens ? LISTENER_FRAMES : DIALER_FRAMES, k.root);
    derive(k.in, sizeof k.in, link->listens ? DIALER_FRAMES : LISTENER_FRAMES, k.root);
    bool ready =
        trf_seal_init(&link->bulk.out, k.out, true) && trf_seal_init(&link->bulk.in, k.in, false);
    sodium_memzero(&k, sizeof k);
    return ready;
}

static trf_status send_first_frame(trf_endpoint *endpoint, trf_link *link) {
    TRF_TRY(trf_bulk_start(&link->bulk, (trf_label){0, 0}, &endpoint->error));
    trf_seal_write(&link->bulk.out, "", 1);
    return trf_bulk_send(&link->bulk, &endpoint->error);
}

/* The ticket travels in the clear. It only keeps strangers off the socket, and works once. */
static trf_status dial_bulk(trf_endpoint *endpoint, trf_link *link, const trf_address *address) {
    trf_error *error = &endpoint->error;
    trf_socket *socket = &link->bulk.socket;
    TRF_TRY(trf_socket_open(socket, endpoint->context, ZMQ_DEALER, TRF_MAX_SEALED, error));
    TRF_TRY(trf_socket_set(socket->data, ZMQ_PLAIN_USERNAME, "trefoil", strlen("trefoil"), error));
    TRF_TRY(
        trf_socket_set(socket->data, ZMQ_PLAIN_PASSWORD, link->ticket, sizeof link->ticket, error));
    TRF_TRY(trf_socket_dial(socket, address, error));
    return send_first_frame(endpoint, link);
}

/* The listener answers even a hello that it rejects, so that the dialer sees the cause too. */
trf_status trf_link_take_hello(trf_endpoint *endpoint, trf_link *link, const trf_hello *hello) {
    link->stage = TRF_LINK_GREETED;
    link->heard.third_quiet_ms = UINT32_MAX;
    endpoint->announce = true;
    if (link->listens)
        trf_link_send_hello(endpoint, link);
    compare(endpoint, link, hello);
    if (link->faulty)
        return TRF_OK;
    if (!agree_keys(endpoint, link, hello))
        return trf_fail_memory(&endpoint->error);
    trf_address address = link->address;
    address.port++;
    link->fault.cause = TRF_CAUSE_ABSENT;
    trf_link_note(link, "it is running and the keys are right, but the second port, %s, is blocked",
                  trf_address_text(&address).text);
    return link->listens ? TRF_OK : dial_bulk(endpoint, link, &address);
}

trf_status trf_link_take_first_frame(trf_endpoint *endpoint, trf_link *link) {
    trf_label label;
    size_t bytes = 0;
    trf_cause cause = TRF_CAUSE_BAD_FRAME;
    if (!trf_bulk_receive(&link->bulk, &label, &bytes, &cause) ||
        (bytes && !trf_unseal_finish(&link->bulk.in))) {
        trf_link_blame(endpoint, link, cause);
        return TRF_OK;
    }
    if (!bytes)
        return TRF_OK;
    trf_socket_adopt(&link->bulk.socket, &link->bulk.received);
    link->stage = TRF_LINK_OPEN;
    return link->listens ? send_first_frame(endpoint, link) : TRF_OK;
}

/* What two parties compare and agree on, once CURVE has proved who they are. */
#include <sodium.h>
#include <string.h>

#include "base/error.h"
#include "net/link.h"

/* What is derived from a link's two seeds: the pair's key, and the rest for each bulk connection.
 */
enum { PAIR_KEY, TICKET, LISTENER_FRAMES, DIALER_FRAMES, KEYS_A_CONNECTION = 3 };

/* A listener gives a call to its least loaded I/O thread, and counts it only once that thread has
 * woken. So a bulk connection is dialled when the one before is open, or this much later. */
#define DIAL_SPACING 0.01

/* A connection's first frame has one byte, which is no part of the stream. */
enum { FIRST_FRAME_BYTES = 1 + TRF_SEAL_OVERHEAD };

void trf_link_send_hello(const trf_endpoint *endpoint, trf_link *link) {
    trf_hello hello = {.version = TRF_PROTOCOL_VERSION,
                       .party = endpoint->self,
                       .ping = endpoint->ping,
                       .connections = endpoint->spread.connections};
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

static void derive(uint8_t *key, size_t bytes, int number, const uint8_t *root) {
    crypto_kdf_derive_from_key(key, bytes, (uint64_t)number, "trf-link", root);
}

static void agree_keys(trf_endpoint *endpoint, trf_link *link, const trf_hello *hello) {
    struct {
        uint8_t seeds[2][TRF_SEED_BYTES], root[crypto_kdf_KEYBYTES];
    } k;
    memcpy(endpoint->common_seeds[link->peer], hello->common_seed, TRF_SEED_BYTES);
    memcpy(k.seeds[!link->listens], link->pair_seed, TRF_SEED_BYTES);
    memcpy(k.seeds[link->listens], hello->pair_seed, TRF_SEED_BYTES);
    crypto_generichash(k.root, sizeof k.root, (uint8_t *)k.seeds, sizeof k.seeds, NULL, 0);
    derive(endpoint->keys.pair[link->peer], sizeof endpoint->keys.pair[0], PAIR_KEY, k.root);
    int out = link->listens ? LISTENER_FRAMES : DIALER_FRAMES;
    int in = link->listens ? DIALER_FRAMES : LISTENER_FRAMES;
    for (int i = 0; i < link->bulk.count; i++) {
        trf_bulk_connection *c = &link->bulk.connections[i];
        derive(c->ticket, sizeof c->ticket, KEYS_A_CONNECTION * i + TICKET, k.root);
        derive(c->out.key, sizeof c->out.key, KEYS_A_CONNECTION * i + out, k.root);
        derive(c->in.key, sizeof c->in.key, KEYS_A_CONNECTION * i + in, k.root);
    }
    sodium_memzero(&k, sizeof k);
}

static trf_address bulk_address(const trf_link *link) {
    trf_address address = link->address;
    address.port++;
    return address;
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
    int wanted = endpoint->spread.connections;
    link->bulk.count = hello->connections < wanted ? hello->connections : wanted;
    agree_keys(endpoint, link, hello);
    trf_address address = bulk_address(link);
    link->fault.cause = TRF_CAUSE_ABSENT;
    trf_link_note(link, "it is running and the keys are right, but the second port, %s, is blocked",
                  trf_address_text(&address).text);
    link->dialing.next_at = 0;
    return link->listens ? TRF_OK
                         : trf_bulk_open(&link->bulk, endpoint->context, 0, &endpoint->error);
}

static trf_status send_first_frame(trf_bulk *bulk, int connection, trf_error *error) {
    uint8_t frame[FIRST_FRAME_BYTES];
    trf_seal seal;
    size_t bytes = 0;
    if (trf_seal_init(&seal, true)) {
        trf_seal_start(&seal, &bulk->connections[connection].out, frame, (trf_label){0, 0});
        trf_seal_write(&seal, "", 1);
        bytes = trf_seal_finish(&seal);
    }
    trf_seal_free(&seal);
    return bytes ? trf_bulk_send(bulk, connection, frame, bytes, NULL, NULL, error)
                 : trf_seal_fail(error);
}

/* With TRF_ERROR_PEER it gives the cause, and records nothing. */
static trf_status check_first_frame(trf_sequence *sequence, zmq_msg_t *frame, trf_cause *cause,
                                    trf_error *error) {
    trf_seal seal;
    trf_label label;
    trf_status status = trf_seal_init(&seal, false) ? TRF_OK : trf_fail_memory(error);
    if (status == TRF_OK && !(trf_unseal_start(&seal, sequence, zmq_msg_data(frame),
                                               zmq_msg_size(frame), &label, cause) &&
                              trf_unseal_finish(&seal)))
        status = TRF_ERROR_PEER;
    trf_seal_free(&seal);
    return status;
}

/* Opens the connection if its first frame has come. The listener answers that with its own. */
static trf_status take_first_frame(trf_endpoint *endpoint, trf_link *link, int connection,
                                   double now, trf_cause *cause) {
    trf_bulk_connection *c = &link->bulk.connections[connection];
    trf_sealed *frame = c->open ? NULL : trf_sealed_take(&c->arrived);
    if (!frame)
        return TRF_OK;
    trf_status status = check_first_frame(&c->in, &frame->message, cause, &endpoint->error);
    c->open = status == TRF_OK;
    if (c->open && !trf_socket_adopt(&link->bulk.socket, &frame->message))
        trf_link_break(endpoint, link, now);
    trf_sealed_free(frame);
    return c->open && link->listens ? send_first_frame(&link->bulk, connection, &endpoint->error)
                                    : status;
}

static trf_status take_first_frames(trf_endpoint *endpoint, trf_link *link, double now,
                                    trf_cause *cause) {
    TRF_TRY(trf_bulk_collect(&link->bulk, NULL, &endpoint->error));
    for (int i = 0; i < link->bulk.count; i++)
        TRF_TRY(take_first_frame(endpoint, link, i, now, cause));
    return TRF_OK;
}

static trf_status dial_bulk(trf_endpoint *endpoint, trf_link *link, double now) {
    int connection = link->bulk.dialled;
    trf_address address = bulk_address(link);
    link->dialing.next_at = now + DIAL_SPACING;
    TRF_TRY(trf_bulk_dial(&link->bulk, &address, endpoint->spread.dialled[connection],
                          &endpoint->error));
    return send_first_frame(&link->bulk, connection, &endpoint->error);
}

trf_status trf_link_open_bulk(trf_endpoint *endpoint, trf_link *link, double now) {
    trf_bulk *bulk = &link->bulk;
    trf_cause cause = TRF_CAUSE_BAD_FRAME;
    trf_status status = take_first_frames(endpoint, link, now, &cause);
    if (status == TRF_ERROR_PEER) {
        trf_link_blame(endpoint, link, cause);
        return TRF_OK;
    }
    TRF_TRY(status);
    int open = 0;
    for (int i = 0; i < bulk->count; i++)
        open += bulk->connections[i].open;
    if (open == bulk->count)
        link->stage = TRF_LINK_OPEN;
    else if (open)
        trf_link_note(link,
                      "it is running and the keys are right, but only %d of %d connections to the "
                      "second port got through; a party with fewer threads makes fewer",
                      open, bulk->count);
    bool is_due = open == bulk->dialled || now >= link->dialing.next_at;
    return trf_link_will_dial(link) && is_due ? dial_bulk(endpoint, link, now) : TRF_OK;
}

/* One link's sockets, and the messages and events that come on them. */
#include "net/link.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define FIRST_PAUSE 0.001
#define LONGEST_PAUSE 0.25
#define RESTART_PAUSE 0.02
#define PROBE_SECONDS 2.0
#define SHORT_ROUND_TRIP 0.0005
#define MOST_LAPS 16

/* ZeroMQ must not retry a failed attempt while this thread is held up. The hello would get through
 * on a socket that is about to be closed, and the listener would see a reset or a twin. */
#define OWN_RETRY_MS (24 * 3600 * 1000)

/* A listener that is closing drops callers too, so a reconnecting party needs more evidence. */
#define DROPS_FOR_A_WRONG_KEY 4

void trf_link_blame(const trf_endpoint *endpoint, trf_link *link, trf_cause cause) {
    if (link->faulty)
        return;
    link->faulty = true;
    link->fault = (trf_fault){cause, link->peer, endpoint->self};
    link->detail[0] = '\0';
}

void trf_link_note(trf_link *link, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(link->detail, sizeof link->detail, format, arguments);
    va_end(arguments);
}

void trf_link_break(trf_endpoint *endpoint, trf_link *link, double now) {
    if (link->broken_at > 0)
        return;
    link->broken_at = now;
    endpoint->announce = true;
}

bool trf_link_will_dial(const trf_link *link) {
    if (link->listens || link->faulty)
        return false;
    return link->stage == TRF_LINK_CALLING ? !link->control.data
                                           : link->bulk.dialled < link->bulk.count;
}

static trf_status open_control(trf_endpoint *endpoint, trf_link *link) {
    int type = link->dialing.probing ? ZMQ_STREAM : ZMQ_DEALER;
    TRF_TRY(trf_socket_open(&link->control, endpoint->context, type,
                            TRF_MAX_MESSAGE + TRF_CURVE_OVERHEAD, &endpoint->error));
    return trf_socket_set_affinity(&link->control, endpoint->spread.control, &endpoint->error);
}

static trf_status listen_for(trf_endpoint *endpoint, trf_link *link) {
    trf_error *error = &endpoint->error;
    const trf_member *own = &endpoint->cluster.parties[endpoint->self];
    trf_address address = own->bind.port ? own->bind : own->address, bulk_address;
    if (!endpoint->gate)
        TRF_TRY(trf_zap_open(endpoint->context, &endpoint->gate, error));
    TRF_TRY(open_control(endpoint, link));
    TRF_TRY(trf_socket_use_curve(&link->control, endpoint->key, NULL, error));
    TRF_TRY(trf_socket_listen(&link->control, &address, TRF_CONTROL_DOMAIN, endpoint->cancelled,
                              &link->address, error));
    trf_link_note(link, "no call from it came to %s", trf_address_text(&link->address).text);
    address.port++;
    TRF_TRY(trf_bulk_open(&link->bulk, endpoint->context, endpoint->spread.accepted, error));
    TRF_TRY(trf_socket_set_int(link->bulk.socket.data, ZMQ_PLAIN_SERVER, 1, error));
    return trf_socket_listen(&link->bulk.socket, &address, TRF_BULK_DOMAIN, endpoint->cancelled,
                             &bulk_address, error);
}

trf_status trf_link_start(trf_endpoint *endpoint, trf_link *link) {
    link->stage = TRF_LINK_CALLING;
    link->fault = (trf_fault){TRF_CAUSE_ABSENT, link->peer, endpoint->self};
    link->dialing.pause = FIRST_PAUSE;
    randombytes_buf(link->pair_seed, sizeof link->pair_seed);
    if (link->listens)
        return listen_for(endpoint, link);
    trf_link_note(link, "nothing answers at %s",
                  trf_address_text(&endpoint->cluster.parties[link->peer].address).text);
    return TRF_OK;
}

trf_status trf_link_restart(trf_endpoint *endpoint, trf_link *link) {
    int peer = link->peer;
    bool listens = link->listens;
    trf_bulk_close(&link->bulk);
    trf_socket_close(&link->control);
    sodium_memzero(link, sizeof *link);
    link->peer = peer;
    link->listens = listens;
    link->dialing.next_at = trf_now() + RESTART_PAUSE;
    return trf_link_start(endpoint, link);
}

/* ZeroMQ would not try again after a refusal, nor move on to a name's other addresses, and a hello
 * can be lost with its connection. So each attempt gets a socket of its own. */
static void hang_up(trf_link *link, double now) {
    trf_dialing *d = &link->dialing;
    trf_socket_close(&link->control);
    /* A party with a wrong key soon leaves, so the steps that show this follow each other at once.
     */
    d->next_at = d->probing || d->curve_listens ? now : now + d->pause;
    d->pause = d->pause * 1.25 < LONGEST_PAUSE ? d->pause * 1.25 : LONGEST_PAUSE;
}

static bool choose_address(const trf_endpoint *endpoint, trf_link *link) {
    const trf_address *address = &endpoint->cluster.parties[link->peer].address;
    trf_address numeric[TRF_MAX_RESOLVED];
    const char *reason = NULL;
    int count = trf_address_resolve(address, numeric, &reason);
    if (count)
        link->address = numeric[link->dialing.attempts++ % (unsigned)count];
    else
        trf_link_note(link, "its host %s cannot be found: %s", address->host, reason);
    return count > 0;
}

static trf_status dial(trf_endpoint *endpoint, trf_link *link, double now) {
    trf_dialing *d = &link->dialing;
    if (!d->probing && !d->curve_listens && !choose_address(endpoint, link)) {
        d->next_at = now + LONGEST_PAUSE;
        return TRF_OK;
    }
    TRF_TRY(open_control(endpoint, link));
    TRF_TRY(
        trf_socket_set_int(link->control.data, ZMQ_RECONNECT_IVL, OWN_RETRY_MS, &endpoint->error));
    if (d->probing) {
        d->next_at = now + PROBE_SECONDS;
        return trf_socket_dial(&link->control, &link->address, &endpoint->error);
    }
    TRF_TRY(trf_socket_use_curve(&link->control, endpoint->key,
                                 endpoint->cluster.parties[link->peer].public_key,
                                 &endpoint->error));
    TRF_TRY(trf_socket_dial(&link->control, &link->address, &endpoint->error));
    trf_link_send_hello(endpoint, link);
    return TRF_OK;
}

static void take_refusal(const trf_endpoint *endpoint, trf_link *link, int status) {
    if (status == TRF_ZAP_TAKEN && endpoint->reconnecting) {
        trf_link_note(link, "it is busy on an earlier connection, or two hosts run as party %d",
                      endpoint->self);
    } else if (status == TRF_ZAP_TAKEN) {
        trf_link_blame(endpoint, link, TRF_CAUSE_TWINS);
        link->fault = (trf_fault){TRF_CAUSE_TWINS, endpoint->self, link->peer};
        trf_link_note(link, "or an earlier job is still running there");
    } else {
        trf_link_blame(endpoint, link, TRF_CAUSE_WRONG_KEY);
        trf_link_note(link,
                      "party %d's address and key are right, but its cluster file lists "
                      "another key for party %d",
                      link->peer, endpoint->self);
    }
}

/* Every event ends an attempt. */
static void take_failed_attempt(const trf_endpoint *endpoint, trf_link *link, trf_event event) {
    trf_dialing *d = &link->dialing;
    bool probed = d->probing, curve_listened = d->curve_listens;
    d->probing = d->curve_listens = false;
    if (probed || event.kind != ZMQ_EVENT_DISCONNECTED)
        d->drops = 0;
    if (probed || event.kind == ZMQ_EVENT_CONNECT_RETRIED)
        return;
    if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        take_refusal(endpoint, link, event.value);
    } else if (event.kind == ZMQ_EVENT_DISCONNECTED && curve_listened) {
        if (endpoint->reconnecting && ++d->drops < DROPS_FOR_A_WRONG_KEY)
            return;
        trf_link_blame(endpoint, link, TRF_CAUSE_WRONG_KEY);
        trf_link_note(link,
                      "a party answers at %s, but not with the key that this cluster file "
                      "lists for party %d",
                      trf_address_text(&link->address).text, link->peer);
    } else {
        d->probing = event.kind == ZMQ_EVENT_DISCONNECTED;
        trf_link_note(link, "what accepts connections at %s does not answer as a party",
                      trf_address_text(&link->address).text);
    }
}

/* A stranger can cause a listener's events too, so until a hello has come they are only clues. */
static void take_event(const trf_endpoint *endpoint, trf_link *link, trf_event event, double now) {
    if (link->stage != TRF_LINK_CALLING) {
        link->down |= trf_socket_hung_up(&link->control, event);
    } else if (!link->listens) {
        take_failed_attempt(endpoint, link, event);
        hang_up(link, now);
    } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL &&
               event.value == ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC && !link->faulty) {
        link->fault.cause = TRF_CAUSE_WRONG_KEY;
        trf_link_note(link, "it never got through, and a caller at %s had another key for party %d",
                      trf_address_text(&link->address).text, endpoint->self);
    }
}

static void hear(trf_link *link, double now) {
    link->heard_at = now;
    link->excused = 0;
}

/* A busy host is slow to answer, so it takes several tries to know that a link is long. */
static bool needs_lap(const trf_timing *timing) {
    return timing->sent_at == 0 && timing->lap < MOST_LAPS &&
           (!timing->lap || timing->round_trip > SHORT_ROUND_TRIP);
}

uint8_t trf_link_lap(trf_link *link) {
    if (needs_lap(&link->timing)) {
        link->timing.lap++;
        link->timing.sent_at = trf_now();
    }
    return link->timing.lap;
}

static void take_echo(trf_timing *timing, uint8_t echo) {
    if (timing->sent_at == 0 || echo != timing->lap)
        return;
    double seconds = trf_now() - timing->sent_at;
    if (timing->round_trip == 0 || seconds < timing->round_trip)
        timing->round_trip = seconds;
    timing->sent_at = 0;
}

/* A heartbeat counts even without a hello, which may have gone to this party's twin. */
static trf_status take_message(trf_endpoint *endpoint, trf_link *link, zmq_msg_t *message,
                               double now) {
    void *data = zmq_msg_data(message);
    size_t bytes = zmq_msg_size(message);
    trf_hello hello;
    trf_heartbeat beat;
    trf_status status = TRF_OK;
    if (trf_hello_read(data, bytes, &hello)) {
        if (link->stage == TRF_LINK_CALLING) {
            hear(link, now);
            trf_socket_adopt(&link->control, message);
            status = trf_link_take_hello(endpoint, link, &hello);
        } else {
            trf_link_blame(endpoint, link, TRF_CAUSE_TWINS);
        }
        sodium_memzero(&hello, sizeof hello);
        sodium_memzero(data, bytes);
    } else if (trf_heartbeat_read(data, bytes, &beat)) {
        take_echo(&link->timing, beat.echo);
        endpoint->announce |= beat.status.phase != link->heard.status.phase ||
                              beat.third_broken != link->heard.third_broken ||
                              beat.lap != link->heard.lap || needs_lap(&link->timing);
        link->heard = beat;
        hear(link, now);
    } else if (link->stage != TRF_LINK_CALLING) {
        trf_link_blame(endpoint, link, TRF_CAUSE_BAD_FRAME);
    }
    return status;
}

/* A ZMTP listener names its mechanism once it has the caller's signature and version. A stream
 * socket puts the connection's id before all data, and reports a new connection as no data. */
static void serve_probe(trf_link *link, double now) {
    static const uint8_t opening[] = {0xff, [9] = 0x7f, 3};
    trf_dialing *d = &link->dialing;
    void *socket = link->control.data;
    zmq_msg_t id, data;
    zmq_msg_init(&id);
    zmq_msg_init(&data);
    while (trf_now() < d->next_at && trf_socket_receive(socket, &id) &&
           trf_socket_receive(socket, &data)) {
        if (zmq_msg_size(&data))
            d->curve_listens |=
                memmem(zmq_msg_data(&data), zmq_msg_size(&data), "CURVE", 5) != NULL;
        else if (trf_socket_send(socket, zmq_msg_data(&id), zmq_msg_size(&id), ZMQ_SNDMORE))
            trf_socket_send(socket, opening, sizeof opening, 0);
    }
    zmq_msg_close(&id);
    zmq_msg_close(&data);
    if (d->curve_listens || now >= d->next_at) {
        d->probing = false;
        hang_up(link, now);
    }
}

static trf_status take_messages(trf_endpoint *endpoint, trf_link *link, double now) {
    if (link->dialing.probing && link->control.data) {
        serve_probe(link, now);
        return TRF_OK;
    }
    trf_status status = TRF_OK;
    zmq_msg_t message;
    zmq_msg_init(&message);
    while (status == TRF_OK && link->control.data &&
           trf_socket_receive(link->control.data, &message))
        status = take_message(endpoint, link, &message, now);
    zmq_msg_close(&message);
    return status;
}

trf_status trf_link_serve(trf_endpoint *endpoint, trf_link *link, double now) {
    /* What the peer said before an event counts, so messages are taken again after each. */
    TRF_TRY(take_messages(endpoint, link, now));
    for (trf_event event; trf_socket_event(&link->control, &event);) {
        if (!link->listens || trf_socket_hung_up(&link->control, event))
            TRF_TRY(take_messages(endpoint, link, now));
        if (link->control.data)
            take_event(endpoint, link, event, now);
    }
    bool broken = link->down;
    for (trf_event event; trf_socket_event(&link->bulk.socket, &event);)
        broken |= trf_socket_hung_up(&link->bulk.socket, event);
    if (broken)
        trf_link_break(endpoint, link, now);
    /* Left open, the socket would reconnect by itself, perhaps to the next job. */
    if (link->down && link->control.data) {
        trf_socket_close(&link->control);
        endpoint->announce = true;
    }
    if (link->faulty)
        return TRF_OK;
    if (link->stage == TRF_LINK_GREETED)
        return trf_link_open_bulk(endpoint, link, now);
    if (trf_link_will_dial(link) && now >= link->dialing.next_at)
        return dial(endpoint, link, now);
    return TRF_OK;
}

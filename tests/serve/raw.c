#include "raw.h"

#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "net/cluster.h"

static void set_int(void *socket, int option, int value) {
    assert_int_equal(zmq_setsockopt(socket, option, &value, sizeof value), 0);
}

static void *open_socket(const raw *r, int type) {
    void *socket = zmq_socket(r->context, type);
    set_int(socket, ZMQ_LINGER, 0);
    set_int(socket, ZMQ_RCVTIMEO, 120000);
    return socket;
}

static raw connect_to(const service *s, const trf_key *key, int port) {
    raw r = {.context = zmq_ctx_new()};
    for (int p = 0; p < 3; p++) {
        const trf_member *party = &s->cluster->parties[p];
        void *line = r.lines[p] = open_socket(&r, ZMQ_DEALER);
        zmq_setsockopt(line, ZMQ_ROUTING_ID, "all have one name", 17);
        zmq_setsockopt(line, ZMQ_CURVE_SERVERKEY, party->public_key, 32);
        zmq_setsockopt(line, ZMQ_CURVE_PUBLICKEY, key->public_key, 32);
        zmq_setsockopt(line, ZMQ_CURVE_SECRETKEY, key->secret_key, 32);
        set_int(line, ZMQ_RECONNECT_IVL, 1000000);
        char address[320];
        (void)snprintf(address, sizeof address, "inproc://monitor%d", p);
        assert_int_equal(zmq_socket_monitor(line, address, ZMQ_EVENT_DISCONNECTED), 0);
        assert_int_equal(zmq_connect(r.monitors[p] = open_socket(&r, ZMQ_PAIR), address), 0);
        (void)snprintf(address, sizeof address, "tcp://%s:%d", party->address.host,
                       party->address.port + 2 + port);
        assert_int_equal(zmq_connect(line, address), 0);
    }
    return r;
}

static raw_message receive(raw *r, int party, int kind) {
    raw_message m = {0};
    int bytes = zmq_recv(r->lines[party], m.data, sizeof m.data - 1, 0);
    assert_in_range(bytes, 9, sizeof m.data - 1);
    m.bytes = (size_t)bytes;
    assert_int_equal(m.data[0], kind);
    return m;
}

static uint64_t word_at(const raw_message *m, size_t at) {
    uint64_t word;
    memcpy(&word, m->data + at, 8);
    return word;
}

/* It takes turns with the two ports. */
raw raw_open(const service *s, const trf_key *key) {
    static int opened;
    raw r = connect_to(s, key, opened++ % 2);
    for (int p = 0; p < 3; p++)
        raw_send(&r, p, "H\1\0\0\0\0\0\0\0", 9);
    for (int p = 0; p < 3; p++) {
        raw_message welcome = receive(&r, p, 'W');
        r.numbers[p] = word_at(&welcome, 1);
    }
    return r;
}

void raw_close(raw *r) {
    for (int p = 0; p < 3; p++) {
        zmq_socket_monitor(r->lines[p], NULL, 0);
        zmq_close(r->lines[p]);
        zmq_close(r->monitors[p]);
    }
    zmq_ctx_term(r->context);
}

static void append(raw_message *m, const void *data, size_t bytes) {
    memcpy(m->data + m->bytes, data, bytes);
    m->bytes += bytes;
}

raw_message raw_part(raw *r, int party, const raw_request *request) {
    raw_message m = {"R", 1};
    const uint8_t id[16] = {request->id}, seed[32] = {7};
    r->numbers[party]++;
    append(&m, &r->numbers[party], 8);
    append(&m, id, sizeof id);
    append(&m, &request->slots, 4);
    append(&m, "\2", 1);
    append(&m, &request->rows, 8);
    append(&m, &request->columns, 8);
    if (party == 0)
        append(&m, seed, sizeof seed);
    size_t each = request->slots ? request->count / request->slots : 0;
    for (uint64_t slot = 0; party == 1 && each && slot < request->slots; slot++) {
        uint64_t halves[RAW_MOST_WORDS];
        crypto_stream_chacha20((uint8_t *)halves, 8 * each, (const uint8_t *)&slot, seed);
        for (size_t i = 0; i < each; i++)
            halves[i] = (uint64_t)request->words[slot * each + i] - halves[i];
        append(&m, halves, 8 * each);
    }
    return m;
}

void raw_send(raw *r, int party, const void *data, size_t bytes) {
    assert_int_equal(zmq_send(r->lines[party], data, bytes, 0), bytes);
}

void raw_ask(raw *r, trf_parties parties, const raw_request *request) {
    for (int p = 0; p < 3; p++)
        if (parties & TRF_PARTY(p)) {
            raw_message part = raw_part(r, p, request);
            raw_send(r, p, part.data, part.bytes);
        }
}

void raw_expect_refusal(raw *r, int party, int reason, const char *words) {
    raw_message m = receive(r, party, 'E');
    if (m.data[9] != reason || !strstr((const char *)m.data + 10, words))
        fail_msg("wanted %d and '%s', but got %d and '%s'", reason, words, m.data[9], m.data + 10);
}

void raw_expect_hang_up(raw *r, int party) {
    char event[64];
    assert_true(zmq_recv(r->monitors[party], event, sizeof event, 0) > 0);
    assert_int_equal(zmq_recv(r->lines[party], event, sizeof event, ZMQ_DONTWAIT), -1);
}

uint64_t raw_answer(raw *r, double *values, size_t count, uint64_t *first_halves) {
    enum { CONNECTION = 9, ALARM = 34, FRACTION = 42, VALUES = 50 };
    raw_message a = receive(r, 0, 'A'), b = receive(r, 1, 'A');
    assert_int_equal(a.bytes, VALUES + 8 * count);
    assert_int_equal(word_at(&a, 1), r->numbers[0]);
    assert_int_equal(word_at(&a, CONNECTION), word_at(&b, CONNECTION));
    for (size_t i = 0; i < count; i++) {
        uint64_t first = word_at(&a, VALUES + 8 * i), sum = first + word_at(&b, VALUES + 8 * i);
        values[i] = ldexp((double)(int64_t)sum, -(int)word_at(&a, FRACTION));
        if (first_halves)
            first_halves[i] = first;
    }
    return word_at(&a, ALARM) + word_at(&b, ALARM);
}

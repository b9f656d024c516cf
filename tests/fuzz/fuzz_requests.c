/* Bytes from a client, read as one message and as a whole visit to a party's desk; and bytes from a
 * party, read as an offer and as an answer. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "reception.h"
#include "scratch.h"
#include "serve/message.h"

enum { OFFERS = 5, MOST_INPUTS = 2, MOST_OUTPUTS = 3 };

static trf_offered_input table = {.value = {.name = "x", .shape = {2, {-1, 3}}},
                                  .rest_fraction_bits = 40};
static trf_offered_input tokens[2] = {{.value = {.name = "ids", .shape = {2, {-1, -1}}}},
                                      {.value = {.name = "mask", .shape = {3, {-1, -1, -1}}}}};
static trf_offered_input fixed = {.value = {.name = "x", .shape = {2, {4, 1}}}};
static trf_offered_input loose[2] = {{.value = {.name = "any", .shape = {-1, {0}}}},
                                     {.value = {.name = "scalar"}}};
static trf_offered_output output = {.value = {.name = "y"}};

/* Rows; padded lengths; open lengths; a fixed batch; and no declared shape. */
static const trf_offer offers[OFFERS] = {{&table, &output, 1, 1, 18, 1, 64, {0}, 0},
                                         {tokens, &output, 2, 1, 18, 1, 8, {2, 4}, 2},
                                         {tokens, &output, 2, 1, 18, 1, TRF_MOST_SLOTS, {0}, 0},
                                         {&fixed, &output, 1, 1, 18, 4, 2, {0}, 0},
                                         {loose, &output, 2, 1, 18, 0, 1, {0}, 0}};

/* ---- From a client ---- */

/* Checks a shape without the library's help, and gives its words. */
static uint64_t checked_words(const trf_offer *offer, const trf_offered_input *input,
                              trf_shape shape, int64_t *padded_length) {
    trf_shape declared = input->value.shape;
    fuzz_require(shape.rank >= 0 && shape.rank <= TRF_MAX_RANK);
    fuzz_require(declared.rank < 0 || declared.rank == shape.rank);
    uint64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis];
        if (axis == 0 && offer->slot_rows) {
            fuzz_require(size == offer->slot_rows);
        } else if (declared.rank >= 0 && declared.dims[axis] >= 0) {
            fuzz_require(size == declared.dims[axis]);
        } else if (offer->length_count) {
            fuzz_require(size == offer->lengths[0] || size == offer->lengths[1]);
            fuzz_require(!*padded_length || size == *padded_length);
            *padded_length = size;
        }
        fuzz_require(size >= 1 && size <= TRF_MOST_OPEN_SIZE);
        count *= (uint64_t)size;
        fuzz_require(count <= (uint64_t)TRF_MAX_ELEMENTS);
    }
    return input->rest_fraction_bits ? 2 * count : count;
}

static void check_request(const trf_client_message *m, const trf_offer *offer, int party,
                          const trf_shape *shapes) {
    fuzz_require(m->slots >= 1 && m->slots <= offer->most_slots);
    uint64_t words = 0;
    int64_t padded_length = 0;
    for (size_t i = 0; i < offer->input_count; i++)
        words += checked_words(offer, &offer->inputs[i], shapes[i], &padded_length);
    const uint64_t part_bytes[3] = {TRF_HALF_SEED_BYTES, 8 * words * (uint64_t)m->slots, 0};
    fuzz_require(m->part_bytes == part_bytes[party] && m->part == m->header + m->header_bytes);
}

/* Whatever is accepted must be exactly what a client would have written. */
static void read_message(const uint8_t *data, size_t size, const trf_offer *offer, int party) {
    trf_client_message m;
    trf_shape shapes[MOST_INPUTS];
    if (trf_client_message_read(data, size, offer, party, &m, shapes))
        return;
    uint8_t again[256], *end = trf_put_head(again, m.kind, m.number);
    if (m.kind == TRF_REQUEST) {
        check_request(&m, offer, party, shapes);
        fuzz_require(trf_request_bytes(offer, shapes, m.slots, party) == size);
        fuzz_require(m.header == data + TRF_MESSAGE_HEAD_BYTES);
        end = trf_put_request_header(end, offer, shapes, m.slots, m.id);
    } else {
        fuzz_require(m.kind == TRF_CANCEL ||
                     (m.kind == TRF_HELLO && m.number == TRF_CLIENT_PROTOCOL_VERSION));
    }
    size_t written = (size_t)(end - again);
    fuzz_require(written + m.part_bytes == size && memcmp(again, data, written) == 0);
}

/* ---- From a party ---- */

static bool read_and_write_offer(const uint8_t *data, size_t size, uint8_t **again, size_t *bytes) {
    trf_error error = {0};
    trf_arena arena = {.error = &error};
    trf_offer offer;
    bool read = trf_offer_read(data, size, &offer, &arena);
    for (size_t i = 0; read && i < offer.input_count; i++)
        fuzz_require(offer.inputs[i].fraction_bits + offer.inputs[i].range < 63);
    fuzz_require(!read || trf_offer_write(&offer, again, bytes, &error) == TRF_OK);
    trf_arena_free(&arena);
    return read;
}

/* It comes back as it was, unless a name has been cut short at a NUL. */
static void read_offer(const uint8_t *data, size_t size) {
    uint8_t *once = NULL, *twice = NULL;
    size_t bytes = 0, bytes_again = 0;
    if (!read_and_write_offer(data, size, &once, &bytes))
        return;
    fuzz_require(bytes < size || (bytes == size && memcmp(once, data, size) == 0));
    fuzz_require(read_and_write_offer(once, bytes, &twice, &bytes_again));
    fuzz_require(twice && bytes_again == bytes && memcmp(once, twice, bytes) == 0);
    free(once);
    free(twice);
}

static void read_answer(const uint8_t *data, size_t size, int64_t slots, size_t outputs) {
    trf_shape shapes[MOST_OUTPUTS];
    uint64_t connection, slot_words = 1 + outputs;
    const uint8_t *words = trf_answer_read(data, size, slots, &connection, shapes, outputs);
    if (!words)
        return;
    for (size_t i = 0; i < outputs; i++) {
        uint64_t count = 1;
        for (int axis = 0; axis < shapes[i].rank; axis++) {
            fuzz_require(shapes[i].dims[axis] >= 1 && (uint64_t)shapes[i].dims[axis] <= size);
            count *= (uint64_t)shapes[i].dims[axis];
            fuzz_require(count <= size);
        }
        slot_words += count;
    }
    uint8_t again[256];
    size_t header = (size_t)(trf_put_answer_header(again, 0, connection, shapes, outputs) - again);
    size_t head = TRF_MESSAGE_HEAD_BYTES;
    fuzz_require(words == data + header && header + 8 * slot_words * (uint64_t)slots == size);
    fuzz_require(memcmp(again + head, data + head, header - head) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_require(sodium_init() >= 0);
    for (int i = 0; i < 3 * OFFERS; i++)
        read_message(data, size, &offers[i / 3], i % 3);
    read_offer(data, size);
    for (size_t outputs = 1; outputs <= MOST_OUTPUTS; outputs++)
        for (int64_t slots = 1; slots <= 3; slots++)
            read_answer(data, size, slots, outputs);
    if (size)
        fuzz_reception(data + 1, size - 1, offers[data[0] / 3 % OFFERS], data[0] % 3);
    return 0;
}

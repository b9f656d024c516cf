/* Bytes from the network, read as a hello, as a heartbeat and as a sealed frame. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "net/seal.h"
#include "net/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition)
        abort();
}

/* Whatever is accepted must be exactly what would have been written. */
static void read_messages(const uint8_t *data, size_t size) {
    uint8_t again[TRF_MAX_MESSAGE];
    trf_hello hello;
    if (trf_hello_read(data, size, &hello) && hello.version == TRF_PROTOCOL_VERSION)
        require(trf_hello_write(&hello, again) == size && memcmp(again, data, size) == 0);
    trf_heartbeat beat;
    if (!trf_heartbeat_read(data, size, &beat))
        return;
    require(trf_heartbeat_write(&beat, again) == size && memcmp(again, data, size) == 0);
    const trf_peer_status statuses[3] = {
        {.needs_frames = 6, .needs_credit = 6}, beat.status, beat.status};
    trf_fault fault = beat.status.fault;
    trf_error error = {0};
    (void)trf_waits_in_vain(statuses, 0, &fault);
    trf_fault_record(fault, 0, "", &error);
    require(strncmp(error.message, "party ", 6) == 0);
}

static const trf_sequence fresh = {.key = {1}};

/* Opens the first frame of a link into `payload`, reading `first` bytes of it by themselves. */
static bool open_frame(uint8_t *frame, size_t bytes, size_t first, uint8_t *payload) {
    trf_seal seal;
    trf_sequence sequence = fresh;
    trf_label label;
    trf_cause cause = TRF_CAUSE_BAD_FRAME;
    const uint8_t *rest = NULL;
    require(trf_seal_init(&seal, false));
    if (trf_unseal_start(&seal, &sequence, frame, bytes, &label, &cause)) {
        first %= bytes - TRF_SEAL_OVERHEAD + 1;
        trf_unseal_read(&seal, payload, first);
        rest = trf_unseal_finish(&seal);
    }
    if (rest)
        memcpy(payload + first, rest, bytes - TRF_SEAL_OVERHEAD - first);
    trf_seal_free(&seal);
    return rest != NULL;
}

/* The bytes are no frame, but they come back whole if they are sealed as one. */
static void read_frames(const uint8_t *data, size_t size) {
    uint8_t *forged = malloc(size), *payload = malloc(size);
    uint8_t *frame = malloc(size + TRF_SEAL_OVERHEAD);
    trf_seal seal;
    require(forged && payload && frame && trf_seal_init(&seal, true));
    memcpy(forged, data, size);
    require(!open_frame(forged, size, data[size - 1], payload));
    size_t first = data[0] % size;
    trf_sequence sequence = fresh;
    trf_seal_start(&seal, &sequence, frame, (trf_label){size, first});
    trf_seal_write(&seal, data, first);
    trf_seal_write(&seal, data + first, size - first);
    bool opened = open_frame(frame, trf_seal_finish(&seal), data[size - 1], payload);
    require(size > TRF_FRAME_BYTES ? !opened : opened && memcmp(payload, data, size) == 0);
    trf_seal_free(&seal);
    free(forged);
    free(payload);
    free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    require(sodium_init() >= 0);
    read_messages(data, size);
    if (size)
        read_frames(data, size);
    return 0;
}
